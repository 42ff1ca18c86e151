//! Makes a new project. Nothing that exists is ever overwritten.

pub mod demo;
pub mod init;

use std::path::{Path, PathBuf};

use crate::host::files::{self, Context};
use crate::host::git::{Git, Repository};
use crate::host::project::own_files;
use crate::host::project::{CONFIG, Config, Overrides, Project, user_folder};
use crate::model::problem::Problem;
use crate::model::text;

/// The file in a project, its name among the templates, and the built-in text.
const TEMPLATES: [(&str, &str, &str); 4] = [
    ("PROMPT.md", "PROMPT.md", text::templates::PROMPT),
    ("@fix_plan.md", "fix_plan.md", text::templates::PLAN),
    ("@AGENT.md", "AGENT.md", include_str!("../../../templates/AGENT.md")),
    (".gitignore", "gitignore", include_str!("../../../templates/gitignore")),
];
const FOLDERS: [&str; 5] = ["specs/stdlib", "src", "examples", "tests", "docs/generated"];

#[derive(Debug, Default)]
pub struct Made {
    pub created: Vec<String>,
    pub kept: Vec<String>,
    /// What became of `git init` and the first commit.
    pub git: String,
}

/// The whole tree, with the `own` files in place of their templates. A failure takes it all back.
pub fn setup_with(folder: &Path, own: Vec<(String, String)>) -> Result<Made, Problem> {
    in_folder(folder, |project| fill(project, own))
}

/// Only these files and a `.gitignore`, committed also in a repository that was there.
pub fn with_stories(folder: &Path, mut own: Vec<(String, String)>) -> Result<Made, Problem> {
    in_folder(folder, |project| {
        own.extend(templates(&files::name_of(&project.root))?.pop());
        let mut made = add(project, own)?;
        made.git = match Repository::find(&project.root) {
            Some(repository) => commit(&repository.git, &made.created, "Add the stories")
                .map_or_else(|note| note, |()| "They are committed.".to_owned()),
            None => begin_history(&project.root, &made.created),
        };
        Ok(made)
    })
}

fn in_folder(
    folder: &Path,
    fill: impl FnOnce(&Project) -> Result<Made, Problem>,
) -> Result<Made, Problem> {
    if folder.exists() && !folder.is_dir() {
        return Err(std::io::Error::other("a file has that name. Choose another"))
            .to("make the folder", folder)?;
    }
    let new_folders = missing_folders(folder);
    let made = std::fs::create_dir_all(folder)
        .to("create", folder)
        .and_then(|()| Project::at(folder))
        .map_err(Problem::from)
        .and_then(|project| fill(&project));
    if made.is_err() {
        remove_empty_folders(new_folders);
    }
    made
}

/// The folder and those above it, as far as they do not exist.
fn missing_folders(folder: &Path) -> Vec<PathBuf> {
    folder.ancestors().take_while(|above| !above.exists()).map(Path::to_owned).collect()
}

/// A folder that holds anything stays, since what it holds is not ours.
fn remove_empty_folders(mut folders: Vec<PathBuf>) {
    // Sorted, each folder comes before those inside it.
    folders.sort();
    for folder in folders.iter().rev() {
        let _ = std::fs::remove_dir(folder);
    }
}

fn fill(project: &Project, mut wanted: Vec<(String, String)>) -> Result<Made, Problem> {
    let mut usual = templates(&files::name_of(&project.root))?;
    usual.retain(|(name, _)| wanted.iter().all(|(own, _)| own != name));
    wanted.extend(usual);
    wanted.extend(
        Config::load(project, &Overrides::default())?
            .first_file()
            .map(|text| (CONFIG.to_owned(), text)),
    );
    // Git keeps no empty folder.
    let empty = FOLDERS.iter().filter(|name| files::entries(&project.root.join(name)).is_empty());
    wanted.extend(empty.map(|name| (format!("{name}/.gitkeep"), String::new())));
    let mut made = add(project, wanted)?;
    let _ = std::fs::create_dir(project.root.join("logs"));
    made.git = begin_history(&project.root, &made.created);
    Ok(made)
}

/// Each of a project's own files, from the user's template if there is one.
pub fn templates(project_name: &str) -> Result<Vec<(String, String)>, Problem> {
    let mut filled = Vec::new();
    for (name, template, built_in) in TEMPLATES {
        let candidates = user_folder()
            .into_iter()
            .flat_map(|folder| [name, template].map(|name| folder.join("templates").join(name)));
        let users = candidates
            .map(|path| files::read_up_to(&path, 4))
            .find_map(Result::transpose)
            .transpose()?;
        let text = users.map_or(built_in.to_owned(), |bytes| text::decode(&bytes));
        let state_files: Vec<_> =
            own_files::PATTERNS.into_iter().filter(|pattern| !pattern.contains("logs/")).collect();
        filled.push((
            name.to_owned(),
            text.replace("{{name}}", project_name)
                .replace("{{state_files}}", &state_files.join("\n")),
        ));
    }
    Ok(filled)
}

/// Writes those of the files that are missing: all of them, or none.
fn add(project: &Project, wanted: Vec<(String, String)>) -> Result<Made, Problem> {
    let (mut made, mut new_folders) = (Made::default(), Vec::new());
    for (name, text) in wanted {
        if project.find(&name).is_some() {
            made.kept.push(name);
            continue;
        }
        let path = project.root.join(&name);
        new_folders.extend(missing_folders(path.parent().unwrap_or(&project.root)));
        match files::create(&path, text.as_bytes()) {
            Ok(true) => made.created.push(name),
            Ok(false) => made.kept.push(name),
            Err(error) => {
                for created in &made.created {
                    let _ = std::fs::remove_file(project.root.join(created));
                }
                remove_empty_folders(new_folders);
                return Err(error.into());
            }
        }
    }
    Ok(made)
}

/// Commits only the files that we made, and only in a repository that we made.
fn begin_history(root: &Path, created: &[String]) -> String {
    let Some(git) = Git::at(root) else {
        return "Git is not installed. The loop runs without it, but cannot commit or roll back."
            .to_owned();
    };
    if Repository::find(root).is_some() {
        return "It is in a git repository already, so nothing was committed.".to_owned();
    }
    if let Err(error) = git.run(&["init", "--quiet"]) {
        return format!("Note: {error}");
    }
    commit(&git, created, "Set up the project")
        .map_or_else(|note| note, |()| "It is a git repository, with a first commit.".to_owned())
}

/// Leaves out whatever else is staged. The error is a note for the user.
fn commit(git: &Git, files: &[String], message: &str) -> Result<(), String> {
    if !git.has_identity() {
        return Err(
            "Note: git has no identity, so nothing is committed. Set one with `git config \
                    --global user.name NAME` and `git config --global user.email ADDRESS`."
                .to_owned(),
        );
    }
    git.on_paths(&["add", "--force"], files)
        .and_then(|()| git.on_paths(&["commit", "--quiet", "--message", message], files))
        .map_err(|error| format!("Note: nothing is committed. {error}"))
}
