//! One call of the agent, from its prompt to its report.

use std::collections::HashSet;
use std::time::Duration;

use super::prompt::PromptSources;
use super::workspace::Workspace;
use super::{
    call_guard, checklist, gates, hats, head, observe, ownership, remote_call, stories, worker,
};
use crate::engine::{Call, CallEnd, Event, InnerHeads, Phase};
use crate::host::agent::{self, Agent, AgentEvent, AgentProcess, KillReason, Purpose, Request};
use crate::host::files;
use crate::host::git::Repository;
use crate::host::process::CommandSpec;
use crate::host::project::own_files::{self, LoopLog};
use crate::host::project::{Config, Inputs};
use crate::model::analysis::call::{CallOutcome, CallReport};
use crate::model::problem::Problem;
use crate::model::remote::Order;
use crate::model::settings::{AgentSpec, Gate};
use crate::model::text;
use crate::model::units::Usd;
use crate::run::job::{CallSpec, Message, Permit};
use crate::run::remote::RemoteWorkers;

/// How many loops pass before the saved copies that are no longer needed are deleted.
const LOOPS_BETWEEN_SWEEPS: u32 = 16;
/// Where the guardian leaves the end of the agent's output, in case Ralph is killed.
const OUTPUT_TAIL: &str = "last-words.txt";

/// Calls the agent once. If a call limit is reached, returns without a call.
pub async fn call(ws: &mut Workspace, spec: &CallSpec) -> Result<(), Problem> {
    if ws.worktree.is_some() {
        worker::refresh_copies(ws)?;
        observe::observe(ws, None).await?;
    }
    let unread = || Problem::bug("a call came before its inputs were read");
    let inputs = ws.cache.inputs.take().ok_or_else(unread)?;
    head::require_no_users_operation(ws)?;
    let gates =
        gates::current(ws, ws.lane.assignment().map_or(&[], |assignment| &assignment.tasks));
    let Workspace { project, lane, settings, .. } = &*ws;
    let sources = PromptSources {
        project,
        lane,
        settings,
        inputs: &inputs,
        questions: &ws.context.questions,
    };
    let prompt = sources.compose(spec, &gates);
    let hat = ws.lane.hats().hat(&ws.settings).cloned();
    let agent = find_agent(ws, |own, _| *own == spec.agent);
    // The agent may run the gates that its task must pass.
    let own_gates = sources.task_gates().into_iter().map(|(_, run)| Gate::new("", run));
    let allowed: Vec<_> = gates.iter().cloned().chain(own_gates).collect();
    let purpose =
        Purpose::Work { gates: &allowed, hat: hat.as_ref(), unreadable: &ws.ignored.secrets };
    let budget = spec.budget.max_cost;
    let mut command = agent.command(&Request { settings, model: agent.model(), budget, purpose });
    agent.attach_prompt(&mut command, &prompt, ws.store.path("prompt.txt"))?;
    hats::enable_emit(ws, &mut command, hat.as_ref())?;
    let folders = std::env::join_paths([ws.setup.users_folder(), &ws.setup.store.folder]);
    command.set(agent::RUNNING_IN, folders.unwrap_or_default());
    // Usually there is none from an earlier call.
    let _ = std::fs::remove_file(command.output_tail.insert(ws.store.path(OUTPUT_TAIL)));

    let remote_workers = remote_call::workers(ws);
    let mut remote = None;
    if let Some(workers) = &remote_workers {
        remote = Some(remote_call::send(ws, workers, spec, prompt.clone(), allowed).await?);
    }
    let call = Call {
        remote,
        hat: hat.as_ref().map(|hat| hat.name.clone()),
        agent: agent.capabilities().name.to_owned(),
        ..describe_call(ws, spec, &inputs, &gates)?
    };
    loop {
        match ws.link.ask(|reply| Message::Launch(Box::new(call.clone()), reply))? {
            Permit::Granted => break ws.apply(Event::CallBegan(call.clone())),
            Permit::RetryIn(delay) => tokio::time::sleep(delay).await,
            Permit::Refused => return Ok(()),
        }
    }
    if let Some((workers, remote)) = remote_workers.zip(call.remote.as_ref()) {
        return end_remote_call(ws, &workers, &call, &remote.order, false).await;
    }
    let hats_timeout = hat.and_then(|hat| Duration::try_from_secs_f64(hat.timeout_seconds?).ok());
    let timeout = hats_timeout.unwrap_or(ws.settings.loop_timeout);
    let mut report =
        run_agent(ws, &command, agent.reader(&prompt), &call, timeout, spec.budget.max_cost)
            .await?;
    // Hand-overs in the final message come after those of `ralph emit`.
    report.claim.handovers.splice(..0, hats::take_emitted(ws));
    checklist::follow_move(ws, &call)?;
    undo_agents_edits(ws, &call)?;
    end_call(ws, report)
}

async fn end_remote_call(
    ws: &mut Workspace,
    workers: &RemoteWorkers,
    call: &Call,
    order: &Order,
    is_resumed: bool,
) -> Result<(), Problem> {
    let report = remote_call::collect(ws, workers, call, order, is_resumed).await?;
    undo_agents_edits(ws, call)?;
    end_call(ws, report)?;
    remote_call::remove_refs(ws, workers, order);
    Ok(())
}

/// Ends a call that a kill cut off, with the cost that the agent reported as it was stopped. A
/// call on another machine has gone on, and is waited for.
pub async fn end_killed_call(ws: &mut Workspace) -> Result<(), Problem> {
    let Phase::Calling(active) = ws.lane.phase().clone() else { return Ok(()) };
    match (&active.call.remote, remote_call::workers(ws)) {
        (Some(remote), Some(workers)) => {
            return end_remote_call(ws, &workers, &active.call, &remote.order, true).await;
        }
        (Some(remote), None) => remote_call::abandon(ws, &remote.order),
        (None, _) => {}
    }
    // In the checkout, the start has done this before it read the settings.
    if ws.worktree.is_some() {
        undo_agents_edits(ws, &active.call)?;
    }
    let agent = find_agent(ws, |_, agent| agent.capabilities().name == active.call.agent);
    for event in
        agent.reader("").stdout(&std::fs::read(ws.store.path(OUTPUT_TAIL)).unwrap_or_default())
    {
        if let AgentEvent::Spent(so_far) = event {
            ws.record_cost(so_far)?;
        }
    }
    end_call(ws, CallReport::default())
}

/// Falls back on the run's main agent.
fn find_agent(ws: &Workspace, is_wanted: impl Fn(&AgentSpec, &Agent) -> bool) -> Agent {
    let agents = &ws.setup.agents;
    let (_, agent) =
        agents.iter().find(|(spec, agent)| is_wanted(spec, agent)).unwrap_or(&agents[0]);
    let is_in_the_checkout = ws.project.root == ws.setup.users_folder();
    if is_in_the_checkout { agent.clone() } else { agent.clone().working_in(&ws.project.root) }
}

/// Saves the prompt, the plan and the settings as they are, so that the agent's edits can be detected.
fn describe_call(
    ws: &Workspace,
    spec: &CallSpec,
    inputs: &Inputs,
    gates: &[Gate],
) -> Result<Call, Problem> {
    let config = Config::load(&ws.project, &ws.setup.config.overrides)?;
    let has_changed = |(name, now): &(String, Option<Vec<u8>>)| {
        let file = ws.setup.config.files.iter().find(|file| file.0 == *name);
        let at_start = file.and_then(|file| file.1.as_ref());
        at_start.zip(now.as_ref()).is_some_and(|(at_start, now)| at_start != now)
    };
    if config.files.iter().any(has_changed) {
        ws.notice_once(
            "the settings have changed since this start, and take effect at the next: `ralph \
             stop`, then start again",
        );
    }
    let mut call = Call {
        loop_number: spec.budget.loop_number,
        tree: ws.known().tree().clone().unwrap_or_default(),
        prompt: inputs.prompt_id(),
        estimate: spec.budget.estimate,
        inner_heads: inner_heads(ws),
        gates: call_guard::gates_in_files(&ws.project, &config, gates),
        promptless: inputs.prompt.is_none(),
        budget_is_a_share: spec.budget.is_a_share,
        notes_sent: ws.lane.notes().len(),
        head: ws.repository.as_ref().and_then(Repository::head),
        log: own_files::loop_log_name(ws.setup.records_folder(), spec.budget.loop_number),
        ..Call::default()
    };
    let input_files = inputs.files().into_iter().map(|(name, bytes)| (name, Some(bytes)));
    let settings_files = config.files.iter().map(|(name, bytes)| (name.clone(), bytes.as_deref()));
    for (name, bytes) in input_files.chain(settings_files) {
        call.modes
            .extend(files::mode_of(&ws.project.root.join(&name)).map(|mode| (name.clone(), mode)));
        call.saved_files
            .push((name, bytes.map(|bytes| ws.store.copies().put(bytes, true)).transpose()?));
    }
    if call.loop_number % LOOPS_BETWEEN_SWEEPS == 1 {
        let needed = call.saved_files.iter().map(|(_, copy)| copy).chain([&ws.known().plan().copy]);
        ws.store.copies().keep_only(&needed.flatten().cloned().collect::<HashSet<_>>());
    }
    Ok(call)
}

async fn run_agent(
    ws: &mut Workspace,
    command: &CommandSpec,
    reader: agent::OutputReader,
    call: &Call,
    timeout: Duration,
    max_cost: Option<Usd>,
) -> Result<CallReport, Problem> {
    let allowed = ws.time_allowed(timeout);
    let mut process = match AgentProcess::spawn(command, reader, &ws.setup.scope, allowed) {
        Ok(process) => process.with_stops(&ws.setup.cancel, max_cost),
        Err(error) if command.path.exists() => {
            return Err(Problem::system("start the agent", error));
        }
        Err(error) => {
            let outcome = agent_is_missing(&error.to_string());
            return Ok(CallReport { outcome, ..CallReport::default() });
        }
    };
    let mut log = LoopLog::create(&ws.setup.records_folder().join(&call.log));
    let mut missing_servers = None;
    while let Some(events) = process.next(|bytes| log.push(bytes)).await {
        for event in events {
            match event {
                AgentEvent::Activity(activity) => ws.link.send(Message::Activity(activity)),
                AgentEvent::Spent(so_far) => ws.record_cost(so_far)?,
                AgentEvent::Allowances(allowances) => ws.link.send(Message::Allowances(allowances)),
                AgentEvent::Servers(connected) if missing_servers.is_none() => {
                    missing_servers =
                        agent::missing_servers(&ws.settings.required_mcp_servers, &connected);
                }
                AgentEvent::Servers(_) | AgentEvent::LoginRefused => {}
            }
        }
        if missing_servers.is_some() {
            process.stop(KillReason::Interrupt);
        }
    }
    if process.reader.skipped_lines() > 0 {
        let number = call.loop_number;
        ws.notice_once(format!(
            "loop {number}: a line of output was longer than 8 MB, and was cut"
        ));
    }
    // The run's time limit is no fault of the agent's.
    let at_timeout = if allowed < timeout { KillReason::Interrupt } else { KillReason::Timeout };
    let mut report = process.report(at_timeout, ws.settings.completion_promise.as_deref());
    // An agent that has run before, or whose program is gone, may only be updating itself.
    let did_not_start =
        text::pattern!(r"^(cannot start |the agent exited with code 12[67] and no result)");
    if let Some(message) = missing_servers {
        report.outcome = CallOutcome::CannotRun(message);
    } else if let Some(message) =
        report.outcome.message().filter(|message| did_not_start.is_match(message))
        && (call.loop_number > 1 || !command.path.exists())
    {
        report.outcome = agent_is_missing(message);
    }
    Ok(report)
}

fn agent_is_missing(why: &str) -> CallOutcome {
    let why = text::one_line(why, 300);
    CallOutcome::Unavailable(format!(
        "the agent's program is missing, as while it updates itself ({why})"
    ))
}

fn undo_agents_edits(ws: &mut Workspace, call: &Call) -> Result<(), Problem> {
    let mut call = call.clone();
    if let (Some(from), Some(to)) = (&ws.settings.pinned_plan.moved_from, &ws.settings.plan_file) {
        // A plan that has just been moved is not missing.
        call.saved_files.retain(|(name, _)| name != from || from == to);
    }
    let call = &call;
    call_guard::restore_deleted(&ws.project, &ws.store, call)?
        .into_iter()
        .for_each(|notice| ws.notice(notice));
    let (overrides, held_gates) = (&ws.setup.config.overrides, &ws.context.held_gates);
    let events = call_guard::hold_loosened(&ws.project, &ws.store, overrides, held_gates, call)?;
    events.into_iter().try_for_each(|event| ws.record(event))
}

/// Records the tree and the plan as the agent left them. From here on, a kill loses nothing.
fn end_call(ws: &mut Workspace, report: CallReport) -> Result<(), Problem> {
    // The agent may have made a repository, or tidied away Ralph's entries in one.
    let new_repository =
        || ws.project.root.join(".git").exists().then(|| Repository::find(&ws.project.root))?;
    if let Some(repository) = ws.repository.clone().or_else(new_repository) {
        // If this fails, the user was warned at the start.
        let _ = repository.hide(&own_files::PATTERNS);
    }
    head::repair(ws)?;
    let flagged = stories::audit(ws, ws.known().plan().copy.as_ref())?;
    let plan = stories::save_plan(ws)?;
    checklist::hold_removed_gates(ws, plan.as_ref())?;
    if let Some(estimate) =
        ws.lane.active_call().and_then(|active| active.estimate_for(&report.outcome))
    {
        ws.notice(format!(
            "a call ended without saying what it cost, so an estimated {estimate} counts against \
             --max-cost"
        ));
    }
    if !ws.context.start.gates.is_empty() {
        // The agent may have told git not to look at a test that it changed.
        ws.snapshots.scan_index()?;
    }
    let tree = ws.snapshots.take()?;
    head::record_agents_move(ws)?;
    ownership::attribute_call(ws, &tree)?;
    let end = CallEnd { report, tree, plan, flagged, inner_heads: inner_heads(ws) };
    ws.record(Event::CallEnded(Box::new(end)))
}

fn inner_heads(ws: &Workspace) -> InnerHeads {
    ws.checkout()
        .map(|repository| repository.inner_heads(&ws.ignored.repositories))
        .unwrap_or_default()
}
