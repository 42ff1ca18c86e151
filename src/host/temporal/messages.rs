//! What the rest of Ralph gives to Temporal, and learns from it.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio_util::sync::CancellationToken;

use crate::model::remote::{Order, Progress, Receipt};

/// What is seen of a call while it lasts.
pub enum Sighting {
    /// No worker has been seen at any call for a while.
    NoWorker,
    Running(Progress),
    /// The server cannot be reached, for this reason.
    NoServer(String),
}

pub enum Fate {
    Ended(Receipt),
    /// It was cancelled before a worker took it.
    Withdrawn,
    /// Its worker went silent, or someone ended it on the server.
    Lost,
    /// It was to be cancelled, and there was no word of that in time.
    Unknown,
}

type MakeCall =
    dyn Fn(&Order, &watch::Sender<Progress>, &CancellationToken) -> Receipt + Send + Sync;

/// What a worker does.
#[derive(Clone)]
pub struct Service {
    pub jobs: u32,
    /// Makes one call, and blocks until it has ended.
    pub call: Arc<MakeCall>,
    /// Returns how long the worker must take no call, if it is at a limit.
    pub pause: Arc<dyn Fn() -> Option<Duration> + Send + Sync>,
    pub say: Arc<dyn Fn(&str) + Send + Sync>,
    pub stop: CancellationToken,
}
