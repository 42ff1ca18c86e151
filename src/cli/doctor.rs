//! `ralph doctor`: finds what would spoil an unattended run, without calling a model.

use std::time::Duration;

use super::{Exit, Location, inspect, terminal};
use crate::engine::RunState;
use crate::engine::breaker::Circuit;
use crate::host::agent::{Account, Agent};
use crate::host::files;
use crate::host::git::{Git, Repository};
use crate::host::process::{self, ProcessScope};
use crate::host::project::{CONFIG, Config, Overrides, stack};
use crate::host::store::journal::Journal;
use crate::host::store::ledger::Ledger;
use crate::model::analysis::error::Signature;
use crate::model::problem::Problem;
use crate::model::settings::{Gate, Resolved, Settings};
use crate::model::text;
use crate::run;
use crate::view::render::Tone;

pub enum Finding {
    Passed(String),
    Warning(String),
    Fault(String),
}
use Finding::{Fault, Passed, Warning};

impl Finding {
    /// Prints the finding, and returns whether it is a fault.
    pub fn show(&self, subject: &str) -> bool {
        let (tone, mark, text) = match self {
            Passed(text) => (Tone::Plain, "ok", text),
            Warning(text) => (Tone::Warning, "note", text),
            Fault(text) => (Tone::Bad, "FAIL", text),
        };
        terminal::print_toned(tone, &format!("{mark:<5}{subject:<9}{text}"));
        matches!(self, Fault(_))
    }
}

pub fn doctor(location: &Location, run_gates: bool) -> Exit {
    let mut problems = 0;
    let mut report = |subject: &str, findings: Vec<Finding>| {
        problems += findings.iter().filter(|finding| finding.show(subject)).count()
    };
    let (state, state_finding) = state(location);
    let resolved = inspect::resolve(location, &state, &Overrides::default())
        .and_then(|resolved| Ok(resolved.may_run().map(|()| resolved)?));
    let run_gates = run_gates && resolved.is_ok();
    let findings = match &resolved {
        Ok(resolved) if resolved.warnings().is_empty() => vec![Passed("valid".to_owned())],
        Ok(resolved) => resolved.warnings().iter().cloned().map(Warning).collect(),
        Err(error) => vec![Fault(error.to_string())],
    };
    report("settings", findings);
    let mut settings = resolved.unwrap_or_else(|_| Resolved::of([])).settings();
    let needs_the_flag = state.start().sandbox.is_some() && !settings.sandbox.enabled;
    settings.sandbox.enabled |= needs_the_flag;
    report("state", vec![state_finding]);
    report("git", vec![git(location, &settings)]);
    report("worktree", Vec::from_iter(worktree(location, &settings)));
    report("plan", plan(location, &settings));
    let (scope, finding) = sandbox(location, &settings);
    report("sandbox", vec![finding]);
    let runtime = process::runtime().map_err(|error| Problem::system("start", error))?;
    runtime.block_on(async {
        // Nothing of the project's runs outside a sandbox that was asked for.
        let Some(scope) = scope else { return };
        report("sandbox", scope.sandbox.iter().flat_map(|it| it.remarks()).map(Warning).collect());
        match run::find_agents(&settings, &location.project.root) {
            Ok(agents) => {
                let mut seen = std::collections::HashSet::new();
                for (_, agent) in agents.iter().filter(|(_, agent)| seen.insert(agent.describe())) {
                    report("agent", vec![version(agent, &scope).await]);
                    let caution = agent
                        .capabilities()
                        .caution
                        .into_iter()
                        .filter(|_| scope.sandbox.is_none());
                    report("agent", caution.map(|text| Warning(text.to_owned())).collect());
                    report("billing", vec![billing(&agent.account(&scope).await)]);
                }
                if let Ok(inputs) = location.project.inputs(&settings)
                    && let Some(warning) = agents.iter().find_map(|(_, agent)| {
                        run::plan_warning(agent, &settings, &location.project, &inputs)
                    })
                {
                    report("plan", vec![Warning(warning)]);
                }
                let servers = agents[0].1.check_servers(&settings, &scope).await;
                let faults = servers.err().into_iter().map(|problem| Fault(problem.to_string()));
                report("agent", faults.collect());
            }
            Err(missing) => report("agent", vec![Fault(missing.to_string())]),
        }
        let found = inspect::gates(location, &settings, &state);
        report("gates", found.notices().into_iter().map(Warning).collect());
        if found.gates.is_empty() {
            let none = format!("none, so nothing will be tested. Set \"gates\" in {CONFIG}");
            report("gates", vec![Warning(none)]);
        }
        for gate in &found.gates {
            let finding = if run_gates && !location.store.is_locked() {
                try_gate(location, gate, &settings, &scope).await
            } else {
                Passed(format!("`{}` (not run)", gate.run))
            };
            report("gates", vec![finding]);
        }
        report("sandbox", run::sandbox::notices(&scope).into_iter().map(Warning).collect());
    });
    if problems > 0 {
        let message = format!("{} to mend before a run.", text::count(problems, "problem"));
        terminal::print_toned(Tone::Bad, &message);
        return Ok(1);
    }
    terminal::print_toned(
        Tone::Good,
        if needs_the_flag { "Ready: ralph-loop --sandbox" } else { "Ready: ralph-loop" },
    );
    Ok(0)
}

/// Returns the scope that the settings ask for, or the last start's sandbox: the project may hold
/// code that was written in there.
pub fn scope(location: &Location, settings: &Settings) -> Result<ProcessScope, Problem> {
    let state = Journal::read(&location.store).map(|journal| journal.state).unwrap_or_default();
    let (config, settings) = if state.start().sandbox.is_some() {
        let config = run::last_start::config(&location.project, state.start())?;
        let mut settings = run::last_start::settings(&config, &state)?;
        settings.sandbox.enabled = true;
        (config, settings)
    } else {
        (Config::load(&location.project, &Overrides::default())?, settings.clone())
    };
    run::sandbox::scope(&location.project, &location.store, &config, &settings, None)
}

/// Really starts a sandbox, whether or not one is asked for. There is no scope if a wanted one fails.
fn sandbox(location: &Location, settings: &Settings) -> (Option<ProcessScope>, Finding) {
    let mut with_sandbox = settings.clone();
    with_sandbox.sandbox.enabled = true;
    let plain = Some(ProcessScope::new(None));
    match (scope(location, &with_sandbox), settings.sandbox.enabled) {
        (Ok(scope), true) => {
            let engine = scope.sandbox.as_ref().map_or("", |sandbox| sandbox.describe());
            let finding = Passed(format!("on, with {engine}"));
            (Some(scope), finding)
        }
        (Err(problem), true) => (None, Fault(problem.to_string())),
        (Ok(_), false) => (plain, Warning("off, so the agent runs as you. It works on this machine: turn it on with --sandbox".to_owned())),
        (Err(problem), false) => (plain, Warning(format!("off, so the agent runs as you. It would not work here: {problem}"))),
    }
}

fn state(location: &Location) -> (RunState, Finding) {
    let read = || -> Result<RunState, Problem> {
        location.store.create()?;
        let probe = location.store.path("probe");
        files::write_durably(&probe, &vec![1; 1 << 20])?;
        let _ = std::fs::remove_file(probe);
        Ledger::of(&location.store, "").usage()?;
        Ok(Journal::read(&location.store)?.state)
    };
    let state = match read() {
        Ok(state) => state,
        Err(error) => return (RunState::default(), Fault(error.to_string())),
    };
    let finding = match state.checkout().breaker().circuit() {
        _ if location.store.is_locked() => {
            Warning(format!("a run holds this project (process {})", state.start().pid))
        }
        Circuit::Open => Warning(
            "the circuit breaker is open. Close it with `ralph-loop --reset-circuit`".to_owned(),
        ),
        _ => Passed(location.store.folder.display().to_string()),
    };
    (state, finding)
}

fn git(location: &Location, settings: &Settings) -> Finding {
    let missing_git =
        |text: &str| if settings.commit { Fault(text.into()) } else { Warning(text.into()) };
    let Some(git) = Git::at(&location.project.root) else {
        return missing_git(
            "not installed: the loop runs, but nothing can be committed or rolled back",
        );
    };
    match Repository::open(&location.project.root) {
        Err(error) => Fault(error.to_string()),
        Ok(None) => missing_git(
            "no repository here: nothing can be committed or rolled back. Run `git init`",
        ),
        Ok(Some(_)) if !git.has_identity() => missing_git(
            "no identity, so commits will fail. Set user.name and user.email with `git config`",
        ),
        Ok(Some(_)) => Passed(git.run(&["--version"]).unwrap_or_default()),
    }
}

/// Says what a run with `--worktree` would lack. A run in the checkout lacks nothing, so this is no fault.
fn worktree(location: &Location, settings: &Settings) -> Option<Finding> {
    Repository::find(&location.project.root)?;
    let lack = match run::missing_set_up(&location.project, settings) {
        Ok(notice) => notice?,
        Err(problem) => problem.to_string(),
    };
    Some(Warning(format!("with --worktree, {lack}")))
}

fn plan(location: &Location, settings: &Settings) -> Vec<Finding> {
    let inputs = match location.project.inputs_at_start(settings) {
        Ok(inputs) => inputs,
        Err(error) => return vec![Fault(error.to_string())],
    };
    let (tally, remarks) =
        (inputs.plan.tally(), run::plan_remarks(&location.project, settings, &inputs));
    let plan = match inputs.plan_file.map(|file| file.document.name) {
        None => Warning(
            "no plan file: only the agent's word and the gates will say when it is done".to_owned(),
        ),
        Some(name) if tally.required == 0 => {
            Warning(format!("{name} has no required task. Write them as `- [ ] ...`"))
        }
        Some(name) if tally.open == 0 => {
            Warning(format!("every required task in {name} is done already"))
        }
        Some(name) => Passed(format!("{name} has {} to do", text::count(tally.open, "task"))),
    };
    remarks.into_iter().map(Warning).chain([plan]).collect()
}

async fn version(agent: &Agent, scope: &ProcessScope) -> Finding {
    let Some(command) = agent.version_command() else {
        return Passed(format!("{} (not run)", agent.describe()));
    };
    match process::capture(&command, scope, Duration::from_secs(30)).await {
        Ok(output) if output.code == Some(0) => {
            Passed(format!("{}, {}", agent.describe(), text::one_line(&output.stdout, 80)))
        }
        Ok(output) => Fault(format!(
            "`{} --version` failed; install it again. {}",
            agent.describe(),
            text::one_line(&output.stderr, 200)
        )),
        Err(error) => Fault(format!("{} cannot be started: {error}", agent.describe())),
    }
}

fn billing(account: &Account) -> Finding {
    match account {
        Account::LoggedOut => {
            Fault("Claude Code is not logged in. Run `claude auth login`".to_owned())
        }
        Account::Subscription | Account::Workers | Account::Scripted | Account::Other(..) => {
            Passed(account.billing())
        }
        Account::Unknown => Warning(account.billing()),
        Account::ApiKey(_) | Account::Token | Account::Cloud(_) => {
            Warning(format!("{}. --max-cost sets a budget", account.billing()))
        }
    }
}

pub async fn try_gate(
    location: &Location,
    gate: &Gate,
    settings: &Settings,
    scope: &ProcessScope,
) -> Finding {
    // What sh and cmd exit with when there is no such command.
    const NOT_FOUND: [i32; 3] = [126, 127, 9009];
    let run = &gate.run;
    let command = stack::gate_program(gate, &location.project.root, settings);
    let output = match process::capture(&command, scope, settings.gate_timeout).await {
        Ok(output) => output,
        Err(error) => return Fault(format!("`{run}` cannot be started: {error}")),
    };
    let summary = Signature::of("it", &format!("{}\n{}", output.stdout, output.stderr)).summary;
    match output.code {
        Some(code) if stack::gate_passes(gate, code, &location.project.root, settings) => {
            Passed(format!("`{run}` passes"))
        }
        Some(code) if NOT_FOUND.contains(&code) => Fault(format!("`{run}` cannot run: {summary}")),
        Some(_) => Warning(format!("`{run}` is red already, so the agent must mend it: {summary}")),
        None => Fault(format!(
            "`{run}` did not end in {}. Raise gate_timeout_seconds, or mend it",
            text::duration(settings.gate_timeout)
        )),
    }
}
