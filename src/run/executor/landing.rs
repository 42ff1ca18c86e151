//! In the user's checkout: moves the run's branch to a worker's commit, and removes its worktree.

use super::file_roles::marked_file_names;
use super::workspace::Workspace;
use super::{head, observe, protection, stories, untrusted, worker};
use crate::engine::edits::{self, Edit};
use crate::engine::{Acceptance, Assignment, Baseline, LaneId, LaneState, Merge, Phase, PlanView};
use crate::host::git::{GitError, Repository, Uncommitted, names};
use crate::host::{clock, files};
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;
use crate::run::job::{Link, Message};

/// Returns `None` if the user has committed since the worker merged. Safe to repeat.
pub async fn land(ws: &mut Workspace, worker: &LaneState) -> Result<Option<Box<Merge>>, Problem> {
    let assignment = worker.assignment();
    let (Phase::Landing(passed, own), Some(parent)) =
        (worker.phase(), assignment.and_then(Assignment::parent))
    else {
        return Err(Problem::bug("a worker has no commit to land"));
    };
    // The first story of a batch moves the branch for all of them.
    let (base, commit) = match assignment.and_then(|it| it.batch.as_ref()) {
        Some(batch) => (&batch.base, &batch.last),
        None => (parent, own),
    };
    head::require_the_branch(ws)?;
    let repository = ws.setup.main_repository()?.clone();
    if repository.head().as_ref() == Some(base) {
        untrusted::guarded(ws, async |ws| advance(ws, &repository, base, commit)).await?;
        head::record_agents_move(ws)?;
    } else if !repository.contains(commit) {
        return Ok(None);
    }
    protection::restore(ws)?;
    stories::mark_done(ws, passed)?;
    // Where git ignores the screenshots, they would go with the worktree.
    let workers_project = ws.setup.worktree_of(worker.id())?.project();
    for name in passed.browser.iter().flat_map(|check| &check.pictures) {
        if let Ok(bytes) = std::fs::read(workers_project.join(name)) {
            files::update(&ws.project.root.join(name), &bytes)?;
            // A picture that stays is only rescued a second time.
            let _ = std::fs::remove_file(workers_project.join(name));
        }
    }
    rescue_uncommitted(ws, worker.id(), None)?;
    remove_worktree(ws, worker.id())?;
    let copy = ws.store.copies().put(&protection::read_plan(ws)?.pack(), true)?;
    ws.cache.plan = ws.saved_plan(Some(&copy));
    ws.cache.landed_files.extend(repository.changed(base, commit)?);
    let results = worker.gates().last().into_iter().flat_map(|run| &run.results);
    let baseline = Baseline {
        was_measured_elsewhere: true,
        ..Baseline::of(ContentId(commit.clone()), results)
    };
    let accepted = Acceptance { baseline, ..worker.checks().passed().clone().unwrap_or_default() };
    Ok(Some(Box::new(Merge {
        accepted: Some(accepted),
        passed: passed.clone(),
        commits: repository.commits_since(Some(parent)).into_iter().take(1).collect(),
        plan: PlanView::of(&ws.cache.plan, Some(copy), Vec::new()),
    })))
}

fn advance(
    ws: &mut Workspace,
    repository: &Repository,
    base: &str,
    commit: &str,
) -> Result<(), Problem> {
    let marked = marked_file_names(ws);
    let mut advanced = repository.advance(commit, &marked, &[]);
    if matches!(advanced, Err(GitError::Failed { .. })) && !repository.contains(commit) {
        let mut changed = repository.changed(base, commit)?;
        changed.retain(|path| !marked.contains(path));
        let replaceable = replaceable_files(ws, repository, commit, &changed)?;
        advanced = repository.advance(commit, &marked, &replaceable);
    }
    match advanced {
        // Only a hook that runs after the merge can fail so late.
        Err(error) if repository.contains(commit) => {
            ws.notice_once(format!("{error}. The story is merged all the same"))
        }
        advanced => advanced?,
    }
    head::record_landing(ws, commit)
}

/// Returns the uncommitted files among the `changed` ones that the commit must overwrite. It is an
/// error if one of them may be the user's.
fn replaceable_files(
    ws: &mut Workspace,
    repository: &Repository,
    commit: &str,
    changed: &[String],
) -> Result<Vec<String>, Problem> {
    observe::rescan(ws)?;
    let present = ws.latest_snapshot();
    let differing = ws.snapshots.changes(&present, &ContentId(commit.to_owned()));
    let (mut replaceable, mut generated, mut users) = (Vec::new(), Vec::new(), Vec::new());
    for Uncommitted { path, .. } in
        repository.uncommitted()?.into_iter().filter(|file| changed.contains(&file.path))
    {
        // A merge that a kill cut off leaves files that are gone, or are as the commit has them.
        let would_be_lost = ws.project.root.join(names::to_path(&path)).symlink_metadata().is_ok()
            && differing
                .as_ref()
                .is_none_or(|changes| changes.iter().any(|change| change.path == path));
        let is_users =
            ws.known().edits().files.get(&path).is_some_and(Edit::is_users_and_uncommitted);
        let is_generated = ws.known().gate_outputs().contains(&path) || edits::is_lock_file(&path);
        if !would_be_lost {
            replaceable.push(path);
        } else if is_generated && !is_users {
            generated.push(path);
        } else {
            users.push(path);
        }
    }
    if !users.is_empty() {
        return Err(Problem::setup(
            format!(
                "a finished story changes {}, where you have uncommitted changes",
                text::list(users, 5)
            ),
            "Commit or stash them; the story is kept, and is merged at the next start",
        ));
    }
    for path in &generated {
        let saved = ws.store.save_rejected(&ws.project.root.join(names::to_path(path)))?;
        let saved = saved.display();
        ws.notice(format!("a story replaces {path}, which was written here while the gates ran. That version is {saved}"));
    }
    Ok([replaceable, generated].concat())
}

/// The names of the files that a worker has only as copies.
pub fn shared_names(ws: &Workspace) -> Result<Vec<String>, Problem> {
    Ok(worker::shared_files(ws)?.into_iter().map(|(name, _)| name).collect())
}

/// Moves what the agent made, and no commit holds, from a worktree into the state folder. `base`
/// is given for work that was not merged.
pub fn rescue_uncommitted(
    ws: &Workspace,
    worker: LaneId,
    base: Option<&str>,
) -> Result<(), Problem> {
    let (worktree, folder) =
        (ws.setup.worktree_of(worker)?, ws.store.path("unmerged").join(clock::now().0.to_string()));
    if !worktree.exists() {
        return Ok(());
    }
    let rescued =
        text::list(worktree.rescue(base, &shared_names(ws)?, &ws.ignored.exclusions, &folder)?, 8);
    if !rescued.is_empty() {
        let folder = folder.display();
        let notice = format!(
            "git ignores or cannot hold {rescued}, which the agent made. They are now in {folder}"
        );
        Link { lane: worker, ..ws.link.clone() }.send(Message::Notice(notice));
    }
    Ok(())
}

/// Deleting a large worktree takes long and every worker would wait, so a thread does it.
pub fn remove_worktree(ws: &mut Workspace, worker: LaneId) -> Result<(), Problem> {
    let discarded = ws.store.path("discarded");
    let target = discarded.join(format!("{}-{}", worker.0, clock::now().0));
    // If the move fails, the worktree is deleted where it is.
    let _ = std::fs::create_dir_all(&discarded)
        .and_then(|()| std::fs::rename(ws.setup.store_of(worker).folder, target));
    ws.setup.worktree_of(worker)?.remove()?;
    let delete = move || {
        files::entries(&discarded).iter().for_each(|folder| drop(std::fs::remove_dir_all(folder)))
    };
    ws.cache.cleaners.retain(|cleaner| !cleaner.is_finished());
    ws.cache.cleaners.extend(std::thread::Builder::new().spawn(delete));
    Ok(())
}
