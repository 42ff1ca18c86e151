//! What Codex, Gemini CLI and OpenCode have in common: JSON lines, and failures told in prose.

use super::json::{self, Items};
use super::reader::Listener;
use super::{End, Event, Stop};
use crate::analysis::call::{CallOutcome, CallReport};
use crate::analysis::error::useful_part;
use crate::analysis::limit_message::{self, StatedReset};
use crate::clock;
use crate::text::{self, Ends, pattern};
use crate::units::{Timestamp, Usd};

pub const MESSAGE_BYTES: usize = 128 << 10;

#[derive(Debug, Default)]
pub struct Failure {
    pub message: String,
    /// Of HTTP.
    pub status: Option<u16>,
    pub reset: Option<StatedReset>,
}

#[derive(Default)]
pub struct Heard {
    /// What the agent has said since it last used a tool.
    pub message: String,
    pub result: Option<Result<(), Failure>>,
    /// Why it is retrying a request, until one succeeds.
    pub retrying: Option<Failure>,
    pub cost: Usd,
    report: CallReport,
}

pub struct Dialect {
    pub read: fn(&mut Heard, &Items, &mut Vec<Event>),
    /// Adds what only the exit code and standard error tell.
    pub conclude: fn(&mut Heard, End, &str),
    /// Its result is its last event.
    pub has_a_last_event: bool,
}

pub struct Transcript {
    dialect: Dialect,
    heard: Heard,
    stray_text: Ends,
}

impl Dialect {
    pub fn listener(self) -> Box<dyn Listener> {
        Box::new(Transcript {
            dialect: self,
            heard: Heard::default(),
            stray_text: Ends::keeping(2000),
        })
    }
}

impl Heard {
    pub fn say(&mut self, words: &str, events: &mut Vec<Event>) {
        self.message.push_str(words);
        if self.message.len() > 2 * MESSAGE_BYTES {
            self.message = text::cut_middle(&self.message, MESSAGE_BYTES);
        }
        self.retrying = None;
        let words = text::one_line(words.split("---RALPH_STATUS").next().unwrap_or_default(), 200);
        events.extend((!words.is_empty()).then_some(Event::Doing(words)));
    }

    /// What it said before a tool was not its final message.
    pub fn use_tool(&mut self, tool: &str, input: &Items, events: &mut Vec<Event>) {
        let fields = ["command", "file_path", "filePath", "path", "pattern", "url", "query"];
        let object = fields.iter().find_map(|field| input.get(field).text()).unwrap_or_default();
        (self.message, self.retrying) = (String::new(), None);
        events.push(Event::Doing(text::one_line(
            &format!("{tool} {}", text::cut(&object, 400)),
            200,
        )));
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

impl Listener for Transcript {
    fn line(&mut self, line: &[u8], events: &mut Vec<Event>) {
        match Items::parse(&json::object_text(line)) {
            Some(event) => (self.dialect.read)(&mut self.heard, &event, events),
            None => self.stray_text.push(line),
        }
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stray_text.push(bytes);
    }

    fn has_answered(&self) -> bool {
        self.dialect.has_a_last_event && self.heard.result.is_some()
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
            (Some(Err(failure)), _, _) | (None, Some(_), Some(failure)) => failure.outcome(end.at),
            (None, Some(stop), None) => stop.outcome(),
            (None, None, _) => without_result(stray.trim(), end),
        };
        let messages =
            if outcome == CallOutcome::Answered { vec![heard.message] } else { Vec::new() };
        (CallReport { outcome, ..heard.report }, messages)
    }
}

impl Failure {
    pub fn saying(message: &str) -> Self {
        let status = pattern!(r"(?i-u)(?:status|http|code)[ :]+([45]\d\d)\b").captures(message);
        Self {
            message: text::one_line(message, 400),
            status: status.and_then(|found| found[1].parse().ok()),
            reset: limit_message::read(message),
        }
    }

    pub fn outcome(&self, now: Timestamp) -> CallOutcome {
        let (message, says) =
            (self.message.clone(), |words: &regex::Regex| words.is_match(&self.message));
        if let Some(reset) = &self.reset {
            return CallOutcome::UsageLimit { message, resets_at: clock::resolve(reset, now) };
        }
        match self.status {
            Some(402) => CallOutcome::NoCredit(message),
            _ if says(pattern!(
                r"(?i-u)credit balance|insufficient[_ ](?:quota|balance|credits)|quota exceeded\. check your plan"
            )) =>
            {
                CallOutcome::NoCredit(message)
            }
            Some(401 | 403) => CallOutcome::LoggedOut(message),
            _ if says(pattern!(
                r"(?i-u)not logged in|(?:log|sign) in again|invalid (?:api key|credentials)|api key (?:not valid|is missing)|missing environment variable|set an auth method"
            )) =>
            {
                CallOutcome::LoggedOut(message)
            }
            Some(404) => CallOutcome::Refused(message),
            _ if says(pattern!(r"(?i-u)model not found|model is not supported")) => {
                CallOutcome::Refused(message)
            }
            Some(408 | 429 | 500..) => CallOutcome::Unavailable(message),
            None if says(pattern!(
                r"(?i-u)high demand|overloaded|at capacity|rate[ _]limit (?:reached|exceeded)|too many requests|stream disconnected|error sending request|fetch failed|(?:unable to|cannot) connect|reconnecting"
            )) =>
            {
                CallOutcome::Unavailable(message)
            }
            _ => CallOutcome::Failed(message),
        }
    }
}

/// The process ended by itself with no result, leaving only `output`.
pub fn without_result(output: &str, end: End) -> CallOutcome {
    let refuses = pattern!(
        r"(?mi)^(?:error: (?:unexpected argument|invalid value)|unknown argument|cannot start |not inside a trusted).*"
    );
    if let Some(refusal) = refuses.find(output) {
        return CallOutcome::Refused(text::one_line(refusal.as_str(), 400));
    }
    // Only its last word is the CLI's own; further up, anything may be quoted.
    match Failure::saying(output.lines().last().unwrap_or_default()).outcome(end.at) {
        outcome if end.exit_code != 0 && !outcome.is_loop() => outcome,
        _ => {
            let message =
                format!("the agent exited with code {} and no result\n{output}", end.exit_code);
            CallOutcome::Failed(message.trim_end().to_owned())
        }
    }
}
