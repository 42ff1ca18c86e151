//! The results of running the gates. This is a stored format.

use serde::{Deserialize, Serialize};

use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::Fingerprint;
use crate::model::settings::Gate;
use crate::model::units::ContentId;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct GateRun {
    pub results: Vec<GateResult>,
    pub error: Option<Signature>,
    /// The tree that the results belong to. `None` in formats 1 and 2, and for a worker's merge.
    pub tree: Option<Fingerprint>,
    /// A run does not complete on these results: a gate with `paths` was passed over, or the
    /// run's original checks were not run.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub is_partial: bool,
}

impl GateRun {
    pub fn failures(&self) -> impl Iterator<Item = &GateResult> {
        self.results.iter().filter(|result| result.failure.is_some())
    }

    /// Returns "green", "red", or "none" when no gate ran.
    pub fn colour(&self) -> &'static str {
        if self.is_red() {
            "red"
        } else if self.results.iter().any(|result| !result.is_commit()) {
            "green"
        } else {
            "none"
        }
    }

    pub fn is_red(&self) -> bool {
        self.failures().next().is_some()
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct GateResult {
    pub gate: Gate,
    /// "exit code 1", "timed out after 15m 00s".
    pub failure: Option<String>,
    pub output: String,
    pub took_ms: u64,
    #[serde(default, skip_serializing_if = "TestSummary::is_empty")]
    pub tests: TestSummary,
    /// For a gate with `paths`: a snapshot for which this result holds.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub holds_for: Option<ContentId>,
}

impl GateResult {
    /// Committing is run as a last gate, since a commit hook can fail like one.
    pub const COMMIT: &str = "commit (Ralph's own)";

    pub fn is_commit(&self) -> bool {
        self.gate.name == Self::COMMIT
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct TestSummary {
    /// The stored result of each test. `None` if no runner reported any.
    pub list: Option<ContentId>,
    /// The first of the tests that make the gate red.
    pub failed: Vec<String>,
    /// The gate failed, but only in these tests, which may stay red.
    pub known_failures: Vec<String>,
    /// These failed, and then passed when the gate was run again.
    pub flaky: Vec<String>,
}

impl TestSummary {
    fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
