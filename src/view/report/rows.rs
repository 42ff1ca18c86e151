//! The rows of the report's tables. Each field is also a key of the report's JSON.

use serde::Serialize;

use crate::engine::{DeclaredChange, GateResult, PassedStories, Question, WaitReason};
use crate::host::clock;
use crate::model::plan::TaskRef;
use crate::model::text;
use crate::model::units::{Timestamp, Usd};
use crate::view::advice;
use crate::view::history::{PastCall, RunView};
use crate::view::status::OpenQuestion;

#[derive(Debug, Serialize)]
pub struct RedGate {
    pub name: String,
    pub failure: String,
    pub output: String,
}

impl RedGate {
    pub fn of(result: &GateResult) -> Self {
        let failure = result.failure.clone().unwrap_or_default();
        Self { name: result.gate.name.clone(), failure, output: result.output.clone() }
    }
}

#[derive(Debug, Serialize)]
pub struct QuestionRow {
    pub id: String,
    pub kind: &'static str,
    pub text: String,
    pub tasks: Vec<TaskRef>,
    pub changes: Vec<DeclaredChange>,
    pub kept_on: Option<String>,
    /// The command that answers it.
    pub command: String,
}

impl QuestionRow {
    pub fn of(question: &Question) -> Self {
        let OpenQuestion { id, kind, text, tasks } = OpenQuestion::of(question);
        let changes = question.dispute().map(|dispute| dispute.changes.clone()).unwrap_or_default();
        let (kept_on, command) = (question.kept_on.clone(), advice::answer_command(question));
        Self { id: id.to_owned(), kind, text, tasks: tasks.to_vec(), changes, kept_on, command }
    }
}

/// A task that was closed or removed in a way that the user should check.
#[derive(Debug, Serialize)]
pub struct SuspectTask {
    pub title: String,
    #[serde(rename = "loop")]
    pub loop_number: u32,
    pub what: &'static str,
    /// What the agent said in that loop.
    pub why: String,
}

impl SuspectTask {
    pub fn of(call: &PastCall, title: &str, what: &'static str) -> Self {
        let said = match call.report.prose() {
            "" => call.report.claim.recommendation.as_deref(),
            message => Some(message),
        };
        let why = text::one_line(said.unwrap_or("The agent gave no reason."), 400);
        Self { title: title.to_owned(), loop_number: call.loop_number, what, why }
    }
}

#[derive(Debug, Serialize)]
pub struct LostTestsRow {
    pub path: String,
    #[serde(rename = "loop")]
    pub loop_number: u32,
    pub tests_before: usize,
    pub tests_after: usize,
    pub deleted: bool,
}

#[derive(Debug, Serialize)]
pub struct DenialRow {
    pub action: String,
    pub rule: String,
    pub loops: Vec<u32>,
}

#[derive(Debug, Serialize)]
pub struct RefusedHost {
    /// As `name:port`.
    pub host: String,
    /// The line of settings that would allow it.
    pub setting: String,
}

impl RefusedHost {
    pub fn of(host: &str) -> Self {
        Self { host: host.to_owned(), setting: advice::setting_to_allow(host) }
    }
}

#[derive(Debug, Serialize)]
pub struct WaitRow {
    pub reason: &'static str,
    pub began: String,
    pub seconds: u64,
    #[serde(skip)]
    pub at: Timestamp,
}

#[derive(Debug, Serialize)]
pub struct CallRow {
    /// The call's number, as `ralph log` takes it.
    pub call: usize,
    #[serde(rename = "loop")]
    pub loop_number: u32,
    /// False for a call that was cut short, which does not count as a loop.
    pub is_loop: bool,
    pub began: String,
    pub seconds: u64,
    pub cost_usd: Option<f64>,
    pub agent: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<String>,
    pub hat: Option<String>,
    pub input_tokens: Option<u64>,
    pub output_tokens: Option<u64>,
    pub progress: bool,
    pub files: usize,
    pub added: u64,
    pub removed: u64,
    pub gates: &'static str,
    pub summary: String,
    pub final_message: String,
    #[serde(skip)]
    pub at: Timestamp,
}

impl CallRow {
    pub fn of(call: &PastCall) -> Self {
        let work = &call.result.work;
        Self {
            call: call.number,
            loop_number: call.loop_number,
            is_loop: call.is_loop(),
            began: clock::rfc3339(call.began),
            seconds: call.took.as_secs(),
            cost_usd: call.cost.map(Usd::dollars),
            agent: if call.agent.is_empty() { "claude".to_owned() } else { call.agent.clone() },
            machine: call.machine.clone(),
            hat: call.hat.clone(),
            input_tokens: call.report.input_tokens,
            output_tokens: call.report.output_tokens,
            progress: work.progress,
            files: work.files,
            added: work.added,
            removed: work.removed,
            gates: call.gate_colour(),
            summary: call.summary(),
            final_message: call.report.prose().to_owned(),
            at: call.began,
        }
    }
}

#[derive(Debug, Serialize)]
pub struct Learning {
    pub story: String,
    pub text: String,
}

impl Learning {
    pub fn all_of(passed: &PassedStories) -> impl Iterator<Item = Self> {
        passed.learnings.iter().map(|text| Self { story: story_ids(passed), text: text.clone() })
    }
}

/// A story that asked for a check in a browser.
#[derive(Debug, Serialize)]
pub struct BrowserCheck {
    pub story: String,
    pub checked_by_ralph: bool,
    pub pictures: Vec<String>,
}

impl BrowserCheck {
    pub fn of(passed: &PassedStories) -> Option<Self> {
        let check = passed.browser.clone()?;
        let story = story_ids(passed);
        Some(Self { story, checked_by_ralph: check.by_gate, pictures: check.pictures })
    }
}

fn story_ids(passed: &PassedStories) -> String {
    text::list(passed.tasks.iter().map(|task| &task.id), usize::MAX)
}

pub fn waits(view: &RunView) -> Vec<WaitRow> {
    let reason = |reason| match reason {
        None => "paused",
        Some(WaitReason::BetweenLoops) => "between loops",
        Some(WaitReason::CallLimit) => "call limit",
        Some(WaitReason::UsageLimit) => "usage limit",
        Some(WaitReason::UsageShare) => "usage share",
        Some(WaitReason::Backoff) => "provider failure",
        Some(WaitReason::Cooldown) => "breaker cooldown",
    };
    let waits = &view.history.waits;
    let is_waiting = view.phase().is_live()
        && (view.state.session().wait().is_some() || view.state.session().is_paused());
    let rows = waits.iter().enumerate().map(|(index, wait)| {
        let is_ongoing = is_waiting && index + 1 == waits.len();
        let took = if is_ongoing { view.now.since(wait.began) } else { wait.took };
        WaitRow {
            reason: reason(wait.reason),
            began: clock::rfc3339(wait.began),
            seconds: took.as_secs_f64().round() as u64,
            at: wait.began,
        }
    });
    rows.collect()
}
