//! The texts of a new project's files: built in, or the user's own from `~/.ralph/templates`.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use crate::host::files::{self, Context};
use crate::host::project::{own_files, user_folder};
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

/// The file in a project, its name among the templates, and the built-in text.
const TEMPLATES: [(&str, &str, &str); 4] = [
    ("PROMPT.md", "PROMPT.md", text::templates::PROMPT),
    ("@fix_plan.md", "fix_plan.md", text::templates::PLAN),
    ("@AGENT.md", "AGENT.md", include_str!("../../../templates/AGENT.md")),
    (".gitignore", "gitignore", include_str!("../../../templates/gitignore")),
];
/// Holds the checksum of each copy that Ralph wrote. Other Ralph tools use the folder too.
const RECORD: &str = ".written-by-ralph.json";
const MAX_MB: u64 = 4;

/// Returns the name and text of each starting file, from the user's template if there is one.
pub fn filled(project_name: &str) -> Result<Vec<(String, String)>, Problem> {
    let mut state_files = own_files::PATTERNS.to_vec();
    state_files.retain(|pattern| !pattern.contains("logs/"));
    let (folder, mut filled) = (TemplateFolder::open(), Vec::new());
    for (name, template, built_in) in TEMPLATES {
        let users = match &folder {
            Some(folder) => folder.users_text([name, template])?,
            None => None,
        };
        let text = users.as_deref().unwrap_or(built_in).replace("{{name}}", project_name);
        filled.push((name.to_owned(), text.replace("{{state_files}}", &state_files.join("\n"))));
    }
    Ok(filled)
}

pub struct TemplateFolder {
    pub path: PathBuf,
    written: BTreeMap<String, ContentId>,
}

impl TemplateFolder {
    /// Returns `None` for a user with no home folder. Without a readable record, every file counts
    /// as the user's.
    pub fn open() -> Option<Self> {
        let path = user_folder()?.join("templates");
        let record = files::read_up_to(&path.join(RECORD), 1).ok().flatten().unwrap_or_default();
        Some(Self { path, written: serde_json::from_slice(&record).unwrap_or_default() })
    }

    /// Writes the built-in templates, for the user to edit. Returns the names of those that are
    /// the user's own, and so were left as they are.
    pub fn write_copies(&mut self) -> Result<Vec<&'static str>, Problem> {
        let mut kept = Vec::new();
        for (name, template, built_in) in TEMPLATES {
            let is_users = |name: &&str| {
                self.path.join(name).symlink_metadata().is_ok() && !self.is_unchanged_copy(name)
            };
            if let Some(users) = [name, template].into_iter().find(is_users) {
                kept.push(users);
                continue;
            }
            files::update(&self.path.join(template), built_in.as_bytes())?;
            self.written.insert(template.to_owned(), ContentId::of(built_in.as_bytes()));
            let record = format!("{:#}\n", serde_json::json!(self.written));
            files::update(&self.path.join(RECORD), record.as_bytes())?;
        }
        Ok(kept)
    }

    /// Removes the copies that the user has not changed, and the folder if that leaves it empty.
    pub fn remove_copies(&self) -> Result<(), Problem> {
        let copies = TEMPLATES.map(|(_, template, _)| template);
        let copies = copies.into_iter().filter(|name| self.is_unchanged_copy(name));
        for path in copies.chain([RECORD]).map(|name| self.path.join(name)) {
            if path.exists() {
                fs::remove_file(&path).to("remove", &path)?;
            }
        }
        // These fail on a folder that still holds something.
        let _ = fs::remove_dir(&self.path);
        let _ = self.path.parent().map(fs::remove_dir);
        Ok(())
    }

    /// An unchanged copy is passed over, since this release's built-in text may be newer.
    fn users_text(&self, names: [&str; 2]) -> Result<Option<String>, Problem> {
        for name in names.into_iter().filter(|name| !self.is_unchanged_copy(name)) {
            let path = self.path.join(name);
            if let Some(bytes) = files::read_up_to(&path, MAX_MB)? {
                return text::decode_file(&path.to_string_lossy(), &bytes).map(Some);
            }
        }
        Ok(None)
    }

    fn is_unchanged_copy(&self, name: &str) -> bool {
        let bytes = files::read_up_to(&self.path.join(name), MAX_MB).ok().flatten();
        bytes.is_some_and(|bytes| self.written.get(name) == Some(&ContentId::of(&bytes)))
    }
}
