//! The guardian: our own binary, standing between Ralph and one program.
//!
//! It runs the program, and when that exits, or Ralph's pipe closes, it ends every descendant.
//! On Linux it is a subreaper, so orphans become its children whatever session they moved to.
//! Elsewhere it tracks the descendants while they run.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::time::Duration;

use rustix::process::{Pid, Signal, WaitOptions};
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::{Instant, sleep_until};

use super::relay::OutputRelay;
use super::sweep::Sweep;
use crate::host::platform::Interrupts;
use crate::host::process::{GRACE_PERIOD, runtime};

/// How often descendants are listed, where orphans do not become our children.
const TRACK_EVERY: Duration = Duration::from_millis(200);

/// Runs the guardian, and returns the program's exit code. An empty path in `args` means no file.
pub fn guard(args: &[OsString]) -> u8 {
    let [mark, seconds, lock, input, output_tail, program, args @ ..] = args else { return 2 };
    let _held = File::open(lock).and_then(|lock| lock.lock_shared().map(|()| lock));
    let allowed = Duration::from_secs(seconds.to_string_lossy().parse().unwrap_or(0));
    let run = || {
        let input = if input.is_empty() { Stdio::null() } else { File::open(input)?.into() };
        let mut command = Command::new(program);
        command.args(args).stdin(input).process_group(0);
        let relay =
            if output_tail.is_empty() { None } else { Some(OutputRelay::attach(&mut command)?) };
        let code = runtime()?.block_on(watch(command, &mark.to_string_lossy(), allowed));
        if let Some(relay) = relay {
            relay.finish(output_tail.as_ref());
        }
        code
    };
    run().unwrap_or_else(|error| {
        let _ = writeln!(io::stderr(), "cannot start {}: {error}", program.display());
        127
    })
}

async fn watch(mut command: Command, mark: &str, allowed: Duration) -> io::Result<u8> {
    let adopts_orphans = adopt_orphans();
    let (mut interrupts, mut child_ended) = (Interrupts::listen()?, signal(SignalKind::child())?);
    let mut family = Family { program: Pid::from_child(&command.spawn()?), code: None };
    let mut sweep = Sweep::of_descendants(mark, family.program, adopts_orphans);
    // The command holds the writing end of the relay's pipe.
    drop(command);

    let (closed, lifeline_closed) = tokio::sync::oneshot::channel();
    std::thread::spawn(move || closed.send(io::copy(&mut io::stdin(), &mut io::sink())));
    let mut told_to_stop = std::pin::pin!(async {
        tokio::select! {
            _ = lifeline_closed => {}
            () = interrupts.next() => {}
            () = tokio::time::sleep(allowed) => {}
        }
    });
    let mut force_at = None;
    while family.reap() && family.code.is_none() {
        tokio::select! {
            _ = child_ended.recv() => {}
            () = tokio::time::sleep(TRACK_EVERY), if !adopts_orphans => sweep.track(),
            () = &mut told_to_stop, if force_at.is_none() => {
                // The signal may end a parent, so its children are noted first.
                sweep.track();
                // Claude Code answers this, and only this, with a result that states its cost.
                sweep.signal_group(Signal::INT);
                force_at = Some(Instant::now() + GRACE_PERIOD);
            }
            () = sleep_until(force_at.unwrap_or_else(Instant::now)), if force_at.is_some() => break,
        }
    }

    sweep.end(|| family.reap());
    if !adopts_orphans {
        sweep.signal_group(Signal::KILL);
    }
    Ok(family.code.unwrap_or(128 + libc::SIGKILL) as u8)
}

/// Makes orphaned descendants our children. Returns whether the system can do that.
#[cfg(target_os = "linux")]
fn adopt_orphans() -> bool {
    rustix::process::set_child_subreaper(Some(rustix::process::getpid())).is_ok()
}

#[cfg(not(target_os = "linux"))]
fn adopt_orphans() -> bool {
    false
}

struct Family {
    program: Pid,
    code: Option<i32>,
}

impl Family {
    /// Collects the children that have ended, and returns whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            match rustix::process::wait(WaitOptions::NOHANG) {
                Ok(Some((pid, status))) if pid == self.program => {
                    let signalled = status.terminating_signal().map(|signal| 128 + signal);
                    self.code = status.exit_status().or(signalled);
                }
                Ok(Some(_)) => {}
                Ok(None) => return true,
                Err(_) => return false,
            }
        }
    }
}
