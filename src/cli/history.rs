//! `ralph diff`, `ralph revert` and `ralph rollback`.

use std::io::{self, BufRead, IsTerminal, Read, Write};

use super::task_work::TaskWork;
use super::{Exit, Location, terminal};
use crate::host::store::journal::Journal;

use crate::model::text;
use crate::run::revert::{self, Reverted};
use crate::run::rollback::{self, Target};
use crate::view::diff::{self, Diff, Span};
use crate::view::listings;
use crate::view::run_branch::RunBranch;
use crate::view::task_history::{self, Fate};

pub fn diff(location: &Location, span: Span, as_stat: bool) -> Exit {
    let state = Journal::last_with_calls(&location.store)?;
    print_diff(Diff::of_run(&location.project, &location.store, &state, span)?, as_stat)
}

pub fn diff_of_task(location: &Location, id: &str, as_stat: bool) -> Exit {
    let work = TaskWork::read(location)?;
    let (task, by_task) = (work.plan.by_id(id)?, work.history.by_task(&work.plan, &work.state));
    let steps = task_history::effective(by_task.of(task));
    match steps.first().map(|step| step.fate) {
        Some(Fate::SetAside) => terminal::warn("these changes are parked, or not merged yet"),
        Some(Fate::RolledBack | Fate::Reverted) => {
            terminal::warn("these changes have been taken back")
        }
        _ => {}
    }
    let mut others = by_task.tasks_with(&work.plan, |it| steps.iter().any(|step| step.id == it.id));
    others.retain(|other| other.id != task.id);
    let others = text::list(others.iter().map(|other| other.reference().label()), 5);
    if !others.is_empty() {
        terminal::warn(&format!(
            "the same call also did task {others}, so those changes are here too"
        ));
    }
    let trees: Vec<_> = steps.iter().map(|step| step.trees.clone()).collect();
    print_diff(
        Diff::of_steps(&location.project, &location.store, &trees, &|path| work.is_work(path))?,
        as_stat,
    )
}

fn print_diff(mut diff: Diff, as_stat: bool) -> Exit {
    let mut is_empty = true;
    if as_stat {
        let lines = diff.stat()?;
        is_empty = lines.is_empty();
        lines.iter().for_each(|line| terminal::print(line));
    } else {
        diff.patch(&mut |patch| {
            is_empty &= patch.fill_buf()?.is_empty();
            print_patch(patch)
        })?;
    }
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

pub fn revert(location: &Location, ids: &[String]) -> Exit {
    let console = &mut terminal::Console::new(false);
    let Reverted { tasks, files, commit, has_gates, dependents, pushes } =
        revert::revert(&location.project, &location.store, ids, console)?;
    for task in tasks {
        terminal::print(&format!(
            "Task {} ({}) is taken back, and open again.",
            task.id, task.title
        ));
    }
    if !files.is_empty() {
        terminal::print(&format!("Changed: {}", text::list(files, 8)));
    }
    let gates = if has_gates { "The gates are green" } else { "There are no gates" };
    terminal::print(&match commit {
        Some(commit) => format!("{gates}. Committed as {} {}", commit.id, commit.subject),
        None => format!("{gates}. Only the files have changed, and nothing is committed."),
    });
    if !dependents.is_empty() {
        terminal::print(&format!(
            "These depend on it, and stay done: {}",
            text::list(dependents, 20)
        ));
    }
    if pushes {
        terminal::print("Nothing is pushed until you push, or the next start does.");
    }
    let state = Journal::read(&location.store)?.state;
    RunBranch::of(&location.store, &state)
        .iter()
        .for_each(|branch| terminal::print_lines(&branch.lines()));
    Ok(0)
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
    if Journal::read(&location.store)?.state.start().worktree.is_some() {
        terminal::print(
            "That is in the run's worktree. To take a task off its branch, use `ralph revert`.",
        );
    }
    Ok(0)
}

pub fn list_saves(location: &Location) -> Exit {
    terminal::print_lines(&listings::rollback_saves(&Journal::read(&location.store)?.state));
    Ok(0)
}
