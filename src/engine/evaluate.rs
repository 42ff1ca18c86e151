//! Turns the evidence that was measured after a call into the loop's result.

use serde::{Deserialize, Serialize};

use super::breaker::{LoopSignals, Reading};
use super::{
    Commit, GateRun, LaneState, LoopCounts, LoopResult, PassedStories, Phase, PlanView, Review,
    RunState, Turn,
};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::error::Signature;
use crate::model::analysis::progress::Work;
use crate::model::analysis::test_files::{LostTests, is_about_tests};
use crate::model::plan::{self, Plan, TaskKind};
use crate::model::settings::Settings;
use crate::model::units::ContentId;

/// What an executor measured after a call. The gates' results are in the lane's state by then.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Evidence {
    /// Its `progress` says only that the tree differs from the one before the call.
    pub work: Work,
    pub tree: ContentId,
    /// The saved copy of the plan as it now is.
    pub plan: Option<ContentId>,
    /// Under hats: the hand-over that the call asks for.
    pub turn: Option<Turn>,
    /// Under hats: the agent changed a file that no gate generates.
    pub changed_files: bool,
    pub claimed_a_story: bool,
    pub passed: Option<PassedStories>,
    pub learnings: Vec<String>,
    pub lost_tests: Vec<LostTests>,
    pub commits: Vec<Commit>,
    pub review: Review,
    pub named_task: Option<String>,
    pub files: Vec<String>,
}

/// Evaluates the call that has ended in `lane`. The two plans are from before and after the call.
pub fn evaluate(
    run: &RunState,
    lane: &LaneState,
    settings: &Settings,
    evidence: Evidence,
    plan_before: &Plan,
    plan_after: &Plan,
) -> LoopResult {
    let Phase::Called(_, end) = lane.phase() else { return LoopResult::default() };
    let (report, mut work) = (&end.report, evidence.work);
    let was_seen = |tree| run.checkpoints().seen().contains(&(lane.id(), tree));
    work.progress &= !was_seen(work.after_agent) && !was_seen(work.after_gates);
    let worked = work.progress || lane.recent().has_unfinished_progress();

    // A deleted task is finished only if the status block counts it. Ticked tasks use up that
    // count too, so finishing one task does not excuse deleting another.
    let change = plan::compare(plan_before, plan_after);
    let counted = report.claim.tasks_completed.unwrap_or(0) as usize;
    let finished = if worked && !report.claim.blocked { counted } else { 0 };
    let may_delete = finished.saturating_sub(change.ticked.len()).min(change.deleted.len());
    let (deleted_as_finished, vanished) = change.deleted.split_at(may_delete);
    let closed = [&change.ticked, deleted_as_finished].concat();
    let newly_dropped = [vanished, &change.made_optional].concat();
    let mut dropped =
        plan::still_missing(&lane.workspace().plan().dropped, plan_after, plan_before);
    dropped.extend(newly_dropped.iter().cloned());

    let has_story = lane.assignment().is_some();
    let open_tasks = if has_story { 0 } else { plan_after.tally().open + dropped.len() };
    let is_red = lane.gates().fresh().map(GateRun::is_red);
    let (hats, is_green) = (lane.hats(), is_red == Some(false));
    let decide = |turn| hats.decide(settings, turn, evidence.changed_files, is_green, open_tasks);
    let is_a_checkpoint = |title: &String| {
        plan_before
            .tasks
            .iter()
            .any(|task| task.title == *title && task.item.kind == TaskKind::Checkpoint)
    };
    let built_earlier = has_story && lane.hats().made_progress();
    let mut result = LoopResult {
        tree: evidence.tree,
        plan: PlanView::of(plan_after, evidence.plan, dropped),
        tasks: task_keys(lane, &evidence.review, &closed, plan_before, plan_after),
        named_task: evidence.named_task,
        files: evidence.files,
        closed_without_change: !worked && !built_earlier && !closed.iter().all(is_a_checkpoint),
        closed,
        deleted: deleted_as_finished.to_vec(),
        newly_dropped,
        made_optional: change.made_optional,
        work,
        turn: evidence.turn.map(decide),
        changed_files: evidence.changed_files,
        refuted: evidence.claimed_a_story && is_red == Some(true),
        passed: evidence.passed,
        learnings: evidence.learnings,
        lost_tests: evidence.lost_tests,
        commits: evidence.commits,
        review: evidence.review,
        counts: None,
    };
    if result.only_asked() {
        // A question says nothing about whether the agent is stuck.
        let breaker =
            Reading { counts: *lane.breaker().counts(), only_read: true, ..Reading::default() };
        result.counts = Some(LoopCounts { breaker, ..LoopCounts::default() });
    } else if report.outcome.is_loop() {
        result.counts = Some(count_loop(run, lane, settings, report, &result, plan_before));
    }
    result
}

/// Returns the keys of the tasks that a call is known to be for. `closed` are titles.
fn task_keys(
    lane: &LaneState,
    review: &Review,
    closed: &[String],
    before: &Plan,
    after: &Plan,
) -> Vec<String> {
    let wanted = match (lane.assignment(), &review.dispute, &review.question) {
        (Some(assignment), ..) => &assignment.tasks[..],
        _ if !closed.is_empty() => return plan::keys_of_closed(closed, before, after),
        (_, Some(dispute), _) => &dispute.tasks,
        (_, _, Some(question)) => question.task.as_slice(),
        _ => return Vec::new(),
    };
    let tasks = before.find_all(wanted);
    before.keyed().filter(|(_, task)| tasks.contains(task)).map(|(key, _)| key).collect()
}

fn count_loop(
    run: &RunState,
    lane: &LaneState,
    settings: &Settings,
    report: &CallReport,
    result: &LoopResult,
    plan_before: &Plan,
) -> LoopCounts {
    let (work, closed, turn) = (&result.work, &result.closed, result.turn.as_ref());
    let story =
        lane.assignment().and_then(|assignment| plan_before.find(assignment.tasks.first()?));
    let next_task = story.or_else(|| plan_before.open().find(|task| task.is_work()));
    // Tasks that share a title share its count.
    let times_closed_before = |title: &String| {
        let namesakes = || plan_before.tasks.iter().filter(|task| task.title == *title).count();
        run.progress().times_closed().get(title).map_or(0, |times| times / namesakes().max(1))
    };
    let has_tasks = next_task.is_some() || !lane.workspace().plan().dropped.is_empty();
    let hats = lane.hats();
    let accepted =
        turn.filter(|turn| turn.refusal.is_none()).and_then(|turn| turn.handover.as_ref());
    let complaint =
        if lane.gates().are_red() { None } else { turn.and_then(|it| hats.complaint(it)) };
    // A task may be reopened and closed again, but flipping one box for ever is being stuck.
    let closed_a_task = closed.iter().any(|title| times_closed_before(title) < 2);
    let signals = LoopSignals {
        work,
        same_handover: turn
            .map_or(0, |turn| hats.max_repeats(settings, turn, work.progress || closed_a_task)),
        only_read: accepted.is_some()
            && !work.progress
            && hats.hat(settings).is_some_and(|hat| hat.backpressure != Some(true)),
        approved: !has_tasks
            && accepted
                .is_some_and(|handover| settings.approvals().any(|it| *it == handover.topic)),
        closed_a_task,
        closed_for_the_first_time: closed.iter().any(|title| times_closed_before(title) == 0),
        had_open_tasks: has_tasks || settings.approvals().next().is_some(),
        blocked: report.claim.blocked || !report.denials.is_empty(),
        error: complaint.or_else(|| error_of(lane, report)),
        output_tokens: report.output_tokens,
    };
    // A hat that hands over may be there to write tests.
    let is_test_only = work.only_tests
        && accepted.is_none()
        && closed.is_empty()
        && !next_task.is_some_and(|task| is_about_tests(&task.title));
    let signals_done = report.claim.says_done() && story.is_none() && turn.is_none();
    LoopCounts {
        breaker: lane.breaker().read(signals, &settings.circuit_breaker),
        test_only_loops: if is_test_only { lane.recent().test_only_loops() + 1 } else { 0 },
        done_signals: if signals_done { lane.recent().done_signals() + 1 } else { 0 },
    }
}

/// A loop's error: that of the gates, or else the agent's own, or else its last tool call's.
pub(super) fn error_of(lane: &LaneState, report: &CallReport) -> Option<Signature> {
    lane.gates().last().and_then(|run| run.error.clone()).or_else(|| match &report.outcome {
        CallOutcome::Failed(message) => Some(Signature::of("the agent", message)),
        CallOutcome::TimedOut => Some(Signature::of("the agent", "the agent timed out")),
        _ => report.failed_tool.as_ref().map(|output| Signature::of("a tool", output)),
    })
}
