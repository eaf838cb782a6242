//! The one queue of requests that wait for a person, and the card that shows the oldest.

use std::collections::VecDeque;
use std::path::Path;
use std::time::{Duration, Instant};

use ratatui::layout::Rect;

use super::actions::{Action, Context};
use super::app::App;
use super::canvas::{Canvas, inside, row_of, split_bottom};
use super::conversation::TalkId;
use super::dialog::Dialog;
use super::effect::{Effect, Lane};
use super::keymap::Keymap;
use super::rich::paint::*;
use super::rich::syntax::{Colours, Painted, language_of};
use super::rich::{Line, Row, diff, line, lines, span, width};
use super::widget::{Move, Pager};
use crate::protocol::{Answer, Command, Detail, Request, RequestId, RequestKind};

/// How long a card has to be on screen before a key can be meant for it.
const GUARD: Duration = Duration::from_millis(400);
/// The least that shows who asks for what.
const SMALLEST: (u16, u16) = (24, 3);
/// Longer notes scroll, ahead of the request, instead of staying under it.
const PINNED_ROWS: usize = 4;

type CardId = (TalkId, RequestId);

#[derive(Default)]
pub struct Cards {
    queue: VecDeque<Card>,
    /// Which card has been on screen, and since when.
    shown: Option<(CardId, Instant)>,
    /// The count in the terminal's title.
    pub announced: Option<usize>,
    colouring: Lane<CardId>,
}

struct Card {
    talk: TalkId,
    request: Request,
    /// The notes if they are not pinned, and the request.
    pager: Pager,
    pinned: Vec<Row>,
    /// A note or an answer that was begun.
    draft: String,
}

impl Cards {
    pub fn count(&self) -> usize {
        self.queue.len()
    }

    pub fn add(&mut self, talk: TalkId, request: Request) {
        let mut pager = Pager::new(Vec::new());
        pager.blocks.push(detail(&request, Colours::Without));
        self.queue.push_back(Card {
            talk,
            request,
            pager,
            pinned: Vec::new(),
            draft: String::new(),
        });
    }

    /// One request of a conversation, or all of them.
    pub fn remove(&mut self, talk: TalkId, request: Option<RequestId>) {
        self.queue
            .retain(|card| card.talk != talk || request.is_some_and(|id| id != card.request.id));
    }

    /// The guard starts again with the next frame.
    pub fn guard_anew(&mut self) {
        self.shown = None;
    }

    /// Whether a key pressed now can be meant for the card.
    pub fn is_armed(&self, now: Instant) -> bool {
        self.shown
            .zip(self.queue.front())
            .is_some_and(|((shown, since), card)| shown == card.id() && now >= since + GUARD)
    }

    pub fn has_question_from(&self, talk: TalkId) -> bool {
        self.queue
            .front()
            .is_some_and(|card| card.talk == talk && card.request.kind == RequestKind::Question)
    }

    pub fn offers(&self, action: Action) -> bool {
        self.queue
            .front()
            .is_some_and(|Card { request, .. }| match action {
                Action::Grant | Action::GrantAlways => request.grant.is_some(),
                Action::DenyWithNote => {
                    matches!(
                        request.kind,
                        RequestKind::Call | RequestKind::GuardedCall | RequestKind::Plan
                    )
                }
                Action::Skip => self.queue.len() > 1,
                _ => true,
            })
    }

    pub fn scroll(&mut self, by: Move) {
        if let Some(card) = self.queue.front_mut() {
            card.pager.scroll(by);
        }
    }

    /// The rows that the card would like, with its frame.
    pub fn height(&self, columns: u16, limit: usize, keys: &Keymap) -> usize {
        let columns = columns.saturating_sub(4);
        self.queue.front().map_or(0, |card| {
            let lines = card.pager.blocks[1]
                .iter()
                .take(limit)
                .cloned()
                .chain(card.notes(columns, keys));
            (lines.flat_map(|line| line.rows(columns.into())).count() + 2).min(limit)
        })
    }

    pub fn draw(&self, frame: Rect, context: Context, keys: &Keymap, canvas: &mut Canvas) {
        let Some(Card {
            request,
            pager,
            pinned,
            ..
        }) = self.queue.front()
        else {
            return;
        };
        canvas.frame(frame, false, WAITING);
        let asker = span(format!("◆ {} ", request.chain.join(" › ")), WAITING);
        canvas.title(
            frame,
            &[asker, span(&request.title, STRONG)],
            &[span(format!("1 of {}", self.count()), MUTED)],
        );
        let (text, notes) = split_bottom(inside(frame), pinned.len());
        let mut more = pager.draw(text, canvas);
        pinned
            .iter()
            .enumerate()
            .for_each(|(number, row)| _ = canvas.write(row_of(notes, number), &row.spans));
        more.iter_mut().for_each(|note| note.paint = WAITING);

        let (yes, no) = match request.kind {
            RequestKind::Question => ("answer", "decline"),
            RequestKind::Trust => ("trust", "leave off"),
            RequestKind::Plan | RequestKind::Rights => ("accept", "refuse"),
            RequestKind::Call | RequestKind::GuardedCall => ("", ""),
        };
        let mut actions = vec![
            (Action::Allow, yes),
            (Action::Deny, no),
            (Action::Grant, ""),
            (Action::GrantAlways, ""),
        ];
        actions.extend([(Action::DenyWithNote, ""), (Action::Skip, "")]);
        actions.retain(|(action, _)| self.offers(*action));
        if !more.is_empty() {
            actions.splice(2..2, [(Action::CardDown, ""), (Action::ViewCard, "")]);
        }
        let has_more = context == Context::Field
            && (self.offers(Action::Grant) || self.offers(Action::DenyWithNote));
        actions.extend(has_more.then_some((Action::Back, "more answers")));
        actions.extend(
            (context == Context::Editor).then_some((Action::Back, "close the editor to answer")),
        );
        let room = usize::from(frame.width).saturating_sub(width(&more) + 6);
        let hints = |count: usize| keys.hints(context, actions[..count].iter().copied());
        let fitting = (1..=actions.len())
            .rev()
            .map(hints)
            .find(|hints| width(hints) <= room);
        canvas.footing(frame, &fitting.unwrap_or_default(), &more);
    }
}

impl Card {
    fn id(&self) -> CardId {
        (self.talk, self.request.id)
    }

    /// The headline is among them where the title has no room for it.
    fn notes(&self, columns: u16, keys: &Keymap) -> Vec<Line> {
        let Request {
            kind,
            reason,
            grant,
            ..
        } = &self.request;
        let note = |label: String, text: &str| line(text, PLAIN).after(span(label, MUTED));
        let why = match kind {
            RequestKind::Call => "asks because: ",
            RequestKind::GuardedCall => "guarded: ",
            _ => "",
        };
        let standing = format!(
            "{} and {} would allow: ",
            keys.name(Action::Grant),
            keys.name(Action::GrantAlways)
        );
        let reason = (!reason.is_empty()).then(|| note(why.to_owned(), reason));
        let headline = Some(span(self.request.headline(), STRONG))
            .filter(|whole| width(std::slice::from_ref(whole)) + 2 > columns.into());
        headline
            .map(|whole| Line::new([whole]))
            .into_iter()
            .chain(reason)
            .chain(grant.as_ref().map(|grant| note(standing, grant)))
            .collect()
    }
}

fn detail(request: &Request, colours: Colours) -> Vec<Line> {
    let mut shown = match &request.detail {
        Detail::Diff(hunks) if hunks.is_empty() => vec![line("(no line changes)", MUTED)],
        Detail::Diff(hunks) => diff::render(hunks, language_of(Path::new(&request.title)), colours),
        Detail::Text(text) => lines(text, PLAIN),
        Detail::Command(command) => {
            let lines = Painted::new(command, "sh", colours).lines();
            lines
                .enumerate()
                .map(|(at, line)| line.after(span(if at == 0 { "$ " } else { "> " }, MUTED)))
                .collect()
        }
    };
    shown.extend(
        request
            .options
            .iter()
            .map(|option| line(option, PLAIN).after(span("• ", MUTED))),
    );
    shown
}

impl App {
    pub fn settle_cards(&mut self) {
        let (cards, frame) = (&mut self.cards, self.layout.card);
        let count = cards.count();
        if cards.announced.replace(count) != Some(count) {
            let mark = if count > 0 {
                format!("◆ {count} waiting · ")
            } else {
                String::new()
            };
            self.effects.push(Effect::Title(format!("{mark}greenroom")));
        }
        let is_readable =
            frame.width >= SMALLEST.0 && frame.height >= SMALLEST.1 && self.dialog.is_none();
        let front = cards.queue.front().map(Card::id).filter(|_| is_readable);
        cards.shown = front.map(|id| {
            cards
                .shown
                .filter(|(shown, _)| *shown == id)
                .unwrap_or((id, self.now))
        });

        let Some(card) = cards.queue.front_mut() else {
            return;
        };
        let (notes, room) = (card.notes(inside(frame).width, &self.keys), inside(frame));
        card.pinned = notes
            .iter()
            .flat_map(|note| note.rows(room.width.into()))
            .collect();
        card.pager.blocks[0].clear();
        if card.pinned.len() > PINNED_ROWS || card.pinned.len() >= room.height.into() {
            card.pinned.clear();
            card.pager.blocks[0] = notes;
        }
        let id = card.id();
        if cards.colouring.claim(&id) {
            let request = card.request.clone();
            self.work(
                move || detail(&request, Colours::With),
                move |app, lines| {
                    app.cards.colouring.release();
                    if let Some(card) = app.cards.queue.iter_mut().find(|card| card.id() == id) {
                        card.pager.blocks[1] = lines;
                    }
                },
            );
        }
    }

    pub fn answer_with(&mut self, action: Action) {
        let Some(card) = self.cards.queue.front() else {
            return;
        };
        let (id, Request { kind, options, .. }) = (card.id(), &card.request);
        if !self.cards.is_armed(self.now) {
            return self.tell("that key came before the request could be read, and was ignored");
        }
        let keep = move |app: &mut App, draft: String| {
            if let Some(card) = app.cards.queue.iter_mut().find(|card| card.id() == id) {
                card.draft = draft;
            }
        };
        let draft = card.draft.clone();
        let (headline, text) = (card.request.headline(), card.pager.blocks[1].clone());
        match action {
            Action::Skip => self.cards.queue.rotate_left(1),
            Action::Allow if *kind == RequestKind::Question => {
                let asked = lines(card.request.detail.text(), PLAIN);
                let options = options.clone();
                let begun = self
                    .talks
                    .get_mut(&id.0)
                    .and_then(|talk| talk.composer.take_if_held_back());
                let own = Dialog::question(headline, asked, "", move |app, text| {
                    app.answer(id, Answer::Text(text))
                });
                let own = own.resuming(&begun.unwrap_or(draft), keep);
                self.dialog = Some(options.iter().fold(own, |dialog, option| {
                    let answer = Answer::Text(option.clone());
                    dialog.choice(option, "", move |app| app.answer(id, answer))
                }));
            }
            Action::DenyWithNote => {
                let deny = move |app: &mut App, note: String| {
                    app.answer(
                        id,
                        Answer::Deny {
                            note: Some(note).filter(|note| !note.trim().is_empty()),
                        },
                    );
                };
                self.dialog = Some(
                    Dialog::question(format!("Deny, with a note: {headline}"), text, "", deny)
                        .resuming(&draft, keep),
                );
            }
            Action::Allow => self.answer(id, Answer::Allow),
            Action::Grant | Action::GrantAlways => self.answer(
                id,
                Answer::Grant {
                    saved: action == Action::GrantAlways,
                },
            ),
            _ => self.answer(id, Answer::Deny { note: None }),
        }
    }

    pub fn view_card(&mut self) {
        self.dialog = self.cards.queue.front().map(|card| {
            let head = vec![line(card.request.headline(), STRONG), Line::default()];
            let whole = [
                head,
                card.pager.blocks[1].clone(),
                vec![Line::default()],
                card.notes(u16::MAX, &self.keys),
            ]
            .concat();
            Dialog::menu("Request", whole).wide()
        });
    }

    fn answer(&mut self, (talk, request): CardId, answer: Answer) {
        self.cards.remove(talk, Some(request));
        self.command(talk, Command::Answer { request, answer });
    }
}
