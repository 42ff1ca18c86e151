//! Takes calls from the queue, for as long as the machine is at no limit.

use std::sync::Arc;
use std::time::Duration;

use temporalio_client::Client;
use temporalio_sdk::runtime::PollerBehavior;
use temporalio_sdk::runtime::worker_tuner::{FixedSizeSlotSupplier, TunerHolder};
use temporalio_sdk::{Runtime, Worker, WorkerOptions};
use tokio::sync::Notify;

use super::connection::{connect, root_cause};
use super::messages::Service;
use super::workflow::{Calls, HEARTBEAT_EVERY};
use crate::model::problem::Problem;

/// Other runs on this machine count against its limits too, so they are looked at now and then.
const LOOK_EVERY: Duration = Duration::from_secs(10);

/// Returns once `service.stop` is cancelled, and the calls under way have ended.
pub async fn serve(address: &str, queue: &str, service: Service) -> Result<(), Problem> {
    let client = connect(address).await?;
    let runtime = Runtime::from_current_tokio(Default::default()).map_err(cannot_work)?;
    while !service.stop.is_cancelled() {
        match (service.pause)() {
            Some(length) => drop(
                service.stop.run_until_cancelled(tokio::time::sleep(length.min(LOOK_EVERY))).await,
            ),
            None => {
                (service.say)("Waiting for calls.");
                poll(&runtime, client.clone(), queue, &service).await?;
            }
        }
    }
    Ok(())
}

async fn poll(
    runtime: &Runtime,
    client: Client,
    queue: &str,
    service: &Service,
) -> Result<(), Problem> {
    let (slots, ended) =
        (FixedSizeSlotSupplier::new(service.jobs as usize), Arc::new(Notify::new()));
    let tuner = TunerHolder::builder()
        .activity_task_slot_supplier(slots)
        .workflow_task_slot_supplier(FixedSizeSlotSupplier::new(2))
        .local_activity_task_slot_supplier(slots)
        .nexus_task_slot_supplier(slots);
    let options = WorkerOptions::new(queue)
        .register_activities(Calls { service: service.clone(), ended: ended.clone() })
        .tuner(tuner.build())
        .activity_task_poller_behavior(PollerBehavior::SimpleMaximum(1))
        // A cancel reaches a worker only in the reply to a heartbeat.
        .max_heartbeat_throttle_interval(HEARTBEAT_EVERY * 2)
        .build();
    let mut worker = Worker::new(runtime, client, options).map_err(cannot_work)?;
    let (shut_down, mut is_closing) = (worker.shutdown_handle(), false);
    let mut running = std::pin::pin!(worker.run());
    loop {
        tokio::select! {
            result = &mut running => return result.map_err(cannot_work),
            () = service.stop.cancelled(), if !is_closing => {}
            () = ended.notified() => {}
            () = tokio::time::sleep(LOOK_EVERY) => {}
        }
        if !is_closing && (service.stop.is_cancelled() || (service.pause)().is_some()) {
            is_closing = true;
            shut_down();
        }
    }
}

pub(super) fn cannot_work(error: impl std::error::Error + 'static) -> Problem {
    Problem::setup(
        format!("Temporal refuses the work: {}", root_cause(&error)),
        "Check TEMPORAL_NAMESPACE, and the rights of TEMPORAL_API_KEY",
    )
}
