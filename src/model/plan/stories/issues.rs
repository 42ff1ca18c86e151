//! What `gh issue list --json` prints. An issue's text may be anyone's, so nothing in it is run.

use std::collections::{HashMap, HashSet};

use super::LeftOut;
use super::json::Fields;
use crate::model::plan::Task;
use crate::model::text::pattern;

/// Returns the issue's number, if the object is an issue.
pub(super) fn number(fields: &Fields) -> Option<String> {
    let has_other_id =
        fields.text(&["id"]).is_some_and(|id| !id.starts_with("I_") && !id.starts_with("MD"));
    fields.text(&["number"]).filter(|_| !has_other_id && fields.text(&["title"]).is_some())
}

/// Reads "Blocked by #3" and "Parent: #1", where those issues are in the list.
pub(super) fn link(tasks: &mut [Task]) {
    let listed: HashSet<_> = tasks.iter().map(|task| task.id.clone()).collect();
    let mut children = HashMap::<String, Vec<String>>::new();
    for Task { id, story, .. } in tasks.iter_mut() {
        let Some(story) = story else { continue };
        let is_listed = |other: &String| other != id && listed.contains(other);
        story.dependencies.extend(blockers(&story.description).into_iter().filter(is_listed));
        if let Some(parent) = parent(&story.description).filter(is_listed) {
            children.entry(parent).or_default().push(id.clone());
        }
    }
    for Task { id, story, required, .. } in tasks.iter_mut() {
        let Some(story) = story else { continue };
        if children.contains_key(id) {
            (*required, story.left_out) = (false, Some(LeftOut::Parent));
        }
        // What waits for a parent waits for its children, unless it is one of them.
        let of_parents = story.dependencies.iter().filter_map(|needed| children.get(needed));
        let more: Vec<_> = of_parents.filter(|all| !all.contains(id)).flatten().cloned().collect();
        story.dependencies.extend(more);
    }
}

/// The numbers that an issue's text gives after "Blocked by" or "Depends on".
pub fn blockers(body: &str) -> Vec<String> {
    let lists = pattern!(
        r"(?im)^[-#*_ ]*(?:blocked by|depends on)[:*_ ]*((?:[-*,\s]|and|blocked by|#[0-9]+(?: [^#\n]*)?)+)"
    );
    let mut numbers = Vec::new();
    for list in lists.captures_iter(body) {
        numbers.extend(pattern!("#([0-9]+)").captures_iter(&list[1]).map(|it| it[1].to_owned()));
    }
    numbers
}

/// The number that an issue's text gives as its parent. Only a field counts, and no sentence that
/// begins with the word.
pub fn parent(body: &str) -> Option<String> {
    let field = pattern!(r"(?imR)^[-#*_ ]*parent(?: issue| prd)?[-:*_\s]*#([0-9]+) *(?:$|[-–—(:])");
    field.captures(body).map(|found| found[1].to_owned())
}
