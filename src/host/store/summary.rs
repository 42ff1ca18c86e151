//! A fold of a journal's first part, so that looking at a long run costs no more than at a short one.
//!
//! It is only a cache. One that does not fit this Ralph or this journal is passed over.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lines::Cursor;
use crate::engine::State;
use crate::host::files;
use crate::model::units::ContentId;

/// A summary comes into use this many loops after it is made, which the monitor then still has to show.
pub const EVERY_LOOPS: u32 = 25;

#[derive(Serialize, Deserialize)]
struct Summary<S> {
    ralph: String,
    cursor: Cursor,
    /// Of the bytes just before the cursor.
    tail: Option<ContentId>,
    state: S,
}

/// The one in use, and the next.
pub fn paths(journal: &Path) -> [PathBuf; 2] {
    ["summary", "next-summary"].map(|ending| journal.with_extension(ending))
}

pub fn write(cursor: &Cursor, state: &State) {
    let [in_use, next] = paths(&cursor.path);
    let ralph = env!("CARGO_PKG_VERSION").to_owned();
    let summary = Summary { ralph, cursor: cursor.clone(), tail: cursor.tail(), state };
    let _ = std::fs::rename(&next, in_use);
    let _ = files::write_atomic(&next, &serde_json::to_vec(&summary).unwrap_or_default());
}

pub fn read(journal: &Path) -> Option<(Cursor, State)> {
    let bytes = std::fs::read(&paths(journal)[0]).ok()?;
    let mut summary: Summary<State> = serde_json::from_slice(&bytes).ok()?;
    summary.cursor.path = journal.to_owned();
    let fits = summary.tail.is_some() && summary.cursor.tail() == summary.tail;
    (fits && summary.ralph == env!("CARGO_PKG_VERSION")).then_some((summary.cursor, summary.state))
}
