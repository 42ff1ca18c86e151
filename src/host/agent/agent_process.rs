//! One call's process, from its start to its report.

use std::io;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::{AgentEvent, KillReason, OutputReader, ProcessExit};
use crate::host::clock;
use crate::host::process::{Child, CommandSpec, Output, ProcessScope};
use crate::model::analysis::call::CallReport;
use crate::model::units::Usd;

/// How long an agent may keep running after its result.
const LINGER: Duration = Duration::from_secs(10);

pub struct AgentProcess {
    child: Child,
    pub reader: OutputReader,
    stopped: Option<KillReason>,
    exit_code: Option<i32>,
    /// When the call's time runs out.
    deadline: Instant,
    /// If the agent has answered: when it will be ended for not exiting.
    lingers_until: Option<Instant>,
    cancel: CancellationToken,
    max_cost: Option<Usd>,
    /// The highest cost that the agent has reported.
    cost: Option<Usd>,
}

impl AgentProcess {
    pub fn spawn(
        program: &CommandSpec,
        reader: OutputReader,
        scope: &ProcessScope,
        timeout: Duration,
    ) -> io::Result<Self> {
        let deadline = Instant::now() + timeout;
        let child = Child::spawn(program, scope, timeout)?;
        let (cancel, max_cost) = (CancellationToken::new(), None);
        Ok(Self {
            deadline,
            lingers_until: None,
            child,
            reader,
            stopped: None,
            exit_code: None,
            cancel,
            max_cost,
            cost: None,
        })
    }

    /// Has the agent stopped on `cancel`, or once it has reported `max_cost` and not yet answered.
    pub fn with_stops(self, cancel: &CancellationToken, max_cost: Option<Usd>) -> Self {
        Self { cancel: cancel.clone(), max_cost, ..self }
    }

    /// Returns the events in the agent's next output, or `None` once the agent has exited. `log`
    /// gets the raw output. Safe to cancel.
    pub async fn next(&mut self, mut log: impl FnMut(&[u8])) -> Option<Vec<AgentEvent>> {
        if self.exit_code.is_some() {
            return None;
        }
        let had_answered = self.reader.has_answered();
        let output = tokio::select! {
            biased;
            () = self.cancel.cancelled() => {
                self.stop(KillReason::Interrupt);
                // From here on, only the agent's exit is awaited.
                self.cancel = CancellationToken::new();
                return Some(Vec::new());
            }
            output = self.child.next() => output,
        };
        let is_past_its_time = self.lingers_until.is_some_and(|until| Instant::now() >= until);
        let is_being_ended = self.stopped.is_some() || is_past_its_time;
        if let Output::Stdout(bytes) | Output::Stderr(bytes) = output {
            log(bytes);
        }
        let events = match output {
            // What an agent prints in reply to the signal must not undo its result.
            Output::Stdout(_) | Output::Stderr(_) if had_answered && is_being_ended => Vec::new(),
            Output::Stdout(bytes) => self.reader.stdout(bytes),
            Output::Stderr(bytes) => {
                self.reader.stderr(bytes);
                Vec::new()
            }
            Output::Exited(code) => {
                self.exit_code = Some(code);
                self.reader.end_of_output()
            }
        };
        if self.reader.has_answered() != had_answered {
            let linger = if had_answered { None } else { Some(LINGER) };
            self.lingers_until = linger.map(|linger| self.deadline.min(Instant::now() + linger));
            self.child.stop_early_in(linger);
        }
        if events.contains(&AgentEvent::LoginRefused) {
            self.stop(KillReason::Lingering);
        }
        for event in &events {
            if let AgentEvent::Spent(so_far) = event {
                self.cost = self.cost.max(Some(*so_far));
            }
        }
        // An agent may go on working after an answer, so this is asked after every output.
        if self.max_cost.is_some() && self.cost >= self.max_cost && !self.reader.has_answered() {
            self.stop(KillReason::Budget);
        }
        Some(events)
    }

    /// Stops the agent. The first reason stands. Keep calling [`Self::next`] until it has exited.
    pub fn stop(&mut self, why: KillReason) {
        if !self.child.has_timed_out() {
            self.stopped.get_or_insert(why);
        }
        self.child.stop();
    }

    /// `at_timeout` is what running out of time means for this call.
    pub fn report(self, at_timeout: KillReason, promise: Option<&str>) -> CallReport {
        let stopped = self.stopped.or(self.child.has_timed_out().then_some(at_timeout));
        let end = ProcessExit { exit_code: self.exit_code.unwrap_or(1), stopped, at: clock::now() };
        self.reader.report(end, promise)
    }
}
