//! Any other command. What it prints is its final message, and exit code 0 means that it answered.

use std::path::Path;

use super::heard::{self, MESSAGE_BYTES};
use super::{Cli, End, Event, Facts, Listener, Request};
use crate::analysis::call::{CallOutcome, CallReport};
use crate::process::Program;
use crate::text::{self, Ends};

pub struct Custom;

impl Cli for Custom {
    fn facts(&self) -> &'static Facts {
        &Facts {
            name: "custom",
            package: "",
            login: "",
            keys: &[],
            reports_cost: false,
            can_commit: true,
            caution: None,
        }
    }

    fn prepare(&self, _: &Request, _: &mut Program) {}

    fn listener(&self, _: &Path, prompt: &str) -> Box<dyn Listener> {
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
}

impl Listener for Printed {
    /// An echo of the prompt is left out, since the prompt may quote a promise.
    fn line(&mut self, line: &[u8], events: &mut Vec<Event>) {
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
        events.push(Event::Doing(text::one_line(&words, 200)));
    }

    fn stderr(&mut self, bytes: &[u8]) {
        self.stderr.push(bytes);
    }

    fn has_answered(&self) -> bool {
        false
    }

    fn answer(&self) -> String {
        self.output.text()
    }

    fn finish(self: Box<Self>, end: End) -> (CallReport, Vec<String>) {
        let (outcome, messages) = match (end.stopped, end.exit_code) {
            (Some(stop), _) => (stop.outcome(), Vec::new()),
            (None, 0) => (CallOutcome::Answered, vec![self.answer()]),
            (None, _) => {
                let said = format!(
                    "{}\n{}",
                    text::cut_middle(&self.answer(), 2000).trim(),
                    self.stderr.text()
                );
                (heard::without_result(said.trim(), end), Vec::new())
            }
        };
        (CallReport { outcome, ..CallReport::default() }, messages)
    }
}
