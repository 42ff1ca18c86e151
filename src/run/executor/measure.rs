//! Measures the changes between snapshots: which of them are work, and whose.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::file_roles::FileRoles;
use super::gates::Checks;
use super::workspace::Workspace;
use crate::engine::Event;
use crate::model::analysis::progress::{self, Change, Changes, Work};
use crate::model::analysis::test_files::{
    LostTests, count_tests, is_test_path, may_hold_tests, runs_as_code,
};
use crate::model::problem::Problem;
use crate::model::units::ContentId;

/// How many of the files that both the agent and a gate changed are read, to tell whose they are.
const MAX_COMPARED: usize = 20;
const MAX_TEST_FILES: usize = 200;

/// Returns the changes to files that are work, or `None` if a snapshot is gone.
pub fn work_changes(ws: &mut Workspace, from: &ContentId, to: &ContentId) -> Option<Vec<Change>> {
    let mut changes = ws.snapshots.changes(from, to)?;
    if !changes.is_empty() {
        let roles = FileRoles::of(ws);
        changes.retain(|change| roles.is_work(&change.path));
    }
    Some(changes)
}

/// Records the latest snapshot as the workspace's tree. `checks` are the gates that led to it, if any.
pub fn record_tree(ws: &mut Workspace, checks: Option<&Checks>) -> Result<(), Problem> {
    let (tree, last, from) =
        (ws.latest_snapshot(), ws.known().tree().clone(), *ws.known().fingerprint());
    let (fingerprint, gate_outputs) = match (last, checks) {
        (Some(last), _) if last == tree => return Ok(()),
        (Some(last), Some(_)) => {
            let work = measure(ws, &[], &last, checks);
            (work.after_gates, work.new_gate_outputs)
        }
        (last, _) => match last.and_then(|last| work_changes(ws, &last, &tree)) {
            Some(mut changes) => {
                changes.retain(|change| !ws.known().gate_outputs().contains(&change.path));
                (from.after(&changes), Vec::new())
            }
            None => (from.mixed_with(&tree.0), Vec::new()),
        },
    };
    ws.record(Event::TreeSeen { tree, fingerprint, gate_outputs, edited: Vec::new() })
}

/// Measures the agent's changes, which led to the tree `after_agent`. If `checks` have run since,
/// the files that the gates generate are left out.
pub fn measure(
    ws: &mut Workspace,
    by_agent: &[Change],
    after_agent: &ContentId,
    checks: Option<&Checks>,
) -> Work {
    let latest = ws.latest_snapshot();
    let by_gates = checks.map(|_| work_changes(ws, after_agent, &latest).unwrap_or_default());
    let by_path: HashMap<_, _> =
        by_gates.iter().flatten().map(|change| (&change.path, change)).collect();
    let mut overwritten: BTreeSet<_> =
        checks.map(|checks| checks.generated.clone()).unwrap_or_default();
    let by_both = by_agent.iter().filter_map(|agents| Some((agents, *by_path.get(&agents.path)?)));
    for (agents, gates) in by_both.take(MAX_COMPARED) {
        let is_overwritten = match [&agents.old, &agents.new, &gates.new]
            .map(|version| ws.snapshots.text(version.as_ref()))
        {
            [Some(before), Some(by_agent), Some(by_gate)] => {
                progress::overwrites(&before, &by_agent, &by_gate)
            }
            // No formatter works on a file that is too large to read.
            _ => true,
        };
        if is_overwritten {
            overwritten.insert(agents.path.clone());
        }
    }
    let gates_are_green = checks.is_none_or(Checks::are_green);
    let by_gates = by_gates.as_deref();
    let changes = Changes { by_agent, by_gates, overwritten: &overwritten, gates_are_green };
    progress::measure(&changes, *ws.known().fingerprint(), ws.known().gate_outputs())
}

/// Returns the files from which the agent removed tests, other than by moving the file.
pub fn lost_tests(ws: &Workspace, by_agent: &[Change]) -> Vec<LostTests> {
    let candidates = || by_agent.iter().filter(|change| may_hold_tests(&change.path));
    let added = candidates().filter(|change| change.old.is_none() && runs_as_code(&change.path));
    let added: HashSet<_> = added.filter_map(|change| Some(&change.new.as_ref()?.id)).collect();
    let may_have_lost_tests = |change: &&Change| {
        change.old.as_ref().is_some_and(|old| change.new.is_some() || !added.contains(&old.id))
    };
    let lost = |change: &Change| {
        let count = |version| ws.snapshots.text(Some(version)).map(|source| count_tests(&source));
        let before = count(change.old.as_ref()?).unwrap_or(0);
        let after = match &change.new {
            Some(new) if before > 0 => Some(count(new).filter(|&after| after < before)?),
            None if before > 0 || is_test_path(&change.path) => None,
            _ => return None,
        };
        Some(LostTests { path: change.path.clone(), before, after })
    };
    candidates().filter(may_have_lost_tests).take(MAX_TEST_FILES).filter_map(lost).collect()
}
