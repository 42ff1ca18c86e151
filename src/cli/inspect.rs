//! `ralph tasks` and `ralph config`, and the breaker's details. None of them writes anything.

use std::collections::HashMap;

use serde_json::{Map, json};

use super::{Exit, Here, terminal};
use crate::engine::State;
use crate::engine::breaker::Counts;
use crate::host::clock;
use crate::host::project::stack::Found;
use crate::host::project::{Config, Overrides};
use crate::host::store::journal::Journal;
use crate::model::problem::Problem;
use crate::model::settings::{KEYS, Resolved, Settings, Source};
use crate::run::{self};
use crate::view::render::Tone;

use crate::model::text;

pub fn resolve(here: &Here, state: &State, overrides: &Overrides) -> Result<Resolved, Problem> {
    Ok(Config::load(&here.project, overrides)?.resolve(&state.carried.held_settings)?)
}

/// A plan that cannot be read adds none.
pub fn gates(here: &Here, settings: &Settings, state: &State) -> Found {
    let (_, plan) = here.project.plan(settings).unwrap_or_default();
    run::gates_in_force(&here.project, settings, &plan, &state.carried.held_gates)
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
    let state = Journal::read(&here.store)?.state;
    let settings = resolve(here, &state, &overrides)?.settings();
    let (file, plan) = here.project.plan(&settings)?;
    file.iter().filter_map(|file| file.choice()).for_each(|choice| terminal::warn(&choice));
    let name = file.map(|file| file.document.name);
    if as_json {
        terminal::print_json(&json!({"plan": name, "tasks": plan.tasks}));
        return Ok(0);
    }
    let waiting: HashMap<_, _> =
        plan.waiting().into_iter().map(|(task, on)| (&task.id, on)).collect();
    for task in &plan.tasks {
        let remark = match waiting.get(&task.id) {
            _ if !task.required => " (optional)".to_owned(),
            _ if !task.done && state.carried.stories.is_parked(&task.reference()) => {
                " (parked)".to_owned()
            }
            Some(on) => format!(" (after {})", text::list(on, 5)),
            None => String::new(),
        };
        let line = format!(
            "{:>3} [{}] {}{}",
            task.id,
            if task.done { 'x' } else { ' ' },
            task.title,
            remark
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
    let resolved = resolve(
        here,
        &state,
        &Overrides { files: file.into_iter().collect(), ..Overrides::default() },
    )?;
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
            _ if key.name == "hats" => {
                format!("[{}]", text::list(resolved.settings().hats.iter().map(|hat| &hat.name), 9))
            }
            value => value.to_string(),
        };
        let tone =
            if *resolved.source(key.name) == Source::Default { Tone::Plain } else { Tone::Strong };
        terminal::print_toned(
            tone,
            &format!("{:<41} {value:<12} ({})", key.name, resolved.source(key.name)),
        );
    }
    let gates = gates(here, &resolved.settings(), &state).gates;
    let gates = text::list(gates.iter().map(|gate| &gate.run), usize::MAX);
    terminal::print(&format!(
        "\nGates in force: {}\nState folder: {}",
        if gates.is_empty() { "none" } else { &gates },
        here.store.folder.display()
    ));
    Ok(0)
}
