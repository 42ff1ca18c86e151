//! Finds and reads the files in which a gate's runners report their tests.

use std::path::{Path, PathBuf};

use crate::host::files::{self, Context, FileError};
use crate::model::checks::{Report, TestResults, read_jest_json, read_junit};
use crate::model::text;

const MAX_REPORT_MB: u64 = 256;

/// Empties `scratch`, and removes the JUnit files of an earlier run. Otherwise a runner that exits
/// early would be judged by them.
pub fn clear(root: &Path, scratch: &Path, reports: &[Report]) -> Result<(), FileError> {
    if reports.is_empty() {
        return Ok(());
    }
    // Usually there is such a folder. If it cannot be removed, it cannot be written to either.
    let _ = std::fs::remove_dir_all(scratch);
    std::fs::create_dir_all(scratch).to("create", scratch)?;
    for report in reports {
        let Report::Junit(name) = report else { continue };
        for path in junit_files(root, name).into_iter().filter(|path| junit_in(path).is_some()) {
            std::fs::remove_file(&path).to("remove", &path)?;
        }
    }
    Ok(())
}

/// Returns `None` if none of the reports was written.
pub fn read(root: &Path, reports: &[Report]) -> Option<TestResults> {
    let read_one = |report: &Report| match report {
        Report::Junit(name) => {
            junit_files(root, name).iter().filter_map(|it| junit_in(it)).collect()
        }
        Report::JestJson(path) => {
            let json = text_of(Path::new(path));
            Vec::from_iter(json.and_then(|json| read_jest_json(&json, &root.to_string_lossy())))
        }
    };
    reports.iter().flat_map(read_one).reduce(|mut all, more| {
        all.extend(more);
        all
    })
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
