//! Checks an agent's edits to a plan of stories, and undoes those that it may not make.

use std::collections::{HashMap, HashSet};

use super::{Module, PlanFiles, Story, TaskRef};
use crate::model::plan::{Plan, Task};

#[derive(Debug, PartialEq)]
pub struct Audit {
    pub files: PlanFiles,
    /// The stories that the agent flagged as done. In `files` they are open again.
    pub flagged: Vec<TaskRef>,
    /// Why all of the agent's edits were undone, if they were. It may add stories and notes.
    pub rejected: Option<String>,
}

/// `after` is `None` if the files can no longer be read.
pub fn audit(before: &PlanFiles, after: Option<&PlanFiles>) -> Audit {
    let reject = |flagged, why| Audit { files: before.clone(), flagged, rejected: Some(why) };
    if after == Some(before) {
        return Audit { files: before.clone(), flagged: Vec::new(), rejected: None };
    }
    let (Ok(was), Some((after, Ok(now)))) =
        (before.read(), after.map(|files| (files, Plan::from_files(files, true))))
    else {
        return reject(Vec::new(), "it could no longer be read".to_owned());
    };
    let (mut flagged, mut edits) = (Vec::new(), Vec::new());
    let mut earlier = HashMap::<_, Vec<_>>::new();
    for (task, story) in was.stories().collect::<Vec<_>>().into_iter().rev() {
        earlier.entry(identity(task, story)).or_default().push((task, story));
    }
    let (mut weakened, is_markdown, mut ticked_lines) = (None, !after.is_json(), HashSet::new());
    for (task, story) in now.stories() {
        let old = earlier.get_mut(&identity(task, story)).and_then(Vec::pop);
        let resets = story.flags.reset_to(old.map(|(_, old)| &old.flags));
        let is_newly_ticked = task.done && task.is_work() && !old.is_some_and(|(old, _)| old.done);
        if is_markdown && is_newly_ticked {
            ticked_lines.insert(task.line);
        }
        if !resets.is_empty() || ticked_lines.contains(&task.line) {
            flagged.push(old.map_or(task, |(old_task, _)| old_task).reference());
        }
        edits.extend(resets.into_iter().map(|edit| (&*story.file, edit)));
        weakened = weakened.or_else(|| how_weakened(old?, (task, story), is_markdown));
    }
    let lost = earlier.into_values().flatten().map(|(task, _)| task).min_by_key(|task| task.line);
    let lost = lost.map(|task| format!("{} was deleted or renamed", task.id));
    match lost.or(weakened).or_else(|| changed_rules(&was, &now)) {
        Some(why) => reject(flagged, why),
        None if is_markdown => {
            let files = after.with_ticks(false, |plan| {
                plan.tasks.iter().filter(|it| ticked_lines.contains(&it.line)).collect()
            });
            Audit { files, flagged, rejected: None }
        }
        None => Audit { files: after.edited(&edits), flagged, rejected: None },
    }
}

fn identity<'a>(task: &'a Task, story: &Story) -> (Option<&'a str>, &'a str) {
    ((!story.has_generated_id).then_some(&task.id), &task.title)
}

/// The dependencies of a Markdown plan follow from its order and its ticks, and so are not compared.
fn how_weakened(
    (was, old): (&Task, &Story),
    (now, new): (&Task, &Story),
    is_markdown: bool,
) -> Option<String> {
    let contains_all = |old: &[String], new: &[String]| {
        let new: HashSet<_> = new.iter().collect();
        old.iter().all(|item| new.contains(item))
    };
    let subtasks = |story: &Story| Vec::from_iter(story.subtasks.iter().map(|it| it.title.clone()));
    let what = match (was.done, now.done) {
        (true, false) => "was reopened",
        (true, true) => return None,
        _ if !contains_all(&old.criteria, &new.criteria) => "lost a criterion",
        _ if was.required && !now.required => "was made optional",
        _ if !is_markdown && !contains_all(&old.dependencies, &new.dependencies) => {
            "lost a dependency"
        }
        _ if !new.details.contains(&old.details)
            || !new.test_strategy.contains(&old.test_strategy) =>
        {
            "lost a part of its details"
        }
        _ if !contains_all(&subtasks(old), &subtasks(new)) => "lost a subtask",
        _ if !new.description.contains(&old.description) => "was given another description",
        _ if old.quoted_from != new.quoted_from => "was given another source",
        _ if old.browser_check && !new.browser_check => "lost its browser check",
        _ if was.gate.is_some() && now.gate != was.gate => "lost its gate",
        _ => return None,
    };
    Some(format!("{} {what}", was.id))
}

fn changed_rules(was: &Plan, now: &Plan) -> Option<String> {
    let (was, now) = (was.metadata.as_ref()?, now.metadata.as_ref()?);
    let order = |modules: &[Module]| -> Vec<_> {
        modules.iter().map(|module| (module.name.clone(), module.needs.clone())).collect()
    };
    let changes = [
        ("gates", (&was.gates, &was.possible_gates) != (&now.gates, &now.possible_gates)),
        ("branch", was.branch != now.branch),
        ("modules", order(&was.modules) != order(&now.modules)),
    ];
    changes.iter().find(|change| change.1).map(|(what, _)| format!("its {what} changed"))
}
