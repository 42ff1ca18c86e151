//! Prints on a thread of its own, since a terminal blocks after Ctrl-S or behind a pager.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

use crate::engine::Outcome;
use crate::model::problem::Problem;
use crate::view::render::Line;
use crate::view::render::Reporter;
use crate::view::render::Tone;

/// With this many updates unprinted, activity and status lines are dropped. Other lines never are.
const MAX_UNPRINTED: usize = 1000;
/// How long an interrupted run, once ended, waits for the terminal.
const LAST_WAIT: Duration = Duration::from_secs(2);

enum Update {
    Line(Line),
    Status(Option<String>),
}

struct ReporterChannel<'a> {
    updates: Sender<Update>,
    unprinted: &'a AtomicUsize,
}

impl ReporterChannel<'_> {
    fn send(&self, update: Update, may_drop: bool) {
        if !may_drop || self.unprinted.load(Ordering::SeqCst) < MAX_UNPRINTED {
            self.unprinted.fetch_add(1, Ordering::SeqCst);
            let _ = self.updates.send(update);
        }
    }
}

impl Reporter for ReporterChannel<'_> {
    fn line(&mut self, line: &Line) {
        self.send(Update::Line(line.clone()), line.tone == Tone::Activity);
    }

    fn status(&mut self, status: Option<&str>) {
        self.send(Update::Status(status.map(str::to_owned)), status.is_some());
    }
}

/// Calls `run` with a reporter that never blocks, and passes its updates on to `reporter`.
pub fn with_reporter_thread(
    reporter: &mut dyn Reporter,
    interrupted: &CancellationToken,
    run: impl FnOnce(&mut dyn Reporter) -> Result<Outcome, Problem>,
) -> Result<Outcome, Problem> {
    let ((updates, to_show), unprinted) = (mpsc::channel(), &AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for update in to_show {
                match update {
                    Update::Line(line) => reporter.line(&line),
                    Update::Status(status) => reporter.status(status.as_deref()),
                }
                unprinted.fetch_sub(1, Ordering::SeqCst);
            }
        });
        let (result, ended) = (run(&mut ReporterChannel { updates, unprinted }), Instant::now());
        while unprinted.load(Ordering::SeqCst) > 0 {
            if ended.elapsed() > LAST_WAIT && interrupted.is_cancelled() {
                // A thread that is blocked in a write can be neither joined nor cancelled.
                std::process::exit(result.unwrap_or(Outcome::Error).exit_code().into());
            }
            std::thread::sleep(
                ended.elapsed().clamp(Duration::from_millis(1), Duration::from_millis(200)),
            );
        }
        result
    })
}
