//! Starts one git command and waits for it: directly, or under a guardian with a time limit.

use std::io::{self, Write};
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

use crate::host::files::{Context, FileError};
use crate::host::platform;
use crate::host::process::{self, Child, CommandSpec, Output, ProcessScope};

/// How often `should_cancel` is asked. The first wait lets a usual snapshot finish despite a stop.
const CANCEL_POLL: Duration = Duration::from_secs(3);
/// The default of `gate_timeout_seconds`, for commands that are run outside a run.
const DEFAULT_LIMIT: Duration = Duration::from_secs(900);

#[derive(Clone)]
pub struct Supervision {
    /// Polled while a command is slow. If it returns true, the command is ended.
    pub should_cancel: Arc<dyn Fn() -> bool + Send + Sync>,
    pub scope: ProcessScope,
    /// For a command that can start a hook, a filter or a signing program.
    pub limit: Duration,
}

impl Default for Supervision {
    fn default() -> Self {
        let scope = ProcessScope::new(None);
        Self { should_cancel: Arc::new(|| false), scope, limit: DEFAULT_LIMIT }
    }
}

#[derive(Default)]
pub struct Finished {
    /// `None` if a signal ended the command.
    pub code: Option<i32>,
    pub stdout: Vec<u8>,
    pub stderr: String,
    pub timed_out: bool,
    /// Ralph ended the command because `should_cancel` returned true.
    pub was_cancelled: bool,
    /// Ralph ended the command in a way that left git no time to remove its lock.
    pub was_killed: bool,
}

impl Finished {
    pub fn succeeded(&self) -> bool {
        self.code == Some(0)
    }
}

impl Supervision {
    pub fn run_directly(&self, program: &CommandSpec, input: &[u8]) -> io::Result<Finished> {
        let enclosure =
            self.scope.sandbox.as_ref().map(|sandbox| sandbox.enclose(program)).transpose()?;
        let program = enclosure.as_ref().map_or(program, |enclosure| enclosure.command());
        let mut command = direct_command(program);
        let mut child = command.stdin(Stdio::piped()).stderr(Stdio::piped()).spawn()?;
        let stdin = child.stdin.take();
        let was_killed = &AtomicBool::new(false);
        let output = std::thread::scope(|scope| {
            if let Some(mut stdin) = stdin
                && !input.is_empty()
            {
                scope.spawn(move || stdin.write_all(input));
            }
            let (id, (running, ended)) = (child.id(), mpsc::channel::<()>());
            scope.spawn(move || {
                while ended.recv_timeout(CANCEL_POLL) == Err(RecvTimeoutError::Timeout) {
                    if (self.should_cancel)() {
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
        let input_file =
            if input.is_empty() { None } else { Some(temp_file(input).map_err(io::Error::other)?) };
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
        let mut checks =
            tokio::time::interval_at(tokio::time::Instant::now() + CANCEL_POLL, CANCEL_POLL);
        let (mut stdout, mut stderr, mut is_stopping) = (Vec::new(), Vec::new(), false);
        let code = loop {
            tokio::select! {
                _ = checks.tick() => is_stopping |= (self.should_cancel)(),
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
    for name in process::withheld::names() {
        command.env_remove(name);
    }
    command.envs(program.env.iter().filter_map(|(name, value)| Some((name, value.as_ref()?))));
    platform::shield_from_ctrl_c(&mut command);
    command
}

pub fn temp_file(bytes: &[u8]) -> Result<tempfile::TempPath, FileError> {
    temp_file_in(&std::env::temp_dir(), bytes)
}

pub fn temp_file_in(folder: &Path, bytes: &[u8]) -> Result<tempfile::TempPath, FileError> {
    let mut file = tempfile::NamedTempFile::new_in(folder).to("write in", folder)?;
    file.write_all(bytes).to("write in", folder)?;
    Ok(file.into_temp_path())
}
