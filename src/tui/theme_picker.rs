//! The theme in use: loading it, reloading it when files change, and picking another.

use super::dialog::Dialog;
use super::job::LatestJob;
use super::outbox::Outbox;
use super::shared::Shared;
use super::theme::{self, Theme};
use super::user_settings;
use crate::catalog::Catalog;
use crate::error::Result;

pub struct ThemePicker {
    theme: Theme,
    /// The theme that the user picked since the start. It wins over `--theme` and the settings.
    picked: Option<String>,
    reloading: LatestJob<u64>,
}

pub enum Message {
    Loaded(Result<Theme>),
    /// The names of the themes to offer.
    Listed(Vec<String>),
    Pick(String),
    /// The setting is saved. The text says where.
    Saved(String),
}

impl ThemePicker {
    /// Loads the configured theme. If that fails, only a theme from the command line is an error.
    /// Otherwise the default is used, and the first reload shows the error in the footer.
    pub fn new(catalog: &Catalog) -> Result<Self> {
        let env = catalog.env();
        let theme = match Theme::load(configured_name(catalog), env) {
            Ok(theme) => theme,
            Err(error) if env.flags.theme.is_some() => return Err(error),
            Err(_) => Theme::load(theme::DEFAULT, env).unwrap_or_default(),
        };
        Ok(Self {
            theme,
            picked: None,
            reloading: LatestJob::default(),
        })
    }

    pub fn theme(&self) -> &Theme {
        &self.theme
    }

    /// Opens the list of themes.
    pub fn open(&self, shared: &Shared, out: &mut Outbox<Message>) {
        let env = shared.env();
        out.wait_for(move || Ok(Message::Listed(theme::names(&env))));
    }

    /// Reloads the theme if any file may have changed.
    pub fn start_jobs(&mut self, shared: &Shared, out: &mut Outbox<Message>) {
        if !self.reloading.try_start(&shared.version) {
            return;
        }
        let catalog = shared.catalog.clone();
        let picked = self.picked.clone();
        out.spawn_blocking(move || {
            let name = picked.as_deref().unwrap_or(configured_name(&catalog));
            Message::Loaded(Theme::load(name, catalog.env()))
        });
    }

    pub fn update(&mut self, message: Message, out: &mut Outbox<Message>) {
        match message {
            Message::Loaded(result) => {
                self.reloading.finish();
                match result {
                    Ok(theme) => self.theme = theme,
                    Err(error) => out.show_error(&error),
                }
            }
            Message::Listed(names) => {
                let mut dialog = Dialog::picker("Theme");
                for name in names {
                    dialog.add_choice(&name, "", Message::Pick(name.clone()));
                }
                out.open_dialog(dialog);
            }
            Message::Pick(name) => {
                self.picked = Some(name.clone());
                out.change_files(move |catalog| {
                    user_settings::save("theme", &name, catalog.env()).map(Message::Saved)
                });
            }
            Message::Saved(status) => out.show_status(status),
        }
    }
}

fn configured_name(catalog: &Catalog) -> &str {
    catalog.settings.theme.as_deref().unwrap_or(theme::DEFAULT)
}
