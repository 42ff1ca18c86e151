//! A run as it went, call by call: what the monitor and the report both show. It only reads.

use std::collections::HashMap;
use std::time::Duration;

use crate::engine::limiter::Usage;
use crate::engine::{
    Event, GateRun, LoopResult, Merge, PassedStories, Record, State, Turn, WaitReason,
};
use crate::host::clock;
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::host::store::ledger::Ledger;
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::plan::{Plan, TaskRef};
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::{Timestamp, Usd};
use crate::view::render;
use crate::view::render::Tone;
use crate::view::status::{Phase, Status};

#[derive(Debug, Clone)]
pub struct PastCall {
    pub loop_number: u32,
    pub began: Timestamp,
    pub took: Duration,
    pub cost: Option<Usd>,
    pub report: CallReport,
    pub gates: Option<GateRun>,
    pub settlement: LoopResult,
    pub log: String,
    /// The stories that Ralph had picked for it.
    pub tasks: Vec<TaskRef>,
    pub hat: Option<String>,
    pub agent: String,
}

impl PastCall {
    pub fn is_loop(&self) -> bool {
        self.report.outcome.is_loop()
    }

    /// "green", "red", or "none" when no gate ran.
    pub fn gates_word(&self) -> &'static str {
        match &self.gates {
            Some(run) if run.is_red() => "red",
            Some(run) if run.results.iter().any(|result| !result.is_commit()) => "green",
            _ => "none",
        }
    }

    /// The one thing most worth knowing about it.
    pub fn gist(&self) -> String {
        let ids = text::list(self.tasks.iter().map(|task| &task.id), 2);
        let story = if ids.is_empty() { ids } else { format!("[{ids}] ") };
        let hat = self.hat.as_ref().map(|hat| format!("{hat}: ")).unwrap_or_default();
        match self.settlement.turn.as_ref().filter(|_| self.settlement.closed.is_empty()) {
            Some(Turn { refusal: Some(refusal), .. }) => format!("{story}{hat}refused, {refusal}"),
            Some(Turn { event: Some(event), .. }) => {
                format!("{story}{hat}{} {}", event.topic, text::one_line(&event.payload, 100))
                    .trim_end()
                    .to_owned()
            }
            _ => format!("{story}{hat}{}", self.result()),
        }
    }

    fn result(&self) -> String {
        let (settlement, first) = (&self.settlement, |titles: &[String]| text::list(titles, 2));
        let error = self.gates.as_ref().and_then(|run| run.error.as_ref());
        match &self.report.outcome {
            _ if !settlement.newly_dropped.is_empty() => {
                format!("dropped: {}", first(&settlement.newly_dropped))
            }
            _ if !settlement.deleted.is_empty() => {
                format!("deleted as finished: {}", first(&settlement.deleted))
            }
            _ if settlement.closed_without_change => {
                format!("closed with no change: {}", first(&settlement.closed))
            }
            _ if !settlement.closed.is_empty() => format!("closed: {}", first(&settlement.closed)),
            _ if settlement.passing.is_some() => "passed in its worktree".to_owned(),
            CallOutcome::Answered => match (error, self.report.denials.first()) {
                (_, Some(denial)) if !settlement.work.progress => {
                    format!("denied: {}", denial.action)
                }
                (Some(error), _) => error.summary.clone(),
                _ if settlement.work.progress => "progress".to_owned(),
                _ => "no progress".to_owned(),
            },
            CallOutcome::TimedOut => "timed out".to_owned(),
            CallOutcome::Interrupted => "interrupted".to_owned(),
            CallOutcome::OutOfBudget => "stopped at the budget".to_owned(),
            failure => text::one_line(failure.message().unwrap_or_default(), 200),
        }
    }
}

#[derive(Debug, Clone)]
pub struct PastWait {
    /// `None` for a pause.
    pub reason: Option<WaitReason>,
    pub began: Timestamp,
    pub took: Duration,
}

#[derive(Debug, Default)]
pub struct History {
    pub began: Timestamp,
    /// When the last record was written.
    pub latest: Timestamp,
    pub calls: Vec<PastCall>,
    pub waits: Vec<PastWait>,
    pub notices: Vec<String>,
    /// The latest notice, until the run has moved on.
    pub fresh_notice: Option<String>,
    pub done_at_start: Option<usize>,
    is_waiting: bool,
    /// The stories that are done, in that order.
    pub passed: Vec<PassedStories>,
    /// By worker.
    call_began_ran: HashMap<Option<u32>, Duration>,
}

impl History {
    /// `state` is the run as it was before the record.
    pub fn add(&mut self, state: &State, record: &Record) {
        let state = state.of_worker(record.worker);
        // A wait that a kill cut off lasted until that start's last record, not until the next start.
        if let Some(wait) = self
            .waits
            .last_mut()
            .filter(|_| self.is_waiting && !matches!(record.event, Event::Started(_)))
        {
            wait.took = record.at.since(wait.began);
        }
        self.is_waiting &= matches!(record.event, Event::Tick | Event::Note(_) | Event::Notice(_));
        match &record.event {
            Event::Started(start) => {
                (self.done_at_start, self.fresh_notice) =
                    (self.done_at_start.or(Some(start.tasks.done)), None)
            }
            Event::Notice(notice) => self.fresh_notice = Some(notice.clone()),
            Event::Paused | Event::Resumed | Event::Settled(_) | Event::Ended(_) => {
                self.fresh_notice = None
            }
            _ => {}
        }
        let mut begin_wait = |reason| {
            self.waits.push(PastWait { reason, began: record.at, took: Duration::ZERO });
            self.is_waiting = true;
        };
        match &record.event {
            Event::RunBegan { .. } => *self = Self { began: record.at, ..Self::default() },
            Event::Waiting(wait) => begin_wait(Some(wait.reason)),
            Event::Paused => begin_wait(None),
            Event::Notice(notice) if !self.notices.contains(notice) => {
                self.notices.push(notice.clone())
            }
            Event::CallBegan(_) => drop(self.call_began_ran.insert(record.worker, record.ran())),
            Event::Merged(merge) => self.add_merge(merge),
            Event::Settled(settlement) => {
                self.passed.extend(settlement.passing.clone().filter(|_| record.worker.is_none()));
                let began = self.call_began_ran.get(&record.worker).copied().unwrap_or_default();
                self.calls.extend(state.pending.as_ref().map(|pending| PastCall {
                    loop_number: pending.call.loop_number,
                    began: pending.began,
                    took: record.ran().saturating_sub(began),
                    cost: pending.cost,
                    report: pending.end.as_ref().map(|end| end.report.clone()).unwrap_or_default(),
                    gates: state.gates.clone().filter(|_| state.now.gates_fresh),
                    settlement: (**settlement).clone(),
                    log: pending.call.log.clone(),
                    hat: pending.call.hat.clone(),
                    agent: pending.call.agent.clone(),
                    tasks: state.assignment().map(|it| it.tasks.clone()).unwrap_or_default(),
                }))
            }
            _ => {}
        }
        self.latest = record.at;
    }

    /// A worker's last call is what closed its stories.
    fn add_merge(&mut self, Merge { passing, commits, .. }: &Merge) {
        let is_its =
            |call: &&mut PastCall| passing.tasks.iter().any(|task| call.tasks.contains(task));
        let worked = self.calls.iter_mut().filter(is_its).any(|call| call.settlement.work.progress);
        if let Some(PastCall { settlement, .. }) = self.calls.iter_mut().rfind(is_its) {
            settlement.closed = passing.tasks.iter().map(|task| task.title.clone()).collect();
            (settlement.commits, settlement.closed_without_change) = (commits.clone(), !worked);
        }
        self.passed.push(passing.clone());
    }
}

/// Everything known of the latest run at one moment.
pub struct RunView<'a> {
    pub state: &'a State,
    pub history: &'a History,
    pub usage: &'a Usage,
    /// A live process holds the project.
    pub held: bool,
    pub now: Timestamp,
    /// Writes a time for people, in their zone.
    pub show_time: fn(Timestamp) -> String,
}

impl RunView<'_> {
    pub fn status(&self) -> Status<'_> {
        Status::of(self.state, self.held, self.usage.calls(self.now))
    }

    pub fn phase(&self) -> Phase {
        Phase::of(self.state, self.held).0
    }

    pub fn headline(&self) -> (Tone, &'static str) {
        if self.crashed() { (Tone::Bad, "Crashed") } else { render::headline(self.phase()) }
    }

    /// It began, and neither ended nor lives.
    pub fn crashed(&self) -> bool {
        self.state.ending.is_none() && matches!(self.phase(), Phase::Ended(_))
    }

    /// The journal is written only now and then, and a live run's clock goes on.
    pub fn ran(&self) -> Duration {
        self.state.ran
            + if self.phase().is_live() {
                self.now.since(self.history.latest)
            } else {
                Duration::ZERO
            }
    }

    pub fn unpriced_calls(&self) -> u32 {
        let cut_off = self
            .state
            .calls_under_way()
            .filter(|pending| self.crashed() && pending.end.is_none() && pending.cost.is_none());
        self.state.unpriced_calls + cut_off.count() as u32
    }

    /// Of the tasks that the run waits for: how many are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        let (plan, tally) = (&self.state.plan, self.state.plan.tally);
        // An agent may clear finished tasks out of the plan.
        let cleared = if self.state.rolled_back {
            0
        } else {
            self.state.ever_closed.len().saturating_sub(tally.total)
        };
        (tally.required - tally.open + cleared, tally.required + plan.dropped.len() + cleared)
    }

    pub fn tasks_in_words(&self) -> Option<String> {
        let ((done, owed), dropped) = (self.progress(), self.state.plan.dropped.len());
        let dropped = if dropped > 0 { format!(", {dropped} dropped") } else { String::new() };
        (owed > 0)
            .then(|| format!("{done} of {} done{dropped}", text::count(owed, "required task")))
    }

    pub fn project_name(&self) -> &str {
        self.state.project.rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

/// Follows a project's journal.
pub struct Follower {
    store: Store,
    journal: Journal,
    history: History,
    usage: Usage,
    held: bool,
}

impl Follower {
    pub fn open(store: &Store) -> Result<Self, Problem> {
        Self::of(store, Journal::unread(store))
    }

    /// Of a long run, it has only the last loops, and no checkpoints.
    pub fn skimming(store: &Store) -> Result<Self, Problem> {
        Self::of(store, Journal::skimmed(store))
    }

    fn of(store: &Store, journal: Journal) -> Result<Self, Problem> {
        let mut follower = Self {
            store: store.clone(),
            journal,
            history: History::default(),
            usage: Usage::default(),
            held: false,
        };
        follower.refresh()?;
        Ok(follower)
    }

    pub fn refresh(&mut self) -> Result<(), Problem> {
        let catch_up = || self.journal.catch_up(|state, record| self.history.add(state, record));
        ((), self.held) = self.store.read_held(catch_up)?;
        self.usage = Ledger::of(&self.store, &self.journal.state.now.start.account).usage()?;
        Ok(())
    }

    pub fn view(&self) -> RunView<'_> {
        RunView {
            state: &self.journal.state,
            history: &self.history,
            usage: &self.usage,
            held: self.held,
            now: clock::now(),
            show_time: clock::date_and_time,
        }
    }

    /// The plan as the run last saw it.
    pub fn plan(&self) -> Plan {
        let state = &self.journal.state;
        self.store.kept_plan(state.plan.copy.as_ref(), &state.now.start.optional_headings)
    }
}
