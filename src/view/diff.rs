//! The patch of one loop, of one task or of the whole run, from the checkpoints.

use std::collections::BTreeMap;
use std::io::{self, BufRead, Read};

use crate::engine::RunState;
use crate::host::git::Repository;
use crate::host::project::Project;
use crate::host::snapshot::{Snapshots, StepTrees};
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

/// Pairs of snapshots, whose differences follow each other.
pub struct Diff {
    snapshots: Snapshots,
    spans: Vec<(ContentId, ContentId)>,
}

fn open(project: &Project, store: &Store) -> Result<Snapshots, Problem> {
    Ok(Snapshots::open(&project.root, Repository::find(&project.root).as_ref(), store)?)
}

impl Diff {
    pub fn of_run(
        project: &Project,
        store: &Store,
        state: &RunState,
        span: Span,
    ) -> Result<Self, Problem> {
        let (from, to) = trees_of(state, span)?;
        Ok(Self { snapshots: open(project, store)?, spans: vec![(from.clone(), to.clone())] })
    }

    /// What one task's `steps` changed in the files that `is_wanted` picks.
    pub fn of_steps(
        project: &Project,
        store: &Store,
        steps: &[StepTrees],
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Result<Self, Problem> {
        let mut snapshots = open(project, store)?;
        let changes = steps.iter().map(|step| snapshots.step_changes(step, is_wanted));
        let changes: Vec<_> = changes.collect::<Option<_>>().ok_or_else(checkpoint_gone)?;
        Ok(Self { spans: snapshots.spans_of(&changes)?, snapshots })
    }

    /// Passes the patch to `show` as a stream, since it may be of any size.
    pub fn patch(
        &self,
        show: &mut dyn FnMut(&mut dyn BufRead) -> io::Result<()>,
    ) -> Result<(), Problem> {
        self.spans.iter().try_for_each(|(from, to)| {
            self.snapshots.patch(from, to, show).ok_or_else(checkpoint_gone)
        })
    }

    /// Returns the patch, or its first `max_bytes` and then `if_cut` on a line of its own.
    pub fn start_of_patch(&self, max_bytes: u64, if_cut: &str) -> Result<String, Problem> {
        let (mut bytes, mut is_cut) = (Vec::new(), false);
        self.patch(&mut |patch| {
            patch.take(max_bytes.saturating_sub(bytes.len() as u64)).read_to_end(&mut bytes)?;
            is_cut |= !patch.fill_buf()?.is_empty();
            if is_cut { Err(io::ErrorKind::FileTooLarge.into()) } else { Ok(()) }
        })?;
        let patch = String::from_utf8_lossy(&bytes).into_owned();
        Ok(if is_cut { format!("{patch}\n{if_cut}") } else { patch })
    }

    /// Returns a line for each file, and one with the totals. Empty if nothing changed.
    pub fn stat(&mut self) -> Result<Vec<String>, Problem> {
        let mut files = BTreeMap::<String, Option<(u64, u64)>>::new();
        let sum = |a: (u64, u64), b: (u64, u64)| (a.0 + b.0, a.1 + b.1);
        for (from, to) in &self.spans {
            for change in self.snapshots.changes(from, to).ok_or_else(checkpoint_gone)? {
                let lines = files.entry(change.path).or_insert(Some((0, 0)));
                *lines = lines.zip(change.lines).map(|(so_far, more)| sum(so_far, more));
            }
        }
        let counts = |(added, removed)| format!("+{added} -{removed}");
        let line = |(path, lines): (&String, &Option<_>)| {
            format!(
                "{:>12}  {}",
                lines.map_or("binary".to_owned(), counts),
                text::one_line(path, 1000)
            )
        };
        let mut lines: Vec<_> = files.iter().map(line).collect();
        if !files.is_empty() {
            let total = files.values().flatten().copied().fold((0, 0), sum);
            lines.push(format!("{:>12}  in {}", counts(total), text::count(files.len(), "file")));
        }
        Ok(lines)
    }
}

fn trees_of(state: &RunState, span: Span) -> Result<(&ContentId, &ContentId), Problem> {
    Ok(match span {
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
    })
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
