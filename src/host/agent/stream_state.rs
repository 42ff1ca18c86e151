//! What Codex, Gemini CLI and OpenCode have in common: JSON lines, and failures told in prose.

use super::failure::{Failure, without_result};
use super::json::{self, Items};
use super::reader::OutputParser;
use super::{AgentEvent, End, Stop};
use crate::model::analysis::call::{CallOutcome, CallReport, Denial};
use crate::model::analysis::error::useful_part;
use crate::model::text::{self, Ends};
use crate::model::units::Usd;

pub const MESSAGE_BYTES: usize = 128 << 10;
const MAX_DENIALS: usize = 20;

#[derive(Default)]
pub struct StreamState {
    /// What the agent has said since it last used a tool.
    pub message: String,
    pub result: Option<Result<(), Failure>>,
    /// Why it is retrying a request, until one succeeds.
    pub retrying: Option<Failure>,
    pub cost: Usd,
    pub used_a_tool: bool,
    /// OpenCode has begun a step, and not yet finished it.
    pub in_step: bool,
    report: CallReport,
}

pub struct Dialect {
    pub read: fn(&mut StreamState, &Items, &mut Vec<AgentEvent>),
    /// Adds what only the exit code and standard error tell.
    pub conclude: fn(&mut StreamState, End, &str),
}

pub struct Transcript {
    dialect: Dialect,
    heard: StreamState,
    stray_text: Ends,
}

impl Dialect {
    pub fn listener(self) -> Box<dyn OutputParser> {
        Box::new(Transcript {
            dialect: self,
            heard: StreamState::default(),
            stray_text: Ends::keeping(2000),
        })
    }
}

impl StreamState {
    pub fn say(&mut self, words: &str, events: &mut Vec<AgentEvent>) {
        self.message.push_str(words);
        if self.message.len() > 2 * MESSAGE_BYTES {
            self.message = text::cut_middle(&self.message, MESSAGE_BYTES);
        }
        self.retrying = None;
        let words = text::one_line(words.split("---RALPH_STATUS").next().unwrap_or_default(), 200);
        events.extend((!words.is_empty()).then_some(AgentEvent::Doing(words)));
    }

    /// What it said before a tool was not its final message.
    pub fn use_tool(&mut self, tool: &str, input: &Items, events: &mut Vec<AgentEvent>) {
        self.message.clear();
        self.retrying = None;
        self.used_a_tool = true;
        events.push(AgentEvent::Doing(describe_tool_call(tool, input)));
    }

    /// Records a tool call that the agent's own permissions refused. No rule of Ralph's can allow it.
    pub fn deny_tool(&mut self, tool: &str, input: &Items) {
        let denial = Denial { action: describe_tool_call(tool, input), rule: String::new() };
        if self.report.denials.len() < MAX_DENIALS && !self.report.denials.contains(&denial) {
            self.report.denials.push(denial);
        }
    }

    /// `error` is the tool's output, if it failed.
    pub fn end_tool(&mut self, error: Option<String>) {
        let part = |output: String| {
            useful_part(&text::printable(&text::cut_middle(&output, MESSAGE_BYTES)), 3000)
        };
        self.report.failed_tool = error.map(part);
    }

    pub fn count_tokens(&mut self, input: Option<f64>, output: Option<f64>) {
        for (sum, more) in
            [(&mut self.report.input_tokens, input), (&mut self.report.output_tokens, output)]
        {
            *sum = more.map(|more| sum.unwrap_or(0).saturating_add(more as u64)).or(*sum);
        }
    }

    pub fn is_silent(&self) -> bool {
        self.message.is_empty() && self.report == CallReport::default() && self.result.is_none()
    }
}

/// Such as "read src/main.rs".
fn describe_tool_call(tool: &str, input: &Items) -> String {
    let fields = ["command", "file_path", "filePath", "path", "pattern", "url", "query"];
    let object = fields.iter().find_map(|field| input.get(field).text()).unwrap_or_default();
    text::one_line(&format!("{tool} {}", text::cut(&object, 400)), 200)
}

impl OutputParser for Transcript {
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>) {
        match Items::parse(&json::object_text(line)) {
            Some(event) => (self.dialect.read)(&mut self.heard, &event, events),
            None => self.stray_text.push(line),
        }
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stray_text.push(bytes);
    }

    fn has_answered(&self) -> bool {
        self.heard.result.is_some()
    }

    fn answer(&self) -> String {
        self.heard.message.clone()
    }

    fn finish(self: Box<Self>, end: End) -> (CallReport, Vec<String>) {
        let (mut heard, stray) = (self.heard, self.stray_text.text());
        (self.dialect.conclude)(&mut heard, end, &stray);
        let outcome = match (&heard.result, end.stopped, &heard.retrying) {
            (Some(Ok(())), _, _) => CallOutcome::Answered,
            (_, Some(stop @ (Stop::Interrupt | Stop::Budget)), _) => stop.outcome(),
            (Some(Err(failure)), _, _) | (None, Some(_), Some(failure)) => {
                failure.outcome(heard.used_a_tool, end.at)
            }
            (None, Some(stop), None) => stop.outcome(),
            (None, None, Some(failure)) if failure.is_api_error && !heard.used_a_tool => {
                failure.outcome(false, end.at)
            }
            (None, None, _) => without_result(stray.trim(), heard.used_a_tool, end),
        };
        let messages =
            if outcome == CallOutcome::Answered { vec![heard.message] } else { Vec::new() };
        (CallReport { outcome, ..heard.report }, messages)
    }
}
