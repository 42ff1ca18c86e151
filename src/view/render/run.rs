//! The banner that opens a start, and the lines that close it.

use std::time::Duration;

use super::{Line, Tone};
use crate::engine::{Ending, Outcome, Record, RunState, Start};
use crate::model::text::{self, count, duration};
use crate::model::units::Usd;
use crate::view::advice;
use crate::view::status::RunPhase;

pub fn banner(state: &RunState, start: &Start) -> Vec<Line> {
    let limits = &start.limits;
    let mut title = format!("Ralph, run {} in {}", state.number(), state.project());
    if state.start().pid != 0 {
        title += &format!(", carried on after {}", totals(state, state.ran()));
    }
    let plan = match (&start.plan_file, start.tasks) {
        (None, _) if !start.hats.is_empty() => {
            "none: the run ends when the hats are done, with the gates green".to_owned()
        }
        (None, _) => {
            "none: the run ends when the agent has signalled done, with the gates green".to_owned()
        }
        (Some(name), tasks) if tasks.required == 0 => {
            format!("{name}, which has no required task yet")
        }
        (Some(name), tasks) => {
            let mut plan = format!("{name}, {} of {} done", tasks.done, count(tasks.total, "task"));
            if let (Some(branch), None) = (&start.branch, &start.worktree) {
                plan += &format!(", on {branch}");
            }
            if start.workers > 1 {
                plan += &format!(", by {} workers", start.workers);
            }
            plan
        }
    };
    let gates = match &start.gates[..] {
        [] => "none, so nothing is tested (set one with --gate)".to_owned(),
        gates => text::list(gates.iter().map(|gate| &gate.name), usize::MAX),
    };
    let time = |seconds| duration(Duration::from_secs(seconds));
    let mut bounds = vec![
        format!("{} of up to {}", count(limits.loops, "loop"), time(limits.loop_seconds)),
        format!("{} an hour, {} in 5 hours", count(limits.per_hour, "call"), limits.per_five_hours),
        limits.cost.map_or("no cost limit".to_owned(), |max| format!("{max} in all")),
    ];
    bounds.extend(limits.tokens.map(|max| format!("{max} tokens in all")));
    bounds.extend(limits.tokens_per_hour.map(|max| format!("{max} tokens an hour")));
    bounds.extend(limits.runtime_seconds.map(|max| format!("{} in all", time(max))));
    bounds.extend(limits.usage_percent.map(|max| format!("{max}% of the account's allowance")));
    if limits.breaker.is_none() {
        bounds.push("breaker off".to_owned());
    }
    let rows = [
        ("Agent", agent_and_model(start)),
        ("Billed", start.billing.clone()),
        ("Plan", plan),
        (
            "Branch",
            start
                .worktree
                .as_ref()
                .map(|it| format!("{}, in a worktree under {}", it.branch, it.records))
                .unwrap_or_default(),
        ),
        ("Hats", start.hats.join(", ")),
        ("Gates", gates),
        ("Sandbox", start.sandbox.clone().unwrap_or_default()),
        ("Limits", bounds.join("; ")),
    ];
    let rows = rows.into_iter().filter(|(_, value)| !value.is_empty());
    let rows = rows.map(|(name, value)| Line::plain(format!("  {name:<7} {value}")));
    [Line::new(Tone::Strong, title)].into_iter().chain(rows).collect()
}

pub fn agent_and_model(start: &Start) -> String {
    format!("{}, model {}", start.agent, start.model.as_deref().unwrap_or("as it chooses"))
}

pub fn headline(phase: RunPhase) -> (Tone, &'static str) {
    match phase {
        RunPhase::Idle => (Tone::Strong, "Idle"),
        RunPhase::Running => (Tone::Good, "Running"),
        RunPhase::Waiting => (Tone::Warning, "Waiting"),
        RunPhase::Paused => (Tone::Warning, "Paused"),
        RunPhase::Ended(Outcome::Complete) => (Tone::Good, "Complete"),
        RunPhase::Ended(Outcome::Limit) => (Tone::Warning, "Limit reached"),
        RunPhase::Ended(Outcome::Interrupted) => (Tone::Warning, "Stopped"),
        RunPhase::Ended(Outcome::Halted) => (Tone::Bad, "Halted"),
        RunPhase::Ended(Outcome::Error) => (Tone::Bad, "Cannot run"),
    }
}

pub fn ended(state: &RunState, ending: &Ending, record: &Record) -> Vec<Line> {
    let phase = RunPhase::Ended(ending.cause.outcome());
    let (tone, word) = headline(phase);
    let mut lines = vec![
        Line::new(tone, format!("\n{word}: {}", ending.reason)),
        Line::plain(format!("Total: {}", totals(state, record.ran()))),
    ];
    if !state.progress().confidence().vetoes.is_empty()
        && phase != RunPhase::Ended(Outcome::Complete)
    {
        lines.push(Line::plain(format!(
            "Left: {}",
            state.progress().confidence().vetoes.join("; ")
        )));
    }
    if let Some(note) = state.checkout().notes().first() {
        let note = text::one_line(note, 60);
        let warning = format!("Your note was not delivered, and waits for the next call: {note}");
        lines.push(Line::new(Tone::Warning, warning));
    }
    let next = advice::next_step(state, phase, Some(ending));
    lines.push(Line::new(Tone::Strong, format!("Next: {}\n  {}", next.advice, next.command)));
    lines
}

/// Returns the run's totals, such as "3 loops, 4m 10s, $1.25".
pub fn totals(state: &RunState, ran: Duration) -> String {
    let cost = match (state.spend().cost(), state.spend().unpriced_calls()) {
        (cost, 0) => cost.to_string(),
        (Usd(0), calls) => format!("{} of unknown cost", count(calls, "call")),
        (cost, calls) => format!("{cost} and {} of unknown cost", count(calls, "call")),
    };
    let estimate = match state.spend().estimated() {
        Usd(0) => String::new(),
        total => format!(" (an estimated {total})"),
    };
    let limits = &state.start().limits;
    let tokens = limits
        .tokens
        .or(limits.tokens_per_hour)
        .filter(|_| !state.spend().lacks_tokens())
        .map(|_| format!(", {}", state.spend().tokens().describe()))
        .unwrap_or_default();
    format!("{}, {}, {cost}{estimate}{tokens}", count(state.loops(), "loop"), duration(ran))
}
