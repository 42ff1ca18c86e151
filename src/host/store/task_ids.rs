//! The lasting ids of each checklist's tasks.

use std::path::PathBuf;

use super::Store;
use crate::host::files;
use crate::model::plan::{Plan, TaskIds};
use crate::model::problem::Problem;
use crate::model::units::ContentId;

const MAX_FILE_MB: u64 = 256;

/// The ids of one plan file. Only the holder of the project's lock may save them during a run.
pub struct TaskIdFile {
    store: Store,
    path: PathBuf,
}

impl TaskIdFile {
    pub fn of(store: &Store, plan_name: &str) -> Self {
        let name = format!("task-ids/{:.16}.v1.json", ContentId::of(plan_name.as_bytes()).0);
        Self { path: store.path(&name), store: store.clone() }
    }

    /// Gives the plan's tasks their ids. Those of new tasks hold only once they are saved.
    pub fn apply(&self, plan: &mut Plan) -> Result<(), Problem> {
        self.read()?.assign(plan);
        Ok(())
    }

    pub fn apply_and_save(&self, plan: &mut Plan) -> Result<(), Problem> {
        let before = self.read()?;
        let mut ids = before.clone();
        ids.assign(plan);
        if ids == before {
            return Ok(());
        }
        if before == TaskIds::default() {
            self.store.create()?;
        }
        let json = serde_json::to_vec(&ids)
            .map_err(|error| Problem::system("save the tasks' ids", error))?;
        Ok(files::write_durably(&self.path, &json)?)
    }

    pub fn copy_to(&self, other: &Self) -> Result<(), Problem> {
        let json = files::read_up_to(&self.path, MAX_FILE_MB)?;
        Ok(json.map_or(Ok(()), |json| files::write_durably(&other.path, &json))?)
    }

    fn read(&self) -> Result<TaskIds, Problem> {
        let Some(json) = files::read_up_to(&self.path, MAX_FILE_MB)? else {
            return Ok(TaskIds::default());
        };
        serde_json::from_slice(&json).map_err(|_| {
            let cause = format!("the tasks' ids in {} are damaged", self.path.display());
            Problem::setup(cause, "Remove that file; the tasks are then numbered by their position")
        })
    }
}
