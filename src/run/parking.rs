//! Sets a story's unfinished work aside in the user's checkout, and leaves what is theirs in place.

use std::collections::BTreeMap;

use super::Runner;
use crate::engine::edits::{Author, Edit, EditsUpdate};
use crate::engine::{Assignment, Event};
use crate::host::files::{self, Context};
use crate::host::git::{Parking, Repository, names};
use crate::model::analysis::progress::Version;
use crate::model::problem::Problem;
use crate::model::text;

impl Runner<'_> {
    /// Keeps the story's changes on the ref, and takes them out of the checkout. Safe to repeat.
    pub(super) fn set_aside(
        &mut self,
        repository: &Repository,
        assignment: &Assignment,
        ref_name: &str,
        message: &str,
    ) -> Result<(), Problem> {
        self.require_no_users_operation()?;
        let history = self.state().carried.history.clone();
        if repository.operation().is_some() {
            repository.quit_operation()?;
            repository.return_to(history.branch.as_deref(), history.accepted.as_deref())?;
            self.repair_head()?;
        }
        let mut left_behind = self.set_repositories_aside(repository, ref_name)?;

        let (carried, is_governing) = (&self.state().carried, self.governing());
        let (edits, plan_files) = (&carried.edits, self.plan_file_names());
        left_behind.extend(edits.unreadable_by_agent().cloned());
        let is_shared = |path: &str| {
            edits.files.get(path) == Some(&Edit::OverAgents)
                || carried.stories.users_edits.contains(path)
        };
        let committed = edits.files.iter().filter(|(_, edit)| **edit == Edit::Committed);
        let committed: Vec<_> = committed.map(|(path, _)| path.clone()).collect();
        let parking = Parking {
            base: assignment.base.as_deref(),
            users_commits: (&committed, history.accepted.as_deref()),
            ref_name,
            message,
            stays_on_disk: &|path, is_new| {
                edits.files.get(path).is_some_and(|edit| *edit != Edit::Committed)
                    || is_shared(path)
                    || is_governing(path)
                    || edits.unreadable.contains(path)
                    || (is_new && self.ignored.exclusions.of_new_file(path).is_some())
            },
            stays_committed: &|path| {
                is_shared(path) || (is_governing(path) && !plan_files.iter().any(|it| it == path))
            },
            plan_files: &plan_files,
        };
        parking.carry_out(repository)?;
        self.restore_others_versions()?;
        self.record_own_head(false)?;

        let tree = self.snapshots.take()?;
        let not_the_next_storys = Some(Edit::Alone { author: Author::Unknown, version: None });
        let files = left_behind.iter().map(|path| (path.clone(), not_the_next_storys.clone()));
        let unreadable = self.snapshots.unreadable();
        self.record_edits(EditsUpdate { tree, files: BTreeMap::from_iter(files), unreadable })?;
        if !left_behind.is_empty() {
            self.record(Event::Notice(format!(
                "{} could not be set aside with the story, and stays where it is, uncommitted",
                text::list(left_behind, 8)
            )))?;
        }
        self.record_tree()
    }

    /// Gives the inner repositories that could not be taken out.
    fn set_repositories_aside(
        &mut self,
        repository: &Repository,
        ref_name: &str,
    ) -> Result<Vec<String>, Problem> {
        let accepted = self.state().carried.history.accepted.clone();
        let mut left_behind = Vec::new();
        for path in self.agents_repositories(repository)? {
            let notice = match repository.set_repository_aside(&path, accepted.as_deref(), ref_name)
            {
                Ok(place) => format!("what the agent did in {path} is now {place}"),
                Err(error) => {
                    left_behind.push(path);
                    error.to_string()
                }
            };
            self.record(Event::Notice(notice))?;
        }
        Ok(left_behind)
    }

    /// Where the agent changed a file that held someone else's change, leaves only that change.
    /// The agent's version is in the loop's checkpoint.
    fn restore_others_versions(&self) -> Result<(), Problem> {
        let (Some(checkpoints), is_governing) = (self.snapshots.by_git(), self.governing()) else {
            return Ok(());
        };
        for (name, edit) in &self.state().carried.edits.files {
            let path = self.project.root.join(names::to_path(name));
            let Edit::UnderAgents { version, .. } = edit else { continue };
            if is_governing(name)
                || !path.symlink_metadata().is_ok_and(|it| it.is_file()) && path.exists()
            {
                continue;
            }
            match version {
                Some(Version { id, mode }) if mode & 0o170000 == 0o100000 => {
                    // If its checkpoint has been pruned, the file stays as it is.
                    if let Ok(contents) = checkpoints.checked_out(id, name) {
                        files::update(&path, &contents)?;
                    }
                }
                None if path.exists() => std::fs::remove_file(&path).to("remove", &path)?,
                _ => {}
            }
        }
        Ok(())
    }
}
