//! The debug log, which is written to a file when `GREENROOM_LOG` is set.
//!
//! Modules emit events with the `tracing` macros. Until [`init`] installs a subscriber, an event
//! costs one atomic load, and its fields are not evaluated.
//!
//! Users attach the log to bug reports, so every line passes through [`LogFile`], which removes
//! the secrets that were registered with [`redact`]. The events of dependencies are left out,
//! because they can hold whole requests.

use std::cmp::Reverse;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, OnceLock};

use tracing::{Level, info};
use tracing_subscriber::filter::Targets;
use tracing_subscriber::layer::SubscriberExt;

use crate::environment::{Environment, looks_secret};
use crate::error::{Error, Result};
use crate::settings::Settings;
use crate::sync::Locked;
use crate::{disk, text};

/// A shorter key is a placeholder, such as `none` for a server that needs no key.
const MIN_SECRET_BYTES: usize = 8;
/// A longer line, such as one with a command that writes a whole file, loses its middle.
const MAX_LINE_BYTES: usize = 4_000;

static LOG_FILE: OnceLock<LogFile> = OnceLock::new();

/// Starts logging if `GREENROOM_LOG` asks for it. Its value is a level, or the path of a file.
pub fn init(env: &Environment) -> Result<()> {
    let Some(value) = env.var("GREENROOM_LOG") else {
        return Ok(());
    };
    let Some((level, path)) = parse_setting(value, env)? else {
        return Ok(());
    };
    let file = open_for_appending(&path).map_err(Error::io("open the log file", &path))?;
    let log_file = LOG_FILE.get_or_init(|| LogFile {
        file,
        secrets: Mutex::default(),
    });
    for (name, value) in &env.variables {
        if looks_secret(name, value) {
            redact(value.trim());
        }
    }

    let output = tracing_subscriber::fmt::layer()
        .with_writer(move || log_file)
        // A failed write would otherwise be reported on stderr, in the middle of the screen.
        .log_internal_errors(false);
    let filter = Targets::new().with_target(env!("CARGO_CRATE_NAME"), level);
    let subscriber = tracing_subscriber::registry().with(output).with(filter);
    tracing::subscriber::set_global_default(subscriber).map_err(Error::new)?;
    info!(
        version = env!("CARGO_PKG_VERSION"),
        pid = std::process::id(),
        project = ?env.project,
        "greenroom started"
    );
    Ok(())
}

/// Replaces `secret` with `[key]` in all later lines of the log.
pub fn redact(secret: &str) {
    let Some(log_file) = LOG_FILE.get() else {
        return;
    };
    if secret.len() < MIN_SECRET_BYTES {
        return;
    }
    // Most fields are logged with `Debug`, which escapes quotes and backslashes.
    let quoted = format!("{secret:?}");
    let escaped = &quoted[1..quoted.len() - 1];
    let mut secrets = log_file.secrets.locked();
    for form in [secret, escaped] {
        if !secrets.iter().any(|known| known == form) {
            secrets.push(form.to_owned());
        }
    }
    secrets.sort_by_key(|secret| Reverse(secret.len()));
}

/// Calls [`redact`] for every API key in `settings`.
pub fn redact_keys(settings: &Settings) {
    if LOG_FILE.get().is_some() {
        for key in settings.secrets() {
            redact(&key.0);
        }
    }
}

/// Returns the level and the file that a value of `GREENROOM_LOG` asks for, or `None` for no log.
fn parse_setting(value: &str, env: &Environment) -> Result<Option<(Level, PathBuf)>> {
    if value.contains('/') {
        return Ok(Some((Level::DEBUG, env.absolute_path(value, &env.cwd))));
    }
    let level = match value.to_lowercase().as_str() {
        "0" | "off" => return Ok(None),
        "error" => Level::ERROR,
        "warn" => Level::WARN,
        "info" => Level::INFO,
        "1" | "debug" => Level::DEBUG,
        "trace" => Level::TRACE,
        _ => {
            let message = format!("GREENROOM_LOG is `{value}`, which is not a level or a path");
            let hint = "use warn, info, debug or trace, or a path such as ./greenroom.log";
            return Err(Error::new(message).hint(hint));
        }
    };
    Ok(Some((level, env.data_dir.join("greenroom.log"))))
}

fn open_for_appending(path: &Path) -> io::Result<File> {
    if let Some(folder) = path.parent() {
        disk::create_private_folder(folder)?;
    }
    File::options()
        .append(true)
        .create(true)
        .mode(0o600)
        .open(path)
}

/// The open log, with the secrets to keep out of it.
struct LogFile {
    file: File,
    /// The longest come first, so that a secret that contains another is replaced whole.
    secrets: Mutex<Vec<String>>,
}

impl Write for &LogFile {
    /// Writes one event. The subscriber passes each event whole, so no secret is split.
    fn write(&mut self, event: &[u8]) -> io::Result<usize> {
        let mut line = String::from_utf8_lossy(event).into_owned();
        for secret in self.secrets.locked().iter() {
            line = line.replace(secret, "[key]");
        }
        let line = text::truncate_middle(line.trim_end(), MAX_LINE_BYTES);
        let line = text::escape_control(&line).replace('\n', " ") + "\n";
        (&self.file).write_all(line.as_bytes())?;
        Ok(event.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
