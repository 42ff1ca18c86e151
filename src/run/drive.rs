//! The loop itself.

use std::time::Duration;

use super::ownership::Period;
use super::{Runner, guard};
use crate::model::problem::Problem;

use crate::engine::{
    self, Cause, Ending, Event, Job, PlanView, Situation, State, Step, completion,
};
use crate::host::clock;
use crate::host::platform::KeepAwake;
use crate::host::project::Inputs;
use crate::model::plan::{self, Plan};
use crate::model::units::ContentId;

impl Runner<'_> {
    pub(super) async fn drive(&mut self, was_killed_in_checks: bool) -> Result<Ending, Problem> {
        let mut awake = self.settings.keep_awake.then(KeepAwake::hold).flatten();
        self.recover(was_killed_in_checks)?;
        loop {
            self.settle().await?;
            self.attend()?;
            let inputs = self.look().await?;
            let prompt = inputs.prompt_id();
            let situation = Situation {
                state: self.recorder.state(),
                settings: &self.settings,
                plan: &self.plan,
                prompt: &prompt,
                now: clock::now(),
                ran: self.recorder.ran(),
                busy: &self.crew.busy,
                refusal: self.crew.refusal.as_ref(),
            };
            let (step, needs_extending, order) = (
                engine::next_step(&situation),
                situation.plan_needs_extending(),
                situation.order(),
            );
            let (is_held, is_idle) =
                (self.watch.stop.is_some() || self.watch.paused, self.crew.busy.is_empty());
            match step {
                Step::Start(worker, Job::Merge) if !self.watch.must_stop_now() => {
                    self.start_job(worker, Job::Merge)?
                }
                // Only once the next merge is under way, since all the others wait for that.
                _ if self.crew.has_landed => {
                    self.tree_is_stale = true;
                    self.observe_tree()?;
                }
                Step::Finish(ending) => {
                    // A push that failed earlier, or in an earlier start, gets another try.
                    if ending.cause == Cause::Finished {
                        self.push_if_green().await?;
                    }
                    return Ok(ending);
                }
                Step::Shift(worker, transition) => {
                    drop(self.recorder.record_for(worker, Event::Circuit(transition))?)
                }
                _ if self.watch.must_stop_now() && is_idle => return Ok(self.watch.ending()),
                _ if self.watch.must_stop_now() => self.await_crew(None).await?,
                // What is under way is finished before a stop or a pause.
                Step::RunGates => self.check_gates().await?,
                Step::Release(worker, why) => self.release(worker, why)?,
                Step::Start(worker, Job::Settle) => self.start_job(worker, Job::Settle)?,
                Step::Land(worker) => self.land(worker).await?,
                _ if is_held && !is_idle => self.await_crew(None).await?,
                _ if self.watch.stop.is_some() => return Ok(self.watch.ending()),
                _ if self.watch.paused => self.pause().await?,
                Step::Await(until) => self.await_crew(until).await?,
                Step::Wait(wait) => self.wait(wait).await?,
                Step::Assign(worker, tasks) => self.assign(worker, tasks)?,
                Step::Start(worker, job) => self.start_job(worker, job)?,
                Step::Call => {
                    if let Some(refusal) = self.call(&inputs, needs_extending, order).await? {
                        self.wait(refusal).await?;
                    }
                }
            }
            // Said only once the run has gone on long enough for sleep to matter.
            if self.settings.keep_awake
                && self.recorder.ran() > Duration::from_secs(60)
                && !awake.as_mut().is_some_and(KeepAwake::is_held)
            {
                self.notice_once(
                    "this system would not let Ralph keep it awake; if it sleeps, the run goes on \
                     when it wakes"
                        .to_owned(),
                )?;
            }
        }
    }

    /// Accounts for what happened since the last start. `was_killed_in_checks`: that start was
    /// killed while a gate or a hook ran in the checkout.
    fn recover(&mut self, was_killed_in_checks: bool) -> Result<(), Problem> {
        if self.state().pending.as_ref().is_some_and(|pending| pending.end.is_none()) {
            self.assume_history()?;
            self.end_killed_call()
        } else if was_killed_in_checks && self.state().tree.is_some() {
            self.repair_head()?;
            self.attribute_changes(Period::Checks)?;
            self.record_agents_head()
        } else {
            self.observe_start()
        }
    }

    /// Reads the prompt and the plan, once any change that workers made to the plan is taken back.
    fn read_inputs(&mut self) -> Result<Inputs, Problem> {
        if self.crew.busy.is_empty() {
            self.unprotect()?;
        }
        self.restore_protected()?;
        for _ in 0..20 {
            let inputs = self.project.inputs(&self.settings);
            if !self.restore_protected()? {
                return inputs;
            }
        }
        Err(Problem::refused(
            "the plan or the settings keep changing while workers run. Find what writes to them"
                .to_owned(),
        ))
    }

    pub(super) fn state(&self) -> &State {
        self.recorder.state()
    }

    pub(super) fn record(&mut self, fact: Event) -> Result<(), Problem> {
        self.recorder.record(fact)
    }

    pub(super) fn notice_once(&mut self, notice: String) -> Result<(), Problem> {
        if self.noticed.insert(notice.clone()) {
            self.record(Event::Notice(notice))
        } else {
            Ok(())
        }
    }

    /// Reads the project as the user has left it.
    pub(super) async fn look(&mut self) -> Result<Inputs, Problem> {
        guard::require_folder(&self.project)?;
        self.keep_to_the_branch()?;
        let inputs = match self.read_inputs() {
            Ok(inputs) => inputs,
            // An editor may be half-way through saving.
            Err(_) => {
                tokio::time::sleep(Duration::from_millis(500)).await;
                self.read_inputs()?
            }
        };
        self.observe_tree()?;
        if !self.settings.hats.is_empty()
            && self.state().carried.relay.is_for_another(&inputs.prompt_id())
        {
            self.record(Event::HatsBeginAgain)?;
        }
        let copy = inputs
            .plan_file
            .as_ref()
            .map(|file| self.store.copies().put(&file.copy(), true))
            .transpose()?;
        let known = &self.state().plan;
        let dropped = match known.dropped.is_empty() {
            true => Vec::new(),
            false => plan::still_missing(
                &known.dropped,
                &inputs.plan,
                &self.stored_plan(known.copy.as_ref()),
            ),
        };
        let view = PlanView::of(&inputs.plan, copy, dropped);
        if view != *known {
            self.record(Event::PlanSeen(view))?;
        }
        let confidence = completion::assess(self.state(), &self.settings);
        if confidence != self.state().confidence && self.state().worker.is_none() {
            self.record(Event::Assessed(confidence))?;
        }
        self.plan = inputs.plan.clone();
        Ok(inputs)
    }

    pub(super) fn stored_plan(&self, copy: Option<&ContentId>) -> Plan {
        self.store.stored_plan(copy, &self.settings.optional_headings)
    }

    /// The time that something may take: its own limit, or what is left of the run's.
    pub(super) fn allowed(&self, own_limit: Duration) -> Duration {
        self.settings
            .max_runtime
            .map_or(own_limit, |most| own_limit.min(most.saturating_sub(self.recorder.ran())))
    }
}
