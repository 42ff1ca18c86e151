//! `--background`: starts the run without a terminal, and stays until it is under way.

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::terminal::{self, Console};
use super::{Exit, Location, acting_as};
use crate::engine::Event;
use crate::host::files::{self, Context};
use crate::host::platform;
use crate::host::store::journal::Journal;
use crate::model::problem::Problem;
use crate::view::render::{self, Reporter, Tone};

/// How long after the start to wait for a first call, behind a slow snapshot or gate.
const FIRST_CALL_TIMEOUT: Duration = Duration::from_secs(5);

/// Starts this program again. `line` is a command's name, and the arguments that run the loop.
pub fn start(location: &Location, line: &[OsString]) -> Exit {
    let (name, args) = (line[0].to_string_lossy(), &line[1..]);
    let mut journal = Journal::read(&location.store)?;
    location.store.create()?;
    let errors = tempfile::NamedTempFile::new_in(&location.store.folder)
        .to("write in", &location.store.folder)?;
    let cannot_start = |error| Problem::system("start the background run", error);
    let mut command = Command::new(std::env::current_exe().map_err(cannot_start)?);
    // `--detached` goes before any `--`, after which it would be part of the description.
    let flags = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    command.arg(acting_as(&name)).args(&args[..flags]).arg("--detached").args(&args[flags..]);
    command.current_dir(&location.project.root).stdin(Stdio::null()).stdout(Stdio::null());
    command.stderr(errors.reopen().map_err(cannot_start)?);
    platform::detach(&mut command);
    let mut child = command.spawn().map_err(cannot_start)?;

    let mut console = Console::new(false);
    let mut started = None::<Instant>;
    let mut under_way = false;
    loop {
        let exited = child.try_wait().map_err(cannot_start)?;
        journal.catch_up(|state, record| {
            if matches!(&record.event, Event::Started(start) if start.pid == child.id()) {
                started = Some(Instant::now());
            }
            if started.is_some() {
                under_way |= matches!(record.event, Event::CallBegan(_) | Event::Waiting(_));
                render::render(state, record).iter().for_each(|line| console.line(line));
            }
        })?;
        if let Some(status) = exited {
            let message = std::fs::read_to_string(errors.path()).unwrap_or_default();
            if !message.is_empty() {
                terminal::print_error(message.trim().trim_start_matches("error: "));
            }
            return Ok(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1));
        }
        if under_way || started.is_some_and(|at| at.elapsed() > FIRST_CALL_TIMEOUT) {
            let message = format!("Running in the background, as process {}.", child.id());
            terminal::print_toned(Tone::Strong, &message);
            let log = Path::new(journal.state.records_folder()).join("logs").join("ralph.log");
            let log = log
                .strip_prefix(&location.project.root)
                .map_or(log.display().to_string(), files::with_slashes);
            terminal::print(&format!(
                "Follow it with `ralph status` or in {log}; end it with `ralph stop`."
            ));
            return Ok(0);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
