use std::path::Path;

use ralph::{Error, Planner, Ralph};

pub fn evening(ralph: &Ralph, folder: &Path) -> Result<(), Error> {
    ralph.create(folder, "A task tracker.\n- Add a task\n- List the tasks", Planner::Offline)?;
    ralph.start(folder, 20)
}

pub fn morning(ralph: &Ralph, folder: &Path) -> Result<String, Error> {
    let status = ralph.status(folder)?;
    let (done, left) = (status.complete.len(), status.incomplete.len());
    Ok(format!("{}: {done} done, {left} to go. {}", status.state, status.learnings.join(" ")))
}
