//! Undoes what the agent did, during a call, to the prompt, the plan and the settings.

use serde_json::Value;

use crate::engine::{Call, Event, LaneState};
use crate::host::files::{self, Context};
use crate::host::platform;
use crate::host::project::{Config, Overrides, Project, stack};
use crate::host::store::Store;
use crate::model::plan::TaskRef;
use crate::model::plan::stories::{self, Audit};
use crate::model::problem::Problem;
use crate::model::settings::{self, Gate};
use crate::model::text;
use crate::model::units::ContentId;

/// Restores the files that the call deleted, and an emptied prompt. Returns notices for the user.
pub fn restore_deleted(
    project: &Project,
    store: &Store,
    call: &Call,
) -> Result<Vec<String>, Problem> {
    project.require_folder()?;
    let mut notices = Vec::new();
    for (index, (name, copy)) in call.saved_files.iter().enumerate() {
        let Some(before) = copy.as_ref().and_then(|copy| store.copies().get(copy)) else {
            continue;
        };
        let (path, is_prompt) = (project.root.join(name), index == 0 && !call.promptless);
        let prompt = if is_prompt { files::read_up_to(&path, 8).ok().flatten() } else { None };
        let is_emptied = prompt.as_ref().is_some_and(|bytes| text::decode(bytes).trim().is_empty());
        if is_emptied || project.find(name).is_none() {
            files::restore(&path, &before, call.modes.get(name).copied())?;
            let what = if is_emptied { "emptied" } else { "deleted" };
            notices
                .push(format!("{name} was {what} during the agent's call, and has been restored"));
        } else if prompt.is_some_and(|bytes| bytes != before) {
            notices.push(format!(
                "{name} was changed during the agent's call. If that was not you, see `ralph diff`"
            ));
        }
    }
    Ok(notices)
}

/// Returns the events that keep in force the settings that the call loosened, and the gates that
/// it removed.
pub fn hold_loosened(
    project: &Project,
    store: &Store,
    overrides: &Overrides,
    held_gates: &[Gate],
    call: &Call,
) -> Result<Vec<Event>, Problem> {
    let config = Config::load(project, overrides)?;
    let before = config.with_files(|(name, now)| {
        match call.saved_files.iter().find(|file| file.0 == *name) {
            Some((_, copy)) => copy.as_ref().and_then(|copy| store.copies().get(copy)),
            None => now.clone(),
        }
    });
    Ok(hold_changes(project, &before, &config, &call.gates, held_gates))
}

/// As [`hold_loosened`], for any two versions of the settings. `gates` are those of the earlier files.
pub fn hold_changes(
    project: &Project,
    before: &Config,
    now: &Config,
    gates: &[Gate],
    held_gates: &[Gate],
) -> Vec<Event> {
    let settings = settings::loosened(&before.in_files(), &now.in_files());
    let remaining = gates_in_files(project, now, gates);
    let mut gates = gates.to_vec();
    gates.retain(|gate| !remaining.contains(gate) && !held_gates.contains(gate));
    let notices = settings.iter().map(|held| setting_notice(&held.key, &held.was));
    let mut events: Vec<_> =
        notices.chain(gates.iter().map(gate_notice)).map(Event::Notice).collect();
    if !events.is_empty() {
        events.insert(0, Event::Held { settings, gates });
    }
    events
}

/// Returns those of `gates` that come from a file. A gate from a flag is out of the agent's reach.
pub fn gates_in_files(project: &Project, config: &Config, gates: &[Gate]) -> Vec<Gate> {
    let set = config.in_files().settings().gates;
    let were_found = set.is_none();
    let in_files = set.unwrap_or_else(|| stack::find(&project.root).gates);
    // A project that moves from npm to pnpm still has its tests, so a found gate may match by name.
    let matches = |gate: &Gate, other: &Gate| {
        other.run == gate.run || (were_found && other.name == gate.name)
    };
    gates.iter().filter(|gate| in_files.iter().any(|other| matches(gate, other))).cloned().collect()
}

#[derive(Default)]
pub struct AuditResult {
    /// The stories that the agent flagged as done. In the plan they are open again.
    pub flagged: Vec<TaskRef>,
    pub notices: Vec<String>,
}

/// Takes back what the agent may not do to a plan of stories, whose earlier version is `copy` in
/// `store`. A rejected version goes to `main_store`. Does nothing to a checklist.
pub fn audit_stories(
    project: &Project,
    store: &Store,
    main_store: &Store,
    lane: &LaneState,
    copy: Option<&ContentId>,
) -> Result<AuditResult, Problem> {
    let Some(before) = store.stored_stories(copy) else { return Ok(AuditResult::default()) };
    let (name, mut notices) = (before.name(), Vec::new());
    let Audit { files, flagged, rejected } =
        stories::audit(&before, project.plan_files(name, &before.1).ok().as_ref());
    if let Some(why) = &rejected {
        let mut notice = format!(
            "{name} was changed during the loop ({why}), and has been restored. If that was you, \
             use `ralph pause` first"
        );
        for path in
            before.0.iter().map(|(name, _)| project.root.join(name)).filter(|path| path.is_file())
        {
            notice += &format!("; your version is {}", main_store.save_rejected(&path)?.display());
        }
        notices.push(notice);
    }
    let assigned = lane.assignment().map_or(&[][..], |assignment| &assignment.tasks);
    let others =
        text::list(flagged.iter().filter(|task| !assigned.contains(task)).map(|task| &task.id), 5);
    if !others.is_empty() {
        notices.push(format!(
            "{others} was flagged as done during another story's loop, and is open again. If that \
             was you, use `ralph pause` first"
        ));
    }
    project.write_plan(&files)?;
    // The agent may have put a new file, with other permissions, in the plan's place.
    for (name, _) in &files.0 {
        if let Some(&mode) = lane.active_call().and_then(|active| active.call.modes.get(name))
            && rejected.is_some()
        {
            let path = project.root.join(name);
            platform::set_file_mode(&path, mode).to("set the mode of", &path)?;
        }
    }
    Ok(AuditResult { flagged, notices })
}

pub fn gate_notice(gate: &Gate) -> String {
    let command = &gate.run;
    format!(
        "the gate `{command}` was removed during an agent call. It stays in force until you start with --new"
    )
}

pub fn setting_notice(key: &str, held: &Value) -> String {
    let held = text::one_line(&held.to_string(), 80);
    format!(
        "{key} was loosened during an agent call. It stays at {held} until you change it yourself \
         or start with --new"
    )
}
