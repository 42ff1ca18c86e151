//! Reads a workspace as the user has left it, between calls.

use std::time::Duration;

use super::ownership::{self, Period};
use super::workspace::Workspace;
use super::{copies, head, measure, protection, task_gates};
use crate::engine::{Event, Phase, PlanView};
use crate::host::project::{Input, Inputs};
use crate::host::store::task_ids::TaskIdFile;
use crate::model::plan::merge::Editor;
use crate::model::plan::{self, Plan};
use crate::model::problem::Problem;
use crate::model::units::ContentId;
use crate::run::job::IdlePeriod;

/// The first job of a start, which accounts for what has happened in the checkout since the last.
pub fn recover(ws: &mut Workspace, was_killed_in_checks: bool) -> Result<(), Problem> {
    survey_ignored(ws)?;
    ws.cache.plan = ws.project.plan(&ws.settings)?.1;
    ws.snapshots.remove_scratch();
    let mut own_files = ws.setup.own_files.clone();
    own_files.retain(|name| ws.project.contains(name));
    ws.snapshots.prepare(&own_files)?;
    if matches!(ws.lane.phase(), Phase::Calling(_)) {
        head::assume_history(ws)
    } else if was_killed_in_checks && ws.known().tree().is_some() {
        head::repair(ws)?;
        // The user may have changed a test since the kill.
        let changes = ownership::attribute_changes(ws, Period::Checks)?;
        ownership::record_users_files(ws, &changes)?;
        head::record_agents_move(ws)
    } else {
        head::observe_start(ws)
    }
}

/// Reads the prompt and the plan, and records what the user has changed. Returns the prompt's id.
pub async fn observe(ws: &mut Workspace, after: Option<IdlePeriod>) -> Result<ContentId, Problem> {
    ws.project.require_folder()?;
    if after == Some(IdlePeriod::Pause) {
        survey_ignored(ws)?;
    }
    head::keep_to_the_branch(ws)?;
    let editor = if after == Some(IdlePeriod::Pause) { Editor::User } else { Editor::Anyone };
    let mut inputs = read_inputs(ws, editor);
    if inputs.is_err() {
        // An editor may be half-way through saving.
        tokio::time::sleep(Duration::from_millis(500)).await;
        inputs = read_inputs(ws, editor);
    }
    let mut inputs = inputs?;
    if let (Some(file), None) = (&inputs.plan_file, &ws.worktree) {
        TaskIdFile::of(&ws.store, &file.document.name).apply_and_save(&mut inputs.plan)?;
    }
    if after.is_some() || !ws.cache.snapshot_is_current {
        rescan(ws)?;
    }
    let prompt = inputs.prompt_id();
    if !ws.settings.hats.is_empty() && ws.lane.hats().worked_on_another_prompt(&prompt) {
        ws.record(Event::HatsBeginAgain)?;
    }
    record_plan(ws, inputs.plan_file.as_ref(), &inputs.plan)?;
    ws.cache.inputs = Some(inputs);
    Ok(prompt)
}

/// Ends the protection of the plan and the settings. It also looks at the user's checkout once
/// more, so that what is changed there afterwards is known to be the user's.
pub fn close(ws: &mut Workspace) -> Result<(), Problem> {
    protection::unprotect(ws)?;
    if ws.lane.active_call().is_none() { copies::merge_in(ws, Editor::Anyone) } else { Ok(()) }
}

/// For a job between starts: takes all that has changed since Ralph last looked as the user's.
pub fn account_for_user(ws: &mut Workspace) -> Result<(), Problem> {
    recover(ws, false)?;
    rescan(ws)?;
    let (file, mut plan) = ws.project.plan(&ws.settings)?;
    if let Some(file) = &file {
        TaskIdFile::of(&ws.store, &file.document.name).apply_and_save(&mut plan)?;
    }
    record_plan(ws, file.as_ref(), &plan)
}

fn record_plan(ws: &mut Workspace, file: Option<&Input>, plan: &Plan) -> Result<(), Problem> {
    let copy = file.map(|file| ws.store.copies().put(&file.copy(), true)).transpose()?;
    if ws.worktree.is_none() {
        task_gates::observe(ws, plan)?;
    }
    let known = ws.known().plan();
    let mut dropped = Vec::new();
    if !known.dropped.is_empty() {
        dropped = plan::still_missing(&known.dropped, plan, &ws.saved_plan(known.copy.as_ref()));
    }
    let view = PlanView::of(plan, copy, dropped);
    if view != *known {
        ws.record(Event::PlanSeen(view))?;
    }
    ws.cache.plan = plan.clone();
    Ok(())
}

/// Takes a snapshot, and records its changes as made while no agent and no gate was at work.
pub fn rescan(ws: &mut Workspace) -> Result<(), Problem> {
    ws.cache.snapshot_is_current = true;
    ownership::attribute_changes(ws, Period::Outside)?;
    measure::record_tree(ws, None)
}

fn survey_ignored(ws: &mut Workspace) -> Result<(), Problem> {
    let Some(repository) = ws.checkout() else { return Ok(()) };
    ws.ignored.survey(&repository, &ws.store)?;
    if let Some(sandbox) = &ws.setup.scope.sandbox {
        sandbox.hide_secrets(ws.ignored.secrets.iter().map(|name| ws.project.root.join(name)));
    }
    Ok(())
}

/// Reads the prompt and the plan, once any change that workers made to the plan is taken back.
fn read_inputs(ws: &mut Workspace, editor: Editor) -> Result<Inputs, Problem> {
    if !ws.context.workers_are_busy {
        protection::unprotect(ws)?;
    }
    protection::restore(ws)?;
    copies::merge_in(ws, editor)?;
    for _ in 0..20 {
        let inputs = ws.project.inputs(&ws.settings);
        if !protection::restore(ws)? {
            return inputs;
        }
    }
    let cause = "the plan or the settings keep changing while workers run";
    Err(Problem::setup(cause, "Find what writes to them"))
}
