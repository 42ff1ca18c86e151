//! Has a reviewing agent read the workspace's changes, and checks that they are as they were.

use super::measure;
use super::workspace::Workspace;
use crate::engine::Opinion;
use crate::model::problem::Problem;
use crate::model::text;
use crate::run::job::ReviewSpec;
use crate::run::reviewer::Reviewer;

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
    if !changes.is_empty() {
        // The reviewer had only a copy, so these may well be the user's, and are left alone.
        let paths = text::list(changes.iter().map(|change| &change.path), 5);
        opinion.findings.clear();
        opinion.failure = Some(format!(
            "{paths} changed during the review. If that was not you, look at it before you merge"
        ));
    }
    Ok(opinion)
}
