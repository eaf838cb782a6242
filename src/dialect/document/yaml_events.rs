//! The events of libyaml's parser, with their byte ranges.
//!
//! `serde_yaml` is built on this parser but does not pass its positions on. Taking them from the
//! same parser means that both agree on every document. Its interface is that of the C library,
//! so this file is a safe wrapper and nothing else.

#![allow(unsafe_code)]

use std::ffi::CStr;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::slice;

use libyaml_rs as libyaml;

/// A step through a YAML document.
pub struct Event {
    pub kind: EventKind,
    /// The name after `&`, if the value that starts here has one.
    pub anchor: Option<String>,
    pub range: Range<usize>,
}

pub enum EventKind {
    Scalar(String),
    /// A reference to the anchor of this name.
    Alias(String),
    ListStart,
    MapStart,
    /// The end of the innermost list or map.
    End,
}

/// Returns the events of `text`, up to the first syntax error.
pub fn parse(text: &str) -> Vec<Event> {
    let mut events = Vec::new();
    let mut parser = MaybeUninit::<libyaml::yaml_parser_t>::uninit();
    let parser = parser.as_mut_ptr();
    let mut raw_event = MaybeUninit::<libyaml::yaml_event_t>::uninit();
    let raw_event = raw_event.as_mut_ptr();

    // SAFETY: The parser is initialised before any other use, does not move, and is deleted while
    // `text` is still borrowed. An event is read only after a successful parse has filled it in,
    // and is then deleted exactly once.
    unsafe {
        if libyaml::yaml_parser_initialize(parser).fail {
            return events;
        }
        libyaml::yaml_parser_set_encoding(parser, libyaml::YAML_UTF8_ENCODING);
        libyaml::yaml_parser_set_input_string(parser, text.as_ptr(), text.len() as u64);
        let mut is_finished = false;
        while !is_finished && !libyaml::yaml_parser_parse(parser, raw_event).fail {
            is_finished = (*raw_event).type_ == libyaml::YAML_STREAM_END_EVENT;
            events.extend(convert(&*raw_event));
            libyaml::yaml_event_delete(raw_event);
        }
        libyaml::yaml_parser_delete(parser);
    }
    events
}

/// Copies an event. Returns `None` for the start or end of the stream or of a document.
///
/// # Safety
///
/// `event` must come from the parser, and not have been deleted.
unsafe fn convert(event: &libyaml::yaml_event_t) -> Option<Event> {
    // SAFETY: The event's type says which member of the union is set. A scalar points to `length`
    // bytes, and an anchor is null or a C string.
    let (kind, anchor) = unsafe {
        match event.type_ {
            libyaml::YAML_SCALAR_EVENT => {
                let scalar = event.data.scalar;
                let bytes = slice::from_raw_parts(scalar.value, scalar.length as usize);
                let text = String::from_utf8_lossy(bytes).into_owned();
                (EventKind::Scalar(text), copy_name(scalar.anchor))
            }
            libyaml::YAML_ALIAS_EVENT => {
                (EventKind::Alias(copy_name(event.data.alias.anchor)?), None)
            }
            libyaml::YAML_SEQUENCE_START_EVENT => {
                let anchor = copy_name(event.data.sequence_start.anchor);
                (EventKind::ListStart, anchor)
            }
            libyaml::YAML_MAPPING_START_EVENT => {
                let anchor = copy_name(event.data.mapping_start.anchor);
                (EventKind::MapStart, anchor)
            }
            libyaml::YAML_SEQUENCE_END_EVENT | libyaml::YAML_MAPPING_END_EVENT => {
                (EventKind::End, None)
            }
            _ => return None,
        }
    };
    Some(Event {
        kind,
        anchor,
        range: event.start_mark.index as usize..event.end_mark.index as usize,
    })
}

/// Copies the name of an anchor.
///
/// # Safety
///
/// `name` must be null or point to a C string.
unsafe fn copy_name(name: *const u8) -> Option<String> {
    if name.is_null() {
        return None;
    }
    // SAFETY: The caller guarantees that a pointer that is not null is a C string.
    let name = unsafe { CStr::from_ptr(name.cast()) };
    Some(name.to_string_lossy().into_owned())
}
