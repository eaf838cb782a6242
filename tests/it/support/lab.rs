//! The real binary, in a home and a project of its own.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::Value;

use super::Terminal;
use super::model::Model;

pub struct Lab {
    pub home: PathBuf,
    pub project: PathBuf,
    pub model: Model,
    /// All of the binary's environment.
    pub env: BTreeMap<String, String>,
    _root: tempfile::TempDir,
}

#[derive(Debug)]
pub struct Done {
    pub code: i32,
    pub stdout: String,
    pub stderr: String,
}

/// Waits for something that another process or thread does. The deadline only ends a test that has failed.
#[track_caller]
pub fn wait_for(mut condition: impl FnMut() -> bool) {
    let deadline = Instant::now() + Duration::from_secs(60);
    while !condition() {
        assert!(Instant::now() < deadline, "the condition never held");
        std::thread::sleep(Duration::from_millis(5));
    }
}

impl Lab {
    pub fn new() -> Self {
        let (root, model) = (tempfile::tempdir().unwrap(), Model::start());
        let [home, project, temp] =
            ["home", "home/shop", "tmp"].map(|name| root.path().canonicalize().unwrap().join(name));
        [&project.join(".git"), &temp]
            .iter()
            .for_each(|folder| std::fs::create_dir_all(folder).unwrap());
        let env = [
            ("PATH", std::env::var("PATH").unwrap()),
            ("HOME", home.display().to_string()),
            ("TMPDIR", temp.display().to_string()),
            ("TERM", "xterm-256color".to_owned()),
            ("LANG", "C.UTF-8".to_owned()),
            ("GREENROOM_MODEL", "openai-chat/mock".to_owned()),
            ("OPENAI_BASE_URL", format!("{}/v1", model.url)),
            ("OPENAI_API_KEY", "openai-key-for-tests".to_owned()),
            ("ANTHROPIC_BASE_URL", model.url.clone()),
            ("ANTHROPIC_API_KEY", "anthropic-key-for-tests".to_owned()),
            ("OLLAMA_HOST", model.url.clone()),
        ];
        Self {
            home,
            project,
            model,
            env: env.map(|(name, value)| (name.to_owned(), value)).into(),
            _root: root,
        }
    }

    /// A path in the project, or in the home folder if it starts with `~/`.
    pub fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        name.as_ref()
            .strip_prefix("~")
            .map_or_else(|_| self.project.join(&name), |rest| self.home.join(rest))
    }

    pub fn write(&self, name: impl AsRef<Path>, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, contents).unwrap();
        path
    }

    pub fn read(&self, name: impl AsRef<Path>) -> String {
        std::fs::read_to_string(self.path(name)).unwrap_or_default()
    }

    /// An agent whose instruction is `<<name>>`, by which the model server knows it. `keys` is more frontmatter.
    pub fn agent(&self, name: &str, keys: &str) -> PathBuf {
        self.write(
            format!(".greenroom/agents/{name}.md"),
            format!("---\nname: {name}\ndescription: About {name}\n{keys}\n---\n\n<<{name}>>\n"),
        )
    }

    pub fn skill(&self, name: &str, keys: &str, body: &str) -> PathBuf {
        self.write(
            format!(".agents/skills/{name}/SKILL.md"),
            format!("---\nname: {name}\ndescription: About {name}\n{keys}\n---\n\n{body}\n"),
        )
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_greenroom"));
        command
            .args(arguments)
            .current_dir(&self.project)
            .env_clear()
            .envs(&self.env)
            .stdin(Stdio::null());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Done {
        let output = self.command(arguments).output().unwrap();
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Done {
            code: output.status.code().unwrap_or(-1),
            stdout: text(output.stdout),
            stderr: text(output.stderr),
        }
    }

    /// What a command prints with `--json`, whatever its exit status.
    #[track_caller]
    pub fn json(&self, arguments: &[&str]) -> Value {
        let done = self.run(&[arguments, &["--json"]].concat());
        serde_json::from_str(&done.stdout).unwrap_or_else(|_| panic!("{done:?}"))
    }

    /// Opens the workbench at 160 by 45, and waits for its first frame.
    pub fn open(&self, arguments: &[&str]) -> Terminal {
        self.open_at(arguments, 160, 45)
    }

    pub fn open_at(&self, arguments: &[&str], columns: u16, rows: u16) -> Terminal {
        let terminal = Terminal::start(&self.command(arguments), columns, rows);
        terminal.until(&["greenroom"]);
        terminal
    }
}

impl Drop for Lab {
    /// No test passes in which the model server had to refuse a history.
    fn drop(&mut self) {
        assert!(
            std::thread::panicking() || self.model.violations().is_empty(),
            "{:?}",
            self.model.violations()
        );
    }
}

impl Lab {
    /// The command lines of the live processes whose working folder is the project. It needs Linux's `/proc`.
    pub fn processes(&self) -> Vec<String> {
        let all = std::fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .map(|entry| entry.path());
        all.filter(|process| {
            process
                .join("cwd")
                .read_link()
                .is_ok_and(|cwd| cwd == self.project)
        })
        .filter_map(|process| std::fs::read_to_string(process.join("cmdline")).ok())
        .map(|line| line.replace('\0', " ").trim_end().to_owned())
        .collect()
    }
}
