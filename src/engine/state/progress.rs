//! What the run has achieved on its plan, which decides whether it may complete.

use std::collections::HashMap;

use getset::{CopyGetters, Getters};
use serde::{Deserialize, Serialize};

use super::checkpoints::Checkpoints;
use super::session::Session;
use crate::engine::completion::{self, Confidence};
use crate::engine::{CarryOver, Event, LaneState, Outcome, Phase, Rollback};
use crate::model::plan::Tally;
use crate::model::units::ContentId;

#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters, CopyGetters)]
pub struct Progress {
    /// At least one call made progress.
    #[getset(get_copy = "pub")]
    any_made: bool,
    /// The plan has had a required task in this run.
    #[getset(get_copy = "pub")]
    had_tasks: bool,
    /// How often the agent has closed a task of each title.
    #[getset(get = "pub")]
    times_closed: HashMap<String, usize>,
    #[getset(get_copy = "pub")]
    user_finished_the_plan: bool,
    /// The prompt that the agent last worked on.
    #[getset(get = "pub")]
    last_prompt: Option<ContentId>,
    /// The prompt of the last run that completed.
    #[getset(get = "pub")]
    completed_prompt: Option<ContentId>,
    #[getset(get = "pub")]
    confidence: Confidence,
}

impl Progress {
    pub(super) fn carried(carried: &CarryOver) -> Self {
        Self {
            // All that is left of a run that reached a limit may be the hats' review.
            any_made: carried.hats.made_progress(),
            completed_prompt: carried.completed_prompt.clone(),
            ..Self::default()
        }
    }

    pub(super) fn apply(
        &mut self,
        event: &Event,
        lane: &LaneState,
        session: &Session,
        checkpoints: &Checkpoints,
    ) {
        let before = lane.workspace().plan().tally;
        match (event, lane.phase()) {
            (Event::Evaluated(result), _) if !lane.id().is_checkout() => {
                self.any_made |= result.work.progress;
            }
            (Event::Evaluated(result), Phase::Called(active, end)) => {
                self.any_made |= result.work.progress;
                self.count_closed(&result.closed);
                self.had_tasks |= self.has_tasks(result.plan.tally, session);
                self.user_finished_the_plan &= result.plan.tally == before;
                if result.prompt_was_read(end) {
                    self.last_prompt = Some(active.call.prompt.clone());
                }
            }
            (Event::Merged(merge), _) => {
                // In the checkout this is disputed work, which an earlier run may have measured.
                self.any_made |= lane.id().is_checkout();
                self.count_closed(merge.passed.tasks.iter().map(|task| &task.title));
            }
            (Event::PlanSeen(plan), _) if lane.id().is_checkout() => {
                if plan.tally != before {
                    self.user_finished_the_plan =
                        before.open > 0 && plan.tally.open == 0 && !session.is_rolled_back();
                }
                if plan.tally.required != before.required {
                    self.had_tasks = self.has_tasks(plan.tally, session);
                }
                self.had_tasks |= plan.tally.open > 0;
            }
            (Event::Assessed(confidence), _) => self.confidence = confidence.clone(),
            (Event::Replied(reply), _) => {
                self.confidence.vetoes.retain(|veto| *veto != completion::unsettled(&reply.id));
            }
            (Event::RevertPassed(revert), _) => {
                self.confidence = Confidence::default();
                self.times_closed.retain(|title, _| !revert.titles.contains(title));
            }
            (Event::RolledBack { to, .. }, _) => {
                self.confidence = Confidence::default();
                if *to == Rollback::Loop(0) {
                    self.any_made = false;
                    self.times_closed.clear();
                } else if matches!(to, Rollback::Save(_)) {
                    self.any_made |= checkpoints.list().iter().any(|saved| saved.made_progress);
                }
            }
            (Event::Ended(ending), _) => match ending.cause.outcome() {
                Outcome::Complete => self.completed_prompt = ending.prompt.clone(),
                Outcome::Halted if !self.any_made => self.last_prompt = None,
                _ => {}
            },
            _ => {}
        }
    }

    fn count_closed<'a>(&mut self, titles: impl IntoIterator<Item = &'a String>) {
        for title in titles {
            *self.times_closed.entry(title.clone()).or_default() += 1;
        }
    }

    /// A plan that was finished before the user described a new goal says nothing about that goal.
    fn has_tasks(&self, tally: Tally, session: &Session) -> bool {
        let is_outdated = session.start().goal.is_some() && tally.open == 0 && !self.had_tasks;
        tally.required > 0 && !is_outdated
    }
}
