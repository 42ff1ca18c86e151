//! The stories that are parked, and the earlier tries of those that get another.

use getset::Getters;
use serde::{Deserialize, Serialize};

use crate::engine::breaker::Circuit;
use crate::engine::stories::CarriedStories;
use crate::engine::{Event, LaneState, Parked, Release};
use crate::model::plan::{Plan, TaskRef};

#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters)]
#[getset(get = "pub")]
pub struct Backlog {
    parked: Vec<Parked>,
    /// Earlier tries of stories that are to be tried again. These stories are never batched.
    tried: Vec<Parked>,
    parked_in_a_row: u32,
}

impl Backlog {
    pub fn is_parked(&self, task: &TaskRef) -> bool {
        self.parked.iter().any(|parked| parked.task == *task)
    }

    /// The parked stories that the user has not since finished or removed.
    pub fn parked_in<'a>(&'a self, plan: &'a Plan) -> impl Iterator<Item = &'a Parked> {
        self.parked.iter().filter(|parked| plan.is_open(&parked.task))
    }

    pub(super) fn carried(stories: &CarriedStories) -> Self {
        Self { parked: stories.parked.clone(), tried: stories.tried.clone(), parked_in_a_row: 0 }
    }

    pub(super) fn apply(&mut self, event: &Event, lane: &LaneState) {
        let in_checkout = lane.id().is_checkout();
        match event {
            Event::Released { why, kept_on } => {
                for task in lane.assignment().iter().flat_map(|assignment| &assignment.tasks) {
                    self.release(task, why, kept_on.clone());
                }
                self.parked_in_a_row += u32::from(matches!(why, Release::Stuck(_)));
            }
            Event::Skipped(task) if !self.is_parked(task) => {
                let reason = "you skipped it".to_owned();
                self.parked.push(Parked { task: task.clone(), reason, kept_on: None });
            }
            Event::Retried(task) => {
                self.tried.retain(|tried| tried.task != *task);
                self.tried.extend(self.parked.extract_if(.., |parked| parked.task == *task));
                self.parked_in_a_row = 0;
            }
            Event::Answered(answer) => {
                self.parked.retain(|parked| !answer.tasks.contains(&parked.task));
            }
            Event::Merged(_) => self.parked_in_a_row = 0,
            Event::Evaluated(result) if in_checkout && result.passed.is_some() => {
                self.parked_in_a_row = 0;
            }
            Event::Circuit(change)
                if in_checkout && (change.reset || change.to == Circuit::Open) =>
            {
                self.parked_in_a_row = 0;
            }
            _ => {}
        }
    }

    fn release(&mut self, task: &TaskRef, why: &Release, kept_on: Option<String>) {
        let task = task.clone();
        match (why.clone(), self.parked.iter_mut().find(|parked| parked.task == task)) {
            (_, Some(skipped)) => skipped.kept_on = kept_on,
            (Release::Stuck(reason), None) => self.parked.push(Parked { task, reason, kept_on }),
            (Release::Split(reason), None) => self.tried.push(Parked { task, reason, kept_on }),
            (Release::Disputed, None) => {
                let reason = "it waits for your answer to a question".to_owned();
                self.parked.push(Parked { task, reason, kept_on });
            }
            (
                Release::Skipped
                | Release::Withdrawn
                | Release::Asked
                | Release::RedAfterReview { .. },
                None,
            ) => {}
        }
    }
}
