//! One call of the agent, from its permit to its report.

use std::collections::{BTreeMap, HashSet};
use std::time::{Duration, Instant};

use governor::clock::Clock;

use super::briefing::Sources;
use super::roster::Seat;
use super::{Runner, guard};
use crate::engine::limiter::Usage;
use crate::engine::{Call, Event, Order, Wait};
use crate::host::agent::{
    self, AgentEvent, AgentProcess, KillReason, OutputReader, Purpose, Request,
};
use crate::host::clock;
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::problem::Problem;

use crate::host::files;
use crate::host::git::Repository;
use crate::host::process::CommandSpec;
use crate::host::project::own_files::LoopLog;
use crate::host::project::{Config, Inputs};
use crate::model::text;
use crate::model::units::{ContentId, Usd};

type Kept = Vec<(String, Option<ContentId>)>;

const LOOPS_BETWEEN_SWEEPS: u32 = 16;
const LAST_WORDS: &str = "last-words.txt";

struct Terms {
    timeout: Duration,
    budget: Option<Usd>,
}

impl Runner<'_> {
    /// Gives a wait instead, if the ledger has no place for the call.
    pub(super) async fn call(
        &mut self,
        inputs: &Inputs,
        needs_extending: bool,
        order: Order,
    ) -> Result<Option<Wait>, Problem> {
        self.require_no_users_operation()?;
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
        let hat = self.state().carried.relay.hat(&self.settings).cloned();
        let seat = self.choose_seat(hat.as_ref())?;
        let mut program = seat.agent.command(&Request {
            settings: &self.settings,
            model: seat.agent.model(),
            budget: order.budget,
            purpose: Purpose::Work {
                gates: &gates,
                hat: hat.as_ref(),
                unreadable: &self.ignored.secrets,
            },
        });
        seat.agent.attach_prompt(&mut program, &prompt, self.store.path("prompt.txt"))?;
        if !self.settings.hats.is_empty() {
            self.equip(&mut program, hat.as_ref())?;
        }
        let _ = std::fs::remove_file(program.output_tail.insert(self.store.path(LAST_WORDS)));

        let (config, kept) = self.keep_users_files(inputs)?;
        let loop_number = order.loop_number;
        let call = Call {
            loop_number,
            tree: self.state().tree.clone().unwrap_or_default(),
            prompt: inputs.prompt_id(),
            modes: self.modes_of(&kept),
            kept,
            estimate: order.estimate,
            inner_heads: self.inner_heads(),
            gates: guard::removable(&self.project, &config, &gates),
            promptless: inputs.prompt.is_none(),
            budget_is_a_share: order.budget_is_a_share,
            hat: hat.as_ref().map(|hat| hat.name.clone()),
            agent: seat.agent.capabilities().name.to_owned(),
            notes_sent: self.state().carried.notes.len(),
            head: self.repository.as_ref().and_then(Repository::head),
            log: self.recorder.views.loop_log_name(loop_number),
        };

        // Pace first and reserve last, so that the ledger's time is the launch's.
        while let Some(Err(early)) = self.pacer.as_ref().map(|pacer| pacer.check()) {
            tokio::time::sleep(early.wait_time_from(governor::clock::MonotonicClock.now())).await;
        }
        let is_own = match seat.ledger.reserve(&self.settings)? {
            Ok(usage) => self.recorder.set_usage(usage),
            Err(wait) => return Ok(Some(wait)),
        };
        self.record(Event::CallBegan(call.clone()))?;
        if is_own {
            self.warn_of_limits()?;
        }
        let own_timeout =
            hat.and_then(|hat| Duration::try_from_secs_f64(hat.timeout_seconds?).ok());
        let terms = Terms {
            timeout: own_timeout.unwrap_or(self.settings.loop_timeout),
            budget: order.budget,
        };
        let report =
            self.converse(&seat, &program, seat.agent.reader(&prompt), &call, terms).await?;
        self.note_limit(&seat, &report.outcome)?;
        for fact in
            guard::inspect(&self.project, &self.store, &self.config.overrides, self.state(), &call)?
        {
            self.record(fact)?;
        }
        self.end_call(report).map(|()| None)
    }

    fn modes_of(&self, kept: &Kept) -> BTreeMap<String, u32> {
        let mode =
            |name: &String| Some((name.clone(), files::mode_of(&self.project.root.join(name))?));
        kept.iter().filter_map(|(name, _)| mode(name)).collect()
    }

    /// Copies the prompt, plan and settings as they now are, so that the agent's edits can be told.
    fn keep_users_files(&mut self, inputs: &Inputs) -> Result<(Config, Kept), Problem> {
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
            kept.push((name, bytes.map(|bytes| self.store.copies().put(bytes, true)).transpose()?));
        }
        if self.state().now.loops.is_multiple_of(LOOPS_BETWEEN_SWEEPS) {
            let copies = kept.iter().map(|(_, copy)| copy).chain([&self.state().plan.copy]);
            self.store.copies().keep_only(&copies.flatten().cloned().collect::<HashSet<_>>());
        }
        Ok((config, kept))
    }

    /// Ends the call that a kill cut off, with the cost that the agent gave as it was stopped.
    pub(super) fn end_killed_call(&mut self) -> Result<(), Problem> {
        let called = self.state().pending.as_ref().map(|pending| &pending.call.agent);
        let seat = self
            .roster
            .seats()
            .iter()
            .find(|seat| called.is_some_and(|it| it == seat.agent.capabilities().name));
        let seat = seat.unwrap_or(self.roster.main()).clone();
        let mut reader = seat.agent.reader("");
        let mut events =
            reader.stdout(&std::fs::read(self.store.path(LAST_WORDS)).unwrap_or_default());
        events.retain(|event| matches!(event, AgentEvent::Spent(_)));
        self.hear(&seat, events)?;
        self.end_call(CallReport::default())
    }

    pub(super) fn warn_of_limits(&mut self) -> Result<(), Problem> {
        for (window, warning) in
            self.recorder.usage.warnings(&self.settings, clock::now()).into_iter().enumerate()
        {
            let was_warned = std::mem::replace(&mut self.warned[window], warning.is_some());
            warning
                .filter(|_| !was_warned)
                .map(|warning| self.record(Event::Notice(warning)))
                .transpose()?;
        }
        Ok(())
    }

    async fn converse(
        &mut self,
        seat: &Seat,
        program: &CommandSpec,
        reader: OutputReader,
        call: &Call,
        terms: Terms,
    ) -> Result<CallReport, Problem> {
        let allowed = self.allowed(terms.timeout);
        let mut conversation = match AgentProcess::spawn(program, reader, &self.scope, allowed) {
            Ok(conversation) => conversation,
            Err(error) if !program.path.exists() => {
                return Ok(CallReport {
                    outcome: agent_is_missing(&error.to_string()),
                    ..CallReport::default()
                });
            }
            Err(error) => return Err(Problem::system("start the agent", error)),
        };
        self.recorder.show_call();
        let mut log = LoopLog::create(&self.recorder.views.root.join(&call.log));
        let (began, mut refusal) = (Instant::now(), None);
        loop {
            tokio::select! {
                biased;
                () = self.watch.beat() => {
                    self.attend()?;
                    let doing = self.recorder.current_activity().unwrap_or("starting");
                    let status = format!("Loop {}, {}: {doing}", call.loop_number, text::duration(began.elapsed()));
                    self.recorder.screen.status(Some(&status));
                }
                events = conversation.next(|bytes| log.push(bytes)) => {
                    let Some(events) = events else { break };
                    refusal = refusal.or_else(|| self.lacking_servers(&events));
                    self.hear(seat, events)?;
                }
            }
            let spent = self.state().pending.as_ref().and_then(|pending| pending.cost);
            if self.watch.must_stop_now() || refusal.is_some() {
                conversation.stop(KillReason::Interrupt);
            } else if terms.budget.is_some()
                && spent >= terms.budget
                && !conversation.reader.has_answered()
            {
                conversation.stop(KillReason::Budget);
            }
        }
        if conversation.reader.skipped_lines() > 0 {
            self.notice_once(format!(
                "loop {}: a line of output was longer than 8 MB, and was cut",
                call.loop_number
            ))?;
        }
        // The run's time limit is no fault of the agent's.
        let at_timeout =
            if allowed < terms.timeout { KillReason::Interrupt } else { KillReason::Timeout };
        let mut report =
            conversation.report(at_timeout, self.settings.completion_promise.as_deref());
        // It was there at the start, so it may only be updating itself.
        let did_not_start =
            text::pattern!(r"^(cannot start |the agent exited with code 12[67] and no result)");
        if let Some(message) =
            report.outcome.message().filter(|message| did_not_start.is_match(message))
            && (self.state().loops() > 0 || !program.path.exists())
        {
            report.outcome = agent_is_missing(message);
        }
        // The final message is its last word.
        report.claim.handovers.splice(..0, self.take_events());
        Ok(CallReport { outcome: refusal.map_or(report.outcome, CallOutcome::Refused), ..report })
    }

    fn lacking_servers(&self, events: &[AgentEvent]) -> Option<String> {
        events.iter().find_map(|event| match event {
            AgentEvent::Servers(up) => {
                agent::missing_servers(&self.settings.required_mcp_servers, up)
            }
            _ => None,
        })
    }

    fn hear(&mut self, seat: &Seat, events: Vec<AgentEvent>) -> Result<(), Problem> {
        for event in events {
            let known_cost = self.state().pending.as_ref().and_then(|pending| pending.cost);
            match event {
                AgentEvent::Activity(activity) => self.recorder.activity(activity)?,
                AgentEvent::Spent(so_far) if Some(so_far) > known_cost => {
                    self.record(Event::Spent(so_far))?
                }
                AgentEvent::Allowances(allowances)
                    if allowances != self.recorder.usage.allowances =>
                {
                    seat.ledger.set_allowances(allowances.clone())?;
                    self.recorder.set_usage(Usage { allowances, ..self.recorder.usage.clone() });
                }
                AgentEvent::LoginRefused
                | AgentEvent::Spent(_)
                | AgentEvent::Allowances(_)
                | AgentEvent::Servers(_) => {}
            }
        }
        Ok(())
    }
}

fn agent_is_missing(why: &str) -> CallOutcome {
    let why = text::one_line(why, 300);
    CallOutcome::Unavailable(format!(
        "the agent's program is missing, as while it updates itself ({why})"
    ))
}
