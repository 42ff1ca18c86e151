//! What the user should do next, with the exact command.

use crate::engine::breaker::Circuit;
use crate::engine::{Cause, Ending, Parked, Question, RunState};
use crate::host::agent;
use crate::model::text;
use crate::view::status::RunPhase;

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct NextStep {
    pub advice: String,
    pub command: String,
}

impl NextStep {
    fn new(advice: &str, command: impl Into<String>) -> Self {
        Self { advice: advice.to_owned(), command: command.into() }
    }

    /// Hides the URLs in the command, for text that may be shared. A webhook's URL is its password.
    pub fn without_secrets(self) -> Self {
        let url = text::pattern!(r#"(https?://)[^\s'"]+"#);
        Self::new(&self.advice, url.replace_all(&self.command, "${1}..."))
    }
}

pub fn next_step(state: &RunState, phase: RunPhase, ending: Option<&Ending>) -> NextStep {
    let start = state.start();
    let again = start.restart_command();
    let then_start = |advice| NextStep::new(advice, again);
    let cause = match phase {
        RunPhase::Idle => return then_start("start the loop"),
        RunPhase::Paused => return NextStep::new("go on when you are ready", "ralph resume"),
        RunPhase::Running | RunPhase::Waiting => {
            return NextStep::new("nothing; to end the run after this loop", "ralph stop");
        }
        RunPhase::Ended(_) => ending.map_or(Cause::Stopped, |ending| ending.cause),
    };
    let login = agent::capabilities(state.session().last_agent().as_deref().unwrap_or_default())
        .map_or("", |capabilities| capabilities.login);
    let is_from_a_forge = start.plan_file.as_deref() == Some(crate::model::forge::PLAN);
    match cause {
        Cause::Finished if start.pull_request => {
            then_start("review the pull request; for new issues and review comments")
        }
        Cause::Finished if is_from_a_forge && !state.progress().any_made() => {
            then_start("label more issues; then")
        }
        Cause::ClaimWithoutEvidence if is_from_a_forge => NextStep::new(
            "read why the agent changed nothing. `ralph revert ID` has it try a story again",
            "ralph report",
        ),
        Cause::Question
            if is_from_a_forge && state.questions().open().all(|it| it.dispute().is_none()) =>
        {
            then_start("answer or settle that on the forge; then")
        }
        Cause::Finished if !state.progress().any_made() => {
            then_start("add tasks to the plan, or say more in the prompt; then")
        }
        Cause::Finished => NextStep::new("review what changed", "ralph diff --all"),
        Cause::BreakerOpen | Cause::DeadEnd => after_halt(state, again),
        Cause::Question => match state.questions().open().next() {
            Some(question) => NextStep::new(
                if question.dispute().is_some() {
                    "read the change in `ralph report`, and accept it (or use --reject); then start again"
                } else {
                    "answer the question; then start again"
                },
                format!("{}\n  {again}", answer_command(question)),
            ),
            None => then_start("carry on"),
        },
        Cause::ClaimWithoutEvidence => then_start(if !state.progress().times_closed().is_empty() {
            "untick what is not done (or, if it all is, add --new); then"
        } else if state.plan().tally.required > 0 {
            "add tasks for what is missing (or, if nothing is, add --new); then"
        } else {
            "say more in the prompt about what is missing; then"
        }),
        Cause::TestOnlyLoops => then_start("make the next task in the plan more concrete; then"),
        Cause::ProviderDown => then_start("check your network and the provider's status; then"),
        Cause::Feedback => then_start("have the agent work on that"),
        Cause::ForgeUnfinished => {
            then_start("once that is put right, finish the job, which repeats no call")
        }
        Cause::SignalRefuted | Cause::Stopped => then_start("carry on"),
        Cause::MaxLoops => NextStep::new("carry on with the same run", format!("{again} --resume")),
        Cause::MaxCost => {
            let dollars =
                start.limits.cost.unwrap_or_default().dollars() + state.spend().cost().dollars();
            let command = resume_with(again, "--max-cost", (dollars * 100.0).ceil() / 100.0);
            NextStep::new("carry on with a larger budget", command)
        }
        Cause::MaxTokens => {
            let tokens = start
                .limits
                .tokens
                .unwrap_or_default()
                .saturating_add(state.spend().tokens().counted());
            NextStep::new("carry on with more tokens", resume_with(again, "--max-tokens", tokens))
        }
        Cause::MaxRuntime => {
            let seconds =
                start.limits.runtime_seconds.unwrap_or_default() + state.ran().as_secs() + 1;
            NextStep::new("carry on with more time", resume_with(again, "--max-runtime", seconds))
        }
        Cause::LoggedOut if start.account.contains(" key") && login.starts_with("claude") => {
            then_start("correct the API key, or unset it to use your login; then")
        }
        Cause::LoggedOut => NextStep::new(
            "log in or correct the key, then start again",
            format!("{login}\n  {again}").trim_start(),
        ),
        Cause::NoCredit => then_start("add credit to the account; then"),
        Cause::Bug => then_start("report this bug in Ralph, and try again"),
        Cause::CannotRun => then_start("mend that (`ralph doctor` checks the set-up); then"),
    }
}

/// The line of settings that would allow a refused `name:port`.
pub fn setting_to_allow(host: &str) -> String {
    let name = host.strip_suffix(":443").or(host.strip_suffix(":80"));
    // A name with no port allows every port, which is too much for an address.
    let is_address = |name: &&str| {
        *name == "localhost" || !name.contains(char::is_alphabetic) || name.starts_with('[')
    };
    format!(
        r#""sandbox": {{"hosts": ["{}"]}}"#,
        name.filter(|name| !is_address(name)).unwrap_or(host)
    )
}

pub fn refused_host(host: &str) -> String {
    format!(
        "the sandbox refused {host}. To allow it, add it to the hosts in your settings: {}",
        setting_to_allow(host)
    )
}

pub fn answer_command(question: &Question) -> String {
    let answer = if question.dispute().is_some() { "--accept" } else { "\"your answer\"" };
    format!("ralph answer {} {answer}", question.id)
}

/// Returns `command` with `--resume`, and with `flag` set to `value` in place of any earlier value.
fn resume_with(command: &str, flag: &str, value: impl std::fmt::Display) -> String {
    let any_flag = text::pattern!(r" (--[a-z-]+) ('[^']*'|[^ -][^ ]*)");
    let rest = any_flag.replace_all(command, |found: &regex::Captures| {
        if &found[1] == flag { "" } else { &found[0] }.to_owned()
    });
    format!("{rest} --resume {flag} {value}")
}

/// The advice after the breaker opened, or after the run had nothing left that it could work on.
fn after_halt(state: &RunState, again: &str) -> NextStep {
    let is_stuck =
        |parked: &&Parked| !state.questions().waiting_tasks().any(|it| *it == parked.task);
    if let Some(parked) = state.backlog().parked().iter().rfind(is_stuck) {
        return NextStep::new(
            "mend what parked a story (`ralph report` says why), or make it smaller; then",
            format!("ralph retry {}\n  {again}", text::quote_argument(&parked.task.id)),
        );
    }
    let is_open = state.checkout().breaker().circuit() == Circuit::Open;
    if !is_open && !state.backlog().tried().is_empty() {
        return NextStep::new("carry on", again);
    }
    let reset = if is_open { "ralph-loop --reset-circuit\n  " } else { "" };
    let command = format!("{reset}{again}");
    let denials = state.checkout().recent().last_report().iter().flat_map(|report| &report.denials);
    let mut rules: Vec<_> =
        denials.map(|denial| &*denial.rule).filter(|rule| !rule.is_empty()).collect();
    rules.sort_unstable();
    rules.dedup();
    if !rules.is_empty() {
        let command =
            format!("{command} --allowed-tools {}", text::quote_argument(&rules.join(",")));
        NextStep::new("if the agent may do what it was denied", command)
    } else if !state.plan().dropped.is_empty() {
        NextStep::new("put the dropped tasks back (or let them go with --new); then", command)
    } else {
        NextStep::new(
            "read the last call with `ralph log`, and mend the cause or the plan; then",
            command,
        )
    }
}
