//! The places that are searched, in the order in which they take names.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Collection;
use super::load::Loader;
use crate::definition::Dialect::{self, *};
use crate::definition::{Located, Owner, Profile, Source};
use crate::dialect::dialect_of_folder;

/// A folder to scan, or a single file.
#[derive(Debug, Clone, PartialEq)]
pub struct Root {
    pub path: PathBuf,
    pub source: Source,
    pub owner: Owner,
    /// The tool whose folder it is.
    pub dialect: Option<Dialect>,
    pub collection: Option<Arc<Collection>>,
    /// For a variable: the name that it overrides.
    pub overrides: Option<String>,
    /// A file outside the usual folders, taken in because it was asked for.
    pub is_stray: bool,
}

const PROJECT_AGENTS: &[&str] = &[
    ".greenroom/agents",
    ".amplifier/agents",
    ".github/agents",
    ".github/chatmodes",
    ".claude/agents",
    ".opencode/agents",
    ".opencode/agent",
    ".gemini/agents",
    ".codex/agents",
    ".agentforge/config.toml",
    ".agentforge/subagents",
    "agents",
];
const OTHER_TOOLS_AGENTS: &[&str] = &[
    ".copilot/agents",
    ".claude/agents",
    ".config/opencode/agents",
    ".gemini/agents",
    ".codex/agents",
    ".config/agentforge/config.toml",
    ".config/agentforge/subagents",
];
const PROJECT_SKILLS: &[&str] = &[
    ".greenroom/skills",
    ".amplifier/skills",
    ".agentforge/skills",
    ".agents/skills",
    ".agent/skills",
    ".github/skills",
    ".opencode/skills",
    ".opencode/skill",
    ".gemini/skills",
    ".codex/skills",
    ".cursor/skills",
    "skills",
];
const USER_SKILLS: &[&str] = &[
    ".config/greenroom/skills",
    ".amplifier/skills",
    ".agents/skills",
    ".copilot/skills",
    ".config/agentforge/skills",
    ".config/opencode/skills",
    ".gemini/skills",
    ".codex/skills",
];
pub const ALWAYS_ON: &[&str] = &["AGENTS.md", "CLAUDE.md", ".github/copilot-instructions.md"];

impl Root {
    pub fn new(path: PathBuf, source: Source, owner: Owner, dialect: Option<Dialect>) -> Self {
        Self {
            path,
            source,
            owner,
            dialect,
            collection: None,
            overrides: None,
            is_stray: false,
        }
    }

    fn within(collection: &Arc<Collection>, name: &str) -> Self {
        let root = Self::new(
            collection.dir.join(name),
            collection.source,
            collection.owner.clone(),
            collection.dialect,
        );
        Self {
            collection: Some(collection.clone()),
            ..root
        }
    }
}

impl Loader<'_> {
    /// The roots ahead of the profile's inline agents, and those after.
    pub(super) fn agent_roots(
        &mut self,
        layers: &[Arc<Profile>],
        collections: &[Arc<Collection>],
    ) -> (Vec<Root>, Vec<Root>) {
        let (env, settings) = (self.env, self.settings);
        let mut ahead = Vec::new();
        for prefix in ["GREENROOM_AGENT_", "AMPLIFIER_AGENT_"]
            .iter()
            .filter(|_| !env.flags.isolated)
        {
            for (name, path) in env
                .variables
                .iter()
                .filter_map(|(name, path)| Some((name.strip_prefix(prefix)?, path)))
            {
                let root = self.own(env.absolute_path(path, &env.cwd), Source::Env);
                ahead.extend((!path.is_empty()).then(|| Root {
                    overrides: Some(name.to_lowercase().replace('_', "-")),
                    ..root
                }));
            }
        }
        ahead.extend(
            env.flags
                .agent_dirs
                .iter()
                .map(|dir| self.own(env.absolute_path(dir, &env.cwd), Source::Configured)),
        );
        let named = settings
            .agent_dirs
            .iter()
            .chain(layers.iter().rev().flat_map(|layer| &layer.agent_dirs));
        ahead.extend(
            named
                .filter_map(|dir| self.configured(dir))
                .collect::<Vec<_>>(),
        );

        let mut after = self.user(&[".config/greenroom/agents", ".amplifier/agents"]);
        after.extend(
            self.project(PROJECT_AGENTS, collections)
                .into_iter()
                .chain(self.user(OTHER_TOOLS_AGENTS)),
        );
        after.extend(
            collections
                .iter()
                .filter(|each| !each.is_project)
                .map(|collection| Root::within(collection, "agents")),
        );
        (ahead, self.for_host(after))
    }

    pub(super) fn skill_roots(
        &mut self,
        layers: &[Arc<Profile>],
        collections: &[Arc<Collection>],
    ) -> Vec<Root> {
        let (env, settings) = (self.env, self.settings);
        let flagged = env
            .flags
            .skill_dirs
            .iter()
            .map(|dir| env.flag_value("--skills-dir", dir));
        let mut roots: Vec<_> = flagged.filter_map(|dir| self.configured(&dir)).collect();
        let modules = || {
            layers
                .iter()
                .rev()
                .flat_map(|layer| &layer.agent.tool_modules)
                .filter(|module| module.id == "tool-skills")
        };
        let listed = |key| modules().filter_map(move |module| module.texts(key));
        let mut configured = |loader: &mut Self, dirs: Located<Vec<String>>| {
            roots.extend(
                dirs.value
                    .into_iter()
                    .filter_map(|dir| loader.configured(&dirs.origin.locate(dir))),
            );
        };
        let replacing = listed("skills_dirs").next();
        let replaces = replacing.is_some();
        replacing
            .into_iter()
            .chain(listed("skills"))
            .for_each(|dirs| configured(self, dirs));
        if !replaces {
            roots.extend(
                settings
                    .skill_dirs
                    .iter()
                    .filter_map(|dir| self.configured(dir))
                    .collect::<Vec<_>>(),
            );
            roots.extend(self.project(PROJECT_SKILLS, collections));
            roots.extend(
                self.user(&[".claude/skills"])
                    .into_iter()
                    .chain(self.project(&[".claude/skills"], collections)),
            );
            roots.extend(self.user(USER_SKILLS));
            let variable = env
                .var("AMPLIFIER_SKILLS_DIR")
                .filter(|_| !env.flags.isolated);
            roots.extend(
                variable.map(|dir| self.own(env.absolute_path(dir, &env.cwd), Source::Configured)),
            );
            roots.extend(
                settings
                    .skill_roots
                    .iter()
                    .filter_map(|dir| self.configured(dir))
                    .collect::<Vec<_>>(),
            );
        }
        let collections = collections
            .iter()
            .filter(|each| !each.is_project && (!replaces || each.source == Source::Bundled));
        roots.extend(collections.map(|collection| Root::within(collection, "skills")));
        self.for_host(roots)
    }

    pub(super) fn profile_roots(&self, collections: &[Arc<Collection>]) -> Vec<Root> {
        let mut roots = self.project(
            &[
                ".greenroom/profiles",
                ".amplifier/profiles",
                ".amplifier/bundles",
            ],
            &[],
        );
        let within = |collection| {
            [
                "bundle.md",
                "bundle.yaml",
                "profiles",
                "bundles",
                "behaviors",
            ]
            .map(|name| Root::within(collection, name))
        };
        let (own, others): (Vec<_>, Vec<_>) = collections
            .iter()
            .filter(|each| each.dialect != Some(Claude))
            .partition(|each| each.is_project);
        roots.extend(own.into_iter().flat_map(within));
        roots.extend(self.user(&[
            ".config/greenroom/profiles",
            ".amplifier/profiles",
            ".amplifier/bundles",
        ]));
        roots.extend(others.into_iter().flat_map(within));
        roots
    }

    pub(super) fn prompt_roots(&self) -> Vec<Root> {
        self.for_host(self.project(&[".github/prompts"], &[]))
    }

    pub(super) fn instruction_roots(&self) -> Vec<Root> {
        let mut roots = self.project(ALWAYS_ON, &[]);
        roots.extend(self.project(&[".github/instructions"], &[]));
        roots.retain(|root| {
            self.env
                .flags
                .host
                .is_none_or(|host| host == Greenroom || root.dialect.is_none_or(|own| own == host))
        });
        roots
    }

    pub(super) fn tool_roots(&self) -> Vec<Root> {
        self.user(&[".config/greenroom/tools"])
            .into_iter()
            .chain(self.project(&[".greenroom/tools"], &[]))
            .collect()
    }

    pub(super) fn stray(&self, path: &Path) -> Root {
        let root = self.own(path.to_owned(), Source::Configured);
        match path.starts_with(&self.env.project) {
            true => Root {
                source: Source::Project,
                owner: self.env.project_owner(),
                is_stray: true,
                ..root
            },
            false => Root {
                is_stray: true,
                ..root
            },
        }
    }

    fn project(&self, names: &[&str], collections: &[Arc<Collection>]) -> Vec<Root> {
        let root = |name: &&str| Root {
            collection: collections
                .iter()
                .find(|each| {
                    each.dir == self.env.project && each.is_project && !name.starts_with('.')
                })
                .cloned(),
            ..Root::new(
                self.env.project.join(name),
                Source::Project,
                self.env.project_owner(),
                dialect_of_folder(Path::new(name)),
            )
        };
        names.iter().map(root).collect()
    }

    fn user(&self, names: &[&str]) -> Vec<Root> {
        let path = |name: &str| {
            name.strip_prefix(".config/").map_or_else(
                || self.env.home.join(name),
                |rest| self.env.config_home.join(rest),
            )
        };
        let root = |name: &&str| {
            Root::new(
                path(name),
                Source::User,
                Owner::User,
                dialect_of_folder(Path::new(name)),
            )
        };
        names
            .iter()
            .filter(|_| !self.env.flags.isolated)
            .map(root)
            .collect()
    }

    /// A place that the user named themselves.
    fn own(&self, path: PathBuf, source: Source) -> Root {
        let dialect = dialect_of_folder(path.strip_prefix(&self.env.project).unwrap_or(&path));
        Root::new(path, source, Owner::User, dialect)
    }

    /// A folder or a git source that a file names, if it may be used.
    fn configured(&mut self, named: &Located<String>) -> Option<Root> {
        let (path, owner) = self.locate(named)?;
        let source = if matches!(owner, Owner::Remote(_)) {
            Source::Remote
        } else {
            Source::Configured
        };
        Some(Root {
            owner,
            ..self.own(path, source)
        })
    }

    /// With `--host`, the roots which that tool reads.
    fn for_host(&self, mut roots: Vec<Root>) -> Vec<Root> {
        let Some(host) = self.env.flags.host.filter(|host| *host != Greenroom) else {
            return roots;
        };
        let reads = |root: &Root| {
            let is_skills = root.path.ends_with("skills");
            let is_shared = is_skills
                && root
                    .path
                    .parent()
                    .is_some_and(|parent| parent.ends_with(".agents"));
            root.dialect == Some(host)
                || matches!(root.source, Source::Configured | Source::Remote)
                || (host == Amplifier
                    && root
                        .collection
                        .as_ref()
                        .is_some_and(|own| own.is_project && own.dialect.is_none()))
                || root
                    .collection
                    .as_ref()
                    .is_some_and(|own| own.dialect == Some(host))
                || (is_shared && matches!(host, Copilot | Codex | Gemini | OpenCode))
                || (is_skills
                    && root.dialect == Some(Claude)
                    && root.collection.is_none()
                    && matches!(host, Copilot | OpenCode))
        };
        roots.retain(reads);
        roots
    }
}
