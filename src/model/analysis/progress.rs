//! Decides which changes to the tree are the agent's work, and whether the result is new.
//!
//! A fingerprint is the XOR of a hash of every counted (path, version) pair. It is kept up from the
//! changes alone, and returns to an earlier value exactly when the counted contents do.

use std::collections::{BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::test_files::is_test_path;
use crate::model::text;
use crate::model::units::ContentId;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Version {
    pub id: ContentId,
    pub mode: u32,
}

/// One file that differs between two snapshots. Paths use `/`, and start at the project.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub path: String,
    pub old: Option<Version>,
    pub new: Option<Version>,
    /// Lines added and removed; `None` for a file that is not text.
    pub lines: Option<(u64, u64)>,
}

impl Change {
    /// Whether the path is now a repository inside the project.
    pub fn is_a_repository(&self) -> bool {
        self.new.as_ref().is_some_and(|version| version.mode == 0o160000)
    }

    pub fn reversed(&self) -> Self {
        let lines = self.lines.map(|(added, removed)| (removed, added));
        Self { path: self.path.clone(), old: self.new.clone(), new: self.old.clone(), lines }
    }
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Fingerprint(u64);

impl Fingerprint {
    pub fn after<'a>(self, changes: impl IntoIterator<Item = &'a Change>) -> Self {
        changes.into_iter().fold(self, |fingerprint, change| {
            let versions = change.old.iter().chain(&change.new);
            versions.fold(fingerprint, |fingerprint, v| {
                fingerprint.mixed_with(&format!("{}\0{}\0{}", change.path, v.id.0, v.mode))
            })
        })
    }

    pub fn mixed_with(self, text: &str) -> Self {
        Self(self.0 ^ u64::from_str_radix(&ContentId::of(text.as_bytes()).0[..16], 16).unwrap_or(0))
    }
}

/// The changes of one call, and of the gates after it, with Ralph's and the plan's files left out.
pub struct Changes<'a> {
    pub by_agent: &'a [Change],
    /// `None` when no gate ran.
    pub by_gates: Option<&'a [Change]>,
    /// Paths where a gate wrote over what the agent had added, or that the gates change every time.
    pub overwritten: &'a BTreeSet<String>,
    pub gates_are_green: bool,
}

/// The agent's work in one call, as measured.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Work {
    pub progress: bool,
    pub files: usize,
    pub added: u64,
    pub removed: u64,
    pub binary_files: usize,
    pub only_tests: bool,
    #[serde(rename = "left")]
    pub after_agent: Fingerprint,
    #[serde(rename = "settled")]
    pub after_gates: Fingerprint,
    pub new_gate_outputs: Vec<String>,
}

/// Measures the changes from the tree `from`. The caller must still rule out a tree seen earlier.
pub fn measure(changes: &Changes, from: Fingerprint, gate_outputs: &HashSet<String>) -> Work {
    let by_gates = changes.by_gates.unwrap_or_default();
    let gates_touched: HashSet<_> = by_gates.iter().map(|change| &change.path).collect();
    // A generated file counts as the agent's again if the agent changed it and the gates did not.
    let is_generated = |path: &String| {
        let rewritten = changes.by_gates.is_none() || gates_touched.contains(path);
        changes.overwritten.contains(path) || (gate_outputs.contains(path) && rewritten)
    };
    let counted: Vec<_> =
        changes.by_agent.iter().filter(|change| !is_generated(&change.path)).collect();
    let counted_paths: HashSet<_> = counted.iter().map(|change| &change.path).collect();
    let after_agent = from.after(counted.iter().copied());
    let is_output =
        |change: &&Change| change.old.is_none() || changes.overwritten.contains(&change.path);
    let outputs = by_gates.iter().filter(is_output);
    // What a formatter makes of the agent's work is still that work. A change to another file is
    // no progress, but it does make a different tree. Red gates are not run again, so it is not
    // known whether they generate that file. Counting it would make every tree look new.
    let makes_another_tree = |change: &&Change| {
        counted_paths.contains(&change.path)
            || (changes.gates_are_green
                && !is_output(change)
                && !gate_outputs.contains(&change.path))
    };
    let after_gates = after_agent.after(by_gates.iter().filter(makes_another_tree));
    let lines = || counted.iter().filter_map(|change| change.lines);
    Work {
        progress: after_agent != from && after_gates != from,
        files: counted.len(),
        added: lines().map(|(added, _)| added).sum(),
        removed: lines().map(|(_, removed)| removed).sum(),
        binary_files: counted.len() - lines().count(),
        only_tests: !counted.is_empty() && counted.iter().all(|change| is_test_path(&change.path)),
        after_agent,
        after_gates,
        new_gate_outputs: outputs
            .map(|change| change.path.clone())
            .filter(|path| !gate_outputs.contains(path))
            .collect(),
    }
}

/// Whether a gate replaced what the agent wrote, as with a generated report. A formatter does not.
pub fn overwrites(before: &str, by_agent: &str, by_gate: &str) -> bool {
    let [before, by_agent, by_gate] = [before, by_agent, by_gate]
        .map(|version| text::words(version).into_iter().collect::<HashSet<_>>());
    let (added, added_by_gate): (Vec<_>, Vec<_>) =
        (by_agent.difference(&before).collect(), by_gate.difference(&by_agent).collect());
    added.iter().any(|word| !by_gate.contains(*word)) && !added_by_gate.is_empty() && {
        let kept = added.iter().filter(|word| by_gate.contains(**word)).count();
        // A generated report keeps its text, and changes only its numbers.
        kept * 2 <= added.len()
            || added_by_gate.iter().all(|word| word.contains(|c: char| c.is_ascii_digit()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn edit(path: &str, old: &str, new: &str) -> Change {
        let version =
            |id: &str| (!id.is_empty()).then(|| Version { id: ContentId(id.to_owned()), mode: 0 });
        Change { path: path.to_owned(), old: version(old), new: version(new), lines: Some((1, 1)) }
    }

    #[derive(Default)]
    struct Tree {
        fingerprint: Fingerprint,
        seen: HashSet<Fingerprint>,
        outputs: HashSet<String>,
    }

    impl Tree {
        fn progress(&mut self, by_agent: &[Change], by_gates: &[Change]) -> bool {
            let (by_gates, overwritten) = (Some(by_gates), &BTreeSet::new());
            let changes = Changes { by_agent, by_gates, overwritten, gates_are_green: false };
            let work = measure(&changes, self.fingerprint, &self.outputs);
            let is_new =
                !self.seen.contains(&work.after_agent) && !self.seen.contains(&work.after_gates);
            self.seen.extend([self.fingerprint, work.after_agent, work.after_gates]);
            self.fingerprint = work.after_gates;
            self.outputs.extend(work.new_gate_outputs);
            work.progress && is_new
        }
    }

    #[test]
    fn going_back_to_an_earlier_tree_is_not_progress_even_as_a_gate_writes() {
        let mut tree = Tree::default();
        assert!(tree.progress(&[edit("a", "1", "2")], &[edit("report", "p", "q")]));
        assert!(!tree.progress(&[edit("a", "2", "1")], &[edit("report", "q", "r")]));
        assert!(!tree.progress(&[], &[]));
    }

    #[test]
    fn running_the_gate_by_hand_is_not_progress() {
        let mut tree = Tree::default();
        assert!(tree.progress(&[edit("a", "1", "2")], &[edit("report", "", "p")]));
        assert!(!tree.progress(&[edit("report", "p", "q")], &[edit("report", "q", "r")]));
        assert!(tree.progress(&[edit("report", "r", "s")], &[]), "the gates no longer write it");
    }

    #[test]
    fn a_formatter_does_not_take_the_agents_work_away() {
        let mut tree = Tree::default();
        assert!(tree.progress(&[edit("a", "1", "2")], &[edit("a", "2", "2f")]));
        assert!(tree.progress(&[edit("a", "2f", "3")], &[edit("a", "3", "3f")]));
        assert!(!tree.progress(&[edit("a", "3f", "3 spaced")], &[edit("a", "3 spaced", "3f")]));
    }

    #[test]
    fn a_report_overwrites_and_a_formatter_does_not() {
        assert!(overwrites("at 100", "at 200", "at 300"));
        assert!(overwrites("", "coverage of all files at 200", "coverage of all files at 300"));
        assert!(!overwrites("fn a(){}", "fn a(){} fn b(){c()}", "fn a() {}\nfn b() {\n    c()\n}"));
        assert!(!overwrites("", "import os\nx = run(y)", "x = run(y)"));
    }
}
