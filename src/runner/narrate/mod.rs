//! Puts the journal's records into words, for the terminal and the logs.

mod stories;

use std::time::Duration;

use super::advice;
use crate::analysis::call::{CallOutcome, CallReport};
use crate::clock;
use crate::engine::breaker::{Circuit, Transition};
use crate::engine::completion::THRESHOLD;
use crate::engine::{
    Call, Ending, Fact, GateRun, Outcome, Pending, Record, Settlement, Start, State, WaitReason,
};
use crate::store::status::Phase;
use crate::text::{self, count, duration};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Tone {
    Plain,
    Strong,
    Good,
    Warning,
    Bad,
    /// One step of the agent's. A terminal shows only the latest.
    Activity,
    /// Shown with `--verbose`.
    Debug,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Line {
    pub tone: Tone,
    pub text: String,
}

impl Line {
    pub fn new(tone: Tone, text: impl AsRef<str>) -> Self {
        Self { tone, text: text::printable(text.as_ref()) }
    }

    /// Marked with a worker's stories, since the lines of several come mixed.
    pub(super) fn about(self, worker: &State) -> Self {
        match worker.assignment().filter(|_| worker.worker.is_some()) {
            Some(assignment) => {
                Self::new(self.tone, format!("[{}] {}", assignment.ids(), self.text))
            }
            None => self,
        }
    }
}

/// `state` is the run as it was before the record.
pub fn narrate(state: &State, record: &Record) -> Vec<Line> {
    let state = state.of_worker(record.worker);
    lines(state, record).into_iter().map(|line| line.about(state)).collect()
}

fn lines(state: &State, record: &Record) -> Vec<Line> {
    let one = |tone, text: String| vec![Line::new(tone, text)];
    match &record.fact {
        Fact::Started(start) => banner(state, start),
        Fact::CallBegan(call) => {
            let assigned = state.assignment().map(|it| format!(": {}", stories::labels(&it.tasks)));
            let next = assigned.or_else(|| {
                state.plan.next.as_ref().map(|task| format!(", next task: {}", text::cut(task, 80)))
            });
            let log = Line::new(Tone::Debug, format!("  output goes to {}", call.log));
            vec![
                Line::new(
                    Tone::Activity,
                    format!(
                        "Loop {}{} begins{}",
                        call.loop_number,
                        hat(call),
                        next.unwrap_or_default()
                    ),
                ),
                log,
            ]
        }
        Fact::Settled(settlement) => state
            .pending
            .as_ref()
            .map_or(Vec::new(), |pending| settled(state, pending, settlement, record)),
        Fact::GatesRan(run) if state.pending.is_none() && !run.results.is_empty() => {
            let tone = if run.is_red() { Tone::Warning } else { Tone::Plain };
            [one(tone, format!("Checked: {}", gates(run))), gate_error(run)].concat()
        }
        Fact::Assessed(confidence) => {
            let parts = text::list(
                confidence.parts.iter().map(|part| format!("{} {:+}", part.name, part.points)),
                usize::MAX,
            );
            one(
                Tone::Debug,
                format!(
                    "  confidence {} of {THRESHOLD} needed [{parts}], vetoes [{}]",
                    confidence.score,
                    confidence.vetoes.join(", ")
                ),
            )
        }
        Fact::Circuit(transition) => vec![shift(transition)],
        Fact::Waiting(wait) if wait.reason != WaitReason::BetweenLoops => {
            let left = text::countdown(wait.until.since(record.at));
            one(
                Tone::Warning,
                format!("Waiting {left}, until {}: {}", clock::moment(wait.until), wait.detail),
            )
        }
        Fact::Paused => one(
            Tone::Warning,
            "Paused. Edits that you make now are yours; `ralph resume` goes on.".to_owned(),
        ),
        Fact::Resumed => one(Tone::Plain, "Resumed.".to_owned()),
        Fact::Note(note) => one(
            Tone::Plain,
            format!("Your note goes into the next prompt: {}", text::one_line(note, 100)),
        ),
        Fact::Notice(notice) => one(Tone::Warning, format!("Note: {notice}")),
        Fact::Ended(ending) => ended(state, ending, record),
        fact => stories::lines(state, fact),
    }
}

fn hat(call: &Call) -> String {
    call.hat.as_ref().map(|name| format!(" ({name})")).unwrap_or_default()
}

fn banner(state: &State, start: &Start) -> Vec<Line> {
    let limits = &start.limits;
    let carried_on = (state.now.start.pid != 0)
        .then(|| format!(", carried on after {}", totals(state, state.ran)));
    let plan = match (&start.plan_file, start.tasks) {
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

fn settled(
    state: &State,
    pending: &Pending,
    settlement: &Settlement,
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
fn details(state: &State, report: &CallReport, settlement: &Settlement) -> Vec<Line> {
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
        detail(format!(
            "denied: {}. To allow it, add \"{}\" to allowed_tools (--allowed-tools)",
            text::cut(&denial.action, 80),
            denial.rule
        ));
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

fn gates(run: &GateRun) -> String {
    let red = run.failures().map(|result| {
        format!("{} ({})", result.gate.name, result.failure.as_deref().unwrap_or_default())
    });
    match text::list(red, 3) {
        red if !red.is_empty() => format!("gate red: {red}"),
        _ if run.results.iter().all(|result| result.is_commit()) => "no gates".to_owned(),
        _ => "gates green".to_owned(),
    }
}

fn gate_error(run: &GateRun) -> Vec<Line> {
    run.error.iter().map(|error| Line::new(Tone::Plain, format!("  {}", error.summary))).collect()
}

fn shift(transition: &Transition) -> Line {
    let tone = match transition.to {
        Circuit::Closed => Tone::Plain,
        Circuit::Warning | Circuit::Trial => Tone::Warning,
        Circuit::Open => Tone::Bad,
    };
    Line::new(
        tone,
        format!(
            "Breaker {} -> {}: {}",
            transition.from.name(),
            transition.to.name(),
            transition.reason
        ),
    )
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

fn ended(state: &State, ending: &Ending, record: &Record) -> Vec<Line> {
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
    format!("{}, {}, {cost}", count(state.loops(), "loop"), duration(ran))
}
