//! Marks stories as done and commits them, in the user's checkout and in a worktree alike.

use std::collections::HashSet;

use super::commit_message::CommitMessage;
use super::file_roles::marked_file_names;
use super::gates::{self, Checks};
use super::ownership::{self, Period};
use super::workspace::{ExecutorSetup, Workspace};
use super::{call_guard, protection};
use crate::engine::{ActiveCall, BrowserCheck, CallEnd, PassedStories, Start};
use crate::host::{clock, files, project};
use crate::model::plan::TaskRef;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

const MAX_LEARNINGS: usize = 40;
/// `progress.txt` as the last start left it. By the next start, another branch may be checked out.
pub const LAST_PROGRESS: &str = "last-progress.txt";

/// Takes back what the agent may not do to a plan of stories, whose earlier version is `copy`.
/// Returns the stories that the agent flagged as done.
pub fn audit(ws: &Workspace, copy: Option<&ContentId>) -> Result<Vec<TaskRef>, Problem> {
    let audit = call_guard::audit_stories(&ws.project, &ws.store, &ws.setup.store, &ws.lane, copy)?;
    audit.notices.into_iter().for_each(|notice| ws.notice(notice));
    Ok(audit.flagged)
}

/// Saves a copy of the plan, of either kind, as it is on disk.
pub fn save_plan(ws: &Workspace) -> Result<Option<ContentId>, Problem> {
    match ws.project.plan_file(&ws.settings) {
        Ok(file) => Ok(file.map(|file| ws.store.copies().put(&file.copy(), true)).transpose()?),
        // The plan cannot be read. Keep the last good copy; the next reload reports the error.
        Err(_) => Ok(ws.known().plan().copy.clone()),
    }
}

/// `latest` are the learnings of the call that claimed the stories.
pub fn describe_passed(
    ws: &Workspace,
    tasks: Vec<TaskRef>,
    latest: &[String],
    active: &ActiveCall,
    end: &CallEnd,
) -> PassedStories {
    let assignment = ws.lane.assignment().cloned().unwrap_or_default();
    let mut seen = HashSet::new();
    let mut learnings = [&assignment.learnings, latest].concat();
    learnings.retain(|learning| seen.insert(learning.clone()));
    learnings.drain(..learnings.len().saturating_sub(MAX_LEARNINGS));
    let final_message = text::one_line(end.report.prose(), 300);
    if learnings.is_empty() && !final_message.is_empty() {
        learnings.push(final_message);
    }
    let mut browser = None;
    if let Some(story_files) = ws.story_files()
        && gates::need_a_browser(ws, &tasks)
    {
        let pictures = story_files.pictures(assignment.since);
        browser = Some(BrowserCheck { by_gate: ws.settings.browser_gate.is_some(), pictures });
    }
    let names = text::list(tasks.iter().map(TaskRef::label), usize::MAX);
    let began = clock::date_and_time(active.began);
    let heading = format!("{began} - {names} (loop {})", active.call.loop_number);
    PassedStories { tasks, learnings, heading, browser }
}

/// Marks the stories as done and commits the work, on green `checks`. If the commit fails or is
/// cut short, the marks are taken back. Returns whether the stories are done.
pub async fn commit(
    ws: &mut Workspace,
    passed: &PassedStories,
    checks: &mut Checks,
) -> Result<bool, Problem> {
    let story_files =
        ws.story_files().ok_or_else(|| Problem::bug("a story passed without a plan of stories"))?;
    let (plan, progress) = (protection::read_plan(ws)?, story_files.progress()?);
    mark_done(ws, passed)?;
    let committed =
        super::commit::commit(ws, checks, &CommitMessage::of_stories(&passed.tasks)).await;
    let is_done = committed.is_ok() && checks.are_green();
    if !is_done && ws.project.root.is_dir() {
        protection::write_plan(ws, &plan)?;
        story_files.set_progress(progress.as_deref())?;
        let mut marked = marked_file_names(ws);
        marked.retain(|name| ws.project.contains(name));
        // If this fails, so has the commit, whose error says more.
        let _ = ws.repository.as_ref().map(|repository| repository.unstage(&marked));
    }
    committed?;
    if !is_done || ws.repository.is_none() {
        ownership::attribute_changes(ws, Period::Checks)?;
    }
    Ok(is_done)
}

/// Sets the stories' flags in the plan, and adds their entry to `progress.txt`. Safe to repeat.
pub fn mark_done(ws: &mut Workspace, passed: &PassedStories) -> Result<(), Problem> {
    let marked = protection::read_plan(ws)?.marked(&passed.tasks)?;
    protection::write_plan(ws, &marked)?;
    if let Some(story_files) = ws.story_files() {
        story_files.add_progress(&passed.heading, &passed.learnings)?;
    }
    Ok(())
}

/// Returns what a worker's agent added to its copy of `progress.txt`, which is not merged.
pub fn learnings_in_copy(ws: &Workspace) -> Vec<String> {
    let (Some(story_files), Some(_)) = (ws.story_files(), &ws.worktree) else { return Vec::new() };
    let original = ws.setup.project.story_files(&story_files.progress_name()).progress_text();
    let (copy, known) = (story_files.progress_text(), original.lines().collect::<HashSet<_>>());
    copy.lines().filter(|line| !known.contains(line)).filter_map(project::learning).collect()
}

/// Saves `progress.txt` at the end of a start, for the archive. Without it, the archive takes the
/// file that is on disk then, so a failure is passed over.
pub fn remember_progress(setup: &ExecutorSetup, start: &Start) {
    let (Some(plan), true) = (&start.plan_file, start.stories) else { return };
    let path = setup.store.path(LAST_PROGRESS);
    match setup.project.story_files(plan).progress() {
        Ok(Some(bytes)) => drop(files::write_atomic(&path, &bytes)),
        _ => drop(std::fs::remove_file(path)),
    }
}
