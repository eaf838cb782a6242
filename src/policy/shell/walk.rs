//! Walks the syntax tree of a line and collects its [`Part`]s.
//!
//! Every branch is visited, whether or not it would run. On the way, the walker tracks the folders
//! that the shell may be in, and the variables that the line overrides.

use brush_parser::ast::{self, CommandPrefixOrSuffixItem as Item, IoFileRedirectTarget as Target};

use super::arguments::{self, Usage};
use super::folder_set::FolderSet;
use super::parse::{MAX_DEPTH, parse};
use super::paths::PathFinder;
use super::variables::{self, Overrides};
use super::word::{Effect, Expander, Word, is_constant_arithmetic};
use super::wrappers::{self, Inner};
use super::{Folders, HOLE, Opaque, Part, ShellCommand, filters, runners};
use crate::text::fold_case;

/// Each reading of a runner's options copies its words, and runners can be nested.
const MAX_RUNNER_WORDS: usize = 20_000;

pub struct Walker<'a> {
    folders: Folders<'a>,
    parts: Vec<Part>,
    overrides: Overrides,
    /// The folders that the shell may be in.
    current: FolderSet,
    /// The folders that a `cd` has left.
    previous: FolderSet,
    scope: Scope,
    depth: usize,
    runner_words: usize,
}

/// What encloses the command that is being visited.
#[derive(Clone, Copy, Default)]
struct Scope {
    /// A loop, a function or a trap: it runs an unknown number of times.
    repeats: bool,
    /// A pipeline, a substitution or another subshell: its output may feed another command.
    in_subshell: bool,
    /// A runner such as `uv run`, whose own rule covers the command.
    in_runner: bool,
    /// A program that may have changed the environment.
    in_other_environment: bool,
}

/// How a redirection opens its file.
#[derive(Clone, Copy, PartialEq)]
enum OpenMode {
    Read,
    Write,
    ReadWrite,
}

impl<'a> Walker<'a> {
    /// Returns the parts of `line`, and `overrides` extended by what the line overrides.
    pub fn walk(line: &str, folders: Folders<'a>, overrides: Overrides) -> (Vec<Part>, Overrides) {
        let mut walker = Self {
            folders,
            parts: Vec::new(),
            overrides,
            current: FolderSet::of(folders.cwd),
            previous: FolderSet::default(),
            scope: Scope::default(),
            depth: 0,
            runner_words: 0,
        };
        walker.line(line);
        (walker.parts, walker.overrides)
    }

    fn line(&mut self, line: &str) {
        match parse(line, self.depth) {
            Ok(program) => {
                self.depth += 1;
                for list in &program.complete_commands {
                    self.list(list);
                }
                self.depth -= 1;
            }
            Err(reason) => {
                // A deny rule may still match the plain words.
                self.push_words(line.split_whitespace().map(str::to_owned).collect());
                self.opaque(reason);
            }
        }
    }

    fn opaque(&mut self, reason: Opaque) {
        self.parts.push(Part::Opaque(reason));
    }

    fn push_words(&mut self, words: Vec<String>) {
        self.push_command(ShellCommand::from_words(words));
    }

    fn push_command(&mut self, mut command: ShellCommand) {
        command.is_auxiliary |= self.scope.in_runner;
        self.parts.push(Part::Command(command));
    }

    /// Visits something whose `cd` does not affect the rest of the line.
    fn subshell(&mut self, visit: impl FnOnce(&mut Self)) {
        let current = self.current.clone();
        let scope = self.scope;
        self.scope.in_subshell = true;
        visit(self);
        self.scope = scope;
        self.current = current;
    }

    /// Visits something that runs an unknown number of times.
    fn repeated(&mut self, visit: impl FnOnce(&mut Self)) {
        let scope = self.scope;
        self.scope.repeats = true;
        visit(self);
        self.scope = scope;
    }

    fn list(&mut self, list: &ast::CompoundList) {
        for ast::CompoundListItem(chain, _) in &list.0 {
            self.chain(chain);
        }
    }

    /// Visits pipelines that are joined by `&&` and `||`.
    fn chain(&mut self, chain: &ast::AndOrList) {
        let mut pipelines = vec![(true, &chain.first)];
        for next in &chain.additional {
            pipelines.push(match next {
                ast::AndOr::And(pipeline) => (true, pipeline),
                ast::AndOr::Or(pipeline) => (false, pipeline),
            });
        }
        // Only after `cd x &&` is it certain that the shell is in x.
        let mut reachable = self.current.clone();
        let mut all_succeeded = true;
        for (runs_on_success, pipeline) in pipelines {
            all_succeeded &= runs_on_success;
            if !all_succeeded {
                self.current.clone_from(&reachable);
            }
            all_succeeded &= !pipeline.bang;
            if let [only] = &pipeline.seq[..] {
                self.command(only);
            } else {
                for command in &pipeline.seq {
                    self.subshell(|walker| walker.command(command));
                }
            }
            if !reachable.add(self.current.as_slice()) {
                self.opaque(Opaque::TooManyFolders);
            }
        }
        self.current = reachable;
    }

    fn command(&mut self, command: &ast::Command) {
        match command {
            ast::Command::Simple(simple) => self.simple(simple),
            ast::Command::Compound(compound, redirections) => {
                self.redirections(redirections.as_ref());
                self.compound(compound);
            }
            ast::Command::ExtendedTest(test, redirections) => {
                self.redirections(redirections.as_ref());
                self.test(&test.expr);
            }
            ast::Command::Function(function) => {
                self.overrides.add_function();
                self.redirections(function.body.1.as_ref());
                if ["cd", "pushd", "popd"].contains(&function.fname.value.as_str()) {
                    self.opaque(Opaque::RedefinesName);
                }
                self.repeated(|walker| walker.compound(&function.body.0));
            }
        }
    }

    fn compound(&mut self, compound: &ast::CompoundCommand) {
        use ast::CompoundCommand::*;
        match compound {
            // The parser also takes `( ( a ) )` for arithmetic, and bash runs that.
            Arithmetic(command) => {
                self.opaque(Opaque::DoubleParentheses);
                self.subshell(|walker| walker.line(&command.expr.value));
            }
            ArithmeticForClause(clause) => {
                self.opaque(Opaque::Arithmetic);
                self.repeated(|walker| walker.list(&clause.body.list));
            }
            BraceGroup(group) => self.list(&group.list),
            Subshell(subshell) => self.subshell(|walker| walker.list(&subshell.list)),
            ForClause(clause) => self.for_loop(clause),
            CaseClause(clause) => {
                self.expand(&clause.value);
                for pattern in clause.cases.iter().flat_map(|case| &case.patterns) {
                    self.expand(pattern);
                }
                for body in clause.cases.iter().flat_map(|case| &case.cmd) {
                    self.list(body);
                }
            }
            IfClause(clause) => {
                self.list(&clause.condition);
                self.list(&clause.then);
                for branch in clause.elses.iter().flatten() {
                    if let Some(condition) = &branch.condition {
                        self.list(condition);
                    }
                    self.list(&branch.body);
                }
            }
            WhileClause(clause) | UntilClause(clause) => self.repeated(|walker| {
                walker.list(&clause.0);
                walker.list(&clause.1.list);
            }),
            Coprocess(coprocess) => {
                // A coprocess sets the variable that it is named after.
                self.overrides.add_all_variables();
                self.subshell(|walker| walker.command(&coprocess.body));
            }
        }
    }

    fn for_loop(&mut self, clause: &ast::ForClauseCommand) {
        let name = &clause.variable_name;
        self.overrides.add_assignment(name);
        self.check_assignment(name);
        // An upper-case name may be exported, as `PATH` is, so setting it needs a rule.
        if name.len() > 1 && name.contains(char::is_uppercase) {
            self.push_words(vec![format!("{name}={HOLE}")]);
        }
        for value in clause.values.iter().flatten() {
            for word in self.expand(value) {
                self.argument(&word, Usage::MaybePath);
            }
        }
        self.repeated(|walker| walker.list(&clause.body.list));
    }

    /// Visits the expression in `[[ … ]]`.
    fn test(&mut self, test: &ast::ExtendedTestExpr) {
        use ast::ExtendedTestExpr::*;
        match test {
            And(left, right) | Or(left, right) => {
                self.test(left);
                self.test(right);
            }
            Not(inner) | Parenthesized(inner) => self.test(inner),
            UnaryTest(predicate, operand) => {
                let is_evaluated = ["-v", "-R"].contains(&predicate.to_string().as_str());
                self.test_operand(operand, is_evaluated);
            }
            BinaryTest(predicate, left, right) => {
                let is_evaluated = predicate.to_string().starts_with('-');
                self.test_operand(left, is_evaluated);
                self.test_operand(right, is_evaluated);
            }
        }
    }

    fn test_operand(&mut self, operand: &ast::Word, is_evaluated: bool) {
        for word in self.expand(operand) {
            let is_constant =
                |value: &String| !value.contains('$') && is_constant_arithmetic(value);
            if is_evaluated && !word.values.iter().all(is_constant) {
                self.opaque(Opaque::Arithmetic);
            }
        }
    }

    fn expand(&mut self, word: &ast::Word) -> Vec<Word> {
        self.with_expander(|expander| expander.expand(&word.value))
    }

    /// Expands something, and then visits the commands that the expansion runs.
    fn with_expander<T>(&mut self, expand: impl FnOnce(&mut Expander) -> T) -> T {
        let mut overrides = self.overrides.clone();
        if self.scope.in_other_environment {
            overrides.add_assignment("TMPDIR");
        }
        let current = self.current.as_slice();
        let previous = self.previous.as_slice();
        if self.scope.in_runner || (self.scope.repeats && !previous.is_empty()) {
            overrides.add_assignment("PWD");
        }
        let mut expander = Expander::new(self.folders, current, previous, &overrides);
        let result = expand(&mut expander);
        for effect in expander.into_effects() {
            match effect {
                Effect::Run(line) => {
                    self.overrides.add_substitution();
                    self.subshell(|walker| walker.line(&line));
                }
                Effect::UsesLastArgument => self.overrides.add_last_argument(),
                Effect::Opaque(reason) => self.opaque(reason),
            }
        }
        result
    }

    fn simple(&mut self, simple: &ast::SimpleCommand) {
        let prefix = simple.prefix.as_ref().map_or(&[][..], |prefix| &prefix.0);
        let suffix = simple.suffix.as_ref().map_or(&[][..], |suffix| &suffix.0);
        let name = simple.word_or_name.clone().map(Item::Word);
        let mut words = Vec::new();
        let mut source = Vec::new();
        let mut assignments = Vec::new();
        for (index, item) in prefix.iter().chain(&name).chain(suffix).enumerate() {
            match item {
                Item::IoRedirect(redirection) => self.redirection(redirection),
                Item::AssignmentWord(assignment, word) if index < prefix.len() => {
                    let is_scalar = matches!(assignment.name, ast::AssignmentName::VariableName(_))
                        && matches!(assignment.value, ast::AssignmentValue::Scalar(_));
                    if !is_scalar {
                        self.opaque(Opaque::Array);
                    }
                    assignments.extend(self.expand(word));
                }
                Item::Word(word) | Item::AssignmentWord(_, word) => {
                    source.push(word.value.clone());
                    words.extend(self.expand(word));
                }
                Item::ProcessSubstitution(_, subshell) => {
                    self.subshell(|walker| walker.list(&subshell.list));
                    source.push("/dev/fd/63".to_owned());
                    words.push(Word::literal("/dev/fd/63"));
                }
            }
        }
        let has_redirection = suffix
            .iter()
            .any(|item| matches!(item, Item::IoRedirect(_)));
        if has_redirection && words.iter().any(|word| is_descriptor_name(&word.text)) {
            self.opaque(Opaque::RedirectionSetsVariable);
        }

        let texts: Vec<_> = words.iter().map(Word::command_text).collect();
        self.arguments(&words, &texts);
        let variables = self.assignments(assignments);
        if words.is_empty() {
            if !variables.is_empty() {
                self.push_words(variables);
            }
            return;
        }
        let command = ShellCommand {
            words: texts,
            variables,
            source,
            may_split: words.iter().any(|word| word.may_split || word.is_glob),
            is_auxiliary: false,
        };
        self.run(command, words.last());
    }

    /// Visits the assignments before a command, and returns those that a rule must cover.
    fn assignments(&mut self, assignments: Vec<Word>) -> Vec<String> {
        let mut variables = Vec::new();
        for assignment in assignments {
            self.argument(&assignment, Usage::MaybePath);
            self.check_assignment(&assignment.text);
            self.overrides.add_assignment(&assignment.text);
            if !variables::is_harmless(&assignment.text) {
                variables.push(assignment.text);
            }
        }
        variables
    }

    fn check_assignment(&mut self, assignment: &str) {
        if variables::is_acted_on_by_bash(assignment) {
            self.opaque(Opaque::SetsShellVariable);
        }
    }

    /// Records a command and the commands that it starts. `last_word` is given if it is known.
    fn run(&mut self, mut command: ShellCommand, last_word: Option<&Word>) {
        let Some((program, arguments)) = command.words.split_first() else {
            return;
        };
        if program.contains(HOLE) && !self.scope.in_runner {
            self.opaque(Opaque::ComputedName);
        }
        self.overrides.add_command(program, arguments);
        if program == "trap" {
            self.overrides.add_function();
        }
        let is_plain_shell = matches!(program.as_str(), "bash" | "sh")
            && matches!(arguments, [option, _] if option == "-c");
        let stays_in_shell = matches!(program.as_str(), "command" | "builtin" | "eval" | "trap");
        let is_auxiliary = match program.as_str() {
            "cd" | "pushd" | "popd" => self.change_folder(&command.words, last_word),
            _ => is_plain_shell || filters::reads_only_stdin(program, arguments),
        };
        // `SUDO` is sudo on a disk that ignores case. On another, looking inside it does no harm.
        let folded = fold_case(program);
        let wrapped = wrappers::inner_commands(&folded, arguments);
        let started = runners::inner_commands(&folded, arguments);
        self.runner_words += started.len() * arguments.len();
        let may_split = command.may_split;
        command.is_auxiliary = is_auxiliary && command.variables.is_empty();
        self.push_command(command);

        if self.depth > MAX_DEPTH || self.runner_words > MAX_RUNNER_WORDS {
            return self.opaque(Opaque::TooLarge);
        }
        let scope = self.scope;
        self.depth += 1;
        self.scope.in_other_environment |= !stays_in_shell && !is_plain_shell;
        for inner in wrapped {
            if stays_in_shell {
                self.inner(inner, may_split);
            } else {
                self.subshell(|walker| walker.inner(inner, may_split));
            }
        }
        self.scope.in_runner = true;
        for inner in started {
            self.subshell(|walker| walker.inner(inner, may_split));
        }
        self.depth -= 1;
        self.scope = scope;
    }

    fn inner(&mut self, inner: Inner, may_split: bool) {
        match inner {
            Inner::Command { words, variables } => {
                let command = ShellCommand {
                    words,
                    variables,
                    may_split,
                    ..ShellCommand::default()
                };
                self.run(command, None);
            }
            Inner::Line(line) => self.line(&line),
            Inner::Evaluated(line) => self.repeated(|walker| walker.line(&line)),
            Inner::Opaque(reason) => self.opaque(reason),
        }
    }

    /// Follows a `cd`, `pushd` or `popd`, and tells whether the shell stays in the project.
    fn change_folder(&mut self, words: &[String], last_word: Option<&Word>) -> bool {
        let targets = match words {
            [cd] if cd == "cd" && !self.overrides.changes("HOME") => {
                vec![self.folders.home.to_string_lossy().into_owned()]
            }
            [cd, target] if cd != "popd" && !self.scope.repeats => match last_word {
                Some(word) => word.masked_values(),
                None => vec![target.clone()],
            },
            _ => vec![HOLE.to_string()],
        };
        let mut entered = FolderSet::default();
        for target in &targets {
            let Some(folders) = self.paths().of_cd(target) else {
                self.opaque(Opaque::ComputedFolder);
                return false;
            };
            if !entered.add(&folders) {
                self.opaque(Opaque::TooManyFolders);
            }
        }
        self.previous.add(self.current.as_slice());
        self.current = entered;
        let mut folders = self.current.as_slice().iter();
        folders.all(|folder| (self.folders.is_in_project)(folder))
    }

    fn redirections(&mut self, list: Option<&ast::RedirectList>) {
        for redirection in list.iter().flat_map(|list| &list.0) {
            self.redirection(redirection);
        }
    }

    fn redirection(&mut self, redirection: &ast::IoRedirect) {
        use ast::IoFileRedirectKind::{DuplicateInput, Read, ReadAndWrite};
        match redirection {
            ast::IoRedirect::HereDocument(_, document) => {
                self.with_expander(|expander| expander.here_document(document));
            }
            ast::IoRedirect::HereString(_, word) => {
                self.expand(word);
            }
            ast::IoRedirect::OutputAndError(word, _) => {
                self.redirect_to_file(word, OpenMode::Write)
            }
            ast::IoRedirect::File(_, kind, target) => match target {
                Target::Fd(_) => {}
                Target::Duplicate(word) if is_descriptor_number(&word.value) => {}
                Target::ProcessSubstitution(_, subshell) => {
                    self.subshell(|walker| walker.list(&subshell.list));
                }
                Target::Filename(word) | Target::Duplicate(word) => match kind {
                    Read | DuplicateInput => self.redirect_to_file(word, OpenMode::Read),
                    ReadAndWrite => self.redirect_to_file(word, OpenMode::ReadWrite),
                    _ => self.redirect_to_file(word, OpenMode::Write),
                },
            },
        }
    }

    fn redirect_to_file(&mut self, target: &ast::Word, mode: OpenMode) {
        for value in self.expand(target).iter().flat_map(Word::masked_values) {
            for path in self.paths().of_redirection(&value) {
                let Some(path) = path else {
                    self.opaque(Opaque::ComputedRedirection);
                    continue;
                };
                if mode == OpenMode::ReadWrite {
                    self.parts.push(Part::Redirection {
                        writes: false,
                        path: path.clone(),
                    });
                }
                let writes = mode != OpenMode::Read;
                self.parts.push(Part::Redirection { writes, path });
            }
        }
    }

    /// Visits the arguments of a command. `texts` holds the command text of each of its `words`.
    fn arguments(&mut self, words: &[Word], texts: &[String]) {
        let usages = if self.overrides.reuses_arguments() {
            vec![Usage::MaybePath; words.len()]
        } else {
            let output_is_used = self.scope.in_subshell || self.overrides.reuses_output();
            arguments::classify(texts, output_is_used)
        };
        let is_read = texts.first().is_some_and(|program| program == "read");
        for (word, usage) in words.iter().zip(usages).skip(1) {
            // The shell expands a glob before the program can take it for a pattern.
            if word.is_glob && !word.text.starts_with('-') {
                self.argument(word, Usage::MaybePath);
            } else {
                self.argument(word, usage);
            }
        }
        for word in words {
            if is_read || word.text.contains('=') {
                self.check_assignment(&word.text);
            }
        }
    }

    /// Records the paths that one word may name.
    fn argument(&mut self, word: &Word, usage: Usage) {
        let paths = self.paths().of_argument(word, usage);
        self.parts.extend(paths.into_iter().map(Part::Argument));
    }

    fn paths(&self) -> PathFinder<'_> {
        PathFinder::new(self.folders, &self.current)
    }
}

/// Recognizes the `{name}` of `{name}>file`, which sets a variable. The parser takes it for a word.
fn is_descriptor_name(word: &str) -> bool {
    let Some(name) = word
        .strip_prefix('{')
        .and_then(|rest| rest.strip_suffix('}'))
    else {
        return false;
    };
    name.starts_with(|c: char| c.is_alphabetic() || c == '_') && !name.contains([' ', ':'])
}

/// Recognizes the target of `2>&1`, `3>&1-` and `2>&-`.
fn is_descriptor_number(word: &str) -> bool {
    word.trim_end_matches('-')
        .chars()
        .all(|c| c.is_ascii_digit())
}
