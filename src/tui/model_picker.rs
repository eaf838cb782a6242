//! Picking a model. The providers are asked which models they offer, the user picks one, and a
//! second dialog asks whether it is for now or the new default. The dialogs hold all the state.

use super::dialog::Dialog;
use super::outbox::Outbox;
use super::rich::paint::MUTED;
use super::rich::{line, span};
use super::shared::Shared;
use super::user_settings;
use crate::provider::{ModelList, list_models};

const TITLE: &str = "Pick a model";

/// A step of picking a model. Models are named `provider/model`.
pub enum Message {
    Offered(Vec<ModelList>),
    Pick(String),
    UseUntilQuit(String),
    UseAsDefault(String),
    ShowStatus(String),
}

/// Opens the picker, and asks the providers for their models.
pub fn open(shared: &Shared, out: &mut Outbox<Message>) {
    let waiting = "Asking the providers that are set up…";
    out.open_dialog(Dialog::loading(TITLE, waiting));
    let providers = shared.catalog.settings.models.providers.clone();
    out.spawn(async move { Message::Offered(list_models(&providers).await) });
}

pub fn update(message: Message, shared: &Shared, out: &mut Outbox<Message>) {
    let library = shared.library();
    match message {
        Message::Offered(offers) => out.finish_loading(models_dialog(&offers)),
        Message::Pick(model) => out.open_dialog(duration_dialog(model)),
        Message::UseUntilQuit(model) => out.change_files(move |_| {
            let status = format!("new runs use {model}");
            library.pin_model(Some(model));
            Ok(Message::ShowStatus(status))
        }),
        Message::UseAsDefault(model) => out.change_files(move |catalog| {
            library.pin_model(None);
            user_settings::save("model", &model, catalog.env()).map(Message::ShowStatus)
        }),
        Message::ShowStatus(status) => out.show_status(status),
    }
}

/// Lists the offered models, and then the providers that need setting up. Any other
/// `provider/model` can be typed.
fn models_dialog(offers: &[ModelList]) -> Dialog<Message> {
    let prompt = vec![line("Choose one, or type PROVIDER/MODEL:", MUTED)];
    let pick_typed = |text: String| Message::Pick(text.trim().to_owned());
    let mut dialog =
        Dialog::question(TITLE, prompt, pick_typed).with_answer_check(|text| text.contains('/'));
    for offer in offers {
        for id in &offer.models {
            let model = format!("{}/{id}", offer.provider);
            dialog.add_choice(&model, "", Message::Pick(model.clone()));
        }
    }
    for offer in offers {
        if let Some(advice) = &offer.advice {
            let message = Message::ShowStatus(format!("{}: {advice}", offer.provider));
            dialog.add_styled_choice(span(&offer.provider, MUTED), advice, message);
        }
    }
    dialog
}

/// Asks how long the model is to be used.
fn duration_dialog(model: String) -> Dialog<Message> {
    let note = "Conversations that have started keep their model. \
                Run one again to compare the two.";
    let mut dialog = Dialog::menu(format!("Use {model}"), vec![line(note, MUTED)]);
    dialog.add_choice(
        "For now",
        "for every agent, until you quit",
        Message::UseUntilQuit(model.clone()),
    );
    dialog.add_choice(
        "As my default",
        "for agents that name none, from now on",
        Message::UseAsDefault(model),
    );
    dialog
}
