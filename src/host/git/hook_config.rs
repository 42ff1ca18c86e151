//! Whether a git command can start a hook, a filter or a signing program.
//!
//! Such a command needs a guardian and a time limit. Others start directly, which is faster.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::names;
use crate::host::files;
use crate::model::text::pattern;

/// As Ralph uses them, these subcommands start no other program whatever the settings say.
const INERT: [&str; 16] = [
    "--version",
    "cat-file",
    "check-ref-format",
    "commit-tree",
    "config",
    "diff-tree",
    "for-each-ref",
    "hash-object",
    "init",
    "log",
    "ls-tree",
    "merge-base",
    "merge-file",
    "remote",
    "rev-list",
    "rev-parse",
];
/// These read files or write an index, and so can start filters and one hook, but they move no ref.
const INDEX_ONLY: [&str; 9] = [
    "add",
    "diff",
    "diff-index",
    "ls-files",
    "read-tree",
    "status",
    "update-index",
    "var",
    "write-tree",
];

pub fn is_inert(args: &[&str]) -> bool {
    args.first().is_some_and(|verb| INERT.contains(verb)) && !args.contains(&"--filters")
}

/// The hooks, filters and signing that git's settings named when they were last read.
pub struct HookConfig {
    pub hooks: PathBuf,
    /// A filter, a merge driver or a file system monitor is set up.
    has_filter: bool,
    signs: bool,
    /// The files that the settings came from, each with its size and time when it was read.
    sources: Vec<(PathBuf, Option<(u64, SystemTime)>)>,
}

impl HookConfig {
    /// `listing` is the output of `git config --list --show-origin -z`, run in `folder`.
    pub fn read(folder: &Path, listing: &str, hooks: PathBuf) -> Self {
        let filter = pattern!(
            r"^(filter\..+\.(clean|smudge|process)\n|merge\..+\.driver\n|core\.fsmonitor(\n|$)|hook\.)"
        );
        let mut sources: Vec<_> =
            std::env::home_dir().into_iter().map(|home| home.join(".gitconfig")).collect();
        let (mut has_filter, mut signs) = (false, false);
        for pair in listing.split('\0').collect::<Vec<_>>().chunks_exact(2) {
            let (origin, setting) = (pair[0], pair[1]);
            if let Some(file) = origin.strip_prefix("file:") {
                sources.push(folder.join(names::to_path(file)));
            }
            if !setting.ends_with("\nfalse") {
                has_filter |= filter.is_match(setting);
                signs |= setting.starts_with("commit.gpgsign");
            }
        }
        sources.dedup();
        let sources = sources.into_iter().map(|path| (path.clone(), stamp(&path))).collect();
        Self { hooks, has_filter, signs, sources }
    }

    /// Whether the settings files are unchanged. The agent can edit them in the middle of a run.
    pub fn is_current(&self) -> bool {
        self.sources.iter().all(|(path, was)| stamp(path) == *was)
    }

    pub fn can_be_started_by(&self, args: &[&str]) -> bool {
        if self.has_filter {
            return true;
        }
        if args.first().is_some_and(|verb| INDEX_ONLY.contains(verb)) {
            return self.hooks.join("post-index-change").exists();
        }
        let is_hook = |path: &PathBuf| path.extension().is_none_or(|ending| ending != "sample");
        self.signs || files::entries(&self.hooks).iter().any(is_hook)
    }
}

fn stamp(path: &Path) -> Option<(u64, SystemTime)> {
    let metadata = fs::metadata(path).ok()?;
    Some((metadata.len(), metadata.modified().ok()?))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_command_that_can_start_a_program_needs_a_guardian() {
        let folder = tempfile::tempdir().unwrap();
        let guarded = |setting: &str| {
            let listing = format!("file:config\0{setting}\0");
            let config = HookConfig::read(folder.path(), &listing, folder.path().to_owned());
            ["status", "commit"].map(|verb| config.can_be_started_by(&[verb]))
        };
        fs::write(folder.path().join("pre-commit.sample"), "").unwrap();
        assert_eq!(guarded("user.name\nA"), [false, false]);
        assert_eq!(guarded("commit.gpgsign\nfalse"), [false, false]);
        assert_eq!(guarded("commit.gpgsign\ntrue"), [false, true]);
        assert_eq!(guarded("filter.lfs.process\ngit-lfs filter-process"), [true, true]);
        fs::write(folder.path().join("post-merge"), "").unwrap();
        assert_eq!(guarded("user.name\nA"), [false, true]);
        assert!(is_inert(&["cat-file", "blob"]) && !is_inert(&["cat-file", "--filters"]));
    }
}
