//! Finds and reads the files in which a gate's runners report their tests.

use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use crate::host::files::{self, Context, FileError};
use crate::model::checks::{Report, TestResults, read_jest_json, read_junit};
use crate::model::text;

const MAX_REPORT_MB: u64 = 256;

/// The reports of one run of a gate. What an earlier run wrote is never read, since a runner that
/// exits early would be judged by it.
pub struct TestReports<'a> {
    root: &'a Path,
    reports: &'a [Report],
    /// The files that were there before the run, with the time of each.
    earlier: HashMap<PathBuf, Option<SystemTime>>,
}

impl<'a> TestReports<'a> {
    /// Empties `scratch`, and removes the earlier reports that git ignores. Otherwise a build tool
    /// such as Gradle would find its tests up to date, and not write them again.
    pub fn prepare(
        root: &'a Path,
        scratch: &Path,
        reports: &'a [Report],
        ignored_among: impl Fn(&[String]) -> Vec<String>,
    ) -> Result<Self, FileError> {
        let mut earlier = HashMap::new();
        if !reports.is_empty() {
            // Usually there is such a folder. If it cannot be removed, it cannot be written to either.
            let _ = std::fs::remove_dir_all(scratch);
            std::fs::create_dir_all(scratch).to("create", scratch)?;
        }
        for report in reports {
            let Report::Junit(name) = report else { continue };
            let paths = junit_files(root, name).into_iter().filter(|path| junit_in(path).is_some());
            earlier.extend(paths.map(|path| (path.clone(), modified(&path))));
        }
        let inside = earlier.keys().filter_map(|path| path.strip_prefix(root).ok());
        for name in ignored_among(&Vec::from_iter(inside.map(files::with_slashes))) {
            std::fs::remove_file(root.join(&name)).to("remove", &root.join(&name))?;
        }
        Ok(Self { root, reports, earlier })
    }

    /// Returns `None` if none of the reports was written.
    pub fn read(&self) -> Option<TestResults> {
        let is_new = |path: &PathBuf| self.earlier.get(path) != Some(&modified(path));
        let read_one = |report: &Report| match report {
            Report::Junit(name) => {
                let written = junit_files(self.root, name).into_iter().filter(is_new);
                written.filter_map(|path| junit_in(&path)).collect()
            }
            Report::JestJson(path) => {
                let (json, root) = (text_of(Path::new(path)), self.root.to_string_lossy());
                Vec::from_iter(json.and_then(|json| read_jest_json(&json, &root)))
            }
        };
        self.reports.iter().flat_map(read_one).reduce(|mut all, more| {
            all.extend(more);
            all
        })
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    path.metadata().ok()?.modified().ok()
}

/// `name` is a file, a folder of XML files, or a pattern with `*`.
fn junit_files(root: &Path, name: &str) -> Vec<PathBuf> {
    let (folder, pattern) = match name.find('*') {
        Some(star) => name.split_at(name[..star].rfind('/').map_or(0, |slash| slash + 1)),
        None if root.join(name).is_dir() => (name, "**/*.xml"),
        None => return vec![root.join(name)],
    };
    let (folder, mut found) = (root.join(folder), Vec::new());
    let Ok(matcher) = text::path_matcher(&[format!("/{pattern}")]) else { return found };
    let mut walk = ignore::WalkBuilder::new(&folder);
    walk.standard_filters(false).filter_entry(|entry| entry.file_name() != "node_modules");
    for path in walk.build().flatten().map(ignore::DirEntry::into_path) {
        let relative = path.strip_prefix(&folder).unwrap_or(Path::new(""));
        if matcher.matched(relative, false).is_ignore() {
            found.push(path);
        }
    }
    found
}

fn junit_in(path: &Path) -> Option<TestResults> {
    read_junit(&text_of(path)?)
}

fn text_of(path: &Path) -> Option<String> {
    Some(text::decode(&files::read_up_to(path, MAX_REPORT_MB).ok()??))
}
