//! `ralph say`, `skip`, `retry` and `answer`, as events for the journal.

use super::lock::lock_project;
use crate::engine::breaker::Circuit;
use crate::engine::{Answer, Event, Question, RunState};
use crate::host::clock;
use crate::host::project::Project;
use crate::host::store::Store;
use crate::host::store::inbox::Request;
use crate::model::plan::{Plan, Task};
use crate::model::problem::Problem;
use crate::model::text;

/// Finds the open story with this id.
pub fn story<'a>(plan: &'a Plan, id: &str) -> Result<&'a Task, Problem> {
    if plan.metadata.is_none() {
        return Err(Problem::setup(
            "this needs a plan of stories",
            "In a checklist, put a task off by moving it under an optional heading, and have it \
             done again by unticking it",
        ));
    }
    let task = plan.by_id(id)?;
    if task.done {
        return Err(Problem::setup(
            format!("{} is done", task.id),
            "To do it again, open it in the plan",
        ));
    }
    Ok(task)
}

/// Finds the open question with this id, in any letter case and with or without its letter.
pub fn question<'a>(state: &'a RunState, id: &str) -> Result<&'a Question, Problem> {
    let is_meant = |it: &&Question| it.id.eq_ignore_ascii_case(id) || it.id.get(1..) == Some(id);
    state.questions().open().find(is_meant).ok_or_else(|| {
        let hint = match text::list(state.questions().open().map(|question| &question.id), 10) {
            none if none.is_empty() => "No question waits for an answer".to_owned(),
            ids => format!("These wait for an answer: {ids}"),
        };
        Problem::setup(format!("no open question has the id {id}"), hint)
    })
}

/// A request that cannot be met becomes a notice.
pub(super) fn events(state: &RunState, plan: &Plan, request: &Request) -> Vec<Event> {
    let events = match request {
        Request::Say(note) => Ok(vec![Event::Note(note.clone())]),
        Request::Keep(note) => Ok(vec![Event::NoteKept(note.clone())]),
        Request::Forget(note) => Ok(vec![Event::NoteRemoved(note.clone())]),
        Request::Skip(id) => story(plan, id).map(|task| vec![Event::Skipped(task.reference())]),
        Request::Retry(id) => story(plan, id).map(|task| retry(state, task)),
        Request::Accept(id) => rule_on(state, id, true),
        Request::Reject(id) => rule_on(state, id, false),
        Request::StopAfterLoop | Request::StopNow | Request::Pause | Request::Resume => {
            Ok(Vec::new())
        }
    };
    events.unwrap_or_else(|error| vec![Event::Notice(error.to_string())])
}

fn retry(state: &RunState, story: &Task) -> Vec<Event> {
    let (breaker, mut events) =
        (state.checkout().breaker(), vec![Event::Retried(story.reference())]);
    if breaker.circuit() == Circuit::Open {
        events.push(Event::Circuit(breaker.reset("you asked for a retry", clock::now())));
    }
    events
}

fn rule_on(state: &RunState, id: &str, is_accepted: bool) -> Result<Vec<Event>, Problem> {
    let Question { id, dispute, .. } = question(state, id)?;
    let (tasks, tests) = (dispute.tasks.clone(), dispute.tests().cloned().collect());
    Ok(vec![Event::Answered(Answer { question: id.clone(), is_accepted, tasks, tests })])
}

/// Records the request in the journal of a project in which no run is going on.
pub fn record(
    project: &Project,
    store: &Store,
    plan: &Plan,
    request: &Request,
) -> Result<(), Problem> {
    let (_lock, mut journal, _) = lock_project(store)?;
    if journal.state.number() == 0 {
        journal.begin_run(project.root.display().to_string(), false)?;
    }
    events(&journal.state, plan, request).into_iter().try_for_each(|event| journal.record(event))
}
