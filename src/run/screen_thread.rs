//! Keeps the run apart from its screen, which blocks after Ctrl-S or behind a pager.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::mpsc::{self, Sender};
use std::time::{Duration, Instant};

use crate::engine::Outcome;
use crate::model::problem::Problem;
use crate::view::render::Line;
use crate::view::render::Reporter;
use crate::view::render::Tone;

/// With this much unshown, passing chatter is dropped. Finished lines never are.
const BACKLOG: usize = 1000;
/// How long an interrupted run, once ended, waits for its screen.
const LAST_WAIT: Duration = Duration::from_secs(2);

enum Update {
    Line(Line),
    Status(Option<String>),
}

struct ReporterChannel<'a> {
    updates: Sender<Update>,
    unshown: &'a AtomicUsize,
}

impl ReporterChannel<'_> {
    fn send(&self, update: Update, may_drop: bool) {
        if !may_drop || self.unshown.load(Ordering::SeqCst) < BACKLOG {
            self.unshown.fetch_add(1, Ordering::SeqCst);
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

pub fn beside(
    screen: &mut dyn Reporter,
    interrupted: &AtomicBool,
    run: impl FnOnce(&mut dyn Reporter) -> Result<Outcome, Problem>,
) -> Result<Outcome, Problem> {
    let ((updates, to_show), unshown) = (mpsc::channel(), &AtomicUsize::new(0));
    std::thread::scope(|scope| {
        scope.spawn(move || {
            for update in to_show {
                match update {
                    Update::Line(line) => screen.line(&line),
                    Update::Status(status) => screen.status(status.as_deref()),
                }
                unshown.fetch_sub(1, Ordering::SeqCst);
            }
        });
        let (result, ended) = (run(&mut ReporterChannel { updates, unshown }), Instant::now());
        while unshown.load(Ordering::SeqCst) > 0 {
            if ended.elapsed() > LAST_WAIT && interrupted.load(Ordering::SeqCst) {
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
