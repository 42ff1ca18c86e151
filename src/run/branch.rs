//! What a start checks and tidies in the repository before any call.

use super::executor::stories::LAST_PROGRESS;
use crate::engine::RunState;
use crate::host::clock;
use crate::host::git::Repository;
use crate::host::project::Project;
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::model::plan::PlanFiles;
use crate::model::problem::Problem;
use crate::model::text;

/// `reason` names what makes Ralph commit, such as "--commit".
pub fn require_committable<'a>(
    repository: Option<&'a Repository>,
    reason: &str,
) -> Result<&'a Repository, Problem> {
    match repository {
        Some(repository) if repository.git.has_identity() => Ok(repository),
        Some(_) => Err(Problem::setup(
            format!("{reason} needs a git identity"),
            "Set one with `git config user.name NAME` and `git config user.email ADDRESS`",
        )),
        None => Err(Problem::setup(
            format!("{reason} needs git and a repository"),
            format!("Run `git init` here, or leave out {reason}"),
        )),
    }
}

/// Moves the last run's plan and `progress.txt` to `archive/`, and returns a notice of that.
pub fn archive(
    project: &Project,
    store: &Store,
    last: &RunState,
) -> Result<Option<String>, Problem> {
    let (start, plan) = (last.start(), store.stored_stories(last.plan().copy.as_ref()));
    let (Some(PlanFiles(mut contents, _)), Some(name), Some(branch)) =
        (plan, &start.plan_file, &start.branch)
    else {
        return Ok(None);
    };
    let story_files = project.story_files(name);
    let (saved, present) = (std::fs::read(store.path(LAST_PROGRESS)).ok(), story_files.progress()?);
    // A `progress.txt` that the user has begun afresh belongs to the new plan.
    let is_last_runs = present.as_ref().is_some_and(|present| {
        last.session().ending().is_none()
            || saved.as_ref().is_none_or(|saved| present.starts_with(saved))
    });
    let progress = if is_last_runs { present } else { saved };
    contents.extend(progress.map(|bytes| (story_files.progress_name(), bytes)));
    let day = clock::date_and_time(clock::now());
    let label = format!("{day:.10}-{}", text::slug(branch.trim_start_matches("ralph/")));
    let folder = story_files.archive(&label, &contents)?;
    if is_last_runs {
        story_files.set_progress(None)?;
    }
    Ok(Some(format!("the plan and progress of {branch} are now in {folder}/")))
}

/// Returns a notice for each worktree that holds unfinished work from before the project's folder
/// was moved. Ralph keeps a project's state by its path, so no later start would find them.
pub fn stranded_worktrees(repository: &Repository, store: &Store) -> Vec<String> {
    let mut notices = Vec::new();
    for folder in repository.worktrees().iter().filter(|folder| folder.exists()) {
        let mut projects = store.home.projects().into_iter();
        if let Some(owner) = projects.find(|other| {
            ["workers", "worktrees"].iter().any(|it| folder.starts_with(other.path(it)))
        }) && owner.id != store.id
            && let Ok(Journal { state, .. }) = Journal::read(&owner)
            && !std::path::Path::new(state.project()).exists()
        {
            // If this fails, the files can still be copied out.
            let _ = repository.repair_worktrees();
            notices.push(format!(
                "this project was {} before, and the run's unfinished work from then is in {}. \
                 Move the project back to carry that on, or take what you need and run `git \
                 worktree remove --force` on it",
                state.project(),
                folder.display()
            ));
        }
    }
    notices
}
