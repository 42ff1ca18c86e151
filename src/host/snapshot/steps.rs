//! The changes of several calls together: as a patch, and taken back out of a later tree.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Snapshots;
use crate::engine::edits::is_lock_file;
use crate::host::git::GitError;
use crate::model::analysis::progress::Change;
use crate::model::units::ContentId;

/// The snapshots around one call. A commit can stand for a snapshot.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct StepTrees {
    pub before: ContentId,
    pub after_agent: ContentId,
    /// After the gates and the hooks too.
    pub after: ContentId,
}

/// What one call changed, and the tree that it left.
pub struct StepChanges {
    after: ContentId,
    pub changes: Vec<Change>,
}

impl Snapshots {
    /// Returns the agent's changes to the files that `is_wanted` picks, as a formatter may have
    /// left them. Returns `None` if a snapshot is gone.
    pub fn step_changes(
        &mut self,
        step: &StepTrees,
        is_wanted: &dyn Fn(&str) -> bool,
    ) -> Option<StepChanges> {
        let mut changes = self.changes(&step.before, &step.after)?;
        if step.after_agent != step.after {
            let by_agent = self.changes(&step.before, &step.after_agent)?;
            let by_agent: HashSet<_> = by_agent.into_iter().map(|change| change.path).collect();
            changes.retain(|change| by_agent.contains(&change.path) || is_lock_file(&change.path));
        }
        changes.retain(|change| is_wanted(&change.path));
        Some(StepChanges { after: step.after.clone(), changes })
    }

    /// Returns pairs of snapshots whose differences are the steps' changes. There is more than one
    /// pair only if something else changed a file between two of the steps.
    pub fn spans_of(&self, steps: &[StepChanges]) -> Result<Vec<(ContentId, ContentId)>, GitError> {
        let Some(last) = steps.last() else { return Ok(Vec::new()) };
        let span = |changes: Vec<Change>| {
            let reversed: Vec<_> = changes.iter().map(Change::reversed).collect();
            Ok((
                self.with_changes(&last.after, &reversed)?,
                self.with_changes(&last.after, &changes)?,
            ))
        };
        net_changes(steps).into_iter().map(span).collect()
    }

    /// Makes a snapshot that is `tree` without the changes of the steps. The inner error lists the
    /// files in which later changes are in the way.
    pub fn take_back(
        &mut self,
        tree: &ContentId,
        steps: &[StepChanges],
    ) -> Result<Result<ContentId, Vec<String>>, GitError> {
        let mut tree = tree.clone();
        for step in steps.iter().rev().filter(|step| !step.changes.is_empty()) {
            let Some(since) = self.changes(&step.after, &tree) else {
                return Ok(Err(step.changes.iter().map(|change| change.path.clone()).collect()));
            };
            let since: HashMap<_, _> = since.into_iter().map(|it| (it.path, it.new)).collect();
            let (mut reversal, mut conflicts) = (Vec::new(), Vec::new());
            for change in &step.changes {
                let present = since.get(&change.path).unwrap_or(&change.new);
                let wanted = match (&change.old, &change.new, present, self.by_git()) {
                    _ if *present == change.old => continue,
                    _ if *present == change.new => Some(change.old.clone()),
                    (Some(old), Some(new), Some(present), Some(git)) => {
                        git.merge(new, present, old)?.map(Some)
                    }
                    _ => None,
                };
                match wanted {
                    Some(new) => {
                        reversal.push(Change { old: present.clone(), new, ..change.clone() })
                    }
                    None => conflicts.push(change.path.clone()),
                }
            }
            if !conflicts.is_empty() {
                return Ok(Err(conflicts));
            }
            tree = self.with_changes(&tree, &reversal)?;
        }
        Ok(Ok(tree))
    }
}

/// Joins the changes to a file that follow each other directly. Each list has a file at most once.
fn net_changes(steps: &[StepChanges]) -> Vec<Vec<Change>> {
    let mut by_path = BTreeMap::<&str, Vec<Change>>::new();
    for change in steps.iter().flat_map(|step| &step.changes) {
        let earlier = by_path.entry(&change.path).or_default();
        match earlier.last_mut() {
            Some(last) if last.new == change.old => last.new.clone_from(&change.new),
            _ => earlier.push(change.clone()),
        }
    }
    let mut lists: Vec<Vec<Change>> = Vec::new();
    for changes in by_path.into_values() {
        for (index, change) in changes.into_iter().filter(|it| it.old != it.new).enumerate() {
            lists.resize_with(lists.len().max(index + 1), Vec::new);
            lists[index].push(change);
        }
    }
    lists
}
