//! Finds the files of a project that hold its gates' checks.

use std::collections::BTreeMap;
use std::path::Path;

use crate::host::files;
use crate::model::checks::{CheckFiles, Part};
use crate::model::settings::Gate;
use crate::model::text;

/// Returns the text of one of a project's scripts or manifests. `None` for a file that is missing,
/// large or outside the project.
pub fn read_source(root: &Path, name: &str) -> Option<String> {
    if name.starts_with(['/', '\\']) || name.starts_with("..") || name.contains(':') {
        return None;
    }
    Some(text::decode(&files::read_up_to(&root.join(name), 4).ok()??))
}

/// Returns each check file, and which part of it counts if that is not the whole. `patterns` are
/// the user's `check_files`.
pub fn list(root: &Path, gates: &[Gate], patterns: &[String]) -> BTreeMap<String, Option<String>> {
    let (read, mut found) = (|name: &str| read_source(root, name), BTreeMap::new());
    let gates: Vec<_> =
        gates.iter().map(|gate| CheckFiles::of(gate, None, patterns, &read)).collect();
    if gates.is_empty() {
        return found;
    }
    let mut walk = ignore::WalkBuilder::new(root);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    for entry in walk.build().flatten().filter(|entry| !entry.path().is_dir()) {
        let name = files::with_slashes(entry.path().strip_prefix(root).unwrap_or(entry.path()));
        let is_present =
            |part: &Part| *part == Part::Whole || part.is_in(&read(&name).unwrap_or_default());
        let mut parts =
            gates.iter().filter_map(|gate| Some(gate.classify_reading(&name, &read)?.1));
        if let Some(part) = parts.find(is_present) {
            found.insert(name, part.describe());
        }
    }
    found
}
