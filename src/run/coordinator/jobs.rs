//! How the coordinator hands out jobs, and what it does with their messages and results.

use std::rc::Rc;
use std::time::{Duration, Instant};

use super::Coordinator;
use crate::engine::{
    self, Assignment, Call, Event, Evidence, JobKind, LaneId, Phase, Question, Release, Stage,
    completion,
};
use crate::host::clock;
use crate::model::plan::{Plan, TaskRef};
use crate::model::problem::Problem;
use crate::model::units::ContentId;
use crate::run::executor::hats;
use crate::run::job::{CallSpec, IdlePeriod, Job, JobContext, JobOutput, JobSpec, Message, Permit};
use crate::view::notification;
use crate::view::state_files::prune_logs;

const PRUNE_EVERY: Duration = Duration::from_secs(30);

impl Coordinator<'_> {
    /// Starts a job that the engine has asked for. A job in the checkout is awaited, and a worker's
    /// goes on beside the loop.
    pub(super) async fn start_job(&mut self, lane: LaneId, kind: JobKind) -> Result<(), Problem> {
        let spec = match kind {
            JobKind::Prepare => JobSpec::Prepare,
            JobKind::Check => JobSpec::Check,
            JobKind::Baseline => JobSpec::Baseline,
            JobKind::Restore => match self.state().questions().next_accepted() {
                Some(question) => JobSpec::Restore(Box::new(question.clone())),
                None => return Err(Problem::bug("there is no accepted work to bring back")),
            },
            JobKind::Save => JobSpec::AfterLoop { scratchpad_entry: None, push: false },
            JobKind::Merge => {
                let suspects = self.state().queue().suspects_on(self.state().tip());
                JobSpec::Merge {
                    known_to_fail: suspects
                        .filter(|it| it.lanes == [lane])
                        .map(|it| it.gates.clone()),
                }
            }
            JobKind::Review(_) => return Err(Problem::bug("a review is no ordinary job")),
            JobKind::Gates => JobSpec::Gates {
                last_loop: self.state().progress().any_made().then_some(self.state().loops()),
            },
            JobKind::Call(budget) => {
                let agent = self.agents.choose(lane, &self.setup.settings, &mut self.recorder)?;
                JobSpec::Call(Box::new(CallSpec::of(
                    &self.scheduler(&Plan::default()),
                    agent,
                    budget,
                )))
            }
            JobKind::Rescan => {
                self.inputs.idle_period = self.inputs.idle_period.max(Some(IdlePeriod::Wait));
                return self.reload_inputs().await;
            }
        };
        if !lane.is_checkout() {
            self.share_with_workers().await?;
            self.lanes.mark_busy(lane, self.kind_of_work(lane, kind));
            return self.dispatch(lane, spec);
        }
        if let JobOutput::Evidence(evidence) = self.run_in_checkout(spec).await? {
            let (follow_up, closed) = self.evaluate(lane, *evidence)?;
            if !matches!(follow_up, JobSpec::AfterLoop { scratchpad_entry: None, push: false }) {
                self.run_in_checkout(follow_up).await?;
            }
            self.announce_tasks(&closed).await;
            self.prune().await?;
        }
        Ok(())
    }

    /// The check of a call that is still under way on another machine keeps that call's share of the budget.
    fn kind_of_work(&self, lane: LaneId, kind: JobKind) -> JobKind {
        let Phase::Calling(active) = self.state().lane(lane).phase() else { return kind };
        let Some(remote) = &active.call.remote else { return kind };
        JobKind::Call(engine::CallBudget {
            loop_number: active.call.loop_number,
            max_cost: remote.max_cost,
            ..Default::default()
        })
    }

    /// All of the lanes are busy until the batch has ended.
    pub(super) async fn merge_together(&mut self, lanes: &[LaneId]) -> Result<(), Problem> {
        let last = *lanes.last().ok_or_else(|| Problem::bug("a batch is empty"))?;
        self.share_with_workers().await?;
        lanes.iter().for_each(|lane| self.lanes.mark_busy(*lane, JobKind::Merge));
        let workers = lanes.iter().map(|lane| self.state().lane(*lane).clone()).collect();
        self.dispatch(last, JobSpec::MergeTogether(workers))
    }

    async fn share_with_workers(&mut self) -> Result<(), Problem> {
        let JobOutput::Checkout(view) = self.run_in_checkout(JobSpec::ShareWithWorkers).await?
        else {
            return Err(wrong_output());
        };
        self.lanes.checkout_view = view;
        Ok(())
    }

    /// Runs a job in the user's checkout to its end, and serves the workers and the user meanwhile.
    pub(super) async fn run_in_checkout(&mut self, spec: JobSpec) -> Result<JobOutput, Problem> {
        self.dispatch(LaneId::CHECKOUT, spec)?;
        loop {
            if let Some(output) = self.handle_next_input(None).await? {
                return Ok(output);
            }
        }
    }

    fn dispatch(&mut self, lane: LaneId, spec: JobSpec) -> Result<(), Problem> {
        let state = self.recorder.state();
        let mut context = JobContext {
            start: state.start().clone(),
            held_gates: state.held_gates().clone(),
            // A run that has used up its time still hands its work back.
            time_left: self.time_left().filter(|_| !matches!(spec, JobSpec::PushForReview)),
            has_workers: !state.workers().is_empty() || self.inputs.has_landed,
            workers_are_busy: !self.lanes.busy_workers().is_empty(),
            questions: state.questions().clone(),
            fixing: state.reviews().fixing(),
            ..JobContext::default()
        };
        if !lane.is_checkout() {
            context.checkout = self.lanes.checkout_view.clone();
        }
        self.lanes.start(Job { spec, lane: state.lane(lane).clone(), context }, &self.setup)
    }

    /// Returns the output of the checkout's job, if that is what the message brings.
    pub(super) fn handle_message(
        &mut self,
        lane: LaneId,
        message: Message,
    ) -> Result<Option<JobOutput>, Problem> {
        match message {
            Message::Event(event, written) => {
                if let Event::CallEnded(end) = &*event {
                    self.agents
                        .in_use(lane)
                        .ledger
                        .add_tokens(end.report.tokens, &self.setup.settings)?;
                    let outcome = &end.report.outcome;
                    self.agents.note_usage_limit(lane, outcome, &self.setup.settings)?;
                }
                self.recorder.record_and_reply(lane, *event, &written, ())?;
            }
            Message::Launch(call, reply) => self.permit_launch(lane, *call, &reply)?,
            Message::Notice(notice) => self.recorder.record_in(lane, Event::Notice(notice))?,
            Message::NoticeOnce(notice) if !self.recorder.is_new_notice(&notice) => {}
            Message::NoticeOnce(notice) => self.recorder.record_in(lane, Event::Notice(notice))?,
            Message::Activity(activity) => self.recorder.activity(lane, activity)?,
            Message::Allowances(allowances) if allowances == self.recorder.usage.allowances => {}
            Message::Allowances(allowances) => {
                self.agents.in_use(lane).ledger.set_allowances(allowances.clone())?;
                self.recorder.usage.allowances = allowances;
            }
            Message::Done(result) => {
                self.lanes.mark_done(lane);
                match result? {
                    output if lane.is_checkout() => return Ok(Some(output)),
                    JobOutput::Evidence(evidence) => {
                        let (follow_up, _) = self.evaluate(lane, *evidence)?;
                        self.lanes.mark_busy(lane, JobKind::Check);
                        self.dispatch(lane, follow_up)?;
                    }
                    JobOutput::Batch(Some(end)) => {
                        self.recorder.record(Event::BatchEnded(Box::new(end)))?
                    }
                    _ => {}
                }
            }
        }
        Ok(None)
    }

    /// The ledger is asked at the last moment, so that its time is the launch's.
    fn permit_launch(
        &mut self,
        lane: LaneId,
        call: Call,
        reply: &std::sync::mpsc::Sender<Permit>,
    ) -> Result<(), Problem> {
        let answer = match self.agents.time_to_next_launch() {
            Some(delay) => Permit::RetryIn(delay),
            None => match self.agents.in_use(lane).ledger.reserve(&self.setup.settings)? {
                Ok(usage) => {
                    self.recorder.usage = usage;
                    let began = Event::CallBegan(call);
                    self.recorder.record_and_reply(lane, began, reply, Permit::Granted)?;
                    return self.recorder.warn_of_limits(&self.setup.settings);
                }
                Err(wait) => {
                    self.refusal = Some(wait);
                    Permit::Refused
                }
            },
        };
        reply.send(answer).map_err(|_| Problem::bug("an executor left before it had its answer"))
    }

    /// Has the engine evaluate a call. Returns the job that follows, and the tasks that closed.
    fn evaluate(
        &mut self,
        id: LaneId,
        evidence: Evidence,
    ) -> Result<(JobSpec, Vec<String>), Problem> {
        let before = self.state().lane(id).workspace().plan().copy.clone();
        let (before, after) =
            (self.saved_plan(id, before), self.saved_plan(id, evidence.plan.clone()));
        let (state, settings) = (self.state(), &self.setup.settings);
        let lane = state.lane(id);
        let result = engine::evaluate(state, lane, settings, evidence, &before, &after);
        let turn = lane.active_call().zip(result.turn.as_ref());
        let story_is_open = lane.assignment().is_some() && result.passed.is_none();
        let follow_up = JobSpec::AfterLoop {
            scratchpad_entry: turn
                .map(|(active, turn)| hats::scratchpad_entry(state.number(), &active.call, turn)),
            push: settings.push && !result.commits.is_empty() && !story_is_open,
        };
        let closed = result.closed.clone();
        self.recorder.record_in(id, Event::Evaluated(Box::new(result)))?;
        Ok((follow_up, closed))
    }

    /// The plan as far as the engine needs it. A question follows its task through a rewording.
    pub(super) fn plan_for_scheduling(&mut self) -> Result<Rc<Plan>, Problem> {
        Ok(match (self.state().start().stories, self.state().questions().all()) {
            (true, _) => self.current_plan(),
            (false, []) => Rc::default(),
            (false, _) => self.setup.store.known_plan(self.state())?.into(),
        })
    }

    pub(super) fn current_plan(&mut self) -> Rc<Plan> {
        self.saved_plan(LaneId::CHECKOUT, self.state().plan().copy.clone())
    }

    fn saved_plan(&mut self, lane: LaneId, copy: Option<ContentId>) -> Rc<Plan> {
        if self.inputs.plan.0 != copy {
            let store = self.setup.store_of(lane);
            let plan = store.stored_plan(copy.as_ref(), &self.setup.settings.optional_headings);
            self.inputs.plan = (copy, Rc::new(plan));
        }
        Rc::clone(&self.inputs.plan.1)
    }

    /// Reads the project as the user has left it.
    pub(super) async fn reload_inputs(&mut self) -> Result<(), Problem> {
        let after = self.inputs.idle_period.take();
        let JobOutput::Prompt(prompt) = self.run_in_checkout(JobSpec::Observe { after }).await?
        else {
            return Err(wrong_output());
        };
        self.inputs.prompt = prompt;
        self.inputs.has_landed &= after.is_none();
        let confidence = completion::assess(self.state(), &self.setup.settings);
        if confidence != *self.state().progress().confidence() {
            self.recorder.record(Event::Assessed(confidence))?;
        }
        Ok(())
    }

    pub(super) fn assign(&mut self, lane: LaneId, tasks: Vec<TaskRef>) -> Result<(), Problem> {
        let head = self.state().checkout().workspace().history().head.as_ref();
        let base = head.and_then(|head| head.commit.clone());
        let assignment = Assignment { tasks, base, since: clock::now(), ..Assignment::default() };
        self.recorder.record_in(lane, Event::Assigned(assignment))
    }

    pub(super) async fn release(&mut self, lane: LaneId, why: Release) -> Result<(), Problem> {
        let spec = JobSpec::Park(Box::new(self.state().lane(lane).clone()), why.clone());
        let JobOutput::ParkedOn(kept_on) = self.run_in_checkout(spec).await? else {
            return Err(wrong_output());
        };
        self.lanes.remove_worker(lane);
        let questions = self.state().questions();
        let raised = questions.raised_by(self.state().lane(lane), &why);
        let raised = raised.filter(|question| !questions.all().contains(question));
        self.recorder.record_in(lane, Event::Released { why, kept_on })?;
        self.notifier.send(&self.recorder, raised.as_ref().map(notification::question));
        Ok(())
    }

    pub(super) async fn land(&mut self, lane: LaneId) -> Result<(), Problem> {
        let worker = self.state().lane(lane).clone();
        let Phase::Landing(passed, commit) = worker.phase().clone() else { return Ok(()) };
        let is_in_a_batch = worker.assignment().is_some_and(|it| it.batch.is_some());
        let JobOutput::Landed(Some(merge)) =
            self.run_in_checkout(JobSpec::Land(Box::new(worker))).await?
        else {
            if is_in_a_batch {
                return self.abandon_batch();
            }
            return self.recorder.record_in(lane, Event::StageChanged(Stage::Passed(passed)));
        };
        self.lanes.remove_worker(lane);
        self.recorder.record_in(lane, Event::Merged(merge))?;
        self.inputs.has_landed = true;
        if self.setup.settings.push {
            self.run_in_checkout(JobSpec::Push { gated: Some(commit) }).await?;
        }
        self.announce_tasks(&passed.tasks.into_iter().map(|task| task.title).collect::<Vec<_>>())
            .await;
        Ok(())
    }

    pub(super) fn abandon_batch(&mut self) -> Result<(), Problem> {
        self.recorder.record(Event::BatchEnded(Box::new(engine::BatchEnd::Abandoned)))
    }

    async fn announce_tasks(&mut self, closed: &[String]) {
        self.notifier.send(&self.recorder, notification::tasks_done(self.recorder.state(), closed));
        if self.setup.settings.hook.is_some() && !closed.is_empty() {
            // What a quick hook writes in the project must not pass for the agent's next work.
            self.notifier.wait_briefly().await;
            self.inputs.idle_period = self.inputs.idle_period.max(Some(IdlePeriod::Wait));
        }
    }

    /// Deletes the oldest logs and snapshots over their size limits, while no lane is at work.
    pub(super) async fn prune(&mut self) -> Result<(), Problem> {
        let state = self.recorder.state();
        let is_at_work = state.checkout().active_call().is_some()
            || state.checkout().checks().dispute().is_some()
            || state.checkout().checks().question().is_some()
            || !state.workers().is_empty();
        if is_at_work
            || state.loops() == 0
            || self.last_pruned.is_some_and(|at| at.elapsed() < PRUNE_EVERY)
        {
            return Ok(());
        }
        self.last_pruned = Some(Instant::now());
        prune_logs(self.setup.records_folder(), u64::from(self.setup.settings.max_log_mb) << 20);
        let (checkpoints, known) = (state.checkpoints(), state.checkout().workspace());
        let current =
            [checkpoints.first_tree(), known.tree(), known.loop_base(), &known.edits().tree];
        let saves = checkpoints.saves().iter().map(|save| &save.tree);
        let loops = checkpoints.list().iter().flat_map(|saved| [&saved.before, &saved.after]);
        let baselines = state.checkout().checks().baselines().map(|baseline| &baseline.tree);
        let parked = state.questions().all().iter().map(Question::work);
        let parked = parked.flat_map(|work| [&work.before, &work.after]);
        let needed = current.into_iter().flatten().chain(saves).chain(baselines).chain(parked);
        let needed = needed.cloned().collect();
        self.run_in_checkout(JobSpec::Prune { needed, wanted: loops.cloned().collect() }).await?;
        Ok(())
    }
}

fn wrong_output() -> Problem {
    Problem::bug("an executor answered a job with the output of another")
}
