//! Reads one call's output, whichever agent wrote it.

use super::lines::Lines;
use super::{AgentEvent, Stop};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::claim::Claim;
use crate::model::text;
use crate::model::units::Timestamp;

/// How a call's process ended.
#[derive(Debug, Clone, Copy)]
pub struct End {
    pub exit_code: i32,
    pub stopped: Option<Stop>,
    pub at: Timestamp,
}

/// One agent's dialect.
pub(super) trait OutputParser: Send {
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>);
    fn stderr(&mut self, bytes: &[u8]);
    /// Its last event has come, so all that is left for it to do is exit.
    fn has_answered(&self) -> bool;
    /// The final message, whole.
    fn answer(&self) -> String;
    /// The report less its claim, and the final messages from which that is read.
    fn finish(self: Box<Self>, end: End) -> (CallReport, Vec<String>);
}

pub struct Reader {
    lines: Lines,
    listener: Box<dyn OutputParser>,
}

impl Reader {
    pub(super) fn new(listener: Box<dyn OutputParser>) -> Self {
        Self { lines: Lines::default(), listener }
    }

    pub fn stdout(&mut self, bytes: &[u8]) -> Vec<AgentEvent> {
        let mut events = Vec::new();
        self.lines.feed(bytes, |line| self.listener.line(line, &mut events));
        events
    }

    pub fn stderr(&mut self, bytes: &[u8]) {
        self.listener.stderr(bytes);
    }

    /// The last line may lack its newline.
    pub fn end_of_output(&mut self) -> Vec<AgentEvent> {
        self.stdout(b"\n")
    }

    pub fn answer(&self) -> String {
        self.listener.answer()
    }

    pub fn has_answered(&self) -> bool {
        self.listener.has_answered()
    }

    pub fn lines_passed_over(&self) -> usize {
        self.lines.passed_over
    }

    pub fn report(self, end: End, promise: Option<&str>) -> CallReport {
        let (report, messages) = self.listener.finish(end);
        CallReport {
            claim: Claim::read(&messages, promise),
            final_message: text::cut_middle(&text::printable(&messages.join("\n\n")), 4000),
            output_tokens: report.output_tokens.filter(|_| report.outcome == CallOutcome::Answered),
            ..report
        }
    }
}

impl Stop {
    /// What a call comes to that was stopped for this reason before it answered.
    pub(super) fn outcome(self) -> CallOutcome {
        match self {
            Self::Interrupt => CallOutcome::Interrupted,
            Self::Budget => CallOutcome::OutOfBudget,
            Self::Timeout | Self::Lingering => CallOutcome::TimedOut,
        }
    }
}
