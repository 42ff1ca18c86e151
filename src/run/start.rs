//! Everything before the first call, and after the last: checks, the lock, and the record of both.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::ownership::IgnoredFiles;
use super::recorder::{Book, Recorder};
use super::roster::{self, Roster, Seat};
use super::setting_out::Outset;
use super::watch::{Alarms, Watch};
use super::{Options, Runner, WriteReport, branch, gates, guard, screen_thread, untrusted};
use crate::engine::{CarryOver, Ending, Event, Limits, Outcome, Pending, Start};
use crate::host::clock;
use crate::host::files;
use crate::host::git::{Repository, Supervision};
use crate::host::process::{self, ProcessScope};
use crate::host::project::{CONFIG, Inputs, Project};
use crate::host::snapshot::Snapshots;
use crate::host::store::Store;
use crate::host::store::inbox::QueuedRequest;
use crate::host::store::journal::Journal;
use crate::model::problem::Problem;
use crate::model::settings::{KEYS, Resolved, Settings, Source};
use crate::view::render::Line;
use crate::view::render::Reporter;
use crate::view::render::Tone;

use crate::host::project::own_files;
use crate::host::store::lock::Lock;
use crate::view::state_files::StateFiles;

/// One start of the loop. An error means that no run began, and no call was made.
pub fn run(options: &Options, screen: &mut dyn Reporter) -> Result<Outcome, Problem> {
    let interrupted =
        process::interrupted().map_err(|error| Problem::system("listen for Ctrl-C", error))?;
    process::own_all_children();
    screen_thread::beside(screen, interrupted, |screen| supervise(options, screen, interrupted))
}

fn supervise(
    options: &Options,
    screen: &mut dyn Reporter,
    interrupted: &'static AtomicBool,
) -> Result<Outcome, Problem> {
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let (lock, journal, notices) = hold_project(&store)?;
    let runtime = process::runtime().map_err(|error| Problem::system("start", error))?;
    runtime.block_on(async {
        // A stop or a pause that was meant for an earlier start must not end this one.
        store
            .queued_requests()
            .into_iter()
            .filter(|it| !it.request.survives_restart())
            .for_each(QueuedRequest::discard);
        let watch = Watch::of(Alarms::new(interrupted))?;
        let was_killed_in_checks =
            journal.state.protected.is_some() && journal.state.workers.is_empty();
        let mut runner =
            Runner::open(options, project, store, (journal, notices), watch, screen).await?;
        let ending = match runner.drive(was_killed_in_checks).await {
            Ok(ending) => ending,
            Err(error) => runner.ending_after(&error),
        };
        runner.call_off_crew().await;
        if let Err(error) = runner.unprotect() {
            runner.recorder.screen.line(&Line::new(Tone::Debug, format!("Note: {error}")));
        }
        let outcome = runner.close(ending, options.write_report);
        drop(lock);
        runner.see_notifications_off().await;
        Ok(outcome)
    })
}

/// Takes the project's lock, and makes sure that nothing of a killed run is still at work.
pub fn hold_project(store: &Store) -> Result<(Lock, Journal, Vec<String>), Problem> {
    let Some(lock) = store.lock()? else {
        let state = Journal::read(store)?.state;
        let holder = (state.ending.is_none() && state.now.start.pid != 0).then(|| {
            format!(" (process {}, since {})", state.now.start.pid, clock::moment(state.now.at))
        });
        return Err(Problem::refused(format!(
            "another run holds this project{}. See it with `ralph status`, or end it with `ralph \
             stop`",
            holder.unwrap_or_default()
        )));
    };
    let journal = Journal::read(store)?;
    store.await_guardians()?;
    let killed = journal.state.ending.is_none() && !journal.state.now.start.marker.is_empty();
    let orphans = if killed { process::end_orphans(&journal.state.now.start.marker) } else { 0 };
    let notice = (orphans > 0)
        .then(|| format!("ended {orphans} of the last start's processes, which had outlived it"));
    Ok((lock, journal, notice.into_iter().collect()))
}

impl<'a> Runner<'a> {
    async fn open(
        options: &Options,
        project: Project,
        store: Store,
        (mut journal, mut notices): (Journal, Vec<String>),
        watch: Watch,
        screen: &'a mut dyn Reporter,
    ) -> Result<Self, Problem> {
        // First, or the agent's edits to the settings would be read as the user's.
        notices.extend(inspect_killed_call(options, &project, &store, &mut journal)?);
        let mut outset = Outset::of(options, &project, &journal.state)?;
        outset.resolved.may_run()?;
        let agents = roster::agents(&outset.settings, &project.root)?;
        let scope = ProcessScope::new(Some(store.await_guardians()?));
        let mut repository = Repository::open(&project.root)?;
        if let Some(repository) = &mut repository {
            let ran = if outset.is_new { Duration::ZERO } else { journal.state.ran };
            let time_left = outset.settings.max_runtime.map(|most| most.saturating_sub(ran));
            repository.git.supervision = Supervision {
                should_cancel: watch.alarms.impatience(&store, time_left),
                scope: scope.clone(),
                limit: outset.settings.gate_timeout,
            };
            notices.extend(prepare_repository(repository, &store));
        }
        let workers = outset.workers(&project, repository.as_ref())?;
        let roster = Roster::of(agents, &store, &scope).await;
        let Seat { agent, ledger, .. } = roster.main();
        agent.check_servers(&outset.settings, &scope).await?;
        notices.extend(outset.prepare_branch(
            (&project, &store),
            repository.as_ref(),
            &journal.state,
        )?);
        let own_files = outset.own_files();
        let ignored = survey_ignored(&outset, repository.as_ref(), &store)?;
        let Outset { is_new, afresh, carried, config, resolved, settings, inputs } = outset;

        let usage = ledger.usage()?;

        if let Some(first) = config.initial_file() {
            notices.extend(
                files::create(&project.root.join(CONFIG), first.as_bytes())
                    .err()
                    .map(|error| error.to_string()),
            );
        }
        let mut snapshots = Snapshots::open(&project.root, repository.as_ref(), &store)?;
        snapshots.remove_scratch();
        snapshots.prepare(
            &own_files.into_iter().filter(|name| project.contains(name)).collect::<Vec<_>>(),
        )?;
        // `ralph skip` may have begun a run that has had no start.
        if is_new && (afresh || journal.state.number == 0 || journal.state.now.start.pid != 0) {
            journal.begin_run(project.root.display().to_string(), afresh)?;
        }
        let start = described(options, &project, (&settings, &inputs), roster.main(), &carried);
        let start = Start { marker: scope.marker.clone(), workers, ..start };
        let views = StateFiles::new(&project.root)
            .with_plan_folder(inputs.story_files(&project).map(|it| it.name("")));
        let mut recorder = Recorder::new(Book::Journal(Box::new(journal)), views, screen, usage);
        recorder.record(Event::Started(Box::new(start)))?;
        notices.extend(remarks(&resolved, &inputs, repository.is_some()));
        notices.extend(roster.remarks(&settings, &inputs));
        notices.extend(carried.held_gates.iter().map(guard::gate_notice));
        let mut noticed = HashSet::new();
        for notice in notices.into_iter().filter(|notice| noticed.insert(notice.clone())) {
            recorder.record(Event::Notice(notice))?;
        }

        let pacer = governor::Quota::with_period(settings.loop_delay.min(Duration::from_secs(1)))
            .map(|quota| Arc::new(governor::RateLimiter::direct(quota)));
        Ok(Self {
            notifier: Default::default(),
            crew: Default::default(),
            plan: inputs.plan,
            pushed: None,
            post: None,
            project,
            store,
            config,
            settings,
            roster,
            repository,
            snapshots,
            ignored,
            scope,
            recorder,
            watch,
            pacer,
            tree_is_stale: true,
            pruned: None,
            warned: [false; 2],
            noticed,
        })
    }

    fn close(&mut self, ending: Ending, write_report: WriteReport) -> Outcome {
        // After an error a child may only just have been told to stop.
        let _ = self.store.await_guardians();
        self.beside().inspect(|beside| branch::remember_progress(&self.store, beside));
        self.pruned = None;
        self.prune();
        self.recorder.screen.status(None);
        let outcome = ending.cause.outcome();
        self.recorder.record_regardless(Event::Ended(ending));
        let report = write_report(&self.project, &self.store);
        self.recorder.screen.line(&match &report {
            Ok(path) => Line::new(Tone::Plain, format!("Report: {path}")),
            Err(error) => Line::new(Tone::Warning, format!("Note: there is no report: {error}")),
        });
        self.notify_of_ending(report.ok());
        outcome
    }
}

/// Gives the notices for the user.
fn prepare_repository(repository: &Repository, store: &Store) -> Vec<String> {
    let mut notices = branch::stranded_worktrees(repository, store);
    if let Err(error) = repository.hide(&own_files::PATTERNS) {
        notices.push(format!("{error}. Git will see Ralph's logs"));
    }
    notices
}

fn survey_ignored(
    outset: &Outset,
    repository: Option<&Repository>,
    store: &Store,
) -> Result<IgnoredFiles, Problem> {
    // An unfinished story outlives its run, and so does what it did to the ignore rules.
    if outset.is_new && outset.carried.stories.assignment.is_none() {
        IgnoredFiles::forget_earlier_starts(store);
    }
    let mut ignored = IgnoredFiles::load(&outset.settings, store)?;
    if let Some(repository) = repository {
        ignored.survey(repository, store)?;
    }
    Ok(ignored)
}

fn described(
    options: &Options,
    project: &Project,
    (settings, inputs): (&Settings, &Inputs),
    seat: &Seat,
    carried: &CarryOver,
) -> Start {
    Start {
        pid: std::process::id(),
        agent: seat.agent.describe(),
        model: settings.model.clone(),
        account: seat.account.name(),
        billing: seat.account.billing(),
        gates: gates::in_force(project, settings, &inputs.plan, &carried.held_gates).gates,
        plan_file: inputs.plan_file.as_ref().map(|file| file.document.name.clone()),
        optional_headings: settings.optional_headings.clone(),
        goal: settings.goal.clone(),
        stories: inputs.plan.metadata.is_some(),
        branch: inputs.branch().cloned(),
        hats: settings.hats.iter().map(|hat| hat.name.clone()).collect(),
        tasks: inputs.plan.tally(),
        limits: Limits::of(settings),
        command: options.command.clone(),
        ..Start::default()
    }
}

/// Does what would have followed the call, the gate or the hook that a kill cut off. Gives the notices for the user.
fn inspect_killed_call(
    options: &Options,
    project: &Project,
    store: &Store,
    journal: &mut Journal,
) -> Result<Vec<String>, Problem> {
    let mut notices = untrusted::restore(project, store, &journal.state)?;
    if journal.state.protected.is_some() {
        journal.record(Event::Unprotected)?;
    }
    let Some(Pending { call, end: None, .. }) = &journal.state.pending else {
        return Ok(notices);
    };
    for fact in guard::inspect(project, store, &options.overrides, &journal.state, call)? {
        match fact {
            Event::Notice(notice) => notices.push(notice),
            fact => journal.record(fact)?,
        }
    }
    if let Some(was) = store.stored_stories(journal.state.plan.copy.as_ref()) {
        notices.extend(guard::audit_plan(project, store, &journal.state, &was)?.1);
    }
    Ok(notices)
}

fn remarks(resolved: &Resolved, inputs: &Inputs, has_repository: bool) -> Vec<String> {
    let mut remarks = resolved.warnings().to_vec();
    let held = KEYS.iter().filter(|key| *resolved.source(key.name) == Source::Held);
    remarks.extend(held.map(|key| guard::setting_notice(key.name, resolved.value(key.name))));
    if !has_repository {
        remarks.push(
            "no git repository: progress is measured from file contents, and there is no commit or rollback"
                .to_owned(),
        );
    }
    if resolved.value("skip_permissions") == true {
        remarks.push("skip_permissions is on: the agent may run any command as you".to_owned());
    }
    remarks.extend(inputs.remarks());
    remarks
}
