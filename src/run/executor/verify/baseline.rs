//! Measures the baseline: at a start, and after the user has changed files.

use super::comparison::{self, Comparison};
use super::gate_run;
use super::trials::Trials;
use crate::engine::{Baseline, Event, GateResult};
use crate::model::analysis::progress::Change;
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
    Some(Baseline {
        tree: ContentId(ws.base()),
        was_measured_elsewhere: true,
        ..baseline.unwrap_or_default()
    })
}

/// `results` are those of the gates' ordinary run on the latest snapshot.
pub async fn measure(
    ws: &mut Workspace,
    results: &[Finished],
    trials: &mut Trials,
) -> Result<(), Problem> {
    let now = Baseline::of(ws.latest_snapshot(), results.iter().map(|it| &it.result));
    let state = ws.lane.checks().clone();
    let baseline =
        updated(ws, state.baseline().as_ref(), &now, trials, Measuring::Baseline).await?;
    let original = match (state.original(), state.baseline()) {
        (Some(original), Some(last)) if original.tree != last.tree => {
            updated(ws, Some(original), &now, trials, Measuring::Original).await?
        }
        _ => baseline.clone(),
    };
    ws.record(Event::Measured { baseline: baseline.into(), original: original.into() })
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Measuring {
    /// The agent's code since then has not been accepted, so what it does to the tests must not count.
    Baseline,
    /// The user's changes may build on the agent's code since then, so only its checks are held back.
    Original,
}

/// Returns `old` with the user's changes, and without any that the agent has made since.
async fn updated(
    ws: &mut Workspace,
    old: Option<&Baseline>,
    now: &Baseline,
    trials: &mut Trials,
    measuring: Measuring,
) -> Result<Baseline, Problem> {
    let changes = old.and_then(|old| ws.snapshots.changes(&old.tree, &now.tree));
    let Some((old, changes)) = old.zip(changes) else { return Ok(now.clone()) };
    let by_user = users_changes(ws, changes)?;
    let tree = ws.snapshots.with_changes(&old.tree, &by_user)?;
    let by_agent = Comparison::with(ws, Baseline { tree, ..old.clone() }, &trials.outputs);
    let Some(by_agent) = by_agent.filter(|it| !it.paths().is_empty()) else {
        return Ok(now.clone());
    };
    let mut results = Vec::new();
    for result in &now.results {
        let (gate, recorded) = (&result.gate, old.result(&result.gate));
        let files = comparison::present_check_files(ws, gate, Some(&gate_run::outcome(ws, result)));
        let is_affected =
            |it: &Change| measuring == Measuring::Baseline || files.classify(&it.path).is_some();
        if let Some(recorded) = recorded
            && !by_user.iter().any(is_affected)
        {
            results.push(recorded.clone());
            continue;
        }
        let held_back = match measuring {
            Measuring::Baseline => by_agent.everything(ws),
            Measuring::Original => comparison::restoring(&by_agent.changed_checks(ws, gate)?),
        };
        let mut measured = result.clone();
        if !held_back.is_empty() {
            measured = trials.run(ws, gate, &held_back, RunStyle::KeepGoing).await?.result;
        }
        // The user's change may not even build without the agent's.
        let has_lost_its_tests =
            |it: &&GateResult| it.tests.list.is_some() && measured.tests.list.is_none();
        results.push(recorded.filter(has_lost_its_tests).cloned().unwrap_or(measured));
    }
    Ok(Baseline { results, ..by_agent.baseline })
}

/// Keeps the user's part of `changes`. In a file that the agent had changed too, that is the user's
/// edit alone, unless the two overlap.
fn users_changes(ws: &Workspace, changes: Vec<Change>) -> Result<Vec<Change>, Problem> {
    let mut by_user = Vec::new();
    for mut change in changes {
        let Some(by_agent) = ws.lane.checks().users_files().get(&change.path) else { continue };
        if *by_agent != change.old
            && let (Some(git), Some(before), Some(after), Some(old)) =
                (ws.snapshots.by_git(), by_agent, &change.new, &change.old)
            && let Some(merged) = git.merge(before, after, old)?
        {
            change.new = Some(merged);
        }
        by_user.push(change);
    }
    Ok(by_user)
}
