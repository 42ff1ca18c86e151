//! The run's side of parallel work: sends workers off, writes their facts, and lands their commits.
//!
//! A worker is a thread with a [`Runner`] of its own, for one job. It waits for each of its facts
//! to be in the journal, so there is still one writer, and a fact is written before it is acted on.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::worker;
use super::{Line, RunError, Runner, Screen, Tone};
use crate::clock;
use crate::engine::limiter::Usage;
use crate::engine::{Fact, Job, Merge, Passing, PlanView, Record, Stage, Wait};
use crate::files;
use crate::git::{Repository, Worktree};
use crate::project::Saved;
use crate::text;
use crate::units::{ContentId, Timestamp};

pub type JobResult = Result<Option<Wait>, RunError>;

enum Message {
    Fact(Box<Fact>, Sender<Record>),
    Line(Line),
    Usage(Usage),
    Done(JobResult),
}

/// A worker's line to the run.
#[derive(Clone)]
pub struct Link {
    worker: u32,
    post: Sender<(u32, Message)>,
    bell: Arc<Notify>,
}

impl Link {
    fn send(&self, message: Message) {
        let _ = self.post.send((self.worker, message));
        self.bell.notify_one();
    }

    /// `None` if the run could not write it.
    pub fn record(&self, fact: Fact) -> Option<Record> {
        let (reply, written) = mpsc::channel();
        self.send(Message::Fact(Box::new(fact), reply));
        written.recv().ok()
    }

    pub fn report_usage(&self, usage: Usage) {
        self.send(Message::Usage(usage));
    }
}

impl Screen for Link {
    fn line(&mut self, line: &Line) {
        self.send(Message::Line(line.clone()));
    }

    fn status(&mut self, _: Option<&str>) {}
}

pub struct Crew {
    post: Sender<(u32, Message)>,
    inbox: Receiver<(u32, Message)>,
    pub busy: Vec<(u32, Job)>,
    /// What the ledger told the last worker that it turned away.
    pub refusal: Option<Wait>,
}

impl Default for Crew {
    fn default() -> Self {
        let (post, inbox) = mpsc::channel();
        Self { post, inbox, busy: Vec::new(), refusal: None }
    }
}

impl Runner<'_> {
    pub(super) fn main_repository(&self) -> Result<Repository, RunError> {
        self.repository.clone().ok_or_else(|| {
            RunError::Refused(
                "parallel work is under way, and needs its repository. Put it back".to_owned(),
            )
        })
    }

    fn worktree(&self, worker: u32) -> Result<Worktree, RunError> {
        let folder = self.store.of_worker(worker).path("tree");
        Ok(Worktree::at(&self.main_repository()?, folder))
    }

    /// The files that govern the run, as they are here. Workers get copies, and cannot change them.
    fn lent_files(&self) -> Result<Vec<Saved>, RunError> {
        let inputs = self.project.inputs(&self.settings)?;
        let notes = inputs.notes.as_ref().map(|notes| &notes.document.name);
        let own = inputs.files().into_iter().filter(|(name, _)| Some(name) != notes);
        let mut lent: Vec<_> = own.map(|(name, bytes)| (name, Some(bytes.to_vec()))).collect();
        lent.extend(self.config.files.iter().cloned());
        if let Some(beside) = self.beside() {
            lent.push((beside.progress_name(), beside.progress()?));
        }
        lent.retain(|(name, _)| self.project.contains(name));
        Ok(lent)
    }

    pub(super) fn start_job(&mut self, number: u32, job: Job) -> Result<(), RunError> {
        let (worktree, state) = (self.worktree(number)?, self.state().for_job(number));
        let base = state.assignment().and_then(|assignment| assignment.base.clone());
        if job == Job::Prepare || !worktree.exists() {
            self.store.of_worker(number).create()?;
            worktree.create(base.as_deref().unwrap_or("HEAD"))?;
        }
        if job == Job::Merge {
            self.keep_to_the_branch()?;
        }
        let kit = self.kit(state, worktree, self.lent_files()?)?;
        let link = Link { worker: number, post: self.crew.post.clone(), bell: self.watch.bell() };
        let thread = std::thread::Builder::new().spawn(move || {
            let work = std::panic::AssertUnwindSafe(|| worker::work(kit, job, link.clone()));
            let broken = |_| Err(RunError::Refused(format!("worker {number} broke down")));
            link.send(Message::Done(std::panic::catch_unwind(work).unwrap_or_else(broken)));
        });
        thread.map_err(|error| RunError::System("start a worker", error))?;
        self.crew.busy.push((number, job));
        Ok(())
    }

    pub(super) fn hear_workers(&mut self) -> Result<(), RunError> {
        while let Ok((worker, message)) = self.crew.inbox.try_recv() {
            match message {
                Message::Fact(fact, reply) => {
                    drop(reply.send(self.recorder.record_for(Some(worker), *fact)?))
                }
                Message::Line(line) => {
                    let line = line.about(self.state().of_worker(Some(worker)));
                    self.recorder.screen.line(&line);
                }
                Message::Usage(usage) => {
                    self.recorder.usage = usage;
                    self.warn_of_limits()?;
                }
                Message::Done(result) => {
                    self.crew.busy.retain(|(busy, _)| *busy != worker);
                    self.crew.refusal = result?.or(self.crew.refusal.take());
                }
            }
        }
        Ok(())
    }

    /// Returns when a worker has finished its job, or at that time.
    pub(super) async fn await_crew(&mut self, until: Option<Timestamp>) -> Result<(), RunError> {
        let (busy, stop, began) = (self.crew.busy.len(), self.watch.stop, Instant::now());
        let span = until.map(|until| until.since(clock::now()));
        loop {
            let doing = self.state().workers.values().filter_map(|worker| {
                Some(format!("{}: {}", worker.assignment()?.ids(), worker.now.activity.as_ref()?))
            });
            let status =
                format!("{}; {}", text::count(busy, "worker"), text::list(doing, usize::MAX));
            self.recorder.screen.status(Some(&status));
            tokio::select! {
                () = self.watch.beat() => self.attend()?,
                () = sleep_until(began + span.unwrap_or_default()), if span.is_some() => return Ok(()),
            }
            if self.crew.busy.len() < busy.max(1) || self.watch.stop != stop {
                return Ok(());
            }
        }
    }

    /// After an error: stops the workers, and records what they have to say while that can be done.
    pub(super) async fn call_off_crew(&mut self) {
        self.watch.call_off();
        while !self.crew.busy.is_empty() {
            self.watch.beat().await;
            if let Err(error) = self.hear_workers() {
                self.recorder.screen.line(&Line::new(Tone::Debug, format!("Note: {error}")));
            }
        }
    }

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
        self.rescue(worker, &commit)?;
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
        self.observe_own_writes(|path| changed.iter().any(|landed| landed == path))?;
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
            self.rescue(worker, &base)?;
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
    fn rescue(&mut self, worker: u32, base: &str) -> Result<(), RunError> {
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

    fn remove_worktree(&self, worker: u32) -> Result<(), RunError> {
        self.worktree(worker)?.remove()?;
        let _ = std::fs::remove_dir_all(self.store.of_worker(worker).folder);
        Ok(())
    }
}
