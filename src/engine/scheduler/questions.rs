//! What an open question holds up, and how accepted work comes back.

use super::{Action, JobKind, Scheduler};
use crate::engine::breaker::Circuit;
use crate::engine::{Cause, Ending, LaneId, Question};
use crate::model::text;

const MAX_QUESTIONS_IN_A_ROW: u32 = 3;

/// Accepted work is brought back in the checkout, once no other story is under way.
pub(super) fn restore_accepted_work(run: &Scheduler) -> Option<Action> {
    let tasks = run.state.questions().next_accepted()?.tasks();
    if !run.state.workers().is_empty() || run.out_of_time() {
        return None;
    }
    let are_open = !tasks.is_empty() && tasks.iter().all(|task| run.plan.is_open(task));
    let action = match run.state.checkout().assignment() {
        Some(assignment) if assignment.tasks != tasks => return None,
        None if run.state.start().stories && are_open => {
            Action::Assign(LaneId::CHECKOUT, tasks.to_vec())
        }
        _ => Action::Start(LaneId::CHECKOUT, JobKind::Restore),
    };
    Some(run.baseline().unwrap_or(action))
}

/// The agent's question lapses once the user has ticked or removed its task.
pub(super) fn close_needless(run: &Scheduler) -> Option<Action> {
    let is_needless = |question: &&Question| match question.tasks() {
        [task] if question.dispute().is_none() => {
            !run.plan.tasks.iter().any(|it| !it.done && it.is_or_was(task))
                && !run.state.plan().dropped.contains(&task.title)
        }
        _ => false,
    };
    let question = run.state.questions().open().find(is_needless)?;
    Some(Action::CloseQuestion(question.id.clone()))
}

/// Ends the start if no work can go on without an answer, or if the agent only asks.
pub(super) fn await_answer(run: &Scheduler) -> Option<Action> {
    let (questions, checkout) = (run.state.questions(), run.state.checkout());
    let open: Vec<_> = questions.open().collect();
    let only_asks = run.state.session().questions_in_a_row() >= MAX_QUESTIONS_IN_A_ROW;
    let can_go_on = || {
        if run.state.start().stories {
            run.state.lanes().any(|lane| lane.assignment().is_some()) || !run.pick().is_empty()
        } else {
            let has_a_task_to_mend =
                checkout.gates().are_red() && !checkout.checks().closing().is_empty();
            has_a_task_to_mend || run.plan.open().any(|task| !questions.holds_up(task))
        }
    };
    if open.is_empty() || (!only_asks && !open.iter().any(|it| it.blocks_all_work()) && can_go_on())
    {
        return None;
    }
    if let Some((Circuit::Closed, reason)) =
        checkout.breaker().next_transition(&run.settings.circuit_breaker)
    {
        let transition = checkout.breaker().transition(Circuit::Closed, reason, run.now);
        return Some(Action::SetBreaker(LaneId::CHECKOUT, transition));
    }
    let mut reason = match &open[..] {
        [only] => format!("question {} waits for you: {}", only.id, only.text()),
        several => {
            let briefly = |it: &&Question| format!("{} ({})", it.id, text::cut(&it.text(), 100));
            format!(
                "{} questions wait for you: {}",
                several.len(),
                text::list(several.iter().map(briefly), 5)
            )
        }
    };
    if only_asks {
        reason =
            format!("{MAX_QUESTIONS_IN_A_ROW} loops in a row ended with a question, and {reason}");
    }
    Some(Action::Finish(Ending::new(Cause::Question, reason)))
}
