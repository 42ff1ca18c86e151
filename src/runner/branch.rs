//! The branch that a run commits to: whether it may, switching to it, its archive, and pushing it.

use super::{RunError, Runner};
use crate::clock;
use crate::engine::{Fact, State};
use crate::files;
use crate::git::Repository;
use crate::plan::PlanFiles;
use crate::project::{Beside, Project};
use crate::settings::Gate;
use crate::store::Store;
use crate::text;

/// `progress.txt` as the last start left it. By the next, another branch may be checked out.
const LAST_PROGRESS: &str = "last-progress.txt";

/// `is_excused` is given for a new run, which must not commit the user's own work as the agent's.
pub fn check_for_commits(
    repository: Option<&Repository>,
    why: &str,
    is_excused: Option<&dyn Fn(&str) -> bool>,
) -> Result<(), RunError> {
    let refuse = |message: String| Err(RunError::Refused(message));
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
    let mut users = repository.uncommitted()?;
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
pub fn switch(repository: &Repository, branch: &str) -> Result<bool, RunError> {
    if repository.branch().as_deref() == Some(branch) {
        return Ok(false);
    }
    repository.switch_to(branch).map(|()| true).map_err(|error| {
        RunError::Refused(format!(
            "cannot work on the plan's branch, {branch}: {error}. Switch to it yourself, or \
             correct branchName"
        ))
    })
}

/// Moves the last run's own plan and progress to `archive/`. Gives a notice of that.
pub fn archive(project: &Project, store: &Store, last: &State) -> Result<Option<String>, RunError> {
    let start = &last.now.start;
    let copy = last.plan.copy.as_ref().and_then(|copy| store.kept().get(copy));
    let (Some(PlanFiles(mut contents)), Some(name), Some(branch)) =
        (copy.and_then(|copy| PlanFiles::unpack(&copy)), &start.plan_file, &start.branch)
    else {
        return Ok(None);
    };
    let beside = project.beside(name);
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

pub fn remember_progress(store: &Store, beside: &Beside) {
    let path = store.path(LAST_PROGRESS);
    match beside.progress() {
        Ok(Some(bytes)) => drop(files::write_whole(&path, &bytes)),
        _ => drop(std::fs::remove_file(path)),
    }
}

impl Runner<'_> {
    /// Someone may have checked out another branch since the start.
    pub(super) fn keep_to_the_branch(&mut self) -> Result<(), RunError> {
        let branch = self.state().now.start.branch.clone();
        let Some((repository, branch)) = self.repository.clone().zip(branch) else { return Ok(()) };
        if switch(&repository, &branch)? {
            self.tree_is_stale = true;
            self.record(Fact::Notice(format!("switched back to the plan's branch, {branch}")))?;
        }
        Ok(())
    }

    /// The gates must judge the tree that will be committed, also if the agent made a branch.
    pub(super) fn bring_work_back(&mut self) -> Result<(), RunError> {
        let branch =
            self.state().now.start.branch.clone().filter(|_| self.state().worker.is_none());
        let Some((repository, branch)) = self.repository.clone().zip(branch) else { return Ok(()) };
        let present = repository.branch();
        if present.as_ref() == Some(&branch) || self.state().assignment().is_none() {
            return Ok(());
        }
        let (present, full) =
            (present.unwrap_or("no branch".to_owned()), format!("refs/heads/{branch}"));
        if repository.has_ref(&full) && !repository.contains(&full) {
            return Err(RunError::Refused(format!(
                "{present} was checked out during the loop, and it lacks the work on {branch}. Switch back with `git switch {branch}`"
            )));
        }
        repository.return_to(&branch)?;
        self.record(Fact::Notice(format!(
            "the agent went to {present}, and its work is brought back to {branch}"
        )))
    }

    /// A push that fails is a notice. Its commits go with the next.
    pub(super) async fn push(&mut self) -> Result<(), RunError> {
        let is_wanted = self.settings.push && self.state().worker.is_none();
        let Some(repository) = self.repository.clone().filter(|_| is_wanted) else { return Ok(()) };
        let head = repository.head();
        if head == self.pushed {
            return Ok(());
        }
        let gate = Gate { name: "push".to_owned(), run: "git push".to_owned() };
        let problem = match repository.push() {
            None => "the repository has no remote".to_owned(),
            Some(program) => match self.run_gate(gate, &program).await? {
                None => return Ok(()),
                Some((result, output)) => match result.failure {
                    Some(how) => format!("{how}. {}", text::one_line(&output, 300)),
                    None => {
                        self.pushed = head;
                        return Ok(());
                    }
                },
            },
        };
        self.notice_once(format!("the push failed, and the commits are safe here: {problem}"))
    }
}
