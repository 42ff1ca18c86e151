//! What Ralph last knew of a lane's files, plan and git history.

use std::collections::{BTreeSet, HashSet};

use getset::Getters;
use serde::{Deserialize, Serialize};

use crate::engine::edits::Edits;
use crate::engine::{CarryOver, Event, GitHistory, PlanView, ProtectedFile, Rollback};
use crate::model::analysis::progress::Fingerprint;
use crate::model::units::ContentId;

#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters)]
#[getset(get = "pub")]
pub struct WorkspaceState {
    plan: PlanView,
    /// The last snapshot outside a call. `None` until the run has taken one.
    tree: Option<ContentId>,
    /// Identifies `tree` without the plan, Ralph's own files and `gate_outputs`.
    fingerprint: Fingerprint,
    /// The files that gates generate, such as coverage reports.
    gate_outputs: HashSet<String>,
    /// The snapshot from before the first call since the last loop.
    loop_base: Option<ContentId>,
    edits: Edits,
    /// Only from journals of formats 1 and 2: files that the user changed since Ralph's last commit.
    legacy_user_edits: BTreeSet<String>,
    history: GitHistory,
    /// The plan and the settings as they must stay. Set while gates, hooks or workers run.
    protected: Option<Vec<ProtectedFile>>,
}

impl WorkspaceState {
    pub(super) fn carried(carried: &CarryOver) -> Self {
        let (copy, dropped) = (carried.plan.clone(), carried.dropped.clone());
        Self {
            plan: PlanView { copy, dropped, ..PlanView::default() },
            edits: carried.edits.clone(),
            legacy_user_edits: carried.stories.users_edits.clone(),
            history: carried.history.clone(),
            ..Self::default()
        }
    }

    pub(super) fn for_worker(&self) -> Self {
        Self { gate_outputs: self.gate_outputs.clone(), ..Self::default() }
    }

    /// `None` until the run has taken a snapshot.
    pub(super) fn known_fingerprint(&self) -> Option<Fingerprint> {
        self.tree.is_some().then_some(self.fingerprint)
    }

    pub(super) fn apply(&mut self, event: &Event) {
        match event {
            Event::TreeSeen { tree, fingerprint, gate_outputs, edited } => {
                self.set_tree(tree, *fingerprint, gate_outputs);
                self.legacy_user_edits.extend(edited.iter().cloned());
            }
            Event::EditsSeen(update) => self.edits.apply(update),
            Event::HistorySeen(history) => self.history = (**history).clone(),
            Event::Protected(files) => self.protected = Some(files.clone()),
            Event::Unprotected => self.protected = None,
            Event::PlanSeen(plan) => self.plan = plan.clone(),
            Event::CallBegan(call) if self.loop_base.is_none() => {
                self.loop_base = Some(call.tree.clone());
            }
            Event::CallEnded(end) => self.edits.tree = Some(end.tree.clone()),
            Event::Evaluated(result) => {
                self.set_tree(&result.tree, result.work.after_gates, &result.work.new_gate_outputs);
                self.plan = result.plan.clone();
                if result.counts.is_some() {
                    self.loop_base = None;
                }
                if result.passed.is_some() {
                    self.legacy_user_edits.clear();
                }
            }
            Event::Released { .. } => self.loop_base = None,
            Event::RolledBack { to, target, .. } => {
                // What a rollback changes is no edit of the user's. An undo brings their edits back.
                self.edits.tree = match to {
                    Rollback::Loop(_) => target.clone(),
                    Rollback::Save(_) => self.tree.clone(),
                };
                self.loop_base = None;
            }
            _ => {}
        }
    }

    fn set_tree(&mut self, tree: &ContentId, fingerprint: Fingerprint, gate_outputs: &[String]) {
        self.tree = Some(tree.clone());
        self.edits.tree = Some(tree.clone());
        self.fingerprint = fingerprint;
        self.gate_outputs.extend(gate_outputs.iter().cloned());
    }
}
