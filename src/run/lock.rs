//! Takes a project for a command that writes to its journal.

use super::executor::{protection, revert};
use super::last_start;
use crate::engine::Event;
use crate::host::project::Project;
use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::host::store::lock::Lock;
use crate::host::{clock, process, swap};
use crate::model::problem::Problem;
use crate::model::text;

/// Takes the project's lock, ends any process that a killed run has left, and puts back the files
/// that it had swapped out. Also returns notices about that.
pub fn lock_project(store: &Store) -> Result<(Lock, Journal, Vec<String>), Problem> {
    let lock = store.lock()?;
    let mut journal = Journal::read(store)?;
    let (session, start) = (journal.state.session(), journal.state.start());
    let has_not_ended = session.ending().is_none() && start.pid != 0;
    let Some(lock) = lock else {
        let mut cause = "another run holds this project".to_owned();
        if has_not_ended {
            cause += &format!(" (process {}, since {})", start.pid, clock::moment(session.began()));
        }
        let hint = "See it with `ralph status`, or end it with `ralph stop`";
        return Err(Problem::setup(cause, hint));
    };
    store.await_guardians()?;
    let was_killed = has_not_ended && !start.marker.is_empty();
    let orphans = if was_killed { process::end_orphans(&start.marker) } else { 0 };
    let mut notices = process::sandbox::tidy_after_kill(&store.folder);
    notices.extend(swap::undo_after_kill(store)?);
    if orphans > 0 {
        notices
            .push(format!("ended {orphans} of the last start's processes, which had outlived it"));
    }
    notices.extend(conclude_revert(store, &mut journal)?);
    Ok((lock, journal, notices))
}

/// Finishes or undoes a revert that a kill cut off. Returns notices about that.
fn conclude_revert(store: &Store, journal: &mut Journal) -> Result<Vec<String>, Problem> {
    let Some(mut cut_off) = journal.state.checkpoints().unfinished_revert().clone() else {
        return Ok(Vec::new());
    };
    let (project, mut notices) = (Project { root: cut_off.folder.clone().into() }, Vec::new());
    if let Some(protected) = journal.state.checkout().workspace().protected() {
        if project.root.is_dir() {
            notices = protection::restore_files(&project, store, store, protected)?;
        }
        journal.record(Event::Unprotected)?;
    }
    let plan_file = journal.state.start().plan_file.clone();
    if !cut_off.has_passed && revert::is_committed(&cut_off, plan_file.as_deref()) {
        cut_off.has_passed = true;
        journal.record(Event::RevertPassed(Box::new(cut_off.clone())))?;
    }
    let repository = if cut_off.has_passed && project.root.is_dir() {
        last_start::repository(&project, store, &journal.state)?
    } else {
        None
    };
    notices.extend(revert::conclude(store, &cut_off, repository.as_ref(), journal.state.start())?);
    journal.record(Event::RevertEnded)?;
    let (tasks, how) =
        (text::list(&cut_off.titles, 5), if cut_off.has_passed { "finished" } else { "undone" });
    notices.push(format!("the revert of {tasks} was cut off, and is now {how}"));
    Ok(notices)
}
