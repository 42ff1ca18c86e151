//! Exit detection: vetoes first, then a confidence score from named signals.
//!
//! The weights are such that a finished plan, repeated signals or the user's promise each reach the
//! threshold alone, and all the weaker signals together do not.

use serde::{Deserialize, Serialize};

use super::RunState;
use crate::model::analysis::claim::Promise;
use crate::model::settings::Settings;
use crate::model::text;

pub const THRESHOLD: i32 = 60;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Confidence {
    /// From 0 to 100.
    pub score: i32,
    pub parts: Vec<Part>,
    /// What rules completion out, whatever the score.
    pub vetoes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Part {
    pub name: String,
    pub points: i32,
}

pub fn assess(state: &RunState, settings: &Settings) -> Confidence {
    let (lane, recent) = (state.checkout(), state.checkout().recent());
    // Under hats, only the hat that may publish the completion can say that all is done.
    let claim = if settings.hats.is_empty() { recent.claim() } else { None };
    let says_done = claim.is_some_and(|claim| claim.says_done());
    let repeated =
        says_done && recent.done_signals() >= settings.exit_detection.consecutive_done_signals;
    // With stories, the plan alone says whether there is more work.
    let still_working = !(state.start().stories && state.plan_finished())
        && claim.is_some_and(|claim| claim.exit_signal == Some(false))
        && recent.last_made_progress();
    let green = lane.gates().last().is_some_and(|run| run.colour() == "green");
    let is_users_promise = claim.is_some_and(|claim| claim.promise == Some(Promise::Users));
    let signals = [
        ("plan finished", 60, state.plan_finished()),
        ("the hats are done", 60, lane.hats().is_complete()),
        ("gates green", 10, green),
        ("exit signal", 25, says_done),
        ("signal repeated", 35, repeated),
        ("your promise", 35, says_done && is_users_promise),
        ("closing words", 5, claim.is_some_and(|claim| claim.closing_words)),
        ("still working (EXIT_SIGNAL: false)", -50, still_working),
    ];
    let present = signals.into_iter().filter(|signal| signal.2);
    let parts: Vec<_> =
        present.map(|(name, points, _)| Part { name: name.into(), points }).collect();
    let score = parts.iter().map(|part| part.points).sum::<i32>().clamp(0, 100);
    Confidence { score, parts, vetoes: [vetoes(state), lane.hats().vetoes(settings)].concat() }
}

fn vetoes(state: &RunState) -> Vec<String> {
    let mut vetoes = Vec::new();
    for (tasks, what) in
        [(state.plan().tally.open, "open"), (state.plan().dropped.len(), "dropped")]
    {
        if tasks > 0 {
            vetoes.push(format!("{} {what}", text::count(tasks, "task")));
        }
    }
    for question in state.questions().all() {
        vetoes.push(unsettled(&question.id));
    }
    vetoes.extend(
        state.checkout().gates().failures().map(|red| format!("gate red: {}", red.gate.name)),
    );
    vetoes
}

/// The reason that is recorded for a complete run.
pub(super) fn reason(state: &RunState) -> String {
    let done = match (state.plan_finished(), state.checkout().hats().is_complete()) {
        (true, _) if state.loops() == 0 && !state.progress().any_made() => {
            "every required task was already done"
        }
        (true, true) => "every required task is done, the hats agree",
        (true, false) => "every required task is done",
        (false, true) => "the hats have declared the work complete",
        _ if state.plan().tally.required > 0 => "no task is open, and the agent signalled done",
        _ => "there is no task list, and the agent signalled done",
    };
    let results = state.checkout().gates().last().into_iter().flat_map(|run| &run.results);
    let known = results.clone().flat_map(|result| &result.tests.known_failures);
    let exception = match text::list(known, 3) {
        known if known.is_empty() => known,
        known => format!(", apart from what was red at the start: {known}"),
    };
    let passed_over = match state.plan().passed_over {
        0 => String::new(),
        lines => format!(
            ". {} of the plan with an open box did not count as work (see `ralph tasks`)",
            text::count(lines, "line")
        ),
    };
    match results.filter(|result| !result.is_commit()).count() {
        0 => format!("{done}. Nothing was tested: there are no gates{passed_over}"),
        gates => {
            format!("{done}, and {} passed{exception}{passed_over}", text::count(gates, "gate"))
        }
    }
}

/// The veto for an open question.
pub fn unsettled(question: &str) -> String {
    format!("question {question} is not settled")
}
