//! What Task Master's `tasks.json` has beyond other files of stories: tags, subtasks, and more states.

use std::collections::HashMap;

use jsonc_parser::ast::{Array, Object};

use super::flags::Flags;
use super::json::{Fields, normalize, scalar};
use super::{LeftOut, Subtask};
use crate::model::plan::Task;
use crate::model::text;

pub const DEFAULT_TAG: &str = "master";

/// Returns each tag with its list. The active one is the first: `wanted`, or else the default.
pub fn tags<'a, 'b>(root: &'b Object<'a>, wanted: Option<&str>) -> Vec<(&'b str, &'b Array<'a>)> {
    let list = |property: &'b jsonc_parser::ast::ObjectProp<'a>| {
        Some((property.name.as_str(), property.value.as_object()?.get_array("tasks")?))
    };
    let mut tags: Vec<_> = root.properties.iter().filter_map(list).collect();
    tags.sort_by_key(|(tag, _)| (Some(*tag) != wanted, *tag != DEFAULT_TAG));
    tags
}

pub fn has_open_task(list: &Array, source: &str) -> bool {
    let mut objects = list.elements.iter().filter_map(|item| item.as_object());
    objects.any(|task| !Flags::of(task, source).done() && left_out(&Fields::of(task)).is_none())
}

/// Whether the task is written as Task Master writes them.
pub fn is_one(fields: &Fields) -> bool {
    fields.all(&["teststrategy", "subtasks"]).next().is_some()
}

pub fn left_out(fields: &Fields) -> Option<LeftOut> {
    match &*normalize(&fields.text(&["status"])?) {
        "cancelled" | "canceled" => Some(LeftOut::Cancelled),
        "deferred" => Some(LeftOut::Deferred),
        _ => None,
    }
}

/// The subtasks that are neither cancelled nor deferred.
pub fn subtasks(task: &Fields, source: &str) -> Vec<Subtask> {
    let read = |item: &jsonc_parser::ast::Value| {
        let Some(object) = item.as_object() else {
            return Some(Subtask { title: scalar(item)?, ..Subtask::default() });
        };
        let (fields, flags) =
            (Fields::of(object), Flags::of(object, source).in_task_masters_words());
        let parts = ["description", "details", "teststrategy"].map(|key| fields.text(&[key]));
        left_out(&fields).is_none().then(|| Subtask {
            title: text::one_line(&fields.text(&["title", "name"]).unwrap_or_default(), 200),
            text: parts.into_iter().flatten().collect::<Vec<_>>().join("\n"),
            done: flags.done(),
            dependencies: fields.list(&["dependencies"]).filter_map(scalar).collect(),
            flags,
        })
    };
    task.list(&["subtasks"]).filter_map(read).collect()
}

/// Ralph builds whole tasks, so a dependency on the subtask "5.2" becomes one on the task 5.
pub fn resolve_subtask_ids(tasks: &mut [Task]) {
    let position: HashMap<_, _> = tasks.iter().map(|task| task.id.clone()).zip(0..).collect();
    let whole = |id: &str| {
        id.split_once('.').map(|(whole, _)| whole.to_owned()).filter(|it| position.contains_key(it))
    };
    let depends_on_later = |(index, task): (usize, &Task)| {
        task.story
            .iter()
            .flat_map(|story| &story.dependencies)
            .any(|id| position.get(id) > Some(&index))
    };
    // In a plan that is in order, a dependency on an earlier task cannot close a cycle.
    let is_in_order = !tasks.iter().enumerate().any(depends_on_later);
    for (index, Task { id: own, story, .. }) in tasks.iter_mut().enumerate() {
        let Some(story) = story else { continue };
        for id in story.dependencies.iter_mut().filter(|id| !position.contains_key(*id)) {
            whole(id).into_iter().for_each(|whole| *id = whole);
        }
        story.dependencies.retain(|id| id != own || story.subtasks.is_empty());
        for needed in
            story.subtasks.iter().flat_map(|it| &it.dependencies).filter_map(|id| whole(id))
        {
            if is_in_order && position[&needed] < index && !story.dependencies.contains(&needed) {
                story.dependencies.push(needed);
            }
        }
    }
}
