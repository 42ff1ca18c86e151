//! Undoes what an agent did to the files that govern it.

use serde_json::Value;

use crate::engine::{Call, Event, State};
use crate::host::clock;
use crate::host::files::{self, Context};
use crate::host::platform;
use crate::host::project::{Config, Overrides, Project, stack};
use crate::host::store::Store;
use crate::model::plan::stories::{self, Audit};
use crate::model::plan::{PlanFiles, TaskRef};
use crate::model::problem::Problem;
use crate::model::settings::{self, Gate};
use crate::model::text;

pub fn require_folder(project: &Project) -> Result<(), Problem> {
    if project.root.is_dir() {
        return Ok(());
    }
    Err(Problem::refused(format!(
        "the project's folder, {}, is gone. Put it back to carry on",
        project.root.display()
    )))
}

/// Restores deleted files, and gives the facts to record about that and about loosened settings.
pub fn inspect(
    project: &Project,
    store: &Store,
    overrides: &Overrides,
    state: &State,
    call: &Call,
) -> Result<Vec<Event>, Problem> {
    require_folder(project)?;
    let mut notices = Vec::new();
    for (place, (name, copy)) in call.kept.iter().enumerate() {
        let Some(was) = copy.as_ref().and_then(|copy| store.copies().get(copy)) else { continue };
        let (path, is_prompt) = (project.root.join(name), place == 0 && !call.promptless);
        let now = is_prompt.then(|| files::read_up_to(&path, 8).ok().flatten()).flatten();
        let emptied = now.as_ref().is_some_and(|now| text::decode(now).trim().is_empty());
        if emptied || project.find(name).is_none() {
            files::restore(&path, &was, call.modes.get(name).copied())?;
            notices.push(format!(
                "{name} was {} during the agent's call, and has been restored",
                if emptied { "emptied" } else { "deleted" }
            ));
        } else if now.is_some_and(|now| now != was) {
            notices.push(format!(
                "{name} was changed during the agent's call. If that was not you, see `ralph diff`"
            ));
        }
    }

    let config = Config::load(project, overrides)?;
    let earlier =
        config.with_files(|(name, now)| match call.kept.iter().find(|(kept, _)| kept == name) {
            Some((_, copy)) => copy.as_ref().and_then(|copy| store.copies().get(copy)),
            None => now.clone(),
        });
    let settings = settings::loosened(&earlier.in_files(), &config.in_files());
    let remaining = configured(project, &config);
    let removed =
        |gate: &&Gate| !remaining.includes(gate) && !state.carried.held_gates.contains(gate);
    let gates: Vec<_> = call.gates.iter().filter(removed).cloned().collect();
    notices.extend(settings.iter().map(|held| setting_notice(&held.key, &held.was)));
    notices.extend(gates.iter().map(gate_notice));
    let held =
        (!settings.is_empty() || !gates.is_empty()).then_some(Event::Held { settings, gates });
    Ok(held.into_iter().chain(notices.into_iter().map(Event::Notice)).collect())
}

/// Takes back what the agent may not do to a plan of stories. Gives the stories that it flagged as
/// done, and the notices for the user.
pub fn audit_plan(
    project: &Project,
    store: &Store,
    state: &State,
    was: &PlanFiles,
) -> Result<(Vec<TaskRef>, Vec<String>), Problem> {
    let (name, now) = (was.name(), project.plan_files(was.name()).ok());
    let Audit { files, flagged, rejected } = stories::audit(was, now.as_ref());
    let mut notices = Vec::new();
    let was_rejected = rejected.is_some();
    if let Some(why) = rejected {
        // The edits may as well be the user's, made in the middle of a call.
        let folder = store
            .home
            .project(state.project.as_ref())
            .path("rejected")
            .join(clock::now().0.to_string());
        for (name, _) in &was.0 {
            if let Ok(bytes) = std::fs::read(project.root.join(name)) {
                files::write_atomic(&folder.join(files::name_of(name.as_ref())), &bytes)?;
            }
        }
        notices.push(format!(
            "{name} was changed during the loop ({why}), and has been restored. If that was you, \
             use `ralph pause` first; your version is in {}",
            folder.display()
        ));
    }
    let assigned = state.assignment().map_or(&[][..], |assignment| &assignment.tasks);
    let others =
        text::list(flagged.iter().filter(|task| !assigned.contains(task)).map(|task| &task.id), 5);
    notices.extend((!others.is_empty()).then(|| format!(
        "{others} was flagged as done during another story's loop, and is open again. If that was \
         you, use `ralph pause` first")));
    project.write_plan(&files)?;
    if was_rejected {
        // The agent may have put a new file in the plan's place.
        let modes = state.pending.iter().flat_map(|pending| &pending.call.modes);
        for (name, &mode) in modes.filter(|(name, _)| files.0.iter().any(|file| file.0 == **name)) {
            let path = project.root.join(name);
            platform::set_file_mode(&path, mode).to("set the mode of", &path)?;
        }
    }
    Ok((flagged, notices))
}

/// Those of the gates in force that stand in a file. One from a flag is out of the agent's reach.
pub fn removable(project: &Project, config: &Config, in_force: &[Gate]) -> Vec<Gate> {
    let configured = configured(project, config);
    in_force.iter().filter(|gate| configured.includes(gate)).cloned().collect()
}

pub fn gate_notice(gate: &Gate) -> String {
    format!(
        "the gate `{}` was removed during an agent call. It stays in force until you start with \
         --new",
        gate.run
    )
}

pub fn setting_notice(key: &str, was: &Value) -> String {
    let was = text::one_line(&was.to_string(), 80);
    format!(
        "{key} was loosened during an agent call. It stays at {was} until you change it yourself \
         or start with --new"
    )
}

enum Configured {
    Set(Vec<Gate>),
    Found(Vec<Gate>),
}

impl Configured {
    fn includes(&self, gate: &Gate) -> bool {
        match self {
            Self::Set(gates) => gates.iter().any(|set| set.run == gate.run),
            // A project that moves from npm to pnpm still has its tests.
            Self::Found(gates) => {
                gates.iter().any(|found| found.run == gate.run || found.name == gate.name)
            }
        }
    }
}

fn configured(project: &Project, config: &Config) -> Configured {
    config
        .in_files()
        .settings()
        .gates
        .map_or_else(|| Configured::Found(stack::find(&project.root).gates), Configured::Set)
}
