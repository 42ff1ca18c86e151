//! The latest gate results of a lane, and the tree that they belong to.

use getset::CopyGetters;
use serde::{Deserialize, Serialize};

use crate::engine::{Event, GateResult, GateRun};
use crate::model::analysis::progress::Fingerprint;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum GateState {
    Green,
    Red,
    /// The gates have not run on this tree.
    Unknown,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, CopyGetters)]
pub struct GateResults {
    last: Option<GateRun>,
    /// `last` is from this start, and no call or merge has followed it.
    is_fresh: bool,
    /// The baseline has been measured since this start began, and since work was last parked.
    #[getset(get_copy = "pub")]
    have_baseline: bool,
}

impl GateResults {
    pub fn last(&self) -> Option<&GateRun> {
        self.last.as_ref()
    }

    /// The last run, unless a call, a merge or a restart has followed it.
    pub fn fresh(&self) -> Option<&GateRun> {
        if self.is_fresh { self.last() } else { None }
    }

    /// A result is void after a call or a restart even on the same tree, since a gate may read
    /// files that git ignores.
    pub fn on_tree(&self, tree: Fingerprint) -> GateState {
        match self.fresh().filter(|run| run.tree == Some(tree)) {
            Some(run) if run.is_red() => GateState::Red,
            Some(_) => GateState::Green,
            None => GateState::Unknown,
        }
    }

    /// Whether the gates must run, in full, before the run can complete on this tree.
    pub fn are_due_before_completing(&self, tree: Fingerprint) -> bool {
        match self.on_tree(tree) {
            GateState::Green => self.last.as_ref().is_some_and(|run| run.is_partial),
            GateState::Red => false,
            GateState::Unknown => true,
        }
    }

    /// The failures of the last run, on whichever tree.
    pub fn failures(&self) -> impl Iterator<Item = &GateResult> {
        self.last.iter().flat_map(GateRun::failures)
    }

    pub fn are_red(&self) -> bool {
        self.failures().next().is_some()
    }

    /// A new worker's agent is told of gates that were red before it began.
    pub(super) fn for_worker(&self) -> Self {
        Self { last: self.last.clone().filter(GateRun::is_red), ..Self::default() }
    }

    pub(super) fn take_over(&mut self, worker: &Self) {
        self.last.clone_from(&worker.last);
        self.expire();
    }

    pub(super) fn expire(&mut self) {
        self.is_fresh = false;
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::GatesRan(run) => {
                self.last = Some(run.clone());
                self.is_fresh = true;
            }
            Event::Measured { .. } => self.have_baseline = true,
            Event::Started(_) => *self = Self { last: self.last.take(), ..Self::default() },
            Event::CallBegan(_) => self.expire(),
            Event::Released { .. } | Event::RolledBack { .. } => *self = Self::default(),
            _ => {}
        }
    }
}
