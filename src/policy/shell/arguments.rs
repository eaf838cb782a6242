//! Decides which words of a command may name a file.
//!
//! Any word may, unless its program is known to use it as text: a search pattern, a filter, a
//! message, or the name of something to exclude. So `grep .env .gitignore` reads no secret, while
//! `grep -f .env .gitignore` does. When in doubt, a word counts as a path.

use super::options::Options;
use super::wrappers::{self, Inner};
use super::{HOLE, is_listed, program_name, runners};

/// Options that name what to leave out, in any program that has them.
const EXCLUDE_OPTIONS: &str = "--exclude --exclude-dir --extend-exclude --ignore --ignore-dir \
    --ignore-glob --ignore-pattern";
const MAX_WRAPPERS: usize = 12;

/// How a program uses one of its arguments.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Usage {
    MaybePath,
    /// Text, unless a file of that name exists.
    ProbablyText,
    Text,
}

/// The arguments of one program. Each table holds space-separated options.
#[derive(Default)]
struct Syntax {
    /// How the first operand is used, if it is a pattern, a filter or a script.
    first_operand: Option<Usage>,
    /// Options that give that pattern, so that the first operand is a file after all.
    pattern_options: &'static str,
    /// Options whose value is text.
    text_options: &'static str,
    /// Options whose value may be a path.
    path_options: &'static str,
    /// Options whose two values are text.
    pair_options: &'static str,
    /// The letters of the short options that have no value.
    short_flags: &'static str,
    long_flags: &'static str,
}

/// Returns the usage of each of a command's words.
///
/// `output_is_used` says that another command may read what this one prints.
pub fn classify(words: &[String], output_is_used: bool) -> Vec<Usage> {
    let mut usages = vec![Usage::MaybePath; words.len()];
    for (word, usage) in words.iter().zip(&mut usages) {
        if word
            .split_once('=')
            .is_some_and(|(name, _)| is_listed(EXCLUDE_OPTIONS, name))
        {
            *usage = Usage::Text;
        } else if word.starts_with('!') || word.starts_with("--glob=!") {
            // A negated glob, as in `rg -g '!**/.env'`.
            *usage = Usage::ProbablyText;
        }
    }
    let start = innermost_command(words);
    let Some((program, arguments)) = words[start..].split_first() else {
        return usages;
    };
    let argument_usages = &mut usages[start + 1..];
    match program.as_str() {
        // In `echo .env | xargs cat`, the word is a path after all.
        "echo" | "printf" if !output_is_used => argument_usages.fill(Usage::Text),
        // These ask about a file without reading it.
        "test" | "[" => argument_usages.fill(Usage::Text),
        "git"
            if arguments.first().is_some_and(|word| word == "check-ignore") && !output_is_used =>
        {
            argument_usages.fill(Usage::Text);
        }
        "find" => classify_find(arguments, output_is_used, argument_usages),
        "git" => classify_git(arguments, argument_usages),
        _ => {
            if let Some(syntax) = Syntax::of(program) {
                syntax.classify(arguments, argument_usages);
            }
        }
    }
    usages
}

/// Returns a word and the parts of it that may be paths: `--file=a`, `HEAD:a`, `@a` and `-fa`.
pub fn embedded_paths(word: &str) -> Vec<&str> {
    let mut paths = Vec::new();
    for (index, _) in word.match_indices(['=', ':', '@']).take(4) {
        paths.push(&word[index + 1..]);
    }
    if word.starts_with('-') && !word.starts_with("--") {
        paths.extend(word.get(2..));
    }
    paths.push(word);
    paths.retain(|path| !path.is_empty());
    paths
}

/// Returns the index of the program in `timeout 5 uv run grep …` that gets the arguments.
fn innermost_command(words: &[String]) -> usize {
    let mut start = 0;
    for _ in 0..MAX_WRAPPERS {
        let Some((program, arguments)) = words[start..].split_first() else {
            break;
        };
        if let [only] = runners::command_positions(program_name(program), arguments)[..] {
            start += 1 + only;
            continue;
        }
        match &wrappers::inner_commands(program, arguments)[..] {
            [Inner::Command { words: inner, .. }] => {
                // `xargs` appends a computed word.
                let typed = inner.strip_suffix(&[HOLE.to_string()]).unwrap_or(inner);
                if typed.is_empty() || !arguments.ends_with(typed) {
                    break;
                }
                start = words.len() - typed.len();
            }
            _ => break,
        }
    }
    start
}

/// A name that `find` looks for is text if it is excluded, or if nothing is done with the matches.
fn classify_find(arguments: &[String], output_is_used: bool, usages: &mut [Usage]) {
    let has_action = arguments
        .iter()
        .any(|word| is_listed("-exec -execdir -ok -okdir", word));
    let word_at = |index: usize| arguments.get(index).map_or("", String::as_str);
    for (index, usage) in usages.iter_mut().enumerate().skip(1) {
        if !is_listed("-name -iname -path -ipath", word_at(index - 1)) {
            continue;
        }
        let is_negated = index >= 2 && is_listed("! -not", word_at(index - 2));
        let is_pruned = word_at(index + 1) == "-prune" && word_at(index + 2) == "-o";
        if is_negated || is_pruned || !(has_action || output_is_used) {
            *usage = Usage::Text;
        }
    }
}

fn classify_git(arguments: &[String], usages: &mut [Usage]) {
    for (word, usage) in arguments.iter().zip(usages.iter_mut()) {
        if [":!", ":^", ":(exclude)"]
            .iter()
            .any(|magic| word.starts_with(magic))
        {
            *usage = Usage::Text;
        }
    }
    if let [index] = Options::global("git").operand_positions(arguments, 0)[..]
        && let Some(syntax) = Syntax::of(&format!("git {}", arguments[index]))
    {
        syntax.classify(&arguments[index + 1..], &mut usages[index + 1..]);
    }
}

/// One option word, as [`Syntax::read_option`] understands it.
struct ParsedOption {
    /// The option in it that has a value, if there is one.
    name: Option<String>,
    has_attached_value: bool,
}

impl Syntax {
    fn of(program: &str) -> Option<Self> {
        let with_text = |text_options, path_options, short_flags| Self {
            text_options,
            path_options,
            short_flags,
            ..Self::default()
        };
        let searcher = Self {
            first_operand: Some(Usage::Text),
            pattern_options: "-e --regexp -f --file",
            path_options: "-f --file --include -g --glob --iglob",
            long_flags: "--recursive --line-number --ignore-case --fixed-strings --count --quiet \
                --extended-regexp --invert-match --word-regexp --files-with-matches --hidden \
                --only-matching --no-heading --no-ignore --smart-case --cached",
            ..Self::default()
        };
        Some(match program {
            "grep" | "egrep" | "fgrep" | "git grep" => Self {
                short_flags: "EFGPHILRUZabchilnoqrsvwxz0123456789",
                text_options: "-e --regexp -A -B -C -m --max-count",
                ..searcher
            },
            "rg" => Self {
                short_flags: "FHILNPSUabcilnopqsuvwxz",
                text_options: "-e --regexp -A -B -C -m -t -T -r --type --replace --max-count",
                ..searcher
            },
            "jq" | "gojq" => Self {
                first_operand: Some(Usage::Text),
                text_options: "--indent",
                pair_options: "--arg --argjson",
                short_flags: "CMRSacejnrs",
                long_flags: "--raw-output --compact-output --exit-status --slurp --sort-keys \
                    --null-input --raw-input --join-output --tab",
                ..Self::default()
            },
            // One of the programs called `yq` reads its first operand as a file if it exists.
            "yq" | "xq" | "tomlq" => Self {
                first_operand: Some(Usage::ProbablyText),
                ..with_text("-o -p -I --output-format", "", "CMNPeijnry")
            },
            "sed" => Self {
                first_operand: Some(Usage::Text),
                pattern_options: "-e --expression -f --file",
                ..with_text("-e --expression", "-f --file", "Einrsuz")
            },
            "awk" | "gawk" | "mawk" => Self {
                first_operand: Some(Usage::Text),
                pattern_options: "-f",
                ..with_text("-F", "-f -v", "")
            },
            "git commit" | "git tag" | "git merge" | "git stash" => {
                with_text("-m --message", "-F --file -t", "aqnv")
            }
            "git log" => with_text("--grep -S -G", "", "ip"),
            "git clean" => with_text("-e", "", "dfnqxX"),
            "gh" => with_text("-q --jq --title --body --search", "-F --body-file", ""),
            "tar" => with_text("", "-f --file -C -T -X", "cjtvxzJ"),
            "diff" => with_text("-x -L -I", "", "Nqru"),
            "fd" => with_text("-E", "", "HI"),
            "tree" | "ls" => with_text("-I", "", "aAdlR"),
            "zip" => with_text("-x", "", "qr"),
            "rsync" | "du" | "aws" | "ruff" | "black" | "flake8" | "mypy" | "pytest" | "eslint" => {
                Self::default()
            }
            _ => return None,
        })
    }

    fn classify(&self, arguments: &[String], usages: &mut [Usage]) {
        let mut first_operand = None;
        let mut has_pattern_option = false;
        // An option that is unknown or computed could change what the first operand is.
        let mut has_unknown_option = false;
        let mut index = 0;
        while let Some(word) = arguments.get(index) {
            if word == "--" {
                first_operand = first_operand.or(Some(index + 1));
                break;
            }
            index += 1;
            if !word.starts_with('-') || word == "-" {
                has_unknown_option |= word.starts_with(HOLE) && first_operand.is_some();
                let is_yq_subcommand = self.first_operand == Some(Usage::ProbablyText)
                    && is_listed("e eval ea eval-all", word);
                if !is_yq_subcommand {
                    first_operand = first_operand.or(Some(index - 1));
                }
                continue;
            }
            let Some(option) = self.read_option(word) else {
                has_unknown_option = true;
                continue;
            };
            let Some(name) = option.name else { continue };
            has_pattern_option |= is_listed(self.pattern_options, &name);
            let values = if option.has_attached_value {
                index - 1..index
            } else if is_listed(self.pair_options, &name) {
                index..index + 2
            } else {
                index..index + 1
            };
            index = values.end;
            if !is_listed(self.path_options, &name)
                && let Some(usages) = usages.get_mut(values)
            {
                usages.fill(Usage::Text);
            }
        }
        if let Some(usage) = self.first_operand
            && let Some(operand) = first_operand.and_then(|index| usages.get_mut(index))
            && !has_pattern_option
        {
            *operand = if has_unknown_option {
                Usage::ProbablyText
            } else {
                usage
            };
        }
    }

    /// Reads `--name`, `--name=value` or a group of letters. Returns `None` if it is unknown.
    fn read_option(&self, word: &str) -> Option<ParsedOption> {
        let has_value = |name: &str| {
            [
                self.text_options,
                self.path_options,
                self.pair_options,
                EXCLUDE_OPTIONS,
            ]
            .iter()
            .any(|table| is_listed(table, name))
        };
        let flag = ParsedOption {
            name: None,
            has_attached_value: false,
        };
        if word.starts_with("--") {
            let name = word.split('=').next().unwrap_or(word);
            if has_value(name) {
                return Some(ParsedOption {
                    name: Some(name.to_owned()),
                    has_attached_value: name != word,
                });
            }
            let is_flag = is_listed(self.long_flags, word) || word.starts_with("--color=");
            return is_flag.then_some(flag);
        }
        for (index, letter) in word.char_indices().skip(1) {
            let name = format!("-{letter}");
            if has_value(&name) {
                return Some(ParsedOption {
                    name: Some(name),
                    has_attached_value: index + letter.len_utf8() < word.len(),
                });
            }
            if !self.short_flags.contains(letter) {
                return None;
            }
        }
        Some(flag)
    }
}
