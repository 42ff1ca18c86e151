//! Any other command. What it prints is its final message, and exit code 0 means that it answered.

use std::path::Path;

use super::failure;
use super::stream_state::MESSAGE_BYTES;
use super::{AgentEvent, Capabilities, Cli, End, OutputParser, Request};
use crate::host::process::CommandSpec;
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::claim::Claim;
use crate::model::text::{self, Ends};

pub struct Custom;

impl Cli for Custom {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "custom",
            package: "",
            login: "",
            keys: &[],
            reports_cost: false,
            can_commit: true,
            caution: None,
        }
    }

    fn prepare(&self, _: &Request, _: &mut CommandSpec) {}

    fn listener(&self, _: &Path, prompt: &str) -> Box<dyn OutputParser> {
        let prompt = text::printable(prompt)
            .lines()
            .map(|line| line.trim().to_owned())
            .filter(|line| !line.is_empty())
            .collect();
        Box::new(Printed {
            prompt,
            echoed: 0,
            held: Vec::new(),
            output: Ends::keeping(MESSAGE_BYTES),
            stderr: Ends::keeping(2000),
            lines: 0,
            status_block: String::new(),
            ended_with_status: false,
        })
    }
}

struct Printed {
    /// Its lines, less the empty ones.
    prompt: Vec<String>,
    /// How many of them have just been printed in order.
    echoed: usize,
    /// The first of those, which is the agent's own word unless the second follows.
    held: Vec<u8>,
    output: Ends,
    stderr: Ends,
    /// How many lines of its own it has printed.
    lines: usize,
    /// The lines of the status block that it is printing, if it is.
    status_block: String,
    /// Its last output was a whole status block, which is all that can mark a custom agent's result.
    ended_with_status: bool,
}

impl Printed {
    fn follow_status_block(&mut self, line: &str) {
        // The block may be in a code fence.
        if line.trim() == "```" {
            return;
        }
        self.ended_with_status = false;
        let is_in_block = !self.status_block.is_empty() || line.contains("RALPH_STATUS");
        if !is_in_block || self.status_block.len() > MESSAGE_BYTES {
            self.status_block.clear();
            return;
        }
        self.status_block.push_str(line.trim_end());
        self.status_block.push('\n');
        if line.contains("END_RALPH_STATUS") {
            // A quoted template has no exit signal.
            let block = std::mem::take(&mut self.status_block);
            self.ended_with_status = Claim::read(&[block], None).exit_signal.is_some();
        }
    }
}

impl OutputParser for Printed {
    /// An echo of the prompt is left out, since the prompt may quote a promise.
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>) {
        let words =
            text::printable(&String::from_utf8_lossy(&line[..line.len().min(MESSAGE_BYTES)]));
        // A prefix, such as "> " or "user: ", does not make it the agent's own.
        let repeats =
            |place: usize| self.prompt.get(place).is_some_and(|it| words.trim().ends_with(it));
        if words.trim().is_empty() {
            return;
        }
        if repeats(self.echoed) {
            self.echoed += 1;
            self.held = if self.echoed == 1 { line.to_vec() } else { Vec::new() };
            return;
        }
        self.echoed = 0;
        self.output.push(&std::mem::take(&mut self.held));
        self.output.push(line);
        self.lines += 1;
        self.follow_status_block(&words);
        events.push(AgentEvent::Doing(text::one_line(&words, 200)));
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stderr.push(bytes);
        // It is still at work, perhaps on a step that follows the model's answer.
        self.ended_with_status = false;
    }

    fn has_answered(&self) -> bool {
        self.ended_with_status
    }

    fn answer(&self) -> String {
        self.output.text()
    }

    fn finish(self: Box<Self>, end: End) -> (CallReport, Vec<String>) {
        let (outcome, messages) = match (end.stopped, end.exit_code) {
            (Some(_), _) if self.ended_with_status => (CallOutcome::Answered, vec![self.answer()]),
            (Some(stop), _) => (stop.outcome(), Vec::new()),
            (None, 0) => (CallOutcome::Answered, vec![self.answer()]),
            (None, _) => {
                let said = format!(
                    "{}\n{}",
                    text::cut_middle(&self.answer(), 2000).trim(),
                    self.stderr.text()
                );
                // What it did is unknown, so anything that it printed besides the error counts as work.
                let lines_of_error = usize::from(self.stderr.text().trim().is_empty());
                let did_work = self.lines > lines_of_error;
                (failure::without_result(said.trim(), did_work, end), Vec::new())
            }
        };
        (CallReport { outcome, ..CallReport::default() }, messages)
    }
}
