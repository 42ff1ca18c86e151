//! Finds the tests that fail without a task's code, and pass with it.

use std::collections::HashSet;

use super::comparison::{self, Comparison};
use super::gate_run;
use super::trials::Trials;
use crate::engine::{GateResult, Proof};
use crate::host::project::check_files::read_source;
use crate::model::checks::{GateOutcome, RunStyle, TestStatus, is_in_source, short_name};
use crate::model::problem::Problem;
use crate::run::executor::workspace::Workspace;

/// Returns what one green gate proves of the work since `start`, as a proof of no task yet.
pub async fn by_gate(
    ws: &mut Workspace,
    start: &Comparison,
    trials: &mut Trials,
    result: &GateResult,
    is_a_tasks_own: bool,
) -> Result<Proof, Problem> {
    let (gate, now) = (&result.gate, gate_run::outcome(ws, result));
    let recorded = start.recorded(ws, gate);
    let files = comparison::present_check_files(ws, gate, Some(&now));
    let may_run = ws.settings.recheck || ws.settings.require_proof;
    let is_unknown = is_a_tasks_own || (recorded.is_none() && files.runs_tests());
    let mut without_code = recorded.clone();
    if is_unknown || start.touches(&files) {
        let (old_code, checks_have_changed) = start.old_code(ws, &files)?;
        if is_unknown || checks_have_changed {
            let is_worth_a_run = is_a_tasks_own || files.runs_tests();
            if old_code.is_empty() || !may_run || !is_worth_a_run {
                // Without a run, a test that the agent has rewritten would pass for proof.
                return Ok(Proof::default());
            }
            let style = if checks_have_changed { RunStyle::TestsOnly } else { RunStyle::KeepGoing };
            let finished = trials.run(ws, gate, &old_code, style).await?;
            without_code = Some(gate_run::outcome(ws, &finished.result));
        }
    }
    let Some(without_code) = without_code else { return Ok(Proof::default()) };
    let failed_as_a_whole = !without_code.exited_with_zero && now.exited_with_zero;
    let whole = |is_weak| Proof { tests: vec![gate.name.clone()], is_weak, ..Proof::default() };
    if !now.has_named_tests() {
        return Ok(if failed_as_a_whole && now.named().is_none() {
            whole(false)
        } else {
            Proof::default()
        });
    }
    let is_added = added_tests(ws, start, recorded.as_ref(), &now);
    // The test did not build, or it stands in a file of code that the task added.
    let is_absent_for_a_reason = !without_code.exited_with_zero || without_code.named().is_some();
    let mut proof = Proof::default();
    for test in now.with_status(|status| status == TestStatus::Passed) {
        match without_code.status(test) {
            Some(TestStatus::Failed) => proof.tests.push(test.clone()),
            None if is_absent_for_a_reason && is_added(test) => {
                proof.tests.push(test.clone());
                proof.is_weak = true;
            }
            _ => {}
        }
    }
    // The user's own tests did not build before the task, and none of them has a name from then.
    let did_not_build =
        recorded.as_ref().is_some_and(|it| it.named().is_none() && !it.exited_with_zero);
    Ok(if proof.tests.is_empty() && failed_as_a_whole && did_not_build {
        whole(true)
    } else {
        proof
    })
}

/// Returns a function that says whether a test did not pass at the start, or was not there.
fn added_tests(
    ws: &Workspace,
    start: &Comparison,
    recorded: Option<&GateOutcome>,
    now: &GateOutcome,
) -> impl Fn(&str) -> bool {
    let named = recorded.and_then(GateOutcome::named).cloned();
    // A test that has only moved to another module keeps its own name.
    let passed = recorded.into_iter().flat_map(|it| it.with_status(|it| it == TestStatus::Passed));
    let gone = passed.filter(|test| now.status(test).is_none());
    let gone: HashSet<_> = gone.map(|test| short_name(test).to_owned()).collect();
    let mut sources = [String::new(), String::new()];
    if named.is_none() {
        for path in start.paths() {
            sources[0].extend(start.old_text(ws, &path));
            sources[1].extend(read_source(&ws.project.root, &path));
        }
    }
    move |test| match &named {
        Some(tests) => match tests.get(test) {
            Some(status) => *status == TestStatus::Failed,
            None => !gone.contains(short_name(test)),
        },
        None => is_in_source(test, &sources[1]) && !is_in_source(test, &sources[0]),
    }
}
