//! One call of the agent, from its permit to its report.

use std::collections::HashSet;

use governor::clock::Clock;
use tokio::time::{Instant, sleep_until};

use super::briefing::Sources;
use super::{RunError, Runner, guard};
use crate::agent::{self, Event, LINGER, Reader, Stop};
use crate::analysis::call::{CallOutcome, CallReport};
use crate::clock;
use crate::engine::limiter::Usage;
use crate::engine::{Call, Fact, Order, Wait};
use crate::files;
use crate::git::Repository;
use crate::process::{Child, Output, Program};
use crate::project::{Config, Inputs};
use crate::store::views::LoopLog;
use crate::text;

const LAST_WORDS: &str = "last-words.txt";

impl Runner<'_> {
    /// Gives a wait instead, if the ledger has no place for the call.
    pub(super) async fn call(
        &mut self,
        inputs: &Inputs,
        needs_extending: bool,
        order: Order,
    ) -> Result<Option<Wait>, RunError> {
        let assigned = self.state().assignment().map_or(&[][..], |it| &it.tasks);
        let browser = self.browser_gate(assigned);
        let gates: Vec<_> = self.gates()?.into_iter().chain(browser).collect();
        let sources = Sources {
            project: &self.project,
            state: self.state(),
            settings: &self.settings,
            inputs,
        };
        let prompt = sources.compose(order.loop_number, &gates, needs_extending);
        let mut program = self.agent.command(&self.settings, &gates, order.budget);
        files::write_whole(program.input.insert(self.store.path("prompt.txt")), prompt.as_bytes())?;

        let _ = std::fs::remove_file(program.last_words.insert(self.store.path(LAST_WORDS)));

        let config = Config::load(&self.project, &self.config.overrides)?;
        if config.files.iter().any(|file| {
            file.1.is_some()
                && self
                    .config
                    .files
                    .iter()
                    .any(|was| was.0 == file.0 && was.1.is_some() && was.1 != file.1)
        }) {
            self.notice_once(
                "the settings have changed since this start, and take effect at the next: `ralph \
                 stop`, then start again"
                    .to_owned(),
            )?;
        }
        let users_files = inputs.files().into_iter().map(|(name, bytes)| (name, Some(bytes)));
        let settings_files =
            config.files.iter().map(|(name, bytes)| (name.clone(), bytes.as_deref()));
        let mut kept = Vec::new();
        for (name, bytes) in users_files.chain(settings_files) {
            kept.push((name, bytes.map(|bytes| self.store.kept().put(bytes, true)).transpose()?));
        }
        let copies = kept.iter().map(|(_, copy)| copy).chain([&self.state().plan.copy]);
        self.store.kept().keep_only(&copies.flatten().cloned().collect::<HashSet<_>>());
        let loop_number = order.loop_number;
        let call = Call {
            loop_number,
            tree: self.state().tree.clone().unwrap_or_default(),
            prompt: inputs.prompt_id(),
            kept,
            gates: guard::removable(&self.project, &config, &gates),
            promptless: inputs.prompt.is_none(),
            budget_is_a_share: order.budget_is_a_share,
            notes_sent: self.state().carried.notes.len(),
            head: self.repository.as_ref().and_then(Repository::head),
            log: self.recorder.views.loop_log_name(loop_number),
        };

        // Pace first and reserve last, so that the ledger's time is the launch's.
        while let Some(Err(early)) = self.pacer.as_ref().map(|pacer| pacer.check()) {
            tokio::time::sleep(early.wait_time_from(governor::clock::MonotonicClock.now())).await;
        }
        let is_own = match self.ledger.reserve(&self.settings)? {
            Ok(usage) => self.recorder.set_usage(usage),
            Err(wait) => return Ok(Some(wait)),
        };
        self.record(Fact::CallBegan(call.clone()))?;
        if is_own {
            self.warn_of_limits()?;
        }
        let report = self.converse(&program, &call).await?;
        // A limit on one model says nothing about the projects that use another.
        if let CallOutcome::UsageLimit { resets_at: Some(reset), message } = &report.outcome
            && !text::words(message).iter().any(|word| word == "opus" || word == "sonnet")
        {
            self.ledger.set_limit(Some(*reset))?;
        }
        for fact in
            guard::inspect(&self.project, &self.store, &self.config.overrides, self.state(), &call)?
        {
            self.record(fact)?;
        }
        self.end_call(report).map(|()| None)
    }

    /// Ends the call that a kill cut off, with the cost that the agent gave as it was stopped.
    pub(super) fn end_killed_call(&mut self) -> Result<(), RunError> {
        let mut reader = Reader::new(&self.project.root);
        let mut events =
            reader.stdout(&std::fs::read(self.store.path(LAST_WORDS)).unwrap_or_default());
        events.retain(|event| matches!(event, Event::Spent(_)));
        self.hear(events)?;
        self.end_call(CallReport::default())
    }

    pub(super) fn warn_of_limits(&mut self) -> Result<(), RunError> {
        for (window, warning) in
            self.recorder.usage.warnings(&self.settings, clock::now()).into_iter().enumerate()
        {
            let was_warned = std::mem::replace(&mut self.warned[window], warning.is_some());
            warning
                .filter(|_| !was_warned)
                .map(|warning| self.record(Fact::Notice(warning)))
                .transpose()?;
        }
        Ok(())
    }

    async fn converse(&mut self, program: &Program, call: &Call) -> Result<CallReport, RunError> {
        let allowed = self.allowed(self.settings.loop_timeout);
        let at_deadline =
            if allowed < self.settings.loop_timeout { Stop::Interrupt } else { Stop::Timeout };
        let mut child = Child::spawn(program, &self.custody, allowed)
            .map_err(|error| RunError::System("start the agent", error))?;
        let (mut reader, mut log) = (
            Reader::new(&self.project.root),
            LoopLog::create(&self.recorder.views.root.join(&call.log)),
        );
        let (began, mut answered, mut stopped) = (Instant::now(), None::<Instant>, None);
        let mut refusal = None;
        let exit_code = loop {
            let deadline =
                answered.map_or(began + allowed, |at| (at + LINGER).min(began + allowed));
            let mut stop = None;
            tokio::select! {
                biased;
                () = self.watch.beat() => {
                    self.attend()?;
                    let doing = self.recorder.current_activity().unwrap_or("starting");
                    let status = format!("Loop {}, {}: {doing}", call.loop_number, text::duration(began.elapsed()));
                    self.recorder.screen.status(Some(&status));
                    stop = self.watch.must_stop_now().then_some(Stop::Interrupt);
                }
                () = sleep_until(deadline), if stopped.is_none() => stop = Some(if answered.is_some() { Stop::Lingering } else { at_deadline }),
                output = child.next() => match output {
                    Output::Exited(code) => break code,
                    Output::Stderr(bytes) => {
                        log.push(bytes);
                        reader.stderr(bytes);
                    }
                    Output::Stdout(bytes) => {
                        log.push(bytes);
                        let events = reader.stdout(bytes);
                        refusal = refusal.or_else(|| self.lacking_servers(&events));
                        stop = self.hear(events)?.or(refusal.as_ref().map(|_| Stop::Interrupt));
                        answered = reader.has_answered().then(|| answered.unwrap_or_else(Instant::now));
                    }
                },
            }
            if stop.is_some() && stopped.is_none() {
                stopped = stop;
                child.stop();
            }
        };
        self.hear(reader.end_of_output())?;
        if reader.lines_passed_over() > 0 {
            self.notice_once(format!(
                "loop {}: a line of output was longer than 8 MB, and was cut",
                call.loop_number
            ))?;
        }
        let report = reader.report(
            exit_code,
            stopped,
            self.settings.completion_promise.as_deref(),
            clock::now(),
        );
        Ok(CallReport { outcome: refusal.map_or(report.outcome, CallOutcome::Refused), ..report })
    }

    fn lacking_servers(&self, events: &[Event]) -> Option<String> {
        events.iter().find_map(|event| match event {
            Event::Servers(up) => agent::missing_servers(&self.settings.required_mcp_servers, up),
            _ => None,
        })
    }

    fn hear(&mut self, events: Vec<Event>) -> Result<Option<Stop>, RunError> {
        let mut stop = None;
        for event in events {
            let known_cost = self.state().pending.as_ref().and_then(|pending| pending.cost);
            match event {
                Event::Doing(activity) => self.recorder.activity(activity)?,
                Event::Spent(so_far) if Some(so_far) > known_cost => {
                    self.record(Fact::Spent(so_far))?
                }
                Event::Allowances(allowances) if allowances != self.recorder.usage.allowances => {
                    self.ledger.set_allowances(allowances.clone())?;
                    self.recorder.set_usage(Usage { allowances, ..self.recorder.usage.clone() });
                }
                Event::Hopeless => stop = Some(Stop::Lingering),
                Event::Spent(_) | Event::Allowances(_) | Event::Servers(_) => {}
            }
        }
        Ok(stop)
    }
}
