//! Puts the journal's records into words, for the terminal and the logs.

mod ends;
mod loops;
mod stories;

pub use ends::{headline, totals};

use crate::engine::breaker::{Circuit, Transition};
use crate::engine::completion::THRESHOLD;
use crate::engine::{Call, Event, GateRun, Record, State, WaitReason};
use crate::host::clock;
use crate::model::text::{self};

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
    pub fn about(self, worker: &State) -> Self {
        match worker.assignment().filter(|_| worker.worker.is_some()) {
            Some(assignment) => {
                Self::new(self.tone, format!("[{}] {}", assignment.ids(), self.text))
            }
            None => self,
        }
    }
}

/// Where a person watches the run.
pub trait Reporter: Send {
    fn line(&mut self, line: &Line);
    /// What is going on now; each replaces the last. `None` clears it.
    fn status(&mut self, status: Option<&str>);
}

/// `state` is the run as it was before the record.
pub fn render(state: &State, record: &Record) -> Vec<Line> {
    let state = state.of_worker(record.worker);
    lines(state, record).into_iter().map(|line| line.about(state)).collect()
}

fn lines(state: &State, record: &Record) -> Vec<Line> {
    let one = |tone, text: String| vec![Line::new(tone, text)];
    match &record.event {
        Event::Started(start) => ends::banner(state, start),
        Event::CallBegan(call) => {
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
        Event::Settled(settlement) => state
            .pending
            .as_ref()
            .map_or(Vec::new(), |pending| loops::settled(state, pending, settlement, record)),
        Event::GatesRan(run) if state.pending.is_none() && !run.results.is_empty() => {
            let tone = if run.is_red() { Tone::Warning } else { Tone::Plain };
            [one(tone, format!("Checked: {}", gates(run))), gate_error(run)].concat()
        }
        Event::Assessed(confidence) => {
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
        Event::Circuit(transition) => vec![shift(transition)],
        Event::Waiting(wait) if wait.reason != WaitReason::BetweenLoops => {
            let left = text::countdown(wait.until.since(record.at));
            one(
                Tone::Warning,
                format!("Waiting {left}, until {}: {}", clock::moment(wait.until), wait.detail),
            )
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
        Event::Ended(ending) => ends::ended(state, ending, record),
        fact => stories::lines(state, fact),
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
