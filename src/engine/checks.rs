//! What a green gate is measured against, and what Ralph found when it did so. This is a stored format.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::gate_run::GateResult;
use crate::model::analysis::progress::Version;
use crate::model::plan::TaskRef;
use crate::model::settings::Gate;
use crate::model::text;
use crate::model::units::ContentId;

/// The command of each task's own gate, by the task's [key](crate::model::plan::Plan::keyed).
pub type TaskGates = BTreeMap<String, String>;

/// Files that the user has changed, each as it was before that. `None` for a new file.
pub type VersionsBefore = BTreeMap<String, Option<Version>>;

/// A tree, and the results of the gates on it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Baseline {
    pub tree: ContentId,
    pub results: Vec<GateResult>,
    /// The results are from another workspace, so Ralph measures again before it accuses anyone.
    pub was_measured_elsewhere: bool,
}

impl Baseline {
    pub fn of<'a>(tree: ContentId, results: impl IntoIterator<Item = &'a GateResult>) -> Self {
        let results = results.into_iter().filter(|result| !result.is_commit()).cloned().collect();
        Self { tree, results, was_measured_elsewhere: false }
    }

    pub fn result(&self, gate: &Gate) -> Option<&GateResult> {
        self.results.iter().find(|result| result.gate.run == gate.run)
    }
}

/// The tests that fail without a task's code, and pass with it.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Proof {
    /// The task's key.
    pub task: String,
    pub tests: Vec<String>,
    /// The old code did not build with these tests, so none of them was seen to fail.
    pub is_weak: bool,
}

/// A change to the checks that the agent declared, with the tests that it excuses.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DeclaredChange {
    pub tests: Vec<String>,
    pub reason: String,
    pub diff: String,
}

/// Work that is accepted on green gates, and so becomes the baseline.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Acceptance {
    pub baseline: Baseline,
    /// One for each task that the work closes. It may name no test.
    pub proofs: Vec<Proof>,
    pub changes: Vec<DeclaredChange>,
    /// All that the agent declared for this work, in its own words.
    pub declarations: Vec<String>,
}

/// The difference in `files` between two snapshots.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct UnacceptedWork {
    pub before: ContentId,
    pub after: ContentId,
    pub files: Vec<String>,
}

/// The agent cannot go on with a task until the user has answered.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct AgentQuestion {
    pub text: String,
    /// `None` if there is no open task, so that the question is about the whole goal.
    pub task: Option<TaskRef>,
    /// What is to be parked.
    pub work: UnacceptedWork,
    /// The workspace also holds work for something else, which must stay.
    pub leaves_other_work: bool,
}

/// The agent has declared a change to a test that was red at the baseline.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Dispute {
    pub changes: Vec<DeclaredChange>,
    pub declarations: Vec<String>,
    /// The tasks that wait for the answer, and those of them that the agent said were done.
    pub tasks: Vec<TaskRef>,
    pub claimed: Vec<TaskRef>,
    #[serde(flatten)]
    pub work: UnacceptedWork,
    /// The check is a whole gate with no named tests, so no other work can be checked meanwhile.
    pub blocks_all_work: bool,
}

impl Dispute {
    pub fn tests(&self) -> impl Iterator<Item = &String> {
        self.changes.iter().flat_map(|change| &change.tests)
    }

    pub fn text(&self) -> String {
        let reasons: Vec<_> = self.changes.iter().map(|change| &*change.reason).collect();
        let (tests, reasons) = (text::list(self.tests(), 5), reasons.join("; "));
        format!(
            "the agent changed the check {tests}, which was red before it began. Its reason: {reasons}"
        )
    }
}

/// What the checks made of one call.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Review {
    pub accepted: Option<Acceptance>,
    pub dispute: Option<Dispute>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question: Option<AgentQuestion>,
    /// The keys of a checklist's tasks that have been ticked or deleted since the baseline.
    pub closing: Vec<String>,
    /// The old and the new key of each reworded task that is closed or has a gate.
    pub renamed: Vec<(String, String)>,
}

impl Review {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}

/// The user's answer to a dispute.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Answer {
    pub question: String,
    pub is_accepted: bool,
    pub tasks: Vec<TaskRef>,
    pub tests: Vec<String>,
}
