//! `--background`: starts the run without a terminal, and stays until it is under way.

use std::ffi::OsString;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::terminal::{self, Console};
use super::{Exit, Here};
use crate::engine::Event;
use crate::host::files::Context;
use crate::host::platform;
use crate::host::store::journal::Journal;
use crate::model::problem::Problem;
use crate::view::render;
use crate::view::render::Reporter;
use crate::view::render::Tone;

/// How long after the start to wait for a first call, behind a slow snapshot or gate.
const PATIENCE: Duration = Duration::from_secs(5);

/// `args` are those that make this program run the loop.
pub fn start(here: &Here, args: &[OsString]) -> Exit {
    let mut journal = Journal::read(&here.store)?;
    here.store.create()?;
    let errors =
        tempfile::NamedTempFile::new_in(&here.store.folder).to("write in", &here.store.folder)?;
    let cannot_start = |error| Problem::system("start the background run", error);
    let mut command = Command::new(std::env::current_exe().map_err(cannot_start)?);
    // Before any `--`, after which it would be part of the description.
    let flags = args.iter().position(|arg| arg == "--").unwrap_or(args.len());
    command
        .args(&args[..flags])
        .arg("--detached")
        .args(&args[flags..])
        .current_dir(&here.project.root);
    command
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(errors.reopen().map_err(cannot_start)?);
    platform::detach(&mut command);
    let mut child = command.spawn().map_err(cannot_start)?;

    let (mut console, mut started, mut under_way) = (Console::new(false), None::<Instant>, false);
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
                terminal::complain(message.trim().trim_start_matches("error: "));
            }
            return Ok(status.code().and_then(|code| u8::try_from(code).ok()).unwrap_or(1));
        }
        if under_way || started.is_some_and(|at| at.elapsed() > PATIENCE) {
            terminal::print_toned(
                Tone::Strong,
                &format!("Running in the background, as process {}.", child.id()),
            );
            terminal::print(
                "Follow it with `ralph status` or in logs/ralph.log; end it with `ralph stop`.",
            );
            return Ok(0);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
}
