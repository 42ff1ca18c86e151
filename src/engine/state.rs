//! A run, as the sum of its journal's records. `replay.rs` does the adding.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::breaker::{Breaker, Transition};
use super::completion::Confidence;
use super::edits::Edits;
use super::estimates::Estimates;
use super::{
    Backlog, Call, CallEnd, Ending, GateRun, GateState, HatState, History, Outcome, PlanView,
    ProtectedFile, Rollback, Start, Wait,
};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::claim::Claim;
use crate::model::analysis::progress::Fingerprint;
use crate::model::settings::{Gate, Held};
use crate::model::units::{ContentId, Timestamp, Usd};

/// What outlives a run.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct CarryOver {
    pub transitions: Vec<Transition>,
    pub completed_prompt: Option<ContentId>,
    pub held_settings: Vec<Held>,
    pub held_gates: Vec<Gate>,
    pub notes: Vec<String>,
    /// Tasks still owed when a limit ended the run. Reaching a limit does not settle them.
    pub dropped: Vec<String>,
    /// The plan that they were missing from.
    pub plan: Option<ContentId>,
    /// Oldest first.
    pub saves: Vec<Save>,
    pub stories: Backlog,
    pub relay: HatState,
    pub edits: Edits,
    pub history: History,
    /// Where a rollback that was cut off was going.
    pub unfinished_rollback: Option<Rollback>,
}

/// The files as they were before a rollback.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Save {
    pub at: Timestamp,
    pub tree: ContentId,
    pub before: Rollback,
    pub undone: bool,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// The loop's. Workers finish theirs out of order.
    pub number: u32,
    pub before: ContentId,
    pub after: ContentId,
    pub(super) progress: bool,
}

/// A call that has begun and is not yet settled.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Pending {
    pub call: Call,
    pub began: Timestamp,
    pub cost: Option<Usd>,
    pub end: Option<CallEnd>,
}

impl Pending {
    /// What to count against the budget, if the call may have cost something and did not say so.
    pub fn estimate_for(&self, outcome: &CallOutcome) -> Option<Usd> {
        let may_have_cost = outcome.is_loop()
            || matches!(outcome, CallOutcome::Interrupted | CallOutcome::OutOfBudget);
        if self.cost.is_none() && may_have_cost { self.call.estimate } else { None }
    }
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct LastWord {
    pub claim: Claim,
    pub progress: bool,
}

/// What belongs to one start, and not to the run.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct ThisStart {
    pub start: Start,
    pub at: Timestamp,
    pub loops: u32,
    /// A call of this start ran to its end, or closed a task.
    pub answered: bool,
    pub trials: u32,
    pub opened_the_breaker: bool,
    /// The gates have run since this start began, and since its last call.
    pub gates_fresh: bool,
    /// The gates have run since the start, and since any work was set aside.
    pub gates_known: bool,
    /// A worker has run out of its share of the budget.
    pub budget_is_tight: bool,
    /// How the last call of this start ended.
    pub last_outcome: Option<CallOutcome>,
    pub last_agent: Option<String>,
    pub wait: Option<Wait>,
    pub paused: bool,
    pub activity: Option<String>,
}

/// Serialised, it is enough to show a run, but not to carry it on: it lacks what grows with each loop.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct State {
    /// Zero before the first run.
    pub number: u32,
    pub project: String,
    pub ran: Duration,
    pub now: ThisStart,
    pub ending: Option<Ending>,
    pub rolled_back: bool,
    pub carried: CarryOver,

    pub cost: Usd,
    /// Calls that ended without saying what they cost.
    pub unpriced_calls: u32,
    #[serde(default)]
    pub estimates: Estimates,
    /// Set while gates, hooks or workers run.
    pub protected: Option<Vec<ProtectedFile>>,
    pub pending: Option<Pending>,
    /// The last call, until the pause that follows it is over.
    pub rest_after: Option<(Timestamp, CallOutcome)>,
    pub outages: u32,
    pub limit_hits: u32,

    pub(super) loops: u32,
    /// One for each finished loop.
    #[serde(skip)]
    pub checkpoints: Vec<Checkpoint>,
    pub first_tree: Option<ContentId>,
    pub tree: Option<ContentId>,
    /// The tree before the first call that has not yet come to a loop.
    pub loop_base: Option<ContentId>,
    pub fingerprint: Fingerprint,
    #[serde(skip)]
    pub seen: HashSet<Fingerprint>,
    pub gate_outputs: HashSet<String>,
    pub made_progress: bool,
    /// A call since the last loop made progress before it was cut short.
    pub unfinished_progress: bool,

    pub plan: PlanView,
    pub(super) tasks_seen: bool,
    /// How often the agent has closed a task of each title.
    pub ever_closed: HashMap<String, usize>,
    pub user_finished_the_plan: bool,
    /// The prompt that the agent last worked on.
    pub prompt_tried: Option<ContentId>,

    pub gates: Option<GateRun>,
    pub last_report: Option<CallReport>,
    pub last_word: Option<LastWord>,
    pub done_signals: u32,
    pub test_only_loops: u32,
    pub confidence: Confidence,
    pub breaker: Breaker,

    pub parked_in_a_row: u32,
    /// In a worker's state, its number.
    pub worker: Option<u32>,
    pub workers: BTreeMap<u32, State>,
}

impl State {
    pub fn loops(&self) -> u32 {
        self.loops
    }

    /// A plan that never had a required task is unknown, not finished.
    pub fn plan_finished(&self) -> bool {
        self.tasks_seen && self.plan.tally.open == 0 && self.plan.dropped.is_empty()
    }

    /// Whether the gates are green on a tree. A result is void after a call or a restart even so,
    /// since a gate may read files that git ignores.
    pub fn gates_on(&self, tree: Fingerprint) -> GateState {
        match &self.gates {
            Some(run) if run.tree != Some(tree) || !self.now.gates_fresh => GateState::Unknown,
            Some(run) if run.is_red() => GateState::Red,
            Some(_) => GateState::Green,
            None => GateState::Unknown,
        }
    }

    /// The reported cost, and the estimates for calls that gave none.
    pub fn budget_used(&self) -> Usd {
        Usd(self.cost.0.saturating_add(self.estimates.total.0))
    }

    /// Whether the last run of the gates, on whichever tree, had a failure.
    pub fn gates_red(&self) -> bool {
        self.gates.as_ref().is_some_and(GateRun::is_red)
    }

    /// Whether a start that is not told otherwise begins a new run.
    pub fn is_over(&self) -> bool {
        let over =
            |ending: &Ending| matches!(ending.cause.outcome(), Outcome::Complete | Outcome::Limit);
        self.number == 0 || (self.ending.as_ref().is_some_and(over) && self.pending.is_none())
    }

    /// What the next run inherits. `afresh` lets go of what was held or dropped.
    pub fn carry_over(&self, afresh: bool) -> CarryOver {
        let mut carried =
            CarryOver { transitions: self.breaker.history.clone(), ..self.carried.clone() };
        (carried.dropped, carried.plan) = (self.plan.dropped.clone(), self.plan.copy.clone());
        let at_work =
            self.workers.iter().filter_map(|(n, it)| Some((*n, it.assignment()?.clone())));
        carried.stories.workers = at_work.collect();
        if afresh {
            carried.relay.reset();
            (carried.stories.parked, carried.stories.tried) = Default::default();
            (carried.held_settings, carried.held_gates, carried.dropped) = Default::default();
            // The agent found nothing to do for a changed prompt, and the user has now agreed.
            let accepted = self.ending.as_ref().and_then(|ending| ending.prompt.clone());
            carried.completed_prompt = accepted.or(carried.completed_prompt);
        }
        carried
    }
}
