//! Measures the baseline: at a start, and after the user has changed files.

use super::comparison::{self, Comparison};
use super::gate_run;
use super::trials::Trials;
use crate::engine::{Baseline, Event};
use crate::model::checks::RunStyle;
use crate::model::problem::Problem;
use crate::model::units::ContentId;
use crate::run::executor::untrusted::Finished;
use crate::run::executor::workspace::Workspace;

/// A worker's work is measured from the commit that it builds on.
pub fn current(ws: &Workspace) -> Option<Baseline> {
    let baseline = ws.lane.checks().baseline().clone();
    if ws.worktree.is_none() {
        return baseline;
    }
    Some(Baseline { tree: ContentId(ws.base()), is_borrowed: true, ..baseline.unwrap_or_default() })
}

/// `results` are those of the gates' ordinary run on the latest snapshot.
pub async fn measure(
    ws: &mut Workspace,
    results: &[Finished],
    trials: &mut Trials,
) -> Result<(), Problem> {
    let now = Baseline::of(ws.latest_snapshot(), results.iter().map(|it| &it.result));
    let state = ws.lane.checks().clone();
    let baseline = updated(ws, state.baseline().as_ref(), &now, trials).await?;
    let original = match (state.original(), state.baseline()) {
        (Some(original), Some(last)) if original.tree != last.tree => {
            updated(ws, Some(original), &now, trials).await?
        }
        _ => baseline.clone(),
    };
    ws.record(Event::Measured { baseline: baseline.into(), original: original.into() })
}

/// Returns `old` with the user's changes, and without any that the agent has made since.
async fn updated(
    ws: &mut Workspace,
    old: Option<&Baseline>,
    now: &Baseline,
    trials: &mut Trials,
) -> Result<Baseline, Problem> {
    let changes = old.and_then(|old| ws.snapshots.changes(&old.tree, &now.tree));
    let Some((old, mut by_user)) = old.zip(changes) else { return Ok(now.clone()) };
    by_user.retain(|change| ws.lane.checks().users_files().contains(&change.path));
    let tree = ws.snapshots.with_changes(&old.tree, &by_user)?;
    let by_agent = Comparison::with(ws, Baseline { tree, ..old.clone() }, &trials.outputs);
    let Some(by_agent) = by_agent.filter(|it| !it.paths().is_empty()) else {
        return Ok(now.clone());
    };
    let mut results = Vec::new();
    for result in &now.results {
        let gate = &result.gate;
        let has_named_tests = comparison::has_named_tests(&gate_run::outcome(ws, result));
        let files = comparison::present_check_files(ws, gate, has_named_tests);
        let has_new_checks = by_user.iter().any(|change| files.classify(&change.path).is_some());
        results.push(match old.result(gate) {
            // The agent's code has not been accepted, so what it does to the tests must not count.
            Some(recorded) if !has_new_checks => recorded.clone(),
            _ => match comparison::restoring(&by_agent.changed_checks(ws, gate)?) {
                held_back if held_back.is_empty() => result.clone(),
                held_back => trials.run(ws, gate, &held_back, RunStyle::KeepGoing).await?.result,
            },
        });
    }
    Ok(Baseline { results, ..by_agent.baseline })
}
