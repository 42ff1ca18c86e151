//! The calls and waits of a run, read from the journal for the monitor and the report.

use std::collections::{BTreeSet, HashMap};
use std::time::Duration;

use crate::engine::limiter::Usage;
use crate::engine::{
    DeclaredChange, Event, GateRun, LaneId, LoopResult, Merge, PassedStories, Phase, Record,
    RunState, Turn, WaitReason,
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
use crate::view::render::{self, Tone};
use crate::view::status::{RunPhase, Status};
use crate::view::task_history::TaskHistory;

#[derive(Debug, Clone)]
pub struct PastCall {
    /// As `ralph log` counts calls, if the run was read from its beginning.
    pub number: usize,
    pub loop_number: u32,
    pub began: Timestamp,
    pub took: Duration,
    pub cost: Option<Usd>,
    pub report: CallReport,
    pub gates: Option<GateRun>,
    pub result: LoopResult,
    pub log: String,
    /// The stories that Ralph assigned to the call.
    pub tasks: Vec<TaskRef>,
    pub hat: Option<String>,
    pub agent: String,
    pub machine: Option<String>,
}

impl PastCall {
    pub fn is_loop(&self) -> bool {
        self.report.outcome.is_loop()
    }

    /// Whether a later merge may credit the call with its stories.
    fn may_be_merged(&self) -> bool {
        !self.tasks.is_empty() || self.result.review.dispute.is_some()
    }

    /// Returns "green", "red", or "none" when no gate ran.
    pub fn gate_colour(&self) -> &'static str {
        self.gates.as_ref().map_or("none", GateRun::colour)
    }

    /// Returns one line with the call's stories, its hat and its most important result.
    pub fn summary(&self) -> String {
        let ids = text::list(self.tasks.iter().map(|task| &task.id), 2);
        let story = if ids.is_empty() { ids } else { format!("[{ids}] ") };
        let hat = self.hat.as_ref().map(|hat| format!("{hat}: ")).unwrap_or_default();
        let outcome = match &self.result.turn {
            _ if !self.result.closed.is_empty() => self.outcome(),
            Some(Turn { refusal: Some(refusal), .. }) => format!("refused, {refusal}"),
            Some(Turn { handover: Some(event), .. }) => {
                render::handover(&event.topic, &event.payload)
            }
            _ => self.outcome(),
        };
        format!("{story}{hat}{outcome}")
    }

    fn outcome(&self) -> String {
        let result = &self.result;
        let listed = |what: &str, titles: &[String]| format!("{what}: {}", text::list(titles, 2));
        let error = self.gates.as_ref().and_then(|run| run.error.as_ref());
        match &self.report.outcome {
            _ if !result.newly_dropped.is_empty() => listed("dropped", &result.newly_dropped),
            _ if !result.deleted.is_empty() => listed("deleted as finished", &result.deleted),
            _ if result.closed_without_change => listed("closed with no change", &result.closed),
            _ if !result.closed.is_empty() => listed("closed", &result.closed),
            _ if result.review.dispute.is_some() => "disputed a test of yours".to_owned(),
            _ if result.review.question.is_some() => "asked you a question".to_owned(),
            _ if result.passed.is_some() => "passed in its worktree".to_owned(),
            CallOutcome::Answered => match (error, self.report.denials.first()) {
                (_, Some(denial)) if !result.work.progress => {
                    format!("denied: {}", denial.action)
                }
                (Some(error), _) => error.summary.clone(),
                _ if result.work.progress => "progress".to_owned(),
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
pub struct CallHistory {
    pub began: Timestamp,
    /// When the last record was written.
    pub latest: Timestamp,
    pub calls: Vec<PastCall>,
    pub waits: Vec<PastWait>,
    pub notices: Vec<String>,
    /// The latest notice, until the next start, pause, resume, loop or ending.
    pub fresh_notice: Option<String>,
    pub tasks: TaskHistory,
    calls_begun: usize,
    is_waiting: bool,
    /// The stories that are done, in the order in which they passed.
    pub passed: Vec<PassedStories>,
    /// The declared changes to the checks, in the order in which their work was accepted.
    pub declared: Vec<DeclaredChange>,
    pub flaky_tests: Vec<String>,
    pub refused_hosts: BTreeSet<String>,
    /// For each lane, its latest call's number, and how long the run had taken when that began.
    latest_calls: HashMap<LaneId, (usize, Duration)>,
}

impl CallHistory {
    /// `state` is the run as it was before the record.
    pub fn add(&mut self, state: &RunState, record: &Record) {
        let lane = state.lane(record.lane);
        // A wait that a kill cut off lasted until that start's last record, not until the next start.
        if self.is_waiting
            && !matches!(record.event, Event::Started(_))
            && let Some(wait) = self.waits.last_mut()
        {
            wait.took = record.at.since(wait.began);
        }
        self.is_waiting &= matches!(
            record.event,
            Event::Tick
                | Event::Note(_)
                | Event::NoteKept(_)
                | Event::NoteRemoved(_)
                | Event::Notice(_)
        );
        if let Event::Started(_)
        | Event::Paused
        | Event::Resumed
        | Event::Evaluated(_)
        | Event::Ended(_) = record.event
        {
            self.fresh_notice = None;
        }
        let accepted = record.event.acceptance(record.lane);
        self.declared.extend(accepted.into_iter().flat_map(|it| it.changes.iter().cloned()));
        let mut begin_wait = |reason| {
            self.waits.push(PastWait { reason, began: record.at, took: Duration::ZERO });
            self.is_waiting = true;
        };
        match &record.event {
            Event::RunBegan { .. } => *self = Self { began: record.at, ..Self::default() },
            Event::Waiting(wait) => begin_wait(Some(wait.reason)),
            Event::Paused => begin_wait(None),
            Event::HostRefused(host) => _ = self.refused_hosts.insert(host.clone()),
            Event::Notice(notice) => {
                self.fresh_notice = Some(notice.clone());
                if !self.notices.contains(notice) {
                    self.notices.push(notice.clone());
                }
            }
            Event::CallBegan(_) => {
                self.calls_begun += 1;
                self.latest_calls.insert(record.lane, (self.calls_begun, record.ran()));
            }
            Event::GatesRan(run) => {
                for test in run.results.iter().flat_map(|result| &result.tests.flaky) {
                    if !self.flaky_tests.contains(test) {
                        self.flaky_tests.push(test.clone());
                    }
                }
            }
            Event::Merged(merge) => self.add_merge(merge, lane.gates().last()),
            Event::Evaluated(result) => {
                if record.lane.is_checkout() {
                    self.passed.extend(result.passed.clone());
                }
                let (number, began) =
                    self.latest_calls.get(&record.lane).copied().unwrap_or_default();
                let Phase::Called(active, end) = lane.phase() else { return };
                self.calls.push(PastCall {
                    number,
                    loop_number: active.call.loop_number,
                    began: active.began,
                    took: record.ran().saturating_sub(began),
                    cost: active.cost,
                    report: end.report.clone(),
                    gates: lane.gates().fresh().cloned(),
                    result: (**result).clone(),
                    log: active.call.log.clone(),
                    hat: active.call.hat.clone(),
                    agent: active.call.agent.clone(),
                    machine: active.call.machine().cloned(),
                    tasks: lane.assignment().map_or(Vec::new(), |work| work.tasks.clone()),
                })
            }
            _ => {}
        }
        self.tasks.add(state, record);
        self.latest = record.at;
    }

    /// Credits the merged stories to the last call that worked on them.
    fn add_merge(&mut self, Merge { passed, commits, .. }: &Merge, run: Option<&GateRun>) {
        let is_for_them = |call: &&mut PastCall| {
            let disputed = call.result.review.dispute.iter().flat_map(|dispute| &dispute.tasks);
            call.tasks.iter().chain(disputed).any(|task| passed.tasks.contains(task))
        };
        let worked =
            self.calls.iter_mut().filter(is_for_them).any(|call| call.result.work.progress);
        if let Some(PastCall { result, gates, .. }) = self.calls.iter_mut().rfind(is_for_them) {
            if result.review.dispute.is_some() {
                *gates = run.cloned();
            }
            result.closed = passed.tasks.iter().map(|task| task.title.clone()).collect();
            result.commits = commits.clone();
            result.closed_without_change = !worked;
        }
        self.passed.push(passed.clone());
    }
}

/// Everything known of the latest run at one moment.
pub struct RunView<'a> {
    pub state: &'a RunState,
    pub history: &'a CallHistory,
    pub usage: &'a Usage,
    /// A live process holds the project.
    pub held: bool,
    pub now: Timestamp,
    /// Formats a time in the user's time zone.
    pub show_time: fn(Timestamp) -> String,
}

impl RunView<'_> {
    pub fn status(&self) -> Status<'_> {
        Status::of(self.state, self.held, self.usage.calls(self.now))
    }

    pub fn phase(&self) -> RunPhase {
        RunPhase::of(self.state, self.held).0
    }

    pub fn headline(&self) -> (Tone, &'static str) {
        if self.crashed() { (Tone::Bad, "Crashed") } else { render::headline(self.phase()) }
    }

    /// Whether the run's process is gone without having recorded an ending.
    pub fn crashed(&self) -> bool {
        self.state.session().ending().is_none() && matches!(self.phase(), RunPhase::Ended(_))
    }

    /// Returns how long the run has taken. For a live run, that includes the time since its last record.
    pub fn ran(&self) -> Duration {
        let unrecorded = self.now.since(self.history.latest);
        if self.phase().is_live() { self.state.ran() + unrecorded } else { self.state.ran() }
    }

    /// Counts the calls of unknown cost, with any that a crash cut off.
    pub fn unpriced_calls(&self) -> u32 {
        let cut_off = self
            .state
            .lanes()
            .filter(|lane| matches!(lane.phase(), Phase::Calling(active) if active.cost.is_none()));
        self.state.spend().unpriced_calls()
            + if self.crashed() { cut_off.count() as u32 } else { 0 }
    }

    /// Returns how many required tasks are done, and how many there are.
    pub fn progress(&self) -> (usize, usize) {
        let tally = self.state.plan().tally;
        // An agent may clear finished tasks out of the plan.
        let missing = self.state.progress().times_closed().len().saturating_sub(tally.total);
        let cleared = if self.state.session().is_rolled_back() { 0 } else { missing };
        let required = tally.required + cleared;
        (required - tally.open, required + self.state.plan().dropped.len())
    }

    pub fn progress_text(&self) -> Option<String> {
        let (done, total) = self.progress();
        let dropped = self.state.plan().dropped.len();
        let dropped = if dropped > 0 { format!(", {dropped} dropped") } else { String::new() };
        (total > 0)
            .then(|| format!("{done} of {} done{dropped}", text::count(total, "required task")))
    }

    pub fn project_name(&self) -> &str {
        self.state.project().rsplit(['/', '\\']).next().unwrap_or_default()
    }
}

/// Reads a project's journal as it grows.
pub struct Follower {
    store: Store,
    journal: Journal,
    history: CallHistory,
    usage: Usage,
    held: bool,
}

impl Follower {
    pub fn open(store: &Store) -> Result<Self, Problem> {
        Self::of(store, Journal::unread(store))
    }

    /// As `open`, but gives each call to `take` as soon as no later record can change it, and keeps
    /// only the others. A long run then needs far less memory.
    pub fn open_passing_on(
        store: &Store,
        mut take: impl FnMut(&PastCall),
    ) -> Result<Self, Problem> {
        let mut follower = Self::unread(store, Journal::unread(store));
        follower.catch_up(|calls| {
            let settled = calls.iter().take_while(|call| !call.may_be_merged()).count();
            calls.drain(..settled).for_each(|call| take(&call));
        })?;
        Ok(follower)
    }

    /// Faster than `open`: reads only the last loops of a long run, and no checkpoints.
    pub fn open_recent(store: &Store) -> Result<Self, Problem> {
        Self::of(store, Journal::skimmed(store))
    }

    fn of(store: &Store, journal: Journal) -> Result<Self, Problem> {
        let mut follower = Self::unread(store, journal);
        follower.refresh()?;
        Ok(follower)
    }

    fn unread(store: &Store, journal: Journal) -> Self {
        let (history, usage) = Default::default();
        Self { store: store.clone(), journal, history, usage, held: false }
    }

    pub fn refresh(&mut self) -> Result<(), Problem> {
        self.catch_up(|_| {})
    }

    fn catch_up(&mut self, mut after_each: impl FnMut(&mut Vec<PastCall>)) -> Result<(), Problem> {
        let catch_up = || {
            self.journal.catch_up(|state, record| {
                self.history.add(state, record);
                after_each(&mut self.history.calls);
            })
        };
        self.held = self.store.read_held(catch_up)?.1;
        self.usage = Ledger::of(&self.store, &self.journal.state.start().account).usage()?;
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
    pub fn plan(&self) -> Result<Plan, Problem> {
        self.store.known_plan(&self.journal.state)
    }
}
