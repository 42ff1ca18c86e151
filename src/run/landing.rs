//! The end of a worker: its commit becomes the branch, or its changes are kept on a ref.

use super::{Runner, untrusted};
use crate::engine::edits::{self, Edit};
use crate::engine::{Event, Merge, PassedStories, PlanView, Stage};
use crate::host::clock;
use crate::host::files;
use crate::host::git::{GitError, Repository, Uncommitted, names};
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

impl Runner<'_> {
    /// Makes a worker's green commit the branch. Safe to repeat.
    pub(super) async fn land(&mut self, worker: u32) -> Result<(), Problem> {
        let assignment =
            self.state().of_worker(Some(worker)).assignment().cloned().unwrap_or_default();
        let (Stage::Landing(passing, commit), Some(base)) = (assignment.stage, assignment.base)
        else {
            return Ok(());
        };
        self.require_the_branch()?;
        let repository = self.main_repository()?;
        let changed = repository.changed(&base, &commit)?;
        if repository.head().as_ref() == Some(&base) {
            self.run_untrusted(async |this| this.advance(&repository, &commit, &changed)).await?;
            self.record_agents_head()?;
        } else if !repository.contains(&commit) {
            // The user has committed meanwhile, so it is merged and checked again.
            return self
                .recorder
                .record_for(Some(worker), Event::Staged(Stage::Passed(passing)))
                .map(drop);
        }
        self.restore_protected()?;
        self.write_passing(&passing)?;
        self.fetch_pictures(worker, &passing)?;
        self.rescue(worker, None)?;
        self.remove_worktree(worker)?;
        let copy = self.store.copies().put(&self.plan_files()?.pack(), true)?;
        self.plan = self.stored_plan(Some(&copy));
        let closed: Vec<_> = passing.tasks.iter().map(|task| task.title.clone()).collect();
        let merge = Merge {
            passing,
            commits: repository.commits_since(Some(&base)).into_iter().take(1).collect(),
            plan: PlanView::of(&self.plan, Some(copy), Vec::new()),
        };
        self.recorder.record_for(Some(worker), Event::Merged(Box::new(merge)))?;
        self.crew.has_landed = true;
        self.push(Some(&commit)).await?;
        self.notify_of_tasks(&closed).await;
        Ok(())
    }

    fn advance(
        &mut self,
        repository: &Repository,
        commit: &str,
        changed: &[String],
    ) -> Result<(), Problem> {
        let mut own: Vec<_> = self.plan_files()?.0.into_iter().map(|(name, _)| name).collect();
        own.extend(self.beside().map(|beside| beside.progress_name()));
        let mut advanced = repository.advance(commit, &own, &[]);
        if matches!(advanced, Err(GitError::Failed { .. }))
            && !repository.contains(commit)
            && !self.watch.is_alarmed()
        {
            let in_the_way = self.replaceable_files(repository, commit, changed, &own)?;
            advanced = repository.advance(commit, &own, &in_the_way);
        }
        match advanced {
            // Only a hook that runs after the merge can fail so late.
            Err(error) if repository.contains(commit) => {
                self.notice_once(format!("{error}. The story is merged all the same"))?
            }
            advanced => advanced?,
        }
        self.record_landed(commit)
    }

    /// The uncommitted files that a merge needs to overwrite. An error if one of them may be the user's.
    fn replaceable_files(
        &mut self,
        repository: &Repository,
        commit: &str,
        changed: &[String],
        own: &[String],
    ) -> Result<Vec<String>, Problem> {
        self.tree_is_stale = true;
        self.observe_tree()?;
        let present = self.state().tree.clone().unwrap_or_default();
        let differing = self.snapshots.changes(&present, &ContentId(commit.to_owned()));
        let (mut replaceable, mut generated, mut users) = (Vec::new(), Vec::new(), Vec::new());
        for Uncommitted { path, .. } in repository.uncommitted()? {
            if !changed.contains(&path) || own.contains(&path) {
                continue;
            }
            // A merge that a kill cut off leaves files that are gone, or as the commit has them.
            let holds_something =
                self.project.root.join(names::to_path(&path)).symlink_metadata().is_ok()
                    && differing
                        .as_ref()
                        .is_none_or(|all| all.iter().any(|change| change.path == path));
            let is_users = self
                .state()
                .carried
                .edits
                .files
                .get(&path)
                .is_some_and(Edit::is_users_and_uncommitted);
            let is_generated =
                self.state().gate_outputs.contains(&path) || edits::is_lock_file(&path);
            if holds_something && (is_users || !is_generated) {
                users.push(path);
                continue;
            }
            if holds_something {
                generated.push(path.clone());
            }
            replaceable.push(path);
        }
        if !users.is_empty() {
            return Err(Problem::refused(format!(
                "a finished story changes {}, where you have uncommitted changes. Commit or stash \
                 them; the story is kept, and is merged at the next start",
                text::list(users, 5)
            )));
        }
        for path in generated {
            let file = self.project.root.join(names::to_path(&path));
            let saved = untrusted::save_copy(&self.store, self.state(), &file)?;
            self.record(Event::Notice(format!(
                "a story replaces {path}, which was written here while the gates ran. That version is {}",
                saved.display()
            )))?;
        }
        Ok(replaceable)
    }

    /// Where git ignores them, they would go with the worktree.
    fn fetch_pictures(&self, worker: u32, passing: &PassedStories) -> Result<(), Problem> {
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
    ) -> Result<(), Problem> {
        let (worktree, state) = (self.worktree(worker)?, self.state().of_worker(Some(worker)));
        let assignment = state.assignment().cloned().unwrap_or_default();
        let is_kept = self.main_repository()?.has_ref(name);
        if let Some(base) = assignment.base.filter(|_| worktree.exists() && !is_kept) {
            worktree.remove_stale_locks();
            self.rescue(worker, Some(&base))?;
            let lent = self.lent_names()?;
            let saved = match assignment.stage {
                Stage::Merging(_, saved) => saved,
                _ => {
                    worktree.stage(&base, &lent, &self.ignored.exclusions)?;
                    worktree.save(&base, message)?
                }
            };
            worktree.keep(&base, &saved, name)?;
        }
        self.remove_worktree(worker)
    }

    fn lent_names(&self) -> Result<Vec<String>, Problem> {
        Ok(self.lent_files()?.into_iter().map(|(name, _)| name).collect())
    }

    /// Takes out of a worktree what the agent made and no commit holds.
    fn rescue(&mut self, worker: u32, base: Option<&str>) -> Result<(), Problem> {
        let (worktree, into) =
            (self.worktree(worker)?, self.store.path("unmerged").join(clock::now().0.to_string()));
        let rescued = if worktree.exists() {
            worktree.rescue(base, &self.lent_names()?, &self.ignored.exclusions, &into)?
        } else {
            Vec::new()
        };
        if !rescued.is_empty() {
            let notice = format!(
                "git ignores or cannot hold {}, which the agent made. They are now in {}",
                text::list(rescued, 8),
                into.display()
            );
            self.recorder.record_for(Some(worker), Event::Notice(notice))?;
        }
        Ok(())
    }

    fn remove_worktree(&mut self, worker: u32) -> Result<(), Problem> {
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
