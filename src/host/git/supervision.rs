//! Starts one git command and waits for it: directly, or under a guardian with a time limit.

use std::io::{self, Write};
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::host::platform;
use crate::host::process::{self, Child, CommandSpec, Output, ProcessScope};

/// A command gets this long before a stop may end it, so that a usual snapshot is finished.
const PATIENCE: Duration = Duration::from_secs(3);
/// The default of `gate_timeout_seconds`, for commands that are run outside a run.
const USUAL_LIMIT: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub struct Supervision {
    /// Asked now and then about a command that is slow. If it says so, the command is ended.
    pub give_up: Arc<dyn Fn() -> bool + Send + Sync>,
    pub scope: ProcessScope,
    /// For a command that can start a hook, a filter or a signing program.
    pub limit: Duration,
}

impl Default for Supervision {
    fn default() -> Self {
        Self { give_up: Arc::new(|| false), scope: ProcessScope::new(None), limit: USUAL_LIMIT }
    }
}

#[derive(Default)]
pub struct Finished {
    /// `None` if a signal ended it.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub timed_out: bool,
    /// Ralph ended it because `give_up` said so.
    pub was_cancelled: bool,
    /// Ralph ended it in a way that left it no time to remove its lock.
    pub was_killed: bool,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

impl Supervision {
    pub fn run_directly(&self, program: &CommandSpec, input: &[u8]) -> io::Result<Finished> {
        let mut command = direct_command(program);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdin = child.stdin.take().filter(|_| !input.is_empty());
        let was_killed = &AtomicBool::new(false);
        let output = std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin {
                scope.spawn(move || stdin.write_all(input));
            }
            let (id, (running, ended)) = (child.id(), mpsc::channel::<()>());
            scope.spawn(move || {
                while ended.recv_timeout(PATIENCE) == Err(RecvTimeoutError::Timeout) {
                    if (self.give_up)() {
                        was_killed.store(true, Ordering::SeqCst);
                        platform::end_group(id);
                    }
                }
            });
            let output = child.wait_with_output();
            drop(running);
            output
        })?;
        Ok(Finished {
            code: output.status.code(),
            stdout: output.stdout,
            stderr: super::names::from_bytes(&output.stderr),
            timed_out: false,
            was_cancelled: was_killed.load(Ordering::SeqCst),
            was_killed: was_killed.load(Ordering::SeqCst),
        })
    }

    pub fn run_guarded(&self, mut program: CommandSpec, input: &[u8]) -> io::Result<Finished> {
        let input_file = if input.is_empty() { None } else { Some(file_holding(input)?) };
        program.input = input_file.as_deref().map(Into::into);
        // The caller may be inside a runtime, and one thread cannot run two.
        std::thread::scope(|scope| {
            let thread = scope.spawn(|| process::runtime()?.block_on(self.wait_for(&program)));
            thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    async fn wait_for(&self, program: &CommandSpec) -> io::Result<Finished> {
        const KILLED: i32 = 128 + 9;
        let mut child = Child::spawn(program, &self.scope, self.limit)?;
        let mut checks = tokio::time::interval_at(tokio::time::Instant::now() + PATIENCE, PATIENCE);
        let (mut stdout, mut stderr, mut is_stopping) = (Vec::new(), Vec::new(), false);
        let code = loop {
            tokio::select! {
                _ = checks.tick() => is_stopping |= (self.give_up)(),
                output = child.next() => match output {
                    Output::Exited(code) => break code,
                    Output::Stdout(bytes) => stdout.extend(bytes),
                    Output::Stderr(bytes) if stderr.len() < 16 << 20 => stderr.extend(bytes),
                    Output::Stderr(_) => {}
                },
            }
            if is_stopping {
                child.stop();
            }
        };
        let timed_out = child.has_timed_out();
        let was_ended = timed_out || is_stopping;
        Ok(Finished {
            code: if was_ended { None } else { Some(code) },
            stdout,
            stderr: super::names::from_bytes(&stderr),
            timed_out,
            was_cancelled: is_stopping,
            was_killed: was_ended && (cfg!(windows) || code == KILLED),
        })
    }
}

/// The program as a command of the standard library, with its standard output piped.
pub fn direct_command(program: &CommandSpec) -> Command {
    let mut command = Command::new(&program.path);
    command.args(&program.args).current_dir(&program.cwd).stdout(Stdio::piped());
    command.envs(program.env.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))));
    platform::shield_from_ctrl_c(&mut command);
    command
}

pub fn file_holding(bytes: &[u8]) -> io::Result<tempfile::TempPath> {
    let mut file = tempfile::NamedTempFile::new()?;
    file.write_all(bytes)?;
    Ok(file.into_temp_path())
}
