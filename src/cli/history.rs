//! `ralph diff` and `ralph rollback`.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use super::{Exit, Here, terminal};
use crate::engine::Rollback;
use crate::host::clock;
use crate::host::store::journal::Journal;
use crate::model::text;
use crate::run::rollback::{self, Target};
use crate::view::diff::{self, Span};
use crate::view::render::Tone;

pub fn diff(here: &Here, number: Option<u32>, all: bool) -> Exit {
    let span = if all { Span::WholeRun } else { number.map_or(Span::LastLoop, Span::Loop) };
    let state = Journal::last_with_calls(&here.store)?;
    let mut is_empty = true;
    diff::diff(&here.project, &here.store, &state, span, &mut |patch| {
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
    const LONGEST_PIECE: u64 = 1 << 20;
    let is_terminal = io::stdout().is_terminal();
    let mut output = io::BufWriter::new(io::stdout());
    loop {
        let mut bytes = Vec::new();
        patch.take(LONGEST_PIECE).read_until(b'\n', &mut bytes)?;
        // A very long line comes in pieces, which must not split a character or a line ending.
        while let Some(&next) = patch.fill_buf()?.first()
            && bytes.last() != Some(&b'\n')
            && (next == b'\n' || next & 0xc0 == 0x80)
            && (bytes.len() as u64) < LONGEST_PIECE + 4
        {
            bytes.push(next);
            patch.consume(1);
        }
        if bytes.is_empty() {
            return output.flush();
        }
        let line = String::from_utf8_lossy(&bytes);
        if is_terminal {
            terminal::print_toned(tone_of(&line), line.trim_end_matches(['\r', '\n']));
        } else {
            // A piped patch keeps its line endings, so that it can be applied. Nothing else that a
            // terminal obeys stays.
            let (words, ending) = line.strip_suffix("\r\n").map_or((&*line, ""), |it| (it, "\r\n"));
            write!(output, "{}{ending}", text::printable(words))?;
        }
    }
}

fn tone_of(line: &str) -> Tone {
    match line.as_bytes() {
        [b'd', b'i', b'f', b'f', ..] | [b'+', b'+', b'+', ..] | [b'-', b'-', b'-', ..] => {
            Tone::Strong
        }
        [b'+', ..] => Tone::Good,
        [b'-', ..] => Tone::Bad,
        _ => Tone::Plain,
    }
}

pub fn rollback(here: &Here, target: Target) -> Exit {
    let changes = rollback::rollback(&here.project, &here.store, target)?;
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
