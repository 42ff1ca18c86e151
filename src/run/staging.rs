//! Chooses what goes into Ralph's commit: the agent's work, and nothing of the user's.

use std::collections::HashSet;

use super::Runner;
use crate::engine::edits::{Author, Edit};
use crate::host::git::{Exclusion, PreparedCommit, Repository, Uncommitted};
use crate::model::analysis::progress::Version;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

/// What becomes of one uncommitted file.
enum Choice {
    Whole,
    /// Only the agent's change, which gives the file this mode and these contents.
    AgentsPart(u32, Vec<u8>),
    Excluded,
    NotTheAgents(Author),
    /// It holds the user's change and the agent's, and they cannot be told apart.
    Inseparable,
}

impl Runner<'_> {
    /// Stages the agent's work. Also gives the files that are left out, in whole or in part.
    pub(super) fn prepare_commit(
        &mut self,
        repository: &Repository,
        message: &str,
    ) -> Result<(PreparedCommit, HashSet<String>), Problem> {
        if let Some(post) = self.post.clone() {
            let is_record = self.records();
            let mut left_out = post.lent_names();
            left_out.retain(|name| !is_record(name) || name.ends_with("prompt.md"));
            let excluded = post.worktree.stage(&post.tip, &left_out, &self.ignored.exclusions)?;
            self.mention_excluded(&excluded)?;
            return Ok((
                PreparedCommit::new(repository, None, message)?,
                left_out.into_iter().collect(),
            ));
        }
        let (mut whole, mut parts, mut excluded) = (Vec::new(), Vec::new(), Vec::new());
        let (mut users, mut unknown, mut inseparable) = (Vec::new(), Vec::new(), Vec::new());
        for file in repository.uncommitted()? {
            match self.choose(repository, &file)? {
                Choice::Whole => whole.push(file),
                Choice::AgentsPart(mode, contents) => parts.push((file.path, mode, contents)),
                Choice::Excluded => excluded.push(file.path),
                Choice::NotTheAgents(Author::User) => users.push(file.path),
                Choice::NotTheAgents(Author::Unknown) => unknown.push(file.path),
                Choice::Inseparable => inseparable.push(file.path),
            }
        }
        if !inseparable.is_empty() {
            return Err(Problem::refused(format!(
                "your uncommitted changes to {} cannot be told from the agent's, and Ralph commits \
                 nothing of yours. Commit that yourself; the next start commits the rest",
                text::list(inseparable, 8)
            )));
        }
        repository.stage(&whole)?;
        repository.unstage(&excluded)?;
        let mut chosen: HashSet<_> = whole.into_iter().map(|file| file.path).collect();
        for (path, mode, contents) in parts {
            repository.stage_contents(&path, mode, &contents)?;
            chosen.insert(path.clone());
            users.push(path);
        }
        self.mention_excluded(&excluded)?;
        self.mention_left_out(&users, "are yours")?;
        self.mention_left_out(&unknown, "were not made in a call, and may be yours")?;
        let prepared = PreparedCommit::new(repository, Some(&chosen), message)?;
        Ok((prepared, [excluded, users, unknown].concat().into_iter().collect()))
    }

    /// Whether the checkout holds uncommitted work of the agent's, other than plans and notes.
    pub(super) fn has_uncommitted_work(&self) -> Result<bool, Problem> {
        let Some(repository) = self.checkout() else { return Ok(false) };
        let is_governing = self.governing();
        for file in repository.uncommitted()?.iter().filter(|file| !is_governing(&file.path)) {
            if !matches!(
                self.choose(&repository, file)?,
                Choice::Excluded | Choice::NotTheAgents(_)
            ) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn choose(&self, repository: &Repository, file: &Uncommitted) -> Result<Choice, Problem> {
        let (carried, path) = (&self.state().carried, &file.path);
        if file.is_new && self.ignored.exclusions.of_new_file(path).is_some() {
            return Ok(Choice::Excluded);
        }
        if file.is_repository {
            return Ok(Choice::NotTheAgents(Author::Unknown));
        }
        let choice = match carried.edits.files.get(path) {
            None if carried.stories.users_edits.contains(path) => Choice::Inseparable,
            None | Some(Edit::Committed) => Choice::Whole,
            Some(Edit::Alone { author, .. }) => Choice::NotTheAgents(*author),
            Some(Edit::OverAgents) => Choice::Inseparable,
            Some(Edit::UnderAgents { author, version }) => {
                match (self.agents_part(repository, path, version.as_ref())?, author) {
                    (Some((mode, contents)), _) => Choice::AgentsPart(mode, contents),
                    // Most likely a gate wrote it, and the agent has built on that.
                    (None, Author::Unknown) => Choice::Whole,
                    (None, Author::User) => Choice::Inseparable,
                }
            }
        };
        // Notes and settings are not worth stopping for.
        if matches!(choice, Choice::Inseparable) && self.governing()(path) {
            return Ok(Choice::NotTheAgents(Author::User));
        }
        Ok(choice)
    }

    /// The file as the last commit has it, with the changes that were made since it was `theirs`.
    /// `None` if those changes cannot be applied there.
    fn agents_part(
        &self,
        repository: &Repository,
        path: &str,
        theirs: Option<&Version>,
    ) -> Result<Option<(u32, Vec<u8>)>, Problem> {
        const LARGEST_BYTES: u64 = 16 << 20;
        let (Some(checkpoints), Some(tree), Some(head)) =
            (self.snapshots.by_git(), &self.state().carried.edits.tree, repository.head())
        else {
            return Ok(None);
        };
        let versions = [
            theirs.cloned(),
            checkpoints.version_in(tree, path)?,
            checkpoints.version_in(&ContentId(head), path)?,
        ];
        let mode = versions[1].as_ref().map_or(0, |present| present.mode);
        match versions.map(|version| checkpoints.contents(&version?.id, LARGEST_BYTES)) {
            [Some(theirs), Some(present), Some(committed)] => {
                Ok(repository.merge_contents(&theirs, &present, &committed)?.map(|it| (mode, it)))
            }
            _ => Ok(None),
        }
    }

    pub(super) fn mention_excluded(&mut self, paths: &[String]) -> Result<(), Problem> {
        let is_secret =
            |path: &&String| self.ignored.exclusions.of_new_file(path) == Some(Exclusion::Secret);
        let (secret, ignored): (Vec<_>, Vec<_>) = paths.iter().partition(is_secret);
        for (paths, why) in
            [(secret, "named as secrets are"), (ignored, "ignored by git at the start")]
        {
            if !paths.is_empty() {
                self.notice_once(format!(
                    "left out of Ralph's commits, as {why}: {}. To commit such a file, add it to \
                     commit_allowed_files",
                    text::list(paths, 50)
                ))?;
            }
        }
        Ok(())
    }

    fn mention_left_out(&mut self, paths: &[String], why: &str) -> Result<(), Problem> {
        if paths.is_empty() {
            return Ok(());
        }
        self.notice_once(format!(
            "the changes to {} {why}, so they stay uncommitted. The gates ran with them in place",
            text::list(paths, 8)
        ))
    }
}
