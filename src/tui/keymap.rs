//! Which key does what: the table's defaults, with the user's own over them.

use std::fmt;
use std::str::FromStr;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};

use super::actions::{Action, Context, TABLE};
use super::rich::paint::{KEY, MUTED};
use super::rich::{Span, span};
use crate::definition::{Code, Diagnostic, Located};
use crate::text::suggest;

const NAMED: &[(&str, KeyCode)] = &[
    ("enter", KeyCode::Enter),
    ("esc", KeyCode::Esc),
    ("tab", KeyCode::Tab),
    ("space", KeyCode::Char(' ')),
    ("backspace", KeyCode::Backspace),
    ("delete", KeyCode::Delete),
    ("insert", KeyCode::Insert),
    ("up", KeyCode::Up),
    ("down", KeyCode::Down),
    ("left", KeyCode::Left),
    ("right", KeyCode::Right),
    ("home", KeyCode::Home),
    ("end", KeyCode::End),
    ("pageup", KeyCode::PageUp),
    ("pagedown", KeyCode::PageDown),
];
const MODIFIERS: &[(&str, KeyModifiers)] = &[
    ("ctrl+", KeyModifiers::CONTROL),
    ("alt+", KeyModifiers::ALT),
    ("shift+", KeyModifiers::SHIFT),
];

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Key(KeyCode, KeyModifiers);

#[derive(Default)]
pub struct Keymap {
    bindings: Vec<(Action, Key)>,
    /// The user's bindings that could not be used.
    pub problems: Vec<Diagnostic>,
}

impl Keymap {
    /// An action that the user binds loses its default keys, and takes its new ones from whichever had them.
    pub fn new(own: &[(Located<String>, Vec<String>)]) -> Self {
        let defaults = TABLE.iter().flat_map(|spec| {
            spec.keys
                .split(' ')
                .flat_map(str::parse)
                .map(|key| (spec.action, key))
        });
        let mut map = Self {
            bindings: defaults.collect(),
            problems: Vec::new(),
        };
        for (name, keys) in own {
            let problem =
                |message, hint| Diagnostic::new(Code::UnknownSetting, &name.origin, message, hint);
            let Some(spec) = TABLE.iter().find(|spec| spec.name == name.value) else {
                let hint = suggest(
                    &name.value,
                    TABLE.iter().map(|spec| spec.name),
                    "docs/keys.md lists the names",
                );
                map.problems.push(problem(
                    format!("there is no action `{}`", name.value),
                    hint,
                ));
                continue;
            };
            match keys
                .iter()
                .map(|key| key.parse())
                .collect::<Result<Vec<Key>, _>>()
            {
                Err(cause) => map.problems.push(problem(
                    cause,
                    "write a key as `x`, `ctrl+x`, `enter` or `f5`".into(),
                )),
                Ok(keys) => {
                    let meets = |other: Action| {
                        other
                            .spec()
                            .contexts
                            .iter()
                            .any(|each| spec.contexts.contains(each))
                    };
                    map.bindings.retain(|(other, key)| {
                        *other != spec.action && !(keys.contains(key) && meets(*other))
                    });
                    map.bindings
                        .extend(keys.into_iter().map(|key| (spec.action, key)));
                }
            }
        }
        map
    }

    pub fn action(&self, event: KeyEvent, context: Context) -> Option<Action> {
        self.live(context)
            .find(|(_, key)| *key == Key::from(event))
            .map(|(action, _)| action)
    }

    pub fn keys(&self, action: Action) -> impl Iterator<Item = Key> {
        self.bindings
            .iter()
            .filter(move |(bound, _)| *bound == action)
            .map(|(_, key)| *key)
    }

    /// The key to name for an action outside text fields.
    pub fn name(&self, action: Action) -> String {
        self.name_in(Context::Browsing, action)
    }

    pub fn name_in(&self, context: Context, action: Action) -> String {
        self.first(context, action).map_or_else(
            || format!("the command `{}`", action.spec().name),
            |key| key.to_string(),
        )
    }

    /// `y allow   n deny`, for those of the actions that have a key here. An empty label means the table's.
    pub fn hints<'a>(
        &self,
        context: Context,
        actions: impl IntoIterator<Item = (Action, &'a str)>,
    ) -> Vec<Span> {
        let hint = |(action, label): (Action, &str)| {
            let key = self.first(context, action)?;
            let label = if label.is_empty() {
                action.spec().label
            } else {
                label
            };
            Some(vec![
                span(key.to_string(), KEY),
                span(format!(" {label}"), MUTED),
            ])
        };
        actions
            .into_iter()
            .filter_map(hint)
            .collect::<Vec<_>>()
            .join(&span("  ", MUTED))
    }

    fn first(&self, context: Context, action: Action) -> Option<Key> {
        self.live(context)
            .find(|(bound, _)| *bound == action)
            .map(|(_, key)| key)
    }

    /// However keys are bound, nothing that is pressed while typing can answer a request.
    fn live(&self, context: Context) -> impl Iterator<Item = (Action, Key)> {
        self.bindings
            .iter()
            .copied()
            .filter(move |(action, Key(code, modifiers))| {
                let is_chord = modifiers.intersects(KeyModifiers::CONTROL | KeyModifiers::ALT)
                    || matches!(code, KeyCode::F(_));
                let is_free = context == Context::Browsing
                    || is_chord
                    || !(matches!(code, KeyCode::Char(_)) || action.answers());
                is_free && action.spec().contexts.contains(&context)
            })
    }
}

impl From<KeyEvent> for Key {
    fn from(
        KeyEvent {
            code, modifiers, ..
        }: KeyEvent,
    ) -> Self {
        match code {
            KeyCode::BackTab => Self(KeyCode::Tab, modifiers | KeyModifiers::SHIFT),
            KeyCode::Char(letter) if modifiers.contains(KeyModifiers::SHIFT) => Self(
                KeyCode::Char(letter.to_ascii_uppercase()),
                modifiers - KeyModifiers::SHIFT,
            ),
            _ => Self(code, modifiers),
        }
    }
}

impl FromStr for Key {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (mut rest, mut modifiers) = (text, KeyModifiers::NONE);
        let starts = |rest: &str, name: &str| {
            rest.get(..name.len())
                .is_some_and(|start| start.eq_ignore_ascii_case(name))
        };
        while let Some((name, modifier)) = MODIFIERS.iter().find(|(name, _)| starts(rest, name)) {
            (rest, modifiers) = (&rest[name.len()..], modifiers | *modifier);
        }
        let named = NAMED
            .iter()
            .find(|(name, _)| name.eq_ignore_ascii_case(rest))
            .map(|(_, code)| *code);
        let function = rest
            .strip_prefix(['f', 'F'])
            .and_then(|number| number.parse().ok())
            .map(KeyCode::F);
        // A terminal sends the same for ctrl+x and ctrl+X.
        let case = |letter: char| {
            if modifiers == KeyModifiers::CONTROL {
                letter.to_ascii_lowercase()
            } else {
                letter
            }
        };
        let code = named
            .or(function)
            .or(rest.parse().ok().map(case).map(KeyCode::Char));
        code.map(|code| KeyEvent::new(code, modifiers).into())
            .ok_or_else(|| format!("`{text}` is no key"))
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        MODIFIERS
            .iter()
            .filter(|(_, each)| self.1.contains(*each))
            .try_for_each(|(name, _)| f.write_str(name))?;
        match (NAMED.iter().find(|(_, code)| *code == self.0), self.0) {
            (Some((name, _)), _) => f.write_str(name),
            (_, KeyCode::F(number)) => write!(f, "f{number}"),
            (_, code) => write!(f, "{code}"),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::definition::Origin;

    fn own(bindings: &[(&str, &str)]) -> Keymap {
        let binding = |(name, keys): &(&str, &str)| {
            (
                Origin::default().holding(name.to_string()),
                keys.split(' ').map(str::to_owned).collect(),
            )
        };
        Keymap::new(&bindings.iter().map(binding).collect::<Vec<_>>())
    }

    #[test]
    fn no_two_actions_share_a_key_in_one_focus() {
        let map = own(&[]);
        for spec in TABLE {
            assert_eq!(
                map.keys(spec.action)
                    .map(|key| key.to_string())
                    .collect::<Vec<_>>()
                    .join(" "),
                spec.keys
            );
        }
        for context in [Context::Browsing, Context::Field, Context::Editor] {
            for (action, key) in map.live(context) {
                assert_eq!(
                    map.action(KeyEvent::new(key.0, key.1), context),
                    Some(action),
                    "{key} in {context:?}"
                );
            }
        }
    }

    #[test]
    fn a_rebound_key_leaves_its_old_action_and_still_cannot_answer_while_typing() {
        let map = own(&[("allow", "enter q Ctrl+O")]);
        let meanings = |code: KeyCode, modifiers| {
            [Context::Browsing, Context::Field]
                .map(|context| map.action(KeyEvent::new(code, modifiers), context))
        };
        assert_eq!(
            meanings(KeyCode::Enter, KeyModifiers::NONE),
            [Some(Action::Allow), None]
        );
        assert_eq!(
            meanings(KeyCode::Char('q'), KeyModifiers::NONE),
            [Some(Action::Allow), None]
        );
        assert_eq!(
            meanings(KeyCode::Char('y'), KeyModifiers::NONE),
            [None, None]
        );
        assert_eq!(
            meanings(KeyCode::Char('o'), KeyModifiers::CONTROL),
            [Some(Action::Allow); 2]
        );
    }

    #[test]
    fn a_binding_that_cannot_be_read_is_reported_and_changes_nothing() {
        let map = own(&[("qiut", "x"), ("edit", "ctrl+")]);
        let said: Vec<_> = map
            .problems
            .iter()
            .map(|problem| &problem.message)
            .collect();
        assert_eq!(said, ["there is no action `qiut`", "`ctrl+` is no key"]);
        assert_eq!(map.name(Action::Edit), "e");
    }
}
