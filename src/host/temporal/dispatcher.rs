//! A run's side of Temporal: it starts each call's workflow, hosts it, and follows it to its end.

use std::sync::{Arc, Mutex, PoisonError, mpsc};
use std::time::{Duration, Instant};

use temporalio_client::errors::{WorkflowGetResultError, WorkflowStartError};
use temporalio_client::{
    Client, WorkflowIdConflictPolicy, WorkflowIdReusePolicy, WorkflowStartOptions,
};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::time::{sleep, timeout};
use tokio_util::sync::{CancellationToken, DropGuard};

use super::connection::{connect, root_cause};
use super::messages::{Fate, Sighting};
use super::worker::cannot_work;
use super::workflow::{RalphCall, queue_of_runs};
use crate::host::process;
use crate::model::problem::Problem;
use crate::model::remote::{Order, Progress};

const LOOK_EVERY: Duration = Duration::from_secs(1);
/// After this long, the user is told of a server that does not answer, or of a queue with no worker.
const PATIENCE: Duration = Duration::from_secs(10);
/// How long a stop waits for a worker to hand in what it has done.
const CANCEL_TIMEOUT: Duration = Duration::from_secs(30);

pub struct Dispatcher {
    client: Client,
    queue: String,
    /// When a worker was last seen at any of the run's calls.
    worker_seen: Mutex<Option<Instant>>,
    /// Why the workflows are no longer hosted, if they are not.
    failure: Arc<Mutex<Option<Problem>>>,
    _stop_hosting: DropGuard,
}

impl Dispatcher {
    /// The connection and the workflows live on a thread of their own, since the lanes block.
    pub fn connect(address: &str, queue: &str) -> Result<Self, Problem> {
        let cannot_start = |error| Problem::system("start a thread", error);
        let ((sender, connected), stop, failure) =
            (mpsc::channel(), CancellationToken::new(), Arc::<Mutex<_>>::default());
        let (runtime, address, own_queue) =
            (process::runtime().map_err(cannot_start)?, address.to_owned(), queue_of_runs(queue));
        let (is_stopped, failed) = (stop.clone(), Arc::clone(&failure));
        let hosting = move || {
            let result = runtime
                .block_on(is_stopped.run_until_cancelled(host(&address, &own_queue, &sender)));
            if let Some(Err(problem)) = result {
                *failed.lock().unwrap_or_else(PoisonError::into_inner) = Some(problem.clone());
                // Nobody listens any more if the connection was made.
                let _ = sender.send(Err(problem));
            }
        };
        std::thread::Builder::new().spawn(hosting).map_err(cannot_start)?;
        let client =
            connected.recv().map_err(|_| Problem::bug("Temporal's thread has ended"))??;
        Ok(Self {
            client,
            queue: queue.to_owned(),
            worker_seen: Mutex::default(),
            failure,
            _stop_hosting: stop.drop_guard(),
        })
    }

    /// Starts the call unless it has been started, and returns when it has ended. Safe to repeat.
    pub async fn follow(
        &self,
        order: &Order,
        cancel: &CancellationToken,
        mut see: impl FnMut(Sighting),
    ) -> Fate {
        let id = format!("ralph-{}", order.id);
        let cancelling = async {
            cancel.cancelled().await;
            let handle = self.client.get_workflow_handle::<RalphCall>(&id);
            let asking = async {
                // The workflow may be just about to start.
                loop {
                    let _ = handle.cancel(Default::default()).await;
                    sleep(LOOK_EVERY).await;
                }
            };
            timeout(CANCEL_TIMEOUT, asking).await
        };
        tokio::select! {
            fate = self.run(&id, order) => fate,
            _ = cancelling => Fate::Unknown,
            fate = self.watch(&id, &mut see) => fate,
        }
    }

    async fn run(&self, id: &str, order: &Order) -> Fate {
        loop {
            let options = WorkflowStartOptions::new(queue_of_runs(&self.queue), id)
                .id_conflict_policy(WorkflowIdConflictPolicy::UseExisting)
                .id_reuse_policy(WorkflowIdReusePolicy::RejectDuplicate)
                .build();
            match self
                .client
                .start_workflow(RalphCall::run, (self.queue.clone(), order.clone()), options)
                .await
            {
                Ok(_) | Err(WorkflowStartError::AlreadyStarted { .. }) => {
                    match self
                        .client
                        .get_workflow_handle::<RalphCall>(id)
                        .get_result(Default::default())
                        .await
                    {
                        Ok(receipt) => {
                            self.note_worker();
                            return Fate::Ended(receipt);
                        }
                        Err(WorkflowGetResultError::Cancelled { .. }) => return Fate::Withdrawn,
                        Err(WorkflowGetResultError::Rpc(_)) => {}
                        Err(_) => return Fate::Lost,
                    }
                }
                // `watch` tells the user.
                Err(_) => {}
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Returns only if the call cannot go on.
    async fn watch(&self, id: &str, see: &mut impl FnMut(Sighting)) -> Fate {
        let (handle, began) = (self.client.get_workflow_handle::<RalphCall>(id), Instant::now());
        loop {
            sleep(LOOK_EVERY).await;
            if let Some(problem) =
                self.failure.lock().unwrap_or_else(PoisonError::into_inner).clone()
            {
                see(Sighting::NoServer(problem.to_string()));
                return Fate::Unknown;
            }
            let description = match timeout(PATIENCE, handle.describe(Default::default())).await {
                Ok(Ok(description)) => description,
                Ok(Err(_)) if began.elapsed() < PATIENCE => continue,
                Ok(Err(error)) => {
                    see(Sighting::NoServer(root_cause(&error)));
                    continue;
                }
                Err(_) => {
                    see(Sighting::NoServer("it does not answer".to_owned()));
                    continue;
                }
            };
            let heartbeats = description
                .raw()
                .pending_activities
                .iter()
                .filter_map(|it| it.heartbeat_details.as_ref()?.payloads.first());
            let progress = heartbeats
                .filter_map(|it| serde_json::from_slice::<Progress>(&it.data).ok())
                .next();
            let seen = *self.worker_seen.lock().unwrap_or_else(PoisonError::into_inner);
            if let Some(progress) = progress {
                self.note_worker();
                see(Sighting::Running(progress));
            } else if seen.unwrap_or(began).max(began).elapsed() > PATIENCE {
                see(Sighting::NoWorker);
            }
        }
    }

    fn note_worker(&self) {
        *self.worker_seen.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }
}

async fn host(
    address: &str,
    queue: &str,
    connected: &mpsc::Sender<Result<Client, Problem>>,
) -> Result<(), Problem> {
    let client = connect(address).await?;
    // This fails at once for a namespace that is missing, or a key that may not use it.
    if let Err(error) =
        client.get_workflow_handle::<RalphCall>("ralph-none").describe(Default::default()).await
        && let why = root_cause(&error)
        && !why.contains("ralph-none")
    {
        return Err(cannot_work(error));
    }
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(cannot_work)?;
    // With no cache, the server does not wait for a run that was killed before it asks the next.
    let options = WorkerOptions::new(queue)
        .register_workflow::<RalphCall>()
        .map_err(cannot_work)?
        .max_cached_workflows(0)
        .build();
    let mut worker = Worker::new(&runtime, client.clone(), options).map_err(cannot_work)?;
    let _ = connected.send(Ok(client));
    worker.run().await.map_err(cannot_work)
}
