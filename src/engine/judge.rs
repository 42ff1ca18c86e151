//! Turns what was measured after a call into the record of what the call came to.

use super::breaker::Evidence;
use super::{PlanView, Settlement, State, Verdict};
use crate::analysis::call::{CallOutcome, CallReport};
use crate::analysis::error::Signature;
use crate::analysis::progress::Work;
use crate::analysis::test_files::is_about_tests;
use crate::plan::{self, Plan};
use crate::settings::Settings;
use crate::units::ContentId;

pub struct Observation<'a> {
    pub report: &'a CallReport,
    pub work: Work,
    pub tree: ContentId,
    pub plan_before: &'a Plan,
    pub plan_after: &'a Plan,
    pub plan_copy: Option<ContentId>,
}

/// Call this after the loop's gates have run, if they run.
pub fn settle(state: &State, settings: &Settings, seen: Observation) -> Settlement {
    let Observation { report, work, plan_before, plan_after, .. } = seen;
    let change = plan::compare(plan_before, plan_after);
    let worked = work.progress || state.unfinished_progress;

    // Ticks use up the allowance too: finishing one task does not license deleting another.
    let finished = if worked && !report.claim.blocked {
        report.claim.tasks_completed.unwrap_or(1).max(1) as usize
    } else {
        0
    };
    let may_delete = finished.saturating_sub(change.ticked.len()).min(change.deleted.len());
    let (deleted_as_finished, vanished) = change.deleted.split_at(may_delete);
    let closed = [&change.ticked, deleted_as_finished].concat();
    let newly_dropped = [vanished, &change.made_optional].concat();
    let mut dropped = plan::still_missing(&state.plan.dropped, plan_after, plan_before);
    dropped.extend(newly_dropped.iter().cloned());

    let verdict = report.outcome.is_loop().then(|| {
        let assigned = state.assignment().and_then(|it| plan_before.find(it.tasks.first()?));
        let next_task = assigned.or_else(|| plan_before.open().next());
        // How often it had been closed before. Tasks of one title each get their turn.
        let earlier = |title: &String| {
            let twins =
                || plan_before.tasks.iter().filter(|task| task.title == *title).count().max(1);
            state.ever_closed.get(title).map_or(0, |times| times / twins())
        };
        let evidence = Evidence {
            work: &work,
            // A task may be reopened and closed again, but flipping one box for ever is being stuck.
            closed_a_task: closed.iter().any(|title| earlier(title) < 2),
            closed_for_the_first_time: closed.iter().any(|title| earlier(title) == 0),
            had_open_tasks: next_task.is_some() || !state.plan.dropped.is_empty(),
            blocked: report.claim.blocked || !report.denials.is_empty(),
            error: error_of(state, report),
            output_tokens: report.output_tokens,
        };
        let test_only = work.only_tests
            && closed.is_empty()
            && !next_task.is_some_and(|task| is_about_tests(&task.title));
        Verdict {
            breaker: state.breaker.read(evidence, &settings.circuit_breaker),
            test_only_loops: if test_only { state.test_only_loops + 1 } else { 0 },
            done_signals: if report.claim.says_done() && assigned.is_none() {
                state.done_signals + 1
            } else {
                0
            },
        }
    });
    Settlement {
        tree: seen.tree,
        plan: PlanView::of(plan_after, seen.plan_copy, dropped),
        closed_without_change: !closed.is_empty() && !worked,
        closed,
        deleted: deleted_as_finished.to_vec(),
        newly_dropped,
        made_optional: change.made_optional,
        work,
        verdict,
        ..Settlement::default()
    }
}

impl PlanView {
    pub fn of(plan: &Plan, copy: Option<ContentId>, dropped: Vec<String>) -> Self {
        Self {
            copy,
            tally: plan.tally(),
            next: plan.next().map(|task| task.title.clone()),
            dropped,
        }
    }
}

pub(super) fn error_of(state: &State, report: &CallReport) -> Option<Signature> {
    state.gates.as_ref().and_then(|run| run.error.clone()).or_else(|| match &report.outcome {
        CallOutcome::Failed(message) => Some(Signature::of("the agent", message)),
        CallOutcome::TimedOut => Some(Signature::of("the agent", "the agent timed out")),
        _ => report.failed_tool.as_ref().map(|output| Signature::of("a tool", output)),
    })
}
