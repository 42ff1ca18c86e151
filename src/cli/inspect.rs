//! `ralph tasks` and `ralph config`, and the breaker's details.  None of them changes the project.

use std::collections::HashMap;

use serde_json::{Map, json};

use super::{Exit, Location, terminal};
use crate::engine::RunState;
use crate::host::project::stack::Found;
use crate::host::project::{Config, Overrides, check_files};
use crate::host::run_worktree::RunWorktree;
use crate::host::store::journal::Journal;
use crate::host::store::task_ids::TaskIdFile;
use crate::model::plan::stories::LeftOut;
use crate::model::plan::{Plan, Task};
use crate::model::problem::Problem;
use crate::model::settings::{KEYS, Resolved, Settings, Source};
use crate::model::text;
use crate::run::{self, last_start};
use crate::view::listings;
use crate::view::render::Tone;

const MAX_FILES_LISTED: usize = 200;

pub fn resolve(
    location: &Location,
    state: &RunState,
    overrides: &Overrides,
) -> Result<Resolved, Problem> {
    Config::load(&location.project, overrides)?.resolve(state.held_settings())
}

/// Returns the settings, with the plan file that the last start used.
pub fn last_run_settings(location: &Location, state: &RunState) -> Result<Settings, Problem> {
    last_start::settings(&last_start::config(&location.project, state.start())?, state)
}

/// Returns the name of the last start's plan, and that plan as it is on disk, with its tasks' ids.
pub fn present_plan(
    location: &Location,
    settings: &Settings,
    state: &RunState,
) -> Result<(Option<String>, Plan), Problem> {
    let (file, mut plan) = location.workspace(state)?.plan(settings)?;
    let name = file.map(|file| file.document.name);
    plan = with_users_edits(location, settings, state).unwrap_or(plan);
    if let Some(name) = &name {
        TaskIdFile::of(&location.store, name).apply(&mut plan)?;
    }
    Ok((name, plan))
}

/// For a run in a worktree: its plan with the edits that the checkout's has had since the last merge.
fn with_users_edits(location: &Location, settings: &Settings, state: &RunState) -> Option<Plan> {
    run::plan_with_edits(&RunWorktree::of_last_start(&location.store, state)?, settings, state)
}

/// Returns the overrides for a command whose only setting, `key`, is given by `flag`.
pub fn flag_override(flag: &str, key: &str, value: Option<&str>) -> Result<Overrides, Problem> {
    let mut overrides = Overrides::default();
    if let Some(value) = value {
        overrides.flags.set(key, &value.into(), Source::Flag(flag.to_owned()))?;
    }
    Ok(overrides)
}

/// Returns the gates in force. A plan that cannot be read adds no gates.
pub fn gates(location: &Location, settings: &Settings, state: &RunState) -> Found {
    let (_, plan) = location.project.plan(settings).unwrap_or_default();
    run::gates_in_force(&location.project, settings, &plan, state.held_gates())
}

pub fn circuit(location: &Location) -> Exit {
    let state = Journal::read(&location.store)?.state;
    let settings = resolve(location, &state, &Overrides::default())?.settings();
    terminal::print_lines(&listings::breaker(&state, &settings.circuit_breaker));
    Ok(0)
}

pub fn tasks(location: &Location, plan_file: Option<String>, as_json: bool) -> Exit {
    let overrides = flag_override("--plan", "plan_file", plan_file.as_deref())?;
    let state = Journal::read(&location.store)?.state;
    let mut settings = resolve(location, &state, &overrides)?.settings();
    let mut project = location.project.clone();
    let is_the_runs =
        plan_file.is_none() && RunWorktree::of_last_start(&location.store, &state).is_some();
    if is_the_runs {
        settings = last_run_settings(location, &state)?;
        project = location.workspace(&state)?;
    } else {
        let is_unfinished_or_moved = !state.is_over() || state.start().plan_moved_from.is_some();
        last_start::keep_to_plan(&mut settings, &project, state.start(), is_unfinished_or_moved);
    }
    let (file, mut plan) = project.plan(&settings)?;
    if is_the_runs {
        plan = with_users_edits(location, &settings, &state).unwrap_or(plan);
    }
    if let Some(file) = &file {
        let ids = TaskIdFile::of(&location.store, &file.document.name);
        // An id that has been shown must last. A live run saves the ids itself, and a state
        // folder that cannot be written is no reason to list nothing.
        if location.store.is_locked() || ids.apply_and_save(&mut plan).is_err() {
            ids.apply(&mut plan)?;
        }
    }
    if !as_json {
        file.iter().flat_map(|file| file.remarks(&plan)).for_each(|remark| terminal::warn(&remark));
    }
    let name = file.map(|file| file.document.name);
    if as_json {
        let with_proof = |(key, task): (String, &Task)| {
            let proof = if task.done { state.proofs().of(&key) } else { None };
            let mut json = json!(task);
            json["proof"] = json!(proof.map_or(&[][..], |proof| &proof.tests));
            json["proof_is_weak"] = proof.is_some_and(|proof| proof.is_weak).into();
            json
        };
        let tasks: Vec<_> = plan.keyed().map(with_proof).collect();
        terminal::print_json(&json!({"plan": name, "tasks": tasks}));
        return Ok(0);
    }
    let waiting: HashMap<_, _> =
        plan.waiting().into_iter().map(|(task, on)| (&task.id, on)).collect();
    for task in &plan.tasks {
        let remark = match waiting.get(&task.id) {
            _ if !task.required => match task.story.as_ref().and_then(|story| story.left_out) {
                Some(LeftOut::Cancelled) => " (cancelled)",
                Some(LeftOut::Deferred) => " (deferred)",
                Some(LeftOut::Parent) => " (its child issues are the work)",
                None => " (optional)",
            }
            .to_owned(),
            _ if !task.done && state.questions().holds_up(task) => {
                " (waits for your answer)".to_owned()
            }
            _ if !task.done && state.backlog().is_parked(&task.reference()) => {
                " (parked)".to_owned()
            }
            Some(on) => format!(" (after {})", text::list(on, 5)),
            None => String::new(),
        };
        let tick = if task.done { 'x' } else { ' ' };
        let tone = if task.blocks_completion() { Tone::Plain } else { Tone::Debug };
        // The title of a spec-kit task begins with its id.
        let title = match task.title.strip_prefix(&format!("{} ", task.id)) {
            Some(rest) if task.id.starts_with(char::is_alphabetic) => rest,
            _ => &task.title,
        };
        terminal::print_toned(tone, &format!("{:>3} [{tick}] {title}{remark}", task.id));
        if let Some(command) = &task.gate {
            terminal::print_toned(tone, &format!("        gate: {}", text::one_line(command, 200)));
        }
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

pub fn config(location: &Location, file: Option<String>, as_json: bool) -> Exit {
    let state = Journal::read(&location.store)?.state;
    let overrides = Overrides { files: file.into_iter().collect(), ..Overrides::default() };
    let resolved = resolve(location, &state, &overrides)?;
    resolved.warnings().iter().for_each(|warning| terminal::warn(warning));
    let settings = resolved.settings();
    let gates = gates(location, &settings, &state).gates;
    let check_files = check_files::list(&location.project.root, &gates, &settings.check_files);
    if as_json {
        let entry = |name: &str| {
            let source = resolved.source(name).to_string();
            (name.to_owned(), json!({"value": resolved.value(name), "source": source}))
        };
        let mut all: Map<_, _> = KEYS.iter().map(|key| entry(key.name)).collect();
        all["check_files"]["files"] = json!(check_files.keys().collect::<Vec<_>>());
        terminal::print_json(&all);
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
        let source = resolved.source(key.name);
        let tone = if *source == Source::Default { Tone::Plain } else { Tone::Strong };
        terminal::print_toned(tone, &format!("{:<41} {value:<12} ({source})", key.name));
    }
    let gates = text::list(gates.iter().map(|gate| &gate.run), usize::MAX);
    let gates = if gates.is_empty() { "none" } else { &gates };
    terminal::print(&format!("\nGates in force: {gates}"));
    terminal::print(if check_files.is_empty() { "Check files: none" } else { "Check files:" });
    for (path, part) in check_files.iter().take(MAX_FILES_LISTED) {
        let part = part.as_ref().map(|part| format!(" ({part})")).unwrap_or_default();
        terminal::print(&text::printable(&format!("  {path}{part}")));
    }
    if let more @ 1.. = check_files.len().saturating_sub(MAX_FILES_LISTED) {
        terminal::print(&format!("  and {more} more, which `ralph config --json` lists"));
    }
    terminal::print(&format!("State folder: {}", location.store.folder.display()));
    Ok(0)
}
