//! The one way in which a run records an event: to the journal, then to the terminal, the logs and
//! the state files.

use std::collections::{BTreeMap, HashSet};
use std::sync::mpsc::Sender;
use std::time::{Duration, Instant};

use crate::engine::limiter::Usage;
use crate::engine::{Event, LaneId, Record, RunState};
use crate::host::clock;
use crate::host::store::journal::Journal;
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::view::render::{self, Line, Reporter, Tone};
use crate::view::state_files::StateFiles;

/// How often a busy agent's activity is written to the journal.
const ACTIVITY_EVERY: Duration = Duration::from_millis(400);
/// How much of the run's time a kill can lose.
const TICK_EVERY: Duration = Duration::from_secs(30);

pub struct Recorder<'a> {
    journal: Journal,
    state_files: StateFiles,
    state_files_failed: bool,
    pub reporter: &'a mut dyn Reporter,
    /// As last read from the ledger.
    pub usage: Usage,
    /// The run's time before this start, and when this start began.
    clock: (Duration, Instant),
    last_written: Instant,
    /// What each lane is doing in its call or its gates.
    activities: BTreeMap<LaneId, Activity>,
    given_notices: HashSet<String>,
    /// For the hour and for the five hours: whether the warning at 80% stands.
    limit_warnings: [bool; 2],
}

struct Activity {
    text: String,
    since: Instant,
    is_written: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(
        journal: Journal,
        state_files: StateFiles,
        reporter: &'a mut dyn Reporter,
        usage: Usage,
    ) -> Self {
        Self {
            clock: (journal.state.ran(), Instant::now()),
            journal,
            state_files,
            state_files_failed: false,
            reporter,
            usage,
            last_written: Instant::now(),
            activities: BTreeMap::new(),
            given_notices: HashSet::new(),
            limit_warnings: [false; 2],
        }
    }

    pub fn state(&self) -> &RunState {
        &self.journal.state
    }

    /// The run's time, by the monotonic clock, which setting the wall clock does not move.
    pub fn ran(&self) -> Duration {
        self.clock.0 + self.clock.1.elapsed()
    }

    pub fn record(&mut self, event: Event) -> Result<(), Problem> {
        self.record_in(LaneId::CHECKOUT, event)
    }

    pub fn record_in(&mut self, lane: LaneId, event: Event) -> Result<(), Problem> {
        let record = self.journal.write(lane, event, self.ran())?;
        self.apply(&record);
        Ok(())
    }

    /// Replies as soon as the event is in the journal, so that its job need not wait for the rest.
    pub fn record_and_reply<T>(
        &mut self,
        lane: LaneId,
        event: Event,
        to: &Sender<T>,
        reply: T,
    ) -> Result<(), Problem> {
        let record = self.journal.write(lane, event, self.ran())?;
        let sent = to.send(reply);
        self.apply(&record);
        sent.map_err(|_| Problem::bug("an executor left before it had its answer"))
    }

    /// For a start's ending, which the user must see even if the disk is full.
    pub fn record_regardless(&mut self, event: Event) {
        if self.record(event.clone()).is_err() {
            self.apply(&Record::new(clock::now(), self.ran(), event));
        }
    }

    /// Returns true the first time that it is asked about a notice.
    pub fn is_new_notice(&mut self, notice: &str) -> bool {
        self.given_notices.insert(notice.to_owned())
    }

    pub fn notice_once(&mut self, notice: String) -> Result<(), Problem> {
        if self.is_new_notice(&notice) { self.record(Event::Notice(notice)) } else { Ok(()) }
    }

    pub fn forget_notices(&mut self) {
        self.given_notices.clear();
    }

    /// Shows an error that does not end the run, with `--verbose`.
    pub fn log_if_failed<T>(&mut self, result: Result<T, Problem>) {
        if let Err(problem) = result {
            self.reporter.line(&Line { tone: Tone::Debug, ..Line::note(problem) });
        }
    }

    pub fn warn_of_limits(&mut self, settings: &Settings) -> Result<(), Problem> {
        for (window, warning) in self.usage.warnings(settings, clock::now()).into_iter().enumerate()
        {
            let was_warned = std::mem::replace(&mut self.limit_warnings[window], warning.is_some());
            if let Some(warning) = warning
                && !was_warned
            {
                self.record(Event::Notice(warning))?;
            }
        }
        Ok(())
    }

    /// Shows what a lane is doing at once, and writes it to the journal when it is next due.
    pub fn activity(&mut self, lane: LaneId, text: String) -> Result<(), Problem> {
        let is_same_gate = text.starts_with("gate: ")
            && self.activities.get(&lane).is_some_and(|last| last.text == text);
        if !is_same_gate {
            let line = Line::new(Tone::Activity, format!("  {text}"));
            self.reporter.line(&line.for_worker(self.journal.state.lane(lane)));
        }
        self.activities.insert(lane, Activity { text, since: Instant::now(), is_written: false });
        self.flush()
    }

    /// Writes the activities that are due, or a tick if nothing has been written for long.
    pub fn flush(&mut self) -> Result<(), Problem> {
        let quiet_for = self.last_written.elapsed();
        let mut due = Vec::new();
        for (&lane, activity) in self.activities.iter_mut().filter(|(_, it)| !it.is_written) {
            if quiet_for.max(activity.since.elapsed()) >= ACTIVITY_EVERY {
                activity.is_written = true;
                due.push((lane, Event::Activity(activity.text.clone())));
            }
        }
        if due.is_empty() && quiet_for >= TICK_EVERY {
            due.push((LaneId::CHECKOUT, Event::Tick));
        }
        due.into_iter().try_for_each(|(lane, event)| self.record_in(lane, event))
    }

    /// Updates the terminal's status line with the jobs that are under way, if there are any.
    pub fn show_jobs(&mut self, busy_workers: usize) {
        let activity =
            self.activities.get(&LaneId::CHECKOUT).map(|it| (&*it.text, it.since.elapsed()));
        if let Some(status) = render::job_status(self.state(), activity, busy_workers, clock::now())
        {
            self.reporter.status(Some(&status));
        }
    }

    fn apply(&mut self, record: &Record) {
        self.last_written = Instant::now();
        if matches!(
            record.event,
            Event::CallEnded(_)
                | Event::GatesRan(_)
                | Event::Evaluated(_)
                | Event::StageChanged(_)
                | Event::CallBegan(_)
        ) {
            self.activities.remove(&record.lane);
        }
        let lines = render::render(&self.journal.state, record);
        self.journal.apply(record);
        lines.iter().for_each(|line| self.reporter.line(line));
        if matches!(record.event, Event::CallBegan(_)) && record.lane.is_checkout() {
            self.show_jobs(0);
        }
        if let Err(error) =
            self.state_files.update(&self.journal.state, &self.usage, record, &lines)
            && !matches!(record.event, Event::Ended(_))
            && !std::mem::replace(&mut self.state_files_failed, true)
        {
            self.reporter.line(&Line::note(format!(
                "{error}. The run goes on without its logs and state files."
            )));
        }
    }
}
