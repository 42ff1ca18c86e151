//! Turns what was measured after a call into the record of what the call came to.

use super::breaker::Evidence;
use super::{LoopResult, PlanView, State, Turn, Verdict, hats};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::Work;
use crate::model::analysis::test_files::is_about_tests;
use crate::model::plan::{self, Plan};
use crate::model::settings::Settings;
use crate::model::units::ContentId;

pub struct Observation<'a> {
    pub report: &'a CallReport,
    pub work: Work,
    pub tree: ContentId,
    pub plan_before: &'a Plan,
    pub plan_after: &'a Plan,
    pub plan_copy: Option<ContentId>,
    /// Under hats: what the call asks for, and whether it changed a file.
    pub turn: Option<Turn>,
    pub changed_files: bool,
}

/// Call this after the loop's gates have run, if they run.
pub fn settle(state: &State, settings: &Settings, seen: Observation) -> LoopResult {
    let Observation { report, work, plan_before, plan_after, .. } = seen;
    let change = plan::compare(plan_before, plan_after);
    let worked = work.progress || state.unfinished_progress;

    // A deleted task is finished only if the status block counts it.
    // Ticks use up the allowance too: finishing one task does not license deleting another.
    let finished = if worked && !report.claim.blocked {
        report.claim.tasks_completed.unwrap_or(0) as usize
    } else {
        0
    };
    let may_delete = finished.saturating_sub(change.ticked.len()).min(change.deleted.len());
    let (deleted_as_finished, vanished) = change.deleted.split_at(may_delete);
    let closed = [&change.ticked, deleted_as_finished].concat();
    let newly_dropped = [vanished, &change.made_optional].concat();
    let mut dropped = plan::still_missing(&state.plan.dropped, plan_after, plan_before);
    dropped.extend(newly_dropped.iter().cloned());

    let open =
        if state.assignment().is_some() { 0 } else { plan_after.tally().open + dropped.len() };
    let turn = seen.turn.map(|turn| state.decided_turn(settings, turn, seen.changed_files, open));
    let verdict = report.outcome.is_loop().then(|| {
        let assigned = state.assignment().and_then(|it| plan_before.find(it.tasks.first()?));
        let next_task = assigned.or_else(|| plan_before.open().next());
        // How often it had been closed before. Tasks of one title each get their turn.
        let earlier = |title: &String| {
            let twins =
                || plan_before.tasks.iter().filter(|task| task.title == *title).count().max(1);
            state.ever_closed.get(title).map_or(0, |times| times / twins())
        };
        let has_tasks = next_task.is_some() || !state.plan.dropped.is_empty();
        let (relay, accepted) = (
            &state.carried.relay,
            turn.as_ref()
                .filter(|turn| turn.refusal.is_none())
                .and_then(|turn| turn.event.as_ref()),
        );
        let evidence = Evidence {
            same_handover: turn
                .as_ref()
                .map_or(0, |turn| relay.most_repeats(turn, work.progress || !closed.is_empty())),
            only_read: accepted.is_some()
                && !work.progress
                && relay.hat(settings).is_some_and(|hat| hat.backpressure != Some(true)),
            approved: !has_tasks
                && accepted
                    .is_some_and(|event| settings.approvals().any(|topic| *topic == event.topic)),
            work: &work,
            // A task may be reopened and closed again, but flipping one box for ever is being stuck.
            closed_a_task: closed.iter().any(|title| earlier(title) < 2),
            closed_for_the_first_time: closed.iter().any(|title| earlier(title) == 0),
            had_open_tasks: has_tasks || settings.approvals().next().is_some(),
            blocked: report.claim.blocked || !report.denials.is_empty(),
            error: turn
                .as_ref()
                .and_then(|turn| complaint(state, turn))
                .or_else(|| error_of(state, report)),
            output_tokens: report.output_tokens,
        };
        // A hat may be there to write tests.
        let test_only = work.only_tests
            && accepted.is_none()
            && closed.is_empty()
            && !next_task.is_some_and(|task| is_about_tests(&task.title));
        Verdict {
            breaker: state.breaker.read(evidence, &settings.circuit_breaker),
            test_only_loops: if test_only { state.test_only_loops + 1 } else { 0 },
            done_signals: if report.claim.says_done() && assigned.is_none() && turn.is_none() {
                state.done_signals + 1
            } else {
                0
            },
        }
    });
    let built_earlier = state.assignment().is_some() && state.carried.relay.made_progress;
    LoopResult {
        tree: seen.tree,
        plan: PlanView::of(plan_after, seen.plan_copy, dropped),
        closed_without_change: !closed.is_empty() && !worked && !built_earlier,
        closed,
        deleted: deleted_as_finished.to_vec(),
        newly_dropped,
        made_optional: change.made_optional,
        work,
        verdict,
        turn,
        changed_files: seen.changed_files,
        ..LoopResult::default()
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

/// Under hats, on green gates: why this loop was refused, or else the fault that it was sent to mend.
fn complaint(state: &State, turn: &Turn) -> Option<Signature> {
    let handed =
        state.carried.relay.event.as_ref().filter(|event| hats::is_complaint(&event.topic));
    let handed = handed.map(|event| Signature::of(&event.topic, &event.payload));
    turn.refusal
        .as_ref()
        .map(|refusal| Signature::of("a hat", refusal))
        .or(handed)
        .filter(|_| !state.gates_red())
}

pub(super) fn error_of(state: &State, report: &CallReport) -> Option<Signature> {
    state.gates.as_ref().and_then(|run| run.error.clone()).or_else(|| match &report.outcome {
        CallOutcome::Failed(message) => Some(Signature::of("the agent", message)),
        CallOutcome::TimedOut => Some(Signature::of("the agent", "the agent timed out")),
        _ => report.failed_tool.as_ref().map(|output| Signature::of("a tool", output)),
    })
}
