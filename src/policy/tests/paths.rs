//! Which files a command line is taken to read and write.

use super::*;

fn denying_private() -> Policy {
    policy(&[
        "{tool: Read, action: deny, matches: {path: 'private/**'}}",
        ALLOW_ALL,
    ])
}

#[test]
fn a_path_from_the_working_or_home_folder_is_judged_like_a_literal_one() {
    let policy = denying_private();
    for shape in [
        "cat $PWD/@",
        "cat \"${PWD}\"/@",
        "cat ${PWD:-.}/@",
        "cat ~+/@",
        "cat \"$(pwd)/@\"",
        "cat `pwd -P`/@",
        "cat < $PWD/@",
        "cat --file=$PWD/@",
        "cat $HOME/../../p/@",
        "cat ~ann/../../p/@",
        "cd src && cat $PWD/../@",
        "cd src && cat $OLDPWD/@",
        "cd src && cat ~-/@",
        "cd $PWD/src && cat ../@",
        "cat $(git rev-parse --show-toplevel)/@",
        "cat ${FILE:-@}",
    ] {
        assert_lines(&policy, DENIED, &[&shape.replace('@', "private/a")]);
        assert_lines(&policy, GUARDED, &[&shape.replace('@', ".env")]);
        assert_lines(&policy, ALLOWED, &[&shape.replace('@', "README.md")]);
    }
}

#[test]
fn a_denial_of_all_in_a_folder_covers_a_command_that_names_the_folder() {
    let lines = [
        "grep -r KEY private",
        "cp -r door public",
        "tar c ./private/",
    ];
    assert_lines(&denying_private(), DENIED, &lines);
}

#[test]
fn a_partly_computed_path_is_guarded_if_it_could_be_secret_or_denied() {
    let lines = [
        "cat $DIR/.env",
        "cat \"$(dirname a)/id_rsa\"",
        "cat $STAGE.env",
        "cat .env.$STAGE",
        "cat ~/.ssh/$KEY",
        "cat $DIR/private/a",
        "cat private/$NAME",
        "HOME=$PWD; cat ~/private/a",
    ];
    assert_lines(&denying_private(), GUARDED, &lines);
    let harmless = ["cat $FILE", "cat $DIR/.env.example", "cat src/$NAME.rs"];
    assert_lines(&denying_private(), ALLOWED, &harmless);
}

#[test]
fn a_word_that_only_looks_like_a_path_is_not_guarded() {
    let lines = [
        "jq -r .data.key a.json",
        "jq --arg a b .env a.json",
        "yq e .key a.yaml",
        "kubectl get secret a -o jsonpath=.data.key",
        "gh api user --jq .key",
        "grep -rn foo . --exclude=.env",
        "grep -rn foo . --exclude .env --exclude-dir=private/a",
        "grep -n .env .gitignore",
        "grep -e .env -e private/a notes",
        "git ls-files | xargs grep -l .env",
        "rg -t js process.env",
        "rg -g '!**/.env' KEY",
        "git grep .env",
        "git commit -am .env",
        "git diff -- . ':!api/.env'",
        "sed s/a/.env/ notes",
        "rsync -a --exclude .env a/ b/",
        "tar czf a.tgz --exclude=.env* .",
        "find . -type f -not -name .env | wc -l",
        "echo .env >> .gitignore",
        "test -f .env && [ -s .env ]",
        "git check-ignore -v .env",
    ];
    assert_lines(&denying_private(), ALLOWED, &lines);
}

#[test]
fn a_file_among_patterns_and_filters_is_still_guarded() {
    let lines = [
        "grep KEY .env",
        "grep KEY prod.env",
        "grep -e KEY .env",
        "grep .env -eKEY",
        "grep -rf .env a",
        "grep --reg=KEY .env",
        "grep -e --exclude .env",
        "grep -- --exclude .env",
        "grep -r KEY --include=.env",
        "grep .env $OPTION",
        "grep .env*",
        "jq -R . .env",
        "jq -f .env",
        "jq --rawfile a .env -n '$a'",
        "yq .env",
        "sed -n p .env",
        "awk -f .env",
        "git commit -F .env",
        "cat --exclude .env",
        "echo .env | xargs cat",
        "cat $(echo .env)",
        "echo .env; cat $_",
        "echo .env > list; xargs cat < list",
        "echo .env > list; cat $(cat list)",
        "find . -name .env -exec cat {} +",
        "grep() { cat $1; }; grep .env",
    ];
    assert_lines(&policy(&[ALLOW_ALL]), GUARDED, &lines);
}

#[test]
fn writing_to_the_temporary_folder_needs_a_rule_but_is_not_guarded() {
    let lines = [
        "echo a > $TMPDIR/x",
        "echo a >> \"${TMPDIR:-/tmp}/x.$$\"",
        "echo TMPDIR=$TMPDIR > $TMPDIR/x",
        "bash -c 'echo a > $TMPDIR/x'",
    ];
    assert_lines(&policy(&[ALLOW_ALL]), ALLOWED, &lines);
    assert_lines(
        &policy(&[ALLOW_ALL]),
        ALLOWED,
        &["cd $TMPDIR && echo a > x"],
    );
    assert_lines(&allowing("echo *"), ASKS, &lines);
    assert_eq!(
        bash(&allowing("echo *"), lines[0]).reason,
        "no rule allows writing $TMPDIR/x"
    );
}

#[test]
fn a_line_that_may_change_a_known_variable_is_not_trusted_with_it() {
    for name in ["TMPDIR", "PWD", "HOME"] {
        for shape in [
            "@=.git; echo a > $@/config",
            "export @''=.git; echo a > $@/config",
            "builtin read @; echo a > $@/config",
            "unset @; echo a > $@/config",
            "for @ in .git; do echo a > $@/config; done",
            "while true; do echo a > $@/config; @=.git; done",
            "eval @=.git; echo a > $@/config",
            "env @=.git bash -c 'echo a > $@/config'",
        ] {
            assert_lines(&policy(&[ALLOW_ALL]), GUARDED, &[&shape.replace('@', name)]);
        }
    }
    let lines = [
        "source a.sh; echo a > $TMPDIR/x",
        "env -i bash -c 'echo a > $TMPDIR/x'",
        "pwd() { echo .git; }; echo a > $(pwd)/config",
        "echo a > $TMPDIR/../../../p/a",
        "echo a > ${TMPDIR}x",
        "echo a > ./$TMPDIR/x",
        "echo a > $TMPDIR/$NAME",
        "echo a > x.$$",
    ];
    assert_lines(&policy(&[ALLOW_ALL]), GUARDED, &lines);
}

#[test]
fn a_link_in_the_temporary_folder_is_followed() {
    let context = PolicyContext {
        temp_dir: Some(Path::new("/tmp/run")),
        ..CONTEXT
    };
    let judge =
        |line| strictness(&policy(&[ALLOW_ALL]).judge(&call(Builtin::Bash, line), &context));
    assert_eq!(judge("echo a > $TMPDIR/x"), ALLOWED);
    assert_eq!(judge("echo a > $TMPDIR/exit/x"), GUARDED);
}

#[test]
fn a_cd_that_another_program_runs_does_not_move_the_shell() {
    let policy = policy(&[
        "{tool: Write, action: deny, matches: {path: ./kept}}",
        ALLOW_ALL,
    ]);
    assert_lines(
        &policy,
        DENIED,
        &[r"find . -exec cd src \; && alpha > kept"],
    );
    assert_lines(&policy, ALLOWED, &["command cd src && alpha > kept"]);
}

#[test]
fn a_search_shows_a_secret_only_if_its_approval_was_about_secrets() {
    let policy = policy(&[]);
    let secret = Path::new("/p/.env");
    let approved = policy.judge(&call(Builtin::ReadFile, ".env"), &CONTEXT);
    assert!(!policy.hides(secret, "grep", &approved, &CONTEXT));
    let same_wording = Verdict::asking(approved.reason, true);
    assert!(policy.hides(secret, "grep", &same_wording, &CONTEXT));
}

#[test]
fn an_approved_guarded_search_shows_its_results_also_under_an_allow_rule() {
    let mistaken_denial = "{tool: Read, action: deny, matches: {pth: x}}";
    for (rules, folder) in [
        (&[ALLOW_ALL][..], "/elsewhere"),
        (&[mistaken_denial, ALLOW_ALL], "/p/src"),
    ] {
        let policy = policy(rules);
        let search = Call {
            arguments: json!({"path": folder}),
            ..Call::without_arguments("grep", ToolKind::Read)
        };
        let approved = policy.judge(&search, &CONTEXT);
        let is_hidden =
            |name| policy.hides(&Path::new(folder).join(name), "grep", &approved, &CONTEXT);

        assert_eq!(strictness(&approved), GUARDED, "{folder}");
        assert!(!is_hidden("a.txt"), "{folder}");
        assert!(is_hidden(".env"), "{folder}");
    }
}
