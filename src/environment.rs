//! The process's surroundings and the global flags, read once.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;

use crate::definition::{Anchors, Dialect, Located, Origin, Owner, normalize};
use crate::disk;
use crate::error::{Error, Result};

const PROJECT_MARKS: &[&str] = &[
    ".git",
    ".greenroom",
    ".amplifier",
    ".claude",
    ".github",
    ".agentforge",
    ".opencode",
    ".gemini",
    ".codex",
    ".agents",
    ".cursor",
];

#[derive(Debug, Clone, PartialEq)]
pub struct Environment {
    pub variables: BTreeMap<String, String>,
    pub home: PathBuf,
    pub project: PathBuf,
    pub cwd: PathBuf,
    /// `~/.config`, which other tools use too.
    pub config_home: PathBuf,
    pub data_dir: PathBuf,
    pub cache_dir: PathBuf,
    pub temp_dir: PathBuf,
    pub flags: Flags,
    pub scenario: Option<ScenarioWorkspace>,
}

/// For a scenario: its definitions come from the project, and its tools work elsewhere.
#[derive(Debug, Clone, PartialEq)]
pub struct ScenarioWorkspace {
    pub folder: PathBuf,
    /// The project whose trust applies, also to an earlier revision of it.
    pub trusted_as: PathBuf,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flags {
    pub profile: Option<String>,
    pub model: Option<String>,
    pub agent_dirs: Vec<String>,
    pub skill_dirs: Vec<String>,
    pub host: Option<Dialect>,
    pub trust: bool,
    pub read_only: bool,
    pub theme: Option<String>,
    /// For scenarios: nothing of the user's takes part, but the trust that they gave the project.
    pub isolated: bool,
    /// Turns the matcher on for a scenario.
    pub auto_match: bool,
}

impl Environment {
    /// With `directory`, that is both the project and the working folder.
    pub fn read(directory: Option<&Path>, flags: Flags) -> Result<Self> {
        let folders = etcetera::base_strategy::Xdg::new()
            .map_err(|error| Error::new(error).hint("set HOME"))?;
        let given = directory.unwrap_or(Path::new("."));
        let cwd = given.canonicalize().map_err(Error::io("open", given))?;
        if !cwd.is_dir() {
            return Err(Error::new(format!("{} is not a folder", cwd.display())));
        }
        let home = disk::resolve(folders.home_dir());
        let mut above = cwd
            .ancestors()
            .take_while(|folder| directory.is_none() && !home.starts_with(folder));
        let project = above
            .find(|folder| PROJECT_MARKS.iter().any(|mark| folder.join(mark).exists()))
            .unwrap_or(&cwd)
            .to_owned();
        let text = |(name, value): (std::ffi::OsString, std::ffi::OsString)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        };
        Ok(Self {
            variables: std::env::vars_os().filter_map(text).collect(),
            config_home: disk::resolve(&folders.config_dir()),
            data_dir: disk::resolve(&folders.data_dir().join("greenroom")),
            cache_dir: disk::resolve(&folders.cache_dir().join("greenroom")),
            temp_dir: disk::resolve(&cwd.join(std::env::temp_dir())),
            home,
            project,
            cwd,
            flags,
            scenario: None,
        })
    }

    /// A variable, unless it is empty.
    pub fn var(&self, name: &str) -> Option<&str> {
        self.variables
            .get(name)
            .map(|value| value.trim())
            .filter(|value| !value.is_empty())
    }

    /// The value of a flag, as if a file of that name in the working folder held it.
    pub fn flag_value(&self, name: &str, value: &str) -> Located<String> {
        Origin::new(self.cwd.join(name), Owner::User).locate(value.to_owned())
    }

    /// greenroom's own folder of settings, agents, skills and themes.
    pub fn config_dir(&self) -> PathBuf {
        self.config_home.join("greenroom")
    }

    pub fn anchors(&self) -> Anchors {
        Anchors {
            project: self.workspace().to_owned(),
            home: self.home.clone(),
        }
    }

    /// The project as tools see it.
    pub fn workspace(&self) -> &Path {
        self.scenario
            .as_ref()
            .map_or(&self.project, |stage| &stage.folder)
    }

    /// Who answers for the project's files. In the home folder they are the user's own.
    pub fn project_owner(&self) -> Owner {
        if self.project == self.home {
            Owner::User
        } else {
            Owner::Project
        }
    }

    /// A path as a person writes it, made absolute from `base`.
    pub fn absolute_path(&self, text: &str, base: &Path) -> PathBuf {
        normalize(&self.expand_path(text, base))
    }

    /// The same, with any `..` still in it.
    pub fn expand_path(&self, text: &str, base: &Path) -> PathBuf {
        Path::new(text)
            .strip_prefix("~")
            .map_or_else(|_| base.join(text), |rest| self.home.join(rest))
    }

    /// A path as short as it can be shown.
    pub fn display_path(&self, path: &Path) -> String {
        match (
            path.strip_prefix(self.workspace())
                .or(path.strip_prefix(&self.project)),
            path.strip_prefix(&self.home),
        ) {
            (Ok(inside), _) if inside != Path::new("") => inside.display().to_string(),
            (_, Ok(own)) => Path::new("~").join(own).display().to_string(),
            _ => path
                .display()
                .to_string()
                .replace("/<bundled>", "<bundled>"),
        }
    }

    /// The name under which this project's runs and trust are kept.
    pub fn project_key(&self) -> String {
        let project = self
            .scenario
            .as_ref()
            .map_or(&self.project, |stage| &stage.trusted_as);
        crate::text::short_digest(project.as_os_str().as_encoded_bytes())
    }
}

/// Whether a variable's name or value suggests that it holds a key, a token or a password.
pub fn looks_secret(name: &str, value: &str) -> bool {
    const PARTS: &[&str] = &[
        "TOKEN",
        "SECRET",
        "PASSWORD",
        "PASSWD",
        "PASSPHRASE",
        "CREDENTIAL",
        "APIKEY",
    ];
    const WORDS: &[&str] = &["KEY", "KEYS", "PASS", "PAT", "AUTH", "COOKIE", "DSN"];
    let name = name.to_uppercase();
    let has_password = reqwest::Url::parse(value).is_ok_and(|url| url.password().is_some())
        && !name.ends_with("PROXY");
    let is_git_setting = name.starts_with("GIT_CONFIG_KEY_");
    has_password
        || PARTS.iter().any(|part| name.contains(part))
        || (!is_git_setting && name.split('_').any(|word| WORDS.contains(&word)))
}
