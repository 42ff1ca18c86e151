//! The `forge` settings: where issues come from, and where the pull request goes.

use std::time::Duration;

use serde::Deserialize;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum ForgeKind {
    GitHub,
    Gitea,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ForgeSettings {
    /// The label of the issues to work on.
    pub issues: Option<String>,
    pub pull_request: bool,
    pub wait_for_checks: bool,
    #[serde(rename = "checks_timeout_seconds", deserialize_with = "super::seconds")]
    pub checks_timeout: Duration,
    pub kind: Option<ForgeKind>,
    pub api_url: Option<String>,
    /// The branch that the pull request is for. Unset: the repository's default branch.
    pub base: Option<String>,
}

impl ForgeSettings {
    pub fn is_on(&self) -> bool {
        self.issues.is_some() || self.pull_request
    }
}
