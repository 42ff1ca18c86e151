//! The branch that a run commits to: whether it may, switching to it, and its archive.

use crate::engine::State;
use crate::host::clock;
use crate::host::files;
use crate::host::git::Repository;
use crate::host::project::{Project, StoryFiles};
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::model::plan::PlanFiles;
use crate::model::problem::Problem;
use crate::model::text;

/// `progress.txt` as the last start left it. By the next, another branch may be checked out.
const LAST_PROGRESS: &str = "last-progress.txt";

/// `is_excused` is given for a new run, which must not commit the user's own work as the agent's.
pub fn check_for_commits(
    repository: Option<&Repository>,
    why: &str,
    is_excused: Option<&dyn Fn(&str) -> bool>,
) -> Result<(), Problem> {
    let refuse = |message: String| Err(Problem::refused(message));
    let Some(repository) = repository else {
        return refuse(format!(
            "{why} needs git and a repository. Run `git init` here, or leave out {why}"
        ));
    };
    if !repository.git.has_identity() {
        return refuse(format!(
            "{why} needs a git identity. Set one with `git config user.name NAME` and `git \
             config user.email ADDRESS`"
        ));
    }
    let Some(is_excused) = is_excused else { return Ok(()) };
    let mut users: Vec<_> = repository.uncommitted()?.into_iter().map(|file| file.path).collect();
    users.retain(|path| !is_excused(path));
    if users.is_empty() {
        return Ok(());
    }
    refuse(format!(
        "with {why}, a new run would commit these uncommitted changes as the agent's: {}. Commit \
         or stash them first; if they are the last run's, add --resume",
        text::list(&users, 5)
    ))
}

/// Says whether it had to switch.
pub fn switch(repository: &Repository, branch: &str) -> Result<bool, Problem> {
    if repository.branch().as_deref() == Some(branch) {
        return Ok(false);
    }
    repository.switch_to(branch).map(|()| true).map_err(|error| {
        Problem::refused(format!(
            "cannot work on the run's branch, {branch}: {error}. Switch to it yourself; a plan \
             names its branch in branchName"
        ))
    })
}

/// Moves the last run's own plan and progress to `archive/`. Gives a notice of that.
pub fn archive(project: &Project, store: &Store, last: &State) -> Result<Option<String>, Problem> {
    let start = &last.now.start;
    let copy = last.plan.copy.as_ref().and_then(|copy| store.copies().get(copy));
    let (Some(PlanFiles(mut contents)), Some(name), Some(branch)) =
        (copy.and_then(|copy| PlanFiles::unpack(&copy)), &start.plan_file, &start.branch)
    else {
        return Ok(None);
    };
    let beside = project.story_files(name);
    let (kept, present) = (std::fs::read(store.path(LAST_PROGRESS)).ok(), beside.progress()?);
    // A file that the user has begun afresh belongs to the new plan.
    let is_the_old = present.as_ref().is_some_and(|present| {
        last.ending.is_none() || kept.as_ref().is_none_or(|kept| present.starts_with(kept))
    });
    let progress = if is_the_old { present } else { kept };
    contents.extend(progress.map(|bytes| (beside.progress_name(), bytes)));
    let day = clock::date_and_time(clock::now());
    let label = format!("{day:.10}-{}", text::slug(branch.trim_start_matches("ralph/")));
    let folder = beside.archive(&label, &contents)?;
    if is_the_old {
        beside.set_progress(None)?;
    }
    Ok(Some(format!("the plan and progress of {branch} are now in {folder}/")))
}

pub fn remember_progress(store: &Store, beside: &StoryFiles) {
    let path = store.path(LAST_PROGRESS);
    match beside.progress() {
        Ok(Some(bytes)) => drop(files::write_atomic(&path, &bytes)),
        _ => drop(std::fs::remove_file(path)),
    }
}

/// Names the worktrees that hold unfinished work from before the project's folder was moved.
/// Ralph keeps a project's state by its path, so no later start would find them.
pub fn stranded_worktrees(repository: &Repository, store: &Store) -> Vec<String> {
    let mut notices = Vec::new();
    for folder in repository.worktrees().iter().filter(|folder| folder.exists()) {
        let Some(other) =
            store.home.projects().into_iter().find(|it| folder.starts_with(it.path("workers")))
        else {
            continue;
        };
        let Ok(Journal { state, .. }) = Journal::read(&other) else { continue };
        if other.id != store.id && !std::path::Path::new(&state.project).exists() {
            // The files can be copied out even if git cannot work in it.
            let _ = repository.repair_worktrees();
            notices.push(format!(
                "this project was {} before, and a worker's unfinished work from then is in {}. \
                 Move the project back to carry that on, or take what you need and run `git \
                 worktree remove --force` on it",
                state.project,
                folder.display()
            ));
        }
    }
    notices
}
