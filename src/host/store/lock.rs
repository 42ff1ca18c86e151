//! Allows one run per project. The system drops a lock when its holder dies, so none is stale.

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::Store;
use crate::host::files::{Context, FileError};

pub struct Lock(#[expect(dead_code, reason = "held for its lock")] File);

pub(super) fn open(path: &Path) -> Result<File, FileError> {
    File::options().read(true).write(true).create(true).truncate(false).open(path).to("open", path)
}

fn take(path: &Path, timeout: Duration) -> Result<Option<Lock>, FileError> {
    let (file, began) = (open(path)?, Instant::now());
    loop {
        match file.try_lock() {
            Ok(()) => return Ok(Some(Lock(file))),
            Err(TryLockError::WouldBlock) if began.elapsed() < timeout => {
                std::thread::sleep(Duration::from_millis(20))
            }
            Err(TryLockError::WouldBlock) => return Ok(None),
            Err(TryLockError::Error(error)) => return Err(error).to("lock", path),
        }
    }
}

impl Store {
    /// Locks the project, or returns `None` if a run holds it. Waits a moment first, as a reader may
    /// be testing the lock.
    pub fn lock(&self) -> Result<Option<Lock>, FileError> {
        self.create()?;
        take(&self.path("run.lock"), Duration::from_secs(1))
    }

    pub fn is_locked(&self) -> bool {
        File::open(self.path("run.lock"))
            .is_ok_and(|file| matches!(file.try_lock_shared(), Err(TryLockError::WouldBlock)))
    }

    /// Calls `read`, and also returns whether a run holds the project. The lock is tested before
    /// and after, so that a run which ends or begins meanwhile is not taken for a killed run.
    pub fn read_held<T, E>(&self, read: impl FnOnce() -> Result<T, E>) -> Result<(T, bool), E> {
        let was_held = self.is_locked();
        Ok((read()?, was_held || self.is_locked()))
    }

    /// Waits for the guardians of a killed run to finish cleaning up, and returns their lock file.
    pub fn await_guardians(&self) -> Result<PathBuf, FileError> {
        let path = self.path("children.lock");
        take(&path, Duration::from_secs(10))?;
        Ok(path)
    }
}
