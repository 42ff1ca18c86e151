//! The run's side of parallel work: sends workers off, and writes their facts.
//!
//! A worker is a thread with a [`Runner`] of its own, for one job. It waits for each of its facts
//! to be in the journal, so there is still one writer, and a fact is written before it is acted on.

use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, Sender};
use std::thread::JoinHandle;

use tokio::sync::Notify;
use tokio::time::{Instant, sleep_until};

use super::Runner;
use super::worker;
use crate::engine::limiter::Usage;
use crate::engine::{Event, Job, Record, Wait};
use crate::host::clock;
use crate::host::git::{Repository, Worktree};
use crate::host::project::Saved;
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::Timestamp;
use crate::view::render::Line;
use crate::view::render::Reporter;
use crate::view::render::Tone;

pub type JobResult = Result<Option<Wait>, Problem>;

enum Message {
    Event(Box<Event>, Sender<Record>),
    Line(Line),
    Usage(Usage),
    Done(JobResult),
}

/// A worker's line to the run.
#[derive(Clone)]
pub struct Link {
    worker: u32,
    post: Sender<(u32, Message)>,
    bell: Arc<Notify>,
}

impl Link {
    fn send(&self, message: Message) {
        let _ = self.post.send((self.worker, message));
        self.bell.notify_one();
    }

    /// `None` if the run could not write it.
    pub fn record(&self, fact: Event) -> Option<Record> {
        let (reply, written) = mpsc::channel();
        self.send(Message::Event(Box::new(fact), reply));
        written.recv().ok()
    }

    pub fn report_usage(&self, usage: Usage) {
        self.send(Message::Usage(usage));
    }
}

impl Reporter for Link {
    fn line(&mut self, line: &Line) {
        self.send(Message::Line(line.clone()));
    }

    fn status(&mut self, _: Option<&str>) {}
}

pub struct Crew {
    post: Sender<(u32, Message)>,
    inbox: Receiver<(u32, Message)>,
    pub busy: Vec<(u32, Job)>,
    /// What the ledger told the last worker that it turned away.
    pub refusal: Option<Wait>,
    /// A merge has changed the user's tree since it was last looked at.
    pub has_landed: bool,
    /// Threads that are deleting finished worktrees.
    pub cleaners: Vec<JoinHandle<()>>,
}

impl Default for Crew {
    fn default() -> Self {
        let (post, inbox) = mpsc::channel();
        Self {
            post,
            inbox,
            busy: Vec::new(),
            refusal: None,
            has_landed: false,
            cleaners: Vec::new(),
        }
    }
}

impl Runner<'_> {
    pub(super) fn main_repository(&self) -> Result<Repository, Problem> {
        self.repository.clone().ok_or_else(|| {
            Problem::refused(
                "parallel work is under way, and needs its repository. Put it back".to_owned(),
            )
        })
    }

    pub(super) fn worktree(&self, worker: u32) -> Result<Worktree, Problem> {
        let folder = self.store.of_worker(worker).path("tree");
        Ok(Worktree::at(&self.main_repository()?, folder))
    }

    /// The files that govern the run, as they are here. Workers get copies, and cannot change them.
    pub(super) fn lent_files(&self) -> Result<Vec<Saved>, Problem> {
        let inputs = self.project.inputs(&self.settings)?;
        let notes = inputs.notes.as_ref().map(|notes| &notes.document.name);
        let own = inputs.files().into_iter().filter(|(name, _)| Some(name) != notes);
        let as_protected = |(name, bytes): (String, &[u8])| {
            let bytes = self.protected_contents(&name).unwrap_or(bytes.to_vec());
            (name, Some(bytes))
        };
        let mut lent: Vec<_> = own.map(as_protected).collect();
        lent.extend(self.config.files.iter().cloned());
        if let Some(beside) = self.beside() {
            lent.push((beside.progress_name(), beside.progress()?));
        }
        lent.retain(|(name, _)| self.project.contains(name));
        Ok(lent)
    }

    pub(super) fn start_job(&mut self, number: u32, job: Job) -> Result<(), Problem> {
        let (worktree, state) = (self.worktree(number)?, self.state().for_job(number));
        self.protect()?;
        let kit = self.kit(state, worktree, self.lent_files()?)?;
        let link = Link { worker: number, post: self.crew.post.clone(), bell: self.watch.bell() };
        let thread = std::thread::Builder::new().spawn(move || {
            let work = std::panic::AssertUnwindSafe(|| worker::work(kit, job, link.clone()));
            let broken = |_| Err(Problem::bug(format!("worker {number} panicked")));
            link.send(Message::Done(std::panic::catch_unwind(work).unwrap_or_else(broken)));
        });
        thread.map_err(|error| Problem::system("start a worker", error))?;
        self.crew.busy.push((number, job));
        Ok(())
    }

    pub(super) fn hear_workers(&mut self) -> Result<(), Problem> {
        while let Ok((worker, message)) = self.crew.inbox.try_recv() {
            match message {
                Message::Event(fact, reply) => {
                    drop(reply.send(self.recorder.record_for(Some(worker), *fact)?))
                }
                Message::Line(line) => {
                    let line = line.for_worker(self.state().of_worker(Some(worker)));
                    self.recorder.screen.line(&line);
                }
                Message::Usage(usage) => {
                    self.recorder.usage = usage;
                    self.warn_of_limits()?;
                }
                Message::Done(result) => {
                    self.crew.busy.retain(|(busy, _)| *busy != worker);
                    self.crew.refusal = result?.or(self.crew.refusal.take());
                }
            }
        }
        Ok(())
    }

    /// Returns when a worker has finished its job, or at that time.
    pub(super) async fn await_crew(&mut self, until: Option<Timestamp>) -> Result<(), Problem> {
        let (busy, stop, began) = (self.crew.busy.len(), self.watch.stop, Instant::now());
        let span = until.map(|until| until.since(clock::now()));
        loop {
            let doing = self.state().workers.values().filter_map(|worker| {
                Some(format!("{}: {}", worker.assignment()?.ids(), worker.now.activity.as_ref()?))
            });
            let status =
                format!("{}; {}", text::count(busy, "worker"), text::list(doing, usize::MAX));
            self.recorder.screen.status(Some(&status));
            tokio::select! {
                () = self.watch.beat() => self.attend()?,
                () = sleep_until(began + span.unwrap_or_default()), if span.is_some() => return Ok(()),
            }
            if self.crew.busy.len() < busy.max(1) || self.watch.stop != stop {
                return Ok(());
            }
        }
    }

    /// After an error: stops the workers, and records what they have to say while that can be done.
    pub(super) async fn call_off_crew(&mut self) {
        self.watch.call_off();
        while !self.crew.busy.is_empty() {
            self.watch.beat().await;
            if let Err(error) = self.hear_workers() {
                self.recorder.screen.line(&Line::new(Tone::Debug, format!("Note: {error}")));
            }
        }
        self.crew.cleaners.drain(..).for_each(|cleaner| drop(cleaner.join()));
    }
}
