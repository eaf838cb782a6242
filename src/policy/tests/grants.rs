//! Which grant is offered for a command, and what a stored grant covers.

use super::*;
use crate::definition::GrantScope;

fn is_granted(prefix: &str, line: &str) -> bool {
    let grants = [GrantScope::CommandsStarting(prefix.to_owned())];
    bash(&policy(&[]), line).is_covered_by(grants.iter(), "bash", Path::new("/p"))
}

#[test]
fn the_offered_grant_covers_one_action() {
    for (line, expected) in [
        ("cargo test --lib", "cargo test *"),
        ("ls src | wc -l", "ls *"),
        ("gh pr view 1", "gh pr view *"),
        ("gh repo deploy-key list", "gh repo deploy-key list"),
        ("gh api list", "gh api list"),
        ("git stash list", "git stash list *"),
        ("git stash", "git stash"),
        ("git remote -v", "git remote -v"),
        ("git branch -a", "git branch -a"),
        ("git checkout -b x", "git checkout -b x"),
        ("git reset --hard", "git reset --hard"),
        ("docker compose ps", "docker compose ps *"),
        ("docker run alpine", "docker run alpine"),
        ("uv pip list", "uv pip list *"),
        ("uv run pytest", "uv run pytest"),
        ("aws s3 ls", "aws s3 ls"),
        ("kubectl get pods", "kubectl get pods"),
        ("make test", "make test"),
        ("npm run build", "npm run build"),
        ("python3 a.py", "python3 a.py"),
        ("git -C src push", "git -C src push"),
        ("cat .env", ""),
        ("alpha $X", ""),
    ] {
        let verdict = bash(&policy(&[]), line);
        let offered: Vec<_> = verdict.grants.iter().map(ToString::to_string).collect();
        assert_eq!(offered.join(", "), expected, "{line}");
        let is_settled = verdict.is_covered_by(verdict.grants.iter(), "bash", Path::new("/p"));
        assert_eq!(is_settled, !expected.is_empty(), "{line}");
    }
}

#[test]
fn a_grant_approves_only_a_line_that_it_covers_whole() {
    assert!(is_granted("cargo test", "cargo test -q 2>&1 | tail"));
    for line in [
        "cargo test; alpha",
        "cargo testing",
        "PATH=. cargo test",
        "cargo test > a",
        "cargo test .env",
    ] {
        assert!(!is_granted("cargo test", line), "{line}");
    }
}

#[test]
fn a_stored_grant_for_a_group_of_subcommands_covers_only_those_that_read() {
    for (prefix, covered, not_covered) in [
        ("gh pr", "gh pr view 1", "gh pr merge 1"),
        ("gh pr", "gh pr list", "gh pr $VERB"),
        ("git stash", "git stash list", "git stash clear"),
        ("git branch", "git branch -a", "git branch -D main"),
        ("docker volume", "docker volume ls", "docker volume prune"),
        ("make test", "make test -j4", "make test deploy"),
    ] {
        assert!(is_granted(prefix, covered), "{covered}");
        assert!(!is_granted(prefix, not_covered), "{not_covered}");
    }
}

#[test]
fn a_grant_does_not_cover_the_destructive_form_of_its_action() {
    for (prefix, covered, not_covered) in [
        ("git reset", "git reset a.txt", "git reset -q --hard"),
        ("git push", "git push -u origin x", "git push -uf origin x"),
        ("git push", "git push origin x", "git push origin +main"),
        ("git push", "git push origin a:b", "git push origin :b"),
        (
            "docker compose down",
            "docker compose down",
            "docker compose down -v",
        ),
    ] {
        assert!(is_granted(prefix, covered), "{covered}");
        assert!(!is_granted(prefix, not_covered), "{not_covered}");
    }
}
