//! `ralph diff` and `ralph rollback`.

use std::io::{IsTerminal, Write};

use super::{Exit, Here, terminal};
use crate::runner::Tone;
use crate::runner::undo::{self, Span};
use crate::store::journal::Journal;
use crate::text;

pub fn diff(here: &Here, number: Option<u32>, all: bool) -> Exit {
    let span = if all { Span::WholeRun } else { number.map_or(Span::LastLoop, Span::Loop) };
    let patch = undo::diff(&here.project, &here.store, &Journal::read(&here.store)?.state, span)?;
    if patch.is_empty() {
        let _ = writeln!(std::io::stderr(), "No file changed.");
    } else if std::io::stdout().is_terminal() {
        for line in patch.lines() {
            let tone = match line.as_bytes() {
                [b'd', b'i', b'f', b'f', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => {
                    Tone::Strong
                }
                [b'+', ..] => Tone::Good,
                [b'-', ..] => Tone::Bad,
                _ => Tone::Plain,
            };
            terminal::print_toned(tone, line);
        }
    } else {
        // Piped, it keeps its line endings and so can be applied. Nothing else that a terminal obeys stays.
        let lines: Vec<_> = patch.split("\r\n").map(text::printable).collect();
        let _ = std::io::stdout().write_all(lines.join("\r\n").as_bytes());
    }
    Ok(0)
}

pub fn rollback(here: &Here, number: Option<u32>) -> Exit {
    let changes = undo::rollback(&here.project, &here.store, number)?;
    let when = match number {
        None => "before the last rollback".to_owned(),
        Some(0) => "at the start of the run".to_owned(),
        Some(number) => format!("after loop {number}"),
    };
    let files = text::list(changes.iter().map(|change| &change.path), 8);
    terminal::print(&format!(
        "The files are as they were {when}. Changed: {}.",
        if files.is_empty() { "none" } else { &files }
    ));
    terminal::print(
        "Commits, branches and the index are untouched. To get back what was here: ralph rollback --undo",
    );
    Ok(0)
}
