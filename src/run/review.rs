//! A second opinion on the latest run: its prompt, and `ralph review`.

use super::executor::file_roles::FileRoles;
use super::job::ReviewSpec;
use super::reviewer::{self, Reviewer};
use super::{last_start, sandbox};
use crate::engine::{Opinion, RunState};
use crate::host::agent::Agent;
use crate::host::project::{PROMPTS, Project};
use crate::host::store::Store;
use crate::host::store::ledger::Ledger;
use crate::host::{clock, process, signals};
use crate::model::problem::Problem;
use crate::model::prompt::review;
use crate::model::settings::Settings;
use crate::view::report;

/// `workspace` is where the run has worked.
pub(super) fn prompt(
    workspace: &Project,
    store: &Store,
    state: &RunState,
    settings: &Settings,
) -> Result<String, Problem> {
    let mut report = report::read(store)?;
    let roles = FileRoles::of_last_run(workspace, settings, &store.known_plan(state)?);
    let checkout = Project { root: state.project().into() };
    report::add_patches(&mut report, &checkout, store, &|path| roles.is_work(path));
    let tasks = report::for_a_reviewer(&report);
    if tasks.is_empty() {
        return Err(Problem::setup("the run has changed nothing", "Review a run that has"));
    }
    let prompt_file =
        workspace.present(settings.prompt_file.as_deref(), &PROMPTS).into_iter().next();
    let sources = [state.start().goal.clone().or(prompt_file), state.start().plan_file.clone()];
    Ok(review::compose(&tasks, &Vec::from_iter(sources.into_iter().flatten())))
}

/// Reviews a run that has ended. The call counts against the call limits, and nothing else is written.
pub fn of_last_run(
    workspace: &Project,
    store: &Store,
    state: &RunState,
    agent: Option<String>,
) -> Result<Opinion, Problem> {
    let Some(_lock) = store.lock()? else {
        return Err(Problem::setup(
            "a run is going on in this project",
            "Review it when it has ended, or start it with --review",
        ));
    };
    let checkout = Project { root: state.project().into() };
    let config = last_start::config(&checkout, state.start())?;
    let mut settings = last_start::settings(&config, state)?;
    let agent = agent.filter(|name| !name.trim().is_empty());
    if agent.is_some() && agent != settings.review {
        (settings.review, settings.review_command) = (agent, Vec::new());
    }
    let no_reviewer =
        || Problem::setup("no reviewer is named", "Name one, as in `ralph review codex`");
    let spec = settings.reviewer().ok_or_else(no_reviewer)?;
    let agent = Agent::find(&spec, &checkout.root)?;
    let spec = ReviewSpec {
        agent: spec,
        prompt: prompt(workspace, store, state, &settings)?,
        max_cost: settings.max_cost,
    };
    let scope =
        sandbox::scope(&checkout, store, &config, &settings, Some(store.await_guardians()?))?;
    let cancel = signals::interrupted()?;
    process::runtime().map_err(|error| Problem::system("start", error))?.block_on(async {
        let ledger = Ledger::of(store, &agent.account(&scope).await.name());
        if let Err(wait) = ledger.reserve(&settings)? {
            return Err(Problem::setup(
                wait.detail,
                format!("Try again after {}", clock::moment(wait.until)),
            ));
        }
        let (project, timeout) = (&workspace.root, settings.loop_timeout);
        let before = reviewer::stamps(project);
        let mut opinion =
            Reviewer { agent, project, store, settings: &settings, scope: &scope, timeout, cancel }
                .ask(&spec)
                .await;
        let after = reviewer::stamps(project);
        let changed =
            before.symmetric_difference(&after).map(|(name, ..)| name.display().to_string());
        reviewer::void_if_changed(&mut opinion, changed.collect());
        ledger.add_tokens(opinion.tokens, &settings)?;
        Ok(Opinion { agent: settings.review.clone().unwrap_or_default(), ..opinion })
    })
}
