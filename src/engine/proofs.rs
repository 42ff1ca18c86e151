//! The proof of each closed task. It is handed on to the next run, so this is a stored format.

use serde::{Deserialize, Serialize};

use super::checks::Proof;

/// The oldest proofs are forgotten beyond this number.
const MAX_PROOFS: usize = 5000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Proofs(Vec<Proof>);

impl Proofs {
    /// `task` is the task's key. Returns `None` if no test proves the task.
    pub fn of(&self, task: &str) -> Option<&Proof> {
        self.0.iter().find(|proof| proof.task == task)
    }

    pub(super) fn remove(&mut self, tasks: &[String]) {
        self.0.retain(|proof| !tasks.contains(&proof.task));
    }

    /// Each replaces any earlier proof of its task, also if it names no test.
    pub(super) fn add(&mut self, new: &[Proof]) {
        self.0.retain(|old| new.iter().all(|proof| proof.task != old.task));
        self.0.extend(new.iter().filter(|proof| !proof.tests.is_empty()).cloned());
        self.0.drain(..self.0.len().saturating_sub(MAX_PROOFS));
    }
}
