//! The one way in which a fact is recorded: to the journal, then to the screen, logs and views.

use std::time::{Duration, Instant};

use super::crew::Link;
use crate::engine::limiter::Usage;
use crate::engine::{Event, Record, State};
use crate::host::clock;
use crate::host::files::FileError;
use crate::host::store::journal::Journal;
use crate::model::problem::{FailureKind, Problem};
use crate::view::render::{self, Line, Reporter, Tone};
use crate::view::state_files::{Log, StateFiles};

/// How often a busy agent's doings are written down.
const ACTIVITY_EVERY: Duration = Duration::from_millis(400);
/// How much of the run's time a kill can lose.
const TICK_EVERY: Duration = Duration::from_secs(30);

pub enum Book {
    Journal(Box<Journal>),
    /// A worker's own state, and its line to the run, which does the writing and the telling.
    Worker(Box<State>, Link),
}

impl Book {
    fn state(&self) -> &State {
        match self {
            Self::Journal(journal) => &journal.state,
            Self::Worker(state, _) => state,
        }
    }
}

pub struct Recorder<'a> {
    book: Book,
    pub views: StateFiles,
    pub screen: &'a mut dyn Reporter,
    /// As last read from the ledger.
    pub usage: Usage,
    ran_before: Duration,
    started: Instant,
    last_written: Instant,
    unwritten_activity: Option<String>,
    views_failed: bool,
}

impl<'a> Recorder<'a> {
    pub fn new(book: Book, views: StateFiles, screen: &'a mut dyn Reporter, usage: Usage) -> Self {
        let (ran_before, now) = (book.state().ran, Instant::now());
        Self {
            book,
            views,
            screen,
            usage,
            ran_before,
            started: now,
            last_written: now,
            unwritten_activity: None,
            views_failed: false,
        }
    }

    pub fn state(&self) -> &State {
        self.book.state()
    }

    /// From the monotonic clock, so that setting the wall clock neither spends nor refunds it.
    pub fn ran(&self) -> Duration {
        self.ran_before + self.started.elapsed()
    }

    pub fn record(&mut self, fact: Event) -> Result<(), Problem> {
        self.record_for(None, fact).map(drop)
    }

    pub fn record_for(&mut self, worker: Option<u32>, fact: Event) -> Result<Record, Problem> {
        let ran = self.ran();
        let record = match &mut self.book {
            Book::Journal(journal) => journal.write(worker, fact, ran)?,
            Book::Worker(_, link) => link.record(fact).ok_or_else(|| {
                Problem::new(FailureKind::Setup, "the run could not write a worker's record")
            })?,
        };
        self.tell(&record);
        Ok(record)
    }

    /// Says whether the run's own record of it has changed, and not a worker's.
    pub fn set_usage(&mut self, usage: Usage) -> bool {
        if let Book::Worker(_, link) = &self.book {
            link.report_usage(usage.clone());
        }
        self.usage = usage;
        matches!(self.book, Book::Journal(_))
    }

    /// For the last word of a start, which the user must get even if the disk is full.
    pub fn record_regardless(&mut self, fact: Event) {
        if self.record(fact.clone()).is_err() {
            self.tell(&Record::new(clock::now(), self.ran(), fact));
        }
    }

    pub fn activity(&mut self, activity: String) -> Result<(), Problem> {
        if !activity.starts_with("gate: ") || self.current_activity() != Some(&activity) {
            self.screen.line(&Line::new(Tone::Activity, format!("  {activity}")));
        }
        self.unwritten_activity = Some(activity);
        self.keep_up()
    }

    pub fn current_activity(&self) -> Option<&str> {
        self.unwritten_activity.as_deref().or(self.state().now.activity.as_deref())
    }

    pub fn keep_up(&mut self) -> Result<(), Problem> {
        let quiet_for = self.last_written.elapsed();
        match self.unwritten_activity.take_if(|_| quiet_for >= ACTIVITY_EVERY) {
            Some(activity) => self.record(Event::Activity(activity)),
            None if quiet_for >= TICK_EVERY => self.record(Event::Tick),
            None => Ok(()),
        }
    }

    fn tell(&mut self, record: &Record) {
        self.last_written = Instant::now();
        self.unwritten_activity
            .take_if(|_| matches!(record.event, Event::CallEnded(_) | Event::GatesRan(_)));
        let journal = match &mut self.book {
            Book::Journal(journal) => journal,
            Book::Worker(state, _) => return state.apply(record),
        };
        let lines = render::render(&journal.state, record);
        journal.apply(record);
        lines.iter().for_each(|line| self.screen.line(line));
        let written = self.write_views(record, &lines);
        self.mention(written);
    }

    /// Writes the state files that `CallBegan` left for the time in which the agent starts up.
    pub fn show_call(&mut self) {
        if let Book::Journal(journal) = &self.book {
            let written = self.views.refresh(&journal.state, &self.usage, true);
            self.mention(written);
        }
    }

    fn mention(&mut self, written: Result<(), FileError>) {
        if let Err(error) = written
            && !std::mem::replace(&mut self.views_failed, true)
        {
            self.screen.line(&Line::new(
                Tone::Warning,
                format!("Note: {error}. The run goes on without its logs and state files."),
            ));
        }
    }

    fn write_views(&mut self, record: &Record, lines: &[Line]) -> Result<(), FileError> {
        for line in lines {
            self.views.log(Log::Main, record.at, line.text.trim_start_matches('\n'))?;
            match (&record.event, line.tone) {
                (Event::Settled(_) | Event::Assessed(_), Tone::Debug) => {
                    self.views.log(Log::Analysis, record.at, line.text.trim_start())?
                }
                (Event::Circuit(_), _) => self.views.log(Log::Breaker, record.at, &line.text)?,
                _ => {}
            }
        }
        match &record.event {
            Event::Started(_) => {
                let state =
                    format!("Started with the breaker {}", self.state().breaker.circuit().name());
                self.views.log(Log::Breaker, record.at, &state)?;
            }
            Event::CallBegan(_) if record.worker.is_none() => return Ok(()),
            // Another fact that changes the views follows each of these at once.
            Event::TreeSeen { .. }
            | Event::EditsSeen(_)
            | Event::HistorySeen(_)
            | Event::Protected(_)
            | Event::Unprotected
            | Event::Spent(_)
            | Event::CallEnded(_)
            | Event::GatesRan(_)
            | Event::Assessed(_)
            | Event::Settled(_) => return Ok(()),
            _ => {}
        }
        self.views.refresh(self.book.state(), &self.usage, true)
    }
}
