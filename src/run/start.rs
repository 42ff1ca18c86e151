//! One start of the loop, from taking the project's lock to letting it go.

use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use super::coordinator::Coordinator;
use super::coordinator::agents::{AgentPool, find_agents};
use super::coordinator::recorder::Recorder;
use super::executor::{ExecutorSetup, call_guard, ignored, protection};
use super::forge::{self, ForgeLink, NextRound, Opening};
use super::preflight::RunSetup;
use super::remote::RemoteWorkers;
use super::{Continuity, Options, branch, lock_project, reporter_thread, sandbox, worktree};
use crate::engine::{Event, Outcome, Phase, Start, WorktreeInUse};
use crate::host::git::{Repository, Supervision};
use crate::host::process;
use crate::host::project::{CONFIG, Config, Project, own_files};
use crate::host::run_worktree::RunWorktree;
use crate::host::store::Store;
use crate::host::store::inbox::Request;
use crate::host::store::journal::Journal;
use crate::host::{files, signals};
use crate::model::problem::Problem;
use crate::view::render::Reporter;
use crate::view::state_files::StateFiles;

/// How many starts one command makes at most, where feedback on a pull request calls for another.
const MAX_ROUNDS: u32 = 4;
const SANDBOX_IS_GONE: &str =
    "the last start had a sandbox, and this one has none. --sandbox turns it on";

/// Runs the loop until it ends. An error means that no run began, and no call was made.
pub fn run(options: &Options, reporter: &mut dyn Reporter) -> Result<Outcome, Problem> {
    let interrupted = signals::interrupted()?;
    process::own_all_children();
    reporter_thread::with_reporter_thread(reporter, &interrupted, |reporter| {
        let mut options = options.clone();
        for _ in 0..MAX_ROUNDS {
            match start_once(&options, reporter)? {
                (outcome, NextRound::None) => return Ok(outcome),
                (_, NextRound::AtLimit) => return Ok(Outcome::Limit),
                (_, NextRound::With(next)) => options = *next,
            }
        }
        Ok(Outcome::Halted)
    })
}

fn start_once(
    options: &Options,
    reporter: &mut dyn Reporter,
) -> Result<(Outcome, NextRound), Problem> {
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let (lock, mut journal, mut notices) = lock_project(&store)?;
    // A stop or a pause that was meant for an earlier start must not end this one.
    for queued in
        store.queued_requests().into_iter().filter(|queued| !queued.request.survives_restart())
    {
        queued.discard();
    }
    let state = &journal.state;
    let was_killed_in_checks =
        state.checkout().workspace().protected().is_some() && state.workers().is_empty();
    // This comes first, or the agent's edits to the settings would be read as the user's.
    notices.extend(undo_agents_edits(options, &project, &store, &mut journal)?);
    let runtime = process::runtime().map_err(|error| Problem::system("start", error))?;
    runtime.block_on(async {
        let interrupted = signals::interrupted()?;
        let should_cancel = give_up_on_git(interrupted, store.clone(), None);
        let (planned, link) =
            match forge::open(options, &project, &journal.state, should_cancel, reporter).await? {
                Opening::Start(planned, link) => (planned, link),
                Opening::NoStart(outcome) => return Ok((outcome, NextRound::None)),
            };
        let mut coordinator =
            begin(&planned, link.as_deref(), project, store, journal, notices, reporter).await?;
        let outcome = coordinator.run(was_killed_in_checks, link.as_deref()).await;
        drop(lock);
        coordinator.finish_notifications().await;
        Ok((outcome, forge::next_round(options, coordinator.settings(), coordinator.state())?))
    })
}

/// Checks the set-up, and records the start in the journal.
async fn begin<'a>(
    options: &Options,
    link: Option<&ForgeLink>,
    project: Project,
    store: Store,
    mut journal: Journal,
    mut notices: Vec<String>,
    reporter: &'a mut dyn Reporter,
) -> Result<Coordinator<'a>, Problem> {
    let worktree = worktree::choose(options, &project, &store, &journal.state)?;
    notices.extend(worktree::left_behind(worktree.as_ref(), &store, &journal.state));
    let interrupted = signals::interrupted()?;
    let cancel = interrupted.child_token();
    let config = Config::load(&project, &options.overrides)?;
    let held = journal.state.carry_over(options.continuity == Continuity::New).held_settings;
    let settings = config.resolve(&held)?.settings();
    let scope =
        sandbox::scope(&project, &store, &config, &settings, Some(store.await_guardians()?))?;
    notices.extend(scope.sandbox.iter().flat_map(|sandbox| sandbox.remarks()));
    if journal.state.start().sandbox.is_some() && scope.sandbox.is_none() {
        notices.push(SANDBOX_IS_GONE.to_owned());
    }
    let supervise = |repository: &mut Repository, limit, time_left| {
        let should_cancel = give_up_on_git(cancel.clone(), store.clone(), time_left);
        repository.git.supervision = Supervision { should_cancel, scope: scope.clone(), limit };
    };
    let mut repository = Repository::open(&project.root)?;
    if let (Some(worktree), Some(main)) = (&worktree, &mut repository) {
        supervise(main, settings.gate_timeout, None);
        let forges_commit = link.and_then(|link| link.starting_point(main));
        notices.extend(worktree::open(
            worktree,
            options,
            main,
            &store,
            &mut journal,
            forges_commit.as_deref(),
        )?);
        *main = worktree.repository(main)?;
        if let Some(link) = link {
            notices.extend(link.update(worktree, main, &journal.state)?);
        }
    }
    let mut setup = RunSetup::of(options, &project, &journal.state, worktree)?;
    setup.resolved.may_run()?;
    if let (Some(sandbox), Some(plan)) = (&scope.sandbox, &setup.settings.plan_file) {
        sandbox.watch_for_link(plan);
    }
    let agents = find_agents(&setup.settings, &project.root)?;
    if let Some(repository) = &mut repository {
        let ran = if setup.is_new { Duration::ZERO } else { journal.state.ran() };
        let time_left = setup.settings.max_runtime.map(|limit| limit.saturating_sub(ran));
        supervise(repository, setup.settings.gate_timeout, time_left);
        notices.extend(branch::stranded_worktrees(repository, &store));
        notices.extend(hide_own_files(repository));
    }
    let workers = setup.worker_count(repository.as_ref())?;
    let push_target = link.and_then(|link| link.target.clone());
    let remote_workers = RemoteWorkers::connect(
        &setup.settings,
        repository.as_ref(),
        push_target.as_ref(),
        &store,
        workers,
        &journal.state.checkout().workspace().history().withheld,
    )?;
    let pool = AgentPool::of(agents.clone(), &setup.settings, &store, &scope).await?;
    notices.extend(setup.prepare_branch(&store, repository.as_ref(), &journal.state)?);
    // An unfinished story outlives `--new`, and so does what it did to the ignore rules.
    if setup.afresh && setup.carried.stories.assignment.is_none() {
        ignored::forget_earlier_starts(&store);
    }
    ignored::IgnoredFiles::load(&setup.settings, &store)?;
    let usage = pool.main().ledger.usage()?;
    notices.extend(write_first_settings(&setup).err().map(|error| error.to_string()));
    let worktree = begin_run(&setup, &project, &mut journal)?;
    let mut recorder = Recorder::new(journal, state_files(&setup, &scope), reporter, usage);
    let start = Start {
        marker: scope.marker.clone(),
        workers,
        pull_request: link.is_some_and(|link| link.target.is_some()),
        worktree,
        sandbox: scope.sandbox.as_ref().map(|it| it.describe().to_owned()),
        ..setup.describe(options, pool.main())
    };
    recorder.record(Event::Started(Box::new(start)))?;
    if let Some(link) = link {
        link.answers(recorder.state()).into_iter().try_for_each(|reply| recorder.record(reply))?;
    }
    notices.extend(setup.remarks(repository.is_some(), &pool));
    notices.into_iter().try_for_each(|notice| recorder.notice_once(notice))?;
    let own_files = setup.own_files();
    let RunSetup { project, worktree: run_worktree, config, settings, .. } = setup;
    let setup = ExecutorSetup {
        run_worktree,
        project,
        store,
        config,
        settings,
        repository,
        agents,
        own_files,
        scope,
        push_target,
        remote_workers: remote_workers.map(Arc::new),
        cancel,
    };
    Ok(Coordinator::new(setup, recorder, pool, interrupted))
}

/// Begins a new run in the journal if the start is not to carry one on. Returns the record of its worktree.
fn begin_run(
    setup: &RunSetup,
    checkout: &Project,
    journal: &mut Journal,
) -> Result<Option<WorktreeInUse>, Problem> {
    let last_worktree = journal.state.start().worktree.clone();
    // `ralph skip` may have begun a run that has had no start.
    if setup.is_new
        && (setup.afresh || journal.state.number() == 0 || journal.state.start().pid != 0)
    {
        journal.begin_run(checkout.root.display().to_string(), setup.carried.clone())?;
    }
    setup.describe_worktree(last_worktree, journal.state.number())
}

/// Returns a notice if that fails.
fn hide_own_files(repository: &Repository) -> Option<String> {
    let error = repository.hide(&own_files::PATTERNS).err()?;
    Some(format!("{error}. Git will see Ralph's logs"))
}

fn write_first_settings(setup: &RunSetup) -> Result<(), Problem> {
    if let (Some(first), None) = (setup.config.initial_file(), &setup.worktree) {
        files::create(&setup.project.root.join(CONFIG), first.as_bytes())?;
    }
    Ok(())
}

fn state_files(setup: &RunSetup, scope: &process::ProcessScope) -> StateFiles {
    let project = &setup.project;
    match &setup.worktree {
        Some(worktree) => StateFiles::new(&worktree.folder),
        // Ralph must not write through a link that the agent has made of the plan's `logs`.
        None if scope.sandbox.is_some() => StateFiles::new(&project.root),
        None => StateFiles::new(&project.root)
            .with_plan_folder(setup.inputs.story_files(project).map(|files| files.name(""))),
    }
}

/// Returns a closure that says whether to end a slow git command. It reads stop requests itself,
/// since the coordinator may not be running yet.
fn give_up_on_git(
    cancel: CancellationToken,
    store: Store,
    time_left: Option<Duration>,
) -> Arc<dyn Fn() -> bool + Send + Sync> {
    let began = Instant::now();
    Arc::new(move || {
        cancel.is_cancelled()
            || time_left.is_some_and(|left| began.elapsed() > left)
            || store.queued_requests().iter().any(|queued| queued.request == Request::StopNow)
    })
}

/// Does the checks that would have followed a call, a gate or a hook that a kill cut off in the
/// checkout. Returns the notices for the user.
fn undo_agents_edits(
    options: &Options,
    project: &Project,
    store: &Store,
    journal: &mut Journal,
) -> Result<Vec<String>, Problem> {
    let (lane, mut notices) = (journal.state.checkout().clone(), Vec::new());
    let (mut project, mut overrides) = (project.clone(), options.overrides.clone());
    if journal.state.start().worktree.is_some() {
        let Some(worktree) = RunWorktree::of_last_start(store, &journal.state) else {
            return Ok(notices);
        };
        project = worktree.project()?;
        overrides.files = overrides
            .files
            .iter()
            .filter_map(|name| project.find(&worktree.checkout.find(name)?))
            .collect();
    }
    let project = &project;
    if let Some(protected) = lane.workspace().protected() {
        notices = protection::restore_files(project, store, store, protected)?;
        journal.record(Event::Unprotected)?;
    }
    let Phase::Calling(active) = lane.phase() else { return Ok(notices) };
    notices.extend(call_guard::restore_deleted(project, store, &active.call)?);
    let held_gates = journal.state.held_gates();
    for event in call_guard::hold_loosened(project, store, &overrides, held_gates, &active.call)? {
        match event {
            Event::Notice(notice) => notices.push(notice),
            event => journal.record(event)?,
        }
    }
    let plan = lane.workspace().plan().copy.as_ref();
    notices.extend(call_guard::audit_stories(project, store, store, &lane, plan)?.notices);
    Ok(notices)
}
