//! Works out which task an agent's question is about, and which work is parked with that task.

use super::closing::{self, Closing};
use super::verify::Verifier;
use super::workspace::Workspace;
use crate::engine::{AgentQuestion, Call, CallEnd, UnacceptedWork};
use crate::host::store::task_ids::TaskIdFile;
use crate::model::analysis::progress::Change;
use crate::model::plan::{self, Plan, Task};
use crate::model::problem::Problem;
use crate::model::text;

/// What a call means for the tasks that wait, or are now to wait, for the user.
#[derive(Default)]
pub struct Asking {
    /// Its work is not filled in yet.
    question: Option<AgentQuestion>,
    /// The call also ticked a task that waits for nothing, so its changes are that task's.
    closes_another: bool,
    /// Ralph has unticked tasks, so the plan is no longer as the agent left it.
    pub has_reopened: bool,
}

impl Asking {
    /// Reads the call's question, and unticks any task that must wait. To tick or work on only such a
    /// task is to ask its question again. The two plans are from before and after the call.
    pub fn of(
        ws: &mut Workspace,
        end: &CallEnd,
        before: &Plan,
        after: &Plan,
    ) -> Result<Self, Problem> {
        let (claim, questions) = (&end.report.claim, &ws.context.questions);
        if !end.report.outcome.is_loop()
            || ws.context.fixing.is_some()
            || (claim.question_for_user.is_none() && questions.all().is_empty())
        {
            return Ok(Self::default());
        }
        let mut after = after.clone();
        if let Some(name) = &ws.context.start.plan_file {
            TaskIdFile::of(&ws.setup.store, name).apply(&mut after)?;
        }
        let ticked = newly_ticked(before, &after);
        let earlier_question =
            |task: &Task| questions.about(task).filter(|it| it.dispute().is_none());
        let asked_about = claim
            .question_for_user
            .as_ref()
            .and_then(|_| subject(ws, claim.task.as_deref(), &after, &ticked));
        let must_wait = |task: &Task| Some(task) == asked_about || earlier_question(task).is_some();
        let closes_another = !ticked.iter().all(|task| must_wait(task));

        if let (Some(mention), Some(task)) = (&claim.task, asked_about)
            && plan::mentioned(mention, &[task]).is_none()
        {
            ws.notice(format!(
                "the agent asks about \"{}\", which is no task that it could work on. Ralph takes the question to be about \"{}\"",
                text::one_line(mention, 80), task.title
            ));
        }
        let open: Vec<_> = after.tasks.iter().filter(|task| !task.done).collect();
        let named = claim.task.as_ref().and_then(|mention| plan::mentioned(mention, &open));
        let worked_on = ticked
            .first()
            .copied()
            .or(named.filter(|task| task.story.is_none() && ws.lane.checks().closing().is_empty()));
        let text = claim.question_for_user.clone();
        let question = match (text, worked_on.and_then(earlier_question)) {
            (Some(text), _) => {
                let earlier =
                    asked_about.and_then(earlier_question).and_then(|it| it.tasks().first());
                Some((text, earlier.cloned().or(asked_about.map(Task::reference))))
            }
            (None, Some(earlier)) if !closes_another => {
                Some((earlier.text(), earlier.tasks().first().cloned()))
            }
            (None, _) => None,
        };
        let reopened =
            after.keyed().filter(|(_, task)| task.done && task.story.is_none() && must_wait(task));
        let reopened: Vec<_> = reopened.map(|(key, _)| key).collect();
        closing::set_done(ws, &reopened, false)?;
        let question =
            question.map(|(text, task)| AgentQuestion { text, task, ..AgentQuestion::default() });
        Ok(Self { question, closes_another, has_reopened: !reopened.is_empty() })
    }

    /// Whether the call's changes are to be parked, so that no gate need run on them.
    pub fn parks_the_call(&self) -> bool {
        self.question.as_ref().is_some_and(|question| question.task.is_some())
            && !self.closes_another
    }

    /// Returns the question with the work that is to be parked. `by_agent` are the call's changes.
    pub fn into_question(
        self,
        ws: &mut Workspace,
        closing: &Closing,
        call: &Call,
        by_agent: &[Change],
    ) -> Option<AgentQuestion> {
        self.question.as_ref()?;
        let (before, after) = (call.tree.clone(), ws.latest_snapshot());
        let mut work = UnacceptedWork { before, after, files: Vec::new() };
        let leaves_other_work = !self.parks_the_call() || !closing.keys().is_empty();
        if self.parks_the_call() {
            work.files = by_agent.iter().map(|change| change.path.clone()).collect();
        }
        if !leaves_other_work {
            work = Verifier::default().unaccepted_work(ws).unwrap_or(work);
        }
        Some(AgentQuestion { work, leaves_other_work, ..self.question? })
    }
}

fn newly_ticked<'a>(before: &Plan, after: &'a Plan) -> Vec<&'a Task> {
    let mut was_done = vec![false; after.tasks.len()];
    for (task, successor) in before.tasks.iter().zip(plan::successors(&before.tasks, &after.tasks))
    {
        if let Some(index) = successor {
            was_done[index] = task.done;
        }
    }
    after
        .tasks
        .iter()
        .zip(was_done)
        .filter(|(task, was)| task.done && !was)
        .map(|it| it.0)
        .collect()
}

/// Returns the task that the agent names, or else the one that it was asked to do.
fn subject<'a>(
    ws: &Workspace,
    mention: Option<&str>,
    plan: &'a Plan,
    ticked: &[&'a Task],
) -> Option<&'a Task> {
    let unaccepted = ws.lane.checks().closing();
    let candidates: Vec<_> = match ws.lane.assignment() {
        Some(assignment) => plan.find_all(&assignment.tasks),
        None if ws.context.start.stories => Vec::new(),
        None => {
            let is_unfinished = |(key, task): &(String, &Task)| {
                !task.done || ticked.contains(task) || unaccepted.contains(key)
            };
            plan.keyed().filter(is_unfinished).map(|(_, task)| task).collect()
        }
    };
    let is_free = |task: &&Task| task.blocks_completion() && !ws.context.questions.holds_up(task);
    let named = mention.and_then(|mention| plan::mentioned(mention, &candidates));
    named.or_else(|| candidates.into_iter().find(is_free))
}
