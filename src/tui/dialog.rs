//! The box that lies over the rest of the screen.
//!
//! A dialog has up to three sections, from the top: text to read, a line to type in, and choices.
//! It knows nothing of what it is used for. Each choice carries a message of type `M`, which the
//! dialog hands back when it closes.

use ratatui::layout::{Margin, Rect};

use super::actions::{Action, Context};
use super::canvas::{Canvas, inside, row_of, split_bottom, split_top};
use super::hint_line::HintLine;
use super::input::{Hint, Mouse, TextInput, movement};
use super::job::Wrap;
use super::keymap::Keymap;
use super::rich::paint::{ACCENT, MUTED, PLAIN, SELECTED};
use super::rich::{Line, Span, fit, line, span, width};
use super::widget::{Cursor, Field, Move, Pager, fuzzy_filter};

const MAX_WIDTH: u16 = 104;
/// The most choices that are in view at once in a dialog without text.
const MAX_LIST_ROWS: usize = 24;

/// Makes a message from the text in the dialog's field.
type FromText<M> = Box<dyn FnOnce(String) -> M>;
/// Returns the indices of the choices that match a text, the best first.
type Filter = Box<dyn Fn(&str) -> Vec<usize>>;

pub struct Dialog<M> {
    content: Content,
    /// The message of each choice. A choice without one only closes the dialog.
    messages: Vec<Option<M>>,
    /// Present if the typed text can itself be the answer.
    on_submit: Option<FromText<M>>,
    /// Gets the typed text if the dialog is closed without an answer.
    on_dismiss: Option<FromText<M>>,
}

/// The state of a dialog after an input.
#[derive(Debug, PartialEq)]
pub enum Outcome<M> {
    Open,
    Closed(Option<M>),
}

/// The part of a dialog that does not depend on its message type.
#[derive(Default)]
struct Content {
    title: String,
    body: Pager,
    /// The line to type in. Its text also filters the choices.
    field: Option<Field>,
    choices: Vec<Choice>,
    /// The indices of the choices that match the filter, the best first.
    matches: Vec<usize>,
    /// Takes the place of the fuzzy filter.
    filter: Option<Filter>,
    cursor: Cursor,
    /// Decides which texts are answers, if not all are. Other texts only filter.
    is_answer: Option<fn(&str) -> bool>,
    /// Whether enter submits the typed text. No choice is highlighted then.
    is_text_selected: bool,
    is_full_width: bool,
    /// Whether the labels are cut to make room for the notes, and not the other way round.
    keeps_notes_whole: bool,
    is_loading: bool,
    /// A hint besides those that every dialog has.
    hint: Option<Hint>,
}

struct Choice {
    label: Span,
    note: Span,
    /// Whether it is dimmed, with the reason as its note.
    is_disabled: bool,
}

struct Areas {
    frame: Rect,
    body: Rect,
    field: Rect,
    list: Rect,
}

impl<M: 'static> Dialog<M> {
    /// Creates a dialog with text and no field.
    pub fn menu(title: impl Into<String>, body: Vec<Line>) -> Self {
        let content = Content {
            title: title.into(),
            body: Pager::new(body),
            ..Content::default()
        };
        Self {
            content,
            messages: Vec::new(),
            on_submit: None,
            on_dismiss: None,
        }
    }

    /// Creates a dialog whose choices are filtered by typing.
    pub fn picker(title: impl Into<String>) -> Self {
        let mut dialog = Self::menu(title, Vec::new());
        dialog.content.field = Some(Field::default());
        dialog
    }

    /// Creates a dialog that asks for a line of text.
    pub fn question(
        title: impl Into<String>,
        body: Vec<Line>,
        on_submit: impl FnOnce(String) -> M + 'static,
    ) -> Self {
        let mut dialog = Self::menu(title, body);
        dialog.content.field = Some(Field::default());
        dialog.on_submit = Some(Box::new(on_submit));
        dialog
    }

    /// Creates a placeholder for a dialog whose contents a job is still fetching.
    pub fn loading(title: impl Into<String>, text: &str) -> Self {
        let mut dialog = Self::menu(title, vec![line(text, MUTED)]);
        dialog.content.is_loading = true;
        dialog
    }

    /// Fills the field with a default answer. Typing replaces it, and enter alone accepts it.
    pub fn with_default(mut self, answer: &str) -> Self {
        if let Some(field) = &mut self.content.field {
            field.insert(answer);
            field.text_area.select_all();
        }
        self
    }

    /// Fills the field with a draft. If the dialog is closed without an answer, `on_dismiss` gets
    /// the text, so that it can be the draft next time.
    pub fn with_draft(
        mut self,
        draft: &str,
        on_dismiss: impl FnOnce(String) -> M + 'static,
    ) -> Self {
        if let Some(field) = &mut self.content.field {
            field.set_text(draft);
        }
        self.content.is_text_selected = !draft.is_empty();
        self.on_dismiss = Some(Box::new(on_dismiss));
        self
    }

    /// Treats typed text as an answer only if `is_answer` holds. Other text filters the choices.
    pub fn with_answer_check(mut self, is_answer: fn(&str) -> bool) -> Self {
        self.content.is_answer = Some(is_answer);
        self
    }

    pub fn with_filter(mut self, filter: impl Fn(&str) -> Vec<usize> + 'static) -> Self {
        self.content.filter = Some(Box::new(filter));
        self
    }

    pub fn with_hint(mut self, hint: Hint) -> Self {
        self.content.hint = Some(hint);
        self
    }

    pub fn with_whole_notes(mut self) -> Self {
        self.content.keeps_notes_whole = true;
        self
    }

    pub fn full_width(mut self) -> Self {
        self.content.is_full_width = true;
        self
    }

    pub fn add_choice(&mut self, label: &str, note: &str, message: M) {
        self.push(span(label, PLAIN), note, Some(message));
    }

    pub fn add_styled_choice(&mut self, label: Span, note: &str, message: M) {
        self.push(label, note, Some(message));
    }

    /// Adds a choice that cannot be carried out now. Picking it still sends its message.
    pub fn add_disabled_choice(&mut self, label: &str, reason: &str, message: M) {
        self.push(span(label, MUTED), reason, Some(message));
        if let Some(choice) = self.content.choices.last_mut() {
            choice.is_disabled = true;
        }
    }

    /// Adds a choice that only closes the dialog.
    pub fn add_cancel(&mut self, label: &str) {
        self.push(span(label, PLAIN), "", None);
    }

    /// Converts the dialog's messages.
    pub fn map<N: 'static>(self, wrap: impl Wrap<M, N>) -> Dialog<N> {
        let wrap_result = move |from_text: FromText<M>| -> FromText<N> {
            Box::new(move |text| wrap(from_text(text)))
        };
        let messages = self.messages.into_iter();
        Dialog {
            content: self.content,
            messages: messages.map(|message| message.map(wrap)).collect(),
            on_submit: self.on_submit.map(wrap_result),
            on_dismiss: self.on_dismiss.map(wrap_result),
        }
    }

    pub fn is_loading(&self) -> bool {
        self.content.is_loading
    }

    /// Returns the context in which keys are looked up while this dialog is open.
    pub fn context(&self) -> Context {
        match self.content.field {
            Some(_) => Context::Field,
            None => Context::Browsing,
        }
    }

    pub fn on_text(&mut self, input: &TextInput) {
        let content = &mut self.content;
        let Some(field) = &mut content.field else {
            return;
        };
        if !input.apply(field) {
            return;
        }
        let text = field.text();
        let choices = content.choices.iter();
        let candidates = choices.map(|choice| (choice.label.text(), choice.note.text()));
        content.matches = match &content.filter {
            Some(filter) => filter(&text),
            None => fuzzy_filter(&text, candidates),
        };
        content.cursor.selected = 0;
        let is_answer = match content.is_answer {
            Some(is_answer) => is_answer(&text),
            None => !text.is_empty(),
        };
        content.is_text_selected = is_answer && self.on_submit.is_some();
    }

    pub fn on_action(&mut self, action: Action) -> Outcome<M> {
        match action {
            Action::Open => return self.accept(),
            Action::Back | Action::Interrupt | Action::Quit | Action::Help => {
                return self.dismiss();
            }
            Action::Next => self.content.step(Move::Rows(1)),
            Action::Previous => self.content.step(Move::Rows(-1)),
            _ => {
                if let Some(by) = movement(action) {
                    self.content.step(by);
                }
            }
        }
        Outcome::Open
    }

    /// Scrolls on the wheel. A click picks a choice or, outside the dialog, closes it.
    pub fn on_mouse(&mut self, mouse: Mouse, screen: Rect) -> Outcome<M> {
        let content = &mut self.content;
        let areas = content.areas(screen);
        match mouse {
            Mouse::Wheel(position, by) if areas.body.contains(position) => content.body.scroll(by),
            Mouse::Wheel(_, by) => content.step(by),
            Mouse::Click(position) if areas.list.contains(position) => {
                let row = position.y - areas.list.y;
                if let Some(index) = content.cursor.index_at_row(row, content.matches.len()) {
                    content.cursor.selected = index;
                    content.is_text_selected = false;
                    return self.accept();
                }
            }
            Mouse::Click(position) if !areas.frame.contains(position) => return self.dismiss(),
            Mouse::Click(_) => {}
        }
        Outcome::Open
    }

    pub fn draw(&self, keys: &Keymap, canvas: &mut Canvas) {
        let content = &self.content;
        let areas = content.areas(canvas.buffer.area);
        canvas.cursor = None;
        canvas.dim();
        canvas.clear(areas.frame.outer(Margin::new(1, 0)));
        canvas.frame(areas.frame, true, PLAIN);

        let mut match_count = Vec::new();
        if content.field.is_some() && content.choices.len() > areas.list.height.into() {
            match_count.push(span(content.matches.len().to_string(), MUTED));
        }
        canvas.title(areas.frame, &[span(&content.title, ACCENT)], &match_count);

        let scroll_note = content.body.draw(areas.body, canvas);
        if let Some(field) = &content.field {
            let placeholder = match self.on_submit {
                Some(_) => "",
                None => "type to filter",
            };
            let after_prompt = canvas.write(areas.field, &[span("› ", ACCENT)]);
            field.draw(after_prompt, true, placeholder, canvas);
        }
        content.draw_choices(areas.list, canvas);

        let mut hints = Vec::new();
        if self.on_submit.is_some() || !content.choices.is_empty() {
            hints.push((Action::Open, "accept"));
        }
        if !scroll_note.is_empty() {
            hints.push((Action::PageDown, "scroll"));
        }
        hints.extend(content.hint);
        hints.push((Action::Back, "close"));
        let hints = HintLine::new(&hints, self.context(), keys);
        hints.draw_in_frame(areas.frame, &scroll_note, canvas);
    }

    fn push(&mut self, label: Span, note: &str, message: Option<M>) {
        let note = span(note, MUTED);
        self.content.matches.push(self.messages.len());
        self.content.choices.push(Choice {
            label,
            note,
            is_disabled: false,
        });
        self.messages.push(message);
    }

    fn accept(&mut self) -> Outcome<M> {
        if let Some(index) = self.content.selected_choice() {
            return Outcome::Closed(self.messages[index].take());
        }
        if let Some(on_submit) = self.on_submit.take() {
            return Outcome::Closed(Some(on_submit(self.content.text())));
        }
        if self.messages.is_empty() {
            return Outcome::Closed(None);
        }
        // The filter matches no choice.
        Outcome::Open
    }

    fn dismiss(&mut self) -> Outcome<M> {
        let text = self.content.text();
        Outcome::Closed(self.on_dismiss.take().map(|on_dismiss| on_dismiss(text)))
    }
}

impl Content {
    fn text(&self) -> String {
        self.field.as_ref().map(Field::text).unwrap_or_default()
    }

    fn selected_choice(&self) -> Option<usize> {
        if self.is_text_selected {
            return None;
        }
        self.matches.get(self.cursor.selected).copied()
    }

    /// Moves through the choices. The text scrolls by pages, and by rows if there is no choice.
    fn step(&mut self, by: Move) {
        let has_body = self.body.height(MAX_WIDTH, 1) > 0;
        if self.matches.is_empty() || (has_body && matches!(by, Move::Pages(_))) {
            self.body.scroll(by);
        } else if self.is_text_selected {
            self.is_text_selected = false;
        } else {
            self.cursor.move_by(by, self.matches.len());
        }
    }

    /// Places the dialog in the middle of the screen, a third of the way down.
    fn areas(&self, screen: Rect) -> Areas {
        let columns = if self.is_full_width {
            screen.width
        } else {
            screen.width.saturating_sub(2).min(MAX_WIDTH)
        };
        let max_rows = usize::from(screen.height.saturating_sub(4));
        let body_rows = self.body.height(columns.saturating_sub(4), max_rows);
        let field_rows = usize::from(self.field.is_some());
        let max_list_rows = match body_rows {
            0 => max_rows.min(MAX_LIST_ROWS),
            _ => max_rows / 2,
        };
        let input_rows = field_rows + self.choices.len().min(max_list_rows);
        let gap = usize::from(body_rows > 0 && input_rows > 0);
        let rows = (body_rows + gap + input_rows).min(max_rows) as u16 + 2;

        let left = (screen.width - columns) / 2;
        let top = (screen.height.saturating_sub(rows) / 3).max(1);
        let frame = Rect::new(left, top, columns, rows).intersection(screen);
        let (above, input) = split_bottom(inside(frame), input_rows);
        let (body, _gap) = split_bottom(above, gap);
        let (field, list) = split_top(input, field_rows);
        Areas {
            frame,
            body,
            field,
            list,
        }
    }

    /// Draws the choices that are in view, with their notes lined up in a second column. If any
    /// note is a reason, which must not be cut, all stand at the right edge and the labels give way.
    fn draw_choices(&self, area: Rect, canvas: &mut Canvas) {
        let label_width = |choice: &Choice| width(std::slice::from_ref(&choice.label));
        let widest = self.choices.iter().map(label_width).max().unwrap_or(0);
        let list_width = usize::from(area.width);
        let label_column = widest.min(list_width * 3 / 4);
        let has_reasons = self.choices.iter().any(|choice| choice.is_disabled);

        let window = self
            .cursor
            .visible_range(area.height.into(), self.matches.len());
        for (row, position) in window.enumerate() {
            let choice = &self.choices[self.matches[position]];
            let is_selected = position == self.cursor.selected && !self.is_text_selected;
            let mut spans = vec![span(if is_selected { "▸ " } else { "  " }, ACCENT)];
            let note_width = width(std::slice::from_ref(&choice.note));
            let beside_note = list_width.saturating_sub(note_width + 4);
            let columns = if has_reasons {
                beside_note
            } else if self.keeps_notes_whole {
                let columns = beside_note.clamp(list_width / 6, list_width * 3 / 8);
                label_column.min(columns)
            } else {
                label_column.max(label_width(choice))
            };
            spans.extend(fit(std::slice::from_ref(&choice.label), columns));
            spans.extend([span("  ", PLAIN), choice.note.clone()]);
            let row = row_of(area, row);
            canvas.write(row, &spans);
            canvas.apply_paint(row, if is_selected { SELECTED } else { PLAIN });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paste(text: &str) -> TextInput {
        TextInput::Paste(text.to_owned())
    }

    #[test]
    fn a_picker_returns_the_best_match_and_stays_open_without_one() {
        let mut dialog = Dialog::picker("Theme");
        dialog.add_choice("dark", "", 1);
        dialog.add_choice("light", "", 2);

        dialog.on_text(&paste("zzz"));
        assert_eq!(dialog.on_action(Action::Open), Outcome::Open);

        dialog.on_text(&TextInput::Undo);
        dialog.on_text(&paste("lig"));
        assert_eq!(dialog.on_action(Action::Open), Outcome::Closed(Some(2)));
    }

    #[test]
    fn a_dismissed_question_hands_back_its_draft() {
        let mut dialog = Dialog::question("Why?", Vec::new(), |text| format!("answer: {text}"))
            .with_draft("be", |text| format!("draft: {text}"));

        dialog.on_text(&paste("cause"));

        let expected = Outcome::Closed(Some("draft: because".to_owned()));
        assert_eq!(dialog.on_action(Action::Back), expected);
    }
}
