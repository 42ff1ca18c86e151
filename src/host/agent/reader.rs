//! Reads one call's output, whichever agent wrote it.

use super::{AgentEvent, KillReason};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::claim::Claim;
use crate::model::text;
use crate::model::text::Lines;
use crate::model::units::Timestamp;

/// How a call's process ended.
#[derive(Debug, Clone, Copy)]
pub struct ProcessExit {
    pub exit_code: i32,
    pub stopped: Option<KillReason>,
    pub at: Timestamp,
}

/// Parses the output format of one agent.
pub(super) trait OutputParser: Send {
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>);
    fn stderr(&mut self, bytes: &[u8]);
    /// Whether the agent's last event has come, so that all it has left to do is exit.
    fn has_answered(&self) -> bool;
    /// The final message, whole.
    fn answer(&self) -> String;
    /// Returns the report without its claim, and the final messages to read the claim from.
    fn finish(self: Box<Self>, end: ProcessExit) -> (CallReport, Vec<String>);
}

pub struct OutputReader {
    lines: Lines,
    parser: Box<dyn OutputParser>,
}

impl OutputReader {
    pub(super) fn new(parser: Box<dyn OutputParser>) -> Self {
        Self { lines: Lines::default(), parser }
    }

    pub fn stdout(&mut self, bytes: &[u8]) -> Vec<AgentEvent> {
        let mut events = Vec::new();
        self.lines.feed(bytes, |line| self.parser.line(line, &mut events));
        events
    }

    pub fn stderr(&mut self, bytes: &[u8]) {
        self.parser.stderr(bytes);
    }

    /// The last line may lack its newline.
    pub fn end_of_output(&mut self) -> Vec<AgentEvent> {
        self.stdout(b"\n")
    }

    pub fn answer(&self) -> String {
        self.parser.answer()
    }

    pub fn has_answered(&self) -> bool {
        self.parser.has_answered()
    }

    pub fn skipped_lines(&self) -> usize {
        self.lines.skipped
    }

    pub fn report(self, end: ProcessExit, promise: Option<&str>) -> CallReport {
        let (mut report, messages) = self.parser.finish(end);
        if report.outcome != CallOutcome::Answered {
            report.output_tokens = None;
        }
        CallReport {
            claim: Claim::read(&messages, promise),
            final_message: text::cut_middle(&text::printable(&messages.join("\n\n")), 4000),
            ..report
        }
    }
}

impl KillReason {
    /// The outcome of a call that was stopped for this reason before the agent answered.
    pub(super) fn outcome(self) -> CallOutcome {
        match self {
            Self::Interrupt => CallOutcome::Interrupted,
            Self::Budget => CallOutcome::OutOfBudget,
            Self::Timeout | Self::Lingering => CallOutcome::TimedOut,
        }
    }
}
