//! `ralph status`, `tasks` and `config`, and the breaker's details. None of them writes anything.

use serde_json::{Map, json};

use super::{Exit, Here, terminal};
use crate::clock;
use crate::engine::breaker::Counts;
use crate::engine::{Limits, State};
use crate::project::{Config, Overrides};
use crate::runner::{self, RunError, Tone};
use crate::settings::{KEYS, Resolved, Source};
use crate::store::journal::Journal;
use crate::store::ledger::Ledger;
use crate::store::status::{Phase, Status};
use crate::text;

pub fn resolve(here: &Here, state: &State, overrides: &Overrides) -> Result<Resolved, RunError> {
    Ok(Config::load(&here.project, overrides)?.resolve(&state.carried.held_settings)?)
}

pub fn status(here: &Here, as_json: bool) -> Exit {
    // Asked on both sides of the read, so that a run that ends or begins meanwhile is not "killed".
    let was_held = here.store.is_locked();
    let state = Journal::read(&here.store)?.state;
    let held = was_held || here.store.is_locked();
    let usage = Ledger::of(&here.store, &state.now.start.account).usage()?;
    let mut status = Status::of(&state, held, usage.calls(clock::now()));
    let settings =
        resolve(here, &state, &Overrides::default()).ok().map(|resolved| resolved.settings());
    let limits = settings
        .as_ref()
        .filter(|_| state.number == 0)
        .map_or(state.now.start.limits.clone(), Limits::of);
    if let Some(mut settings) = settings {
        settings.plan_file = state.now.start.plan_file.clone().or(settings.plan_file);
        status.tasks.tally =
            here.project.plan(&settings).map_or(status.tasks.tally, |(_, plan)| plan.tally());
    }
    if as_json {
        terminal::print_json(&status);
        return Ok(0);
    }
    let (tone, _) = runner::headline(status.phase);
    terminal::print_toned(tone, &format!("{}: {}", status.state, status.reason));
    for (name, value) in
        rows(&state, &status, &limits).into_iter().filter(|(_, value)| !value.is_empty())
    {
        terminal::print(&format!("  {name:<11}{value}"));
    }
    let next = runner::next_step(&state, status.phase, state.ending.as_ref());
    terminal::print(&format!("Next: {}\n  {}", next.advice, next.command));
    Ok(0)
}

fn rows(state: &State, status: &Status, limits: &Limits) -> Vec<(&'static str, String)> {
    let (tally, exit, calls) = (status.tasks.tally, &status.exit, status.calls);
    let wait = state.now.wait.as_ref().filter(|_| status.phase == Phase::Waiting);
    let process = status.pid.map(|pid| format!(" (process {pid})")).unwrap_or_default();
    let parts = text::list(
        exit.parts.iter().map(|part| format!("{} {:+}", part.name, part.points)),
        usize::MAX,
    );
    let gates = status
        .gates
        .iter()
        .map(|gate| format!("{} {}", gate.name, if gate.passed { "green" } else { "RED" }));
    vec![
        ("Now", status.activity.unwrap_or_default().to_owned()),
        (
            "Until",
            wait.map(|wait| {
                format!(
                    "{}, in {}",
                    clock::moment(wait.until),
                    text::duration(wait.until.since(clock::now()))
                )
            })
            .unwrap_or_default(),
        ),
        (
            "Run",
            if state.number == 0 {
                String::new()
            } else {
                format!("{}: {}{process}", state.number, runner::totals(state, state.ran))
            },
        ),
        (
            "Tasks",
            format!("{} of {} done, {} required and open", tally.done, tally.total, tally.open),
        ),
        ("Dropped", text::list(status.tasks.dropped, 5)),
        ("Gates", text::list(gates, usize::MAX)),
        ("Breaker", status.circuit.state.to_owned()),
        (
            "Calls",
            format!(
                "{} of {} in the last hour, {} of {} in 5 hours",
                calls.last_hour, limits.per_hour, calls.last_five_hours, limits.per_five_hours
            ),
        ),
        (
            "Confidence",
            format!(
                "{}, and {} is needed{}{parts}",
                exit.confidence,
                exit.threshold,
                if parts.is_empty() { "" } else { ": " }
            ),
        ),
        ("Vetoes", exit.vetoes.join("; ")),
    ]
}

pub fn circuit(here: &Here) -> Exit {
    let state = Journal::read(&here.store)?.state;
    let (breaker, settings) =
        (&state.breaker, resolve(here, &state, &Overrides::default())?.settings().circuit_breaker);
    terminal::print_toned(
        Tone::Strong,
        &format!(
            "The circuit breaker is {}{}",
            breaker.circuit().name(),
            if settings.enabled { "" } else { ", and switched off" }
        ),
    );
    for ((name, count), (_, most)) in
        breaker.counts.named().into_iter().zip(Counts::thresholds(&settings).named())
    {
        terminal::print(&format!("  {name:<20}{count} of {most} loops"));
    }
    for shift in &breaker.history {
        terminal::print(&format!(
            "{}  {} -> {}: {}",
            clock::date_and_time(shift.at),
            shift.from.name(),
            shift.to.name(),
            shift.reason
        ));
    }
    if let Some(opened) =
        breaker.history.last().filter(|last| last.to == crate::engine::breaker::Circuit::Open)
    {
        terminal::print(&format!(
            "A start from {} gets one trial loop. To close it now: ralph-loop --reset-circuit",
            clock::moment(opened.at + settings.cooldown)
        ));
    }
    Ok(0)
}

pub fn tasks(here: &Here, plan_file: Option<String>, as_json: bool) -> Exit {
    let mut overrides = Overrides::default();
    plan_file
        .map(|name| {
            overrides.flags.set("plan_file", &name.into(), Source::Flag("--plan".to_owned()))
        })
        .transpose()?;
    let settings = resolve(here, &Journal::read(&here.store)?.state, &overrides)?.settings();
    let (file, plan) = here.project.plan(&settings)?;
    file.iter().filter_map(|file| file.choice()).for_each(|choice| terminal::warn(&choice));
    let name = file.map(|file| file.document.name);
    if as_json {
        terminal::print_json(&json!({"plan": name, "tasks": plan.tasks}));
        return Ok(0);
    }
    for task in &plan.tasks {
        let line = format!(
            "{:>3} [{}] {}{}",
            task.id,
            if task.done { 'x' } else { ' ' },
            task.title,
            if task.required { "" } else { " (optional)" }
        );
        terminal::print_toned(
            if task.blocks_completion() { Tone::Plain } else { Tone::Debug },
            &line,
        );
    }
    let tally = plan.tally();
    terminal::print(&match name {
        Some(name) => format!(
            "{name}: {} of {} done, {} required and open",
            tally.done,
            text::count(tally.total, "task"),
            tally.open
        ),
        None => "There is no plan here. Write tasks as `- [ ] ...` in @fix_plan.md.".to_owned(),
    });
    Ok(0)
}

pub fn config(here: &Here, file: Option<String>, as_json: bool) -> Exit {
    let state = Journal::read(&here.store)?.state;
    let resolved = resolve(here, &state, &Overrides { file, ..Overrides::default() })?;
    resolved.warnings().iter().for_each(|warning| terminal::warn(warning));
    if as_json {
        let entry = |name: &str| {
            (
                name.to_owned(),
                json!({"value": resolved.value(name), "source": resolved.source(name).to_string()}),
            )
        };
        terminal::print_json(&KEYS.iter().map(|key| entry(key.name)).collect::<Map<_, _>>());
        return Ok(0);
    }
    for key in KEYS {
        let value = match resolved.value(key.name) {
            serde_json::Value::Null => "unset".to_owned(),
            value => value.to_string(),
        };
        let tone =
            if *resolved.source(key.name) == Source::Default { Tone::Plain } else { Tone::Strong };
        terminal::print_toned(
            tone,
            &format!("{:<41} {value:<12} ({})", key.name, resolved.source(key.name)),
        );
    }
    let gates =
        runner::gates_in_force(&here.project, &resolved.settings(), &state.carried.held_gates)
            .gates;
    let gates = text::list(gates.iter().map(|gate| &gate.run), usize::MAX);
    terminal::print(&format!(
        "\nGates in force: {}\nState folder: {}",
        if gates.is_empty() { "none" } else { &gates },
        here.store.folder.display()
    ));
    Ok(0)
}
