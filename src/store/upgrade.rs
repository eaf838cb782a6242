//! Adds to the records of a version 1 journal what later versions record as data.
//!
//! Version 1 has these facts only in the text of its messages. That text is fixed for good, since
//! nothing writes version 1 any more.

use crate::protocol::{CallOrigin, Event, EventKind, Record};

pub fn from_version_1(events: Vec<Event>) -> Vec<Event> {
    let mut upgraded: Vec<Event> = Vec::with_capacity(events.len());
    let mut is_matching = false;
    for mut event in events {
        match &mut event.kind {
            EventKind::Record(Record::Notice { text, .. }) => {
                is_matching |= text.starts_with("loading the skill ");
            }
            EventKind::Record(Record::SkillLoaded { origin, .. }) if is_matching => {
                origin.get_or_insert(CallOrigin::Matcher);
                is_matching = false;
            }
            EventKind::Record(Record::User { text, typed: None }) => {
                // A run that was resumed goes on in the present version.
                let previous = upgraded.last().and_then(Event::record);
                if !matches!(previous, Some(Record::ContextGiven { .. }))
                    && let Some(rest) = text.strip_prefix("<context>\n")
                    && let Some(context) = rest.strip_suffix("\n</context>")
                {
                    let text = context.to_owned();
                    upgraded.push(Event {
                        kind: EventKind::Record(Record::ContextGiven { text }),
                        ..event
                    });
                }
            }
            _ => {}
        }
        upgraded.push(event);
    }
    upgraded
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn events(records: &[&Value]) -> Vec<Event> {
        let event = |record: &&Value| Event {
            session: 1,
            parent: None,
            at: jiff::Timestamp::UNIX_EPOCH,
            kind: EventKind::Record(serde_json::from_value((*record).clone()).unwrap()),
        };
        records.iter().map(event).collect()
    }

    #[test]
    fn the_context_and_the_matchers_choice_become_data_once() {
        let given = json!({"type": "context_given", "text": "Known"});
        let sent = json!({"type": "user", "text": "<context>\nKnown\n</context>", "typed": null});
        let notice = json!({"type": "notice", "level": "info", "text": "loading the skill a: why"});
        let loaded = json!({"type": "skill_loaded", "name": "a"});
        let matched = json!({"type": "skill_loaded", "name": "a", "origin": "matcher"});
        let upgraded = events(&[&given, &sent, &notice, &matched, &loaded]);

        assert_eq!(
            from_version_1(events(&[&sent, &notice, &loaded, &loaded])),
            upgraded
        );
        assert_eq!(from_version_1(upgraded.clone()), upgraded);
    }
}
