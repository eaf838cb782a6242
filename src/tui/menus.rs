//! The dialogs about the workbench as a whole: help, the palette, models, themes, MCP servers and trust.

use super::actions::{Action, Context, TABLE};
use super::app::App;
use super::dialog::Dialog;
use super::rich::paint::*;
use super::rich::{Line, line, lines, section, span};
use super::theme;
use crate::definition::TrustItem;
use crate::provider::{Offer, offered_models};
use crate::settings::{Trust, set_key};
use crate::text::count;

const ASKING_PROVIDERS: &str = "Pick a model";

impl App {
    pub fn open_help(&mut self) {
        let mut body = Vec::new();
        for group in TABLE.chunk_by(|one, other| one.group == other.group) {
            body.extend(
                section(group[0].group, "")
                    .into_iter()
                    .skip(usize::from(body.is_empty())),
            );
            body.extend(group.iter().map(|spec| {
                line(spec.meaning, PLAIN)
                    .after(span(format!("{:<18}", self.keys_of(spec.action)), KEY))
            }));
        }
        self.dialog = Some(Dialog::menu("Keys", body));
    }

    /// What can be done now, but for moving about and answering, which need the screen in view.
    pub fn open_palette(&mut self) {
        let context = if self.editor.is_some() {
            Context::Editor
        } else {
            Context::Browsing
        };
        let is_offered = |action: Action| {
            let is_about_keys = [
                Action::Palette,
                Action::Open,
                Action::Back,
                Action::Next,
                Action::Previous,
                Action::Interrupt,
            ]
            .contains(&action);
            self.can(action)
                && action.spec().contexts.contains(&context)
                && !(is_about_keys || action.answers() || action.movement().is_some())
        };
        let mut dialog = Dialog::picker("Commands");
        let (moves, deeds): (Vec<_>, Vec<_>) = TABLE
            .iter()
            .filter(|spec| is_offered(spec.action))
            .partition(|spec| spec.group == TABLE[0].group);
        for spec in deeds.into_iter().chain(moves) {
            dialog.add(
                span(spec.meaning, PLAIN),
                &self.keys_of(spec.action),
                |app| app.perform(spec.action),
            );
        }
        self.dialog = Some(dialog);
    }

    pub fn pick_model(&mut self) {
        self.dialog = Some(Dialog::menu(
            ASKING_PROVIDERS,
            vec![line("Asking the providers that are set up…", MUTED)],
        ));
        let providers = self.catalog.settings.models.providers.clone();
        self.task(
            async move { offered_models(&providers).await },
            |app, offers| {
                if app
                    .dialog
                    .as_ref()
                    .is_some_and(|dialog| dialog.is_titled(ASKING_PROVIDERS))
                {
                    app.dialog = Some(models(offers));
                }
            },
        );
    }

    pub fn pick_theme(&mut self) {
        let env = self.engine.library.env.clone();
        let offer = |dialog: Dialog, name: String| {
            dialog.choice(&name.clone(), "", move |app| {
                app.survey.picked_theme = Some(name.clone());
                app.save_setting("theme", name);
            })
        };
        self.work_in_turn(
            move || theme::names(&env),
            move |app, names| {
                app.dialog = Some(names.into_iter().fold(Dialog::picker("Theme"), offer))
            },
        );
    }

    pub fn show_servers(&mut self) {
        let (statuses, mut body) = (self.engine.hub.statuses(), Vec::new());
        for status in &statuses {
            body.extend(section(&status.name, ""));
            body.push(line(
                &status.state,
                if status.is_failed { ERROR } else { GOOD },
            ));
            body.extend(
                (!status.tools.is_empty())
                    .then(|| line(status.tools.join(", "), PLAIN).after(span("tools  ", MUTED))),
            );
            body.extend(
                status
                    .log
                    .iter()
                    .flat_map(|said| lines(said, MUTED))
                    .map(Line::barred),
            );
        }
        let own = self
            .catalog
            .agents
            .usable()
            .flat_map(|agent| &agent.parsed().mcp);
        for server in self
            .catalog
            .settings
            .mcp
            .iter()
            .chain(own)
            .filter(|server| statuses.iter().all(|status| status.name != server.name))
        {
            body.extend(section(&server.name, &server.origin.to_string()));
            body.push(line(
                "not started: it starts when a session first needs it",
                MUTED,
            ));
        }
        match body.is_empty() {
            true => self.tell("no MCP server is defined, in settings or in an agent"),
            false => self.dialog = Some(Dialog::menu("MCP servers", body.split_off(1))),
        }
    }

    pub fn show_trust(&mut self) {
        match self
            .survey
            .untrusted
            .iter()
            .map(|item| (item.clone(), item.text.clone()))
            .collect::<Vec<_>>()
        {
            items if items.is_empty() => self.tell("nothing is off for want of trust"),
            items => self.ask_for_trust("These are off until you trust them:", items, |app| {
                app.tell("trusted")
            }),
        }
    }

    /// Each item comes with the text by which it can be judged.
    pub fn ask_for_trust(
        &mut self,
        why: &str,
        items: Vec<(TrustItem, String)>,
        then: impl FnOnce(&mut Self) + Send + 'static,
    ) {
        let mut body = vec![line(why, PLAIN)];
        for in_file in items.chunk_by(|(one, _), (other, _)| one.origin.path == other.origin.path) {
            body.extend(section(
                &self.catalog.env().show(&in_file[0].0.origin.path),
                "",
            ));
            for (item, text) in in_file {
                let kind = |at| {
                    span(
                        format!("{:<14}", if at == 0 { item.kind.name() } else { "" }),
                        MUTED,
                    )
                };
                body.extend(
                    lines(text, CODE)
                        .into_iter()
                        .enumerate()
                        .map(|(at, line)| line.after(kind(at))),
                );
            }
        }
        let menu = Dialog::menu("Trust", body).choice("Leave them off", "", |_| {});
        self.dialog = Some(menu.choice(
            &format!("Trust {}", count(items.len(), "item")),
            "until one changes",
            |app| {
                let add = move |catalog: &crate::catalog::Catalog| {
                    Trust::give(catalog.env(), items.iter().map(|(item, _)| item))
                };
                app.change_files(add, |app, ()| then(app));
            },
        ));
    }

    fn keys_of(&self, action: Action) -> String {
        self.keys
            .keys(action)
            .map(|key| key.to_string())
            .collect::<Vec<_>>()
            .join(" ")
    }

    fn save_setting(&mut self, key: &'static str, value: String) {
        let path = self.catalog.env().config().join("settings.yaml");
        let news = format!(
            "`{key}: {value}` is saved in {}",
            self.catalog.env().show(&path)
        );
        self.change_files(
            move |_| set_key(&path, key, |_| value.into()),
            |app, ()| app.tell(news),
        );
    }

    fn use_model(&mut self, model: String) {
        let (pinned, saved) = (model.clone(), model.clone());
        let note = line(
            "Conversations that have started keep their model. Run one again to compare the two.",
            MUTED,
        );
        let menu = Dialog::menu(format!("Use {model}"), vec![note]).choice(
            "For now",
            "for every agent, until you quit",
            move |app| {
                app.engine.library.pin_model(Some(pinned));
                app.change_files(
                    |_| Ok(()),
                    move |app, ()| app.tell(format!("new runs use {model}")),
                );
            },
        );
        self.dialog = Some(menu.choice(
            "As my default",
            "for agents that name none, from now on",
            |app| {
                app.engine.library.pin_model(None);
                app.save_setting("model", saved);
            },
        ));
    }
}

/// Any `provider/model` can also be typed.
fn models(offers: Vec<Offer>) -> Dialog {
    let about = vec![line("Choose one, or type PROVIDER/MODEL:", MUTED)];
    let typed = |app: &mut App, model: String| app.use_model(model.trim().to_owned());
    let mut dialog = Dialog::question(ASKING_PROVIDERS, about, "", typed);
    dialog.is_answer = Some(|text| text.contains('/'));
    for model in offers.iter().flat_map(|offer| {
        offer
            .models
            .iter()
            .map(move |id| format!("{}/{id}", offer.provider))
    }) {
        dialog.add(span(&model, PLAIN), "", move |app| app.use_model(model));
    }
    for (provider, advice) in offers
        .into_iter()
        .filter_map(|offer| Some((offer.provider, offer.advice?)))
    {
        let step = advice.clone();
        dialog.add(span(&provider, MUTED), &advice, move |app| {
            app.tell(format!("{provider}: {step}"))
        });
    }
    dialog
}
