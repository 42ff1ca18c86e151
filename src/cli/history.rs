//! `ralph diff` and `ralph rollback`.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use super::{Exit, Location, terminal};
use crate::host::store::journal::Journal;
use crate::model::text;
use crate::run::rollback::{self, Target};
use crate::view::diff::{self, Span};
use crate::view::listings;

pub fn diff(location: &Location, number: Option<u32>, all: bool) -> Exit {
    let span = if all { Span::WholeRun } else { number.map_or(Span::LastLoop, Span::Loop) };
    let state = Journal::last_with_calls(&location.store)?;
    let mut is_empty = true;
    diff::diff(&location.project, &location.store, &state, span, &mut |patch| {
        is_empty &= patch.fill_buf()?.is_empty();
        print_patch(patch)
    })?;
    if is_empty {
        let _ = writeln!(io::stderr(), "No file changed.");
    }
    Ok(0)
}

/// Prints a patch of any size in bounded memory.
fn print_patch(patch: &mut dyn BufRead) -> io::Result<()> {
    const MAX_PIECE_BYTES: u64 = 1 << 20;
    let is_terminal = io::stdout().is_terminal();
    let mut output = io::BufWriter::new(io::stdout());
    loop {
        let mut bytes = Vec::new();
        patch.take(MAX_PIECE_BYTES).read_until(b'\n', &mut bytes)?;
        // A very long line comes in pieces, which must not split a character or a line ending.
        while let Some(&next) = patch.fill_buf()?.first()
            && bytes.last() != Some(&b'\n')
            && (next == b'\n' || next & 0xc0 == 0x80)
            && (bytes.len() as u64) < MAX_PIECE_BYTES + 4
        {
            bytes.push(next);
            patch.consume(1);
        }
        if bytes.is_empty() {
            return output.flush();
        }
        let line = String::from_utf8_lossy(&bytes);
        if is_terminal {
            terminal::print_toned(diff::tone_of(&line), line.trim_end_matches(['\r', '\n']));
        } else {
            // A piped patch keeps its line endings, so that it can be applied. Every other
            // control character is removed.
            let ending = if line.ends_with("\r\n") { "\r\n" } else { "" };
            let content = text::printable(&line[..line.len() - ending.len()]);
            write!(output, "{content}{ending}")?;
        }
    }
}

pub fn rollback(location: &Location, target: Target) -> Exit {
    let changes = rollback::rollback(&location.project, &location.store, target)?;
    terminal::print(&match target {
        Target::Loop(0) => "The files are as they were at the start of the run.".to_owned(),
        Target::Loop(number) => format!("The files are as they were after loop {number}."),
        Target::Undo | Target::Save(_) => {
            "The files are as they were before that rollback.".to_owned()
        }
    });
    for (what, exists) in [("Restored", true), ("Removed", false)] {
        let changes = changes.iter().filter(|change| change.new.is_some() == exists);
        let paths = text::list(changes.map(|change| &change.path), 8);
        if !paths.is_empty() {
            terminal::print(&format!("{what}: {paths}"));
        }
    }
    let way_back = if matches!(target, Target::Loop(_)) { "--undo" } else { "--list" };
    let unchanged = "Commits, branches and the index are untouched";
    terminal::print(&format!("{unchanged}. What was here is saved: ralph rollback {way_back}"));
    Ok(0)
}

pub fn list_saves(location: &Location) -> Exit {
    terminal::print_lines(&listings::rollback_saves(&Journal::read(&location.store)?.state));
    Ok(0)
}
