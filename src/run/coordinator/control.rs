//! The stop or the pause that the user has asked for.

use std::time::Duration;

use tokio::time::{Instant, sleep_until};
use tokio_util::sync::CancellationToken;

use crate::engine::{Control, Stop};

pub struct UserControl {
    pub asked: Control,
    /// `ralph resume` came while the run was not paused, so the user wants a wait cut short.
    pub wants_wait_cut: bool,
    interrupted: CancellationToken,
    /// Ends the work of all jobs at once.
    cancel: CancellationToken,
    next_poll: Instant,
}

impl UserControl {
    pub fn new(interrupted: CancellationToken, cancel: CancellationToken) -> Self {
        let (asked, next_poll) = (Control::default(), Instant::now());
        Self { asked, wants_wait_cut: false, interrupted, cancel, next_poll }
    }

    /// Returns at a signal, or once `interval` has passed since it last returned. Safe to cancel.
    pub async fn next_poll(&mut self, interval: Duration) {
        tokio::select! {
            () = self.interrupted.cancelled(), if self.asked.stop != Some(Stop::Signal) => {}
            () = sleep_until(self.next_poll) => self.next_poll = Instant::now() + interval,
        }
        self.check_signal();
    }

    pub fn check_signal(&mut self) {
        if self.interrupted.is_cancelled() {
            self.stop(Stop::Signal);
        }
    }

    pub fn stop(&mut self, stop: Stop) {
        self.asked.stop = self.asked.stop.max(Some(stop));
        if stop >= Stop::Now {
            self.cancel.cancel();
        }
    }

    /// Takes back a pause, or a stop after the loop. Returns whether there was one.
    pub fn resume(&mut self) -> bool {
        let was_stopping = self.asked.stop.take_if(|stop| *stop == Stop::AfterLoop).is_some();
        let was_paused = std::mem::take(&mut self.asked.pause);
        self.wants_wait_cut = !was_paused && !was_stopping;
        !self.wants_wait_cut
    }
}
