//! Temporal, which queues a run's calls for workers on other machines and notices when one dies.
//!
//! Each call is a workflow with one activity. The run hosts the workflow, so a worker's death is
//! seen without another worker's help, and the workers host only the activity.

#[cfg(not(feature = "temporal"))]
mod absent;
#[cfg(feature = "temporal")]
mod connection;
#[cfg(feature = "temporal")]
mod dispatcher;
#[cfg_attr(not(feature = "temporal"), expect(dead_code, reason = "only Temporal makes these"))]
mod messages;
#[cfg(feature = "temporal")]
mod worker;
#[cfg(feature = "temporal")]
mod workflow;

#[cfg(not(feature = "temporal"))]
pub use self::absent::{Dispatcher, require_support, serve};
pub use self::messages::{Fate, Service, Sighting};
#[cfg(feature = "temporal")]
pub use self::{connection::require_support, dispatcher::Dispatcher, worker::serve};
