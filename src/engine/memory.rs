//! What every later prompt is told. It is handed on to the next run, so this is a stored format.

use getset::Getters;
use serde::{Deserialize, Serialize};

use super::Event;

/// The oldest learnings are forgotten beyond this size.
const MAX_LEARNINGS_BYTES: usize = 12_000;

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, Getters)]
#[serde(default)]
#[getset(get = "pub")]
pub struct Memory {
    /// What the user said with `ralph say --keep`.
    notes: Vec<String>,
    /// What the agent has learned, oldest first. A plan of stories keeps this in `progress.txt`.
    learnings: Vec<String>,
}

impl Memory {
    pub(super) fn without_learnings(&self) -> Self {
        Self { notes: self.notes.clone(), learnings: Vec::new() }
    }

    pub(super) fn apply(&mut self, event: &Event, has_stories: bool) {
        match event {
            Event::NoteKept(note) if !self.notes.contains(note) => self.notes.push(note.clone()),
            Event::NoteRemoved(note) => self.notes.retain(|kept| kept != note),
            Event::Evaluated(result) if !has_stories => {
                result.learnings.iter().for_each(|learning| self.learn(learning));
            }
            _ => {}
        }
    }

    /// A learning that is repeated becomes the newest, and so is kept the longest.
    fn learn(&mut self, learning: &str) {
        self.learnings.retain(|known| known != learning);
        self.learnings.push(learning.to_owned());
        while self.learnings.iter().map(String::len).sum::<usize>() > MAX_LEARNINGS_BYTES {
            self.learnings.remove(0);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_oldest_learnings_go_first_unless_they_are_repeated() {
        let mut memory = Memory::default();
        for number in 0..100 {
            memory.learn("Use TZ=UTC");
            memory.learn(&format!("{number:0500}"));
        }
        assert_eq!(memory.learnings.len(), 24);
        assert_eq!(memory.learnings[22], "Use TZ=UTC");
        assert!(memory.learnings[0].ends_with("077"));
    }
}
