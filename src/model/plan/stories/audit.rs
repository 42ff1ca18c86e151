//! What an agent did to a plan of stories, and the plan as it may stand after that.

use std::collections::{HashMap, HashSet};

use super::{PlanFiles, Story, TaskRef};
use crate::model::plan::{Plan, Task};

#[derive(Debug, PartialEq)]
pub struct Audit {
    pub files: PlanFiles,
    /// The stories that it flagged as done. In `files` they are open again.
    pub flagged: Vec<TaskRef>,
    /// Why all of its edits were taken back, if they were. New stories and notes may stand.
    pub rejected: Option<String>,
}

/// `after` is `None` if the files can no longer be had.
pub fn audit(before: &PlanFiles, after: Option<&PlanFiles>) -> Audit {
    let reject = |flagged, why| Audit { files: before.clone(), flagged, rejected: Some(why) };
    if after == Some(before) {
        return Audit { files: before.clone(), flagged: Vec::new(), rejected: None };
    }
    let (Ok(was), Some((after, Ok(now)))) =
        (before.read(), after.map(|files| (files, files.read())))
    else {
        return reject(Vec::new(), "it could no longer be read".to_owned());
    };
    let (mut flagged, mut edits) = (Vec::new(), Vec::new());
    let mut earlier = HashMap::<_, Vec<_>>::new();
    for (task, story) in was.stories().collect::<Vec<_>>().into_iter().rev() {
        earlier.entry(identity(task, story)).or_default().push((task, story));
    }
    let mut weakened = None;
    for (task, story) in now.stories() {
        let old = earlier.get_mut(&identity(task, story)).and_then(Vec::pop);
        let lowered = story.flags.lower_to(old.map(|(_, old)| &old.flags));
        flagged.extend((!lowered.is_empty()).then(|| old.map_or(task, |old| old.0).reference()));
        edits.extend(lowered.into_iter().map(|edit| (&*story.file, edit)));
        weakened = weakened.or_else(|| weakening(old?, (task, story)));
    }
    let lost = earlier.into_values().flatten().map(|(task, _)| task).min_by_key(|task| task.line);
    let lost = lost.map(|task| format!("{} was deleted or renamed", task.id));
    match lost.or(weakened).or_else(|| loosening(&was, &now)) {
        Some(why) => reject(flagged, why),
        None => Audit { files: after.edited(&edits), flagged, rejected: None },
    }
}

fn identity<'a>(task: &'a Task, story: &Story) -> (Option<&'a str>, &'a str) {
    ((!story.numbered).then_some(&task.id), &task.title)
}

fn weakening((was, old): (&Task, &Story), (now, new): (&Task, &Story)) -> Option<String> {
    let keeps = |old: &[String], new: &[String]| {
        let new: HashSet<_> = new.iter().collect();
        old.iter().all(|item| new.contains(item))
    };
    let what = match was.done {
        true if !now.done => "was reopened",
        true => return None,
        _ if !keeps(&old.criteria, &new.criteria) => "lost a criterion",
        _ if !keeps(&old.dependencies, &new.dependencies) => "lost a dependency",
        _ if !new.description.contains(&old.description) => "was given another description",
        _ if old.browser_check && !new.browser_check => "lost its browser check",
        _ => return None,
    };
    Some(format!("{} {what}", was.id))
}

fn loosening(was: &Plan, now: &Plan) -> Option<String> {
    let (was, now) = (was.about.as_ref()?, now.about.as_ref()?);
    let order = |about: &super::About| {
        about.modules.iter().map(|it| (it.name.clone(), it.needs.clone())).collect::<Vec<_>>()
    };
    let changes = [
        ("gates", (&was.gates, &was.possible_gates) != (&now.gates, &now.possible_gates)),
        ("branch", was.branch != now.branch),
        ("modules", order(was) != order(now)),
    ];
    changes.iter().find(|change| change.1).map(|(what, _)| format!("its {what} changed"))
}
