//! The line that sums a loop up, and the details under it.

use super::{Line, Tone, checks, gate_details, gates, handover, hat};
use crate::engine::{LaneState, LoopResult, Phase, Record};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::text::{self, count, duration};

pub fn finished(lane: &LaneState, result: &LoopResult, record: &Record) -> Vec<Line> {
    let Phase::Called(active, end) = lane.phase() else { return Vec::new() };
    let number = active.call.loop_number;
    let report = &end.report;
    let (work, tally) = (&result.work, result.plan.tally);
    let files = match (work.files, work.progress) {
        (0, _) => "no change".to_owned(),
        (files, true) => format!("{} +{} -{}", count(files, "file"), work.added, work.removed),
        (files, false) => format!("{} back to an earlier state", count(files, "file")),
    };
    let cost = match (active.cost, report.input_tokens.zip(report.output_tokens)) {
        (Some(cost), _) => cost.to_string(),
        (None, Some((input, output))) => format!("cost unknown, {input} tokens in, {output} out"),
        (None, None) => "cost unknown".to_owned(),
    };
    let Some(loop_counts) = &result.counts else {
        let text = format!("Loop {number} was cut short, and does not count: {files} | {cost}");
        return vec![Line::plain(text)];
    };
    let ran_gates = lane.gates().fresh();
    let mut parts = vec![files];
    if tally.total > 0 && lane.id().is_checkout() {
        parts.push(format!("tasks {}/{}", tally.done, tally.total));
    }
    let took = duration(record.at.since(active.began));
    parts.extend([ran_gates.map_or("gates not run".to_owned(), gates), cost, took]);
    parts.extend(active.call.machine().map(|name| format!("on {name}")));
    let handed_over = result.turn.as_ref().is_some_and(|turn| turn.refusal.is_none());
    let is_good = (work.progress || handed_over)
        && !lane.gates().are_red()
        && report.outcome == CallOutcome::Answered;
    let mut lines = vec![Line::new(
        if is_good { Tone::Good } else { Tone::Warning },
        format!("Loop {number}{}: {}", hat(&active.call), parts.join(" | ")),
    )];

    lines.extend(details(lane, report, result));
    lines.extend(ran_gates.map(gate_details).unwrap_or_default());
    lines.extend(result.review.accepted.iter().flat_map(checks::accepted));
    lines.extend(result.review.dispute.iter().flat_map(checks::disputed));
    let counts = loop_counts.breaker.counts.named().map(|(name, count)| format!("{name} {count}"));
    let counts = counts.join(", ");
    let tokens = report.output_tokens.map_or("unknown".to_owned(), |tokens| tokens.to_string());
    let (signals, test_only) = (loop_counts.done_signals, loop_counts.test_only_loops);
    lines.push(Line::new(
        Tone::Debug,
        format!(
            "  loop {number}: progress {}, output tokens {tokens}, done signals {signals}, \
             test-only {test_only}; {counts}",
            work.progress
        ),
    ));
    lines
}

/// Returns a line for each other notable thing that happened in a loop.
fn details(lane: &LaneState, report: &CallReport, result: &LoopResult) -> Vec<Line> {
    let mut lines = Vec::new();
    let mut detail = |text: String| lines.push(Line::plain(format!("  {text}")));
    let closed = if result.closed_without_change { "closed without a change" } else { "closed" };
    for (what, titles) in [
        (closed, &result.closed),
        ("taken as finished, but deleted and never ticked", &result.deleted),
        ("dropped from the plan, and still owed", &result.newly_dropped),
    ] {
        if !titles.is_empty() {
            let titles = text::list(titles.iter().map(|title| text::cut(title, 80)), 3);
            detail(format!("{what}: {titles}"));
        }
    }
    match &report.outcome {
        CallOutcome::TimedOut => detail(
            "the agent timed out and was stopped; its work is kept (--loop-timeout allows more)"
                .to_owned(),
        ),
        CallOutcome::Failed(message) => detail(format!("failed: {}", text::one_line(message, 200))),
        _ => {}
    }
    for denial in report.denials.iter().take(3) {
        detail(format!("denied: {}. {}", text::cut(&denial.action, 80), denial.remedy()));
    }
    match result.turn.as_ref().map(|turn| (&turn.refusal, &turn.handover)) {
        Some((Some(refusal), _)) => detail(format!("refused: {refusal}")),
        Some((None, Some(event))) => {
            detail(format!("handed over: {}", handover(&event.topic, &event.payload)))
        }
        _ => {}
    }
    if result.refuted {
        detail("the agent says that the story is done, but a gate is red".to_owned());
    }
    if report.claim.says_done()
        && lane.assignment().is_none()
        && (result.plan.tally.open > 0 || lane.gates().are_red() || !result.plan.dropped.is_empty())
    {
        let obstacle = if lane.gates().are_red() { "a gate is red" } else { "tasks are open" };
        detail(format!("the agent says that it is done, but {obstacle}"));
    }
    if !result.lost_tests.is_empty() {
        let paths = text::list(result.lost_tests.iter().map(|lost| &lost.path), 3);
        detail(format!("tests were removed or skipped in: {paths}"));
    }
    for remark in &report.claim.for_review {
        detail(format!("the agent asks you to look at this: {remark}"));
    }
    if result.review.question.is_some() && report.claim.question_for_user.is_none() {
        detail("the agent ticked a task that waits for your answer, so it is unticked".to_owned());
    }
    if report.claim.blocked && result.review.question.is_none() {
        let reason = report.claim.recommendation.as_deref().unwrap_or("it does not say why");
        detail(format!("the agent is blocked: {reason}"));
    }
    if report.claim.unreadable_block && lane.assignment().is_none() && result.turn.is_none() {
        detail("its status block had no readable EXIT_SIGNAL".to_owned());
    }
    lines
}
