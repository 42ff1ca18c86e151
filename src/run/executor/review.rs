//! Has a reviewing agent read the workspace's changes, and guards the finished work meanwhile and afterwards.

use super::measure;
use super::workspace::Workspace;
use crate::engine::Opinion;
use crate::model::plan::PlanFiles;
use crate::model::problem::Problem;
use crate::run::job::ReviewSpec;
use crate::run::reviewer::{self, Reviewer};

pub async fn review(ws: &mut Workspace, spec: &ReviewSpec) -> Result<Opinion, Problem> {
    let agent =
        ws.setup.agents.iter().find(|(own, _)| *own == spec.agent).map(|(_, agent)| agent.clone());
    let agent = agent.ok_or_else(|| Problem::bug("the reviewer is not among the run's agents"))?;
    let before = ws.snapshots.take()?;
    super::protection::protect(ws)?;
    let reviewer = Reviewer {
        agent,
        project: &ws.project.root,
        store: &ws.store,
        settings: &ws.settings,
        scope: &ws.setup.scope,
        timeout: ws.time_allowed(ws.settings.loop_timeout),
        cancel: ws.setup.cancel.clone(),
    };
    let mut opinion = reviewer.ask(spec).await;
    super::protection::unprotect(ws)?;
    let after = ws.snapshots.take()?;
    let changes = measure::work_changes(ws, &before, &after).unwrap_or_default();
    reviewer::void_if_changed(
        &mut opinion,
        changes.into_iter().map(|change| change.path).collect(),
    );
    Ok(opinion)
}

/// Puts back the finished plan, which a round of fixes may not change. Returns whether it did.
pub fn restore_plan(ws: &mut Workspace) -> Result<bool, Problem> {
    if ws.context.fixing.is_none() {
        return Ok(false);
    }
    let copy = ws.known().plan().copy.as_ref().and_then(|copy| ws.store.copies().get(copy));
    let (Some(name), Some(bytes)) = (ws.context.start.plan_file.clone(), copy) else {
        return Ok(false);
    };
    let mut notice =
        format!("{name} was changed during the fixes after the review, and has been restored");
    let path = ws.project.root.join(&name);
    if path.is_file() {
        notice += &format!(
            ". If that was you, your version is {}",
            ws.setup.store.save_rejected(&path)?.display()
        );
    }
    let reading = ws.context.start.plan_reading();
    let files =
        PlanFiles::unpack(&bytes).unwrap_or_else(|| PlanFiles(vec![(name, bytes)], reading));
    super::protection::write_plan(ws, &files)?;
    ws.notice(notice);
    super::observe::rescan(ws)?;
    Ok(true)
}
