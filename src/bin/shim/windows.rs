//! On Windows a process cannot be replaced, so the shim waits for `ralph` as its child.

#![allow(unsafe_code)]

use std::io;
use std::os::windows::io::AsRawHandle;
use std::process::{Child, Command};
use std::ptr::null;

use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Console::{CTRL_BREAK_EVENT, CTRL_C_EVENT, SetConsoleCtrlHandler};
use windows_sys::Win32::System::JobObjects::{
    AssignProcessToJobObject, CreateJobObjectW, JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE,
    JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK, JOBOBJECT_EXTENDED_LIMIT_INFORMATION,
    JobObjectExtendedLimitInformation, SetInformationJobObject,
};

/// Returns `ralph`'s exit code.
pub fn hand_over(_: &str, ralph: &mut Command) -> io::Result<i32> {
    // `ralph` gets copies of these handles. If it inherited the originals too, a background run
    // would inherit them in turn, and hold the caller's pipes open all night.
    for handle in
        [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
    {
        // SAFETY: the call only clears a flag, and fails harmlessly on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    // SAFETY: the handler has the signature that Windows expects, and lives as long as the process.
    unsafe { SetConsoleCtrlHandler(Some(leave_to_ralph), 1) };
    let mut child = ralph.spawn()?;
    end_with_this_process(&child);
    Ok(child.wait()?.code().unwrap_or(1))
}

/// The console sends each event to `ralph` too, which decides how to end.
extern "system" fn leave_to_ralph(event: u32) -> i32 {
    if matches!(event, CTRL_C_EVENT | CTRL_BREAK_EVENT) {
        return 1;
    }
    // After any other event, Windows ends the shim as soon as this returns, and `ralph` with it.
    loop {
        std::thread::park();
    }
}

/// Has Windows end `child` if the shim is killed. A background run that `child` starts is left out.
fn end_with_this_process(child: &Child) {
    let mut limits = JOBOBJECT_EXTENDED_LIMIT_INFORMATION::default();
    limits.BasicLimitInformation.LimitFlags =
        JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | JOB_OBJECT_LIMIT_SILENT_BREAKAWAY_OK;
    // SAFETY: `limits` outlives the call that reads it, and its size is passed. The job's handle is
    // never closed, so that it closes when this process ends. On a null handle the calls just fail.
    unsafe {
        let job = CreateJobObjectW(null(), null());
        let (pointer, size) = ((&raw const limits).cast(), size_of_val(&limits) as u32);
        SetInformationJobObject(job, JobObjectExtendedLimitInformation, pointer, size);
        AssignProcessToJobObject(job, child.as_raw_handle());
    }
}
