//! `ralph say`: a note for the next prompt, and the notes that are kept for every prompt.

use super::control::{done, request};
use super::{Exit, Location, terminal};
use crate::host::store::inbox::{MAX_NOTE_BYTES, Request};
use crate::host::store::journal::Journal;
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::model::text;

/// Returns text for a prompt without the space around it. `what` names it in the error.
pub fn checked<'a>(what: &str, text: &'a str) -> Result<&'a str, Problem> {
    let text = text.trim();
    if text.is_empty() || text.len() > MAX_NOTE_BYTES {
        let cause = format!("{what} must have from 1 to {MAX_NOTE_BYTES} bytes");
        return Err(Problem::setup(cause, "Put longer text in the prompt file"));
    }
    Ok(text)
}

pub fn say(location: &Location, note: &str) -> Exit {
    location.store.send(&Request::Say(checked("a note", note)?.to_owned()))?;
    done(if location.store.is_locked() {
        "Noted for the next prompt."
    } else {
        "No run is going on. The note is kept for the next one in this folder."
    })
}

fn kept(location: &Location) -> Result<Vec<String>, Problem> {
    Ok(Journal::read(&location.store)?.state.memory().notes().clone())
}

pub fn keep(location: &Location, note: &str) -> Exit {
    let note = checked("a note", note)?;
    if kept(location)?.iter().map(String::len).sum::<usize>() + note.len() > MAX_NOTE_BYTES {
        let cause = format!("the kept notes would have more than {MAX_NOTE_BYTES} bytes together");
        return Err(Problem::setup(cause, "Remove one with `ralph say --remove NUMBER`"));
    }
    request(location, &Plan::default(), &Request::Keep(note.to_owned()))?;
    done("Noted for every later prompt. `ralph say --list` shows the kept notes.")
}

pub fn list(location: &Location) -> Exit {
    let notes = kept(location)?;
    if notes.is_empty() {
        return done("No note is kept. `ralph say --keep TEXT` keeps one.");
    }
    for (number, note) in (1..).zip(&notes) {
        terminal::print(&format!("{number:>3}  {}", text::one_line(note, MAX_NOTE_BYTES)));
    }
    done("To remove one: ralph say --remove NUMBER")
}

pub fn remove(location: &Location, number: usize) -> Exit {
    let notes = kept(location)?;
    let Some(note) = number.checked_sub(1).and_then(|index| notes.get(index)) else {
        let cause = format!("no kept note has the number {number}");
        return Err(Problem::setup(cause, "`ralph say --list` shows them"));
    };
    request(location, &Plan::default(), &Request::Forget(note.clone()))?;
    done(&format!("Removed: {}", text::one_line(note, 200)))
}
