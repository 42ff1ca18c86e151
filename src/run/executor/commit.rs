//! Commits the agent's work on green gates, in the user's checkout or in a worker's worktree.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use super::commit_message::CommitMessage;
use super::gates::{self, Checks};
use super::ownership::{self, Period};
use super::untrusted::{self, Finished};
use super::workspace::Workspace;
use super::{head, staging};
use crate::engine::GateResult;
use crate::host::git::{self, PreparedCommit, Repository};
use crate::model::problem::{FailureKind, Problem};
use crate::model::settings::Gate;
use crate::model::text;

/// Each of a chain of formatters may change the files, and fail, once.
const MAX_TRIES: u32 = 4;

/// Commits the agent's work if Ralph is to commit and `checks` are green, and adds the result to
/// them. If a hook changes the files, the gates run on those too.
pub async fn commit(
    ws: &mut Workspace,
    checks: &mut Checks,
    message: &CommitMessage,
) -> Result<(), Problem> {
    let is_wanted = ws.settings.commit || ws.lane.assignment().is_some();
    let (Some(repository), true) = (ws.repository.clone(), is_wanted) else { return Ok(()) };
    if checks.are_green() {
        head::take_back_agents_commits(ws)?;
    }
    // Only a commit can tell a clone that a story needed no change.
    let must_be_recorded = message
        .trailers(&ws.settings)
        .is_some_and(|trailers| !repository.last_message().contains(trailers.trim_end()));
    let message = message.for_run(&ws.settings);
    let mut tries = 0;
    while checks.are_green() {
        tries += 1;
        let (prepared, left_out) = staging::prepare_commit(ws, &repository, &message)?;
        if ws.worktree.is_none() && !must_be_recorded && prepared.is_empty()? {
            return accept(ws);
        }
        let parent = prepared.parent.clone();
        let attempt = try_commit(ws, &repository, prepared, &left_out, &message).await?;
        let changes = ownership::attribute_changes(ws, Period::Checks)?;
        let hook_changed_files = changes.iter().any(|change| gates::alters_the_work(ws, change));
        match attempt {
            Some(made) if made.result.failure.is_none() => {
                head::record_own_move(ws, false)?;
                if hook_changed_files {
                    checks.run_again(ws).await?;
                }
                if !checks.are_green() {
                    repository.move_branch_to(parent.as_deref())?;
                    return head::record_own_move(ws, false);
                }
                checks.add(Some(made));
                return accept(ws);
            }
            Some(_) if hook_changed_files && tries < MAX_TRIES => checks.run_again(ws).await?,
            refused_or_cut_short => checks.add(refused_or_cut_short),
        }
    }
    Ok(())
}

fn accept(ws: &mut Workspace) -> Result<(), Problem> {
    head::record_own_move(ws, true)?;
    ownership::review_edits(ws, true)
}

/// Runs `git commit`. Returns a failed result if the fault is the task's, and `None` if the commit
/// was cut short. In both cases the branch is where it was. `left_out` are the files that no hook
/// may add to the commit.
pub async fn try_commit(
    ws: &mut Workspace,
    repository: &Repository,
    prepared: PreparedCommit,
    left_out: &HashSet<String>,
    message: &str,
) -> Result<Option<Finished>, Problem> {
    let mut attempt =
        untrusted::guarded(ws, async |ws| run_git_commit(ws, &prepared).await).await?;
    head::require_the_branch(ws)?;
    let has_moved = repository.head() != prepared.parent;
    if let Some(Finished { result, output }) = &mut attempt {
        match (result.failure.clone(), prepared.failure(output)) {
            (None, _) if has_moved => {}
            (None, _) => result.failure = Some("a git hook took the commit back".to_owned()),
            (Some(how), (_, Some(hook))) if hook == "post-commit" && has_moved => {
                ws.notice_once(format!("the post-commit hook {how}, and was ended"));
                result.failure = None;
            }
            (Some(how), (FailureKind::Task, _)) if output.trim().is_empty() => {
                *output = format!("error: the pre-commit hook failed with no output ({how})");
                result.output.clone_from(output);
            }
            (Some(_), (FailureKind::Task, _)) => {}
            (Some(how), (_, hook)) => {
                return Err(cannot_commit(hook.as_deref(), message, &how, output));
            }
        }
    }
    if attempt.as_ref().is_none_or(|finished| finished.result.failure.is_some()) {
        if has_moved {
            repository.move_branch_to(prepared.parent.as_deref())?;
        }
        return Ok(attempt);
    }
    let staged = prepared.staged_by_hooks()?;
    let unwanted = staged
        .iter()
        .filter(|(path, is_new)| left_out.contains(path) || (*is_new && ws.ignored.excludes(path)));
    let unwanted: Vec<_> = unwanted.map(|(path, _)| path.clone()).collect();
    if !unwanted.is_empty() {
        prepared.take_out(&unwanted)?;
    }
    if let Err(error) = crate::host::git::confinement::sign_last_commit(repository) {
        repository.move_branch_to(prepared.parent.as_deref())?;
        return Err(cannot_commit(
            None,
            message,
            "outside the sandbox",
            &format!("signing failed: {error}"),
        ));
    }
    prepared.finish(&staged.into_iter().map(|(path, _)| path).collect::<Vec<_>>())?;
    Ok(attempt)
}

/// Runs `git commit`, and again for as long as another program holds a lock that it needs.
async fn run_git_commit(
    ws: &Workspace,
    prepared: &PreparedCommit,
) -> Result<Option<Finished>, Problem> {
    let gate = Gate::new(GateResult::COMMIT, "git commit");
    let (command, began) = (prepared.program(ws.worktree.is_some()), Instant::now());
    loop {
        let attempt = untrusted::run_command(ws, gate.clone(), &command).await?;
        let is_transient = attempt.as_ref().is_some_and(|Finished { result, output }| {
            result.failure.is_some() && prepared.failure(output).0 == FailureKind::Transient
        });
        if !is_transient || began.elapsed() > git::LOCK_WAIT {
            return Ok(attempt);
        }
        ws.sleep(Duration::from_millis(500)).await;
    }
}

fn cannot_commit(hook: Option<&str>, message: &str, how: &str, output: &str) -> Problem {
    let (output, subject) =
        (text::one_line(output, 400), message.lines().next().unwrap_or_default());
    let (cause, fix) = match hook {
        Some(hook @ ("commit-msg" | "prepare-commit-msg")) => (
            format!("the {hook} hook refuses Ralph's message, \"{subject}\""),
            "Set commit_message to a form that it takes, such as \"feat(app): {title}\". ",
        ),
        Some(hook) => (format!("the {hook} hook stops Ralph's commit"), "Mend the hook. "),
        None if output.contains("sign") || how.starts_with("timed out") => (
            "git cannot sign Ralph's commit".to_owned(),
            "Unlock your key, or set commit.gpgsign to false in this repository. ",
        ),
        None => ("git cannot commit".to_owned(), ""),
    };
    let hint = format!("{fix}The work is kept, and the next start commits it");
    Problem::setup(format!("{cause} ({how}): {output}"), hint)
}
