//! Takes disputed work out of the checkout, and brings it back once the user has accepted it.

use std::collections::HashSet;

use super::closing::{self, Closing};
use super::commit_message::CommitMessage;
use super::gates::{Checks, Occasion};
use super::workspace::Workspace;
use super::{commit, measure, observe, ownership, stories};
use crate::engine::edits::EditsUpdate;
use crate::engine::{Dispute, Event, Merge, PassedStories, PlanView, Question, UnacceptedWork};
use crate::host::clock;
use crate::host::contents::{self, Contents, Replacements};
use crate::model::analysis::progress::{Change, Version};
use crate::model::plan::TaskRef;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

/// Puts the files back as they were before the work. A file that the user has changed since stays.
pub fn take_out(ws: &mut Workspace, work: &UnacceptedWork) -> Result<(), Problem> {
    let (replacements, conflicts) = merge(ws, &work.after, &work.before, &work.files)?;
    if !conflicts.is_empty() {
        let paths = text::list(conflicts, 8);
        ws.notice(format!(
            "{paths} could not be set aside with the rest of the work, and stays as it is"
        ));
    }
    write_as_agent(ws, &replacements)
}

/// Brings the accepted work back, and closes its tasks if the gates are green. Otherwise the agent
/// carries on from there. Safe to repeat.
pub async fn restore(ws: &mut Workspace, question: &Question) -> Result<(), Problem> {
    let (id, work, mut declarations) = (&question.id, question.work(), Vec::new());
    let dispute =
        question.dispute().ok_or_else(|| Problem::bug("only a dispute has work to accept"))?;
    observe::rescan(ws)?;
    let (replacements, conflicts) = merge(ws, &work.before, &work.after, &work.files)?;
    let is_withdrawn =
        ws.context.start.stories && !dispute.tasks.is_empty() && ws.lane.assignment().is_none();
    if is_withdrawn {
        ws.notice(format!(
            "the story of question {id} is no longer open, so its work stays parked"
        ));
    } else if !conflicts.is_empty() {
        let (paths, tests) = (text::list(conflicts, 8), text::list(dispute.tests(), 20));
        ws.notice(format!(
            "the work of question {id} no longer fits {paths}, so the agent does it again"
        ));
        let see =
            question.kept_on.as_ref().map(|name| format!(" `git show {name}` has the first try."));
        let note = format!("You may change {tests}, as you declared. Declare it again.");
        ws.record(Event::Note(note + &see.unwrap_or_default()))?;
    } else {
        write_as_agent(ws, &replacements)?;
        match check(ws, dispute).await? {
            Some(true) => {}
            Some(false) => declarations.clone_from(&dispute.declarations),
            None => return Ok(()),
        }
    }
    ws.record(Event::QuestionClosed { id: id.clone(), declarations })
}

/// Returns whether the work is accepted, or `None` if the gates were cut short.
async fn check(ws: &mut Workspace, dispute: &Dispute) -> Result<Option<bool>, Problem> {
    let mut closing = Closing::of_claimed(ws, &dispute.claimed);
    let mut scope = closing.scope(ws, Occasion::Loop);
    scope.declarations.extend(dispute.declarations.iter().cloned());
    let head = ws.repository.as_ref().and_then(|repository| repository.head());
    let mut checks = Checks::run(ws, scope).await?;
    // The user has vouched for this work, so it needs no proof.
    let names = text::list(dispute.claimed.iter().map(TaskRef::label), usize::MAX);
    let heading =
        format!("{} - {names} (accepted by the user)", clock::date_and_time(clock::now()));
    let passed =
        PassedStories { tasks: dispute.claimed.clone(), heading, ..PassedStories::default() };
    let mut is_accepted = checks.are_green();
    if ws.lane.assignment().is_some() {
        is_accepted = is_accepted
            && !passed.tasks.is_empty()
            && stories::commit(ws, &passed, &mut checks).await?;
    } else if is_accepted {
        closing::set_done(ws, &closing.keys(), true)?;
        let message =
            CommitMessage::of_loop(&ws.cache.plan, &ws.project.plan(&ws.settings)?.1, &[], 0);
        commit::commit(ws, &mut checks, &message).await?;
        is_accepted = checks.are_green();
        closing::set_done(ws, &closing.keys(), is_accepted)?;
    }
    let mut accepted = if is_accepted { closing.review(ws, &checks, true)?.accepted } else { None };
    for change in accepted.iter_mut().flat_map(|accepted| &mut accepted.changes) {
        if dispute.tests().any(|test| change.tests.contains(test)) {
            change.reason += " (you accepted this)";
        }
    }
    measure::record_tree(ws, Some(&checks))?;
    let Some(run) = checks.finish(ws, Some(*ws.known().fingerprint())) else { return Ok(None) };
    ws.record(Event::GatesRan(run))?;
    if is_accepted {
        let copy = stories::save_plan(ws)?;
        let plan =
            PlanView::of(&ws.saved_plan(copy.as_ref()), copy, ws.known().plan().dropped.clone());
        let commits =
            ws.repository.iter().flat_map(|it| it.commits_since(head.as_deref())).collect();
        ws.record(Event::Merged(Box::new(Merge { passed, commits, plan, accepted })))?;
    }
    Ok(Some(is_accepted))
}

/// Works out what `files` hold once their changes between two snapshots are made in the workspace.
/// Also returns the files in which that cannot be done.
fn merge(
    ws: &mut Workspace,
    from: &ContentId,
    to: &ContentId,
    files: &[String],
) -> Result<(Replacements, Vec<String>), Problem> {
    let present = ws.latest_snapshot();
    let differing =
        |changes: Option<Vec<Change>>| changes.map(|it| it.into_iter().map(|it| it.path));
    let (Some(changes), Some(unlike_from), Some(unlike_to)) = (
        ws.snapshots.changes(from, to),
        differing(ws.snapshots.changes(from, &present)).map(HashSet::<_>::from_iter),
        differing(ws.snapshots.changes(to, &present)).map(HashSet::<_>::from_iter),
    ) else {
        return Ok((Replacements::new(), files.to_vec()));
    };
    let (mut replacements, mut conflicts) = (Replacements::new(), Vec::new());
    for Change { path, old, new, .. } in changes.into_iter().filter(|it| files.contains(&it.path)) {
        let stored = |version: &Option<Version>| ws.snapshots.contents(version.as_ref()?, &path);
        let on_disk = contents::read(&ws.project.root, &path)?;
        let merged = match (stored(&old), stored(&new), &on_disk, &ws.repository) {
            _ if !unlike_to.contains(&path) => Some(on_disk),
            (_, wanted, ..) if !unlike_from.contains(&path) => (wanted.is_some() == new.is_some()
                && is_restorable(ws, old.as_ref(), &path))
            .then_some(wanted),
            (Some(old), Some(new), Some(on_disk), Some(repository)) => repository
                .merge_contents(&old.bytes, &new.bytes, &on_disk.bytes)?
                .map(|bytes| Some(Contents { bytes, ..new })),
            _ => None,
        };
        match merged {
            Some(contents) => drop(replacements.insert(path, contents)),
            None => conflicts.push(path),
        }
    }
    Ok((replacements, conflicts))
}

/// Without git the snapshots hold no binary file, so one that is replaced would be lost.
fn is_restorable(ws: &Workspace, version: Option<&Version>, path: &str) -> bool {
    version.is_none_or(|version| ws.snapshots.contents(version, path).is_some())
}

/// Writes the files, and records that the change is not the user's.
fn write_as_agent(ws: &mut Workspace, replacements: &Replacements) -> Result<(), Problem> {
    let mut to_write = Replacements::new();
    // A kill may have come after a file was written, so that it now passes for the user's.
    let mut written_earlier = std::collections::BTreeMap::new();
    for (path, wanted) in replacements {
        if contents::read(&ws.project.root, path)? == *wanted {
            written_earlier.insert(path.clone(), None);
        } else {
            to_write.insert(path.clone(), wanted.clone());
        }
    }
    contents::write(&ws.project.root, &to_write)?;
    let (tree, unreadable) = (ws.snapshots.take()?, ws.snapshots.unreadable());
    ownership::attribute_call(ws, &tree)?;
    ownership::record_edits(ws, EditsUpdate { tree, files: written_earlier, unreadable })?;
    measure::record_tree(ws, None)
}
