//! Puts the journal's records into words, for the terminal and the logs.

mod checks;
mod loops;
mod run;
mod stories;

pub use run::{agent_and_model, headline, totals};

use std::time::Duration;

use crate::engine::breaker::{Circuit, Transition};
use crate::engine::completion::{Part, THRESHOLD};
use crate::engine::{
    Call, Event, GateRun, LaneId, LaneState, Phase, Record, RunState, Wait, WaitReason,
};
use crate::host::clock;
use crate::model::text;
use crate::model::units::Timestamp;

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

    pub fn plain(text: impl AsRef<str>) -> Self {
        Self::new(Tone::Plain, text)
    }

    pub fn note(text: impl std::fmt::Display) -> Self {
        Self::new(Tone::Warning, format!("Note: {text}"))
    }

    /// Prefixes the line with a worker's story ids, since the lines of several workers interleave.
    pub fn for_worker(self, lane: &LaneState) -> Self {
        match lane.assignment() {
            Some(assignment) if lane.id() != LaneId::CHECKOUT => {
                Self::new(self.tone, format!("[{}] {}", assignment.ids(), self.text))
            }
            _ => self,
        }
    }
}

/// Where a person watches the run.
pub trait Reporter: Send {
    fn line(&mut self, line: &Line);
    /// Replaces the status line, which says what is going on now. `None` clears it.
    fn status(&mut self, status: Option<&str>);
}

/// Returns the lines to show for a record. `state` is the run as it was before the record.
pub fn render(state: &RunState, record: &Record) -> Vec<Line> {
    let lane = state.lane(record.lane);
    lines(state, lane, record).into_iter().map(|line| line.for_worker(lane)).collect()
}

/// The terminal's status line while a call, a gate or workers run. `activity` is the checkout's,
/// with how long it has lasted.
pub fn job_status(
    state: &RunState,
    activity: Option<(&str, Duration)>,
    busy_workers: usize,
    now: Timestamp,
) -> Option<String> {
    if let Phase::Calling(active) = state.checkout().phase() {
        let (took, doing) =
            (text::duration(now.since(active.began)), activity.map_or("starting", |it| it.0));
        return Some(format!("Loop {}, {took}: {doing}", active.call.loop_number));
    }
    if let Some((activity, took)) = activity
        && let Some(gate) = activity.strip_prefix("gate: ")
    {
        return Some(format!("Gate, {}: {gate}", text::duration(took)));
    }
    let describe = |lane: &LaneState| {
        Some(format!("{}: {}", lane.assignment()?.ids(), lane.activity().as_ref()?))
    };
    let activities = text::list(state.workers().values().filter_map(describe), usize::MAX);
    (busy_workers > 0).then(|| format!("{}; {activities}", text::count(busy_workers, "worker")))
}

pub fn wait_status(wait: &Wait, left: Duration) -> String {
    format!("Next call in {}: {}", text::countdown(left), wait.detail)
}

fn lines(state: &RunState, lane: &LaneState, record: &Record) -> Vec<Line> {
    let one = |tone, text: String| vec![Line::new(tone, text)];
    match &record.event {
        Event::Started(start) => run::banner(state, start),
        Event::CallBegan(call) => {
            let task = match (lane.assignment(), state.next_task()) {
                (Some(assignment), _) => format!(": {}", stories::labels(&assignment.tasks)),
                (None, Some(next)) => format!(", next task: {}", text::cut(next, 80)),
                (None, None) => String::new(),
            };
            let title = format!("Loop {}{} begins{task}", call.loop_number, hat(call));
            let log = format!("  output goes to {}", call.log);
            vec![Line::new(Tone::Activity, title), Line::new(Tone::Debug, log)]
        }
        Event::Evaluated(result) => loops::finished(lane, result, record),
        Event::GatesRan(run) if lane.active_call().is_none() && !run.results.is_empty() => {
            let tone = if run.is_red() { Tone::Warning } else { Tone::Plain };
            [one(tone, format!("Checked: {}", gates(run))), gate_details(run)].concat()
        }
        Event::ReviewBegan(review) => {
            one(Tone::Plain, format!("{} is reviewing the changes", review.agent))
        }
        Event::ReviewEnded(opinion) => opinion_lines(opinion),
        Event::Accepted(acceptance) => checks::accepted(acceptance),
        Event::Answered(answer) => checks::answered(answer),
        Event::Replied(reply) => one(
            Tone::Plain,
            format!("You answered {}: {}", reply.id, text::one_line(&reply.text, 100)),
        ),
        Event::Assessed(confidence) => {
            let (score, parts) = (confidence.score, confidence_parts(&confidence.parts));
            let vetoes = confidence.vetoes.join(", ");
            let text =
                format!("  confidence {score} of {THRESHOLD} needed [{parts}], vetoes [{vetoes}]");
            one(Tone::Debug, text)
        }
        Event::Circuit(change) => {
            let tone = match change.to {
                Circuit::Closed => Tone::Plain,
                Circuit::Warning | Circuit::Trial => Tone::Warning,
                Circuit::Open => Tone::Bad,
            };
            one(tone, format!("Breaker {}", transition(change)))
        }
        Event::Waiting(wait) if wait.reason != WaitReason::BetweenLoops => {
            let left = text::countdown(wait.until.since(record.at));
            let until = clock::moment(wait.until);
            one(Tone::Warning, format!("Waiting {left}, until {until}: {}", wait.detail))
        }
        Event::Paused => one(
            Tone::Warning,
            "Paused. Edits that you make now are yours; `ralph resume` goes on.".to_owned(),
        ),
        Event::Resumed => one(Tone::Plain, "Resumed.".to_owned()),
        Event::Note(note) => one(
            Tone::Plain,
            format!("Your note goes into the next prompt: {}", text::one_line(note, 100)),
        ),
        Event::NoteKept(note) => one(
            Tone::Plain,
            format!("Your note goes into every prompt: {}", text::one_line(note, 100)),
        ),
        Event::NoteRemoved(note) => {
            one(Tone::Plain, format!("You removed the note: {}", text::one_line(note, 100)))
        }
        Event::Notice(notice) => vec![Line::note(notice)],
        Event::PlanMoved(to) => vec![Line::note(text::one_line(
            &format!("the agent has moved the plan, and Ralph now reads {to}"),
            300,
        ))],
        Event::HostRefused(host) => vec![Line::note(super::advice::refused_host(host))],
        Event::Ended(ending) => run::ended(state, ending, record),
        event => stories::lines(state, lane, event),
    }
}

fn hat(call: &Call) -> String {
    call.hat.as_ref().map(|name| format!(" ({name})")).unwrap_or_default()
}

fn gates(run: &GateRun) -> String {
    let red = run.failures().map(|result| {
        format!("{} ({})", result.gate.name, result.failure.as_deref().unwrap_or_default())
    });
    match text::list(red, 3) {
        red if !red.is_empty() => format!("gate red: {red}"),
        _ if run.results.iter().all(|result| result.is_commit()) => "no gates".to_owned(),
        _ if run.results.iter().any(|result| !result.tests.known_failures.is_empty()) => {
            "no new failure".to_owned()
        }
        _ => "gates green".to_owned(),
    }
}

fn gate_details(run: &GateRun) -> Vec<Line> {
    let error = run.error.iter().map(|error| Line::plain(format!("  {}", error.summary)));
    error.chain(checks::remarks(run)).collect()
}

pub fn transition(transition: &Transition) -> String {
    format!("{} -> {}: {}", transition.from.name(), transition.to.name(), transition.reason)
}

pub fn confidence_parts(parts: &[Part]) -> String {
    text::list(parts.iter().map(|part| format!("{} {:+}", part.name, part.points)), usize::MAX)
}

/// Describes the event with which one hat hands over to the next.
pub fn handover(topic: &str, payload: &str) -> String {
    format!("{topic} {}", text::one_line(payload, 100)).trim_end().to_owned()
}

pub fn opinion_lines(opinion: &crate::engine::Opinion) -> Vec<Line> {
    if let Some(why) = &opinion.failure {
        return vec![Line::note(format!("there was no review by {}: {why}", opinion.agent))];
    }
    let title =
        format!("Review by {}: {}", opinion.agent, text::count(opinion.findings.len(), "finding"));
    let findings = opinion.findings.iter().map(|it| {
        let task = if it.task.is_empty() { String::new() } else { format!("Task {}. ", it.task) };
        Line::new(
            if it.serious { Tone::Warning } else { Tone::Plain },
            format!("  {task}{}", it.describe()),
        )
    });
    [Line::plain(title)].into_iter().chain(findings).collect()
}
