//! The state after a journal's first part, so that looking at a long run costs no more than at a short one.
//!
//! A summary is only a cache, and is ignored if it does not fit this Ralph or this journal.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

use super::lines::Cursor;
use crate::engine::RunState;
use crate::host::files;
use crate::model::units::ContentId;

/// A summary is used only this many loops after it is made, so that the monitor has loops to show.
pub const EVERY_LOOPS: u32 = 25;

#[derive(Serialize, Deserialize)]
struct Summary<S> {
    ralph: String,
    cursor: Cursor,
    /// The hash of the bytes just before the cursor.
    tail: Option<ContentId>,
    state: S,
}

/// The summary that is in use, and the next one.
pub fn paths(journal: &Path) -> [PathBuf; 2] {
    ["summary", "next-summary"].map(|ending| journal.with_extension(ending))
}

pub fn write(cursor: &Cursor, state: &RunState) {
    let [in_use, next] = paths(&cursor.path);
    let ralph = env!("CARGO_PKG_VERSION").to_owned();
    let summary = Summary { ralph, cursor: cursor.clone(), tail: cursor.tail(), state };
    let _ = std::fs::rename(&next, in_use);
    let _ = files::write_atomic(&next, &serde_json::to_vec(&summary).unwrap_or_default());
}

pub fn read(journal: &Path) -> Option<(Cursor, RunState)> {
    let bytes = std::fs::read(&paths(journal)[0]).ok()?;
    let mut summary: Summary<RunState> = serde_json::from_slice(&bytes).ok()?;
    summary.cursor.path = journal.to_owned();
    let fits = summary.tail.is_some() && summary.cursor.tail() == summary.tail;
    (fits && summary.ralph == env!("CARGO_PKG_VERSION")).then_some((summary.cursor, summary.state))
}
