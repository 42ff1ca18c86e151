//! Puts the journal's records into words, for the terminal and the logs.

mod loops;
mod run;
mod stories;

pub use run::{agent_and_model, headline, totals};

use crate::engine::breaker::{Circuit, Transition};
use crate::engine::completion::{Part, THRESHOLD};
use crate::engine::{Call, Event, GateRun, Record, State, WaitReason};
use crate::host::clock;
use crate::model::text;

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

    /// Prefixes the line with a worker's story ids, since the lines of several workers interleave.
    pub fn for_worker(self, state: &State) -> Self {
        match state.assignment() {
            Some(assignment) if state.worker.is_some() => {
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
pub fn render(state: &State, record: &Record) -> Vec<Line> {
    let state = state.of_worker(record.worker);
    lines(state, record).into_iter().map(|line| line.for_worker(state)).collect()
}

fn lines(state: &State, record: &Record) -> Vec<Line> {
    let one = |tone, text: String| vec![Line::new(tone, text)];
    match &record.event {
        Event::Started(start) => run::banner(state, start),
        Event::CallBegan(call) => {
            let task = match (state.assignment(), &state.plan.next) {
                (Some(assignment), _) => format!(": {}", stories::labels(&assignment.tasks)),
                (None, Some(next)) => format!(", next task: {}", text::cut(next, 80)),
                (None, None) => String::new(),
            };
            let title = format!("Loop {}{} begins{task}", call.loop_number, hat(call));
            let log = format!("  output goes to {}", call.log);
            vec![Line::new(Tone::Activity, title), Line::new(Tone::Debug, log)]
        }
        Event::Settled(result) => loops::finished(state, result, record),
        Event::GatesRan(run) if state.pending.is_none() && !run.results.is_empty() => {
            let tone = if run.is_red() { Tone::Warning } else { Tone::Plain };
            [one(tone, format!("Checked: {}", gates(run))), gate_error(run)].concat()
        }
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
        Event::Notice(notice) => one(Tone::Warning, format!("Note: {notice}")),
        Event::Ended(ending) => run::ended(state, ending, record),
        event => stories::lines(state, event),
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
        _ => "gates green".to_owned(),
    }
}

fn gate_error(run: &GateRun) -> Vec<Line> {
    run.error.iter().map(|error| Line::plain(format!("  {}", error.summary))).collect()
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
