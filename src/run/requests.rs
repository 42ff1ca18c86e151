//! `ralph say`, `skip`, `retry` and `answer`, as events for the journal.

use super::lock::lock_project;
use crate::engine::breaker::Circuit;
use crate::engine::{Answer, Event, Question, Reply, RunState, Subject};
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
            "To do it again, take it back with `ralph revert`, or open it in the plan",
        ));
    }
    Ok(task)
}

/// Finds the open question with this id, in any letter case and with or without its letter.
fn question<'a>(state: &'a RunState, id: &str) -> Result<&'a Question, Problem> {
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
        Request::Accept(id) => ruling(state, id, true).map(|it| vec![Event::Answered(it)]),
        Request::Reject(id) => ruling(state, id, false).map(|it| vec![Event::Answered(it)]),
        Request::Reply(both) => {
            let (id, text) = both.split_once(' ').unwrap_or_default();
            reply(state, id, text).map(|reply| vec![Event::Replied(reply)])
        }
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

pub fn ruling(state: &RunState, id: &str, is_accepted: bool) -> Result<Answer, Problem> {
    let Question { id, subject, .. } = question(state, id)?;
    let Subject::Dispute(dispute) = subject else {
        let hint = format!("Give them in quotes: ralph answer {id} \"...\"");
        return Err(Problem::setup(format!("question {id} needs an answer in words"), hint));
    };
    let (tasks, tests) = (dispute.tasks.clone(), dispute.tests().cloned().collect());
    Ok(Answer { question: id.clone(), is_accepted, tasks, tests })
}

pub fn reply(state: &RunState, id: &str, text: &str) -> Result<Reply, Problem> {
    if let Some(earlier) =
        state.questions().replies().iter().find(|it| it.id.eq_ignore_ascii_case(id))
    {
        return Ok(Reply { text: text.to_owned(), ..earlier.clone() });
    }
    let Question { id, subject, kept_on, .. } = question(state, id)?.clone();
    let Subject::Asked(asked) = subject else {
        let hint =
            format!("Use `ralph answer {id} --accept` or `--reject`; `ralph say` adds a note");
        return Err(Problem::setup(format!("question {id} is about a change to a test"), hint));
    };
    Ok(Reply { id, question: asked.text, text: text.to_owned(), task: asked.task, kept_on })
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
        journal.begin_run(project.root.display().to_string(), journal.state.carry_over(false))?;
    }
    events(&journal.state, plan, request).into_iter().try_for_each(|event| journal.record(event))
}
