//! The patch of one loop, or of the whole run, from the checkpoints.

use std::io::{self, BufRead};

use crate::engine::RunState;
use crate::host::git::Repository;
use crate::host::project::Project;
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::model::problem::{FailureKind, Problem};
use crate::model::text;
use crate::model::units::ContentId;
use crate::view::render::Tone;

#[derive(Debug, Clone, Copy)]
pub enum Span {
    LastLoop,
    Loop(u32),
    WholeRun,
}

/// Passes the patch to `show` as a stream, since it may be of any size.
pub fn diff(
    project: &Project,
    store: &Store,
    state: &RunState,
    span: Span,
    show: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
) -> Result<(), Problem> {
    let (from, to) = match span {
        Span::WholeRun => (
            after_loop(state, 0)?,
            state.checkout().workspace().tree().as_ref().ok_or_else(no_run)?,
        ),
        Span::Loop(0) => {
            let cause = "loop 0 is the start of the run, and changed nothing";
            return Err(Problem::setup(cause, "Loops count from 1"));
        }
        Span::Loop(number) => loop_span(state, number)?,
        Span::LastLoop => {
            loop_span(state, state.checkpoints().list().last().map_or(1, |last| last.number))?
        }
    };
    let snapshots =
        Snapshots::open(&project.root, Repository::find(&project.root).as_ref(), store)?;
    snapshots.patch(from, to, show).ok_or_else(checkpoint_gone)
}

/// Returns the trees before and after a loop.
fn loop_span(state: &RunState, number: u32) -> Result<(&ContentId, &ContentId), Problem> {
    state.checkpoints().first_tree().as_ref().ok_or_else(no_run)?;
    let Some(found) =
        state.checkpoints().list().iter().rfind(|checkpoint| checkpoint.number == number)
    else {
        let finished = text::count(state.loops(), "loop");
        let cause = format!("there is no loop {number}: this run has finished {finished}");
        return Err(Problem::new(FailureKind::Setup, cause));
    };
    Ok((&found.before, &found.after))
}

/// Returns the tree after a loop. Loop 0 is the start of the run.
pub fn after_loop(state: &RunState, number: u32) -> Result<&ContentId, Problem> {
    match number {
        0 => state.checkpoints().first_tree().as_ref().ok_or_else(no_run),
        _ => Ok(loop_span(state, number)?.1),
    }
}

fn no_run() -> Problem {
    Problem::setup("this project has had no run yet", "Start one with `ralph-loop`")
}

pub fn checkpoint_gone() -> Problem {
    Problem::new(
        FailureKind::Setup,
        "that checkpoint is gone: it was pruned (max_checkpoint_mb keeps more), or git has \
         cleared out objects that it needs",
    )
}

/// Returns the tone in which to show a line of a patch.
pub fn tone_of(line: &str) -> Tone {
    match line.bytes().next() {
        _ if ["diff", "+++", "---"].iter().any(|header| line.starts_with(header)) => Tone::Strong,
        Some(b'+') => Tone::Good,
        Some(b'-') => Tone::Bad,
        _ => Tone::Plain,
    }
}
