//! Drives a run: it asks the engine for the next action, and carries that out.

pub mod agents;
mod control;
mod forge;
mod jobs;
mod lanes;
mod notifier;
pub mod recorder;
mod review;
mod waiting;

use std::rc::Rc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use self::agents::AgentPool;
use self::control::UserControl;
use self::lanes::Lanes;
use self::notifier::Notifier;
use self::recorder::Recorder;
use super::executor::{ExecutorSetup, stories};
use super::forge::ForgeLink;
use super::job::{IdlePeriod, JobSpec};
use crate::engine::{Action, Cause, Ending, Event, Outcome, RunState, Scheduler, Wait};
use crate::host::clock;
use crate::host::platform::KeepAwake;
use crate::model::plan::Plan;
use crate::model::problem::{FailureKind, Problem};
use crate::model::units::ContentId;
use crate::view::render::{Line, Tone};
use crate::view::report;
use crate::view::run_branch::RunBranch;

pub struct Coordinator<'a> {
    setup: ExecutorSetup,
    recorder: Recorder<'a>,
    control: UserControl,
    lanes: Lanes,
    agents: AgentPool,
    notifier: Notifier,
    inputs: LastInputs,
    /// The wait that the ledger asked for when it last refused a call.
    refusal: Option<Wait>,
    last_pruned: Option<Instant>,
}

/// What the coordinator last learned of the user's checkout.
#[derive(Default)]
struct LastInputs {
    prompt: ContentId,
    /// The plan that was parsed last, and the id of its saved copy.
    plan: (Option<ContentId>, Rc<Plan>),
    /// The user has had the chance to change files since the last snapshot.
    idle_period: Option<IdlePeriod>,
    /// A worker's commit has changed files since the last snapshot.
    has_landed: bool,
}

impl<'a> Coordinator<'a> {
    pub fn new(
        setup: ExecutorSetup,
        recorder: Recorder<'a>,
        agents: AgentPool,
        interrupted: CancellationToken,
    ) -> Self {
        Self {
            control: UserControl::new(interrupted, setup.cancel.clone()),
            lanes: Lanes::new(),
            notifier: Notifier::new(&setup),
            inputs: LastInputs::default(),
            refusal: None,
            last_pruned: None,

            agents: agents.paced(setup.settings.loop_delay),
            setup,
            recorder,
        }
    }

    /// Runs until the start ends, and records why it did. `was_killed_in_checks` says that the
    /// last start was killed while a gate or a hook ran in the checkout.
    pub async fn run(&mut self, was_killed_in_checks: bool, link: Option<&ForgeLink>) -> Outcome {
        let result = self.run_to_ending(was_killed_in_checks, link).await;
        let ending = result.unwrap_or_else(|problem| self.ending_after(problem));
        self.close(ending).await
    }

    async fn run_to_ending(
        &mut self,
        was_killed_in_checks: bool,
        link: Option<&ForgeLink>,
    ) -> Result<Ending, Problem> {
        let keep_awake = self.setup.settings.keep_awake;
        let mut awake = if keep_awake { KeepAwake::hold() } else { None };
        self.run_in_checkout(JobSpec::Recover { was_killed_in_checks }).await?;
        let mut seen = forge::Seen::at_start(self.state());
        loop {
            self.poll_control()?;
            if self.state().checkout().active_call().is_none() {
                if let Some(link) = link {
                    forge::renew_plan(self, link, &mut seen).await?;
                }
                self.reload_inputs().await?;
                if let Some(link) = link {
                    forge::keep_up(self, link, &mut seen).await?;
                }
            }
            let plan = self.plan_for_scheduling()?;
            match self.scheduler(&plan).next_action() {
                Action::Finish(ending) => {
                    // A push that failed earlier gets another try, and says again why it fails.
                    if ending.cause == Cause::Finished && self.setup.settings.push {
                        self.recorder.forget_notices();
                        self.run_in_checkout(JobSpec::Push { gated: None }).await?;
                    }
                    return match link {
                        Some(link) => forge::hand_back(self, link, ending).await,
                        None => Ok(ending),
                    };
                }
                Action::SetBreaker(lane, change) => {
                    self.recorder.record_in(lane, Event::Circuit(change))?
                }
                Action::Assign(lane, tasks) => match link {
                    Some(link) if forge::withdraw_if_gone(self, link, &tasks).await? => {}
                    _ => self.assign(lane, tasks)?,
                },
                Action::Release(lane, why) => self.release(lane, why).await?,
                Action::CloseQuestion(id) => {
                    let notice = format!(
                        "question {id} needs no answer, as the plan no longer has its task open"
                    );
                    self.recorder.record(Event::QuestionClosed { id, declarations: Vec::new() })?;
                    self.recorder.record(Event::Notice(notice))?;
                }
                Action::Start(_, crate::engine::JobKind::Review(budget)) => {
                    review::review(self, budget).await?
                }
                Action::Start(lane, kind) => self.start_job(lane, kind).await?,
                Action::MergeTogether(lanes) => self.merge_together(&lanes).await?,
                Action::AbandonBatch => self.abandon_batch()?,
                Action::Land(lane) => self.land(lane).await?,
                Action::Wait(wait) => self.wait(wait).await?,
                Action::AwaitJobs(until) => self.await_workers(until).await?,
                Action::Pause => self.pause().await?,
            }
            // The user is told only once the run has gone on long enough for sleep to matter.
            let is_long = self.recorder.ran() > Duration::from_secs(60);
            if keep_awake && is_long && !awake.as_mut().is_some_and(KeepAwake::is_held) {
                self.recorder.notice_once(
                    "this system would not let Ralph keep it awake; if it sleeps, the run goes on \
                     when it wakes"
                        .to_owned(),
                )?;
            }
        }
    }

    pub fn settings(&self) -> &crate::model::settings::Settings {
        &self.setup.settings
    }

    pub fn state(&self) -> &RunState {
        self.recorder.state()
    }

    fn scheduler<'s>(&'s self, plan: &'s Plan) -> Scheduler<'s> {
        Scheduler {
            state: self.state(),
            settings: &self.setup.settings,
            plan,
            prompt: &self.inputs.prompt,
            control: self.control.asked,
            now: clock::now(),
            ran: self.recorder.ran(),
            busy: self.lanes.busy_workers(),
            refusal: self.refusal.as_ref(),
            has_landed: self.inputs.has_landed,
        }
    }

    /// What `--max-runtime` leaves.
    fn time_left(&self) -> Option<Duration> {
        self.setup.settings.max_runtime.map(|limit| limit.saturating_sub(self.recorder.ran()))
    }

    fn ending_after(&mut self, problem: Problem) -> Ending {
        // Ignore an error here, and report the original `problem`.
        let _ = self.poll_control();
        let problem = self.setup.project.require_folder().err().unwrap_or(problem);
        match (problem.kind, self.control.asked.stop) {
            (FailureKind::Cancelled, Some(stop)) => stop.ending(),
            (FailureKind::Cancelled, None) if self.time_left() == Some(Duration::ZERO) => {
                Ending::new(Cause::MaxRuntime, "the time limit is reached")
            }
            (FailureKind::Bug, _) => Ending::new(Cause::Bug, problem.to_string()),
            _ => Ending::new(Cause::CannotRun, problem.to_string()),
        }
    }

    /// Stops the workers, tidies up, and records the ending. Nothing here may keep the run from ending.
    async fn close(&mut self, ending: Ending) -> Outcome {
        self.setup.cancel.cancel();
        while self.lanes.is_any_running() {
            let result = self.handle_next_input(None).await;
            self.recorder.log_if_failed(result);
        }
        let result = self.run_in_checkout(JobSpec::Close).await;
        self.recorder.log_if_failed(result);
        if let Some((workers, repository)) =
            self.setup.remote_workers.clone().zip(self.setup.repository.clone())
            && self.state().active_calls().next().is_none()
        {
            self.recorder.log_if_failed(workers.tidy(&repository));
        }
        self.last_pruned = None;
        let result = self.prune().await;
        self.recorder.log_if_failed(result);
        self.lanes.shut_down();
        // After an error, a child may only just have been told to stop.
        self.recorder.log_if_failed(self.setup.store.await_guardians().map_err(Problem::from));
        stories::remember_progress(&self.setup, self.state().start());

        self.recorder.reporter.status(None);
        let outcome = ending.cause.outcome();
        self.recorder.record_regardless(Event::Ended(ending));
        let report = report::write(self.setup.records_folder(), &self.setup.store);
        self.recorder.reporter.line(&match &report {
            Ok(path) => Line::new(Tone::Plain, format!("Report: {path}")),
            Err(error) => Line::note(format!("there is no report: {error}")),
        });
        if let Some(branch) = RunBranch::of(&self.setup.store, self.state()) {
            branch.lines().iter().for_each(|line| self.recorder.reporter.line(line));
        }
        let notification = crate::view::notification::ending(self.recorder.state(), report.ok());
        self.notifier.send(&self.recorder, notification);
        outcome
    }

    /// Waits briefly for the last notifications. The journal is closed by now, so failures go
    /// only to the terminal.
    pub async fn finish_notifications(&mut self) {
        for failure in self.notifier.finish().await {
            if self.recorder.is_new_notice(&failure) {
                self.recorder.reporter.line(&Line::note(failure));
            }
        }
    }
}
