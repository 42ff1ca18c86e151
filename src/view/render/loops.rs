//! The line that sums a loop up, and the details under it.

use super::{Line, Tone, gate_error, gates, hat};
use crate::engine::{LoopResult, Pending, Record, State};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::text::{self, count, duration};

pub fn settled(
    state: &State,
    pending: &Pending,
    settlement: &LoopResult,
    record: &Record,
) -> Vec<Line> {
    let Some(report) = pending.end.as_ref().map(|end| &end.report) else { return Vec::new() };
    let (work, tally) = (&settlement.work, settlement.plan.tally);
    let files = match (work.files, work.progress) {
        (0, _) => "no change".to_owned(),
        (files, true) => format!("{} +{} -{}", count(files, "file"), work.added, work.removed),
        (files, false) => format!("{} back to an earlier state", count(files, "file")),
    };
    let tokens = report
        .input_tokens
        .zip(report.output_tokens)
        .map(|(read, written)| format!(", {read} tokens in, {written} out"));
    let cost = pending
        .cost
        .map_or(format!("cost unknown{}", tokens.unwrap_or_default()), |cost| cost.to_string());
    let Some(verdict) = &settlement.verdict else {
        return vec![Line::new(
            Tone::Plain,
            format!(
                "Loop {} was cut short, and does not count: {files} | {cost}",
                pending.call.loop_number
            ),
        )];
    };
    let ran_gates = state.gates.as_ref().filter(|_| state.now.gates_fresh);
    let mut parts = vec![files];
    parts.extend(
        (tally.total > 0 && state.worker.is_none())
            .then(|| format!("tasks {}/{}", tally.done, tally.total)),
    );
    parts.extend([
        ran_gates.map_or("gates not run".to_owned(), gates),
        cost,
        duration(record.at.since(pending.began)),
    ]);
    let handed_over = settlement.turn.as_ref().is_some_and(|turn| turn.refusal.is_none());
    let is_good = (work.progress || handed_over)
        && !state.gates_red()
        && report.outcome == CallOutcome::Answered;
    let mut lines = vec![Line::new(
        if is_good { Tone::Good } else { Tone::Warning },
        format!("Loop {}{}: {}", pending.call.loop_number, hat(&pending.call), parts.join(" | ")),
    )];

    lines.extend(details(state, report, settlement));
    lines.extend(ran_gates.map(gate_error).unwrap_or_default());
    let counts = text::list(
        verdict.breaker.counts.named().map(|(name, count)| format!("{name} {count}")),
        usize::MAX,
    );
    let tokens = report.output_tokens.map_or("unknown".to_owned(), |tokens| tokens.to_string());
    let (number, signals, test_only) =
        (pending.call.loop_number, verdict.done_signals, verdict.test_only_loops);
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

/// What else is worth knowing about a loop, a line each.
fn details(state: &State, report: &CallReport, settlement: &LoopResult) -> Vec<Line> {
    let (mut lines, tally) = (Vec::new(), settlement.plan.tally);
    let mut detail = |text: String| lines.push(Line::new(Tone::Plain, format!("  {text}")));
    let titles = |tasks: &[String]| text::list(tasks.iter().map(|title| text::cut(title, 80)), 3);
    if !settlement.closed.is_empty() {
        detail(format!(
            "closed{}: {}",
            if settlement.closed_without_change { " without a change" } else { "" },
            titles(&settlement.closed)
        ));
    }
    if !settlement.deleted.is_empty() {
        detail(format!(
            "taken as finished, but deleted and never ticked: {}",
            titles(&settlement.deleted)
        ));
    }
    if !settlement.newly_dropped.is_empty() {
        detail(format!(
            "dropped from the plan, and still owed: {}",
            titles(&settlement.newly_dropped)
        ));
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
    match settlement.turn.as_ref().map(|turn| (&turn.refusal, &turn.event)) {
        Some((Some(refusal), _)) => detail(format!("refused: {refusal}")),
        Some((None, Some(event))) => detail(
            format!("handed over: {} {}", event.topic, text::one_line(&event.payload, 100))
                .trim_end()
                .to_owned(),
        ),
        _ => {}
    }
    if settlement.refuted {
        detail("the agent says that the story is done, but a gate is red".to_owned());
    }
    if report.claim.says_done()
        && state.assignment().is_none()
        && (tally.open > 0 || state.gates_red() || !settlement.plan.dropped.is_empty())
    {
        detail(format!(
            "the agent says that it is done, but {}",
            if state.gates_red() { "a gate is red" } else { "tasks are open" }
        ));
    }
    if !settlement.lost_tests.is_empty() {
        detail(format!(
            "tests were removed or skipped in: {}",
            text::list(settlement.lost_tests.iter().map(|lost| &lost.path), 3)
        ));
    }
    if report.claim.blocked {
        detail(format!(
            "the agent is blocked: {}",
            report.claim.recommendation.as_deref().unwrap_or("it does not say why")
        ));
    }
    if report.claim.unreadable_block && state.assignment().is_none() {
        detail("its status block had no readable EXIT_SIGNAL".to_owned());
    }
    lines
}
