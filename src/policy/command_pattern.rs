//! Matches the `cmd` pattern of a rule against one shell command.
//!
//! The two directions differ on purpose. An allow rule must cover the command just as it will run
//! ([`allows`]). A rule that asks or denies also looks past variables, the program's folder, and
//! the order of options ([`restricts`]).

use std::path::Path;

use super::matching::Match;
use super::shell::options::Options;
use super::shell::{HOLE, ShellCommand, is_listed, program_name};
use crate::definition::fold_path;
use crate::text::{fold_case, matches_wildcard};

/// Replaces a space inside a word, so that it cannot pass for the space between two words.
const INNER_SPACE: char = '\u{1}';
/// Stands for a `*` between quotes, which matches within one word. It is a private-use character.
const QUOTED_STAR: char = '\u{e000}';
const MAX_READINGS: usize = 32;
const MAX_GROUPED_OPTIONS: usize = 3;

/// Returns whether a pattern matches a line as plain text. A final ` *` also matches no arguments.
pub fn command_matches(pattern: &str, line: &str) -> bool {
    matches_wildcard(pattern, line)
        || pattern
            .strip_suffix(" *")
            .is_some_and(|bare| matches_wildcard(bare, line))
}

/// Returns whether the pattern of an allow rule covers `command`.
pub fn allows(pattern: &str, command: &ShellCommand, home: &Path) -> bool {
    let Some((program, arguments)) = command.words.split_first() else {
        return false;
    };
    let is_named = |variable: &String| {
        pattern.contains(variable.split_inclusive('=').next().unwrap_or(variable))
    };
    if pattern != "*" && !command.variables.iter().all(is_named) {
        return false;
    }
    let start = variables_and_program(command, program);
    if command_matches(pattern, &join(&start, arguments)) {
        return true;
    }
    if !pattern.contains(['"', '\'', '\\']) {
        return false;
    }
    if command.variables.is_empty() && spells_source(pattern, &command.source) {
        return true;
    }
    let Some(unquoted) = unquote(pattern, home) else {
        return false;
    };
    let arguments: Vec<_> = arguments.iter().map(|word| protect_spaces(word)).collect();
    let line = join(&start, &arguments);
    let matches = |pattern| matches_words(pattern, &line, command.may_split);
    matches(&unquoted) || unquoted.strip_suffix(" *").is_some_and(matches)
}

/// Returns whether the pattern of a rule that asks or denies applies to `command`.
pub fn restricts(pattern: &str, command: &ShellCommand, home: &Path) -> Match {
    let has_shell_syntax = pattern.contains(['"', '\'', '\\', '$']);
    if has_shell_syntax && command_matches(pattern, &command.source.join(" ")) {
        return Match::Yes;
    }
    let mut result = restricts_words(pattern, command);
    if let Some(unquoted) = unquote(pattern, home)
        && unquoted != pattern
    {
        let plain = unquoted.replace(INNER_SPACE, " ").replace(QUOTED_STAR, "*");
        let mut command = command.clone();
        for word in &mut command.words {
            *word = protect_spaces(word).replace(INNER_SPACE, " ");
        }
        result = result.max(restricts_words(&plain, &command));
    }
    result
}

/// Like [`restricts`], on a disk that ignores letter case. An option is no file, and keeps its case.
pub fn restricts_ignoring_case(pattern: &str, command: &ShellCommand, home: &Path) -> Match {
    let mut folded = command.clone();
    for words in [&mut folded.words, &mut folded.variables, &mut folded.source] {
        for word in words {
            *word = fold_operands(word);
        }
    }
    restricts(&fold_operands(pattern), &folded, &fold_path(home))
}

/// Folds the case of all in `text` but the names of options, and `$HOME`.
fn fold_operands(text: &str) -> String {
    let mut folded = String::new();
    for word in text.split_inclusive([' ', '=']) {
        if word.trim_start_matches(['*', '"', '\'']).starts_with('-') {
            folded.push_str(word);
        } else {
            folded.push_str(&fold_case(word));
        }
    }
    folded
        .replace("$home", "$HOME")
        .replace("${home}", "${HOME}")
}

fn restricts_words(pattern: &str, command: &ShellCommand) -> Match {
    let Some((program, arguments)) = command.words.split_first() else {
        return Match::No;
    };
    let with_variables = variables_and_program(command, program);
    let name = program_name(program);
    let compare_in_order = |arguments: &[String]| {
        let results = [
            &with_variables,
            program.as_str(),
            name,
            without_version(name),
        ]
        .map(|start| compare_line(pattern, start, arguments));
        results.into_iter().max().unwrap_or(Match::No)
    };
    let compare = |arguments: &[String]| {
        if has_options_in_any_order(pattern, name, arguments) {
            return Match::Yes;
        }
        compare_in_order(arguments)
    };
    let mut result = compare(arguments);

    let mut pattern_words = pattern.split(' ');
    let pattern_program = pattern_words.next().unwrap_or_default();
    let names = [program, name, without_version(name)];
    if !names
        .iter()
        .any(|name| matches_wildcard(pattern_program, name))
    {
        return result;
    }
    // Find each subcommand of the pattern in turn, skipping the options before it.
    let mut readings = vec![Reading {
        rest: arguments,
        ..Reading::default()
    }];
    let mut options = Options::global(name);
    for subcommand in pattern_words.take_while(|word| !word.starts_with(['-', '*'])) {
        let mut next = Vec::new();
        for reading in &readings {
            if reading.may_hide_subcommand(options, command.may_split) {
                result = result.max(Match::Maybe);
            }
            next.extend(reading.advance(subcommand, options));
        }
        if next.len() > MAX_READINGS {
            next.truncate(MAX_READINGS);
            result = result.max(Match::Maybe);
        }
        for reading in next.iter().filter(|reading| !reading.options.is_empty()) {
            if result == Match::Yes {
                return result;
            }
            let Reading {
                subcommands,
                options,
                rest,
            } = reading;
            result = result.max(compare(&[subcommands, *rest].concat()));
            result = result.max(compare(&[subcommands, &options[..], rest].concat()));
        }
        // A computed subcommand was compared above. What follows it says nothing more.
        next.retain(|reading| !reading.subcommands.iter().any(|word| word.contains(HOLE)));
        readings = next;
        options = Options::UNKNOWN;
    }
    result
}

/// Returns `pip` for `pip3` and `pip3.12`.
fn without_version(program: &str) -> &str {
    let name = program.trim_end_matches(|c: char| c.is_ascii_digit() || c == '.');
    if is_listed("pip python pypy ruby php", name) {
        name
    } else {
        program
    }
}

/// Returns whether a pattern of the form `git reset --hard *` or `rm -rf *` names the command's
/// program and subcommands, and the command has all of its options, wherever and however grouped.
fn has_options_in_any_order(pattern: &str, program: &str, arguments: &[String]) -> bool {
    let Some(pattern) = pattern.strip_suffix(" *") else {
        return false;
    };
    let mut wanted = pattern.split(' ').peekable();
    if wanted.next() != Some(program) {
        return false;
    }
    let mut arguments = arguments.iter();
    while let Some(subcommand) = wanted.next_if(|word| !word.starts_with('-')) {
        if arguments.next().is_none_or(|word| word != subcommand) {
            return false;
        }
    }
    let given: Vec<_> = arguments.take_while(|word| *word != "--").collect();
    let letters: String = given
        .iter()
        .filter_map(|word| short_options(word))
        .collect();
    wanted.all(|option| match short_options(option) {
        Some(wanted_letters) => wanted_letters
            .chars()
            .all(|letter| letters.contains(letter)),
        None => option.starts_with('-') && given.iter().any(|word| *word == option),
    })
}

/// Returns the letters of a group of short options, such as `-rf`. A longer word is taken for one
/// option, as in `find -delete`.
fn short_options(word: &str) -> Option<&str> {
    let letters = word.strip_prefix('-')?;
    let is_group = (1..=MAX_GROUPED_OPTIONS).contains(&letters.len())
        && letters.chars().all(|c| c.is_ascii_alphabetic());
    is_group.then_some(letters)
}

/// One way to divide a command's arguments into subcommands, their options, and the rest.
#[derive(Default)]
struct Reading<'a> {
    subcommands: Vec<String>,
    options: Vec<String>,
    rest: &'a [String],
}

impl Reading<'_> {
    /// Returns the readings in which the next operand is, or may turn out to be, `subcommand`.
    fn advance(&self, subcommand: &str, options: Options) -> Vec<Self> {
        let positions = options.operand_positions(self.rest, 0).into_iter();
        positions
            .filter(|&index| could_match(subcommand, &self.rest[index]))
            .take(MAX_READINGS + 1)
            .map(|index| Self {
                subcommands: [&self.subcommands, &self.rest[index..=index]].concat(),
                options: [&self.options, &self.rest[..index]].concat(),
                rest: &self.rest[index + 1..],
            })
            .collect()
    }

    /// Returns whether the options could bring a subcommand of their own, as `git -C $ARGS` and
    /// `git -c alias.p=push p` can.
    fn may_hide_subcommand(&self, options: Options, may_split: bool) -> bool {
        let positions = options.operand_positions(self.rest, 0);
        let end = positions.first().copied().unwrap_or(self.rest.len());
        self.rest[..end]
            .iter()
            .any(|word| (may_split && word.contains(HOLE)) || word.starts_with("alias."))
    }
}

fn compare_line(pattern: &str, start: &str, arguments: &[String]) -> Match {
    let line = join(start, arguments);
    if command_matches(pattern, &line) {
        return Match::Yes;
    }
    if !line.contains(HOLE) {
        return Match::No;
    }
    // A word that is nothing but holes may also expand to no word at all.
    let mut nonempty = arguments.to_vec();
    nonempty.retain(|word| !word.chars().all(|c| c == HOLE));
    let bare_pattern = pattern.strip_suffix(" *").unwrap_or(pattern);
    for line in [line, join(start, &nonempty)] {
        if could_match(pattern, &line) || could_match(bare_pattern, &line) {
            return Match::Maybe;
        }
    }
    Match::No
}

/// Returns whether the holes in `line` can be filled so that it matches.
fn could_match(pattern: &str, line: &str) -> bool {
    let Some((line_start, line_end)) = outer_text(line, HOLE) else {
        return matches_wildcard(pattern, line);
    };
    let Some((start, end)) = outer_text(pattern, '*') else {
        return matches_wildcard(&line.replace(HOLE, "*"), pattern);
    };
    (start.starts_with(line_start) || line_start.starts_with(start))
        && (end.ends_with(line_end) || line_end.ends_with(end))
}

/// Returns the text before the first `marker` and after the last.
fn outer_text(text: &str, marker: char) -> Option<(&str, &str)> {
    Some((text.split_once(marker)?.0, text.rsplit_once(marker)?.1))
}

fn variables_and_program(command: &ShellCommand, program: &str) -> String {
    let words = command
        .variables
        .iter()
        .map(String::as_str)
        .chain([program]);
    let words: Vec<_> = words.map(protect_spaces).collect();
    words.join(" ")
}

fn join(start: &str, arguments: &[String]) -> String {
    let mut line = start.to_owned();
    for argument in arguments {
        line.push(' ');
        line.push_str(argument);
    }
    line
}

/// Replaces each run of white space by one [`INNER_SPACE`]. Patterns are stored with single spaces.
fn protect_spaces(word: &str) -> String {
    let mut protected = String::new();
    for character in word.chars() {
        if character != ' ' && character != '\t' {
            protected.push(character);
        } else if !protected.ends_with(INNER_SPACE) {
            protected.push(INNER_SPACE);
        }
    }
    protected
}

/// Returns whether a pattern repeats the typed words exactly, as `echo "$USER" *` does.
fn spells_source(pattern: &str, source: &[String]) -> bool {
    let Some(mut rest) = pattern.strip_suffix(" *") else {
        return pattern == source.join(" ");
    };
    for word in source {
        match rest.strip_prefix(word.as_str()) {
            Some("") => return true,
            Some(after) if after.starts_with(' ') => rest = &after[1..],
            _ => return false,
        }
    }
    false
}

/// Removes a pattern's quotes and backslashes and expands the home folder, as the shell would.
///
/// Returns `None` if the quotes are better read as plain characters, as in `*'*`.
fn unquote(pattern: &str, home: &Path) -> Option<String> {
    let home = protect_spaces(&home.to_string_lossy());
    let mut unquoted = String::new();
    let mut quote = None;
    let mut quote_start = 0;
    let mut rest = pattern;
    while let Some(character) = rest.chars().next() {
        let after_home = if character == '~' && unquoted.ends_with(' ') {
            rest.strip_prefix('~')
        } else {
            rest.strip_prefix("${HOME}").or(rest.strip_prefix("$HOME"))
        };
        if let Some(after) = after_home
            && (after.is_empty() || after.starts_with(['/', ' ', '"', '*']))
            && quote != Some('\'')
        {
            unquoted.push_str(&home);
            rest = after;
            continue;
        }
        rest = &rest[character.len_utf8()..];
        match (character, quote) {
            ('"' | '\'', None) => {
                quote = Some(character);
                quote_start = unquoted.len();
            }
            _ if quote == Some(character) => quote = None,
            ('\\', None | Some('"'))
                if quote.is_none() || rest.starts_with(['"', '\\', '$', '`']) =>
            {
                let escaped = rest.chars().next()?;
                rest = &rest[escaped.len_utf8()..];
                unquoted.push(quoted(escaped));
            }
            (_, Some(_)) => unquoted.push(quoted(character)),
            (_, None) => unquoted.push(character),
        }
    }
    if quote.is_some() {
        // A prefix may end inside its last word: `git commit -m 'fix:*`.
        if !unquoted[..quote_start].ends_with([' ', '=']) {
            return None;
        }
        let prefix = unquoted.strip_suffix(QUOTED_STAR)?;
        unquoted = format!("{}*", prefix.trim_end_matches(INNER_SPACE));
    }
    let has_text = unquoted.contains(|c| !['*', ' ', QUOTED_STAR, INNER_SPACE].contains(&c));
    has_text.then_some(unquoted)
}

fn quoted(character: char) -> char {
    match character {
        ' ' => INNER_SPACE,
        '*' => QUOTED_STAR,
        other => other,
    }
}

/// Matches an unquoted pattern, in which `*` spans words and [`QUOTED_STAR`] stays within one.
fn matches_words(pattern: &str, line: &str, may_split: bool) -> bool {
    let line: Vec<char> = line.chars().collect();
    // `matched[n]` tells whether the pattern so far matches the first `n` characters.
    let mut matched = vec![false; line.len() + 1];
    matched[0] = true;
    for token in pattern.chars() {
        if token == '*' || token == QUOTED_STAR {
            for (index, &character) in line.iter().enumerate() {
                let ends_word = character == ' ' || (character == HOLE && may_split);
                matched[index + 1] |= matched[index] && (token == '*' || !ends_word);
            }
        } else {
            for (index, &character) in line.iter().enumerate().rev() {
                matched[index + 1] = matched[index] && character == token;
            }
            matched[0] = false;
        }
    }
    matched[line.len()]
}
