//! The snapshots that `ralph diff` and `ralph rollback` can reach, and the trees seen so far.

use std::collections::HashSet;

use getset::Getters;
use serde::{Deserialize, Serialize};

use crate::engine::{
    CarryOver, Event, LaneId, LaneState, Phase, Record, Release, Revert, Rollback, Save,
};
use crate::model::analysis::progress::Fingerprint;
use crate::model::units::ContentId;

const MAX_SAVES: usize = 50;

/// The snapshots around one loop.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Checkpoint {
    /// The loop's number. Workers finish their loops out of order.
    pub number: u32,
    pub before: ContentId,
    pub after: ContentId,
    pub made_progress: bool,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, Getters)]
#[getset(get = "pub")]
pub struct Checkpoints {
    /// The length of `list`, also where that is not serialised.
    #[getset(skip)]
    loops: u32,
    #[serde(skip)]
    list: Vec<Checkpoint>,
    /// The trees that each lane has had. Going back to one of them is no progress.
    #[serde(skip)]
    seen: HashSet<(LaneId, Fingerprint)>,
    /// The checkout at the beginning of the run.
    first_tree: Option<ContentId>,
    /// Oldest first.
    saves: Vec<Save>,
    /// Where a rollback that was cut off was going.
    unfinished_rollback: Option<Rollback>,
    unfinished_revert: Option<Revert>,
}

impl Checkpoints {
    pub fn loops(&self) -> u32 {
        self.loops
    }

    pub(super) fn carried(carried: &CarryOver) -> Self {
        let unfinished_rollback = carried.unfinished_rollback.clone();
        Self { saves: carried.saves.clone(), unfinished_rollback, ..Self::default() }
    }

    pub(super) fn apply(&mut self, record: &Record, lane: &LaneState) {
        match (&record.event, lane.phase()) {
            (Event::TreeSeen { tree, fingerprint, .. }, _) => {
                self.seen.insert((lane.id(), *fingerprint));
                if lane.id().is_checkout() && self.first_tree.is_none() {
                    self.first_tree = Some(tree.clone());
                }
            }
            (Event::Evaluated(result), Phase::Called(active, _)) => {
                let work = &result.work;
                self.seen.extend([(lane.id(), work.after_agent), (lane.id(), work.after_gates)]);
                if result.counts.is_some() {
                    self.loops += 1;
                    let before = lane.workspace().loop_base().as_ref().unwrap_or(&active.call.tree);
                    self.list.push(Checkpoint {
                        number: active.call.loop_number,
                        before: before.clone(),
                        after: result.tree.clone(),
                        made_progress: work.progress,
                    });
                }
            }
            // After the answer, doing the same work again is progress.
            (Event::Released { why: Release::Asked, .. }, _) => {
                self.seen.retain(|(id, _)| *id != lane.id())
            }
            (Event::Merged(_) | Event::Released { .. }, _) if !lane.id().is_checkout() => {
                self.seen.retain(|(id, _)| *id != lane.id());
            }
            (Event::RolledBack { to, saved, target }, _) => {
                // A second try saves half-restored files, which no `--undo` should bring back.
                let undone = self.unfinished_rollback.as_ref() == Some(to);
                let (tree, before) = (saved.clone(), to.clone());
                self.add_save(Save { at: record.at, tree, before, undone });
                self.unfinished_rollback = target.is_some().then(|| to.clone());
                // Doing the same work again is now progress.
                self.seen.retain(|(id, _)| !id.is_checkout());
            }
            (Event::RollbackFinished, _) => self.unfinished_rollback = None,
            (Event::RevertBegan(revert) | Event::RevertPassed(revert), _) => {
                self.unfinished_revert = Some((**revert).clone());
                if revert.has_passed {
                    self.seen.retain(|(id, _)| !id.is_checkout());
                }
            }
            (Event::RevertEnded, _) => self.unfinished_revert = None,
            _ => {}
        }
    }

    fn add_save(&mut self, save: Save) {
        if let Rollback::Save(tree) = &save.before
            && let Some(restored) =
                self.saves.iter_mut().rfind(|old| old.tree == *tree && !old.undone)
        {
            restored.undone = true;
        }
        self.saves.push(save);
        self.saves.drain(..self.saves.len().saturating_sub(MAX_SAVES));
    }
}
