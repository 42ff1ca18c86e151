//! The journal: one file a run, from which status, resume and every report are read.

use std::path::PathBuf;
use std::time::Duration;

use super::lines::{Cursor, Format};
use super::{Store, summary};
use crate::engine::{Call, CarryOver, Event, LaneId, Record, RunState};
use crate::host::clock;
use crate::host::files;
use crate::model::problem::Problem;

const FORMAT: Format = Format { format: "ralph-journal", version: 3 };
const RUNS_KEPT: usize = 20;

/// The latest run. Only the holder of the project's lock may write to it.
pub struct Journal {
    folder: PathBuf,
    cursor: Cursor,
    pub state: RunState,
}

impl Journal {
    pub fn read(store: &Store) -> Result<Self, Problem> {
        let mut journal = Self::unread(store);
        journal.catch_up(|_, _| {})?;
        Ok(journal)
    }

    /// Returns the latest run in which the agent was called. A run with no call has no checkpoints.
    pub fn last_with_calls(store: &Store) -> Result<RunState, Problem> {
        Ok(Self::last_calls(store)?.0)
    }

    /// As [`Self::last_with_calls`], and also returns that run's calls in the order of their start.
    pub fn last_calls(store: &Store) -> Result<(RunState, Vec<Call>), Problem> {
        for path in Self::unread(store).runs().iter().rev() {
            let (mut state, mut calls) = (RunState::default(), Vec::new());
            Cursor::at_start(path).read(&FORMAT, |record: Record| {
                state.apply(&record);
                let active = state.lane(record.lane).active_call();
                match (record.event, active) {
                    (Event::CallBegan(call), _) => calls.push(call),
                    (Event::CallTaken { .. }, Some(active)) => {
                        let same = calls.iter_mut().rfind(|call| call.log == active.call.log);
                        if let Some(call) = same {
                            call.clone_from(&active.call);
                        }
                    }
                    _ => {}
                }
            })?;
            if !calls.is_empty() {
                return Ok((state, calls));
            }
        }
        Ok(Default::default())
    }

    /// Passes each record of all the runs that are kept to `each`, with the state before it.
    pub fn replay_all(
        store: &Store,
        mut each: impl FnMut(&RunState, &Record),
    ) -> Result<RunState, Problem> {
        let mut state = RunState::default();
        for path in Self::unread(store).runs() {
            Cursor::at_start(&path).read(&FORMAT, |record: Record| {
                each(&state, &record);
                state.apply(&record);
            })?;
        }
        Ok(state)
    }

    pub fn unread(store: &Store) -> Self {
        let folder = store.path("runs");
        Self { cursor: Cursor::at_start(&folder.join("none")), folder, state: RunState::default() }
    }

    /// Begins from the cached summary of a long run, if there is one. This is only for showing a run.
    pub fn skimmed(store: &Store) -> Self {
        let unread = Self::unread(store);
        match unread.runs().pop().and_then(|latest| summary::read(&latest)) {
            Some((cursor, state)) => Self { cursor, state, ..unread },
            None => unread,
        }
    }

    /// Brings the state up to a record that has just been written.
    pub fn apply(&mut self, record: &Record) {
        let loops = self.state.loops();
        self.state.apply(record);
        if self.state.loops() > loops && self.state.loops().is_multiple_of(summary::EVERY_LOOPS) {
            summary::write(&self.cursor, &self.state);
        }
    }

    /// Reads what has been added, moving on to a newer run if one began. `each` sees every record
    /// with the state before it.
    pub fn catch_up(&mut self, mut each: impl FnMut(&RunState, &Record)) -> Result<(), Problem> {
        if let Some(latest) = self.runs().pop().filter(|latest| *latest != self.cursor.path) {
            self.cursor = Cursor::at_start(&latest);
        }
        self.cursor.read(&FORMAT, |record| {
            each(&self.state, &record);
            self.state.apply(&record);
        })
    }

    pub fn begin_run(&mut self, project: String, carried: CarryOver) -> Result<(), Problem> {
        let number = self.state.number() + 1;
        let event = Event::RunBegan { number, project, carried: carried.into() };
        let record = Record::new(clock::now(), Duration::ZERO, event);
        self.cursor = FORMAT.write(&self.folder.join(format!("{number:06}.jsonl")), &[&record])?;
        self.state.apply(&record);
        for old in self.runs().into_iter().rev().skip(RUNS_KEPT) {
            let paths = summary::paths(&old);
            paths.iter().chain([&old]).for_each(|path| drop(std::fs::remove_file(path)));
        }
        Ok(())
    }

    /// Writes the event but does not apply it yet, so that it can be rendered against the earlier state.
    pub fn write(&mut self, lane: LaneId, event: Event, ran: Duration) -> Result<Record, Problem> {
        // After a power cut, these events could not be worked out again from the files.
        let durably = matches!(
            event,
            Event::CallBegan(_)
                | Event::Spent(_)
                | Event::Note(_)
                | Event::NoteKept(_)
                | Event::NoteRemoved(_)
                | Event::RolledBack { .. }
                | Event::RevertBegan(_)
                | Event::RevertPassed(_)
                | Event::Assigned(_)
                | Event::StageChanged(_)
                | Event::Rebased { .. }
                | Event::BatchEnded(_)
                | Event::Skipped(_)
                | Event::Retried(_)
                | Event::Answered(_)
                | Event::Replied(_)
                | Event::HatsBeginAgain
                | Event::Ended(_)
        );
        let record = Record { lane, ..Record::new(clock::now(), ran, event) };
        self.cursor.upgrade(&FORMAT)?;
        self.cursor.append(&record, durably)?;
        Ok(record)
    }

    /// Records an event between starts, when the run's clock stands still.
    pub fn record(&mut self, event: Event) -> Result<(), Problem> {
        let record = self.write(LaneId::CHECKOUT, event, self.state.ran())?;
        self.state.apply(&record);
        Ok(())
    }

    fn runs(&self) -> Vec<PathBuf> {
        let mut runs = files::entries(&self.folder);
        runs.retain(|path| path.extension().is_some_and(|extension| extension == "jsonl"));
        runs
    }
}
