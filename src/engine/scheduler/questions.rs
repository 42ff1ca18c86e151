//! What an open question holds up, and how accepted work comes back.

use super::{Action, JobKind, Scheduler};
use crate::engine::{Cause, Ending, LaneId};

/// Accepted work is brought back in the checkout, once no other story is under way.
pub(super) fn restore_accepted_work(run: &Scheduler) -> Option<Action> {
    let tasks = &run.state.questions().next_accepted()?.dispute.tasks;
    if !run.state.workers().is_empty() || run.out_of_time() {
        return None;
    }
    let are_open = !tasks.is_empty() && tasks.iter().all(|task| run.plan.is_open(task));
    let action = match run.state.checkout().assignment() {
        Some(assignment) if assignment.tasks != *tasks => return None,
        None if run.state.start().stories && are_open => {
            Action::Assign(LaneId::CHECKOUT, tasks.clone())
        }
        _ => Action::Start(LaneId::CHECKOUT, JobKind::Restore),
    };
    Some(run.baseline().unwrap_or(action))
}

/// Ends the start if a question is open, and no work can go on without its answer.
pub(super) fn awaits_answer(run: &Scheduler) -> Option<Ending> {
    let questions = run.state.questions();
    let first = questions.open().next()?;
    let can_go_on = if run.state.start().stories {
        run.state.lanes().any(|lane| lane.assignment().is_some()) || !run.pick().is_empty()
    } else {
        run.plan.open().any(|task| !questions.holds_up(task))
    };
    if can_go_on && !questions.open().any(|question| question.dispute.blocks_all_work) {
        return None;
    }
    let reason = format!("question {} waits for you: {}", first.id, first.dispute.text());
    Some(Ending::new(Cause::Question, reason))
}
