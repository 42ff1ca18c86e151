//! Writes the merge of a plan of stories: one side's files, with single stories from the other's.

use std::collections::HashMap;

use super::{Merge, Version, differs as says_something_else, own_id};
use crate::model::plan::stories::{PlanError, Story};
use crate::model::plan::{Plan, PlanFiles, Task};
use crate::model::text;

/// With `only_tasks`, nothing of theirs is taken but the new and the reworded stories.
pub fn write(merge: &Merge, only_tasks: bool) -> Result<PlanFiles, PlanError> {
    // Each pair is a story to take, and the story that it replaces.
    let (mut grafts, mut ticks) = (Vec::new(), HashMap::new());
    for task in &merge.matches {
        let (ours, theirs) = (merge.ours.task(task.ours), merge.theirs.task(task.theirs));
        ticks.extend(
            ours.into_iter().chain(theirs).map(|it| ((own_id(it), &it.title), task.is_done)),
        );
        let is_edited_by_us =
            says_something_else((&merge.base, task.base), (&merge.ours, task.ours));
        match (ours, theirs) {
            (_, Some(theirs)) if only_tasks && !task.is_refused && merge.is_edited(*task) => {
                grafts.push((theirs, ours));
            }
            _ if only_tasks => {}
            (Some(ours), None) if task.base.is_none() => grafts.push((ours, None)),
            (Some(ours), Some(_)) if is_edited_by_us && !merge.is_edited(*task) => {
                grafts.push((ours, theirs))
            }
            _ => {}
        }
    }
    let files = if only_tasks {
        graft(&merge.theirs, &merge.ours, &grafts)
    } else {
        graft(&merge.ours, &merge.theirs, &grafts)
    };
    let (plan, mut to_close, mut to_open) = (files.read()?, Vec::new(), Vec::new());
    for (key, task) in plan.keyed() {
        match (task.done, ticks.get(&(own_id(task), &task.title))) {
            (false, Some(true)) => to_close.push(task.reference()),
            (true, Some(false)) => to_open.push(key),
            _ => {}
        }
    }
    let files = files.reopened(&to_open)?;
    if to_close.is_empty() { Ok(files) } else { files.marked(&to_close) }
}

/// A story that replaces none goes after the last story of its file.
fn graft(from: &Version, into: &Version, grafts: &[(&Task, Option<&Task>)]) -> PlanFiles {
    let decode = |version: &Version| -> HashMap<_, _> {
        version
            .files
            .0
            .iter()
            .map(|(name, bytes)| (name.clone(), text::decode_exactly(bytes)))
            .collect()
    };
    let (sources, targets) = (decode(from), decode(into));
    let last_stories: HashMap<_, _> =
        into.plan.tasks.iter().filter_map(story).map(|story| (&story.file, story)).collect();
    let mut edits = Vec::new();
    for (taken, replaced) in
        grafts.iter().filter_map(|(taken, replaced)| Some((story(taken)?, replaced)))
    {
        let written = &sources[&taken.file][taken.range.clone()];
        match (replaced.and_then(story), last_stories.get(&taken.file)) {
            (Some(old), _) => edits.push((&*old.file, (old.range.clone(), written.to_owned()))),
            (None, Some(last)) => {
                let before = &targets[&last.file][..last.range.start];
                let space = &before[before.trim_end().len()..];
                edits.push((
                    &*last.file,
                    (last.range.end..last.range.end, format!(",{space}{written}")),
                ));
            }
            (None, None) => {}
        }
    }
    into.files.edited(&edits)
}

fn story(task: &Task) -> Option<&Story> {
    task.story.as_deref()
}

/// Whether `now` lacks a gate of the plan `was`, or names another branch.
pub fn loosens_rules(was: &Plan, now: &Plan) -> bool {
    let (Some(was), Some(now)) = (&was.metadata, &now.metadata) else {
        return was.extras.gates.iter().any(|gate| !now.extras.gates.contains(gate));
    };
    was.branch != now.branch
        || was.gates.iter().any(|gate| !now.gates.contains(gate))
        || was.possible_gates.iter().any(|gate| !now.possible_gates.contains(gate))
}

pub fn weakening(was: &Task, now: &Task) -> Option<&'static str> {
    let (old, new) = (story(was)?, story(now)?);
    if old.criteria.iter().any(|criterion| !new.criteria.contains(criterion)) {
        Some("lost a criterion")
    } else if old.dependencies.iter().any(|id| !new.dependencies.contains(id)) {
        Some("lost a dependency")
    } else if old.browser_check && !new.browser_check {
        Some("lost its browser check")
    } else {
        None
    }
}

/// Compares what a story has beyond its title, its description and its gate.
pub fn differs(was: &Task, now: &Task) -> bool {
    let (Some(old), Some(new)) = (story(was), story(now)) else { return false };
    (&old.criteria, &old.dependencies, &old.notes, old.priority, old.browser_check)
        != (&new.criteria, &new.dependencies, &new.notes, new.priority, new.browser_check)
}

/// Whether the two stories have the same description, or the same criteria.
pub fn has_same_details(was: &Task, now: &Task) -> bool {
    let (Some(old), Some(new)) = (story(was), story(now)) else { return false };
    (!old.description.is_empty() && old.description == new.description)
        || (old.description.is_empty() && !old.criteria.is_empty() && old.criteria == new.criteria)
}
