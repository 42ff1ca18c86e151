//! Runs a program so that all of its descendants end with it, and with Ralph.
//!
//! A program can exit while its pipes stay open. After the exit, we wait for them only briefly.
//! The values of secret variables are masked here, before any caller sees a program's output.

mod daemons;
mod family;
mod masking;
pub mod sandbox;
#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod tree;
pub mod withheld;

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::sync::Arc;
use std::time::Duration;

use tokio::io::{AsyncRead, AsyncReadExt};
use tokio::process::{ChildStderr, ChildStdout};
use tokio::time::{Instant, sleep_until};

pub use masking::mask_secrets;
pub use tree::{end_orphans, guard, own_all_children};

use self::masking::OutputMask;
use self::sandbox::{Enclosure, Needs, Sandbox};
use crate::model::text::{self, HeadAndTail};

/// The hidden first argument that makes `ralph` a guardian.
pub const GUARD: &str = "__guard";
/// How long a program has to exit by itself after it is asked to stop.
const GRACE_PERIOD: Duration = Duration::from_secs(3);
/// How long the pipes are read after the program has exited.
const DRAIN: Duration = Duration::from_millis(250);

#[derive(Debug, Clone, Default)]
pub struct CommandSpec {
    pub path: PathBuf,
    pub args: Vec<OsString>,
    /// Passed last, and on Windows unquoted: `cmd` has quoting rules of its own.
    script: Option<String>,
    pub cwd: PathBuf,
    /// `None` removes a variable.
    pub env: Vec<(&'static str, Option<OsString>)>,
    /// A file for standard input. Unlike a pipe, it cannot block us and always ends.
    pub input: Option<PathBuf>,
    /// Where a guardian leaves the end of the output, in case Ralph did not live to read it.
    pub output_tail: Option<PathBuf>,
    /// Leaves secrets unmasked on standard output, for output that Ralph parses and never shows.
    pub raw_stdout: bool,
    /// Standard output is JSON lines that give a message in pieces, across which a secret may lie.
    pub streams_deltas: bool,
    /// When the program ends, leaves running the daemons that git shares between its commands,
    /// such as `gpg-agent`. On Windows they still end with Ralph.
    pub spares_git_daemons: bool,
    /// What the program needs if its scope has a sandbox.
    pub needs: Needs,
}

impl CommandSpec {
    pub fn new(
        path: impl Into<PathBuf>,
        args: impl IntoIterator<Item = impl Into<OsString>>,
        folder: &Path,
    ) -> Self {
        let args = args.into_iter().map(Into::into).collect();
        Self { path: path.into(), args, cwd: folder.to_owned(), ..Self::default() }
    }

    /// A command for the system's shell.
    pub fn shell(command: &str, folder: &Path) -> Self {
        tree::shell(command, folder)
    }

    pub fn add(&mut self, args: impl IntoIterator<Item = impl Into<OsString>>) {
        self.args.extend(args.into_iter().map(Into::into));
    }

    pub fn set(&mut self, variable: &'static str, value: impl Into<OsString>) {
        self.env.push((variable, Some(value.into())));
    }

    pub fn command_line(&self) -> String {
        let args = [self.path.as_os_str()].into_iter().chain(self.args.iter().map(AsRef::as_ref));
        args.map(|arg| text::quote_argument(&arg.to_string_lossy())).collect::<Vec<_>>().join(" ")
    }

    fn set_up(&self, command: &mut tokio::process::Command) {
        command.current_dir(&self.cwd).stdout(Stdio::piped()).stderr(Stdio::piped());
        for name in withheld::names() {
            command.env_remove(name);
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
    }
}

/// Ties processes to one start of Ralph, so that the next start can wait for them or find them.
#[derive(Debug, Clone)]
pub struct ProcessScope {
    pub marker: String,
    /// Each guardian holds this file, shared, for as long as it lives.
    pub lock: Option<PathBuf>,
    /// Every program of the scope runs inside it.
    pub sandbox: Option<Arc<Sandbox>>,
}

impl ProcessScope {
    pub fn new(lock: Option<PathBuf>) -> Self {
        Self {
            marker: format!("{}_{}", std::process::id(), crate::host::clock::now().0),
            lock,
            sandbox: None,
        }
    }

    /// Moves a program out of the sandbox, and returns the scope to run it in. That is only for
    /// what needs the user's keys or desktop, and runs nothing that the agent could have written.
    pub fn take_outside(&self, program: &mut CommandSpec) -> Self {
        if let Some(sandbox) = &self.sandbox {
            program.set("PATH", sandbox.trusted_path());
        }
        Self { sandbox: None, ..self.clone() }
    }
}

pub enum Output<'a> {
    Stdout(&'a [u8]),
    Stderr(&'a [u8]),
    /// The program and its descendants are gone. A signal shows as 128 plus its number.
    Exited(i32),
}

pub struct Child {
    tree: tree::Tree,
    /// Dropped once the program has ended, which undoes what the sandbox could not prevent.
    enclosure: Option<Enclosure>,
    stdout: Pipe<ChildStdout>,
    stderr: Pipe<ChildStderr>,
    exited: Option<(i32, Instant)>,
    deadline: Instant,
    early_deadline: Option<Instant>,
    timed_out: bool,
}

impl Child {
    /// Starts the program, to be stopped after `timeout`. The guardian enforces the timeout too, in
    /// case Ralph is suspended.
    pub fn spawn(
        program: &CommandSpec,
        scope: &ProcessScope,
        timeout: Duration,
    ) -> io::Result<Self> {
        let enclosure =
            scope.sandbox.as_ref().map(|sandbox| sandbox.enclose(program)).transpose()?;
        let program = enclosure.as_ref().map_or(program, Enclosure::command);
        let (tree, stdout, stderr) = tree::Tree::spawn(program, scope, timeout)?;
        let stdout_mask = if program.raw_stdout {
            None
        } else {
            OutputMask::for_environment(program.streams_deltas)
        };
        Ok(Self {
            tree,
            stdout: Pipe::new(stdout, stdout_mask),
            stderr: Pipe::new(stderr, OutputMask::for_environment(false)),
            exited: None,
            deadline: Instant::now() + timeout,
            early_deadline: None,
            timed_out: false,
            enclosure,
        })
    }

    /// Asks the program to end, then ends it. Keep calling [`Self::next`] until it has exited.
    pub fn stop(&mut self) {
        self.tree.stop();
    }

    /// Brings the timeout forward to `span` from now. `None` restores the original timeout.
    pub fn stop_early_in(&mut self, span: Option<Duration>) {
        self.early_deadline = span.map(|span| Instant::now() + span);
    }

    pub fn has_timed_out(&self) -> bool {
        self.timed_out
    }

    /// The next piece of output, with secrets masked, or the exit. Safe to cancel.
    pub async fn next(&mut self) -> Output<'_> {
        self.stdout.output.clear();
        self.stderr.output.clear();
        loop {
            if !self.stderr.output.is_empty() {
                return Output::Stderr(&self.stderr.output);
            }
            if !self.stdout.output.is_empty() {
                return Output::Stdout(&self.stdout.output);
            }
            let any_open = self.stdout.source.is_some() || self.stderr.source.is_some();
            let drained_by = match self.exited {
                Some((code, _)) if !any_open => {
                    self.enclosure = None;
                    return Output::Exited(code);
                }
                Some((_, by)) => by,
                None => Instant::now(),
            };
            let deadline =
                self.early_deadline.map_or(self.deadline, |early| early.min(self.deadline));
            tokio::select! {
                biased;
                () = sleep_until(deadline), if !self.timed_out && self.exited.is_none() => {
                    self.timed_out = true;
                    self.tree.stop();
                }
                code = self.tree.wait(), if self.exited.is_none() => self.exited = Some((code, Instant::now() + DRAIN)),
                () = self.stderr.read() => {}
                () = self.stdout.read() => {}
                () = sleep_until(drained_by), if self.exited.is_some() => {
                    self.stderr.close();
                    // Only one stream is handed out at a time, so the other is closed after that.
                    if self.stderr.output.is_empty() {
                        self.stdout.close();
                    }
                }
            }
        }
    }
}

struct Pipe<R> {
    source: Option<R>,
    buffer: Vec<u8>,
    mask: Option<OutputMask<'static>>,
    /// What has been read and masked, for the caller.
    output: Vec<u8>,
}

impl<R: AsyncRead + Unpin> Pipe<R> {
    fn new(source: Option<R>, mask: Option<OutputMask<'static>>) -> Self {
        Self { source, buffer: vec![0; 64 << 10], mask, output: Vec::new() }
    }

    /// Reads once, which may or may not add to `output`. Never returns once the pipe is closed.
    async fn read(&mut self) {
        let Some(source) = &mut self.source else { return std::future::pending().await };
        let read = source.read(&mut self.buffer).await.unwrap_or(0);
        if read == 0 {
            return self.close();
        }
        match &mut self.mask {
            Some(mask) => mask.push(&self.buffer[..read], &mut self.output),
            None => self.output.extend_from_slice(&self.buffer[..read]),
        }
    }

    fn close(&mut self) {
        self.source = None;
        if let Some(mut mask) = self.mask.take() {
            mask.finish(&mut self.output);
        }
    }
}

pub struct Captured {
    /// `None` if it timed out.
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs a short program to its end.
pub async fn capture(
    program: &CommandSpec,
    scope: &ProcessScope,
    timeout: Duration,
) -> io::Result<Captured> {
    let mut child = Child::spawn(program, scope, timeout)?;
    let (mut stdout, mut stderr) = (HeadAndTail::new(32 << 10), HeadAndTail::new(32 << 10));
    loop {
        match child.next().await {
            Output::Stdout(bytes) => stdout.push(bytes),
            Output::Stderr(bytes) => stderr.push(bytes),
            Output::Exited(code) => {
                let code = (!child.has_timed_out()).then_some(code);
                return Ok(Captured { code, stdout: stdout.text(), stderr: stderr.text() });
            }
        }
    }
}

pub fn runtime() -> io::Result<tokio::runtime::Runtime> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()
}
