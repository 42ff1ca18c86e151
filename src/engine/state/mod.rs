//! The state of a run, which is the result of applying its journal's records in order.

mod backlog;
mod checkpoints;
mod progress;
mod session;
mod spend;

use std::collections::BTreeMap;
use std::time::Duration;

use getset::{CopyGetters, Getters};
use serde::{Deserialize, Serialize};

use self::backlog::Backlog;
use self::checkpoints::Checkpoints;
use self::progress::Progress;
use self::session::Session;
use self::spend::Spend;
use super::backoff::Backoff;
use super::memory::Memory;
use super::merge_queue::{BatchEnd, MergeQueue};
use super::proofs::Proofs;
use super::questions::Questions;
use super::stories::{CarriedStories, CarriedWorker};
use super::{
    ActiveCall, BatchPlace, CarryOver, Event, LaneId, LaneState, Outcome, PlanView, Record, Stage,
    Start,
};
use crate::model::settings::{Gate, Held};

/// Serialised, this is enough to show a run but not to carry it on, since the lists that grow
/// with each loop are left out.
#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters, CopyGetters)]
pub struct RunState {
    /// Zero before the project's first run.
    #[getset(get_copy = "pub")]
    number: u32,
    #[getset(get = "pub")]
    project: String,
    /// How long Ralph has been running, over all starts of the run.
    #[getset(get_copy = "pub")]
    ran: Duration,
    #[getset(get = "pub")]
    session: Session,
    #[getset(get = "pub")]
    spend: Spend,
    /// The provider's failures, which hold up every lane.
    #[getset(get = "pub")]
    provider: Backoff,
    #[getset(get = "pub")]
    progress: Progress,
    #[getset(get = "pub")]
    checkpoints: Checkpoints,
    #[getset(get = "pub")]
    backlog: Backlog,
    #[getset(get = "pub")]
    proofs: Proofs,
    #[getset(get = "pub")]
    questions: Questions,
    #[getset(get = "pub")]
    memory: Memory,
    #[serde(default)]
    #[getset(get = "pub")]
    reviews: super::Reviews,
    #[serde(default)]
    #[getset(get = "pub")]
    queue: MergeQueue,
    /// Its address, once this run has opened or updated one.
    #[serde(default)]
    #[getset(get = "pub")]
    pull_request: Option<String>,
    /// Settings that were loosened during a call. Their earlier values stay in force.
    #[getset(get = "pub")]
    held_settings: Vec<Held>,
    /// Gates that were removed during a call, and stay in force.
    #[getset(get = "pub")]
    held_gates: Vec<Gate>,
    /// The lane in the user's checkout. Its plan, gates and breaker count as the run's.
    #[getset(get = "pub")]
    checkout: LaneState,
    #[getset(get = "pub")]
    workers: BTreeMap<LaneId, LaneState>,
}

impl RunState {
    pub fn start(&self) -> &Start {
        self.session.start()
    }

    /// The folder of the run's logs, reports and state files.
    pub fn records_folder(&self) -> &str {
        self.start().worktree.as_ref().map_or(&self.project, |worktree| &worktree.records)
    }

    pub fn plan(&self) -> &PlanView {
        self.checkout.workspace().plan()
    }

    /// The title of the plan's next task, unless that waits for the user.
    pub fn next_task(&self) -> Option<&String> {
        self.plan()
            .next
            .as_ref()
            .filter(|next| self.questions.waiting_tasks().all(|it| it.title != **next))
    }

    /// The last commit of the run's branch, as Ralph last saw it.
    pub fn tip(&self) -> &str {
        let head = self.checkout.workspace().history().head.as_ref();
        head.and_then(|head| head.commit.as_deref()).unwrap_or_default()
    }

    pub fn loops(&self) -> u32 {
        self.checkpoints.loops()
    }

    /// Falls back on the checkout for a worker that has finished.
    pub fn lane(&self, id: LaneId) -> &LaneState {
        self.workers.get(&id).unwrap_or(&self.checkout)
    }

    pub fn lanes(&self) -> impl Iterator<Item = &LaneState> {
        [&self.checkout].into_iter().chain(self.workers.values())
    }

    pub fn active_calls(&self) -> impl Iterator<Item = &ActiveCall> {
        self.lanes().filter_map(LaneState::active_call)
    }

    /// Whether a loop or a merge has begun that a stop or a pause would let finish.
    pub fn is_in_a_loop(&self) -> bool {
        self.lanes().any(|lane| lane.active_call().is_some() || lane.phase().has_passed())
    }

    /// A plan that never had a required task is unknown, and not finished.
    pub fn plan_finished(&self) -> bool {
        self.progress.had_tasks() && self.plan().tally.open == 0 && self.plan().dropped.is_empty()
    }

    /// Whether the next start begins a new run, unless it is told otherwise.
    pub fn is_over(&self) -> bool {
        let outcome = self.session.ending().as_ref().map(|ending| ending.cause.outcome());
        let is_final = matches!(outcome, Some(Outcome::Complete | Outcome::Limit));
        self.number == 0 || (is_final && self.checkout.active_call().is_none())
    }

    /// Returns what the next run inherits. With `afresh`, it forgets held settings, dropped tasks,
    /// parked stories, questions, learnings and the baseline.
    pub fn carry_over(&self, afresh: bool) -> CarryOver {
        let (checkout, workspace) = (&self.checkout, self.checkout.workspace());
        let workers = self.workers.iter().filter_map(|(&id, lane)| {
            let assignment = lane.assignment()?.clone();
            Some((id, CarriedWorker { assignment, stage: lane.phase().stage() }))
        });
        let mut carried = CarryOver {
            transitions: checkout.breaker().history().clone(),
            completed_prompt: self.progress.completed_prompt().clone(),
            notes: checkout.notes().clone(),
            plan: self.plan().copy.clone(),
            saves: self.checkpoints.saves().clone(),
            unfinished_rollback: self.checkpoints.unfinished_rollback().clone(),
            hats: checkout.hats().clone(),
            edits: workspace.edits().clone(),
            history: workspace.history().clone(),
            proofs: self.proofs.clone(),
            questions: self.questions.cleared(),
            memory: self.memory.without_learnings(),
            stories: CarriedStories {
                assignment: checkout.assignment().cloned(),
                users_edits: workspace.legacy_user_edits().clone(),
                workers: workers.collect(),
                ..CarriedStories::default()
            },
            ..CarryOver::default()
        };
        if afresh {
            carried.hats.reset();
            // The agent found nothing to do for a changed prompt, and the user has now agreed.
            let accepted = self.session.ending().as_ref().and_then(|ending| ending.prompt.clone());
            carried.completed_prompt = accepted.or(carried.completed_prompt);
        } else {
            carried.stories.parked.clone_from(self.backlog.parked());
            carried.stories.tried.clone_from(self.backlog.tried());
            carried.checks.clone_from(checkout.checks());
            carried.questions.clone_from(&self.questions);
            carried.memory.clone_from(&self.memory);
            carried.held_settings.clone_from(&self.held_settings);
            carried.held_gates.clone_from(&self.held_gates);
            carried.dropped.clone_from(&self.plan().dropped);
        }
        carried
    }

    pub fn apply(&mut self, record: &Record) {
        match &record.event {
            Event::RunBegan { number, project, carried } => self.begin(*number, project, carried),
            Event::Assigned(assignment) if !record.lane.is_checkout() => {
                let work =
                    CarriedWorker { assignment: assignment.clone(), stage: Stage::Preparing };
                self.add_worker(record.lane, work);
            }
            Event::PullRequestSeen(address) => self.pull_request = Some(address.clone()),
            Event::Held { settings, gates } => {
                settings.iter().for_each(|edit| self.hold_setting(edit));
                self.held_gates.extend(gates.iter().cloned());
            }
            _ if record.lane.is_checkout() || self.workers.contains_key(&record.lane) => {
                self.apply_to_groups(record);
                self.apply_to_lanes(record);
            }
            _ => {}
        }
        self.ran = record.ran();
    }

    fn begin(&mut self, number: u32, project: &str, carried: &CarryOver) {
        *self = Self {
            number,
            project: project.to_owned(),
            progress: Progress::carried(carried),
            checkpoints: Checkpoints::carried(carried),
            backlog: Backlog::carried(&carried.stories),
            proofs: carried.proofs.clone(),
            questions: carried.questions.clone(),
            memory: carried.memory.clone(),
            held_settings: carried.held_settings.clone(),
            held_gates: carried.held_gates.clone(),
            checkout: LaneState::carried(carried),
            ..Self::default()
        };
        for (id, work) in &carried.stories.workers {
            self.add_worker(*id, work.clone());
        }
    }

    fn add_worker(&mut self, id: LaneId, work: CarriedWorker) {
        self.workers.insert(id, self.checkout.new_worker(id, work));
    }

    fn hold_setting(&mut self, edit: &Held) {
        match self.held_settings.iter_mut().find(|held| held.key == edit.key) {
            // After a second edit, the value from before the first still stands.
            Some(held) if held.now == edit.was => held.now = edit.now.clone(),
            Some(held) => *held = edit.clone(),
            None => self.held_settings.push(edit.clone()),
        }
    }

    /// Each group sees the record's lane as it was before the record.
    fn apply_to_groups(&mut self, record: &Record) {
        let lane = self.workers.get(&record.lane).unwrap_or(&self.checkout);
        self.progress.apply(&record.event, lane, &self.session, &self.checkpoints);
        self.session.apply(record, lane);
        self.spend.apply(&record.event, lane);
        self.provider.apply(record);
        self.checkpoints.apply(record, lane);
        self.backlog.apply(&record.event, lane);
        self.reviews.apply(&record.event, lane);
        self.queue.apply(record, lane);
        self.memory.apply(&record.event, self.session.start().stories);
        if let Some(acceptance) = record.event.acceptance(lane.id()) {
            self.proofs.add(&acceptance.proofs);
        }
        if let Event::RevertPassed(revert) = &record.event {
            self.proofs.remove(&revert.keys);
        }
        self.questions.apply(&record.event, lane);
    }

    fn end_batch(&mut self, end: &BatchEnd) {
        match end {
            BatchEnd::Green { base, commits, gates } => {
                let (mut parent, last) = (base, commits.last().map_or(base, |(_, commit)| commit));
                for (id, commit) in commits {
                    if let Some(worker) = self.workers.get_mut(id) {
                        worker.join_batch(commit, gates, |saved| BatchPlace {
                            base: base.clone(),
                            last: last.clone(),
                            parent: parent.clone(),
                            saved,
                        });
                    }
                    parent = commit;
                }
            }
            BatchEnd::Abandoned => self.workers.values_mut().for_each(LaneState::leave_batch),
            BatchEnd::Red { .. } | BatchEnd::Apart(_) => {}
        }
    }

    fn apply_to_lanes(&mut self, record: &Record) {
        if let Event::BatchEnded(end) = &record.event {
            return self.end_batch(end);
        }
        let Some(worker) = self.workers.get_mut(&record.lane) else {
            let is_note = matches!(record.event, Event::Note(_));
            if is_note
                || matches!(record.event, Event::Started(_) | Event::WaitOver | Event::Ended(_))
            {
                self.workers.values_mut().for_each(|worker| worker.apply(record));
            }
            // While there are workers, they get the user's notes instead.
            if !is_note || self.workers.is_empty() {
                self.checkout.apply(record);
            }
            return;
        };
        match &record.event {
            Event::Merged(merge) => {
                self.checkout.receive_merge(worker, merge);
                self.remove_worker(record.lane);
            }
            Event::Released { .. } => self.remove_worker(record.lane),
            Event::Evaluated(result) if result.counts.is_some() => {
                self.checkout.count_workers_loop(result);
                worker.apply(record);
            }
            _ => worker.apply(record),
        }
    }

    /// Notes that the worker has not delivered, and that no other lane has, go back to the checkout.
    fn remove_worker(&mut self, id: LaneId) {
        let Some(worker) = self.workers.remove(&id) else { return };
        for note in worker.notes() {
            if !self.lanes().any(|lane| lane.notes().contains(note)) {
                self.checkout.add_note(note.clone());
            }
        }
    }
}
