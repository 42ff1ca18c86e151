//! The flags that say whether a story is done, and the smallest edits that change them.

use std::collections::HashSet;
use std::ops::Range;

use jsonc_parser::ast::{Object, Value};
use jsonc_parser::common::Ranged;

use super::json::{normalize, scalar};
use crate::model::text;

const BOOLEAN_KEYS: [&str; 8] =
    ["passes", "passed", "passing", "complete", "completed", "done", "isdone", "iscompleted"];
const STATE_KEYS: [&str; 2] = ["status", "state"];
#[rustfmt::skip]
const DONE_WORDS: [&str; 16] = [
    "true", "yes", "1", "done", "complete", "completed", "pass", "passed", "passes", "passing",
    "closed", "finished", "resolved", "implemented", "merged", "已完成",
];

/// A range of the file's text, and its replacement.
pub type Edit = (Range<usize>, String);

#[derive(Debug, Clone, PartialEq)]
struct Flag {
    key: String,
    /// The key and the value as they are written, with any quotes.
    written_key: String,
    written: String,
    range: Range<usize>,
    done: bool,
    /// Task Master knows no other words than "done" and "pending" for these two states.
    is_task_masters: bool,
}

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Flags {
    present: Vec<Flag>,
    /// The end of the last value, and the space before its key: where and how to add a flag.
    end: usize,
    indent: String,
}

impl Flags {
    pub fn of(object: &Object, source: &str) -> Self {
        let span = |node: &dyn Ranged| node.start()..node.end();
        let present = object.properties.iter().filter_map(|property| {
            let (key, value) = (normalize(property.name.as_str()), &property.value);
            let word = scalar(value).unwrap_or_default();
            // `"completed": "2026-02-09"` is a date, not a flag.
            let is_word = !word.starts_with(|c: char| c.is_ascii_digit()) || word.len() == 1;
            let is_flag = (BOOLEAN_KEYS.contains(&&*key) || STATE_KEYS.contains(&&*key))
                && is_word
                && !matches!(value, Value::Object(_) | Value::Array(_));
            is_flag.then(|| Flag {
                key,
                written_key: source[span(&property.name)].to_owned(),
                written: source[span(value)].to_owned(),
                range: span(value),
                done: DONE_WORDS.contains(&&*normalize(&word)),
                is_task_masters: false,
            })
        });
        let last = object.properties.last();
        let before = &source[..last.map_or(0, Ranged::start)];
        let space = &before[before.trim_end().len()..];
        let indent = if space.is_empty() { " " } else { space }.to_owned();
        Self { present: present.collect(), end: last.map_or(0, Ranged::end), indent }
    }

    pub fn in_task_masters_words(mut self) -> Self {
        self.present.iter_mut().for_each(|flag| flag.is_task_masters = flag.key == "status");
        self
    }

    pub fn exist(&self) -> bool {
        !self.present.is_empty()
    }

    /// Whether there is a flag and every flag says "done".
    pub fn done(&self) -> bool {
        self.exist() && self.present.iter().all(|flag| flag.done)
    }

    /// Picks one example of each way of writing a flag, which is all that [`Self::mark_done`]
    /// needs.
    pub fn examples<'a>(all: impl Iterator<Item = &'a Self>) -> Vec<&'a Self> {
        let (mut seen, mut examples) = (HashSet::new(), Vec::new());
        for flags in all {
            let known = seen.len();
            seen.extend(flags.present.iter().map(|flag| (&flag.key, flag.done, flag.is_quoted())));
            if seen.len() > known {
                examples.push(flags);
            }
        }
        examples
    }

    /// Returns the edits that mark the story done, written as the `others` write it.
    pub fn mark_done(&self, others: &[&Self]) -> Vec<Edit> {
        let others = || others.iter().flat_map(|flags| &flags.present);
        let word_for = |flag: &Flag| {
            let example = others().find(|other| {
                other.done && other.key == flag.key && other.is_quoted() == flag.is_quoted()
            });
            example
                .filter(|_| !flag.is_task_masters)
                .map_or_else(|| flag.usual_word(true), |example| example.written.clone())
        };
        if self.exist() {
            let open = self.present.iter().filter(|flag| !flag.done);
            return open.map(|flag| (flag.range.clone(), word_for(flag))).collect();
        }
        let flag = others().next().map_or("\"passes\": true".to_owned(), |example| {
            format!("{}: {}", example.written_key, word_for(example))
        });
        vec![(self.end..self.end, format!(",{}{flag}", self.indent))]
    }

    /// Returns the edits that undo each "done" that is new since `earlier`.
    pub fn reset_to(&self, earlier: Option<&Self>) -> Vec<Edit> {
        let reset = |flag: &Flag| {
            let mut was = earlier.iter().flat_map(|flags| &flags.present);
            match was.find(|was| was.key == flag.key) {
                Some(was) => (!was.done).then(|| was.written.clone()),
                None => (!earlier.is_some_and(Self::done)).then(|| flag.usual_word(false)),
            }
        };
        let done_flags = self.present.iter().filter(|flag| flag.done);
        done_flags.filter_map(|flag| Some((flag.range.clone(), reset(flag)?))).collect()
    }
}

impl Flag {
    fn is_quoted(&self) -> bool {
        self.written.starts_with(['"', '\''])
    }

    /// Returns the counterpart of the current value ("yes" for "no"), in the same case and quotes.
    fn usual_word(&self, done: bool) -> String {
        let now = self.written.trim_matches(['"', '\'']);
        let is_state = STATE_KEYS.contains(&&*self.key);
        let (yes, no) = match &*normalize(now) {
            _ if self.is_task_masters => ("done", "pending"),
            "open" | "closed" if self.key == "state" => ("closed", "open"),
            "0" | "1" => ("1", "0"),
            "yes" | "no" => ("yes", "no"),
            "true" | "false" => ("true", "false"),
            "pending" | "notstarted" | "completed" if is_state => ("completed", "pending"),
            _ if is_state => ("done", "todo"),
            _ => ("true", "false"),
        };
        let word = if done { yes } else { no };
        let word = match now.chars().filter(|c| c.is_uppercase()).count() {
            0 => word.to_owned(),
            _ if now == now.to_uppercase() => word.to_uppercase(),
            _ => text::capitalised(word),
        };
        match self.written.chars().next() {
            Some(quote @ ('"' | '\'')) => format!("{quote}{word}{quote}"),
            _ if matches!(&*word, "true" | "false" | "0" | "1") => word,
            _ => format!("\"{word}\""),
        }
    }
}
