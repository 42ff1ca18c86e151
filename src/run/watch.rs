//! Listens to the user while something else goes on, and does the waiting.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::{Runner, guard, requests};
use crate::engine::{Cause, Ending, Event, Wait, WaitReason};
use crate::host::clock;
use crate::host::platform::Interrupts;
use crate::host::store::Store;
use crate::host::store::inbox::Request;
use crate::model::problem::{FailureKind, Problem};
use crate::model::text;
use crate::model::units::Timestamp;

const BEAT: Duration = Duration::from_millis(500);
/// A wait may last for hours, and its countdown shows only seconds.
const WAITING_BEAT: Duration = Duration::from_secs(1);

/// The more urgent is the greater.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Stop {
    AfterLoop,
    Now,
    Signal,
}

/// What ends all work at once. The run and its workers share them.
#[derive(Clone)]
pub struct Alarms {
    interrupted: &'static AtomicBool,
    /// A `stop --now` has been taken from the inbox, or the run has failed.
    stopping: Arc<AtomicBool>,
}

impl Alarms {
    pub fn new(interrupted: &'static AtomicBool) -> Self {
        Self { interrupted, stopping: Arc::default() }
    }

    fn raised(&self) -> Option<Stop> {
        let signal = self.interrupted.load(Ordering::SeqCst).then_some(Stop::Signal);
        signal.or(self.stopping.load(Ordering::SeqCst).then_some(Stop::Now))
    }

    /// For work that blocks: says whether the user, or the run's time limit, wants it ended.
    pub fn impatience(
        &self,
        store: &Store,
        time_left: Option<Duration>,
    ) -> Arc<dyn Fn() -> bool + Send + Sync> {
        let (alarms, store, began) = (self.clone(), store.clone(), std::time::Instant::now());
        Arc::new(move || {
            alarms.raised().is_some()
                || time_left.is_some_and(|left| began.elapsed() > left)
                || store.queued_requests().iter().any(|letter| letter.request == Request::StopNow)
        })
    }
}

pub struct Watch {
    interrupts: Interrupts,
    pub alarms: Alarms,
    /// Rung by a worker that has something to say.
    bell: Arc<Notify>,
    next_beat: Instant,
    pub stop: Option<Stop>,
    pub paused: bool,
    /// `ralph resume` came while the run was not paused: the user wants a wait cut short.
    nudged: bool,
}

impl Watch {
    pub fn of(alarms: Alarms) -> Result<Self, Problem> {
        let interrupts =
            Interrupts::listen().map_err(|error| Problem::system("listen for Ctrl-C", error))?;
        Ok(Self {
            interrupts,
            stop: alarms.raised(),
            alarms,
            bell: Arc::default(),
            next_beat: Instant::now(),
            paused: false,
            nudged: false,
        })
    }

    pub fn bell(&self) -> Arc<Notify> {
        Arc::clone(&self.bell)
    }

    /// Has the workers stop at once.
    pub fn call_off(&self) {
        self.alarms.stopping.store(true, Ordering::SeqCst);
    }

    /// Returns at the next beat, at a signal, or for a worker. Safe to cancel.
    pub async fn beat(&mut self) {
        self.beat_every(BEAT).await;
    }

    async fn beat_every(&mut self, span: Duration) {
        tokio::select! {
            biased;
            () = self.interrupts.next() => self.stop = Some(Stop::Signal),
            () = self.bell.notified() => {}
            () = sleep_until(self.next_beat) => self.next_beat = Instant::now() + span,
        }
    }

    /// Whether a stop has come that [`Runner::attend`] may not have taken yet.
    pub fn is_alarmed(&self) -> bool {
        self.alarms.raised().is_some()
    }

    pub fn must_stop_now(&self) -> bool {
        self.stop >= Some(Stop::Now)
    }

    pub fn ending(&self) -> Ending {
        let by = if self.stop == Some(Stop::Signal) {
            "interrupted by Ctrl-C or a signal"
        } else {
            "you asked for a stop"
        };
        Ending::new(Cause::Stopped, by)
    }
}

impl Runner<'_> {
    /// Takes the user's requests, and keeps the journal's clock going.
    pub(super) fn attend(&mut self) -> Result<(), Problem> {
        self.watch.stop = self.watch.stop.max(self.watch.alarms.raised());
        self.hear_workers()?;
        for letter in self.store.queued_requests() {
            match &letter.request {
                Request::StopAfterLoop => {
                    self.watch.stop = self.watch.stop.max(Some(Stop::AfterLoop));
                    self.record(Event::Notice(
                        "a stop was asked for: no further loop will begin".to_owned(),
                    ))?;
                }
                Request::StopNow => {
                    self.watch.stop = self.watch.stop.max(Some(Stop::Now));
                    self.watch.call_off();
                }
                Request::Pause => {
                    self.watch.paused = true;
                    if self.state().is_in_a_loop() {
                        self.record(Event::Notice(
                            "a pause was asked for, and begins after this loop".to_owned(),
                        ))?;
                    }
                }
                Request::Resume => {
                    let was_stopping =
                        self.watch.stop.take_if(|stop| *stop == Stop::AfterLoop).is_some();
                    self.watch.nudged = !std::mem::take(&mut self.watch.paused) && !was_stopping;
                    if !self.watch.nudged && self.state().is_in_a_loop() {
                        self.record(Event::Resumed)?;
                    }
                }
                Request::Say(note) => self.record(Event::Note(note.clone()))?,
                request @ (Request::Skip(_) | Request::Retry(_)) => {
                    let plan = self
                        .project
                        .plan(&self.settings)
                        .map_or_else(|_| self.plan.clone(), |it| it.1);
                    requests::facts(self.state(), &plan, request)
                        .into_iter()
                        .try_for_each(|fact| self.record(fact))?
                }
            }
            letter.discard();
        }
        self.notifier.failures().into_iter().try_for_each(|failure| self.notice_once(failure))?;
        self.recorder.keep_up()
    }

    /// A git command that was ended for the user's sake is no fault.
    pub(super) fn ending_after(&mut self, error: &Problem) -> Ending {
        let _ = self.attend();
        let folder_is_gone = guard::require_folder(&self.project).err();
        let error = folder_is_gone.as_ref().unwrap_or(error);
        match error.kind {
            FailureKind::Cancelled if self.watch.must_stop_now() => self.watch.ending(),
            FailureKind::Cancelled if self.allowed(BEAT).is_zero() => {
                Ending::new(Cause::MaxRuntime, "the time limit is reached")
            }
            _ => Ending::new(Cause::CannotRun, error.to_string()),
        }
    }

    /// Returns when the wait is over, or when there is something else to decide.
    pub(super) async fn wait(&mut self, wait: Wait) -> Result<(), Problem> {
        let (span, began) = (wait.until.since(clock::now()), Instant::now());
        let (over_at, out_of_time_at) = (began + span, began + self.allowed(span));
        let can_be_cut = !matches!(wait.reason, WaitReason::CallLimit | WaitReason::Cooldown);
        (self.tree_is_stale, self.watch.nudged) = (true, false);
        self.crew.refusal = None;
        self.record(Event::Waiting(wait.clone()))?;
        if wait.reason != WaitReason::BetweenLoops {
            self.notify_of_wait(&wait);
        }
        loop {
            let left = time_left(wait.until, clock::now(), span, began.elapsed());
            if left.is_zero() {
                return self.record(Event::WaitOver);
            }
            if self.watch.nudged && can_be_cut {
                if matches!(wait.reason, WaitReason::UsageLimit | WaitReason::UsageShare) {
                    self.roster.seats().iter().try_for_each(|seat| seat.ledger.clear_limits())?;
                }
                return self.record(Event::WaitOver);
            }
            if self.watch.stop.is_some()
                || self.watch.paused
                || (out_of_time_at < over_at && Instant::now() >= out_of_time_at)
            {
                return Ok(());
            }
            let countdown = text::countdown(left);
            self.recorder
                .screen
                .status(Some(&format!("Next call in {countdown}: {}", wait.detail)));
            tokio::select! {
                () = self.watch.beat_every(WAITING_BEAT) => self.attend()?,
                () = sleep_until(over_at.min(out_of_time_at)) => {}
            }
        }
    }

    /// Waits before something is tried again. A stop, or the run's time limit, cuts it short.
    pub(super) async fn sleep(&mut self, span: Duration) -> Result<(), Problem> {
        let over_at = Instant::now() + self.allowed(span);
        while Instant::now() < over_at && !self.watch.must_stop_now() {
            tokio::select! {
                () = self.watch.beat() => self.attend()?,
                () = sleep_until(over_at) => {}
            }
        }
        Ok(())
    }

    pub(super) async fn pause(&mut self) -> Result<(), Problem> {
        self.tree_is_stale = true;
        self.record(Event::Paused)?;
        self.recorder.screen.status(None);
        while self.watch.paused && self.watch.stop.is_none() && !self.allowed(BEAT).is_zero() {
            self.watch.beat().await;
            self.attend()?;
        }
        if let Some(repository) = self.checkout().filter(|_| self.project.root.is_dir()) {
            self.ignored.survey(&repository, &self.store)?;
        }
        if self.watch.paused { Ok(()) } else { self.record(Event::Resumed) }
    }
}

/// Both clocks are watched: the wall clock goes on while a laptop sleeps, and the monotonic one
/// while the wall clock is set back. A limit is checked again after its wait.
fn time_left(until: Timestamp, now: Timestamp, span: Duration, awake_for: Duration) -> Duration {
    until.since(now).min(span.saturating_sub(awake_for))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn neither_a_sleep_nor_a_clock_set_back_makes_a_wait_longer() {
        let left = |wall: i64, awake: u64| {
            let span = Duration::from_secs(3600);
            time_left(
                Timestamp(0) + span,
                Timestamp::from_seconds(wall),
                span,
                Duration::from_secs(awake),
            )
            .as_secs()
        };
        assert_eq!([left(600, 600), left(8 * 3600, 600), left(-86_400, 600)], [3000, 0, 3000]);
    }
}
