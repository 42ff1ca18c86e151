//! Settings: what exists, how each is read, and which source wins.

mod agents;
mod forge;
mod hats;
mod held;
mod json;
mod keys;
mod layers;
mod ralphrc;
mod sandbox;
mod value;
mod yaml;

use std::time::Duration;

use serde::{Deserialize, Deserializer, Serialize};

pub use agents::AgentSpec;
pub use forge::{ForgeKind, ForgeSettings};
pub use hats::{COMPLETION, HAT_KEYS, Hat, built_in_hats};
pub use held::{Held, loosened};
pub use json::{initial_file, parse_json};
pub use keys::{KEYS, key};
pub use layers::{Layer, Resolved, Source, from_environment};
pub use ralphrc::parse_ralphrc;
pub use sandbox::{SandboxSettings, is_host};
pub use yaml::parse_yaml;

use crate::model::units::Usd;

#[derive(Debug, Clone, thiserror::Error, PartialEq, Eq)]
#[error("{place}: {problem}")]
pub struct SettingsError {
    /// A file and line, a variable or a flag.
    pub place: String,
    /// What is wrong, and how to fix it.
    pub problem: String,
}

impl SettingsError {
    fn new(place: impl ToString, problem: impl ToString) -> Self {
        Self { place: place.to_string(), problem: problem.to_string() }
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Settings {
    pub max_loops: u32,
    pub max_calls_per_hour: u32,
    pub max_calls_per_five_hours: u32,
    #[serde(rename = "max_cost_usd", deserialize_with = "dollars")]
    pub max_cost: Option<Usd>,
    #[serde(rename = "max_runtime_seconds", deserialize_with = "optional_seconds")]
    pub max_runtime: Option<Duration>,
    pub max_usage_percent: Option<f64>,
    pub max_tokens: Option<u64>,
    pub max_tokens_per_hour: Option<u64>,
    #[serde(rename = "loop_timeout_seconds", deserialize_with = "seconds")]
    pub loop_timeout: Duration,
    #[serde(rename = "loop_delay_seconds", deserialize_with = "seconds")]
    pub loop_delay: Duration,
    #[serde(rename = "retry_delay_seconds", deserialize_with = "seconds")]
    pub retry_delay: Duration,
    pub circuit_breaker: BreakerSettings,
    pub exit_detection: ExitSettings,
    pub exit_on_done: bool,
    pub completion_promise: Option<String>,
    /// Unset: the usual checks of the project's detected stack.
    pub gates: Option<Vec<Gate>>,
    #[serde(rename = "gate_timeout_seconds", deserialize_with = "seconds")]
    pub gate_timeout: Duration,
    pub recheck: bool,
    /// Gitignore patterns that add check files, or with `!` remove some.
    pub check_files: Vec<String>,
    pub require_proof: bool,
    pub allow_known_failures: bool,
    pub browser_gate: Option<String>,
    pub goal: Option<String>,
    pub prompt_file: Option<String>,
    pub plan_file: Option<String>,
    pub optional_headings: Vec<String>,
    pub agent: String,
    pub agent_command: Vec<String>,
    pub agent_args: Vec<String>,
    pub prompt_mode: String,
    pub prompt_flag: Option<String>,
    pub fallback: Vec<String>,
    /// The agent that gives a second opinion, as `codex` or `claude:opus`.
    pub review: Option<String>,
    pub review_command: Vec<String>,
    pub review_rounds: u32,
    pub hats: Vec<Hat>,
    pub starting_event: Option<String>,
    pub required_events: Vec<String>,
    pub guardrails: Vec<String>,
    pub scratchpad_file: String,
    pub scratchpad_bytes: u32,
    pub model: Option<String>,
    pub plan_model: String,
    pub allowed_tools: Vec<String>,
    pub default_tools: bool,
    pub skip_permissions: bool,
    pub sandbox: SandboxSettings,
    pub commit: bool,
    /// The first line of Ralph's commits, with `{id}` and `{title}` to be filled in.
    pub commit_message: Option<String>,
    /// Gitignore patterns for secret or ignored files that may be committed and pushed.
    pub commit_allowed_files: Vec<String>,
    pub push: bool,
    pub forge: ForgeSettings,
    pub temporal: TemporalSettings,
    /// Unset: one worker, or one for each module of a layer.
    pub parallel: Option<u32>,
    pub worktree: bool,
    /// Implies `worktree`.
    pub worktree_branch: Option<String>,
    pub worktree_setup: Option<String>,
    pub executor_command: Option<String>,
    pub required_mcp_servers: Vec<String>,
    #[serde(skip)]
    pub pinned_plan: PinnedPlan,
    pub keep_awake: bool,
    pub notify: bool,
    pub hook: Option<String>,
    pub max_checkpoint_mb: u32,
    pub max_log_mb: u32,
}

/// Not settings: what a start has found out about its plan, and keeps to whatever files appear later.
#[derive(Debug, Clone, Default)]
pub struct PinnedPlan {
    /// `None` until a start has read the plan.
    pub has_stories: Option<bool>,
    /// Task Master's active tag.
    pub tag: Option<String>,
    /// Where the plan was before the agent filed it away.
    pub moved_from: Option<String>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct BreakerSettings {
    pub enabled: bool,
    pub max_no_progress_loops: u32,
    pub max_same_error_loops: u32,
    pub output_decline_threshold: f64,
    #[serde(rename = "cooldown_seconds", deserialize_with = "seconds")]
    pub cooldown: Duration,
    pub wait_on_open: bool,
}

#[derive(Debug, Clone, Deserialize)]
pub struct TemporalSettings {
    /// Set if calls go to workers on other machines.
    pub address: Option<String>,
    #[serde(rename = "heartbeat_timeout_seconds", deserialize_with = "seconds")]
    pub heartbeat_timeout: Duration,
}

#[derive(Debug, Clone, Deserialize)]
pub struct ExitSettings {
    pub consecutive_done_signals: u32,
    pub test_only_loop_threshold: u32,
}

/// A shell command that must succeed before a run is complete.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Gate {
    pub name: String,
    pub run: String,
    /// Gitignore patterns. If there are any, a loop runs the gate only if it changed such a file.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub paths: Vec<String>,
    /// The JUnit file that the command writes, or a folder of them.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub report: Option<String>,
}

impl Gate {
    pub fn new(name: impl Into<String>, run: impl Into<String>) -> Self {
        Self { name: name.into(), run: run.into(), ..Self::default() }
    }
}

fn optional_seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Duration>, D::Error> {
    let seconds = Option::<f64>::deserialize(from)?;
    seconds.map(Duration::try_from_secs_f64).transpose().map_err(serde::de::Error::custom)
}

fn seconds<'de, D: Deserializer<'de>>(from: D) -> Result<Duration, D::Error> {
    optional_seconds(from).map(Option::unwrap_or_default)
}

fn dollars<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Usd>, D::Error> {
    Ok(Option::<f64>::deserialize(from)?.map(Usd::from_dollars))
}
