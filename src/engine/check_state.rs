//! What a lane's work is measured against, and what the agent and the user have said about that.

use std::collections::BTreeSet;

use getset::Getters;
use serde::{Deserialize, Serialize};

use super::Release;
use super::checks::{
    Acceptance, AgentQuestion, Answer, Baseline, Dispute, Review, TaskGates, VersionsBefore,
};

/// The oldest declarations are forgotten beyond this number.
const MAX_DECLARATIONS: usize = 1000;

/// A worker begins with a copy of the checkout's. The checkout's is handed on to the next run, so
/// this is a stored format.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, Getters)]
#[serde(default)]
#[getset(get = "pub")]
pub struct CheckState {
    /// As work was last accepted.
    baseline: Option<Baseline>,
    /// As a task last closed. The next task's proof is measured from here.
    task_start: Option<Baseline>,
    /// As the work began, in this run or in an earlier one that did not complete.
    original: Option<Baseline>,
    /// What the user has changed, and the baselines have not taken in yet.
    users_files: VersionsBefore,
    /// What the agent has declared since the baseline.
    declarations: Vec<String>,
    /// What it declared for the work that has been accepted since `original`.
    accepted_declarations: Vec<String>,
    /// The tests that those declarations have excused, or that the user has agreed to change.
    excused: BTreeSet<String>,
    /// The tests that the user has refused to have changed.
    refused: BTreeSet<String>,
    /// The gates that the user gave to open tasks. `None` until a plan has been read.
    task_gates: Option<TaskGates>,
    /// The keys of a checklist's tasks that have been ticked or deleted since the baseline.
    closing: Vec<String>,
    /// A dispute whose work has not been parked yet.
    dispute: Option<Dispute>,
    /// A question of the agent's whose task has not been set aside yet.
    question: Option<AgentQuestion>,
    /// A worker's work, from when it passes until it is merged.
    passed: Option<Acceptance>,
}

impl CheckState {
    pub fn baselines(&self) -> impl Iterator<Item = &Baseline> {
        [&self.baseline, &self.task_start, &self.original].into_iter().flatten()
    }

    pub(super) fn for_worker(&self) -> Self {
        Self { users_files: VersionsBefore::new(), declarations: Vec::new(), ..self.clone() }
    }

    pub(super) fn add_users_files(&mut self, files: &VersionsBefore) {
        for (path, version) in files {
            self.users_files.entry(path.clone()).or_insert_with(|| version.clone());
        }
    }

    pub(super) fn set_task_gates(&mut self, gates: &TaskGates) {
        self.task_gates = Some(gates.clone());
    }

    pub(super) fn declare(&mut self, declarations: &[String]) {
        add_new(&mut self.declarations, declarations);
    }

    pub(super) fn release(&mut self, why: &Release) {
        let question = if *why == Release::Asked { self.question.take() } else { None };
        if !question.is_some_and(|question| question.leaves_other_work) {
            self.drop_unaccepted_work();
        }
    }

    /// The work since the baseline has been parked, or has become the baseline.
    fn drop_unaccepted_work(&mut self) {
        self.declarations.clear();
        self.closing.clear();
        self.dispute = None;
        self.passed = None;
    }

    /// After a rollback, the files as they then are become the baseline.
    pub(super) fn forget_baselines(&mut self) {
        *self = Self { task_gates: self.task_gates.take(), ..Self::default() };
    }

    /// The run is complete, so the next one's original checks are those that it leaves.
    pub(super) fn complete(&mut self) {
        self.original.clone_from(&self.baseline);
        self.accepted_declarations.clear();
        self.excused.clear();
        self.refused.clear();
    }

    pub(super) fn accept(&mut self, acceptance: &Acceptance) {
        self.baseline = Some(acceptance.baseline.clone());
        if !acceptance.proofs.is_empty() {
            self.task_start.clone_from(&self.baseline);
        }
        if let Some(gates) = &mut self.task_gates {
            acceptance.proofs.iter().for_each(|proof| drop(gates.remove(&proof.task)));
        }
        self.drop_unaccepted_work();
        add_new(&mut self.accepted_declarations, &acceptance.declarations);
        self.excused.extend(acceptance.changes.iter().flat_map(|change| change.tests.clone()));
    }

    pub(super) fn measure(&mut self, baseline: &Baseline, original: &Baseline) {
        let [task_start, last] =
            [&self.task_start, &self.baseline].map(|it| it.as_ref().map(|it| &it.tree));
        // A task that is half done keeps the start that it had.
        if task_start.is_none() || task_start == last {
            self.task_start = Some(baseline.clone());
        }
        self.baseline = Some(baseline.clone());
        self.original = Some(original.clone());
        self.users_files.clear();
    }

    pub(super) fn review(&mut self, review: &Review) {
        self.closing.clone_from(&review.closing);
        self.dispute.clone_from(&review.dispute);
        self.question.clone_from(&review.question);
        self.passed.clone_from(&review.accepted);
        if let Some(gates) = &mut self.task_gates {
            let take = |(old, new): &(String, String)| Some((new.clone(), gates.remove(old)?));
            let moved: Vec<_> = review.renamed.iter().filter_map(take).collect();
            gates.extend(moved);
        }
    }

    pub(super) fn answer(&mut self, answer: &Answer) {
        let tests = answer.tests.iter().cloned();
        if answer.is_accepted { self.excused.extend(tests) } else { self.refused.extend(tests) }
    }
}

fn add_new(declarations: &mut Vec<String>, more: &[String]) {
    declarations.retain(|declaration| !more.contains(declaration));
    declarations.extend(more.iter().cloned());
    declarations.drain(..declarations.len().saturating_sub(MAX_DECLARATIONS));
}
