//! The loop itself.

use std::time::Duration;

use super::{RunError, Runner};

use crate::clock;
use crate::engine::{self, Ending, Fact, PlanView, Situation, State, Step, completion};
use crate::plan::{self, Plan};
use crate::platform::Awake;
use crate::project::Inputs;
use crate::units::ContentId;

impl Runner<'_> {
    pub(super) async fn drive(&mut self) -> Result<Ending, RunError> {
        let mut awake = self.settings.keep_awake.then(Awake::hold).flatten();
        if self.state().pending.as_ref().is_some_and(|pending| pending.end.is_none()) {
            self.end_killed_call()?;
        }
        loop {
            self.settle().await?;
            self.attend()?;
            let inputs = self.look().await?;
            let prompt = inputs.prompt_id();
            let situation = Situation {
                state: self.recorder.state(),
                settings: &self.settings,
                prompt: &prompt,
                now: clock::now(),
                ran: self.recorder.ran(),
            };
            let (step, needs_extending) =
                (engine::next_step(&situation), situation.plan_needs_extending());
            match step {
                Step::Finish(ending) => return Ok(ending),
                Step::Shift(transition) => self.record(Fact::Circuit(transition))?,
                _ if self.watch.must_stop_now() => return Ok(self.watch.ending()),
                Step::RunGates => self.check_gates().await?,
                _ if self.watch.stop.is_some() => return Ok(self.watch.ending()),
                _ if self.watch.paused => self.pause().await?,
                Step::Wait(wait) => self.wait(wait).await?,
                Step::Call => self.call(&inputs, needs_extending).await?,
            }
            // Said only once the run has gone on long enough for sleep to matter.
            if self.settings.keep_awake
                && self.recorder.ran() > Duration::from_secs(60)
                && !awake.as_mut().is_some_and(Awake::is_held)
            {
                self.notice_once(
                    "this system would not let Ralph keep it awake; if it sleeps, the run goes on \
                     when it wakes"
                        .to_owned(),
                )?;
            }
        }
    }

    pub(super) fn state(&self) -> &State {
        self.recorder.state()
    }

    pub(super) fn record(&mut self, fact: Fact) -> Result<(), RunError> {
        Ok(self.recorder.record(fact)?)
    }

    pub(super) fn notice_once(&mut self, notice: String) -> Result<(), RunError> {
        if self.noticed.insert(notice.clone()) { self.record(Fact::Notice(notice)) } else { Ok(()) }
    }

    /// Reads the project as the user has left it.
    async fn look(&mut self) -> Result<Inputs, RunError> {
        let inputs = match self.project.inputs(&self.settings) {
            Ok(inputs) => inputs,
            // An editor may be half-way through saving.
            Err(_) => {
                tokio::time::sleep(Duration::from_millis(500)).await;
                self.project.inputs(&self.settings)?
            }
        };
        self.observe_tree()?;
        let copy = inputs
            .plan_file
            .as_ref()
            .map(|file| self.store.kept().put(&file.bytes, true))
            .transpose()?;
        let known = &self.state().plan;
        let dropped = match known.dropped.is_empty() {
            true => Vec::new(),
            false => plan::still_missing(
                &known.dropped,
                &inputs.plan,
                &self.kept_plan(known.copy.as_ref()),
            ),
        };
        let view = PlanView::of(&inputs.plan, copy, dropped);
        if view != *known {
            self.record(Fact::PlanSeen(view))?;
        }
        let confidence = completion::assess(self.state(), &self.settings);
        if confidence != self.state().confidence {
            self.record(Fact::Assessed(confidence))?;
        }
        Ok(inputs)
    }

    pub(super) fn kept_plan(&self, copy: Option<&ContentId>) -> Plan {
        self.store.kept_plan(copy, &self.settings.optional_headings)
    }

    /// The time that something may take: its own limit, or what is left of the run's.
    pub(super) fn allowed(&self, own_limit: Duration) -> Duration {
        self.settings
            .max_runtime
            .map_or(own_limit, |most| own_limit.min(most.saturating_sub(self.recorder.ran())))
    }
}
