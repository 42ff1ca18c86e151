//! The flags of the loop, and the settings that they stand for.

use std::ffi::OsString;

use clap::Args;
use serde_json::Value;

use crate::model::settings::{Layer, SettingsError, Source};
use crate::model::text;

// The headings of `--help`. They come in the order of their first flags.
const EVERYDAY: &str = "Everyday";
const WORK: &str = "What to build";
const LIMITS: &str = "More limits";
const PROOF: &str = "Checking the work";
const GIT: &str = "Commits, issues and pull requests";
const PARALLEL: &str = "Several stories at once";
const AGENT: &str = "The agent";
const RUN: &str = "Starting and watching";
const BREAKER: &str = "The circuit breaker, which halts an agent that is stuck";

// Values stay text here, so that a flag, a variable and a file are all checked by the same code.
#[derive(Debug, Args)]
pub struct RunArgs {
    /// Work in a git worktree and commit to a branch there; your checkout stays as it is
    #[arg(long, help_heading = EVERYDAY)]
    worktree: bool,
    /// The worktree's branch; implies --worktree [default: the plan's, or ralph/ and the date]
    #[arg(long, value_name = "NAME", help_heading = EVERYDAY)]
    branch: Option<String>,
    /// Run the agent, the gates and the git hooks in a sandbox; "off" turns that off
    #[arg(long, value_name = "on|off", num_args = 0..=1, default_missing_value = "on", help_heading = EVERYDAY)]
    sandbox: Option<String>,
    /// Stop when the run has cost this many dollars
    #[arg(long, value_name = "USD", help_heading = EVERYDAY)]
    max_cost: Option<String>,
    /// Stop after this many loops [default: 50]
    #[arg(long, alias = "max-iterations", value_name = "N", help_heading = EVERYDAY)]
    pub max_loops: Option<String>,
    /// A check that must pass, such as "npm test"; repeat for more [default: the project's own checks]
    #[arg(long, value_name = "CMD", help_heading = EVERYDAY)]
    gate: Vec<String>,
    /// The agent's model, such as sonnet or opus
    #[arg(long, value_name = "NAME", help_heading = EVERYDAY)]
    model: Option<String>,
    /// Run without the terminal; see `ralph status` and `ralph stop`
    #[arg(long, help_heading = EVERYDAY)]
    pub background: bool,
    /// Show the live dashboard
    #[arg(long, conflicts_with = "background", help_heading = EVERYDAY)]
    pub monitor: bool,
    /// Print the agent's command and prompt, and call nothing
    #[arg(long, help_heading = EVERYDAY)]
    pub dry_run: bool,

    /// The goal, in place of PROMPT.md
    #[arg(long, value_name = "TEXT", conflicts_with = "description", help_heading = WORK)]
    goal: Option<String>,
    /// The file that holds the goal [default: PROMPT.md]
    #[arg(long, value_name = "FILE", help_heading = WORK)]
    prompt_file: Option<String>,
    /// The checklist or the stories [default: @fix_plan.md, or else prd.json]
    #[arg(long, value_name = "FILE", help_heading = WORK)]
    plan: Option<String>,
    /// Work in roles: builtin:code-assist, or a file of hats
    #[arg(short = 'H', long, value_name = "HATS", help_heading = WORK)]
    pub hats: Option<String>,
    /// A phrase with which the agent says that all is done
    #[arg(long, value_name = "TEXT", help_heading = WORK)]
    pub completion_promise: Option<String>,
    /// Stop as soon as the agent says that it is done: exit 0 if the checks agree, else 3
    #[arg(long, help_heading = WORK)]
    exit_on_done: bool,

    /// Stop when the run has taken this long: 3600, 90m, 8h
    #[arg(long, value_name = "TIME", help_heading = LIMITS)]
    max_runtime: Option<String>,
    /// Stop when the run has used this many tokens: 500k, 2M
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    max_tokens: Option<String>,
    /// Wait while this share of the subscription's 5-hour or weekly allowance is used
    #[arg(long, value_name = "PERCENT", help_heading = LIMITS)]
    max_usage: Option<String>,
    /// Stop a loop's agent after this long: 900, 15m [default: 15m]
    #[arg(long, value_name = "TIME", help_heading = LIMITS)]
    pub loop_timeout: Option<String>,
    /// Wait once this project has made N calls in 60 minutes [default: 100]
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    max_calls_per_hour: Option<String>,
    /// Wait once this project has used this many tokens in 60 minutes
    #[arg(long, value_name = "N", help_heading = LIMITS)]
    max_tokens_per_hour: Option<String>,

    /// Keep a task open until a test fails without its code and passes with it
    #[arg(long, help_heading = PROOF)]
    require_proof: bool,
    /// Let the tests that are red at the start stay red
    #[arg(long, help_heading = PROOF)]
    allow_known_failures: bool,
    /// Have another agent read the changes before the run completes: codex, claude:opus
    #[arg(long, value_name = "AGENT", help_heading = PROOF)]
    review: Option<String>,

    /// Commit after each loop whose gates pass
    #[arg(long, help_heading = GIT)]
    commit: bool,
    /// Push the branch after each commit
    #[arg(long, help_heading = GIT)]
    push: bool,
    /// Work through the open issues with this label, on GitHub or Gitea; implies --worktree
    #[arg(long, value_name = "LABEL", conflicts_with = "plan", help_heading = GIT)]
    issues: Option<String>,
    /// Push a branch of Ralph's, and open or update one pull request; implies --worktree
    #[arg(long, help_heading = GIT)]
    pr: bool,
    /// Wait for the pull request's checks, and mend those that fail
    #[arg(long, help_heading = GIT)]
    wait_for_checks: bool,

    /// Work on this many stories at once, each in a git worktree
    #[arg(long, value_name = "N", help_heading = PARALLEL)]
    parallel: Option<String>,
    /// Have workers on other machines make the calls, through this Temporal server; see `ralph worker`
    #[arg(long, value_name = "ADDRESS", help_heading = PARALLEL)]
    temporal: Option<String>,

    /// claude, codex, gemini, opencode, acp or custom [default: claude]
    #[arg(long, alias = "backend", value_name = "AGENT", help_heading = AGENT)]
    agent: Option<String>,
    /// Use this agent while the first is at its usage limit: codex, or codex:MODEL
    #[arg(long, value_name = "AGENT", help_heading = AGENT)]
    fallback: Vec<String>,
    /// Also allow these tools: "Bash(docker *),WebFetch"
    #[arg(long, value_name = "LIST", help_heading = AGENT)]
    allowed_tools: Vec<String>,
    /// Let the agent do anything, unchecked. Only for a container or the like
    #[arg(long, alias = "dangerously-skip-permissions", help_heading = AGENT)]
    skip_permissions: bool,

    /// Carry on the last run, even if it was complete or reached a limit
    #[arg(long, alias = "continue", conflicts_with = "new", help_heading = RUN)]
    pub resume: bool,
    /// Begin a new run, whatever became of the last
    #[arg(long, help_heading = RUN)]
    pub new: bool,
    /// Also read this settings file
    #[arg(long, value_name = "FILE", help_heading = RUN)]
    pub config: Option<String>,
    /// Show how the run stands, and exit
    #[arg(long, help_heading = RUN)]
    pub status: bool,
    /// Show a desktop notification when the run waits or ends
    #[arg(long, help_heading = RUN)]
    notify: bool,
    /// Run this command for each event, with the event as JSON on its standard input
    #[arg(long, value_name = "CMD", help_heading = RUN)]
    hook: Option<String>,
    /// Show each of the agent's steps, and the reasons for each decision
    #[arg(short, long, help_heading = RUN)]
    pub verbose: bool,

    /// Go on even when the agent is stuck
    #[arg(long, help_heading = BREAKER)]
    no_circuit_breaker: bool,
    /// When the breaker opens, wait for the cooldown and try again, three times at most
    #[arg(long, help_heading = BREAKER)]
    wait_on_open: bool,
    /// Close the breaker, and exit
    #[arg(long, conflicts_with_all = ["dry_run", "background", "status", "circuit_status"], help_heading = BREAKER)]
    pub reset_circuit: bool,
    /// Show the breaker's state, counts and history, and exit
    #[arg(long, help_heading = BREAKER)]
    pub circuit_status: bool,

    /// This is the process that `--background` started.
    #[arg(long, hide = true)]
    pub detached: bool,

    /// Another tool's flags, which are not acted on.
    #[arg(skip)]
    pub ignored: Vec<String>,
    /// The goal of a new run, in place of PROMPT.md
    #[arg(value_name = "DESCRIPTION")]
    pub description: Vec<String>,
    /// The whole command line, in the standard spelling.
    #[arg(skip)]
    pub typed: Vec<OsString>,
}

impl RunArgs {
    pub fn layer(&self) -> Result<Layer, SettingsError> {
        let text = |given: &Option<String>| given.clone().map(Value::from);
        let list = |given: &[String]| (!given.is_empty()).then(|| Value::from(given));
        let switch = |given: bool, value: bool| given.then_some(Value::Bool(value));
        let description = (!self.description.is_empty()).then(|| self.description.join(" ").into());
        let built_in_hats = if self.hats_file().is_none() { text(&self.hats) } else { None };
        let flags = [
            ("--max-loops", "max_loops", text(&self.max_loops)),
            ("--max-calls-per-hour", "max_calls_per_hour", text(&self.max_calls_per_hour)),
            ("--loop-timeout", "loop_timeout_seconds", text(&self.loop_timeout)),
            ("--max-cost", "max_cost_usd", text(&self.max_cost)),
            ("--max-tokens", "max_tokens", text(&self.max_tokens)),
            ("--max-tokens-per-hour", "max_tokens_per_hour", text(&self.max_tokens_per_hour)),
            ("--review", "review", text(&self.review)),
            ("--max-runtime", "max_runtime_seconds", text(&self.max_runtime)),
            ("--max-usage", "max_usage_percent", text(&self.max_usage)),
            ("--prompt-file", "prompt_file", text(&self.prompt_file)),
            ("--plan", "plan_file", text(&self.plan)),
            ("--gate", "gates", list(&self.gate)),
            ("--require-proof", "require_proof", switch(self.require_proof, true)),
            (
                "--allow-known-failures",
                "allow_known_failures",
                switch(self.allow_known_failures, true),
            ),
            ("--commit", "commit", switch(self.commit, true)),
            ("--worktree", "worktree", switch(self.worktree, true)),
            ("--branch", "worktree_branch", text(&self.branch)),
            ("--goal", "goal", text(&self.goal)),
            ("--hats", "hats", built_in_hats),
            ("--agent", "agent", text(&self.agent)),
            ("--fallback", "fallback", list(&self.fallback)),
            ("--push", "push", switch(self.push, true)),
            ("--issues", "forge.issues", text(&self.issues)),
            ("--pr", "forge.pull_request", switch(self.pr, true)),
            ("--wait-for-checks", "forge.wait_for_checks", switch(self.wait_for_checks, true)),
            ("--temporal", "temporal.address", text(&self.temporal)),
            ("--parallel", "parallel", text(&self.parallel)),
            ("the description", "goal", description),
            ("--completion-promise", "completion_promise", text(&self.completion_promise)),
            ("--exit-on-done", "exit_on_done", switch(self.exit_on_done, true)),
            ("--notify", "notify", switch(self.notify, true)),
            ("--hook", "hook", text(&self.hook)),
            ("--sandbox", "sandbox", text(&self.sandbox)),
            ("--model", "model", text(&self.model)),
            ("--allowed-tools", "allowed_tools", list(&self.allowed_tools)),
            ("--skip-permissions", "skip_permissions", switch(self.skip_permissions, true)),
            (
                "--no-circuit-breaker",
                "circuit_breaker.enabled",
                switch(self.no_circuit_breaker, false),
            ),
            ("--wait-on-open", "circuit_breaker.wait_on_open", switch(self.wait_on_open, true)),
        ];
        let mut layer = Layer::default();
        for (flag, key, value) in flags {
            if let Some(value) = value {
                layer.set(key, &value, Source::Flag(flag.to_owned()))?;
            }
        }
        if !self.ignored.is_empty() {
            layer.warnings.push(format!("Ralph does not act on {}", self.ignored.join(", ")));
        }
        Ok(layer)
    }

    pub fn hats_file(&self) -> Option<&String> {
        self.hats.as_ref().filter(|name| !name.starts_with("builtin:"))
    }

    /// Returns the command line that starts the run again: this one, without its one-off flags.
    pub fn restart_command(&self) -> String {
        let mut words = Vec::new();
        for word in self.typed.iter().map(|word| word.to_string_lossy()) {
            match word.split_once('=') {
                _ if matches!(&*word, "--new" | "--resume" | "--detached") => {}
                Some((flag, value)) if flag.starts_with("--") && !value.starts_with('-') => {
                    words.extend([flag, value].map(text::quote_argument))
                }
                _ => words.push(text::quote_argument(&word)),
            }
        }
        words.join(" ")
    }
}
