//! Each worker has a [`State`] of its own, folded from the records that bear its number. What
//! concerns the whole run, such as cost and loops, is added to the run's as well.

use super::breaker::Reading;
use super::state::ThisStart;
use super::{Assignment, CarryOver, Event, Pending, Record, Stage, State};

impl State {
    /// The state that a record with this mark speaks of.
    pub fn of_worker(&self, worker: Option<u32>) -> &Self {
        worker.and_then(|number| self.workers.get(&number)).unwrap_or(self)
    }

    pub fn with_workers(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(self.workers.values())
    }

    pub fn calls_under_way(&self) -> impl Iterator<Item = &Pending> {
        self.with_workers().filter_map(|state| state.pending.as_ref())
    }

    /// Whether a loop or a merge has begun that a stop or a pause would let finish.
    pub fn is_in_a_loop(&self) -> bool {
        let is_merging = |it: &Assignment| !matches!(it.stage, Stage::Working | Stage::Preparing);
        self.with_workers()
            .any(|it| it.pending.is_some() || it.assignment().is_some_and(is_merging))
    }

    pub(super) fn add_worker(&mut self, number: u32, assignment: Option<Assignment>) {
        let mut carried =
            CarryOver { notes: std::mem::take(&mut self.carried.notes), ..Default::default() };
        carried.stories.assignment = assignment;
        let worker = Self {
            worker: Some(number),
            number: self.number,
            project: self.project.clone(),
            carried,
            now: ThisStart { start: self.now.start.clone(), ..ThisStart::default() },
            gates: self.gates.clone().filter(|run| run.is_red()),
            gate_outputs: self.gate_outputs.clone(),
            ..Self::default()
        };
        self.workers.insert(number, worker);
    }

    /// What a worker goes by during one job: its own state, with what binds the whole run.
    pub fn for_job(&self, number: u32) -> Self {
        let mut worker = self.workers.get(&number).cloned().unwrap_or_default();
        worker.carried.held_gates = self.carried.held_gates.clone();
        worker.carried.stories.tried = self.carried.stories.tried.clone();
        worker.ran = self.ran;
        worker
    }

    pub(super) fn apply_workers(&mut self, number: u32, record: &Record) {
        if matches!(record.event, Event::Assigned(_)) {
            self.add_worker(number, None);
        }
        let Some(mut worker) = self.workers.remove(&number) else { return };
        let (cost, unpriced, loops) =
            (worker.cost, worker.unpriced_calls, worker.checkpoints.len());
        match &record.event {
            Event::Merged(merge) => {
                for task in &merge.passing.tasks {
                    *self.ever_closed.entry(task.title.clone()).or_default() += 1;
                }
                (self.plan, self.parked_in_a_row) = (merge.plan.clone(), 0);
                (self.gates, self.now.gates_fresh) = (worker.gates.take(), false);
                return self.take_back_notes(worker);
            }
            Event::Released { why, kept_on } => {
                worker.assignment().inspect(|of| self.release(of, why, kept_on.as_ref()));
                return self.take_back_notes(worker);
            }
            Event::CallBegan(_) => (self.now.wait, self.rest_after) = (None, None),
            Event::CallEnded(end) => {
                self.end_call(end, record.at);
                if let Some(estimate) =
                    worker.pending.as_ref().and_then(|it| it.estimate_for(&end.report.outcome))
                {
                    self.estimates.add(estimate);
                }
                self.now.last_agent = worker.now.last_agent.clone();
                self.rest_after.take_if(|(_, outcome)| outcome.is_loop());
                let shared = worker.pending.as_ref().is_some_and(|it| it.call.budget_is_a_share);
                let outcome = &mut self.now.last_outcome;
                self.now.budget_is_tight |=
                    outcome.take_if(|it| shared && it.is_out_of_budget()).is_some();
            }
            Event::Spent(so_far) => self.estimates.see_cost(*so_far),
            Event::Held { settings, gates } => self.hold(settings, gates),
            _ => {}
        }
        worker.apply(record);
        self.cost += worker.cost.minus(cost);
        self.unpriced_calls += worker.unpriced_calls - unpriced;
        self.made_progress |= worker.made_progress;
        if let Some(checkpoint) = worker.checkpoints.get(loops) {
            self.breaker.take(&Reading::default(), checkpoint.progress);
            self.checkpoints.push(checkpoint.clone());
            self.loops += 1;
        }
        self.workers.insert(number, worker);
    }

    fn take_back_notes(&mut self, worker: Self) {
        for note in worker.carried.notes {
            if !self.with_workers().any(|state| state.carried.notes.contains(&note)) {
                self.carried.notes.push(note);
            }
        }
    }

    /// What the run's own records mean for its workers.
    pub(super) fn tell_workers(&mut self, record: &Record) {
        if matches!(
            record.event,
            Event::Started(_) | Event::WaitOver | Event::Note(_) | Event::Ended(_)
        ) {
            self.workers.values_mut().for_each(|worker| worker.apply(record));
        }
    }
}
