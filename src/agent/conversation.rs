//! One call's process, from its start to its report.

use std::io;
use std::time::Duration;

use super::{End, Event, Reader, Stop};
use crate::analysis::call::CallReport;
use crate::clock;
use crate::process::{Child, Custody, Output, Program};

/// How long an agent may stay after its result.
const LINGER: Duration = Duration::from_secs(10);

pub struct Conversation {
    child: Child,
    pub reader: Reader,
    stopped: Option<Stop>,
    exit_code: Option<i32>,
}

impl Conversation {
    pub fn begin(
        program: &Program,
        reader: Reader,
        custody: &Custody,
        timeout: Duration,
    ) -> io::Result<Self> {
        Ok(Self {
            child: Child::spawn(program, custody, timeout)?,
            reader,
            stopped: None,
            exit_code: None,
        })
    }

    /// What its next output tells, or `None` once it is over. `log` gets that output as it came.
    /// Safe to cancel.
    pub async fn next(&mut self, mut log: impl FnMut(&[u8])) -> Option<Vec<Event>> {
        if self.exit_code.is_some() {
            return None;
        }
        let had_answered = self.reader.has_answered();
        let events = match self.child.next().await {
            Output::Stdout(bytes) => {
                log(bytes);
                self.reader.stdout(bytes)
            }
            Output::Stderr(bytes) => {
                log(bytes);
                self.reader.stderr(bytes);
                Vec::new()
            }
            Output::Exited(code) => {
                self.exit_code = Some(code);
                self.reader.end_of_output()
            }
        };
        if self.reader.has_answered() != had_answered {
            self.child.stop_early_in((!had_answered).then_some(LINGER));
        }
        if events.contains(&Event::Hopeless) {
            self.stop(Stop::Lingering);
        }
        Some(events)
    }

    /// The first reason stands. Keep calling [`Self::next`] until it is over.
    pub fn stop(&mut self, why: Stop) {
        if !self.child.has_timed_out() {
            self.stopped.get_or_insert(why);
        }
        self.child.stop();
    }

    /// `at_timeout` is what running out of time means for this call.
    pub fn report(self, at_timeout: Stop, promise: Option<&str>) -> CallReport {
        let stopped = self.stopped.or(self.child.has_timed_out().then_some(at_timeout));
        let end = End { exit_code: self.exit_code.unwrap_or(1), stopped, at: clock::now() };
        self.reader.report(end, promise)
    }
}
