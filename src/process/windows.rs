//! On Windows each program runs in a job object, which the system ends when Ralph's handle closes.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use process_wrap::tokio::{ChildWrapper, CommandWrap, CreationFlags, JobObject, KillOnDrop};
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::time::{Instant, timeout_at};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::Threading::CREATE_NEW_PROCESS_GROUP;

use super::{Custody, POLITE_WAIT, Program};

pub fn shell(command: &str, folder: &Path) -> Program {
    let shell = std::env::var_os("ComSpec").unwrap_or_else(|| "cmd.exe".into());
    Program {
        script: Some(format!("\"{command}\"")),
        ..Program::new(shell, ["/d", "/s", "/c"], folder)
    }
}

pub struct Tree {
    job: Box<dyn ChildWrapper>,
    force_at: Option<Instant>,
}

impl Tree {
    pub fn spawn(
        program: &Program,
        _: &Custody,
        _: Duration,
    ) -> io::Result<(Self, Option<ChildStdout>, Option<ChildStderr>)> {
        let mut command = Command::new(&program.path);
        command.args(&program.args);
        if let Some(script) = &program.script {
            command.raw_arg(script);
        }
        command.stdin(
            program
                .input
                .as_ref()
                .map_or(Ok(Stdio::null()), |path| File::open(path).map(Stdio::from))?,
        );
        program.set_up(&mut command);
        // In a group of its own it misses the user's Ctrl-C, and can be sent a Ctrl-Break alone.
        let mut job = CommandWrap::from(command)
            .wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP))
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()?;
        let (stdout, stderr) = (job.stdout().take(), job.stderr().take());
        Ok((Self { job, force_at: None }, stdout, stderr))
    }

    #[allow(unsafe_code)]
    pub fn stop(&mut self) {
        if let (None, Some(group)) = (self.force_at, self.job.id()) {
            // SAFETY: the call takes two numbers and touches no memory of ours.
            unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) };
        }
        self.force_at.get_or_insert_with(|| Instant::now() + POLITE_WAIT);
    }

    pub async fn wait(&mut self) -> i32 {
        // The job's own `wait` would also wait for a server that the program left running.
        let program = self.job.inner_mut().wait();
        let status = match self.force_at {
            Some(deadline) => {
                timeout_at(deadline, program).await.unwrap_or_else(|late| Err(late.into()))
            }
            None => program.await,
        };
        let _ = self.job.start_kill();
        status.ok().and_then(|status| status.code()).unwrap_or(1)
    }
}

/// A job leaves none.
pub fn end_strays(_: &str) -> usize {
    0
}

/// A job needs no guardian.
pub fn guard(_: &[OsString]) -> u8 {
    2
}
