//! Picking the view: greenroom's own, or the prediction of one host.

use super::dialog::Dialog;
use super::outbox::Outbox;
use super::rich::line;
use super::rich::paint::MUTED;
use super::shared::Shared;
use crate::definition::Dialect;
use crate::dialect::DialectSpec;
use crate::dialect::host::Host;

pub enum Message {
    /// The host to predict, or `None` for greenroom's own view.
    Pick(Option<Dialect>),
    Picked(Option<Dialect>),
}

/// Returns what the header calls a view.
pub fn title(host: Option<Dialect>) -> &'static str {
    let Some(spec) = host.map(DialectSpec::of) else {
        return "all tools";
    };
    match spec.host {
        Some(host) => host.title,
        None if spec.files.reads_everything => "all tools",
        None => spec.title,
    }
}

pub fn open(shared: &Shared, out: &mut Outbox<Message>) {
    let current = title(shared.catalog.env().flags.host);
    let note = format!("Show what one program loads and gives its model. Now: {current}.");
    let mut dialog = Dialog::menu("View", vec![line(note, MUTED)]);
    let own_note = "every tool's files, read forgivingly";
    dialog.add_choice("All tools", own_note, Message::Pick(None));
    for host in Host::all() {
        let note = match host.version {
            Some(version) => format!("checked against {version}"),
            None => "as documented".to_owned(),
        };
        dialog.add_choice(host.title, &note, Message::Pick(Some(host.dialect)));
    }
    out.open_dialog(dialog);
}

pub fn update(message: Message, shared: &Shared, out: &mut Outbox<Message>) {
    match message {
        Message::Pick(host) => {
            let library = shared.library();
            out.change_files(move |_| {
                library.set_host(host);
                Ok(Message::Picked(host))
            });
        }
        Message::Picked(host) => out.show_status(format!("view: {}", title(host))),
    }
}
