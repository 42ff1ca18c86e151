//! Requests from other commands to a run: one small file each, taken in order.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use super::Store;
use crate::clock;
use crate::files::{self, FileError};

pub const LONGEST_NOTE: usize = 20_000;
/// The format's version is in the name, so that a later one's requests are left for it.
const ENDING: &str = ".v1.json";

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Request {
    StopAfterLoop,
    StopNow,
    Pause,
    Resume,
    Say(String),
}

pub struct Letter {
    pub request: Request,
    path: PathBuf,
}

impl Letter {
    pub fn discard(self) {
        let _ = std::fs::remove_file(self.path);
    }
}

impl Store {
    pub fn send(&self, request: &Request) -> Result<(), FileError> {
        self.create()?;
        let name = format!("{:015}-{}{ENDING}", clock::now().0, std::process::id());
        files::write_durably(
            &self.path("inbox").join(name),
            &serde_json::to_vec(request).unwrap_or_default(),
        )
    }

    pub fn letters(&self) -> Vec<Letter> {
        let read = |path: PathBuf| {
            Some(Letter {
                request: serde_json::from_slice(&std::fs::read(&path).ok()?).ok()?,
                path,
            })
        };
        files::entries(&self.path("inbox"))
            .into_iter()
            .filter(|path| files::name_of(path).ends_with(ENDING))
            .filter_map(read)
            .collect()
    }
}
