//! Takes a command line apart into everything that it runs, reads and writes.

use std::path::{Path, PathBuf};

use brush_parser::ast::*;
use brush_parser::{Parser, ParserOptions};

use super::words::{HOLE, Spelled};
use super::wrappers::{Inner, inner};

const LONGEST_LINE: usize = 200_000;
/// The parser backtracks, and takes exponential time in the nesting.
const DEEPEST: usize = 12;
const MOST_FOLDERS: usize = 16;
const HARMLESS_VARIABLES: &[&str] = &[
    "NO_COLOR",
    "FORCE_COLOR",
    "CLICOLOR",
    "CI",
    "RUST_BACKTRACE",
    "RUST_LOG",
    "CARGO_TERM_COLOR",
    "LANG",
    "LC_ALL",
    "TZ",
    "TERM",
    "COLUMNS",
    "NODE_ENV",
    "PYTHONUNBUFFERED",
    "PYTHONDONTWRITEBYTECODE",
];
/// Bash evaluates these, or they change where a `cd` or a glob leads. So do those that start with `BASH`.
const STEERING_VARIABLES: &[&str] = &[
    "PS4",
    "CDPATH",
    "GLOBIGNORE",
    "SHELLOPTS",
    "RANDOM",
    "SRANDOM",
    "SECONDS",
    "OPTIND",
    "HISTCMD",
];

#[derive(Debug, Clone, PartialEq)]
pub enum Part {
    Command(Simple),
    Redirection {
        writes: bool,
        path: PathBuf,
    },
    /// A word that may be a path, and whether it is a glob.
    Argument {
        path: PathBuf,
        is_glob: bool,
    },
    /// Why the line cannot be judged.
    Opaque(&'static str),
}

/// Computed text is a [`HOLE`].
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Simple {
    pub words: Vec<String>,
    /// The assignments before it that are not known to be harmless.
    pub variables: Vec<String>,
    /// It needs no rule beside a command that is allowed.
    pub is_companion: bool,
}

pub struct Walk<'a> {
    pub parts: Vec<Part>,
    pub home: &'a Path,
    /// Says whether a folder is one that `cd` may enter without a rule.
    is_inside: &'a dyn Fn(&Path) -> bool,
    /// The folders in which the shell may be by now.
    folders: Vec<PathBuf>,
    depth: usize,
    loops: usize,
}

pub fn parts(line: &str, cwd: &Path, home: &Path, is_inside: &dyn Fn(&Path) -> bool) -> Vec<Part> {
    let mut walk = Walk {
        parts: Vec::new(),
        home,
        is_inside,
        folders: vec![cwd.to_owned()],
        depth: 0,
        loops: 0,
    };
    walk.line(line);
    walk.parts
}

pub fn options() -> ParserOptions {
    ParserOptions {
        enable_extended_globbing: false,
        ..ParserOptions::default()
    }
}

impl Walk<'_> {
    pub fn line(&mut self, line: &str) {
        let nesting = line.chars().scan(0usize, |depth, character| {
            *depth = if "({".contains(character) {
                *depth + 1
            } else {
                depth.saturating_sub(usize::from(")}".contains(character)))
            };
            Some(*depth)
        });
        let blocks = line
            .split_whitespace()
            .filter(|word| ["then", "do", "esac", "!", "coproc"].contains(word))
            .count();
        let is_within_limits = line.len() <= LONGEST_LINE
            && self.depth + nesting.max().unwrap_or(0) <= DEEPEST
            && blocks <= 100;
        let parsed = (is_within_limits && !line.contains(HOLE)).then(|| {
            Parser::new(line.as_bytes(), &options())
                .parse_program()
                .ok()
        });
        let Some(program) = parsed.flatten() else {
            self.parts.push(Part::Command(Simple {
                words: line.split_whitespace().map(str::to_owned).collect(),
                ..Simple::default()
            }));
            return self.opaque(if is_within_limits {
                "it does not parse, or is computed"
            } else {
                "it is too long or too deeply nested"
            });
        };
        self.depth += 1;
        program
            .complete_commands
            .iter()
            .for_each(|list| self.list(list));
        self.depth -= 1;
    }

    pub fn opaque(&mut self, why: &'static str) {
        self.parts.push(Part::Opaque(why));
    }

    /// A `cd` in here ends with it.
    pub fn subshell(&mut self, walk: impl FnOnce(&mut Self)) {
        let folders = self.folders.clone();
        walk(self);
        self.folders = folders;
    }

    fn list(&mut self, list: &CompoundList) {
        for CompoundListItem(chain, _) in &list.0 {
            // Only after `cd x &&` is it certain that the shell is in x.
            let (mut all, mut is_certain) = (self.folders.clone(), true);
            let rest = chain.additional.iter().map(|next| match next {
                AndOr::And(pipeline) => (true, pipeline),
                AndOr::Or(pipeline) => (false, pipeline),
            });
            for (on_success, pipeline) in [(true, &chain.first)].into_iter().chain(rest) {
                is_certain &= on_success;
                if !is_certain {
                    self.folders.clone_from(&all);
                }
                is_certain &= !pipeline.bang;
                match &pipeline.seq[..] {
                    [only] => self.command(only),
                    several => several
                        .iter()
                        .for_each(|command| self.subshell(|walk| walk.command(command))),
                }
                all.extend(
                    self.folders
                        .iter()
                        .filter(|folder| !all.contains(folder))
                        .cloned()
                        .collect::<Vec<_>>(),
                );
            }
            if all.len() > MOST_FOLDERS {
                all.truncate(MOST_FOLDERS);
                self.opaque("it changes folder too often");
            }
            self.folders = all;
        }
    }

    fn command(&mut self, command: &Command) {
        let redirections = match command {
            Command::Simple(simple) => return self.simple(simple),
            Command::Compound(_, redirections) | Command::ExtendedTest(_, redirections) => {
                redirections
            }
            Command::Function(function) => &function.body.1,
        };
        redirections
            .iter()
            .flat_map(|list| &list.0)
            .for_each(|redirection| self.redirection(redirection));
        match command {
            Command::Compound(compound, _) => self.compound(compound),
            Command::ExtendedTest(test, _) => self.test(&test.expr),
            Command::Function(function) => {
                if ["cd", "pushd", "popd"].contains(&function.fname.value.as_str()) {
                    self.opaque("it changes what the shell makes of a name");
                }
                self.repeated(|walk| walk.compound(&function.body.0));
            }
            Command::Simple(_) => {}
        }
    }

    fn compound(&mut self, compound: &CompoundCommand) {
        match compound {
            // The parser also takes `( ( a ) )` for arithmetic, and bash runs that.
            CompoundCommand::Arithmetic(command) => {
                self.opaque("it has `((`, which may compute with variables");
                self.subshell(|walk| walk.line(&command.expr.value));
            }
            CompoundCommand::ArithmeticForClause(clause) => {
                self.opaque("it computes with variables");
                self.repeated(|walk| walk.list(&clause.body.list));
            }
            CompoundCommand::BraceGroup(group) => self.list(&group.list),
            CompoundCommand::Subshell(subshell) => self.subshell(|walk| walk.list(&subshell.list)),
            CompoundCommand::ForClause(clause) => {
                self.assignment(&clause.variable_name);
                if clause.variable_name.len() > 1
                    && clause.variable_name.contains(char::is_uppercase)
                {
                    self.parts.push(Part::Command(Simple {
                        words: vec![format!("{}={HOLE}", clause.variable_name)],
                        ..Simple::default()
                    }));
                }
                for value in clause
                    .values
                    .iter()
                    .flatten()
                    .flat_map(|value| self.spell(&value.value))
                    .collect::<Vec<_>>()
                {
                    self.argument(&value);
                }
                self.repeated(|walk| walk.list(&clause.body.list));
            }
            CompoundCommand::CaseClause(clause) => {
                clause
                    .cases
                    .iter()
                    .flat_map(|case| &case.patterns)
                    .chain([&clause.value])
                    .for_each(|word| _ = self.spell(&word.value));
                clause
                    .cases
                    .iter()
                    .flat_map(|case| &case.cmd)
                    .for_each(|list| self.list(list));
            }
            CompoundCommand::IfClause(clause) => {
                let elses = clause
                    .elses
                    .iter()
                    .flatten()
                    .flat_map(|branch| branch.condition.iter().chain([&branch.body]));
                [&clause.condition, &clause.then]
                    .into_iter()
                    .chain(elses)
                    .for_each(|list| self.list(list));
            }
            CompoundCommand::WhileClause(clause) | CompoundCommand::UntilClause(clause) => {
                self.repeated(|walk| {
                    [&clause.0, &clause.1.list]
                        .into_iter()
                        .for_each(|list| walk.list(list))
                });
            }
            CompoundCommand::Coprocess(coprocess) => {
                self.subshell(|walk| walk.command(&coprocess.body))
            }
        }
    }

    fn repeated(&mut self, walk: impl FnOnce(&mut Self)) {
        self.loops += 1;
        walk(self);
        self.loops -= 1;
    }

    fn test(&mut self, test: &ExtendedTestExpr) {
        let (words, computes) = match test {
            ExtendedTestExpr::And(one, other) | ExtendedTestExpr::Or(one, other) => {
                return [one, other].iter().for_each(|each| self.test(each));
            }
            ExtendedTestExpr::Not(inner) | ExtendedTestExpr::Parenthesized(inner) => {
                return self.test(inner);
            }
            ExtendedTestExpr::UnaryTest(predicate, word) => (
                vec![word],
                ["-v", "-R"].contains(&predicate.to_string().as_str()),
            ),
            ExtendedTestExpr::BinaryTest(predicate, left, right) => {
                (vec![left, right], predicate.to_string().starts_with('-'))
            }
        };
        for word in words {
            self.spell(&word.value)
                .iter()
                .filter(|_| computes)
                .for_each(|spelled| self.arithmetic(&spelled.text));
        }
    }

    /// Bash evaluates a variable's content as arithmetic, and arithmetic can run commands.
    pub fn arithmetic(&mut self, expression: &str) {
        if !expression
            .chars()
            .all(|c| c.is_ascii_digit() || c.is_whitespace() || "+-*/%()<>=!&|^,?:".contains(c))
        {
            self.opaque("it computes with variables");
        }
    }

    fn simple(&mut self, simple: &SimpleCommand) {
        let (mut words, mut assignments) = (Vec::new(), Vec::new());
        let prefix = simple
            .prefix
            .iter()
            .flat_map(|prefix| &prefix.0)
            .map(|item| (true, item));
        let name = simple
            .word_or_name
            .clone()
            .map(CommandPrefixOrSuffixItem::Word);
        for (is_prefix, item) in prefix.chain(
            name.iter()
                .chain(simple.suffix.iter().flat_map(|suffix| &suffix.0))
                .map(|item| (false, item)),
        ) {
            match item {
                CommandPrefixOrSuffixItem::IoRedirect(redirection) => self.redirection(redirection),
                CommandPrefixOrSuffixItem::AssignmentWord(assignment, word) if is_prefix => {
                    if !matches!(
                        (&assignment.name, &assignment.value),
                        (AssignmentName::VariableName(_), AssignmentValue::Scalar(_))
                    ) {
                        self.opaque("it uses an array");
                    }
                    assignments.extend(self.spell(&word.value));
                }
                CommandPrefixOrSuffixItem::Word(word)
                | CommandPrefixOrSuffixItem::AssignmentWord(_, word) => {
                    words.extend(self.spell(&word.value))
                }
                CommandPrefixOrSuffixItem::ProcessSubstitution(_, subshell) => {
                    self.subshell(|walk| walk.list(&subshell.list));
                    words.push(Spelled::literal("/dev/fd/63"));
                }
            }
        }
        // To bash, `{name}>file` is a redirection that sets a variable. The parser takes it for a word.
        let mut items = simple.suffix.iter().flat_map(|suffix| &suffix.0);
        let names_descriptor = |word: &Spelled| {
            let name = word
                .text
                .strip_prefix('{')
                .and_then(|rest| rest.strip_suffix('}'));
            name.is_some_and(|name| {
                name.starts_with(|c: char| c.is_alphabetic() || c == '_')
                    && !name.contains([' ', ':'])
            })
        };
        if words.iter().any(names_descriptor)
            && items.any(|item| matches!(item, CommandPrefixOrSuffixItem::IoRedirect(_)))
        {
            self.opaque("a redirection in it may set a variable");
        }
        words
            .iter()
            .skip(1)
            .chain(&assignments)
            .for_each(|word| self.argument(word));
        let is_read = words.first().is_some_and(|program| program.text == "read");
        let sets = words
            .iter()
            .chain(&assignments)
            .filter(|word| is_read || word.text.contains('='));
        sets.for_each(|word| self.assignment(&word.text));
        let is_harmless = |text: &String| {
            text.split_once('=')
                .is_some_and(|(name, _)| HARMLESS_VARIABLES.contains(&name))
        };
        let variables: Vec<_> = assignments
            .into_iter()
            .map(|each| each.text)
            .filter(|text| !is_harmless(text))
            .collect();
        match words.iter().map(Spelled::judged).collect::<Vec<_>>() {
            words if !words.is_empty() => self.run(words, variables),
            _ if !variables.is_empty() => self.parts.push(Part::Command(Simple {
                words: variables,
                ..Simple::default()
            })),
            _ => {}
        }
    }

    fn assignment(&mut self, text: &str) {
        let name = text.split(['=', '+']).next().unwrap_or(text);
        if STEERING_VARIABLES.contains(&name) || name.starts_with("BASH") {
            self.opaque("it sets a variable that the shell itself acts on");
        }
    }

    fn run(&mut self, words: Vec<String>, variables: Vec<String>) {
        let Some(program) = words.first() else { return };
        if program.contains(HOLE) {
            self.opaque("the name of a command is computed");
        }
        let (inners, stays_in_shell) = (
            inner(&words),
            ["command", "builtin"].contains(&program.as_str()),
        );
        let is_companion = match program.as_str() {
            "cd" | "pushd" | "popd" => self.change_folder(&words),
            "bash" | "sh" => words.len() == 3 && words[1] == "-c",
            _ => reads_only_its_input(&words),
        };
        self.parts.push(Part::Command(Simple {
            is_companion: is_companion && variables.is_empty(),
            words,
            variables,
        }));
        if self.depth > DEEPEST {
            return self.opaque("it is too long or too deeply nested");
        }
        self.depth += 1;
        for inner in inners {
            match inner {
                Inner::Words(words, variables) if stays_in_shell => self.run(words, variables),
                Inner::Words(words, variables) => self.subshell(|walk| walk.run(words, variables)),
                Inner::Line(line) => self.subshell(|walk| walk.line(&line)),
                Inner::Evaluated(line) => self.repeated(|walk| walk.line(&line)),
                Inner::Opaque(why) => self.opaque(why),
            }
        }
        self.depth -= 1;
    }

    /// Says whether it stays inside the project.
    fn change_folder(&mut self, words: &[String]) -> bool {
        let target = match words {
            [cd] if cd == "cd" => self.home,
            [cd, target]
                if cd != "popd"
                    && !target.contains(HOLE)
                    && !target.starts_with(['-', '+'])
                    && self.loops == 0 =>
            {
                Path::new(target)
            }
            _ => {
                self.opaque("the folder that it changes to is computed");
                return false;
            }
        };
        self.folders = self
            .folders
            .iter()
            .map(|folder| crate::definition::normalize(&folder.join(target)))
            .collect();
        self.folders.iter().all(|folder| (self.is_inside)(folder))
    }

    fn redirection(&mut self, redirection: &IoRedirect) {
        let (word, reads, writes) = match redirection {
            IoRedirect::HereDocument(_, document) => return self.here_document(document),
            IoRedirect::File(_, _, IoFileRedirectTarget::Fd(_)) => return,
            IoRedirect::HereString(_, word) => (word, false, false),
            IoRedirect::File(_, _, IoFileRedirectTarget::ProcessSubstitution(_, subshell)) => {
                return self.subshell(|walk| walk.list(&subshell.list));
            }
            IoRedirect::File(_, _, IoFileRedirectTarget::Duplicate(word))
                if word
                    .value
                    .trim_end_matches('-')
                    .chars()
                    .all(|c| c.is_ascii_digit()) =>
            {
                return;
            }
            IoRedirect::OutputAndError(word, _) => (word, false, true),
            IoRedirect::File(
                _,
                kind,
                IoFileRedirectTarget::Filename(word) | IoFileRedirectTarget::Duplicate(word),
            ) => {
                let only_reads = matches!(
                    kind,
                    IoFileRedirectKind::Read | IoFileRedirectKind::DuplicateInput
                );
                (
                    word,
                    only_reads || matches!(kind, IoFileRedirectKind::ReadAndWrite),
                    !only_reads,
                )
            }
        };
        for target in self
            .spell(&word.value)
            .iter()
            .map(Spelled::judged)
            .filter(|_| reads || writes)
        {
            if target.contains(HOLE) {
                self.opaque("the target of a redirection is computed");
            } else if !["/dev/null", "/dev/stdout", "/dev/stderr", "/dev/stdin"]
                .contains(&target.as_str())
            {
                for writes in [reads.then_some(false), writes.then_some(true)]
                    .into_iter()
                    .flatten()
                {
                    self.parts
                        .extend(self.folders.iter().map(|folder| Part::Redirection {
                            writes,
                            path: folder.join(&target),
                        }));
                }
            }
        }
    }

    fn argument(&mut self, word: &Spelled) {
        if word.text.contains([HOLE, '\n']) || word.text.len() > 1024 {
            return;
        }
        // `--env-file=.env`, `HEAD:.env`, `@.env` and `-f.env` all name a file.
        let tails = word
            .text
            .match_indices(['=', ':', '@'])
            .take(4)
            .map(|(at, _)| &word.text[at + 1..]);
        let glued = word
            .text
            .get(2..)
            .filter(|_| word.text.starts_with('-') && !word.text.starts_with("--"));
        for text in tails
            .chain(glued)
            .chain([word.text.as_str()])
            .filter(|text| !text.is_empty())
        {
            self.parts
                .extend(self.folders.iter().map(|folder| Part::Argument {
                    path: folder.join(text),
                    is_glob: word.is_glob,
                }));
        }
    }
}

/// `true`, and filters that are given no file.
fn reads_only_its_input(words: &[String]) -> bool {
    let is_number = |word: &&String| {
        word.trim_start_matches(['+', '-'])
            .chars()
            .all(|character| character.is_ascii_digit())
    };
    let (options, operands): (Vec<_>, Vec<_>) =
        words[1..].iter().partition(|word| word.starts_with('-'));
    let has_only = |letters: &str| {
        options.iter().all(|option| {
            option[1..]
                .chars()
                .all(|c| c.is_ascii_digit() || letters.contains(c))
                && option.len() > 1
        })
    };
    // A number is an option's value only right after an option that takes one.
    let values = |takers: &[&str]| {
        words
            .windows(2)
            .filter(|pair| {
                takers.contains(&pair[0].as_str())
                    && !pair[1].starts_with('-')
                    && is_number(&&pair[1])
            })
            .count()
    };
    !words.iter().any(|word| word.contains(HOLE))
        && match words[0].as_str() {
            "true" | ":" => true,
            "head" | "tail" => has_only("nc") && operands.len() == values(&["-n", "-c"]),
            "wc" => has_only("lwcm") && operands.is_empty(),
            "grep" => {
                has_only("ivcnoqwxEFPABCm")
                    && operands.len() == 1 + values(&["-A", "-B", "-C", "-m"])
            }
            _ => false,
        }
}
