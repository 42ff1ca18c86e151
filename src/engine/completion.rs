//! Exit detection: vetoes first, then a confidence from named signals.
//!
//! The weights are such that a finished plan, repeated signals or the user's promise each reach the
//! threshold alone, and all the weaker signals together do not.

use serde::{Deserialize, Serialize};

use super::State;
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

pub fn assess(state: &State, settings: &Settings) -> Confidence {
    // Under hats, only the hat whose topic it is can say that all is done.
    let last = state.last_word.as_ref().filter(|_| settings.hats.is_empty());
    let claim = last.map(|word| &word.claim);
    let says_done = claim.is_some_and(|claim| claim.says_done());
    let repeated =
        says_done && state.done_signals >= settings.exit_detection.consecutive_done_signals;
    // Where Ralph picks the work, the plan says whether there is more.
    let still_working = !(state.picks() && state.plan_finished())
        && last.is_some_and(|word| word.claim.exit_signal == Some(false) && word.progress);
    let green = state.gates.as_ref().is_some_and(|run| !run.results.is_empty() && !run.is_red());
    let signals = [
        ("plan finished", 60, state.plan_finished()),
        ("the hats are done", 60, state.carried.relay.complete),
        ("gates green", 10, green),
        ("exit signal", 25, says_done),
        ("signal repeated", 35, repeated),
        (
            "your promise",
            35,
            says_done && claim.is_some_and(|claim| claim.promise == Some(Promise::Users)),
        ),
        ("closing words", 5, claim.is_some_and(|claim| claim.closing_words)),
        ("still working (EXIT_SIGNAL: false)", -50, still_working),
    ];
    let parts: Vec<_> = signals
        .into_iter()
        .filter(|signal| signal.2)
        .map(|(name, points, _)| Part { name: name.to_owned(), points })
        .collect();
    Confidence {
        score: parts.iter().map(|part| part.points).sum::<i32>().clamp(0, 100),
        parts,
        vetoes: [vetoes(state), state.carried.relay.vetoes(settings)].concat(),
    }
}

fn vetoes(state: &State) -> Vec<String> {
    let (open, dropped) = (state.plan.tally.open, state.plan.dropped.len());
    let mut vetoes = Vec::new();
    vetoes.extend((open > 0).then(|| format!("{} open", text::count(open, "task"))));
    vetoes.extend((dropped > 0).then(|| format!("{} dropped", text::count(dropped, "task"))));
    vetoes.extend(
        state
            .gates
            .iter()
            .flat_map(|run| run.failures())
            .map(|red| format!("gate red: {}", red.gate.name)),
    );
    vetoes
}
