//! A worker's side of parallel work: one job, by the usual loop's own steps, in its own worktree.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use super::crew::{JobResult, Link};
use super::ownership::IgnoredFiles;
use super::recorder::{Book, Recorder};
use super::roster::Roster;
use super::watch::{Alarms, Watch};
use super::{Pacer, Runner, guard};
use crate::engine::{Event, Job, Stage, State};
use crate::host::files;
use crate::host::git::Worktree;
use crate::host::process::{CommandSpec, ProcessScope};
use crate::host::project::{self, Config, Project, Saved};
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::model::plan::{Plan, Task};
use crate::model::problem::Problem;
use crate::model::settings::{Gate, Settings};

use crate::model::text;
use crate::view::state_files::StateFiles;

/// A set-up command often needs the network.
const MAX_SET_UP_TRIES: u32 = 3;

/// All that a worker takes along to its thread.
pub struct Kit {
    state: State,
    post: Post,
    main: Project,
    main_store: Store,
    config: Config,
    settings: Settings,
    plan: Plan,
    roster: Roster,
    scope: ProcessScope,
    pacer: Option<Arc<Pacer>>,
    alarms: Alarms,
    noticed: HashSet<String>,
    ignored: IgnoredFiles,
}

pub struct Post {
    pub worktree: Worktree,
    /// The files that govern the run. `None`: there is no such file.
    lent: Vec<Saved>,
    /// The branch as it stands.
    pub tip: String,
}

impl Runner<'_> {
    pub(super) fn kit(
        &self,
        mut state: State,
        worktree: Worktree,
        lent: Vec<Saved>,
    ) -> Result<Kit, Problem> {
        state.ran = self.recorder.ran();
        // A name such as `../goal.md` would mean another file in the worktree.
        let prompt_file =
            self.settings.prompt_file.as_ref().and_then(|name| self.project.find(name));
        let mut config = self.config.clone();
        config.overrides.files =
            config.overrides.files.iter().filter_map(|name| self.project.find(name)).collect();
        Ok(Kit {
            state,
            post: Post { worktree, lent, tip: self.main_repository()?.head().unwrap_or_default() },
            main: self.project.clone(),
            main_store: self.store.clone(),
            config,
            settings: Settings { prompt_file, ..self.settings.clone() },
            plan: self.plan.clone(),
            roster: self.roster.clone(),
            scope: self.scope.clone(),
            pacer: self.pacer.clone(),
            alarms: self.watch.alarms.clone(),
            noticed: self.noticed.clone(),
            ignored: self.ignored.clone(),
        })
    }
}

pub fn work(kit: Kit, job: Job, link: Link) -> JobResult {
    let store = kit.main_store.of_worker(kit.state.worker.unwrap_or_default());
    if job == Job::Prepare || !kit.post.worktree.exists() {
        let base = kit.state.assignment().and_then(|assignment| assignment.base.as_deref());
        store.create()?;
        kit.post.worktree.create(base.unwrap_or("HEAD"))?;
    }
    let (project, post) = (Project::at(&kit.post.worktree.project())?, Rc::new(kit.post));
    post.worktree.remove_stale_locks();
    let repository = post.worktree.repository();
    let snapshots = Snapshots::open(&project.root, repository.as_ref(), &kit.main_store)?;
    let runtime =
        crate::host::process::runtime().map_err(|error| Problem::system("start", error))?;
    runtime.block_on(async {
        let mut screen = link.clone();
        let book = Book::Worker(Box::new(kit.state), link);
        let mut runner = Runner {
            recorder: Recorder::new(
                book,
                StateFiles::new(&kit.main.root),
                &mut screen,
                Default::default(),
            ),
            roster: kit.roster.working_in(&project.root),
            watch: Watch::of(kit.alarms)?,
            project,
            store,
            repository,
            snapshots,
            config: kit.config,
            settings: kit.settings,
            plan: kit.plan,

            scope: kit.scope,
            pacer: kit.pacer,
            noticed: kit.noticed,
            ignored: kit.ignored,
            notifier: Default::default(),
            crew: Default::default(),
            tree_is_stale: true,
            pruned: None,
            pushed: None,
            post: Some(Rc::clone(&post)),
            warned: [false; 2],
        };
        runner.do_job(job, &post).await
    })
}

impl Post {
    pub fn lent_names(&self) -> Vec<String> {
        self.lent.iter().map(|(name, _)| name.clone()).collect()
    }

    pub fn lend(&self, wanted: impl Fn(&str) -> bool) -> Result<(), Problem> {
        for (name, bytes) in self.lent.iter().filter(|(name, _)| wanted(name)) {
            let path = self.worktree.project().join(name);
            // Removed first, since a committed link may lead to the user's own file.
            let _ = std::fs::remove_file(&path);
            bytes.as_ref().map(|bytes| files::write_atomic(&path, bytes)).transpose()?;
        }
        Ok(())
    }
}

impl Runner<'_> {
    async fn do_job(&mut self, job: Job, post: &Post) -> JobResult {
        // A kill may have come while its gates ran.
        self.unprotect()?;
        match job {
            Job::Prepare => self.prepare(post).await?,
            Job::Merge => self.merge(post).await?,
            Job::Settle => {
                self.snapshots.prepare(&post.lent_names())?;
                if let Some(cut) = self.state().pending.clone().filter(|it| it.end.is_none()) {
                    let overrides = &self.config.overrides;
                    guard::inspect(&self.project, &self.store, overrides, self.state(), &cut.call)?
                        .into_iter()
                        .try_for_each(|fact| self.record(fact))?;
                    self.end_killed_call()?;
                }
                self.settle().await?;
            }
            Job::Loop(order) => {
                post.lend(|_| true)?;
                self.snapshots.prepare(&post.lent_names())?;
                let inputs = self.look().await?;
                if let Some(refusal) = self.call(&inputs, false, order).await? {
                    return Ok(Some(refusal));
                }
                self.settle().await?;
                // Merges take turns, so this is done while it waits for one.
                self.save(post)?;
            }
        }
        Ok(None)
    }

    async fn prepare(&mut self, post: &Post) -> Result<(), Problem> {
        post.lend(|_| true)?;
        let Some((program, gate)) = self.set_up_command(&self.project.root) else {
            return self.record(Event::Staged(Stage::Working));
        };
        let mut tries = 1;
        loop {
            let Some((result, output)) = self.run_gate(gate.clone(), &program).await? else {
                return Ok(());
            };
            let Some(how) = result.failure else { break };
            let said =
                text::one_line(&result.output.lines().last().map_or(output, Into::into), 300);
            if tries == MAX_SET_UP_TRIES {
                return Err(Problem::refused(format!(
                    "worktree_setup failed {tries} times ({how}): {said}"
                )));
            }
            self.record(Event::Notice(format!(
                "worktree_setup failed ({how}), and is tried again: {said}"
            )))?;
            self.sleep(self.settings.retry_delay * (tries - 1)).await?;
            tries += 1;
        }
        post.worktree.note_set_up(&post.lent_names())?;
        self.record(Event::Staged(Stage::Working))
    }

    /// The user's command that prepares a fresh worktree, whose project is in `folder`.
    pub(super) fn set_up_command(&self, folder: &std::path::Path) -> Option<(CommandSpec, Gate)> {
        let run = self.settings.worktree_setup.clone()?;
        let mut program = CommandSpec::shell(&run, folder);
        program.set("RALPH_PROJECT", &self.state().project);
        Some((program, Gate { name: "worktree set-up".to_owned(), run }))
    }

    pub(super) fn mention_unmerged_stories(
        &mut self,
        before: &Plan,
        after: &Plan,
    ) -> Result<(), Problem> {
        if self.post.is_none() || after.tasks.len() <= before.tasks.len() {
            return Ok(());
        }
        let known: HashSet<_> = before.tasks.iter().map(|task| task.reference().label()).collect();
        let added =
            after.tasks.iter().map(Task::reference).filter(|task| !known.contains(&task.label()));
        let added = text::list(added.map(|task| task.label()), 20);
        self.record(Event::Notice(format!(
            "a worker cannot add to the plan, so add these if you want them: {added}"
        )))
    }

    /// What a worker's agent added to its copy of `progress.txt`, which is not merged.
    pub(super) fn learnings_in_copy(&self) -> Vec<String> {
        let (Some(beside), Some(_)) = (self.beside(), self.state().worker) else {
            return Vec::new();
        };
        let main = Project { root: self.state().project.clone().into() };
        let known = main.story_files(&beside.progress_name()).progress_text();
        let (copy, known) = (beside.progress_text(), known.lines().collect::<HashSet<_>>());
        copy.lines().filter(|line| !known.contains(line)).filter_map(project::learning).collect()
    }
}
