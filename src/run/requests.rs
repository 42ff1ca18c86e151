//! `ralph skip` and `ralph retry`, as facts for the journal.

use super::hold_project;
use crate::engine::breaker::Circuit;
use crate::engine::{Event, State};
use crate::host::clock;
use crate::host::project::Project;
use crate::host::store::Store;
use crate::host::store::inbox::Request;
use crate::model::plan::{Plan, Task};
use crate::model::problem::Problem;
use crate::model::text;

/// The open story that the user means: by its id, in any case, and without its module if that is clear.
pub fn story<'a>(plan: &'a Plan, id: &str) -> Result<&'a Task, Problem> {
    let refuse = |message: String| Err(Problem::refused(message));
    if plan.metadata.is_none() {
        return refuse(
            "this needs a plan of stories. In a checklist, put a task off by moving it under an \
             optional heading, and have it done again by unticking it"
                .to_owned(),
        );
    }
    let is_meant = |task: &&Task| {
        task.id.eq_ignore_ascii_case(id)
            || task.id.split_once('/').is_some_and(|(_, own)| own.eq_ignore_ascii_case(id))
    };
    let exact = plan.tasks.iter().find(|task| task.id == id);
    match exact.map_or_else(|| plan.tasks.iter().filter(is_meant).collect(), |task| vec![task])[..]
    {
        [task] if task.done => {
            refuse(format!("{} is done. To do it again, open it in the plan", task.id))
        }
        [task] => Ok(task),
        [] => refuse(format!("no story has the id {id}. `ralph tasks` lists them")),
        ref several => refuse(format!(
            "{id} could be {}. Give the whole id",
            text::list(several.iter().map(|task| &task.id), 5)
        )),
    }
}

pub(super) fn facts(state: &State, plan: &Plan, request: &Request) -> Vec<Event> {
    let (Request::Skip(id) | Request::Retry(id)) = request else { return Vec::new() };
    match (story(plan, id).map(Task::reference), request) {
        (Err(error), _) => vec![Event::Notice(error.to_string())],
        (Ok(task), Request::Skip(_)) => vec![Event::Skipped(task)],
        (Ok(task), _) => {
            let is_open = state.breaker.circuit() == Circuit::Open;
            let reset = is_open.then(|| state.breaker.reset("you asked for a retry", clock::now()));
            [Event::Retried(task)].into_iter().chain(reset.map(Event::Circuit)).collect()
        }
    }
}

/// For a project that no run holds.
pub fn record(
    project: &Project,
    store: &Store,
    plan: &Plan,
    request: &Request,
) -> Result<(), Problem> {
    let (_lock, mut journal, _) = hold_project(store)?;
    if journal.state.number == 0 {
        journal.begin_run(project.root.display().to_string(), false)?;
    }
    facts(&journal.state, plan, request).into_iter().try_for_each(|fact| journal.record(fact))
}
