//! The place where a lane's jobs run: the user's checkout, or a worker's worktree.

use std::cell::RefCell;
use std::collections::{HashSet, VecDeque};
use std::path::Path;
use std::rc::Rc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::ignored::IgnoredFiles;
use crate::engine::{Event, LaneId, LaneState, Phase, Record, WorkspaceState};
use crate::host::agent::Agent;
use crate::host::clock;
use crate::host::git::{Repository, Worktree};
use crate::host::process::ProcessScope;
use crate::host::process::sandbox::Finding;
use crate::host::project::{Config, Inputs, Project, StoryFiles};
use crate::host::run_worktree::RunWorktree;
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::model::plan::{Plan, Task};
use crate::model::problem::Problem;
use crate::model::settings::{AgentSpec, Settings};
use crate::model::units::{ContentId, Usd};
use crate::run::job::{JobContext, Link, Message};

/// What holds for every lane of a start. The project, store and repository are lane 0's.
#[derive(Clone)]
pub struct ExecutorSetup {
    /// With `--worktree`, lane 0 works there and treats it as it would the user's checkout.
    pub run_worktree: Option<RunWorktree>,
    pub project: Project,
    pub store: Store,
    pub repository: Option<Repository>,
    pub config: Config,
    pub settings: Settings,
    pub agents: Vec<(AgentSpec, Agent)>,
    /// The names of the prompt, the plan and the settings files.
    pub own_files: Vec<String>,
    pub scope: ProcessScope,
    pub remote_workers: Option<std::sync::Arc<crate::run::remote::RemoteWorkers>>,
    /// Set if there is to be a pull request.
    pub push_target: Option<crate::host::git::PushTarget>,
    /// Cancelled for a stop that cannot wait for the end of the loop.
    pub cancel: CancellationToken,
}

impl ExecutorSetup {
    /// The project's folder in the user's own checkout.
    pub fn users_folder(&self) -> &Path {
        self.run_worktree.as_ref().map_or(&self.project.root, |worktree| &worktree.checkout.root)
    }

    /// The folder of the logs, the reports and the state files.
    pub fn records_folder(&self) -> &Path {
        self.run_worktree.as_ref().map_or(&self.project.root, |worktree| &worktree.folder)
    }

    pub fn ignored_files(&self) -> Result<IgnoredFiles, Problem> {
        let mut ignored = IgnoredFiles::load(&self.settings, &self.store)?;
        if let Some(worktree) = &self.run_worktree {
            ignored.exclusions.copies = worktree.record()?.untracked_files();
        }
        Ok(ignored)
    }

    pub fn store_of(&self, lane: LaneId) -> Store {
        lane.worker().map_or(self.store.clone(), |number| self.store.of_worker(number))
    }

    pub fn main_repository(&self) -> Result<&Repository, Problem> {
        let missing = || {
            Problem::setup("parallel work is under way, and needs its repository", "Put it back")
        };
        self.repository.as_ref().ok_or_else(missing)
    }

    pub fn worktree_of(&self, worker: LaneId) -> Result<Worktree, Problem> {
        Ok(Worktree::at(self.main_repository()?, self.store_of(worker).path("tree")))
    }
}

pub struct Workspace {
    pub setup: ExecutorSetup,
    /// `None` in the user's checkout.
    pub worktree: Option<Rc<Worktree>>,
    pub project: Project,
    pub store: Store,
    pub settings: Settings,
    pub repository: Option<Repository>,
    pub snapshots: Snapshots,
    pub ignored: IgnoredFiles,
    pub cache: Cache,
    /// The state of the job that is under way.
    pub lane: LaneState,
    pub context: JobContext,
    job_began: Instant,
    pub link: Link,
}

/// What a workspace remembers from one job to the next. After a restart it is found out again.
#[derive(Default)]
pub struct Cache {
    /// The plan as it was last read.
    pub plan: Plan,
    /// The last two saved copies of the plan that were parsed. A loop reads each several times.
    saved_plans: RefCell<VecDeque<(ContentId, Plan)>>,
    /// The prompt, plan and notes as they were last read, until a call takes them.
    pub inputs: Option<Inputs>,
    /// Nobody has had the chance to change a file since the last snapshot.
    pub snapshot_is_current: bool,
    /// What workers' commits have changed since the last snapshot.
    pub landed_files: HashSet<String>,
    pub pushed_commit: Option<String>,
    /// Threads that are deleting finished worktrees.
    pub cleaners: Vec<JoinHandle<()>>,
}

impl Drop for Cache {
    fn drop(&mut self) {
        for cleaner in self.cleaners.drain(..) {
            // What a cleaner leaves is deleted with the next worktree.
            let _ = cleaner.join();
        }
    }
}

impl Workspace {
    /// Creates a worker's worktree first, if it is missing or was never set up.
    pub fn open(setup: &ExecutorSetup, link: &Link, lane: &LaneState) -> Result<Self, Problem> {
        let (mut setup, store) = (setup.clone(), setup.store_of(lane.id()));
        let (mut settings, mut worktree) = (setup.settings.clone(), None);
        let (project, repository) = if lane.id().is_checkout() {
            (setup.project.clone(), setup.repository.clone())
        } else {
            let worktree = worktree.insert(Rc::new(setup.worktree_of(lane.id())?));
            if matches!(lane.phase(), Phase::Preparing) || !worktree.exists() {
                store.create()?;
                worktree.create(
                    lane.assignment().and_then(|it| it.base.as_deref()).unwrap_or("HEAD"),
                )?;
            }
            // A name such as `../goal.md` would mean another file in the worktree.
            let resolve = |name: &String| setup.project.find(name);
            settings.prompt_file = settings.prompt_file.as_ref().and_then(resolve);
            setup.config.overrides.files =
                setup.config.overrides.files.iter().filter_map(resolve).collect();
            (Project::at(&worktree.project())?, worktree.repository())
        };
        Ok(Self {
            snapshots: Snapshots::open(&project.root, repository.as_ref(), &setup.store)?,
            ignored: setup.ignored_files()?,
            cache: Cache::default(),
            lane: lane.clone(),
            context: JobContext::default(),
            job_began: Instant::now(),
            link: link.clone(),
            setup,
            worktree,
            project,
            store,
            settings,
            repository,
        })
    }

    pub fn exists(&self) -> bool {
        self.worktree.as_ref().is_none_or(|worktree| worktree.exists())
    }

    pub fn begin_job(&mut self, lane: LaneState, context: JobContext) {
        self.lane = lane;
        self.context = context;
        if self.context.start.plan_moved_from.is_some() {
            self.context.start.pin_plan(&mut self.settings);
        }
        self.job_began = Instant::now();
    }

    /// What the journal says of this workspace's files.
    pub fn known(&self) -> &WorkspaceState {
        self.lane.workspace()
    }

    /// The last snapshot that was taken, after a call or to find out who changed which file.
    pub fn latest_snapshot(&self) -> ContentId {
        self.known().edits().tree.clone().unwrap_or_default()
    }

    /// Returns once the event is in the journal.
    pub fn record(&mut self, event: Event) -> Result<(), Problem> {
        self.link.ask(|reply| Message::Event(Box::new(event.clone()), reply))?;
        self.apply(event);
        Ok(())
    }

    /// Brings this job's copy of the lane up to an event that is in the journal.
    pub fn apply(&mut self, event: Event) {
        self.lane.apply(&Record::new(clock::now(), Duration::ZERO, event));
    }

    /// Passes on what the sandbox has refused or taken back, in this lane or in any other.
    pub fn record_sandbox_findings(&mut self) -> Result<(), Problem> {
        for finding in self.setup.scope.sandbox.clone().iter().flat_map(|it| it.take_findings()) {
            match finding {
                Finding::RefusedHost(host) => self.record(Event::HostRefused(host))?,
                Finding::Notice(notice) => self.notice(notice),
            }
        }
        Ok(())
    }

    pub fn notice(&self, notice: impl Into<String>) {
        self.link.send(Message::Notice(notice.into()));
    }

    pub fn notice_once(&self, notice: impl Into<String>) {
        self.link.send(Message::NoticeOnce(notice.into()));
    }

    /// The user's own repository. `None` in a worktree, which holds nothing of the user's.
    pub fn checkout(&self) -> Option<Repository> {
        if self.worktree.is_some() { None } else { self.repository.clone() }
    }

    /// As [`Self::checkout`], but only if Ralph commits there.
    pub fn committing_checkout(&self) -> Option<Repository> {
        if self.settings.commit { self.checkout() } else { None }
    }

    /// `None` unless the plan is one of stories.
    pub fn story_files(&self) -> Option<StoryFiles> {
        let start = &self.context.start;
        if start.stories { Some(self.project.story_files(start.plan_file.as_ref()?)) } else { None }
    }

    /// The commit that a worker's changes are measured from.
    pub fn base(&self) -> String {
        let base = self.lane.assignment().and_then(|assignment| assignment.base.clone());
        base.unwrap_or("HEAD".to_owned())
    }

    /// The names of the files that a worker has only as copies from the checkout.
    pub fn copied_files(&self) -> Vec<String> {
        self.context.checkout.files.iter().map(|(name, _)| name.clone()).collect()
    }

    /// The first open task that waits for no answer, in the plan as it was last read.
    pub fn first_free_task(&self) -> Option<&Task> {
        self.cache
            .plan
            .open_in_order()
            .into_iter()
            .find(|task| !self.context.questions.holds_up(task))
    }

    pub fn saved_plan(&self, copy: Option<&ContentId>) -> Plan {
        let mut known = self.cache.saved_plans.borrow_mut();
        if let Some((_, plan)) = known.iter().find(|(id, _)| Some(id) == copy) {
            return plan.clone();
        }
        let plan = self.store.stored_plan(copy, &self.settings.optional_headings);
        // An empty plan may stand for a copy that is missing now, and is saved later.
        if let Some(copy) = copy.filter(|_| !plan.tasks.is_empty()) {
            known.truncate(1);
            known.push_front((copy.clone(), plan.clone()));
        }
        plan
    }

    /// Records what the call that is under way has cost, if that is more than was known.
    pub fn record_cost(&mut self, so_far: Usd) -> Result<(), Problem> {
        let known = self.lane.active_call().and_then(|active| active.cost);
        if Some(so_far) > known { self.record(Event::Spent(so_far)) } else { Ok(()) }
    }

    /// The time that something may take: its own limit, or what is left of the run's if that is less.
    pub fn time_allowed(&self, limit: Duration) -> Duration {
        self.context
            .time_left
            .map_or(limit, |left| limit.min(left.saturating_sub(self.job_began.elapsed())))
    }

    /// Waits before something is tried again. A stop, or the run's time limit, cuts the wait short.
    pub async fn sleep(&self, length: Duration) {
        self.setup.cancel.run_until_cancelled(tokio::time::sleep(self.time_allowed(length))).await;
    }
}
