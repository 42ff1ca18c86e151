//! `ralph monitor`, and a run shown in the monitor.

use std::sync::atomic::Ordering;
use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Exit, Here, terminal};
use crate::engine::Outcome;
use crate::view::monitor::{self, Monitor};

use crate::host::process;
use crate::host::project::Project;
use crate::model::problem::Problem;
use crate::run::{self, Options};
use crate::view::history::Follower;
use crate::view::render::Line;
use crate::view::render::Reporter;
use crate::view::render::Tone;

pub fn monitor(here: &Here, interval: Duration) -> Exit {
    if !monitor::has_terminal() {
        terminal::print(&monitor::snapshot(&Follower::open_recent(&here.store)?.view()));
        return Ok(0);
    }
    // A signal must not end the process with the terminal still taken over.
    let interrupted =
        process::interrupted().map_err(|error| Problem::system("listen for signals", error))?;
    let is_interrupted = || interrupted.load(Ordering::SeqCst);
    Monitor {
        project: &here.project,
        store: &here.store,
        interval,
        colour: terminal::colour_is_wanted(),
        owns_the_run: false,
    }
    .show(&mut |_| is_interrupted())?;
    Ok(if is_interrupted() { Outcome::Interrupted.exit_code() } else { 0 })
}

/// Runs the loop on a thread of its own, so that nothing the monitor does can hold it up.
/// The last picture stays for `linger`.
pub fn run_watched(
    options: &Options,
    plain: &mut dyn Reporter,
    linger: Duration,
) -> Result<Outcome, Problem> {
    if !monitor::has_terminal() {
        return run::run(options, plain);
    }
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let interrupted =
        process::interrupted().map_err(|error| Problem::system("listen for signals", error))?;
    let output = Mutex::new(Output { plain, held_back: None });
    let (under_way, is_under_way) = mpsc::channel();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            run::run(options, &mut Covered { output: &output, under_way: Some(under_way) })
        });
        if is_under_way.recv().is_ok() {
            let monitor = Monitor {
                project: &project,
                store: &store,
                interval: Duration::from_millis(500),
                colour: terminal::colour_is_wanted(),
                owns_the_run: true,
            };
            let mut ended = None;
            // Closing under a half-typed note would send the rest of it to the shell.
            let shown = monitor.show(&mut |in_use| {
                run.is_finished()
                    && (interrupted.load(Ordering::SeqCst)
                        || (!in_use && ended.get_or_insert_with(Instant::now).elapsed() >= linger))
            });
            let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
            let failure = shown.err().map(|error| {
                Line::new(
                    Tone::Warning,
                    format!("Note: the monitor closed ({error}). The run goes on."),
                )
            });
            output
                .held_back
                .take()
                .into_iter()
                .flatten()
                .chain(failure)
                .for_each(|line| output.plain.line(&line));
        }
        run.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

struct Output<'a> {
    plain: &'a mut dyn Reporter,
    /// While the monitor covers the terminal: the lines to print once it is gone.
    held_back: Option<Vec<Line>>,
}

/// Prints the opening lines, and any early ending, before the monitor takes over.
struct Covered<'a, 'b> {
    output: &'a Mutex<Output<'b>>,
    under_way: Option<Sender<()>>,
}

impl Reporter for Covered<'_, '_> {
    fn line(&mut self, line: &Line) {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut output.held_back {
            Some(lines) => lines.extend((line.tone != Tone::Activity).then(|| line.clone())),
            None => output.plain.line(line),
        }
    }

    fn status(&mut self, status: Option<&str>) {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(under_way) = self.under_way.take_if(|_| status.is_some()) {
            output.held_back = Some(Vec::new());
            let _ = under_way.send(());
        }
        if output.held_back.is_none() {
            output.plain.status(status);
        }
    }
}
