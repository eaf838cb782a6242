//! Finds the first operand after a program's options: the `push` in `git -C api push`.
//!
//! That takes knowing which options have a value. An option that is in no table is read both
//! ways, so the tables only prevent false matches. A missing entry never hides a subcommand.

use std::collections::BTreeSet;

use super::is_listed;

/// What is known about a program's options, as tables of space-separated words.
#[derive(Clone, Copy)]
pub struct Options {
    /// Options whose value is the next word.
    pub with_value: &'static str,
    /// Options that have no value.
    pub flags: &'static str,
}

impl Options {
    pub const UNKNOWN: Self = Self::new("", "");

    pub const fn new(with_value: &'static str, flags: &'static str) -> Self {
        Self { with_value, flags }
    }

    /// Returns the options that `program` accepts before its subcommand.
    pub fn global(program: &str) -> Self {
        match program {
            "git" => Self::new(
                "-C -c --git-dir --work-tree --namespace --config-env --attr-source",
                "-p -P --paginate --no-pager --bare --no-replace-objects --no-optional-locks \
                 --literal-pathspecs --glob-pathspecs --noglob-pathspecs --icase-pathspecs \
                 --no-lazy-fetch --no-advice",
            ),
            "docker" => Self::new(
                "-H --host -c --context --config -l --log-level --tlscacert --tlscert --tlskey",
                "-D --debug --tls --tlsverify",
            ),
            "kubectl" | "oc" => Self::new(
                "-n --namespace --context --kubeconfig --cluster --user -s --server --token --as \
                 --request-timeout -v",
                "--insecure-skip-tls-verify",
            ),
            "helm" => Self::new("-n --namespace --kube-context --kubeconfig", "--debug"),
            "cargo" => Self::new(
                "-C -Z --config --color",
                "-q --quiet -v -vv --verbose --locked --offline --frozen",
            ),
            "npm" => Self::new(
                "-C --prefix -w --workspace --registry --loglevel --userconfig --cache",
                "-s --silent -q --quiet",
            ),
            "pnpm" => Self::new("-C --dir -F --filter", "-r --recursive -w --workspace-root"),
            "yarn" | "bun" => Self::new("--cwd", "--silent"),
            "gh" => Self::new("-R --repo", ""),
            "go" => Self::new("-C", ""),
            "make" => Self::new("-C --directory -f --file", "-s --silent -k -B"),
            "aws" => Self::new(
                "--profile --region --output --endpoint-url --query",
                "--debug --no-cli-pager --no-paginate",
            ),
            "gcloud" => Self::new("--project --account --configuration --format", "-q --quiet"),
            "uv" => Self::new(
                "--directory --project --config-file --cache-dir --color",
                "-q --quiet -v --verbose --offline -n --no-cache",
            ),
            "poetry" => Self::new("-C --directory -P --project", "-q --quiet -v -n"),
            "systemctl" => Self::new("-H --host -M --machine", "--user --system --no-pager"),
            _ => Self::UNKNOWN,
        }
    }

    /// Returns each index from `start` on at which the first operand may be, in ascending order.
    pub fn operand_positions(self, arguments: &[String], start: usize) -> Vec<usize> {
        let mut positions = Vec::new();
        let mut pending = BTreeSet::from([start]);
        while let Some(index) = pending.pop_first() {
            let Some(word) = arguments.get(index) else {
                break;
            };
            // A leading `+` selects a toolchain, as in `cargo +nightly`.
            if !word.starts_with(['-', '+']) {
                positions.push(index);
                continue;
            }
            let is_flag = word == "--"
                || word.starts_with('+')
                || word.contains('=')
                || is_listed(self.flags, word);
            if !is_flag {
                pending.insert(index + 2);
            }
            if !is_listed(self.with_value, word) {
                pending.insert(index + 1);
            }
        }
        positions
    }
}
