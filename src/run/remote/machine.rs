//! `ralph worker`: makes calls on this machine, with its own agent, limits and sandbox.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use super::call::Machine;
use crate::host::agent::Agent;
use crate::host::files::Context;
use crate::host::git::{Origin, parcels};
use crate::host::project::{Config, Overrides, Project, user_folder};
use crate::host::store::Home;
use crate::host::store::ledger::Ledger;
use crate::host::temporal::{self, Service};
use crate::host::{clock, process, signals};
use crate::model::forge::repository_name;
use crate::model::problem::Problem;
use crate::model::remote::queue_of;
use crate::run::sandbox;

pub struct WorkerOptions {
    /// The address of the only repository that it serves.
    pub repository: String,
    pub jobs: u32,
    pub name: Option<String>,
    pub home: Home,
    pub overrides: Overrides,
}

/// Returns after Ctrl-C, or with an error if the agent can make no more calls.
pub fn serve(options: &WorkerOptions, say: Arc<dyn Fn(&str) + Send + Sync>) -> Result<(), Problem> {
    temporal::require_support()?;
    let stop = signals::interrupted()?.child_token();
    process::own_all_children();
    let as_folder = std::path::absolute(&options.repository).ok().filter(|it| it.is_dir());
    let url = &as_folder.map_or(options.repository.clone(), |it| it.to_string_lossy().into_owned());
    let queue = queue_of(url);
    // The sandbox hides the state folder, and the agent's git must read the repository.
    let folder = user_folder()
        .ok_or_else(|| Problem::setup("there is no home folder", "Set HOME"))?
        .join("workers")
        .join(&queue);
    crate::host::platform::create_private_folder(&folder).to("create", &folder)?;
    let project = Project::at(&folder)?;
    let store = options.home.project(&project.root);
    let Some(_lock) = store.lock()? else {
        return Err(Problem::setup(
            "a worker serves this repository on this machine already",
            "Give that one --jobs N",
        ));
    };
    let mut repository = parcels::empty_clone(&project.root, url)?
        .ok_or_else(|| Problem::setup("a worker needs git", "Install it"))?;
    // A trial of deleting a branch needs no commit.
    Origin::default().try_push(&repository, "", "ralph-trial").map_err(|error| {
        Problem::setup(
            error.to_string().trim_end_matches('.'),
            "Check --repo, and that git can fetch from it and push to it here",
        )
    })?;

    // The folder has no files, so nothing that a run or its repository says is among these settings.
    let config = Config::load(&project, &options.overrides)?;
    let resolved = config.resolve(&[])?;
    resolved.may_run()?;
    resolved.warnings().iter().for_each(|warning| say(warning));
    let settings = resolved.settings();
    let scope =
        sandbox::scope(&project, &store, &config, &settings, Some(store.await_guardians()?))?;
    repository.git.supervision.scope = scope.clone();
    let here =
        std::env::current_dir().map_err(|error| Problem::system("read this folder", error))?;
    let agent = Agent::find(&settings.main_agent(), &here)?.working_in(&project.root);
    let address = settings.temporal.address.clone().unwrap_or_default();
    let runtime = process::runtime().map_err(|error| Problem::system("start", error))?;
    let account = runtime.block_on(agent.account(&scope));
    let name =
        options.name.clone().or(sysinfo::System::host_name()).unwrap_or("a worker".to_owned());
    let sandboxed = if scope.sandbox.is_some() { "in a sandbox" } else { "with no sandbox" };
    say(&format!(
        "{name} serves {} with {}, {sandboxed}, billed to {}.",
        repository_name(url),
        agent.describe(),
        account.billing()
    ));

    let machine = Arc::new(Machine {
        name,
        ledger: Ledger::of(&store, &account.name()),
        free_slots: Mutex::new((1..=options.jobs).collect()),
        failure: Mutex::default(),
        resting: Mutex::default(),
        stop: stop.clone(),
        say: say.clone(),
        repository,
        store,
        settings,
        scope,
        agent,
    });
    let (caller, limited, told) = (machine.clone(), machine.clone(), Mutex::new(None));
    let service = Service {
        jobs: options.jobs,
        call: Arc::new(move |order, progress, cancel| caller.answer(order, progress, cancel)),
        pause: Arc::new(move || pause(&limited, &told)),
        say,
        stop,
    };
    runtime.block_on(temporal::serve(&address, &queue, service))?;
    let failure = machine.failure.lock().unwrap_or_else(PoisonError::into_inner).take();
    failure.map_or(Ok(()), Err)
}

/// How long the machine is at a limit. `told` is the last limit that the user was told of.
fn pause(machine: &Machine, told: &Mutex<Option<String>>) -> Option<Duration> {
    let (_, rests_until) = *machine.resting.lock().unwrap_or_else(PoisonError::into_inner);
    if rests_until > clock::now() {
        return Some(rests_until.since(clock::now()));
    }
    let wait = machine.ledger.next_wait(&machine.settings).ok().flatten();
    let detail = wait.as_ref().map(|wait| wait.detail.clone());
    let earlier = std::mem::replace(
        &mut *told.lock().unwrap_or_else(PoisonError::into_inner),
        detail.clone(),
    );
    let wait = wait?;
    if earlier != detail {
        (machine.say)(&format!(
            "Taking no call until {}: {}.",
            clock::moment(wait.until),
            wait.detail
        ));
    }
    Some(wait.until.since(clock::now()))
}
