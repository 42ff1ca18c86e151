//! Makes a new project. Nothing that exists is ever overwritten.

pub mod demo;
pub mod init;
pub mod templates;

use std::path::{Path, PathBuf};

use crate::host::files::{self, Context, FileError};
use crate::host::git::{Git, Repository};
use crate::host::platform;
use crate::host::project::{CONFIG, Config, Overrides, Project};
use crate::model::problem::Problem;

const FOLDERS: [&str; 5] = ["specs/stdlib", "src", "examples", "tests", "docs/generated"];

#[derive(Debug, Default)]
pub struct Made {
    pub created: Vec<String>,
    /// The files that existed already, and were left as they are.
    pub existing: Vec<String>,
    /// The outcome of `git init` and the first commit, as a sentence for the user.
    pub git: String,
}

/// Makes a whole project, with the `own` files in place of their templates. A failure removes
/// everything that was created.
pub fn setup_with(folder: &Path, own: Vec<(String, String)>) -> Result<Made, Problem> {
    in_folder(folder, |project| fill(project, own))
}

/// Adds only the `own` files and a `.gitignore`, and commits them, even in an existing repository.
pub fn with_stories(folder: &Path, mut own: Vec<(String, String)>) -> Result<Made, Problem> {
    in_folder(folder, |project| {
        own.extend(templates::filled(&files::name_of(&project.root))?.pop());
        let mut made = add_missing(project, own)?;
        made.git = match Repository::find(&project.root) {
            Some(repository) => commit(&repository.git, &made.created, "Add the stories")
                .map_or_else(|note| note, |()| "They are committed.".to_owned()),
            None => init_repository(&project.root, &made.created),
        };
        Ok(made)
    })
}

fn in_folder(
    folder: &Path,
    fill: impl FnOnce(&Project) -> Result<Made, Problem>,
) -> Result<Made, Problem> {
    if folder.exists() && !folder.is_dir() {
        let cause = format!("cannot make the folder {}: a file has that name", folder.display());
        return Err(Problem::setup(cause, "Choose another"));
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

/// Returns those of `folder` and its ancestors that do not exist.
fn missing_folders(folder: &Path) -> Vec<PathBuf> {
    folder.ancestors().take_while(|ancestor| !ancestor.exists()).map(Path::to_owned).collect()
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
    let mut usual = templates::filled(&files::name_of(&project.root))?;
    usual.retain(|(name, _)| wanted.iter().all(|(own, _)| own != name));
    wanted.extend(usual);
    let settings = Config::load(project, &Overrides::default())?.initial_file();
    wanted.extend(settings.map(|text| (CONFIG.to_owned(), text)));
    // Git keeps no empty folder.
    let empty = FOLDERS.iter().filter(|name| files::entries(&project.root.join(name)).is_empty());
    wanted.extend(empty.map(|name| (format!("{name}/.gitkeep"), String::new())));
    let mut made = add_missing(project, wanted)?;
    let _ = std::fs::create_dir(project.root.join("logs"));
    made.git = init_repository(&project.root, &made.created);
    Ok(made)
}

/// Writes those of the files that are missing: all of them, or none.
fn add_missing(project: &Project, wanted: Vec<(String, String)>) -> Result<Made, Problem> {
    let (mut made, mut new_folders) = (Made::default(), Vec::new());
    for (name, text) in wanted {
        if project.find(&name).is_some() {
            made.existing.push(name);
            continue;
        }
        let path = project.root.join(&name);
        new_folders.extend(missing_folders(path.parent().unwrap_or(&project.root)));
        match create(&path, &text) {
            Ok(true) => made.created.push(name),
            Ok(false) => made.existing.push(name),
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

/// Writes a file unless it exists, and returns whether it did. A script can then be run.
fn create(path: &Path, text: &str) -> Result<bool, FileError> {
    let is_new = files::create(path, text.as_bytes())?;
    if is_new && text.starts_with("#!") {
        // Whoever may read the file may run it.
        let mode = files::mode_of(path).map_or(0o755, |mode| mode | (mode & 0o444) >> 2);
        platform::set_file_mode(path, mode).to("set the mode of", path)?;
    }
    Ok(is_new)
}

/// Makes a git repository, unless there is one, and commits only the `created` files.
fn init_repository(root: &Path, created: &[String]) -> String {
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

/// Commits `files`, and nothing else that is staged. The error is a note for the user.
fn commit(git: &Git, files: &[String], message: &str) -> Result<(), String> {
    if !git.has_identity() {
        let note = "Note: git has no identity, so nothing is committed. Set one with `git config \
                    --global user.name NAME` and `git config --global user.email ADDRESS`.";
        return Err(note.to_owned());
    }
    git.on_paths(&["add", "--force"], files)
        .and_then(|()| git.on_paths(&["commit", "--quiet", "--message", message], files))
        .map_err(|error| format!("Note: nothing is committed. {error}"))
}
