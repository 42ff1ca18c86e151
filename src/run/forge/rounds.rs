//! One command may be several starts, since feedback on the pull request gets a start of its own.
//! They share the command's limits.

use serde_json::json;

use crate::engine::{Cause, RunState};
use crate::model::forge;
use crate::model::problem::Problem;
use crate::model::settings::{Settings, Source};
use crate::run::{Continuity, Options};

pub enum NextRound {
    None,
    AtLimit,
    With(Box<Options>),
}

/// `settings` and `state` are those of the start that has just ended.
pub fn next_round(
    options: &Options,
    settings: &Settings,
    state: &RunState,
) -> Result<NextRound, Problem> {
    if state.session().ending().as_ref().is_none_or(|ending| ending.cause != Cause::Feedback) {
        return Ok(NextRound::None);
    }
    let mut left =
        vec![("max_loops", f64::from(settings.max_loops.saturating_sub(state.session().loops())))];
    // After a plan of the user's comes a new run, which would have the whole budget again.
    if !forge::is_the_plan(settings) {
        let spend = state.spend();
        left.extend(
            settings.max_cost.map(|max| ("max_cost_usd", max.minus(spend.budget_used()).dollars())),
        );
        left.extend(
            settings
                .max_tokens
                .map(|max| ("max_tokens", max.saturating_sub(spend.tokens().counted()) as f64)),
        );
        left.extend(
            settings.max_runtime.map(|max| {
                ("max_runtime_seconds", max.saturating_sub(state.ran()).as_secs() as f64)
            }),
        );
    }
    let mut next = Options { continuity: Continuity::Usual, ..options.clone() };
    for (key, value) in left {
        if value <= 0.0 {
            return Ok(NextRound::AtLimit);
        }
        next.overrides.flags.set(
            key,
            &json!(value),
            Source::Flag("what the last start left".to_owned()),
        )?;
    }
    Ok(NextRound::With(Box::new(next)))
}
