//! What is known of the workers' stories that wait to be merged. `BatchEnd` is a stored format.

use std::collections::{BTreeMap, BTreeSet};

use serde::{Deserialize, Serialize};

use super::{Event, GateRun, LaneId, LaneState, Phase, Record, Stage};
use crate::model::units::Timestamp;

/// What became of several workers' stories that were merged together, on top of the commit `base`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum BatchEnd {
    /// Each story has its commit, in this order, and the gates are green on the last.
    Green {
        base: String,
        commits: Vec<(LaneId, String)>,
        gates: GateRun,
    },
    Red {
        base: String,
        lanes: Vec<LaneId>,
        gates: GateRun,
    },
    /// These cannot be part of a batch, as after a conflict, and are merged one at a time.
    Apart(Vec<LaneId>),
    /// The green batch cannot land, since the branch has moved or the user has skipped a story of it.
    Abandoned,
}

/// Stories that are red together on top of `base`, in the order of their batch.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Suspects {
    pub lanes: Vec<LaneId>,
    base: String,
    pub gates: GateRun,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct MergeQueue {
    passed_at: BTreeMap<LaneId, Timestamp>,
    apart: BTreeSet<LaneId>,
    suspects: Option<Suspects>,
}

impl MergeQueue {
    /// When the story that has waited longest passed its own gates.
    pub fn waiting_since(&self) -> Option<Timestamp> {
        self.passed_at.values().min().copied()
    }

    pub fn is_apart(&self, lane: LaneId) -> bool {
        self.apart.contains(&lane)
    }

    /// `tip` is the last commit of the run's branch. A red result says nothing of any other.
    pub fn suspects_on(&self, tip: &str) -> Option<&Suspects> {
        self.suspects.as_ref().filter(|suspects| suspects.base == tip)
    }

    /// `lane` is as it was before the record.
    pub(super) fn apply(&mut self, record: &Record, lane: &LaneState) {
        match &record.event {
            Event::Started(_) => *self = Self::default(),
            Event::BatchEnded(end) => match &**end {
                BatchEnd::Red { base, lanes, gates } => {
                    self.suspects = Some(Suspects {
                        lanes: lanes.clone(),
                        base: base.clone(),
                        gates: gates.clone(),
                    });
                }
                BatchEnd::Apart(lanes) => {
                    self.apart.extend(lanes);
                    self.suspects = None;
                }
                BatchEnd::Green { .. } | BatchEnd::Abandoned => {}
            },
            _ if lane.id().is_checkout() => {}
            Event::Evaluated(result) if result.passed.is_some() => {
                self.passed_at.insert(lane.id(), record.at);
            }
            Event::Merged(_) => {
                let rest = self.suspects.take().and_then(|suspects| suspects.after_landing(lane));
                self.leave(lane.id());
                self.suspects = rest;
            }
            Event::Released { .. } | Event::StageChanged(Stage::Working) => self.leave(lane.id()),
            Event::Rebased { conflicts, .. } if !conflicts.is_empty() => self.leave(lane.id()),
            _ => {}
        }
    }

    fn leave(&mut self, lane: LaneId) {
        self.passed_at.remove(&lane);
        self.apart.remove(&lane);
        self.suspects.take_if(|suspects| suspects.lanes.contains(&lane));
    }
}

impl Suspects {
    /// Once the first of them has landed, the others on top of it make the same red tree.
    fn after_landing(mut self, landed: &LaneState) -> Option<Self> {
        let (Phase::Landing(_, commit), Some(assignment)) = (landed.phase(), landed.assignment())
        else {
            return None;
        };
        if self.lanes.first() != Some(&landed.id()) || assignment.parent() != Some(&self.base) {
            return None;
        }
        self.lanes.remove(0);
        (!self.lanes.is_empty()).then(|| Self { base: commit.clone(), ..self })
    }
}
