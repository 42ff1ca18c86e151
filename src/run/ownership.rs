//! Finds out who changed each file in the user's checkout, from when it changed.
//!
//! A change during a call is the agent's. One during gates or hooks is the task's if the file held
//! the agent's work, and may be the user's otherwise. Any other change is the user's.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::Runner;
use crate::engine::Event;
use crate::engine::edits::{Author, ChangedFile, Edit, EditsUpdate};
use crate::host::git::{Exclusions, Ignored, Repository};
use crate::host::snapshot::ralphs_files;
use crate::host::store::Store;
use crate::model::analysis::progress::{Change, Version};
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::units::ContentId;

/// The list of what git ignored at each start of the run.
const IGNORED_AT_START: &str = "ignored-at-start";

/// What git ignores in the user's checkout, and what follows from that for Ralph.
#[derive(Clone)]
pub struct IgnoredFiles {
    pub exclusions: Exclusions,
    /// The agent is not to read these.
    pub secrets: Vec<String>,
    /// Commits in these are progress.
    pub repositories: Vec<String>,
}

impl IgnoredFiles {
    /// With what the earlier starts of the latest run found.
    pub fn load(settings: &Settings, store: &Store) -> Result<Self, Problem> {
        let mut exclusions = Exclusions::new(&settings.commit_allowed_files).map_err(|error| {
            Problem::refused(format!(
                "commit_allowed_files: {error}. Write each pattern as in .gitignore"
            ))
        })?;
        exclusions.add_ignored(&[], &store.path(IGNORED_AT_START))?;
        Ok(Self { exclusions, secrets: Vec::new(), repositories: Vec::new() })
    }

    pub fn forget_earlier_starts(store: &Store) {
        // Usually there is no such file.
        let _ = std::fs::remove_file(store.path(IGNORED_AT_START));
    }

    /// Call this only when the ignore rules cannot have been changed by the agent alone: at a start
    /// and after a pause.
    pub fn survey(&mut self, repository: &Repository, store: &Store) -> Result<(), Problem> {
        let Ignored { mut paths, secret_files, repositories } = Ignored::in_project(repository)?;
        let own = ralphs_files("".as_ref(), &[]);
        paths.retain(|path| !own.matched_path_or_any_parents(path, false).is_ignore());
        self.exclusions.add_ignored(&paths, &store.path(IGNORED_AT_START))?;
        self.secrets.extend(secret_files.into_iter().filter(|it| !self.exclusions.allows(it)));
        self.secrets.sort();
        self.secrets.dedup();
        self.repositories = repositories;
        Ok(())
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Period {
    /// No agent, gate or hook was running in the checkout.
    Outside,
    Checks,
}

impl Runner<'_> {
    /// The user's repository. `None` in a worker, whose worktree holds nothing of the user's.
    pub(super) fn checkout(&self) -> Option<Repository> {
        if self.post.is_some() { None } else { self.repository.clone() }
    }

    /// Takes a snapshot, and records who changed each file since the last. Gives those changes.
    /// Call this before the new position of HEAD is recorded.
    pub(super) fn attribute_changes(&mut self, period: Period) -> Result<Vec<Change>, Problem> {
        let tree = self.snapshots.take()?;
        let last = self.state().carried.edits.tree.clone();
        let changes = last.as_ref().and_then(|last| self.snapshots.changes(last, &tree));
        let mut files = BTreeMap::new();
        if let Some(repository) = self.checkout() {
            let changed = match last.zip(changes.as_ref()) {
                Some((last, changes)) => {
                    self.changed_files(&repository, [&last, &tree], changes, period)?
                }
                None => self.uncommitted_files(&repository, &tree)?,
            };
            files = self.edits_for(&changed, period);
        }
        let unreadable = self.snapshots.unreadable();
        for path in unreadable.difference(&self.state().carried.edits.unreadable) {
            files
                .insert(path.clone(), Some(Edit::Alone { author: Author::Unknown, version: None }));
        }
        self.record_edits(EditsUpdate { tree, files, unreadable })?;
        Ok(changes.unwrap_or_default())
    }

    /// Notes which files of other people's the call has changed. `tree` is as the call left it.
    pub(super) fn attribute_call(&mut self, tree: &ContentId) -> Result<(), Problem> {
        let (edits, mut files) = (&self.recorder.state().carried.edits, BTreeMap::new());
        if let Some(last) = edits.tree.as_ref().filter(|_| !edits.files.is_empty()) {
            for change in self.snapshots.changes(last, tree).unwrap_or_default() {
                files.insert(change.path.clone(), edits.after_agents_change(&change.path));
            }
        }
        let unreadable = self.snapshots.unreadable();
        if files.is_empty() && unreadable == edits.unreadable {
            return Ok(());
        }
        self.record_edits(EditsUpdate { tree: tree.clone(), files, unreadable })
    }

    /// Once the agent's work is committed or parked: what is still uncommitted in a file that
    /// someone else changed is all theirs, and the other files are forgotten.
    pub(super) fn hand_over_edits(&mut self) -> Result<(), Problem> {
        self.review_edits(|edit, version| {
            let author =
                if edit.is_users_and_uncommitted() { Author::User } else { Author::Unknown };
            Edit::Alone { author, version }
        })
    }

    /// Forgets the files that are no longer uncommitted, and has `keep` say what to record of the rest.
    pub(super) fn review_edits(
        &mut self,
        keep: impl Fn(&Edit, Option<Version>) -> Edit,
    ) -> Result<(), Problem> {
        let edits = self.state().carried.edits.clone();
        let Some((repository, tree)) = self.checkout().zip(edits.tree) else { return Ok(()) };
        if edits.files.is_empty() {
            return Ok(());
        }
        let mut uncommitted: HashMap<_, _> = HashMap::new();
        for file in self.uncommitted_files(&repository, &tree)? {
            uncommitted.insert(file.path.trim_end_matches('/').to_owned(), file.version);
        }
        let mut files = BTreeMap::new();
        for (path, edit) in &edits.files {
            let mut folders = path.match_indices('/').map(|(slash, _)| &path[..slash]);
            let remains = uncommitted.contains_key(path)
                || edits.unreadable.contains(path)
                || folders.any(|folder| uncommitted.contains_key(folder));
            let version = uncommitted.get(path).cloned().flatten();
            files.insert(path.clone(), if remains { Some(keep(edit, version)) } else { None });
        }
        self.record_edits(EditsUpdate { tree, files, unreadable: edits.unreadable })
    }

    /// Records what differs from what is known, if anything does.
    pub(super) fn record_edits(&mut self, mut update: EditsUpdate) -> Result<(), Problem> {
        let known = &self.state().carried.edits;
        update.files.retain(|path, edit| known.files.get(path) != edit.as_ref());
        if update.files.is_empty()
            && update.unreadable == known.unreadable
            && known.tree.as_ref() == Some(&update.tree)
        {
            return Ok(());
        }
        let is_governing = self.governing();
        let shared = update.files.iter().filter(|(_, edit)| **edit == Some(Edit::OverAgents));
        let shared = text::list(shared.map(|(path, _)| path).filter(|it| !is_governing(it)), 5);
        self.record(Event::EditsSeen(update))?;
        if self.settings.commit && !shared.is_empty() {
            self.notice_once(format!(
                "you changed {shared}, on top of work of the agent's that is not committed yet. \
                 Ralph commits nothing of yours, so commit that yourself; otherwise the run stops \
                 at its next commit"
            ))?;
        }
        Ok(())
    }

    fn edits_for(&self, changed: &[ChangedFile], period: Period) -> BTreeMap<String, Option<Edit>> {
        if changed.is_empty() {
            return BTreeMap::new();
        }
        let (state, is_governing, is_record) = (self.state(), self.governing(), self.records());
        let (edits, is_before_the_run) = (&state.carried.edits, state.tree.is_none());
        let mut files = BTreeMap::new();
        for file in changed {
            // The prompt and the settings that a run begins with go into its first commit.
            if is_record(&file.path) || (is_before_the_run && is_governing(&file.path)) {
                continue;
            }
            let edit = match period {
                Period::Checks => edits.after_checks(file),
                Period::Outside if is_before_the_run => Some(edits.after_change_between_runs(file)),
                Period::Outside => Some(edits.after_users_change(file)),
            };
            // Only parking needs to know what the user has committed.
            let is_needless = edit == Some(Edit::Committed) && state.assignment().is_none();
            files.insert(file.path.clone(), if is_needless { None } else { edit });
        }
        files
    }

    /// Tells the files that Ralph itself writes and commits, whoever else has changed them.
    pub(super) fn records(&self) -> impl Fn(&str) -> bool + use<> {
        let (plan, beside) = (self.plan_file_names(), self.beside());
        move |path| {
            plan.iter().any(|name| name == path)
                || beside.as_ref().is_some_and(|it| it.is_record(path))
        }
    }

    fn changed_files(
        &mut self,
        repository: &Repository,
        [last, tree]: [&ContentId; 2],
        changes: &[Change],
        period: Period,
    ) -> Result<Vec<ChangedFile>, Problem> {
        let head = repository.head();
        let known = self.state().carried.history.head.as_ref();
        let earlier_head = known.map_or(head.clone(), |known| known.commit.clone());
        let mut paths: BTreeSet<_> = changes.iter().map(|change| change.path.clone()).collect();
        if period == Period::Outside && earlier_head != head {
            let [from, to] =
                [&earlier_head, &head].map(|it| repository.commit_or_empty(it.as_deref()));
            // The earlier commit may have been cleared out since.
            paths.extend(repository.changed(&from?, &to?).unwrap_or_default());
        }
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let mut before = HashSet::new();
        // While workers do the work, the checkout holds none of it.
        if self.state().workers.is_empty() && !self.crew.has_landed {
            before.extend(self.differences(repository, earlier_head.as_deref(), last)?.into_keys());
        }
        let now = self.differences(repository, head.as_deref(), tree)?;
        let describe = |path: String| ChangedFile {
            version: now.get(&path).cloned().flatten(),
            was_uncommitted: before.contains(&path),
            is_uncommitted: now.contains_key(&path),
            path,
        };
        Ok(paths.into_iter().map(describe).collect())
    }

    /// All that is uncommitted, with each changed inner repository as one entry.
    fn uncommitted_files(
        &mut self,
        repository: &Repository,
        tree: &ContentId,
    ) -> Result<Vec<ChangedFile>, Problem> {
        let head = repository.head();
        let mut paths: Vec<_> =
            repository.uncommitted()?.into_iter().map(|file| file.path).collect();
        if self.snapshots.by_git().is_some_and(|git| git.has_inner_repositories()) {
            paths.extend(repository.changed_repositories(head.as_deref())?);
        }
        if paths.is_empty() {
            return Ok(Vec::new());
        }
        let versions = self.differences(repository, head.as_deref(), tree)?;
        let describe = |path: String| ChangedFile {
            version: versions.get(&path).cloned().flatten(),
            was_uncommitted: false,
            is_uncommitted: true,
            path,
        };
        Ok(paths.into_iter().map(describe).collect())
    }

    /// The files in which a snapshot differs from a commit, each as the snapshot has it.
    fn differences(
        &mut self,
        repository: &Repository,
        commit: Option<&str>,
        tree: &ContentId,
    ) -> Result<HashMap<String, Option<Version>>, Problem> {
        let commit = ContentId(repository.commit_or_empty(commit)?);
        let changes = self.snapshots.changes(&commit, tree).unwrap_or_default();
        Ok(changes.into_iter().map(|change| (change.path, change.new)).collect())
    }
}
