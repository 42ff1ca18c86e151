//! What the user should do next, with the exact command.

use crate::engine::breaker::Circuit;
use crate::engine::{Cause, Ending, State};
use crate::host::agent;
use crate::model::text;
use crate::view::status::Phase;

#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize)]
pub struct NextStep {
    pub advice: String,
    pub command: String,
}

impl NextStep {
    /// For what gets passed on to others: the address of a webhook is its password.
    pub fn without_secrets(self) -> Self {
        Self {
            command: text::pattern!(r#"(https?://)[^\s'"]+"#)
                .replace_all(&self.command, "${1}...")
                .into_owned(),
            ..self
        }
    }
}

pub fn next_step(state: &State, phase: Phase, ending: Option<&Ending>) -> NextStep {
    let start = &state.now.start;
    let again = start.again();
    let step = |advice: &str, command: String| NextStep { advice: advice.to_owned(), command };
    let cause = match (phase, ending) {
        (Phase::Idle, _) => return step("start the loop", again.to_owned()),
        (Phase::Paused, _) => return step("go on when you are ready", "ralph resume".to_owned()),
        (Phase::Running | Phase::Waiting, _) => {
            return step("nothing; to end the run after this loop", "ralph stop".to_owned());
        }
        (Phase::Ended(_), ending) => ending.map_or(Cause::Stopped, |ending| ending.cause),
    };
    let login = agent::capabilities(state.now.last_agent.as_deref().unwrap_or_default())
        .map_or("", |it| it.login);
    match cause {
        Cause::Finished if !state.made_progress => {
            step("add tasks to the plan, or say more in the prompt; then", again.to_owned())
        }
        Cause::Finished => step("review what changed", "ralph diff --all".to_owned()),
        Cause::BreakerOpen | Cause::DeadEnd
            if !state.carried.stories.tried.is_empty()
                && state.carried.stories.parked.is_empty()
                && state.breaker.circuit() != Circuit::Open =>
        {
            step("carry on", again.to_owned())
        }
        Cause::BreakerOpen | Cause::DeadEnd if !state.carried.stories.parked.is_empty() => {
            after_parking(state, again)
        }
        Cause::BreakerOpen | Cause::DeadEnd => after_open_breaker(state, again),
        Cause::ClaimWithoutEvidence
            if state.ever_closed.is_empty() && state.plan.tally.required > 0 =>
        {
            step(
                "add tasks for what is missing (or, if nothing is, add --new); then",
                again.to_owned(),
            )
        }
        Cause::ClaimWithoutEvidence if state.ever_closed.is_empty() => {
            step("say more in the prompt about what is missing; then", again.to_owned())
        }
        Cause::ClaimWithoutEvidence => {
            step("untick what is not done (or, if it all is, add --new); then", again.to_owned())
        }
        Cause::TestOnlyLoops => {
            step("make the next task in the plan more concrete; then", again.to_owned())
        }
        Cause::ProviderDown => {
            step("check your network and the provider's status; then", again.to_owned())
        }
        Cause::SignalRefuted | Cause::Stopped => step("carry on", again.to_owned()),
        Cause::MaxLoops => step("carry on with the same run", format!("{again} --resume")),
        Cause::MaxCost => {
            let more = start.limits.cost.unwrap_or_default().dollars() + state.cost.dollars();
            step(
                "carry on with a larger budget",
                format!(
                    "{} --resume --max-cost {}",
                    without(again, "--max-cost"),
                    (more * 100.0).ceil() / 100.0
                ),
            )
        }
        Cause::MaxRuntime => {
            let more = start.limits.runtime_seconds.unwrap_or_default() + state.ran.as_secs() + 1;
            step(
                "carry on with more time",
                format!("{} --resume --max-runtime {more}", without(again, "--max-runtime")),
            )
        }
        Cause::LoggedOut if start.account.contains(" key") && login.starts_with("claude") => {
            step("correct the API key, or unset it to use your login; then", again.to_owned())
        }
        Cause::LoggedOut => step(
            "log in or correct the key, then start again",
            format!("{login}\n  {again}").trim_start().to_owned(),
        ),
        Cause::NoCredit => step("add credit to the account; then", again.to_owned()),
        Cause::CannotRun => {
            step("mend that (`ralph doctor` checks the set-up); then", again.to_owned())
        }
    }
}

/// The command line less a flag and its value.
fn without(command: &str, flag: &str) -> String {
    let with_value = text::pattern!(r" (--[a-z-]+) ('[^']*'|[^ -][^ ]*)");
    with_value
        .replace_all(command, |found: &regex::Captures| {
            if &found[1] == flag { "" } else { &found[0] }.to_owned()
        })
        .into_owned()
}

fn after_parking(state: &State, again: &str) -> NextStep {
    let last = state.carried.stories.parked.last().map(|parked| &*parked.task.id);
    NextStep {
        advice: "mend what parked a story (`ralph report` says why), or make it smaller; then"
            .to_owned(),
        command: format!(
            "ralph retry {}\n  {again}",
            text::quote_argument(last.unwrap_or_default())
        ),
    }
}

fn after_open_breaker(state: &State, again: &str) -> NextStep {
    let reset = if state.breaker.circuit() == Circuit::Open {
        "ralph-loop --reset-circuit\n  "
    } else {
        ""
    };
    let mut rules: Vec<_> = state
        .last_report
        .iter()
        .flat_map(|report| &report.denials)
        .map(|denial| &*denial.rule)
        .filter(|rule| !rule.is_empty())
        .collect();
    rules.sort_unstable();
    rules.dedup();
    let (advice, allow) = match rules.first() {
        Some(_) => (
            "if the agent may do what it was denied",
            format!(" --allowed-tools {}", text::quote_argument(&rules.join(","))),
        ),
        None if !state.plan.dropped.is_empty() => {
            ("put the dropped tasks back (or let them go with --new); then", String::new())
        }
        None => {
            ("read the last loop in logs/, and mend the cause or the plan; then", String::new())
        }
    };
    NextStep { advice: advice.to_owned(), command: format!("{reset}{again}{allow}") }
}
