//! What belongs to the latest start, and not to the whole run.

use getset::{CopyGetters, Getters};
use serde::{Deserialize, Serialize};

use crate::engine::breaker::Circuit;
use crate::engine::{Ending, Event, LaneState, Phase, Record, Start, Wait};
use crate::model::analysis::call::CallOutcome;
use crate::model::units::Timestamp;

#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters, CopyGetters)]
pub struct Session {
    #[getset(get = "pub")]
    start: Start,
    #[getset(get_copy = "pub")]
    began: Timestamp,
    #[getset(get_copy = "pub")]
    loops: u32,
    /// A call ran to its end, or closed a task.
    #[getset(get_copy = "pub")]
    prompt_was_read: bool,
    /// Loops in a row that ended with a question, and closed no task.
    #[getset(get_copy = "pub")]
    questions_in_a_row: u32,
    /// How many trial loops the breaker has allowed.
    #[getset(get_copy = "pub")]
    trials: u32,
    #[getset(get_copy = "pub")]
    opened_the_breaker: bool,
    /// A worker has run out of its share of the budget.
    #[getset(get_copy = "pub")]
    budget_is_tight: bool,
    #[getset(get = "pub")]
    last_outcome: Option<CallOutcome>,
    #[getset(get = "pub")]
    last_agent: Option<String>,
    #[getset(get = "pub")]
    wait: Option<Wait>,
    #[getset(get_copy = "pub")]
    is_paused: bool,
    #[getset(get = "pub")]
    ending: Option<Ending>,
    /// The user has rolled the files back since this start.
    #[getset(get_copy = "pub")]
    is_rolled_back: bool,
    /// The user has taken a task back since this start.
    #[getset(get_copy = "pub")]
    has_reverted: bool,
}

impl Session {
    pub(super) fn apply(&mut self, record: &Record, lane: &LaneState) {
        match (&record.event, lane.phase()) {
            (Event::Started(start), _) => {
                *self = Self { start: (**start).clone(), began: record.at, ..Self::default() };
            }
            (Event::Waiting(wait), _) => self.wait = Some(wait.clone()),
            (Event::PlanMoved(to), _) => self.start.move_plan(to),
            (Event::WaitOver, _) => self.wait = None,
            (Event::Paused | Event::Resumed, _) => {
                self.is_paused = record.event == Event::Paused;
                self.wait = None;
            }
            (Event::CallBegan(call), _) => {
                self.last_agent = Some(call.agent.clone());
                self.wait = None;
            }
            (Event::CallEnded(end), Phase::Calling(active)) => {
                let outcome = &end.report.outcome;
                let only_a_share = outcome.is_out_of_budget() && active.call.budget_is_a_share;
                self.budget_is_tight |= only_a_share;
                self.last_outcome = if only_a_share { None } else { Some(outcome.clone()) };
                self.last_agent = Some(active.call.agent.clone());
                self.loops += u32::from(outcome.is_loop());
            }
            (Event::Evaluated(result), Phase::Called(_, end)) => {
                self.prompt_was_read |= result.prompt_was_read(end);
                if result.only_asked() {
                    self.questions_in_a_row += 1;
                } else if result.counts.is_some() {
                    self.questions_in_a_row = 0;
                }
            }
            (Event::Replied(_), _) => self.questions_in_a_row = 0,
            (Event::Circuit(transition), _) if lane.id().is_checkout() => {
                self.trials += u32::from(transition.to == Circuit::Trial);
                self.opened_the_breaker |= transition.to == Circuit::Open;
            }
            (Event::RolledBack { .. }, _) => self.is_rolled_back = true,
            (Event::RevertPassed(_), _) => self.has_reverted = true,
            (Event::Ended(ending), _) => {
                self.ending = Some(ending.clone());
                self.wait = None;
                self.is_paused = false;
            }
            _ => {}
        }
    }
}
