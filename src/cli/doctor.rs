//! `ralph doctor`: finds what would spoil a night, without a model call.

use std::time::Duration;

use super::{Exit, Here, inspect, terminal};
use crate::engine::State;
use crate::engine::breaker::Circuit;
use crate::host::agent::{Account, Agent};
use crate::host::files;
use crate::host::git::{Git, Repository};
use crate::host::process::{self, ProcessScope};
use crate::host::project::{Overrides, stack};
use crate::host::store::journal::Journal;
use crate::host::store::ledger::Ledger;
use crate::model::analysis::error::Signature;
use crate::model::problem::Problem;
use crate::model::settings::{Gate, Resolved, Settings};
use crate::model::text;
use crate::run::roster;
use crate::view::render::Tone;

pub enum Finding {
    Fine(String),
    Warning(String),
    Fault(String),
}
use Finding::{Fault, Fine, Warning};

impl Finding {
    /// Prints it, and says whether it is a problem.
    pub fn show(&self, subject: &str) -> bool {
        let (tone, mark, text) = match self {
            Fine(text) => (Tone::Plain, "ok", text),
            Warning(text) => (Tone::Warning, "note", text),
            Fault(text) => (Tone::Bad, "FAIL", text),
        };
        terminal::print_toned(tone, &format!("{mark:<5}{subject:<9}{text}"));
        matches!(self, Fault(_))
    }
}

pub fn doctor(here: &Here, run_gates: bool) -> Exit {
    let mut problems = 0;
    let mut report = |subject: &str, findings: Vec<Finding>| {
        problems += findings.iter().filter(|finding| finding.show(subject)).count()
    };
    let (state, of_state) = state(here);
    let resolved = inspect::resolve(here, &state, &Overrides::default())
        .and_then(|resolved| Ok(resolved.may_run().map(|()| resolved)?));
    let run_gates = run_gates && resolved.is_ok();
    report(
        "settings",
        match &resolved {
            Ok(resolved) if resolved.warnings().is_empty() => vec![Fine("valid".to_owned())],
            Ok(resolved) => resolved.warnings().iter().cloned().map(Warning).collect(),
            Err(error) => vec![Fault(error.to_string())],
        },
    );
    let settings = resolved.unwrap_or_else(|_| Resolved::of([])).settings();
    report("state", vec![of_state]);
    report("git", vec![git(here, &settings)]);
    report("plan", plan(here, &settings));
    process::runtime().map_err(|error| Problem::system("start", error))?.block_on(async {
        let scope = ProcessScope::new(None);
        match roster::agents(&settings, &here.project.root) {
            Ok(agents) => {
                let mut seen = std::collections::HashSet::new();
                for (_, agent) in agents.iter().filter(|(_, agent)| seen.insert(agent.describe())) {
                    report("agent", vec![version(agent, &scope).await]);
                    report(
                        "agent",
                        agent
                            .capabilities()
                            .caution
                            .into_iter()
                            .map(|it| Warning(it.to_owned()))
                            .collect(),
                    );
                    report("billing", vec![billing(&agent.account(&scope).await)]);
                }
                if let Ok(inputs) = here.project.inputs(&settings)
                    && let Some(warning) = agents
                        .iter()
                        .find_map(|(_, agent)| roster::plan_warning(agent, &settings, &inputs))
                {
                    report("plan", vec![Warning(warning)]);
                }
                let servers = agents[0].1.check_servers(&settings, &scope).await;
                report(
                    "agent",
                    servers.err().iter().map(|problem| Fault(problem.to_string())).collect(),
                );
            }
            Err(missing) => report("agent", vec![Fault(missing.to_string())]),
        }
        let found = inspect::gates(here, &settings, &state);
        report("gates", found.notices().into_iter().map(Warning).collect());
        if found.gates.is_empty() {
            report(
                "gates",
                vec![Warning(
                    "none, so nothing will be tested. Set \"gates\" in .ralph_config.json"
                        .to_owned(),
                )],
            );
        }
        for gate in &found.gates {
            let finding = if run_gates && !here.store.is_locked() {
                try_gate(here, gate, &settings).await
            } else {
                Fine(format!("`{}` (not run)", gate.run))
            };
            report("gates", vec![finding]);
        }
    });
    match problems {
        0 => terminal::print_toned(Tone::Good, "Ready: ralph-loop"),
        problems => terminal::print_toned(
            Tone::Bad,
            &format!("{} to mend before a run.", text::count(problems, "problem")),
        ),
    }
    Ok(u8::from(problems > 0))
}

fn state(here: &Here) -> (State, Finding) {
    let read = || -> Result<State, Problem> {
        here.store.create()?;
        let probe = here.store.path("probe");
        files::write_durably(&probe, &vec![1; 1 << 20])?;
        let _ = std::fs::remove_file(probe);
        Ledger::of(&here.store, "").usage()?;
        Ok(Journal::read(&here.store)?.state)
    };
    let state = match read() {
        Ok(state) => state,
        Err(error) => return (State::default(), Fault(error.to_string())),
    };
    let finding = match state.breaker.circuit() {
        _ if here.store.is_locked() => {
            Warning(format!("a run holds this project (process {})", state.now.start.pid))
        }
        Circuit::Open => Warning(
            "the circuit breaker is open. Close it with `ralph-loop --reset-circuit`".to_owned(),
        ),
        _ => Fine(here.store.folder.display().to_string()),
    };
    (state, finding)
}

fn git(here: &Here, settings: &Settings) -> Finding {
    let lacking = if settings.commit { Fault } else { Warning };
    let Some(git) = Git::at(&here.project.root) else {
        return lacking(
            "not installed: the loop runs, but nothing can be committed or rolled back".to_owned(),
        );
    };
    let repository = match Repository::open(&here.project.root) {
        Ok(repository) => repository,
        Err(error) => return Fault(error.to_string()),
    };
    match repository {
        None => lacking(
            "no repository here: nothing can be committed or rolled back. Run `git init`"
                .to_owned(),
        ),
        Some(_) if !git.has_identity() => lacking(
            "no identity, so commits will fail. Set user.name and user.email with `git config`"
                .to_owned(),
        ),
        Some(_) => Fine(git.run(&["--version"]).unwrap_or_default()),
    }
}

fn plan(here: &Here, settings: &Settings) -> Vec<Finding> {
    let inputs = match here.project.inputs(settings) {
        Ok(inputs) => inputs,
        Err(error) => return vec![Fault(error.to_string())],
    };
    let (tally, remarks) = (inputs.plan.tally(), inputs.remarks());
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
        Some(name) => Fine(format!("{name} has {} to do", text::count(tally.open, "task"))),
    };
    remarks.into_iter().map(Warning).chain([plan]).collect()
}

async fn version(agent: &Agent, scope: &ProcessScope) -> Finding {
    let Some(asking) = agent.version_command() else {
        return Fine(format!("{} (not run)", agent.describe()));
    };
    match process::capture(&asking, scope, Duration::from_secs(30)).await {
        Ok(answer) if answer.code == Some(0) => {
            Fine(format!("{}, {}", agent.describe(), text::one_line(&answer.stdout, 80)))
        }
        Ok(answer) => Fault(format!(
            "`{} --version` failed; install it again. {}",
            agent.describe(),
            text::one_line(&answer.stderr, 200)
        )),
        Err(error) => Fault(format!("{} cannot be started: {error}", agent.describe())),
    }
}

fn billing(account: &Account) -> Finding {
    match account {
        Account::LoggedOut => {
            Fault("Claude Code is not logged in. Run `claude auth login`".to_owned())
        }
        Account::Subscription | Account::Scripted | Account::Other(..) => Fine(account.billing()),
        Account::Unknown => Warning(account.billing()),
        Account::ApiKey(_) | Account::Token | Account::Cloud(_) => {
            Warning(format!("{}. --max-cost sets a budget", account.billing()))
        }
    }
}

pub async fn try_gate(here: &Here, gate: &Gate, settings: &Settings) -> Finding {
    // What sh and cmd exit with when there is no such command.
    const NOT_FOUND: [i32; 3] = [126, 127, 9009];
    let run = &gate.run;
    let answer = match process::capture(
        &stack::gate_program(gate, &here.project.root, settings),
        &ProcessScope::new(None),
        settings.gate_timeout,
    )
    .await
    {
        Ok(answer) => answer,
        Err(error) => return Fault(format!("`{run}` cannot be started: {error}")),
    };
    let summary = Signature::of("it", &format!("{}\n{}", answer.stdout, answer.stderr)).summary;
    match answer.code {
        Some(code) if stack::gate_passes(gate, code, &here.project.root, settings) => {
            Fine(format!("`{run}` passes"))
        }
        Some(code) if NOT_FOUND.contains(&code) => Fault(format!("`{run}` cannot run: {summary}")),
        Some(_) => Warning(format!("`{run}` is red already, so the agent must mend it: {summary}")),
        None => Fault(format!(
            "`{run}` did not end in {}. Raise gate_timeout_seconds, or mend it",
            text::duration(settings.gate_timeout)
        )),
    }
}
