//! Finds out what green gates are worth, by running the checks and the code in other combinations.
//!
//! | Checks | Code | Shows |
//! |---|---|---|
//! | As they are | As it is | Whether the gates are green: `ordinary.rs` |
//! | As they were | As it is | Whether the agent has weakened them: `recheck.rs` |
//! | As they are | As it was | Which tests prove the work: `proof.rs` |

mod baseline;
mod comparison;
mod excuses;
pub mod gate_run;
pub mod ordinary;
mod proof;
mod recheck;
mod trials;

use std::collections::BTreeSet;
use std::fmt::Write;

use self::comparison::Comparison;
use self::excuses::Verdict;
use self::recheck::Recheck;
use self::trials::Trials;
use super::untrusted::Finished;
use super::workspace::Workspace;
use crate::engine::{Baseline, DeclaredChange, Proof, UnacceptedWork};
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;

const MAX_TESTS_LISTED: usize = 50;

/// All that follows the gates' ordinary run on one tree.
#[derive(Default)]
pub struct Verifier {
    trials: Trials,
    pub excused: Vec<DeclaredChange>,
    pub disputed: Vec<DeclaredChange>,
}

impl Verifier {
    /// `outputs` are the files that the gates wrote, and that are no work of the agent's.
    pub fn new(outputs: BTreeSet<String>) -> Self {
        Self { trials: Trials::new(outputs), ..Self::default() }
    }

    /// Whether a gate has run since this was last asked, and so may have changed files.
    pub fn take_has_run(&mut self) -> bool {
        std::mem::take(&mut self.trials.has_run)
    }

    pub async fn measure_baseline(
        &mut self,
        ws: &mut Workspace,
        results: &[Finished],
    ) -> Result<(), Problem> {
        baseline::measure(ws, results, &mut self.trials).await
    }

    /// Turns red each green result whose recheck fails. `declared` is what the agent has said since
    /// the baseline. The gates that `needs_original` picks are rechecked against the original too.
    pub async fn recheck(
        &mut self,
        ws: &mut Workspace,
        results: &mut [Finished],
        declared: &[String],
        needs_original: impl Fn(&Gate) -> bool,
    ) -> Result<(), Problem> {
        let Some(baseline) = baseline::current(ws) else { return Ok(()) };
        let original = ws.lane.checks().original().clone().filter(|it| it.tree != baseline.tree);
        self.recheck_against(ws, baseline, results.iter_mut().collect(), declared).await?;
        let are_green = results.iter().all(|finished| finished.result.failure.is_none());
        let wanted: Vec<_> =
            results.iter_mut().filter(|it| needs_original(&it.result.gate)).collect();
        if let Some(original) = original
            && are_green
            && !wanted.is_empty()
        {
            let declared = [ws.lane.checks().accepted_declarations(), declared].concat();
            let shown_before = self.excused.len();
            self.recheck_against(ws, original, wanted, &declared).await?;
            // The user has been shown most of these already.
            for mut change in self.excused.split_off(shown_before) {
                change.tests.retain(|test| {
                    !ws.lane.checks().excused().contains(test)
                        && !self.excused.iter().any(|shown| shown.tests.contains(test))
                });
                if !change.tests.is_empty() {
                    self.excused.push(change);
                }
            }
        }
        Ok(())
    }

    async fn recheck_against(
        &mut self,
        ws: &mut Workspace,
        baseline: Baseline,
        results: Vec<&mut Finished>,
        declared: &[String],
    ) -> Result<(), Problem> {
        let Some(comparison) = self.compare(ws, baseline) else {
            ws.notice_once(
                "the baseline's snapshot is gone, so changes to the checks go unnoticed",
            );
            return Ok(());
        };
        for finished in results {
            let recheck = Recheck::new(ws, &comparison, &mut self.trials, finished);
            let verdict = recheck.run(ws, declared).await?;
            apply(&verdict, finished);
            self.excused.extend(verdict.excused);
            self.disputed.extend(verdict.disputed);
        }
        Ok(())
    }

    /// Returns what each of the green `results` proves of the work since a task last closed.
    pub async fn prove(
        &mut self,
        ws: &mut Workspace,
        results: &[Finished],
        task_gates: &[Gate],
    ) -> Result<Vec<(Gate, Proof)>, Problem> {
        let start = match &ws.worktree {
            Some(_) => baseline::current(ws),
            None => ws.lane.checks().task_start().clone(),
        };
        let mut proofs = Vec::new();
        if let Some(start) = start
            && !results.is_empty()
            && let Some(start) = self.compare(ws, start)
        {
            for Finished { result, .. } in results {
                let is_own = task_gates.contains(&result.gate);
                let proof = proof::by_gate(ws, &start, &mut self.trials, result, is_own).await?;
                proofs.push((result.gate.clone(), proof));
            }
        }
        Ok(proofs)
    }

    /// Leaves out what the gates wrote, and what the user has changed since the baseline was measured.
    fn compare(&self, ws: &mut Workspace, baseline: Baseline) -> Option<Comparison> {
        let left_out = self.trials.outputs.iter().chain(ws.lane.checks().users_files().keys());
        let left_out = left_out.cloned().collect();
        Comparison::with(ws, baseline, &left_out)
    }

    /// Returns what the agent has changed since the baseline.
    pub fn unaccepted_work(&self, ws: &mut Workspace) -> Option<UnacceptedWork> {
        let baseline = baseline::current(ws)?;
        let comparison = self.compare(ws, baseline)?;
        let (before, after) = (comparison.baseline.tree.clone(), ws.latest_snapshot());
        Some(UnacceptedWork { before, after, files: comparison.paths() })
    }
}

/// Makes the result red if the verdict accuses or disputes anything, with words for the agent.
fn apply(verdict: &Verdict, Finished { result, output }: &mut Finished) {
    result.tests.flaky.extend(verdict.flaky.iter().cloned());
    let disputed = verdict.disputed.iter().flat_map(|change| &change.tests);
    let findings: Vec<_> =
        (verdict.accused.failed.iter().map(|test| (test, "its earlier version fails")))
            .chain(
                verdict.accused.missing.iter().map(|test| (test, "ran before, and no longer does")),
            )
            .chain(disputed.map(|test| (test, "was red before the work began, and was changed")))
            .take(MAX_TESTS_LISTED)
            .collect();
    if findings.is_empty() {
        return;
    }
    *output = String::new();
    for (test, what) in &findings {
        let _ = writeln!(output, "FAILED {test} - {what}");
    }
    if findings.len() == MAX_TESTS_LISTED {
        *output += "There may be more. One declaration can name a whole file.\n";
    }
    result.tests.failed = findings.into_iter().map(|(test, _)| test.clone()).collect();
    result.holds_for = None;
    let (how, advice) = match text::list(&verdict.files, 20) {
        none if none.is_empty() => (
            "it exits with 0, but not all its tests ran and passed",
            "Mend the code so that they do".to_owned(),
        ),
        files => (
            "it passes, but the checks as they were do not",
            format!(
                "Ralph ran the code with the earlier version of {files}. Put that back and mend the code"
            ),
        ),
    };
    let or_declare = if verdict.may_declare {
        ", or declare a change of behaviour with CHANGED_CHECK"
    } else {
        ""
    };
    result.failure = Some(how.to_owned());
    result.output = format!("{output}{advice}{or_declare}.\n{}", verdict.output);
}
