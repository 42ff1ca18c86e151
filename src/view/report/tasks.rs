//! Works out which calls belong to which task, for the report's table of tasks.

use std::collections::HashMap;

use super::rows::TaskRow;
use crate::model::plan::{Plan, Task};
use crate::model::text;
use crate::view::history::{PastCall, RunView};

pub fn rows(view: &RunView, plan: &Plan) -> Vec<TaskRow> {
    let mut rows = if view.state.start().stories {
        story_rows(view, plan)
    } else {
        checklist_rows(view, plan)
    };
    for active in view.state.active_calls() {
        let Some(cost) = active.cost else { continue };
        let row = without_calls("The last call, which has not been judged yet", "no task");
        let loops = vec![active.call.loop_number];
        rows.push(TaskRow { loops, cost_usd: cost.dollars(), ..row });
    }
    rows
}

fn without_calls(title: &str, state: &'static str) -> TaskRow {
    TaskRow::of(title, state, &[], 1)
}

/// Ralph picks the stories, so each call belongs to the stories that it was assigned.
fn story_rows(view: &RunView, plan: &Plan) -> Vec<TaskRow> {
    let mut by_id = HashMap::<_, TaskRow>::new();
    let mut other_calls = Vec::new();
    for call in &view.history.calls {
        let tasks: Vec<_> = call.tasks.iter().filter_map(|task| plan.find(task)).collect();
        if tasks.is_empty() {
            other_calls.push(call.clone());
        }
        for task in &tasks {
            let row = TaskRow::of("", "", std::slice::from_ref(call), tasks.len());
            by_id.entry(&task.id).or_default().merge(row);
        }
    }
    let mut rows = Vec::new();
    for (key, task) in plan.keyed() {
        let row = by_id.remove(&task.id);
        let state = match task.done {
            true if row.is_some() => "done",
            true => "done before",
            false if view.state.backlog().is_parked(&task.reference()) => "parked",
            false => "open",
        };
        let row = TaskRow { title: task.reference().label(), state, ..row.unwrap_or_default() };
        rows.push(if task.done { row.with_proof(view.state.proofs().of(&key)) } else { row });
    }
    if !other_calls.is_empty() {
        rows.push(TaskRow::of("Work on no story of this plan", "no task", &other_calls, 1));
    }
    rows
}

/// The agent picks its own task, so each call belongs to the task that closed next.
fn checklist_rows(view: &RunView, plan: &Plan) -> Vec<TaskRow> {
    // The tasks that have no row yet, by title. Of several with one title, the done ones are last.
    let mut unlisted: HashMap<&str, Vec<&Task>> = HashMap::new();
    plan.tasks.iter().for_each(|task| unlisted.entry(&task.title).or_default().push(task));
    unlisted.values_mut().for_each(|same_title| same_title.sort_by_key(|task| task.done));
    let (mut rows, mut row_of) = (Vec::<TaskRow>::new(), HashMap::<&str, usize>::new());
    let keys: HashMap<_, _> = plan.keyed().map(|(key, task)| (&task.id, key)).collect();
    let proofs = view.state.proofs();
    let mut trailing_calls: &[PastCall] = &[];
    for calls in view.history.calls.split_inclusive(|call| !call.result.closed.is_empty()) {
        let Some(last) = calls.last().filter(|last| !last.result.closed.is_empty()) else {
            trailing_calls = calls;
            break;
        };
        for title in &last.result.closed {
            let in_plan = unlisted.get_mut(&**title).and_then(Vec::pop);
            let state = match in_plan {
                Some(task) if !task.done => "reopened",
                None if last.result.deleted.contains(title) => "deleted",
                _ => "done",
            };
            let renamed = last.result.review.renamed.iter().find(|(old, _)| old == title);
            let key = in_plan.map(|task| &keys[&task.id]).or(renamed.map(|(_, new)| new));
            let proof = if state == "reopened" { None } else { proofs.of(key.unwrap_or(title)) };
            let row = TaskRow::of(title, state, calls, last.result.closed.len()).with_proof(proof);
            if in_plan.is_none()
                && let Some(&earlier) = row_of.get(&**title)
            {
                rows[earlier].merge(row);
            } else {
                row_of.insert(title, rows.len());
                rows.push(row);
            }
        }
    }
    let rest = plan.tasks.iter().filter(|task| {
        unlisted[&*task.title].contains(task) && !view.state.plan().dropped.contains(&task.title)
    });
    // If more are done than at the start, some are tasks above under new titles. We cannot tell which.
    let done_before = view.history.done_at_start.unwrap_or(0);
    let can_name_them = rest.clone().filter(|task| task.done).count() <= done_before;
    if !can_name_them && done_before > 0 {
        rows.push(without_calls(&text::count(done_before, "earlier task"), "done before"));
    }
    for task in rest.filter(|task| !task.done || can_name_them) {
        rows.push(match (task.done, task.required) {
            (true, _) => {
                without_calls(&task.title, "done before").with_proof(proofs.of(&keys[&task.id]))
            }
            (false, true) => {
                TaskRow::of(&task.title, "open", std::mem::take(&mut trailing_calls), 1)
            }
            (false, false) => without_calls(&task.title, "optional"),
        });
    }
    rows.extend(view.state.plan().dropped.iter().map(|title| without_calls(title, "dropped")));
    if !trailing_calls.is_empty() {
        rows.push(TaskRow::of("Work that closed no task", "no task", trailing_calls, 1));
    }
    rows
}
