//! The first lines of a start, and its last.

use super::{Line, Tone};
use crate::engine::{Ending, Outcome, Record, Start, State};
use crate::model::text::{self, count, duration};
use crate::model::units::Usd;
use crate::view::advice;
use crate::view::status::Phase;
use std::time::Duration;

pub fn banner(state: &State, start: &Start) -> Vec<Line> {
    let limits = &start.limits;
    let carried_on = (state.now.start.pid != 0)
        .then(|| format!(", carried on after {}", totals(state, state.ran)));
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
            let branch = start.branch.as_ref().map(|branch| format!(", on {branch}"));
            let workers = (start.workers > 1).then(|| format!(", by {} workers", start.workers));
            format!(
                "{name}, {} of {} done{}{}",
                tasks.done,
                count(tasks.total, "task"),
                branch.unwrap_or_default(),
                workers.unwrap_or_default()
            )
        }
    };
    let gates = match &start.gates[..] {
        [] => "none, so nothing is tested (set one with --gate)".to_owned(),
        gates => text::list(gates.iter().map(|gate| &gate.name), usize::MAX),
    };
    let mut bounds = vec![
        format!(
            "{} of up to {}",
            count(limits.loops, "loop"),
            duration(Duration::from_secs(limits.loop_seconds))
        ),
        format!("{} an hour, {} in 5 hours", count(limits.per_hour, "call"), limits.per_five_hours),
        limits.cost.map_or("no cost limit".to_owned(), |most| format!("{most} in all")),
    ];
    bounds.extend(
        limits
            .runtime_seconds
            .map(|most| format!("{} in all", duration(Duration::from_secs(most)))),
    );
    bounds.extend(limits.usage_percent.map(|most| format!("{most}% of the account's allowance")));
    bounds.extend(limits.breaker.is_none().then(|| "breaker off".to_owned()));
    let rows = [
        (
            "Agent",
            format!("{}, model {}", start.agent, start.model.as_deref().unwrap_or("as it chooses")),
        ),
        ("Billed", start.billing.clone()),
        ("Plan", plan),
        ("Hats", start.hats.join(", ")),
        ("Gates", gates),
        ("Limits", bounds.join("; ")),
    ];
    let title = Line::new(
        Tone::Strong,
        format!(
            "Ralph, run {} in {}{}",
            state.number,
            state.project,
            carried_on.unwrap_or_default()
        ),
    );
    [title]
        .into_iter()
        .chain(
            rows.into_iter()
                .filter(|(_, value)| !value.is_empty())
                .map(|(name, value)| Line::new(Tone::Plain, format!("  {name:<7} {value}"))),
        )
        .collect()
}

pub fn headline(phase: Phase) -> (Tone, &'static str) {
    match phase {
        Phase::Idle => (Tone::Strong, "Idle"),
        Phase::Running => (Tone::Good, "Running"),
        Phase::Waiting => (Tone::Warning, "Waiting"),
        Phase::Paused => (Tone::Warning, "Paused"),
        Phase::Ended(Outcome::Complete) => (Tone::Good, "Complete"),
        Phase::Ended(Outcome::Limit) => (Tone::Warning, "Limit reached"),
        Phase::Ended(Outcome::Interrupted) => (Tone::Warning, "Stopped"),
        Phase::Ended(Outcome::Halted) => (Tone::Bad, "Halted"),
        Phase::Ended(Outcome::Error) => (Tone::Bad, "Cannot run"),
    }
}

pub fn ended(state: &State, ending: &Ending, record: &Record) -> Vec<Line> {
    let (tone, word) = headline(Phase::Ended(ending.cause.outcome()));
    let mut lines = vec![
        Line::new(tone, format!("\n{word}: {}", ending.reason)),
        Line::new(Tone::Plain, format!("Total: {}", totals(state, record.ran()))),
    ];
    let left = &state.confidence.vetoes;
    lines.extend(
        (!left.is_empty() && ending.cause.outcome() != Outcome::Complete)
            .then(|| Line::new(Tone::Plain, format!("Left: {}", left.join("; ")))),
    );
    let unread = state.carried.notes.first().map(|note| {
        format!(
            "Your note was not delivered, and waits for the next call: {}",
            text::one_line(note, 60)
        )
    });
    lines.extend(unread.map(|unread| Line::new(Tone::Warning, unread)));
    let next = advice::next_step(state, Phase::Ended(ending.cause.outcome()), Some(ending));
    lines.push(Line::new(Tone::Strong, format!("Next: {}\n  {}", next.advice, next.command)));
    lines
}

/// "3 loops, 4m 10s, $1.25".
pub fn totals(state: &State, ran: Duration) -> String {
    let unknown = (state.unpriced_calls > 0)
        .then(|| format!(" and {} of unknown cost", count(state.unpriced_calls, "call")));
    let cost = match unknown {
        Some(_) if state.cost == Default::default() => {
            format!("{} of unknown cost", count(state.unpriced_calls, "call"))
        }
        unknown => format!("{}{}", state.cost, unknown.unwrap_or_default()),
    };
    let estimate = match state.estimates.total {
        Usd(0) => String::new(),
        total => format!(" (an estimated {total})"),
    };
    format!("{}, {}, {cost}{estimate}", count(state.loops(), "loop"), duration(ran))
}
