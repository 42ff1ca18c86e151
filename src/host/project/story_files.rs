//! The files in a story plan's folder: `progress.txt`, `prompt.md`, `screenshots/` and `archive/`.

use std::path::PathBuf;

use super::Project;
use crate::host::files::{self, Context, FileError};
use crate::model::plan::PlanFiles;
use crate::model::text;
use crate::model::units::Timestamp;

const PROGRESS_MB: u64 = 64;

#[derive(Debug, Clone)]
pub struct StoryFiles {
    root: PathBuf,
    /// The plan's folder from the root, with a last `/` unless it is empty.
    folder: String,
}

impl Project {
    pub fn story_files(&self, plan: &str) -> StoryFiles {
        let folder = plan.rfind(['/', '\\']).map_or("", |slash| &plan[..=slash]);
        StoryFiles { root: self.root.clone(), folder: folder.to_owned() }
    }

    /// Writes the plan's files that differ from those on disk, through links and keeping modes.
    pub fn write_plan(&self, plan: &PlanFiles) -> Result<(), FileError> {
        plan.0.iter().try_for_each(|(name, bytes)| files::update(&self.root.join(name), bytes))
    }
}

impl StoryFiles {
    pub fn name(&self, file: &str) -> String {
        format!("{}{file}", self.folder)
    }

    pub fn progress_name(&self) -> String {
        self.name("progress.txt")
    }

    /// Whether the file is a note or a record of the run, and so does not count as work.
    pub fn is_record(&self, path: &str) -> bool {
        path.strip_prefix(&self.folder).is_some_and(|name| {
            matches!(name, "progress.txt" | "prompt.md")
                || text::pattern!(r"^(screenshots/|archive/\d{4}-\d\d-\d\d-)").is_match(name)
        })
    }

    /// `None` if there is no such file.
    pub fn progress(&self) -> Result<Option<Vec<u8>>, FileError> {
        files::read_up_to(&self.root.join(self.progress_name()), PROGRESS_MB)
    }

    /// The text of `progress.txt`, with secrets masked.
    pub fn progress_text(&self) -> String {
        let bytes = self.progress().ok().flatten().unwrap_or_default();
        crate::host::process::mask_secrets(&text::decode(&bytes))
    }

    pub fn set_progress(&self, bytes: Option<&[u8]>) -> Result<(), FileError> {
        let path = self.root.join(self.progress_name());
        match bytes {
            Some(bytes) => files::update(&path, bytes),
            None if path.exists() => std::fs::remove_file(&path).to("remove", &path),
            None => Ok(()),
        }
    }

    /// Appends an entry in the file's own encoding and line endings, unless its heading is there.
    pub fn add_progress(&self, heading: &str, learnings: &[String]) -> Result<(), FileError> {
        let bytes = self.progress()?.unwrap_or_default();
        let present = text::decode_exactly(&bytes);
        let bullets: String = learnings.iter().map(|learning| format!("- {learning}\n")).collect();
        let gap = match present.chars().last() {
            None => "",
            Some('\n') => "\n",
            Some(_) => "\n\n",
        };
        let entry = format!("{gap}## {heading}\n{bullets}");
        let entry = if present.contains("\r\n") { entry.replace('\n', "\r\n") } else { entry };
        if present.contains(heading) {
            return Ok(());
        }
        self.set_progress(Some(&[&bytes[..], &text::encode_like(&bytes, &entry)].concat()))
    }

    /// The last lines of `progress.txt` that are not headings, oldest first.
    pub fn latest_learnings(&self, max: usize) -> Vec<String> {
        let progress = self.progress_text();
        let mut latest: Vec<_> = progress.lines().rev().filter_map(learning).take(max).collect();
        latest.reverse();
        latest
    }

    /// The names of up to 50 screenshots that were saved at or after `since`.
    pub fn pictures(&self, since: Timestamp) -> Vec<String> {
        let walk = ignore::WalkBuilder::new(self.root.join(self.name("screenshots")))
            .standard_filters(false)
            .sort_by_file_name(Ord::cmp)
            .build();
        let is_new = |entry: &ignore::DirEntry| {
            let saved =
                entry.metadata().ok().filter(|metadata| metadata.is_file())?.modified().ok()?;
            Some(saved.duration_since(std::time::UNIX_EPOCH).ok()?.as_millis() as i64 >= since.0)
        };
        let name = |entry: ignore::DirEntry| {
            let path = entry.path().strip_prefix(&self.root).unwrap_or(entry.path());
            path.to_string_lossy().replace('\\', "/")
        };
        walk.flatten().filter(|entry| is_new(entry) == Some(true)).map(name).take(50).collect()
    }

    /// Writes the files into a new folder of `archive/`, and returns the folder's name.
    pub fn archive(
        &self,
        label: &str,
        contents: &[(String, Vec<u8>)],
    ) -> Result<String, FileError> {
        let mut names = (1..).map(|attempt| match attempt {
            1 => self.name(&format!("archive/{label}")),
            _ => self.name(&format!("archive/{label}-{attempt}")),
        });
        let folder = names.find(|name| !self.root.join(name).exists()).unwrap_or_default();
        for (name, bytes) in contents {
            let name = files::name_of(name.as_ref());
            files::write_durably(&self.root.join(&folder).join(name), bytes)?;
        }
        Ok(folder)
    }
}

/// Returns a line of `progress.txt` without its bullet, or `None` for a heading or a rule.
pub fn learning(line: &str) -> Option<String> {
    let line = line.trim().trim_start_matches(['-', '*', '=', ' ']);
    (!line.is_empty() && !line.starts_with('#')).then(|| text::one_line(line, 500))
}
