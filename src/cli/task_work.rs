//! What the commands about one task's work begin with.

use super::{Location, inspect};
use crate::engine::RunState;
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::run::FileRoles;
use crate::view::task_history::TaskHistory;

pub struct TaskWork {
    pub history: TaskHistory,
    pub state: RunState,
    /// The plan as it is on disk.
    pub plan: Plan,
    roles: FileRoles,
}

impl TaskWork {
    pub fn read(location: &Location) -> Result<Self, Problem> {
        let (history, state) = TaskHistory::read(&location.store)?;
        let settings = inspect::last_run_settings(location, &state)?;
        let (_, plan) = inspect::present_plan(location, &settings, &state)?;
        let roles = FileRoles::of_last_run(&location.workspace(&state)?, &settings, &plan);
        Ok(Self { history, state, plan, roles })
    }

    /// Whether a change to this file can be part of a task's work.
    pub fn is_work(&self, path: &str) -> bool {
        self.roles.is_work(path)
    }
}
