//! Sends a lane's call to a worker on another machine, and brings its work back into the worktree.

use std::sync::Arc;
use std::time::Duration;

use super::workspace::Workspace;
use super::{staging, worker};
use crate::engine::{Call, Event, RemoteCall};
use crate::host::clock;
use crate::host::git::parcels::{self, Parcel};
use crate::host::git::{GitError, Repository};
use crate::host::project::own_files::LoopLog;
use crate::host::temporal::{Fate, Sighting};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::problem::{FailureKind, Problem};
use crate::model::remote::{CallRequest, CallResult, Order, Progress, Receipt, refs_of};
use crate::model::settings::Gate;
use crate::model::text;
use crate::model::units::Usd;
use crate::run::job::{CallSpec, Message};
use crate::run::remote::RemoteWorkers;

const MAX_GIT_TRIES: u32 = 4;

/// The remote workers, if this lane's calls go to them.
pub fn workers(ws: &Workspace) -> Option<Arc<RemoteWorkers>> {
    ws.setup.remote_workers.clone().filter(|_| ws.worktree.is_some())
}

/// Pushes the prompt and the worktree's files. The call is not queued yet.
pub async fn send(
    ws: &Workspace,
    workers: &RemoteWorkers,
    spec: &CallSpec,
    prompt: String,
    gates: Vec<Gate>,
) -> Result<RemoteCall, Problem> {
    let (Some(worktree), Some(repository)) = (&ws.worktree, &ws.repository) else {
        return Err(Problem::bug("a remote call has no worktree"));
    };
    let settings = &ws.settings;
    let order = Order {
        id: format!("{}/{}-{}", workers.key, clock::now().0, ws.lane.id().0),
        timeout: settings.loop_timeout,
        heartbeat_timeout: settings.temporal.heartbeat_timeout,
    };
    let request = CallRequest {
        prompt,
        label: text::list(
            ws.lane.assignment().iter().flat_map(|it| &it.tasks).map(|task| task.label()),
            3,
        ),
        folder: repository.project_folder().to_owned(),
        agent: spec.agent.name.clone(),
        model: spec.agent.model.clone(),
        max_cost: spec.budget.max_cost,
        gates,
        allowed_tools: settings.allowed_tools.clone(),
        completion_promise: settings.completion_promise.clone(),
        worktree_setup: settings.worktree_setup.clone(),
        commit_allowed_files: settings.commit_allowed_files.clone(),
    };
    // The prompt and the plan go along as they are now. The settings may hold secrets.
    let mut steering = ws.copied_files();
    steering.retain(|name| !settings_files(ws).contains(name));
    staging::stage_worktree(ws, worktree, &steering)?;
    let work = parcels::commit_staged(repository, &ws.base())?;
    let (name, json) = (
        format!("{}/request", refs_of(&order.id)),
        serde_json::to_vec(&request).unwrap_or_default(),
    );
    retrying(ws, || {
        parcels::send(repository, &workers.origin, &name, &work, &[("request.json", &json)])
    })
    .await?;
    Ok(RemoteCall { order, max_cost: spec.budget.max_cost, machine: None })
}

fn settings_files(ws: &Workspace) -> Vec<String> {
    ws.setup.config.files.iter().map(|(name, _)| name.clone()).collect()
}

/// Queues the call unless that was done before a kill, waits for it, and unpacks its work.
pub async fn collect(
    ws: &mut Workspace,
    workers: &RemoteWorkers,
    call: &Call,
    order: &Order,
    is_resumed: bool,
) -> Result<CallReport, Problem> {
    let repository =
        ws.repository.clone().ok_or_else(|| Problem::bug("a remote call has no repository"))?;
    let name = format!("{}/result", refs_of(&order.id));
    let fetch = || Parcel::fetch(&repository, &workers.origin, &name);
    // Temporal forgets a workflow after some days, and would then run it again.
    if is_resumed && let Some(parcel) = retrying(ws, fetch).await? {
        return unpack(ws, &repository, &parcel, call);
    }
    let fate = follow(ws, workers, order).await?;
    // A worker may have pushed its result, and then failed to reach the server.
    if let Some(parcel) = retrying(ws, fetch).await? {
        return unpack(ws, &repository, &parcel, call);
    }
    let machine = ws.lane.active_call().and_then(|it| it.call.machine().cloned());
    let outcome = match fate {
        Fate::Ended(Receipt::Failed { why, was_called }) => {
            let why = text::one_line(&why, 400);
            ws.notice_once(why.clone());
            if !was_called {
                ws.record(Event::Spent(Usd(0)))?;
            }
            CallOutcome::Unavailable(why)
        }
        Fate::Ended(_) => CallOutcome::Unavailable(
            "a worker's result is not on origin. Give its --repo the same repository".to_owned(),
        ),
        Fate::Withdrawn if machine.is_none() => {
            ws.record(Event::Spent(Usd(0)))?;
            CallOutcome::Interrupted
        }
        Fate::Withdrawn => CallOutcome::Interrupted,
        Fate::Lost => {
            ws.notice(format!(
                "the worker on {} has gone silent, so its story goes to another",
                machine.as_deref().unwrap_or("another machine")
            ));
            CallOutcome::Interrupted
        }
        Fate::Unknown => {
            let kind = if ws.setup.cancel.is_cancelled() {
                FailureKind::Cancelled
            } else {
                FailureKind::Setup
            };
            return Err(Problem::new(kind, "a call on another machine may still be under way")
                .with_hint("The next start collects it"));
        }
    };
    Ok(CallReport { outcome, ..CallReport::default() })
}

async fn follow(
    ws: &mut Workspace,
    workers: &RemoteWorkers,
    order: &Order,
) -> Result<Fate, Problem> {
    let (cancel, time_left, mut result) = (
        ws.setup.cancel.child_token(),
        ws.context.time_left.map(|_| ws.time_allowed(Duration::MAX)),
        Ok(()),
    );
    ws.link.send(Message::Activity("waiting for a worker".to_owned()));
    let following = workers.dispatcher.follow(order, &cancel, |sighting| match sighting {
        Sighting::Running(progress) if result.is_ok() => result = record_progress(ws, &progress),
        Sighting::Running(_) => {}
        Sighting::NoWorker => ws.notice_once(format!(
            "no worker has come for {}, or all are at their limits, and the run waits. To add one, start `ralph worker --temporal ADDRESS --repo URL`", workers.repository
        )),
        Sighting::NoServer(why) => ws.notice_once(format!("the Temporal server cannot be reached: {why}")),
    });
    let time_limit = async {
        if let Some(left) = time_left {
            tokio::time::sleep(left).await;
            cancel.cancel();
        }
        std::future::pending().await
    };
    let fate = tokio::select! { fate = following => fate, fate = time_limit => fate };
    result.map(|()| fate)
}

fn record_progress(ws: &mut Workspace, progress: &Progress) -> Result<(), Problem> {
    let Some(active) = ws.lane.active_call().cloned() else { return Ok(()) };
    let (machine, agent) =
        (text::one_line(&progress.machine, 60), text::one_line(&progress.agent, 60));
    if !machine.is_empty() && active.call.machine() != Some(&machine) {
        ws.link.send(Message::Activity(format!("at work on {machine}")));
        ws.record(Event::CallTaken { machine, agent })?;
    }
    progress.cost.map_or(Ok(()), |so_far| ws.record_cost(so_far))
}

fn unpack(
    ws: &mut Workspace,
    repository: &Repository,
    parcel: &Parcel,
    call: &Call,
) -> Result<CallReport, Problem> {
    let CallResult { progress, mut report, notices } =
        serde_json::from_slice(&parcel.file(repository, "result.json")?).map_err(|error| {
            Problem::setup(
                format!("a worker's result cannot be read: {error}"),
                "Give every machine the same version of Ralph",
            )
        })?;
    record_progress(ws, &progress)?;
    let log = ws.setup.records_folder().join(&call.log);
    // After a kill it may be there already.
    let _ = std::fs::remove_file(&log);
    LoopLog::create(&log).push(&parcel.file(repository, "log")?);
    parcels::unpack(repository, &parcel.work, &ws.base())?;
    worker::write_copies(ws, &settings_files(ws))?;
    let machine = text::one_line(&progress.machine, 60);
    notices.iter().for_each(|notice| {
        ws.notice_once(format!("on {machine}, {}", text::one_line(notice, 400)))
    });
    // These are about one machine's account, and must not hold up the others.
    if let CallOutcome::UsageLimit { message, .. }
    | CallOutcome::LoggedOut(message)
    | CallOutcome::NoCredit(message) = &report.outcome
    {
        ws.notice(format!(
            "the worker on {machine} cannot go on, so its story goes to another: {message}"
        ));
        if progress.cost.is_none() {
            ws.record(Event::Spent(Usd(0)))?;
        }
        report.outcome = CallOutcome::Interrupted;
    }
    Ok(report)
}

/// Removes the call's refs. Any that stay are removed when the start ends.
pub fn remove_refs(ws: &Workspace, workers: &RemoteWorkers, order: &Order) {
    if let Some(repository) = &ws.repository {
        let _ = parcels::remove(repository, &workers.origin, &refs_of(&order.id));
    }
}

/// For a start without `--temporal`: a worker makes no call, and hands in none, whose request is gone.
pub fn abandon(ws: &Workspace, order: &Order) {
    ws.notice_once(
        "without --temporal, the calls that were under way on other machines are given up",
    );
    let origin = ws.setup.push_target.as_ref().map(|it| it.origin.clone()).unwrap_or_default();
    if let Some(Err(error)) =
        ws.repository.as_ref().map(|it| parcels::remove(it, &origin, &refs_of(&order.id)))
    {
        ws.notice_once(format!("a worker may still make such a call, since {error}"));
    }
}

async fn retrying<T>(ws: &Workspace, work: impl Fn() -> Result<T, GitError>) -> Result<T, Problem> {
    for _ in 1..MAX_GIT_TRIES {
        match work() {
            Err(GitError::Failed { .. }) => ws.sleep(ws.settings.retry_delay).await,
            other => return Ok(other?),
        }
    }
    Ok(work()?)
}
