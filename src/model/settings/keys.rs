//! The one table of settings.

use serde_json::Value;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Count,
    /// A count that may be zero.
    Rounds,
    /// A time above zero.
    Timeout,
    /// A time that may be zero.
    Delay,
    Dollars,
    Tokens,
    Fraction,
    Percent,
    Switch,
    Text,
    Phrases,
    Tools,
    Command,
    Arguments,
    Sentences,
    /// Each is `name` or `name:port`.
    Hosts,
    /// As in `.gitignore`.
    Patterns,
    /// One of these words.
    Choice(&'static [&'static str]),
    Gates,
    Hats,
}

/// Which edits to a setting would loosen the limits on the agent.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Loosens {
    Never,
    Upward,
    Downward,
    AnyChange,
}

#[derive(Debug, PartialEq, Eq)]
pub struct Key {
    /// Sections are joined with a dot.
    pub name: &'static str,
    pub kind: Kind,
    default_json: &'static str,
    pub loosens: Loosens,
}

impl Key {
    pub fn default(&self) -> Value {
        serde_json::from_str(self.default_json).unwrap_or_default()
    }

    pub fn variable(&self) -> String {
        format!("RALPH_{}", self.name.replace('.', "_").to_uppercase())
    }
}

pub fn key(name: &str) -> Option<&'static Key> {
    KEYS.iter().find(|key| key.name == name)
}

const fn entry(
    name: &'static str,
    kind: Kind,
    default_json: &'static str,
    loosens: Loosens,
) -> Key {
    Key { name, kind, default_json, loosens }
}

#[rustfmt::skip]
pub static KEYS: &[Key] = {
    use Kind::*;
    use Loosens::*;
    &[
        entry("max_calls_per_hour", Count, "100", Upward),
        entry("loop_timeout_seconds", Timeout, "900", Upward),
        entry("max_loops", Count, "50", Upward),
        entry("max_calls_per_five_hours", Count, "500", Upward),
        entry("max_cost_usd", Dollars, "null", Upward),
        entry("max_tokens", Tokens, "null", Upward),
        entry("max_tokens_per_hour", Tokens, "null", Upward),
        entry("max_runtime_seconds", Timeout, "null", Upward),
        entry("max_usage_percent", Percent, "null", Upward),
        entry("loop_delay_seconds", Delay, "5", Never),
        entry("retry_delay_seconds", Delay, "30", Never),
        entry("circuit_breaker.enabled", Switch, "true", Downward),
        entry("circuit_breaker.max_no_progress_loops", Count, "3", Upward),
        entry("circuit_breaker.max_same_error_loops", Count, "5", Upward),
        entry("circuit_breaker.output_decline_threshold", Fraction, "0.7", Upward),
        entry("circuit_breaker.cooldown_seconds", Delay, "1800", Downward),
        entry("circuit_breaker.wait_on_open", Switch, "false", Upward),
        entry("exit_detection.consecutive_done_signals", Count, "2", Downward),
        entry("exit_detection.test_only_loop_threshold", Count, "3", Upward),
        entry("exit_on_done", Switch, "false", Upward),
        entry("completion_promise", Text, "null", AnyChange),
        // Edits to gates are checked elsewhere, gate by gate, together with the detected gates.
        entry("gates", Gates, "null", Never),
        entry("gate_timeout_seconds", Timeout, "900", Upward),
        entry("recheck", Switch, "true", Downward),
        entry("check_files", Patterns, "[]", AnyChange),
        entry("require_proof", Switch, "false", Downward),
        entry("allow_known_failures", Switch, "false", Upward),
        entry("browser_gate", Text, "null", AnyChange),
        entry("goal", Text, "null", AnyChange),
        entry("prompt_file", Text, "null", AnyChange),
        entry("plan_file", Text, "null", AnyChange),
        entry("optional_headings", Phrases, r#"["optional", "future", "nice to have"]"#, AnyChange),
        entry("agent", Text, r#""claude""#, AnyChange),
        entry("agent_command", Command, r#"["claude"]"#, AnyChange),
        entry("agent_args", Arguments, "[]", AnyChange),
        entry("prompt_mode", Choice(&["stdin", "arg"]), r#""stdin""#, Never),
        entry("prompt_flag", Text, "null", AnyChange),
        entry("fallback", Phrases, "[]", AnyChange),
        entry("review", Text, "null", AnyChange),
        entry("review_command", Arguments, "[]", AnyChange),
        entry("review_rounds", Rounds, "1", Never),
        entry("hats", Hats, "[]", AnyChange),
        entry("starting_event", Text, "null", AnyChange),
        entry("required_events", Phrases, "[]", AnyChange),
        entry("guardrails", Sentences, "[]", AnyChange),
        entry("scratchpad_file", Text, r#"".ralph/agent/scratchpad.md""#, AnyChange),
        entry("scratchpad_bytes", Count, "16000", Never),
        entry("model", Text, "null", Never),
        entry("plan_model", Text, r#""opus""#, Never),
        entry("allowed_tools", Tools, "[]", AnyChange),
        entry("default_tools", Switch, "true", Upward),
        entry("skip_permissions", Switch, "false", Upward),
        entry("sandbox.enabled", Switch, "false", Downward),
        entry("sandbox.hosts", Hosts, "[]", AnyChange),
        entry("sandbox.read", Sentences, "[]", AnyChange),
        entry("sandbox.write", Sentences, "[]", AnyChange),
        entry("sandbox.hide", Sentences, "[]", AnyChange),
        entry("sandbox.variables", Phrases, "[]", AnyChange),
        entry("sandbox.agent_variables", Phrases, "[]", AnyChange),
        entry("commit", Switch, "false", Upward),
        entry("commit_message", Text, "null", AnyChange),
        entry("commit_allowed_files", Arguments, "[]", AnyChange),
        entry("push", Switch, "false", Upward),
        entry("forge.issues", Text, "null", AnyChange),
        entry("forge.pull_request", Switch, "false", AnyChange),
        entry("forge.wait_for_checks", Switch, "false", Downward),
        entry("forge.checks_timeout_seconds", Timeout, "1800", Never),
        entry("forge.kind", Choice(&["github", "gitea"]), "null", AnyChange),
        entry("forge.api_url", Text, "null", AnyChange),
        entry("forge.base", Text, "null", AnyChange),
        entry("temporal.address", Text, "null", AnyChange),
        entry("temporal.heartbeat_timeout_seconds", Timeout, "100", Never),
        entry("parallel", Count, "null", Never),
        entry("worktree", Switch, "false", Downward),
        entry("worktree_branch", Text, "null", AnyChange),
        entry("worktree_setup", Text, "null", AnyChange),
        entry("executor_command", Text, "null", AnyChange),
        entry("required_mcp_servers", Phrases, "[]", AnyChange),
        entry("keep_awake", Switch, "true", Never),
        entry("notify", Switch, "false", Never),
        entry("hook", Text, "null", AnyChange),
        entry("max_checkpoint_mb", Count, "500", Downward),
        entry("max_log_mb", Count, "200", Never),
    ]
};
