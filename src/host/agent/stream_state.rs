//! Parses what Codex, Gemini CLI and OpenCode have in common: JSON lines, and failures in prose.

use super::failure::{Failure, without_result};
use super::json::{self, Items, Json};
use super::reader::OutputParser;
use super::{AgentEvent, KillReason, ProcessExit};
use crate::model::analysis::call::{CallOutcome, CallReport, Denial, Tokens};
use crate::model::analysis::error::failure_excerpt;
use crate::model::text::{self, HeadAndTail};
use crate::model::units::Usd;

pub const MESSAGE_BYTES: usize = 128 << 10;
pub const MAX_DENIALS: usize = 20;
pub const TOKEN_FIELDS: [&str; 2] = ["input_tokens", "output_tokens"];

#[derive(Default)]
pub struct StreamState {
    /// What the agent has said since it last used a tool.
    pub message: String,
    pub result: Option<Result<(), Failure>>,
    /// Why the agent is retrying a request, until a request succeeds.
    pub retrying: Option<Failure>,
    pub cost: Usd,
    pub used_a_tool: bool,
    /// OpenCode has begun a step, and not yet finished it.
    pub in_step: bool,
    pub report: CallReport,
}

pub struct Dialect {
    pub read: fn(&mut StreamState, &Items, &mut Vec<AgentEvent>),
    /// Adds what only the exit code and standard error tell.
    pub conclude: fn(&mut StreamState, ProcessExit, &str),
}

pub struct StreamParser {
    dialect: Dialect,
    state: StreamState,
    plain_text: HeadAndTail,
}

impl Dialect {
    pub fn parser(self) -> Box<dyn OutputParser> {
        let plain_text = HeadAndTail::new(2000);
        Box::new(StreamParser { dialect: self, state: StreamState::default(), plain_text })
    }
}

impl StreamState {
    pub fn add_text(&mut self, part: &str, events: &mut Vec<AgentEvent>) {
        self.message.push_str(part);
        if self.message.len() > 2 * MESSAGE_BYTES {
            self.message = text::cut_middle(&self.message, MESSAGE_BYTES);
        }
        self.retrying = None;
        let line = text::one_line(part.split("---RALPH_STATUS").next().unwrap_or_default(), 200);
        if !line.is_empty() {
            events.push(AgentEvent::Activity(line));
        }
    }

    /// Records a tool call. What the agent said before the call was not its final message.
    pub fn use_tool(&mut self, tool: &str, input: &Items, events: &mut Vec<AgentEvent>) {
        self.message.clear();
        self.retrying = None;
        self.used_a_tool = true;
        events.push(AgentEvent::Activity(describe_tool_call(tool, input)));
    }

    /// Records a tool call that the agent's own permissions refused. No rule of Ralph's can allow it.
    pub fn deny_tool(&mut self, tool: &str, input: &Items) {
        let denial = Denial { action: describe_tool_call(tool, input), rule: String::new() };
        add_denial(&mut self.report, denial);
    }

    /// `error` is the tool's output, if it failed.
    pub fn end_tool(&mut self, error: Option<String>) {
        self.report.failed_tool = error.as_deref().map(tool_error);
    }

    pub fn is_silent(&self) -> bool {
        self.message.is_empty() && self.report == CallReport::default() && self.result.is_none()
    }
}

pub fn add_denial(report: &mut CallReport, denial: Denial) {
    if report.denials.len() < MAX_DENIALS && !report.denials.contains(&denial) {
        report.denials.push(denial);
    }
}

/// Adds the input and output token counts that `usage` holds under these names.
pub fn add_tokens(report: &mut CallReport, usage: Json, [input, output]: [&str; 2]) {
    for (sum, name) in [(&mut report.input_tokens, input), (&mut report.output_tokens, output)] {
        if let Some(tokens) = usage.get(name).number() {
            *sum = Some(sum.unwrap_or(0).saturating_add(tokens as u64));
        }
    }
}

/// The useful part of a failed tool's output.
pub fn tool_error(output: &str) -> String {
    failure_excerpt(&text::printable(&text::cut_middle(output, MESSAGE_BYTES)), 3000)
}

/// Describes a tool call, such as "read src/main.rs".
fn describe_tool_call(tool: &str, input: &Items) -> String {
    let fields = ["command", "file_path", "filePath", "path", "pattern", "url", "query"];
    let object = fields.iter().find_map(|field| input.get(field).text()).unwrap_or_default();
    text::one_line(&format!("{tool} {}", text::cut(&object, 400)), 200)
}

impl OutputParser for StreamParser {
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>) {
        match Items::parse(&json::object_text(line)) {
            Some(event) => (self.dialect.read)(&mut self.state, &event, events),
            None => self.plain_text.push(line),
        }
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.plain_text.push(bytes);
    }

    fn has_answered(&self) -> bool {
        self.state.result.is_some()
    }

    fn answer(&self) -> String {
        self.state.message.clone()
    }

    fn finish(self: Box<Self>, end: ProcessExit) -> (CallReport, Vec<String>) {
        let (mut state, plain_text) = (self.state, self.plain_text.text());
        (self.dialect.conclude)(&mut state, end, &plain_text);
        let outcome = match (&state.result, end.stopped, &state.retrying) {
            (Some(Ok(())), _, _) => CallOutcome::Answered,
            (_, Some(stop @ (KillReason::Interrupt | KillReason::Budget)), _) => stop.outcome(),
            (Some(Err(failure)), _, _) | (None, Some(_), Some(failure)) => {
                failure.outcome(state.used_a_tool, end.at)
            }
            (None, Some(stop), None) => stop.outcome(),
            (None, None, Some(failure)) if failure.is_api_error && !state.used_a_tool => {
                failure.outcome(false, end.at)
            }
            (None, None, _) => without_result(plain_text.trim(), state.used_a_tool, end),
        };
        let messages =
            if outcome == CallOutcome::Answered { vec![state.message] } else { Vec::new() };
        (CallReport { outcome, ..state.report }, messages)
    }
}

/// Reads the counts of these names. `None` if there is neither input nor output.
pub fn read_tokens(usage: Json, names: [&str; 4]) -> Option<Tokens> {
    let counts = names.map(|name| usage.get(name).number());
    let [input, output, cache_writes, cache_reads] =
        counts.map(|count| count.unwrap_or(0.0) as u64);
    counts[0].or(counts[1]).map(|_| Tokens { input, output, cache_writes, cache_reads })
}

pub fn count_tokens(report: &mut CallReport, tokens: Option<Tokens>) {
    report.tokens = report.tokens.into_iter().chain(tokens).reduce(Tokens::plus);
}

/// For an agent whose input includes the cached tokens.
pub fn without_cached(tokens: Tokens) -> Tokens {
    Tokens {
        input: tokens.input.saturating_sub(tokens.cache_reads).saturating_sub(tokens.cache_writes),
        ..tokens
    }
}
