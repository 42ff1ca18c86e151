//! A gate's ordinary run: on the files as the agent left them.

use super::{comparison, gate_run};
use crate::host::project::stack;
use crate::model::checks::{GateOutcome, Part, RunStyle, TestStatus, short_name};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;
use crate::run::executor::untrusted::Finished;
use crate::run::executor::workspace::Workspace;

const MAX_KNOWN_FAILURES_LISTED: usize = 200;

/// Runs the gate, and once more if a test fails that passed at the baseline. Returns `None` if it
/// was cut short.
pub async fn run(
    ws: &Workspace,
    gate: &Gate,
    style: RunStyle,
) -> Result<Option<Finished>, Problem> {
    let usual = stack::gate_program(gate, &ws.project.root, &ws.settings);
    let mut finished = gate_run::run(ws, gate, &usual, style).await?;
    let mut suspects =
        finished.as_ref().map(|it| it.result.tests.failed.clone()).unwrap_or_default();
    if !suspects.is_empty() {
        let before = at_baseline(ws, gate);
        suspects.retain(|test| {
            before.as_ref().and_then(|it| it.status(test)) == Some(TestStatus::Passed)
        });
    }
    if !suspects.is_empty() {
        finished = gate_run::run(ws, gate, &usual, style).await?;
    }
    if let Some(Finished { result, .. }) = &mut finished {
        if !suspects.is_empty() {
            let second = gate_run::outcome(ws, result);
            suspects.retain(|test| second.status(test) == Some(TestStatus::Passed));
            result.tests.flaky = suspects;
        }
        if !gate.paths.is_empty() {
            result.holds_for = Some(ws.latest_snapshot());
        }
    }
    Ok(finished)
}

/// Returns the last result of a gate with `paths`, if none of those files and none of its
/// check files has changed since.
pub fn standing_result(ws: &mut Workspace, gate: &Gate) -> Option<Finished> {
    let last = ws.lane.gates().last().into_iter().flat_map(|run| &run.results);
    let baseline = ws.lane.checks().baseline().iter().flat_map(|baseline| &baseline.results);
    let mut result = last.chain(baseline).find(|result| result.gate == *gate)?.clone();
    let changes = ws.snapshots.changes(result.holds_for.as_ref()?, &ws.latest_snapshot())?;
    let watched = text::path_matcher(&gate.paths).ok()?;
    let checks = comparison::present_check_files(ws, gate, None);
    let is_watched = |path: &String| {
        let is_a_check = checks.classify(path).is_some_and(|(_, part)| part == Part::Whole);
        (is_a_check || watched.matched_path_or_any_parents(path, false).is_ignore())
            && !ws.known().gate_outputs().contains(path)
    };
    if changes.iter().any(|change| is_watched(&change.path)) {
        return None;
    }
    result.tests.flaky.clear();
    Some(Finished { output: result.output.clone(), result })
}

/// Makes a red result green if all that failed may stay red: what was red at the baseline, under
/// `allow_known_failures`, and the tests that a question is about.
pub fn tolerate_known_failures(ws: &Workspace, Finished { result, output }: &mut Finished) {
    let has_exited = result.failure.as_ref().is_some_and(|how| how.starts_with("exit code"));
    if !has_exited || !may_have_known_failures(ws) {
        return;
    }
    let Some(before) = at_baseline(ws, &result.gate) else { return };
    let now = gate_run::outcome(ws, result);
    let (mut failures, known) = (now.failures(), before.failures());
    let may_stay_red = |test: &String| {
        let is_disputed =
            ws.context.questions.disputed_tests().any(|it| it == test) && *test != result.gate.name;
        let has_moved =
            |old: &String| now.status(old).is_none() && short_name(old) == short_name(test);
        let is_known =
            known.contains(test) || (before.status(test).is_none() && known.iter().any(has_moved));
        is_known && (ws.settings.allow_known_failures || is_disputed)
    };
    result.tests.failed.retain(|test| !may_stay_red(test));
    if failures.iter().all(may_stay_red) && !now.has_new_failure(&before) {
        failures.truncate(MAX_KNOWN_FAILURES_LISTED);
        result.tests.known_failures = failures;
        result.failure = None;
        result.output.clear();
        output.clear();
    }
}

pub fn may_have_known_failures(ws: &Workspace) -> bool {
    ws.settings.allow_known_failures || ws.context.questions.disputed_tests().next().is_some()
}

fn at_baseline(ws: &Workspace, gate: &Gate) -> Option<GateOutcome> {
    let result = ws.lane.checks().baseline().as_ref()?.result(gate)?;
    Some(gate_run::outcome(ws, result))
}
