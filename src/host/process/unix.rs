//! On Unix each program runs under a guardian, which outlives Ralph just long enough to clean up.

#[path = "unix/guardian.rs"]
mod guardian;
#[path = "unix/relay.rs"]
mod relay;
#[path = "unix/sweep.rs"]
mod sweep;
#[path = "unix/tracker.rs"]
mod tracker;

use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use tokio::process::{Child, ChildStderr, ChildStdin, ChildStdout, Command};
use tokio::time::{Instant, timeout_at};

pub use self::guardian::guard;
use self::sweep::{SPARES_DAEMONS, Sweep};
use super::{CommandSpec, GUARD, ProcessScope};
use crate::host::platform;

/// Longer than a guardian takes to end a process tree that ignores its signals.
const GUARDIAN_TIMEOUT: Duration = Duration::from_secs(12);

pub fn shell(command: &str, folder: &Path) -> CommandSpec {
    // One pipe for both streams keeps their lines in order.
    CommandSpec {
        script: Some(format!("exec 2>&1; {command}")),
        ..CommandSpec::new("/bin/sh", ["-c"], folder)
    }
}

pub struct Tree {
    guardian: Child,
    /// Closing this, on purpose or by dying, tells the guardian to end the tree.
    lifeline: Option<ChildStdin>,
    give_up_at: Option<Instant>,
    mark: String,
}

impl Tree {
    pub fn spawn(
        program: &CommandSpec,
        scope: &ProcessScope,
        timeout: Duration,
    ) -> io::Result<(Self, Option<ChildStdout>, Option<ChildStderr>)> {
        static SPAWNED: AtomicU64 = AtomicU64::new(0);
        let name = variable(&scope.marker);
        let mut value = format!("{}.", SPAWNED.fetch_add(1, Ordering::Relaxed));
        if program.spares_git_daemons {
            value += SPARES_DAEMONS;
        }
        let mark = format!("{name}={value}");
        let mut command = Command::new(own_program()?);
        let seconds = (timeout + GUARDIAN_TIMEOUT).as_secs().to_string();
        command.arg0("ralph").args([GUARD, &mark, &seconds]);
        let paths = [&scope.lock, &program.input, &program.output_tail];
        command.args(paths.map(|path| path.clone().unwrap_or_default()));
        command.arg(&program.path).args(&program.args).args(&program.script);
        program.set_up(command.env(name, value).stdin(Stdio::piped()));
        platform::detach(command.as_std_mut());
        let mut guardian = command.spawn()?;
        let (lifeline, stdout, stderr) =
            (guardian.stdin.take(), guardian.stdout.take(), guardian.stderr.take());
        Ok((Self { guardian, lifeline, give_up_at: None, mark }, stdout, stderr))
    }

    pub fn stop(&mut self) {
        self.lifeline = None;
        self.give_up_at.get_or_insert_with(|| Instant::now() + GUARDIAN_TIMEOUT);
    }

    pub async fn wait(&mut self) -> i32 {
        let status = match self.give_up_at {
            Some(deadline) => timeout_at(deadline, self.guardian.wait()).await.ok(),
            None => Some(self.guardian.wait().await),
        };
        status.and_then(|status| status.ok()?.code()).unwrap_or_else(|| {
            // The guardian itself was killed or is stuck, so Ralph ends the tree.
            let _ = self.guardian.start_kill();
            Sweep::of_marked(&self.mark).end(|| false);
            128 + libc::SIGKILL
        })
    }
}

/// Does nothing: on Unix each child has its guardian from the first moment.
pub fn own_all_children() {}

/// Ends the processes of an earlier start whose guardians were killed too. Returns how many.
pub fn end_orphans(marker: &str) -> usize {
    Sweep::of_marked(&format!("{}=", variable(marker))).end(|| false)
}

/// The marker is in the name, so that a Ralph run by an agent does not hide the outer Ralph's mark.
fn variable(marker: &str) -> String {
    format!("RALPH_CHILD_OF_{marker}")
}

fn own_program() -> io::Result<PathBuf> {
    // This path holds after an update replaces the file, and `killall ralph-loop` misses it.
    let running = Path::new("/proc/self/exe");
    if running.exists() { Ok(running.to_owned()) } else { std::env::current_exe() }
}
