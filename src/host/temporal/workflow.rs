//! The workflow and the activity of one call.

use std::sync::Arc;
use std::time::Duration;

use temporalio_client::RetryPolicy;
use temporalio_macros::{activities, workflow, workflow_methods};
use temporalio_sdk::activities::{ActivityContext, ActivityError};
use temporalio_sdk::{ActivityCancellationType, ActivityOptions, WorkflowContext, WorkflowResult};
use tokio::sync::{Notify, watch};

use super::messages::Service;
use crate::model::remote::{Order, Progress, Receipt};

/// A worker may take this long, beyond the call's own limit, to fetch, set up and push.
const TIME_AROUND_A_CALL: Duration = Duration::from_secs(3600);
pub const HEARTBEAT_EVERY: Duration = Duration::from_secs(1);

/// The queue of the workflows, which belongs to the workers' `queue`.
pub fn queue_of_runs(queue: &str) -> String {
    format!("{queue}-runs")
}

#[workflow]
#[derive(Default)]
pub struct RalphCall;

#[workflow_methods]
impl RalphCall {
    #[run]
    pub async fn run(
        context: &mut WorkflowContext<Self>,
        input: (String, Order),
    ) -> WorkflowResult<Receipt> {
        let (queue, order) = input;
        loop {
            let options =
                ActivityOptions::with_start_to_close_timeout(order.timeout + TIME_AROUND_A_CALL)
                    .task_queue(queue.clone())
                    .heartbeat_timeout(order.heartbeat_timeout)
                    .cancellation_type(ActivityCancellationType::WaitCancellationCompleted)
                    // Another attempt is another paid call, which must pass the run's limits and its breaker.
                    .retry_policy(RetryPolicy::builder().maximum_attempts(1).build())
                    .build();
            match context.execute_activity(Calls::call, order.clone(), options).await? {
                Receipt::Declined => {}
                receipt => return Ok(receipt),
            }
        }
    }
}

pub struct Calls {
    pub service: Service,
    /// Told of each call that has ended, after which the worker may be at a limit.
    pub ended: Arc<Notify>,
}

#[activities]
impl Calls {
    #[activity]
    pub async fn call(
        self: Arc<Self>,
        context: ActivityContext,
        order: Order,
    ) -> Result<Receipt, ActivityError> {
        let ((report, progress), cancel) =
            (watch::channel(Progress::default()), self.service.stop.child_token());
        let (call, is_cancelled) = (self.service.call.clone(), cancel.clone());
        let mut making = tokio::task::spawn_blocking(move || call(&order, &report, &is_cancelled));
        let mut beats = tokio::time::interval(HEARTBEAT_EVERY);
        loop {
            tokio::select! {
                receipt = &mut making => {
                    self.ended.notify_one();
                    return Ok(receipt?);
                }
                // The call still ends in the usual way, with what it has done so far.
                () = context.cancelled(), if !cancel.is_cancelled() => cancel.cancel(),
                _ = beats.tick() => {
                    let latest = progress.borrow().clone();
                    context.record_heartbeat(latest).await?;
                }
            }
        }
    }
}
