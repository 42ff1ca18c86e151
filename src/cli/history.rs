//! `ralph diff` and `ralph rollback`.

use std::io::{IsTerminal, Write};

use super::{Exit, Here, terminal};
use crate::clock;
use crate::engine::Rollback;
use crate::runner::Tone;
use crate::runner::undo::{self, Span, Target};
use crate::store::journal::Journal;
use crate::text;

pub fn diff(here: &Here, number: Option<u32>, all: bool) -> Exit {
    let span = if all { Span::WholeRun } else { number.map_or(Span::LastLoop, Span::Loop) };
    let patch =
        undo::diff(&here.project, &here.store, &Journal::last_with_calls(&here.store)?, span)?;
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

pub fn rollback(here: &Here, target: Target) -> Exit {
    let changes = undo::rollback(&here.project, &here.store, target)?;
    terminal::print(&match target {
        Target::Loop(0) => "The files are as they were at the start of the run.".to_owned(),
        Target::Loop(number) => format!("The files are as they were after loop {number}."),
        Target::Undo | Target::Save(_) => {
            "The files are as they were before that rollback.".to_owned()
        }
    });
    for (what, remains) in [("Restored", true), ("Removed", false)] {
        let paths = text::list(
            changes
                .iter()
                .filter(|change| change.new.is_some() == remains)
                .map(|change| &change.path),
            8,
        );
        if !paths.is_empty() {
            terminal::print(&format!("{what}: {paths}"));
        }
    }
    let way_back = if matches!(target, Target::Loop(_)) { "--undo" } else { "--list" };
    terminal::print(&format!(
        "Commits, branches and the index are untouched. What was here is saved: ralph rollback \
         {way_back}"
    ));
    Ok(0)
}

pub fn list_saves(here: &Here) -> Exit {
    let saves = Journal::read(&here.store)?.state.carried.saves;
    for (number, save) in (1..).zip(&saves) {
        let before = match save.before {
            Rollback::Loop(number) => format!("the rollback to loop {number}"),
            Rollback::Save(_) => "an undo".to_owned(),
        };
        terminal::print(&format!(
            "{number:>3}  {}  before {before}",
            clock::date_and_time(save.at)
        ));
    }
    terminal::print(if saves.is_empty() {
        "Nothing has been rolled back here."
    } else {
        "To get one back: ralph rollback --save NUMBER"
    });
    Ok(0)
}
