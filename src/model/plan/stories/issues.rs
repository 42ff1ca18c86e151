//! What `gh issue list --json` prints. An issue's text may be anyone's, so nothing in it is run.

use std::collections::HashSet;

use super::LeftOut;
use super::json::Fields;
use crate::model::plan::Task;
use crate::model::text::pattern;

/// Returns the issue's number, if the object is an issue.
pub fn number(fields: &Fields) -> Option<String> {
    let has_other_id =
        fields.text(&["id"]).is_some_and(|id| !id.starts_with("I_") && !id.starts_with("MD"));
    fields.text(&["number"]).filter(|_| !has_other_id && fields.text(&["title"]).is_some())
}

/// Reads "Blocked by #3" and "Parent #1", where those issues are in the list.
pub fn link(tasks: &mut [Task]) {
    let (listed, mut parents) =
        (HashSet::<_>::from_iter(tasks.iter().map(|task| task.id.clone())), HashSet::new());
    for Task { id, story, .. } in tasks.iter_mut() {
        let Some(story) = story else { continue };
        let links = pattern!(
            r"(?im)^[-#*_ ]*(blocked by|depends on|parent(?: issue| prd)?)[:*_ ]*((?:[-*,\s]|and|blocked by|#[0-9]+(?: [^#\n]*)?)+)"
        );
        for found in links.captures_iter(&story.description) {
            let named = pattern!("#([0-9]+)").captures_iter(&found[2]).map(|it| it[1].to_owned());
            let named = named.filter(|other| other != id && listed.contains(other));
            if found[1].starts_with(['p', 'P']) {
                parents.extend(named.take(1))
            } else {
                story.dependencies.extend(named)
            }
        }
    }
    for task in tasks.iter_mut().filter(|task| parents.contains(&task.id)) {
        task.required = false;
        task.story.iter_mut().for_each(|story| story.left_out = Some(LeftOut::Parent));
    }
}
