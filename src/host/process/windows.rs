//! On Windows each program runs in a job object, which the system ends when Ralph's handle closes.

use std::any::Any;
use std::collections::HashSet;
use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::windows::ffi::{OsStrExt, OsStringExt};
use std::os::windows::io::{AsHandle, AsRawHandle};
use std::path::{Path, PathBuf};
use std::process::Stdio;
use std::time::Duration;

use process_wrap::tokio::{
    ChildWrapper, CommandWrap, CreationFlags, JobObject, JobObjectChild, JobObjectHandle,
    KillOnDrop,
};
use sysinfo::{Pid, ProcessRefreshKind, System, UpdateKind};
use tokio::process::{ChildStderr, ChildStdout, Command};
use tokio::time::{Instant, timeout_at};
use windows_sys::Win32::Foundation::CloseHandle;
use windows_sys::Win32::Storage::FileSystem::GetShortPathNameW;
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, GenerateConsoleCtrlEvent};
use windows_sys::Win32::System::JobObjects as jobs;
use windows_sys::Win32::System::Threading::{
    CREATE_NEW_PROCESS_GROUP, GetCurrentProcess, OpenProcess, PROCESS_QUERY_LIMITED_INFORMATION,
    PROCESS_TERMINATE, TerminateProcess,
};

use super::{CommandSpec, GRACE_PERIOD, ProcessScope, daemons, family};

pub fn shell(command: &str, folder: &Path) -> CommandSpec {
    let shell = std::env::var_os("ComSpec").unwrap_or_else(|| "cmd.exe".into());
    let script = Some(format!("\"{command}\""));
    CommandSpec { script, ..CommandSpec::new(shell, ["/d", "/s", "/c"], folder) }
}

pub struct Tree {
    job: Box<dyn ChildWrapper>,
    force_at: Option<Instant>,
    spares_git_daemons: bool,
}

impl Tree {
    pub fn spawn(
        program: &CommandSpec,
        _: &ProcessScope,
        _: Duration,
    ) -> io::Result<(Self, Option<ChildStdout>, Option<ChildStderr>)> {
        let mut command = Command::new(&program.path);
        command.args(&program.args);
        if let Some(script) = &program.script {
            command.raw_arg(script);
        }
        command.stdin(match &program.input {
            Some(path) => Stdio::from(File::open(path)?),
            None => Stdio::null(),
        });
        program.set_up(&mut command);
        command.current_dir(starting_folder(program)?);
        // In its own group the program misses the user's Ctrl-C, and can get a Ctrl-Break alone.
        let mut job = CommandWrap::from(command)
            .wrap(CreationFlags(CREATE_NEW_PROCESS_GROUP))
            .wrap(KillOnDrop)
            .wrap(JobObject)
            .spawn()?;
        let (stdout, stderr) = (job.stdout().take(), job.stderr().take());
        let tree = Self { job, force_at: None, spares_git_daemons: program.spares_git_daemons };
        Ok((tree, stdout, stderr))
    }

    #[allow(unsafe_code)]
    pub fn stop(&mut self) {
        if let (None, Some(group)) = (self.force_at, self.job.id()) {
            // SAFETY: the call takes two numbers and touches no memory of ours.
            unsafe { GenerateConsoleCtrlEvent(CTRL_BREAK_EVENT, group) };
        }
        self.force_at.get_or_insert_with(|| Instant::now() + GRACE_PERIOD);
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
        // After a stop the whole job ends: its Ctrl-Break has reached the daemons anyway.
        let may_spare = self.spares_git_daemons && self.force_at.is_none();
        match self.job_handle() {
            // Closing the job would end the daemons, so it stays open until Ralph exits.
            Some(job) if may_spare && end_all_but_daemons(job) => std::mem::forget(job.clone()),
            _ => drop(self.job.start_kill()),
        }
        status.ok().and_then(|status| status.code()).unwrap_or(1)
    }

    fn job_handle(&self) -> Option<&JobObjectHandle> {
        let child: &dyn Any = &*self.job;
        child.downcast_ref::<JobObjectChild>().map(JobObjectChild::job_handle)
    }
}

/// Ends the job's processes one by one, except git's shared daemons. Returns whether only daemons
/// are left. If not, the caller must end the whole job.
fn end_all_but_daemons(job: &JobObjectHandle) -> bool {
    // A process may start another before it is ended, so the job is listed again.
    for _ in 0..50 {
        let members = job_members(job);
        if members.is_empty() {
            return false;
        }
        let mut system = System::new();
        family::refresh(&mut system, ProcessRefreshKind::nothing().with_cmd(UpdateKind::Always));
        let daemons = daemons::shared_daemons(&system, &members, None);
        if daemons.is_empty() {
            return false;
        }
        if members.is_subset(&daemons) {
            return true;
        }
        for &pid in members.difference(&daemons) {
            end_member(job, pid);
        }
        std::thread::sleep(Duration::from_millis(20));
    }
    false
}

/// Lists the job's processes. Empty if the job cannot be listed.
#[allow(unsafe_code)]
fn job_members(job: &JobObjectHandle) -> HashSet<Pid> {
    /// `JOBOBJECT_BASIC_PROCESS_ID_LIST`, with room for its ids.
    #[repr(C)]
    struct List {
        assigned: u32,
        listed: u32,
        ids: [usize; 1024],
    }
    let mut list = List { assigned: 0, listed: 0, ids: [0; 1024] };
    // SAFETY: the job is open, and the call writes no more than the size that it is given.
    let succeeded = unsafe {
        jobs::QueryInformationJobObject(
            job.as_handle().as_raw_handle(),
            jobs::JobObjectBasicProcessIdList,
            (&raw mut list).cast(),
            size_of::<List>() as u32,
            std::ptr::null_mut(),
        )
    };
    if succeeded == 0 || list.listed < list.assigned {
        return HashSet::new();
    }
    list.ids.iter().take(list.listed as usize).map(|&id| Pid::from(id)).collect()
}

/// Ends a process, after checking that its id has not passed to a process outside the job.
#[allow(unsafe_code)]
fn end_member(job: &JobObjectHandle, pid: Pid) {
    let mut is_member = 0;
    // SAFETY: the process handle is used only if it was opened, and is closed once. `is_member`
    // outlives the call that writes it.
    unsafe {
        let process =
            OpenProcess(PROCESS_TERMINATE | PROCESS_QUERY_LIMITED_INFORMATION, 0, pid.as_u32());
        if process.is_null() {
            return;
        }
        jobs::IsProcessInJob(process, job.as_handle().as_raw_handle(), &mut is_member);
        if is_member != 0 {
            TerminateProcess(process, 1);
        }
        CloseHandle(process);
    }
}

/// Windows starts no program in a folder of a long name, and `cmd`, given a network path, goes to
/// the Windows folder instead. The agent or a gate would then work there.
fn starting_folder(program: &CommandSpec) -> io::Result<PathBuf> {
    const MAX_LENGTH: usize = 258;
    let is_long = |path: &Path| path.as_os_str().encode_wide().count() > MAX_LENGTH;
    let mut folder = dunce::simplified(&program.cwd).to_owned();
    if is_long(&folder) {
        folder = short_name(&folder).map_or(folder, |short| dunce::simplified(&short).to_owned());
    }
    let ending = program.path.extension().unwrap_or_default().to_ascii_lowercase();
    let is_cmd = program.script.is_some() || ending == "cmd" || ending == "bat";
    let problem = if is_long(&folder) {
        "its path is over 258 characters long. Move it, or give it a drive letter with `subst`"
    } else if is_cmd && folder.as_os_str().as_encoded_bytes().starts_with(br"\\") {
        "`cmd` cannot work in a network path. Move it to a local disk"
    } else {
        return Ok(folder);
    };
    Err(io::Error::other(format!("Windows cannot run it in {}: {problem}", folder.display())))
}

/// The path in names such as `PROGRA~1`, where the disk keeps them.
#[allow(unsafe_code)]
fn short_name(path: &Path) -> Option<PathBuf> {
    let long: Vec<u16> =
        std::fs::canonicalize(path).ok()?.as_os_str().encode_wide().chain([0]).collect();
    let mut short = [0; 1024];
    // SAFETY: `long` ends in a zero, and the call writes no more than the length that it is given.
    let written = unsafe { GetShortPathNameW(long.as_ptr(), short.as_mut_ptr(), 1024) };
    let short = short.get(..written as usize).filter(|short| !short.is_empty())?;
    Some(OsString::from_wide(short).into())
}

/// Makes every later child end with this process. A program joins its own job only after it is
/// made, so a kill in between would otherwise leave it suspended, and holding our files.
#[allow(unsafe_code)]
pub fn own_all_children() {
    let mut limits = jobs::JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags = jobs::JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE;
    let (kind, size) = (jobs::JobObjectExtendedLimitInformation, size_of_val(&limits) as u32);
    // SAFETY: `limits` outlives the call that reads it, and each call fails harmlessly on a null
    // handle. The handle stays open until the process ends.
    unsafe {
        let job = jobs::CreateJobObjectW(std::ptr::null(), std::ptr::null());
        jobs::SetInformationJobObject(job, kind, (&raw const limits).cast(), size);
        jobs::AssignProcessToJobObject(job, GetCurrentProcess());
    }
}

/// A job object leaves no orphans.
pub fn end_orphans(_: &str) -> usize {
    0
}

/// A job needs no guardian.
pub fn guard(_: &[OsString]) -> u8 {
    2
}
