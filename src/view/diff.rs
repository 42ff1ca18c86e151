//! The patch of one loop, or of the whole run, from the checkpoints.

use std::io::{self, BufRead};

use crate::engine::State;
use crate::host::git::Repository;
use crate::host::project::Project;
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

#[derive(Debug, Clone, Copy)]
pub enum Span {
    LastLoop,
    Loop(u32),
    WholeRun,
}

pub fn diff(
    project: &Project,
    store: &Store,
    state: &State,
    span: Span,
    show: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
) -> Result<(), Problem> {
    let (from, to) = match span {
        Span::WholeRun => (after_loop(state, 0)?, state.tree.as_ref().ok_or_else(no_run)?),
        Span::Loop(0) => {
            return Err(Problem::refused(
                "loop 0 is the start of the run, and changed nothing. Loops count from 1"
                    .to_owned(),
            ));
        }
        Span::Loop(number) => loop_span(state, number)?,
        Span::LastLoop => loop_span(state, state.checkpoints.last().map_or(1, |last| last.number))?,
    };
    let snapshots =
        Snapshots::open(&project.root, Repository::find(&project.root).as_ref(), store)?;
    snapshots.patch(from, to, show).ok_or_else(gone)
}

fn loop_span(state: &State, number: u32) -> Result<(&ContentId, &ContentId), Problem> {
    state.first_tree.as_ref().ok_or_else(no_run)?;
    let missing = || {
        Problem::refused(format!(
            "there is no loop {number}: this run has finished {}",
            text::count(state.loops(), "loop")
        ))
    };
    let found = state.checkpoints.iter().rfind(|checkpoint| checkpoint.number == number);
    found.map(|checkpoint| (&checkpoint.before, &checkpoint.after)).ok_or_else(missing)
}

pub fn after_loop(state: &State, number: u32) -> Result<&ContentId, Problem> {
    match number {
        0 => state.first_tree.as_ref().ok_or_else(no_run),
        _ => Ok(loop_span(state, number)?.1),
    }
}

fn no_run() -> Problem {
    Problem::refused("this project has had no run yet. Start one with `ralph-loop`".to_owned())
}

pub fn gone() -> Problem {
    Problem::refused(
        "that checkpoint is gone: it was pruned (max_checkpoint_mb keeps more), or git has \
         cleared out objects that it needs"
            .to_owned(),
    )
}
