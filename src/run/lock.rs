//! Takes a project for a command that writes to its journal.

use crate::host::store::Store;
use crate::host::store::journal::Journal;
use crate::host::store::lock::Lock;
use crate::host::{clock, process, swap};
use crate::model::problem::Problem;

/// Takes the project's lock, ends any process that a killed run has left, and puts back the files
/// that it had swapped out. Also returns notices about that.
pub fn lock_project(store: &Store) -> Result<(Lock, Journal, Vec<String>), Problem> {
    let lock = store.lock()?;
    let journal = Journal::read(store)?;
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
    let mut notices = swap::undo_after_kill(store)?;
    if orphans > 0 {
        notices
            .push(format!("ended {orphans} of the last start's processes, which had outlived it"));
    }
    Ok((lock, journal, notices))
}
