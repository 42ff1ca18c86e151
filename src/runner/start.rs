//! Everything before the first call, and after the last: checks, the lock, and the record of both.

use std::collections::HashSet;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use super::recorder::{Recorder, Screen};
use super::watch::Watch;
use super::{Continuity, Line, Options, RunError, Runner, Tone, WriteReport, gates, guard, relay};
use crate::agent::Agent;
use crate::clock;
use crate::engine::{Ending, Fact, Limits, Outcome, Pending, Start};
use crate::files;
use crate::git::Repository;
use crate::process::{self, Custody};
use crate::project::{CONFIG, Config, Inputs, Project};
use crate::settings::{KEYS, Resolved, Source};
use crate::snapshot::Snapshots;
use crate::store::Store;
use crate::store::journal::Journal;
use crate::store::ledger::Ledger;
use crate::store::lock::Lock;
use crate::store::views::{self, Views};
use crate::text;

/// One start of the loop. An error means that no run began, and no call was made.
pub fn run(options: &Options, screen: &mut dyn Screen) -> Result<Outcome, RunError> {
    let interrupted =
        process::interrupted().map_err(|error| RunError::System("listen for Ctrl-C", error))?;
    relay::beside(screen, interrupted, |screen| supervise(options, screen, interrupted))
}

fn supervise(
    options: &Options,
    screen: &mut dyn Screen,
    interrupted: &'static AtomicBool,
) -> Result<Outcome, RunError> {
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let (lock, journal, notices) = hold_project(&store)?;
    let runtime = process::runtime().map_err(|error| RunError::System("start", error))?;
    runtime.block_on(async {
        let watch = Watch::begin(&store, interrupted)?;
        let mut runner =
            Runner::open(options, project, store, (journal, notices), watch, screen).await?;
        let ending = match runner.drive().await {
            Ok(ending) => ending,
            Err(error) => runner.ending_after(&error),
        };
        let outcome = runner.close(ending, options.write_report);
        drop(lock);
        runner.see_notifications_off().await;
        Ok(outcome)
    })
}

/// Takes the project's lock, and makes sure that nothing of a killed run is still at work.
pub fn hold_project(store: &Store) -> Result<(Lock, Journal, Vec<String>), RunError> {
    let Some(lock) = store.lock()? else {
        let state = Journal::read(store)?.state;
        let holder = (state.ending.is_none() && state.now.start.pid != 0).then(|| {
            format!(" (process {}, since {})", state.now.start.pid, clock::moment(state.now.at))
        });
        return Err(RunError::Refused(format!(
            "another run holds this project{}. See it with `ralph status`, or end it with `ralph \
             stop`",
            holder.unwrap_or_default()
        )));
    };
    let journal = Journal::read(store)?;
    store.await_guardians()?;
    let killed = journal.state.ending.is_none() && !journal.state.now.start.marker.is_empty();
    let strays = if killed { process::end_strays(&journal.state.now.start.marker) } else { 0 };
    let notice = (strays > 0)
        .then(|| format!("ended {strays} of the last start's processes, which had outlived it"));
    Ok((lock, journal, notice.into_iter().collect()))
}

impl<'a> Runner<'a> {
    async fn open(
        options: &Options,
        project: Project,
        store: Store,
        (mut journal, mut notices): (Journal, Vec<String>),
        watch: Watch,
        screen: &'a mut dyn Screen,
    ) -> Result<Self, RunError> {
        // First, or the agent's edits to the settings would be read as the user's.
        notices.extend(inspect_killed_call(options, &project, &store, &mut journal)?);
        let afresh = options.continuity == Continuity::New;
        let is_new = afresh
            || journal.state.number == 0
            || (journal.state.is_over() && options.continuity == Continuity::Usual);
        let carried = journal.state.legacy(afresh);
        let config = Config::load(&project, &options.overrides)?;
        let resolved = config.resolve(&carried.held_settings)?;
        resolved.may_run()?;
        let settings = resolved.settings();
        let inputs = project.inputs(&settings)?;
        let agent = Agent::find(&settings, &project.root)?;
        let mut repository = Repository::find(&project.root);
        if let Some(repository) = &mut repository {
            let ran = if is_new { Duration::ZERO } else { journal.state.ran };
            repository.git.give_up =
                watch.impatience(&store, settings.max_runtime.map(|most| most.saturating_sub(ran)));
            notices.extend(
                repository
                    .hide(&views::PATTERNS)
                    .err()
                    .map(|error| format!("{error}. Git will see Ralph's logs")),
            );
        }
        let own_files: Vec<_> = inputs
            .files()
            .map(|file| file.document.name.clone())
            .chain(config.files.iter().map(|file| file.0.clone()))
            .collect();
        if settings.commit {
            check_for_commits(repository.as_ref(), is_new.then_some(&own_files))?;
        }
        let custody = Custody::new(Some(store.await_guardians()?));
        let account = agent.account(&custody).await;
        let ledger = Ledger::of(&store, &account.name());
        let usage = ledger.usage()?;

        if let Some(first) = config.first_file() {
            notices.extend(
                files::create(&project.root.join(CONFIG), first.as_bytes())
                    .err()
                    .map(|error| error.to_string()),
            );
        }
        let mut snapshots = Snapshots::open(&project.root, repository.as_ref(), &store)?;
        snapshots.prepare(
            &own_files.into_iter().filter(|name| project.contains(name)).collect::<Vec<_>>(),
        )?;
        if is_new {
            journal.begin_run(project.root.display().to_string(), afresh)?;
        }
        let start = Start {
            pid: std::process::id(),
            marker: custody.marker.clone(),
            agent: agent.describe(),
            model: settings.model.clone(),
            account: account.name(),
            billing: account.billing(),
            gates: gates::in_force(&project, &settings, &carried.held_gates).gates,
            plan_file: inputs.plan_file.as_ref().map(|file| file.document.name.clone()),
            optional_headings: settings.optional_headings.clone(),
            tasks: inputs.plan.tally(),
            limits: Limits::of(&settings),
            command: options.command.clone(),
        };
        let mut recorder = Recorder::new(journal, Views::new(&project.root), screen, usage);
        recorder.record(Fact::Started(Box::new(start)))?;
        notices.extend(remarks(&resolved, &inputs, repository.is_some()));
        notices.extend(carried.held_gates.iter().map(guard::gate_notice));
        let mut noticed = HashSet::new();
        for notice in notices.into_iter().filter(|notice| noticed.insert(notice.clone())) {
            recorder.record(Fact::Notice(notice))?;
        }

        let pacer = governor::Quota::with_period(settings.loop_delay.min(Duration::from_secs(1)))
            .map(governor::RateLimiter::direct);
        Ok(Self {
            notifier: Default::default(),
            project,
            store,
            config,
            settings,
            agent,
            repository,
            snapshots,
            ledger,
            custody,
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
        self.pruned = None;
        self.prune();
        self.recorder.screen.status(None);
        let outcome = ending.cause.outcome();
        self.recorder.record_regardless(Fact::Ended(ending));
        let report = write_report(&self.project, &self.store);
        self.recorder.screen.line(&match &report {
            Ok(path) => Line::new(Tone::Plain, format!("Report: {path}")),
            Err(error) => Line::new(Tone::Warning, format!("Note: there is no report: {error}")),
        });
        self.notify_of_ending(report.ok());
        outcome
    }
}

/// Does what would have followed the call that a kill cut off. Gives the notices for the user.
fn inspect_killed_call(
    options: &Options,
    project: &Project,
    store: &Store,
    journal: &mut Journal,
) -> Result<Vec<String>, RunError> {
    let Some(Pending { call, end: None, .. }) = &journal.state.pending else {
        return Ok(Vec::new());
    };
    let mut notices = Vec::new();
    for fact in guard::inspect(project, store, &options.overrides, &journal.state, call)? {
        match fact {
            Fact::Notice(notice) => notices.push(notice),
            fact => journal.record(fact)?,
        }
    }
    Ok(notices)
}

/// `excepted` is given for a new run, which must not commit the user's own work as the agent's.
fn check_for_commits(
    repository: Option<&Repository>,
    excepted: Option<&Vec<String>>,
) -> Result<(), RunError> {
    let refuse = |message: String| Err(RunError::Refused(message));
    let Some(repository) = repository else {
        return refuse(
            "--commit needs git and a repository. Run `git init` here, or leave out --commit"
                .to_owned(),
        );
    };
    if !repository.git.has_identity() {
        return refuse(
            "--commit needs a git identity. Set one with `git config user.name NAME` and `git \
             config user.email ADDRESS`"
                .to_owned(),
        );
    }
    let Some(excepted) = excepted else { return Ok(()) };
    let mut users = repository.uncommitted()?;
    users.retain(|path| !excepted.contains(path));
    if users.is_empty() {
        return Ok(());
    }
    refuse(format!(
        "with --commit, a new run would commit these uncommitted changes as the agent's: {}. \
         Commit or stash them first; if they are the last run's, add --resume",
        text::list(&users, 5)
    ))
}

fn remarks(resolved: &Resolved, inputs: &Inputs, has_repository: bool) -> Vec<String> {
    let mut remarks = resolved.warnings().to_vec();
    let held = KEYS.iter().filter(|key| *resolved.source(key.name) == Source::Held);
    remarks.extend(held.map(|key| guard::setting_notice(key.name, resolved.value(key.name))));
    if !has_repository {
        remarks.push(
            "no git repository: progress is measured from file contents, and there is no rollback"
                .to_owned(),
        );
    }
    if resolved.value("skip_permissions") == true {
        remarks.push("skip_permissions is on: the agent may run any command as you".to_owned());
    }
    remarks.extend(inputs.remarks());
    remarks
}
