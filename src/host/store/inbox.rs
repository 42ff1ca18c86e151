//! Requests from other commands to a run: one small file each, taken in order.

use std::path::PathBuf;

use super::Store;
use crate::host::clock;
use crate::host::files::{self, FileError};

pub const MAX_NOTE_BYTES: usize = 20_000;
/// The format's version is in each file's name, so that a newer Ralph's requests are left alone.
const VERSION: &str = "v1";

/// These are empty files, which can be made even on a full disk.
static SIGNALS: [(&str, Request); 4] = [
    ("stop", Request::StopAfterLoop),
    ("stop-now", Request::StopNow),
    ("pause", Request::Pause),
    ("resume", Request::Resume),
];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Request {
    StopAfterLoop,
    StopNow,
    Pause,
    Resume,
    Say(String),
    /// A note for every later prompt, and the text of such a note that is to go.
    Keep(String),
    Forget(String),
    Skip(String),
    Retry(String),
    /// Answers to the question with this id.
    Accept(String),
    Reject(String),
    /// A question's id, a space, and the user's reply.
    Reply(String),
}

impl Request {
    /// Whether the request waits for the next start, if this start does not get to it.
    pub fn survives_restart(&self) -> bool {
        self.verb_and_text().is_some()
    }

    fn verb_and_text(&self) -> Option<(&'static str, &str)> {
        match self {
            Self::Say(note) => Some(("say", note)),
            Self::Keep(note) => Some(("keep", note)),
            Self::Forget(note) => Some(("forget", note)),
            Self::Skip(id) => Some(("skip", id)),
            Self::Retry(id) => Some(("retry", id)),
            Self::Accept(id) => Some(("accept", id)),
            Self::Reject(id) => Some(("reject", id)),
            Self::Reply(reply) => Some(("reply", reply)),
            _ => None,
        }
    }
}

pub struct QueuedRequest {
    pub request: Request,
    path: PathBuf,
}

impl QueuedRequest {
    pub fn discard(self) {
        let _ = std::fs::remove_file(self.path);
    }
}

impl Store {
    pub fn send(&self, request: &Request) -> Result<(), FileError> {
        self.create()?;
        let signal = SIGNALS.iter().find(|(_, known)| known == request).map(|(verb, _)| *verb);
        let verb = signal.or(request.verb_and_text().map(|(verb, _)| verb)).unwrap_or_default();
        let name = format!("{:015}-{}.{verb}.{VERSION}", clock::now().0, std::process::id());
        let path = self.path("inbox").join(name);
        match request.verb_and_text() {
            Some((_, text)) => files::write_durably(&path, text.as_bytes()),
            None => files::create(&path, b"").map(drop),
        }
    }

    pub fn queued_requests(&self) -> Vec<QueuedRequest> {
        let read = |path: PathBuf| {
            let text = || std::fs::read_to_string(&path).ok();
            let request = match files::name_of(&path).split('.').collect::<Vec<_>>()[..] {
                [_, "say", VERSION] => Request::Say(text()?),
                [_, "keep", VERSION] => Request::Keep(text()?),
                [_, "forget", VERSION] => Request::Forget(text()?),
                [_, "skip", VERSION] => Request::Skip(text()?),
                [_, "retry", VERSION] => Request::Retry(text()?),
                [_, "accept", VERSION] => Request::Accept(text()?),
                [_, "reject", VERSION] => Request::Reject(text()?),
                [_, "reply", VERSION] => Request::Reply(text()?),
                [_, verb, VERSION] => SIGNALS.iter().find(|(known, _)| *known == verb)?.1.clone(),
                _ => return None,
            };
            Some(QueuedRequest { request, path })
        };
        files::entries(&self.path("inbox")).into_iter().filter_map(read).collect()
    }
}
