//! After a call: follows a checklist that the agent has moved, and holds the gates that it took out.

use super::call_guard;
use super::workspace::Workspace;
use crate::engine::{Call, Event};
use crate::host::store::task_ids::TaskIdFile;
use crate::model::plan::{self, Plan};
use crate::model::problem::Problem;
use crate::model::units::ContentId;

/// How many of a call's new files are read in the search for the plan.
const MAX_CANDIDATES: usize = 200;

/// If the checklist is gone, and a file that is new in this call has most of its tasks, makes that the plan.
pub fn follow_move(ws: &mut Workspace, call: &Call) -> Result<(), Problem> {
    let start = &ws.context.start;
    let is_gone = |name: &String| !start.stories && ws.project.find(name).is_none();
    let Some(from) = start.plan_file.clone().filter(is_gone) else { return Ok(()) };
    let (before, reading) = (ws.saved_plan(ws.known().plan().copy.as_ref()), start.plan_reading());
    ws.project.require_folder()?;
    let tree = ws.snapshots.take()?;
    let changes = ws.snapshots.changes(&call.tree, &tree).unwrap_or_default().into_iter();
    let ending = from.rsplit('.').next().unwrap_or_default();
    let new_files =
        changes.filter(|it| it.old.is_none() && it.path.ends_with(ending)).map(|it| it.path);
    let tasks_kept = |name: String| {
        let plan = Plan::from_files(&ws.project.plan_files(&name, &reading).ok()?, false).ok()?;
        let kept = plan::successors(&before.tasks, &plan.tasks).into_iter().flatten().count();
        (2 * kept > before.tasks.len() && plan.metadata.is_none()).then_some((kept, name))
    };
    let is_a_file = |name: &String| !ws.project.root.join(name).is_symlink();
    let Some((_, to)) =
        new_files.filter(is_a_file).take(MAX_CANDIDATES).filter_map(tasks_kept).max()
    else {
        return Ok(());
    };
    TaskIdFile::of(&ws.store, &from).copy_to(&TaskIdFile::of(&ws.store, &to))?;
    if let Some(sandbox) = &ws.setup.scope.sandbox {
        sandbox.watch_for_link(&to);
    }
    ws.record(Event::PlanMoved(to.clone()))?;
    ws.context.start.move_plan(&to);
    ws.context.start.pin_plan(&mut ws.settings);
    Ok(())
}

/// Keeps in force the validation commands that the plan had before the call. `copy` is the plan now.
pub fn hold_removed_gates(ws: &mut Workspace, copy: Option<&ContentId>) -> Result<(), Problem> {
    let earlier = ws.known().plan().copy.as_ref();
    if ws.context.start.stories || ws.context.start.gates.is_empty() || earlier == copy {
        return Ok(());
    }
    let mut gates = ws.saved_plan(earlier).extras.gates;
    if !gates.is_empty() {
        let remaining = ws.saved_plan(copy).extras.gates;
        gates.retain(|gate| !remaining.contains(gate) && !ws.context.held_gates.contains(gate));
    }
    gates.iter().for_each(|gate| ws.notice(call_guard::gate_notice(gate)));
    if gates.is_empty() { Ok(()) } else { ws.record(Event::Held { settings: Vec::new(), gates }) }
}
