//! Any other command. What it prints is its final message, and exit code 0 means that it answered.

use std::path::Path;

use super::failure;
use super::stream_state::MESSAGE_BYTES;
use super::{AgentEvent, Capabilities, Cli, OutputParser, ProcessExit, Request, Transcriber};
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Provider;
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::analysis::claim::Claim;
use crate::model::text::{self, HeadAndTail};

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

    /// The user's settings give it what it needs.
    fn provider(&self, _: Option<&str>) -> Provider {
        Provider::default()
    }

    fn transcriber(&self) -> Option<Transcriber> {
        None
    }

    fn parser(&self, _: &Path, prompt: &str) -> Box<dyn OutputParser> {
        let prompt = text::printable(prompt);
        let lines = prompt.lines().map(str::trim).filter(|line| !line.is_empty());
        Box::new(PlainParser {
            prompt: lines.map(str::to_owned).collect(),
            echoed: 0,
            held: Vec::new(),
            output: HeadAndTail::new(MESSAGE_BYTES),
            stderr: HeadAndTail::new(2000),
            lines: 0,
            status_block: String::new(),
            ended_with_status: false,
        })
    }
}

struct PlainParser {
    /// The prompt's lines, without the empty ones.
    prompt: Vec<String>,
    /// How many of the prompt's lines have just been printed in order.
    echoed: usize,
    /// The first echoed line, which is the agent's own output unless the second follows.
    held: Vec<u8>,
    output: HeadAndTail,
    stderr: HeadAndTail,
    /// How many lines the agent has printed that are no echo.
    lines: usize,
    /// The lines so far of an unfinished status block.
    status_block: String,
    /// The last output was a whole status block, which is all that marks a custom agent's result.
    ended_with_status: bool,
}

impl PlainParser {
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

impl OutputParser for PlainParser {
    /// An echo of the prompt is left out, since the prompt may quote a promise.
    fn line(&mut self, line: &[u8], events: &mut Vec<AgentEvent>) {
        let printed =
            text::printable(&String::from_utf8_lossy(&line[..line.len().min(MESSAGE_BYTES)]));
        if printed.trim().is_empty() {
            return;
        }
        // A line with a prefix, such as "> " or "user: ", is still an echo.
        if self.prompt.get(self.echoed).is_some_and(|next| printed.trim().ends_with(next)) {
            self.echoed += 1;
            self.held = if self.echoed == 1 { line.to_vec() } else { Vec::new() };
            return;
        }
        self.echoed = 0;
        self.output.push(&std::mem::take(&mut self.held));
        self.output.push(line);
        self.lines += 1;
        self.follow_status_block(&printed);
        events.push(AgentEvent::Activity(text::one_line(&printed, 200)));
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stderr.push(bytes);
        // The agent is still at work, perhaps on a step that follows the model's answer.
        self.ended_with_status = false;
    }

    fn has_answered(&self) -> bool {
        self.ended_with_status
    }

    fn answer(&self) -> String {
        self.output.text()
    }

    fn finish(self: Box<Self>, end: ProcessExit) -> (CallReport, Vec<String>) {
        let (outcome, messages) = match (end.stopped, end.exit_code) {
            (Some(_), _) if self.ended_with_status => (CallOutcome::Answered, vec![self.answer()]),
            (Some(stop), _) => (stop.outcome(), Vec::new()),
            (None, 0) => (CallOutcome::Answered, vec![self.answer()]),
            (None, _) => {
                let (stdout, stderr) = (text::cut_middle(&self.answer(), 2000), self.stderr.text());
                let output = format!("{}\n{stderr}", stdout.trim());
                // What the agent did is unknown, so any output besides the error counts as work.
                let did_work = self.lines > usize::from(stderr.trim().is_empty());
                (failure::without_result(output.trim(), did_work, end), Vec::new())
            }
        };
        (CallReport { outcome, ..CallReport::default() }, messages)
    }
}
