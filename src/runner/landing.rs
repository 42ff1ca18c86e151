//! The end of a worker: its commit becomes the branch, or its changes are kept on a ref.

use super::{RunError, Runner};
use crate::clock;
use crate::engine::{Fact, Merge, Passing, PlanView, Stage};
use crate::files;
use crate::git::Repository;
use crate::text;
use crate::units::ContentId;

impl Runner<'_> {
    /// Makes a worker's green commit the branch. Safe to repeat.
    pub(super) async fn land(&mut self, worker: u32) -> Result<(), RunError> {
        let assignment =
            self.state().of_worker(Some(worker)).assignment().cloned().unwrap_or_default();
        let (Stage::Landing(passing, commit), Some(base)) = (assignment.stage, assignment.base)
        else {
            return Ok(());
        };
        self.keep_to_the_branch()?;
        let repository = self.main_repository()?;
        let changed = repository.changed(&base, &commit)?;
        if repository.head().as_ref() == Some(&base) {
            self.advance(&repository, &commit, &changed)?;
        } else if !repository.contains(&commit) {
            // The user has committed meanwhile, so it is merged and checked again.
            return Ok(self
                .recorder
                .record_for(Some(worker), Fact::Staged(Stage::Passed(passing)))
                .map(drop)?);
        }
        self.write_passing(&passing)?;
        self.fetch_pictures(worker, &passing)?;
        self.rescue(worker, None)?;
        self.remove_worktree(worker)?;
        let copy = self.store.kept().put(&self.plan_files()?.pack(), true)?;
        self.plan = self.kept_plan(Some(&copy));
        let closed: Vec<_> = passing.tasks.iter().map(|task| task.title.clone()).collect();
        let merge = Merge {
            passing,
            commits: repository.commits_since(Some(&base)).into_iter().take(1).collect(),
            plan: PlanView::of(&self.plan, Some(copy), Vec::new()),
        };
        self.recorder.record_for(Some(worker), Fact::Merged(Box::new(merge)))?;
        self.crew.landed.get_or_insert_default().extend(changed);
        self.push().await?;
        self.notify_of_tasks(&closed).await;
        Ok(())
    }

    fn advance(
        &mut self,
        repository: &Repository,
        commit: &str,
        changed: &[String],
    ) -> Result<(), RunError> {
        let mut own: Vec<_> = self.plan_files()?.0.into_iter().map(|(name, _)| name).collect();
        own.extend(self.beside().map(|beside| beside.progress_name()));
        if repository.advance(commit, &own, &[]).is_ok() {
            return Ok(());
        }
        // In the way may be what the gates wrote here, or half of a merge that a kill cut off.
        self.tree_is_stale = true;
        self.observe_tree()?;
        let present = self.state().tree.clone().unwrap_or_default();
        let differing = self.snapshots.changes(&present, &ContentId(commit.to_owned()));
        let is_users = |path: &String| {
            self.state().carried.stories.users_edits.contains(path)
                && differing
                    .as_ref()
                    .is_none_or(|all| all.iter().any(|change| change.path == *path))
        };
        let mut in_the_way = repository.uncommitted()?;
        in_the_way.retain(|path| changed.contains(path) && !own.contains(path));
        let (users, spent): (Vec<_>, Vec<_>) = in_the_way.into_iter().partition(is_users);
        if !users.is_empty() {
            return Err(RunError::Refused(format!(
                "a finished story changes {}, where you have uncommitted changes. Commit or stash \
                 them; the story is kept, and is merged at the next start",
                text::list(users, 5)
            )));
        }
        Ok(repository.advance(commit, &own, &spent)?)
    }

    /// Where git ignores them, they would go with the worktree.
    fn fetch_pictures(&self, worker: u32, passing: &Passing) -> Result<(), RunError> {
        let theirs = self.worktree(worker)?.project();
        for name in passing.browser.iter().flat_map(|check| &check.pictures) {
            if let Ok(bytes) = std::fs::read(theirs.join(name)) {
                files::update(&self.project.root.join(name), &bytes)?;
                let _ = std::fs::remove_file(theirs.join(name));
            }
        }
        Ok(())
    }

    /// Keeps a worker's unfinished changes on the ref, and removes its worktree.
    pub(super) fn dismiss(
        &mut self,
        worker: u32,
        name: &str,
        message: &str,
    ) -> Result<(), RunError> {
        let (worktree, state) = (self.worktree(worker)?, self.state().of_worker(Some(worker)));
        let assignment = state.assignment().cloned().unwrap_or_default();
        let is_kept = self.main_repository()?.has_ref(name);
        if let Some(base) = assignment.base.filter(|_| worktree.exists() && !is_kept) {
            self.rescue(worker, Some(&base))?;
            let lent = self.lent_names()?;
            let saved = match assignment.stage {
                Stage::Merging(_, saved) => saved,
                _ => worktree.save(&base, &lent, message)?,
            };
            worktree.keep(&base, &saved, name)?;
        }
        self.remove_worktree(worker)
    }

    fn lent_names(&self) -> Result<Vec<String>, RunError> {
        Ok(self.lent_files()?.into_iter().map(|(name, _)| name).collect())
    }

    /// Takes out of a worktree what the agent made and no commit holds.
    fn rescue(&mut self, worker: u32, base: Option<&str>) -> Result<(), RunError> {
        let (worktree, into) =
            (self.worktree(worker)?, self.store.path("unmerged").join(clock::now().0.to_string()));
        let rescued = if worktree.exists() {
            worktree.rescue(base, &self.lent_names()?, &into)?
        } else {
            Vec::new()
        };
        if !rescued.is_empty() {
            let notice = format!(
                "git ignores or cannot hold {}, which the agent made. They are now in {}",
                text::list(rescued, 8),
                into.display()
            );
            self.recorder.record_for(Some(worker), Fact::Notice(notice))?;
        }
        Ok(())
    }

    fn remove_worktree(&mut self, worker: u32) -> Result<(), RunError> {
        // Deleting a large checkout takes long, and every worker waits while this thread is busy.
        let bin = self.store.path("discarded");
        let (folder, name) =
            (self.store.of_worker(worker).folder, format!("{worker}-{}", clock::now().0));
        let _ =
            std::fs::create_dir_all(&bin).and_then(|()| std::fs::rename(folder, bin.join(name)));
        self.worktree(worker)?.remove()?;
        let empty =
            move || files::entries(&bin).iter().for_each(|it| drop(std::fs::remove_dir_all(it)));
        self.crew.cleaners.retain(|cleaner| !cleaner.is_finished());
        self.crew.cleaners.extend(std::thread::Builder::new().spawn(empty));
        Ok(())
    }
}
