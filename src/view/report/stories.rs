//! The report's facts about stories.

use std::collections::HashMap;

use serde::Serialize;

use super::summary::{TaskRow, task_row};
use crate::engine::PassedStories;
use crate::model::plan::Plan;
use crate::model::text;
use crate::view::history::RunView;

#[derive(Debug, Serialize)]
pub struct Learning {
    pub story: String,
    pub text: String,
}

/// A story that asked for a check in a browser.
#[derive(Debug, Serialize)]
pub struct Seen {
    pub story: String,
    pub checked_by_ralph: bool,
    pub pictures: Vec<String>,
}

/// Each call is put down to the stories that it was for.
pub fn rows(view: &RunView, plan: &Plan) -> Vec<TaskRow> {
    let (mut worked, mut others) = (HashMap::<_, TaskRow>::new(), Vec::new());
    for call in &view.history.calls {
        let tasks: Vec<_> = call.tasks.iter().filter_map(|task| plan.find(task)).collect();
        others.extend(tasks.is_empty().then(|| call.clone()));
        for task in &tasks {
            let row = task_row("", "", std::slice::from_ref(call), tasks.len());
            worked.entry(&task.id).or_default().absorb(row);
        }
    }
    let rows = plan.tasks.iter().map(|task| {
        let row = worked.remove(&task.id);
        let state = match task.done {
            true if row.is_some() => "done",
            true => "done before",
            false if view.state.carried.stories.is_parked(&task.reference()) => "parked",
            false => "open",
        };
        TaskRow { title: task.reference().label(), state, ..row.unwrap_or_default() }
    });
    let rest = (!others.is_empty())
        .then(|| task_row("Work on no story of this plan", "no task", &others, 1));
    rows.chain(rest).collect()
}

fn ids(passing: &PassedStories) -> String {
    text::list(passing.tasks.iter().map(|task| &task.id), usize::MAX)
}

pub fn learnings(view: &RunView) -> Vec<Learning> {
    let of = |passing: &PassedStories| {
        let each = passing
            .learnings
            .iter()
            .map(|text| Learning { story: ids(passing), text: text.clone() });
        each.collect::<Vec<_>>()
    };
    view.history.passed.iter().flat_map(of).collect()
}

pub fn browser_checks(view: &RunView) -> Vec<Seen> {
    let of = |passing: &PassedStories| {
        let check = passing.browser.clone()?;
        Some(Seen {
            story: ids(passing),
            checked_by_ralph: check.by_gate,
            pictures: check.pictures,
        })
    };
    view.history.passed.iter().filter_map(of).collect()
}
