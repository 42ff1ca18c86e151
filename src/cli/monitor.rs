//! `ralph monitor`, and a run shown in the monitor.

use std::sync::mpsc::{self, Sender};
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use super::{Exit, Location, terminal};
use crate::engine::Outcome;
use crate::host::project::Project;
use crate::host::signals;
use crate::model::problem::Problem;
use crate::run::{self, Options};
use crate::view::history::Follower;
use crate::view::monitor::{self, Monitor};
use crate::view::render::{Line, Reporter, Tone};

pub fn monitor(location: &Location, interval: Duration) -> Exit {
    if !monitor::has_terminal() {
        terminal::print(&monitor::snapshot(&Follower::open_recent(&location.store)?.view()));
        return Ok(0);
    }
    // A signal must not end the process with the terminal still taken over.
    let interrupted = signals::interrupted()?;
    let is_interrupted = || interrupted.is_cancelled();
    Monitor {
        project: &location.project,
        store: &location.store,
        interval,
        colour: terminal::colour_is_wanted(),
        owns_the_run: false,
    }
    .show(&mut |_| is_interrupted())?;
    Ok(if is_interrupted() { Outcome::Interrupted.exit_code() } else { 0 })
}

/// Runs the loop on a thread of its own, so that nothing the monitor does can hold it up.
/// The monitor stays open for `linger` after the run ends.
pub fn run_in_monitor(
    options: &Options,
    plain: &mut dyn Reporter,
    linger: Duration,
) -> Result<Outcome, Problem> {
    if !monitor::has_terminal() {
        return run::run(options, plain);
    }
    let project = Project::at(&options.folder)?;
    let store = options.home.project(&project.root);
    let interrupted = signals::interrupted()?;
    let output = Mutex::new(Output { plain, held_back: None });
    let (under_way, is_under_way) = mpsc::channel();
    std::thread::scope(|scope| {
        let run = scope.spawn(|| {
            run::run(options, &mut BehindMonitor { output: &output, under_way: Some(under_way) })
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
                    && (interrupted.is_cancelled()
                        || (!in_use && ended.get_or_insert_with(Instant::now).elapsed() >= linger))
            });
            let mut output = output.lock().unwrap_or_else(PoisonError::into_inner);
            for line in output.held_back.take().unwrap_or_default() {
                output.plain.line(&line);
            }
            if let Err(error) = shown {
                let note = format!("Note: the monitor closed ({error}). The run goes on.");
                output.plain.line(&Line::new(Tone::Warning, note));
            }
        }
        run.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

struct Output<'a> {
    plain: &'a mut dyn Reporter,
    /// While the monitor covers the terminal: the lines to print once it is gone.
    held_back: Option<Vec<Line>>,
}

/// Prints lines until the run first sets a status. Then it opens the monitor and holds lines back.
struct BehindMonitor<'a, 'b> {
    output: &'a Mutex<Output<'b>>,
    under_way: Option<Sender<()>>,
}

impl Reporter for BehindMonitor<'_, '_> {
    fn line(&mut self, line: &Line) {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        match &mut output.held_back {
            Some(_) if line.tone == Tone::Activity => {}
            Some(lines) => lines.push(line.clone()),
            None => output.plain.line(line),
        }
    }

    fn status(&mut self, status: Option<&str>) {
        let mut output = self.output.lock().unwrap_or_else(PoisonError::into_inner);
        if status.is_some()
            && let Some(under_way) = self.under_way.take()
        {
            output.held_back = Some(Vec::new());
            let _ = under_way.send(());
        }
        if output.held_back.is_none() {
            output.plain.status(status);
        }
    }
}
