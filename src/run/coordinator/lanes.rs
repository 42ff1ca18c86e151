//! The executors of the run's lanes, and the jobs that they are doing.

use std::collections::BTreeSet;
use std::collections::btree_map::{BTreeMap, Entry};

use tokio::sync::mpsc::{self, UnboundedReceiver, UnboundedSender};

use crate::engine::{JobKind, LaneId};
use crate::model::problem::Problem;
use crate::run::executor::{ExecutorSetup, ThreadExecutor};
use crate::run::job::{CheckoutView, Executor, Job, Link, Message};

pub struct Lanes {
    // Dropped before the executors, so that none of them is left waiting for a reply.
    pub messages: UnboundedReceiver<(LaneId, Message)>,
    sender: UnboundedSender<(LaneId, Message)>,
    executors: BTreeMap<LaneId, Box<dyn Executor>>,
    running: BTreeSet<LaneId>,
    busy_workers: Vec<(LaneId, JobKind)>,
    /// The checkout as it was when a worker's job was last started.
    pub checkout_view: CheckoutView,
}

impl Lanes {
    pub fn new() -> Self {
        let (sender, messages) = mpsc::unbounded_channel();
        Self {
            messages,
            sender,
            executors: BTreeMap::new(),
            running: BTreeSet::new(),
            busy_workers: Vec::new(),
            checkout_view: CheckoutView::default(),
        }
    }

    /// Hands the job to its lane's executor. This is where a lane's place to run is chosen.
    pub fn start(&mut self, job: Job, setup: &ExecutorSetup) -> Result<(), Problem> {
        let lane = job.lane.id();
        let executor = match self.executors.entry(lane) {
            Entry::Occupied(entry) => entry.into_mut(),
            Entry::Vacant(entry) => {
                let link = Link { lane, sender: self.sender.clone() };
                entry.insert(Box::new(ThreadExecutor::spawn(setup.clone(), link)?))
            }
        };
        executor.start(job)?;
        self.running.insert(lane);
        Ok(())
    }

    pub fn busy_workers(&self) -> &[(LaneId, JobKind)] {
        &self.busy_workers
    }

    pub fn is_any_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn mark_busy(&mut self, worker: LaneId, kind: JobKind) {
        self.busy_workers.push((worker, kind));
    }

    pub fn mark_done(&mut self, lane: LaneId) {
        self.running.remove(&lane);
        // There is one merge at a time, and it may be that of several lanes.
        let was_a_merge = self.busy_workers.contains(&(lane, JobKind::Merge));
        self.busy_workers
            .retain(|(busy, job)| *busy != lane && !(was_a_merge && *job == JobKind::Merge));
    }

    pub fn remove_worker(&mut self, lane: LaneId) {
        if !lane.is_checkout() {
            self.executors.remove(&lane);
        }
    }

    /// Returns once every executor has finished.
    pub fn shut_down(&mut self) {
        *self = Self::new();
    }
}
