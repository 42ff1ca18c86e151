//! How the coordinator waits: for a job, for a limit or in a pause, and always for the user too.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};

use super::Coordinator;
use crate::engine::{Control, Event, Stop, Wait, WaitReason};
use crate::host::clock;
use crate::host::store::inbox::Request;
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::model::units::Timestamp;
use crate::run::job::{IdlePeriod, JobOutput};
use crate::run::requests;
use crate::view::{notification, render};

const POLL_EVERY: Duration = Duration::from_millis(500);
/// A wait may last for hours, and its countdown shows only seconds.
const POLL_IN_A_WAIT: Duration = Duration::from_secs(1);

impl Coordinator<'_> {
    /// Handles one message of a job or one poll of the user's requests, whichever comes first, or
    /// returns at `deadline`. Returns the output of the checkout's job, if that has ended.
    pub(super) async fn handle_next_input(
        &mut self,
        deadline: Option<Instant>,
    ) -> Result<Option<JobOutput>, Problem> {
        let is_attentive = self.lanes.is_any_running() || self.control.asked.pause;
        let interval = if is_attentive { POLL_EVERY } else { POLL_IN_A_WAIT };
        tokio::select! {
            biased;
            () = self.control.next_poll(interval) => {
                self.poll_control()?;
                self.recorder.show_jobs(self.lanes.busy_workers().len());
            }
            Some((lane, message)) = self.lanes.messages.recv() => return self.handle_message(lane, message),
            () = sleep_until(deadline.unwrap_or_else(Instant::now)), if deadline.is_some() => {}
        }
        Ok(None)
    }

    /// Takes the user's requests from the inbox, and keeps the journal's clock going.
    pub(super) fn poll_control(&mut self) -> Result<(), Problem> {
        self.control.check_signal();
        for queued in self.setup.store.queued_requests() {
            self.events_for(&queued.request)
                .into_iter()
                .try_for_each(|event| self.recorder.record(event))?;
            queued.discard();
        }
        for failure in self.notifier.take_failures() {
            self.recorder.notice_once(failure)?;
        }
        self.recorder.flush()
    }

    /// Takes a request, and returns the events that record it.
    fn events_for(&mut self, request: &Request) -> Vec<Event> {
        let is_in_a_loop = self.state().is_in_a_loop();
        match request {
            Request::StopNow => self.control.stop(Stop::Now),
            Request::StopAfterLoop => {
                self.control.stop(Stop::AfterLoop);
                return vec![Event::Notice(
                    "a stop was asked for: no further loop will begin".to_owned(),
                )];
            }
            Request::Pause => {
                self.control.asked.pause = true;
                if is_in_a_loop {
                    return vec![Event::Notice(
                        "a pause was asked for, and begins after this loop".to_owned(),
                    )];
                }
            }
            Request::Resume => {
                if self.control.resume() && is_in_a_loop {
                    return vec![Event::Resumed];
                }
            }
            Request::Say(_) | Request::Keep(_) | Request::Forget(_) | Request::Reply(_) => {
                return requests::events(self.state(), &Plan::default(), request);
            }
            Request::Skip(_) | Request::Retry(_) | Request::Accept(_) | Request::Reject(_) => {
                let mut settings = self.setup.settings.clone();
                self.state().start().pin_plan(&mut settings);
                let on_disk = self.setup.project.plan(&settings);
                let plan = on_disk.map_or_else(|_| self.current_plan(), |(_, plan)| plan.into());
                return requests::events(self.state(), &plan, request);
            }
        }
        Vec::new()
    }

    /// Returns when a worker has finished its job, when the user asks for something, or at `until`.
    pub(super) async fn await_workers(&mut self, until: Option<Timestamp>) -> Result<(), Problem> {
        let (busy, asked) = (self.lanes.busy_workers().len(), self.control.asked);
        let deadline = until.map(|until| Instant::now() + until.since(clock::now()));
        loop {
            self.handle_next_input(deadline).await?;
            let is_time = deadline.is_some_and(|deadline| Instant::now() >= deadline);
            if is_time
                || self.lanes.busy_workers().len() < busy.max(1)
                || self.control.asked != asked
            {
                return Ok(());
            }
        }
    }

    /// Returns when the wait is over, or when there is something else to decide.
    pub(super) async fn wait(&mut self, wait: Wait) -> Result<(), Problem> {
        let (length, began) = (wait.until.since(clock::now()), Instant::now());
        let deadline = began + self.time_left().map_or(length, |left| left.min(length));
        let can_be_cut = !matches!(wait.reason, WaitReason::CallLimit | WaitReason::Cooldown);
        self.inputs.idle_period = self.inputs.idle_period.max(Some(IdlePeriod::Wait));
        self.control.wants_wait_cut = false;
        self.refusal = None;
        self.recorder.record(Event::Waiting(wait.clone()))?;
        self.notifier.send(&self.recorder, notification::waiting(&wait));
        loop {
            let left = time_left(wait.until, clock::now(), length, began.elapsed());
            let is_cut = self.control.wants_wait_cut && can_be_cut;
            if is_cut && matches!(wait.reason, WaitReason::UsageLimit | WaitReason::UsageShare) {
                self.agents.lift_usage_limits()?;
            }
            if left.is_zero() || is_cut {
                return self.recorder.record(Event::WaitOver);
            }
            if self.control.asked != Control::default() || self.time_left() == Some(Duration::ZERO)
            {
                return Ok(());
            }
            self.recorder.reporter.status(Some(&render::wait_status(&wait, left)));
            self.handle_next_input(Some(deadline)).await?;
        }
    }

    pub(super) async fn pause(&mut self) -> Result<(), Problem> {
        self.inputs.idle_period = Some(IdlePeriod::Pause);
        self.recorder.record(Event::Paused)?;
        self.recorder.reporter.status(None);
        while self.control.asked == (Control { stop: None, pause: true })
            && self.time_left() != Some(Duration::ZERO)
        {
            self.handle_next_input(None).await?;
        }
        if self.control.asked.pause { Ok(()) } else { self.recorder.record(Event::Resumed) }
    }
}

/// What is left of a wait by the wall clock or the monotonic one, whichever says less. The wall
/// clock goes on while a laptop sleeps, and the monotonic one while the wall clock is set back.
fn time_left(until: Timestamp, now: Timestamp, length: Duration, awake_for: Duration) -> Duration {
    until.since(now).min(length.saturating_sub(awake_for))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_sleep_nor_a_clock_set_back_makes_a_wait_longer() {
        let hour = Duration::from_secs(3600);
        let left = |wall: i64| {
            time_left(Timestamp(0) + hour, Timestamp::from_seconds(wall), hour, hour / 6).as_secs()
        };
        assert_eq!([600, 8 * 3600, -86_400].map(left), [3000, 0, 3000]);
    }
}
