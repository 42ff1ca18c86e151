//! Pushes the run's branch, once the gates are known to be green on the commit at its tip.

use super::file_roles::FileRoles;
use super::untrusted::{self, Finished};
use super::verify::{gate_run, ordinary};
use super::workspace::Workspace;
use super::{gates, head};
use crate::engine::{GateResult, GateState, Withheld};
use crate::host::files;
use crate::host::git::{Origin, Push, Repository, Worktree};
use crate::host::project::stack;
use crate::model::checks::RunStyle;
use crate::model::problem::Problem;
use crate::model::settings::Gate;
use crate::model::text;

/// Pushes if the gates are green on the checkout, or were on the worker's commit `gated`. A push
/// that fails is only a notice, and its commits go with the next.
pub async fn push(ws: &mut Workspace, gated: Option<&str>) -> Result<(), Problem> {
    let Some(repository) = ws.checkout() else { return Ok(()) };
    let Some(commit) = repository.head() else { return Ok(()) };
    let is_green = match gated {
        Some(gated) => gated == commit,
        None => ws.lane.gates().on_tree(*ws.known().fingerprint()) == GateState::Green,
    };
    if !is_green || ws.cache.pushed_commit.as_ref() == Some(&commit) {
        return Ok(());
    }
    let mut objection = objection(ws, &repository)?;
    let command = ws.known().history().branch.as_ref().and_then(|branch| repository.push(branch));
    if objection.is_none() && gated.is_none() && command.is_some() {
        objection = failure_without_uncommitted_files(ws, &repository, &commit).await?;
    }
    let failed = "the push failed, and the commits are safe here";
    match (objection, command) {
        (Some(why), _) => ws.notice_once(format!("nothing is pushed: {why}")),
        (None, None) => ws.notice_once(format!("{failed}: the repository has no remote")),
        // A gate or a hook may have committed meanwhile, and no gate has seen that.
        _ if repository.head().as_ref() != Some(&commit) => {}
        (None, Some(push)) => match guarded_push(ws, push).await? {
            Some(Finished { result: GateResult { failure: Some(how), .. }, output }) => {
                ws.notice_once(format!("{failed}: {how}. {}", text::one_line(&output, 300)));
            }
            Some(_) => ws.cache.pushed_commit = Some(commit),
            None => {}
        },
    }
    Ok(())
}

/// Pushes the newest commit whose gates were green to the pull request's branch. Returns why that
/// failed, if it did.
pub async fn push_for_review(ws: &mut Workspace) -> Result<Option<String>, Problem> {
    let history = ws.known().history().clone();
    let (Some(repository), Some(target), Some(branch)) =
        (ws.checkout(), ws.setup.push_target.clone(), &history.branch)
    else {
        return Ok(None);
    };
    // A commit of a person's, such as a merge, goes out once the gates have passed on it.
    let is_accepted_and_green = repository.head() == history.accepted
        && ws.lane.gates().on_tree(*ws.known().fingerprint()) == GateState::Green;
    let newest = if is_accepted_and_green { &history.accepted } else { &history.finished };
    let Some(commit) = newest else { return Ok(None) };
    let awaits_gates = Origin::tip_of(&repository, branch).is_some_and(|theirs| {
        repository.contains(&theirs)
            && repository.merge_base(&theirs, commit).as_ref() != Some(&theirs)
    });
    if awaits_gates || [branch, &target.base].iter().any(|it| Origin::has(&repository, it, commit))
    {
        return Ok(None);
    }
    let mut objection = objection(ws, &repository)?;
    if objection.is_none() && *newest != history.finished {
        objection = failure_without_uncommitted_files(ws, &repository, commit).await?;
    }
    if objection.is_some() {
        return Ok(objection);
    }
    let push = target.origin.push(&repository, commit, branch);
    Ok(match guarded_push(ws, push).await? {
        Some(Finished { result: GateResult { failure: Some(how), gate, .. }, output }) => {
            Some(format!("{} ({how}): {}", gate.run, text::one_line(&output, 300)))
        }
        Some(_) => {
            Origin::note_pushed(&repository, commit, branch)?;
            None
        }
        None => Some("it was cut short".to_owned()),
    })
}

/// Runs the push and accounts for what its hook did, which may have committed or changed files.
async fn guarded_push(ws: &mut Workspace, push: Push) -> Result<Option<Finished>, Problem> {
    let attempt = untrusted::guarded(ws, async |ws| run_push(ws, push).await).await?;
    head::record_agents_move(ws)?;
    ws.cache.snapshot_is_current = false;
    Ok(attempt)
}

async fn run_push(
    ws: &Workspace,
    Push { command, hook }: Push,
) -> Result<Option<Finished>, Problem> {
    let head = || ws.checkout().and_then(|repository| repository.head());
    let before = head();
    if let Some((mut hook, input)) = hook {
        files::write_atomic(hook.input.insert(ws.store.path("pre-push-input")), input.as_bytes())?;
        let finished =
            untrusted::run_command(ws, Gate::new("pre-push hook", "pre-push"), &hook).await?;
        if finished.as_ref().is_none_or(|finished| finished.result.failure.is_some()) {
            return Ok(finished);
        }
        // No gate has seen what the hook may have committed.
        if head() != before {
            return Ok(None);
        }
    }
    untrusted::run_outside(ws, Gate::new("push", "git push"), command).await
}

/// Returns why the run's branch must not be pushed, if it must not.
fn objection(ws: &Workspace, repository: &Repository) -> Result<Option<String>, Problem> {
    let history = ws.known().history();
    let Some(branch) = &history.branch else {
        return Ok(Some("the run began on no branch".to_owned()));
    };
    if repository.branch().as_ref() != Some(branch) {
        return Ok(Some(format!("the run's branch, {branch}, is no longer checked out")));
    }
    if history.withheld.is_empty() {
        return Ok(None);
    }
    // A secret is looked for by its path, since a rebase gives its commit a new id.
    let outgoing = repository.files_committed_since(None)?;
    let goes_out = |withheld: &&Withheld| {
        !ws.ignored.exclusions.allows(&withheld.path)
            && outgoing.iter().any(|file| {
                file.path == withheld.path
                    && (file.commit == withheld.commit || (file.is_new && !withheld.is_users_edit))
            })
    };
    let (edits, secrets): (Vec<_>, Vec<_>) =
        history.withheld.iter().filter(goes_out).partition(|file| file.is_users_edit);
    Ok(match (head::name_files(secrets.into_iter()), head::name_files(edits.into_iter())) {
        (Some(files), _) => Some(format!(
            "the agent committed {files}. Take that out of the history, or allow it in commit_allowed_files"
        )),
        (None, Some(files)) => Some(format!(
            "the agent committed your own changes to {files}. If they may go out, run `git push`"
        )),
        (None, None) => None,
    })
}

/// The gates were green on the checkout. If that has uncommitted files, this runs them on `commit`
/// alone, in a fresh worktree, and returns what failed there.
async fn failure_without_uncommitted_files(
    ws: &mut Workspace,
    repository: &Repository,
    commit: &str,
) -> Result<Option<String>, Problem> {
    let (gates, roles) = (gates::current(ws, &[]), FileRoles::of(ws));
    let mut uncommitted: Vec<_> =
        repository.uncommitted()?.into_iter().map(|file| file.path).collect();
    uncommitted.retain(|path| roles.is_work(path) && !ws.known().gate_outputs().contains(path));
    if gates.is_empty() || uncommitted.is_empty() {
        return Ok(None);
    }
    let worktree = Worktree::at(repository, ws.store.path("before-push").join("tree"));
    let root = worktree.project();
    let failure = untrusted::guarded(ws, async |ws| {
        worktree.create(commit)?;
        let mut finished = Vec::new();
        if let Some((gate, command)) = untrusted::setup_command(ws, &root) {
            finished.push((gate.run.clone(), untrusted::run_command(ws, gate, &command).await?));
        }
        for gate in gates {
            let usual = stack::gate_program(&gate, &root, &ws.settings);
            let mut one = gate_run::run(ws, &gate, &usual, RunStyle::KeepGoing).await?;
            one.iter_mut().for_each(|one| ordinary::tolerate_known_failures(ws, one));
            finished.push((gate.run, one));
        }
        for (command, one) in finished {
            match one.map(|one| one.result.failure) {
                Some(None) => {}
                Some(Some(how)) => return Ok(Some(format!("`{command}` failed ({how})"))),
                None => return Ok(Some(format!("`{command}` was stopped"))),
            }
        }
        Ok(None)
    })
    .await;
    worktree.remove()?;
    let paths = text::list(uncommitted, 5);
    Ok(failure?.map(|failure| {
        format!(
            "the gates passed with uncommitted changes to {paths}, and in a fresh worktree without \
             them {failure}. If the gates need ignored files there, such as node_modules, set \
             worktree_setup"
        )
    }))
}
