//! Windows.

use std::fs::{self, Metadata, OpenOptions};
use std::io::{self, ErrorKind};
use std::os::windows::io::AsRawHandle;
use std::os::windows::process::CommandExt;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use tokio::signal::windows::{self, CtrlBreak, CtrlC, CtrlClose, CtrlShutdown};
use windows_sys::Win32::Foundation::{HANDLE_FLAG_INHERIT, SetHandleInformation};
use windows_sys::Win32::System::Power::{
    ES_CONTINUOUS, ES_SYSTEM_REQUIRED, SetThreadExecutionState,
};
use windows_sys::Win32::System::Threading::{CREATE_NEW_PROCESS_GROUP, CREATE_NO_WINDOW};

use super::Uptime;

/// Ctrl-C, Ctrl-Break, a closed window and a shutdown.
pub struct Interrupts(CtrlC, CtrlBreak, CtrlClose, CtrlShutdown);

impl Interrupts {
    pub fn listen() -> io::Result<Self> {
        Ok(Self(
            windows::ctrl_c()?,
            windows::ctrl_break()?,
            windows::ctrl_close()?,
            windows::ctrl_shutdown()?,
        ))
    }

    pub async fn next(&mut self) {
        tokio::select! {
            _ = self.0.recv() => {}
            _ = self.1.recv() => {}
            _ = self.2.recv() => {}
            _ = self.3.recv() => {}
        }
    }
}

/// Puts the command out of the terminal's reach, in a hidden console that its children share.
#[allow(unsafe_code)]
pub fn detach(command: &mut Command) {
    // A child inherits every inheritable handle, and would hold our caller's pipes open all night.
    for handle in
        [io::stdin().as_raw_handle(), io::stdout().as_raw_handle(), io::stderr().as_raw_handle()]
    {
        // SAFETY: the call only clears a flag, and fails harmlessly on a handle that is not valid.
        unsafe { SetHandleInformation(handle, HANDLE_FLAG_INHERIT, 0) };
    }
    command.creation_flags(CREATE_NO_WINDOW | CREATE_NEW_PROCESS_GROUP);
}

/// Ctrl-C reaches every process of the console, and a snapshot must get to finish.
pub fn shield_from_ctrl_c(command: &mut Command) {
    command.creation_flags(CREATE_NEW_PROCESS_GROUP);
}

/// Kills a child that was started with [`shield_from_ctrl_c`], and the child's own children.
pub fn end_group(child: u32) {
    let _ = Command::new("taskkill").args(["/t", "/f", "/pid", &child.to_string()]).output();
}

/// Holds off idle sleep, until it is dropped or its thread ends.
pub struct KeepAwake(());

#[allow(unsafe_code)]
impl KeepAwake {
    pub fn hold() -> Option<Self> {
        // SAFETY: the call takes flags and touches no memory of ours.
        (unsafe { SetThreadExecutionState(ES_CONTINUOUS | ES_SYSTEM_REQUIRED) } != 0)
            .then_some(Self(()))
    }

    pub fn is_held(&mut self) -> bool {
        true
    }
}

#[allow(unsafe_code)]
impl Drop for KeepAwake {
    fn drop(&mut self) {
        // SAFETY: as in `hold`.
        unsafe { SetThreadExecutionState(ES_CONTINUOUS) };
    }
}

/// The system's own command for a desktop notification, and what it reads on standard input.
pub fn notifier(title: &str, body: &str) -> (Vec<String>, String) {
    // The text comes on standard input, so that none of it is ever read as PowerShell.
    const SCRIPT: &str = "$in = [IO.StreamReader]::new([Console]::OpenStandardInput()); $toasts = \
         [Windows.UI.Notifications.ToastNotificationManager, Windows.UI.Notifications, \
         ContentType = WindowsRuntime]; $toast = $toasts::GetTemplateContent('ToastText02'); \
         $toast.GetElementsByTagName('text') | ForEach-Object { $_.InnerText = $in.ReadLine() }; \
         $toasts::CreateToastNotifier('{1AC14E77-02E7-4E5D-B744-2EB1AE5198B7}\\WindowsPowerShell\\\
         v1.0\\powershell.exe').Show($toast)";
    let line = ["powershell", "-NoProfile", "-NonInteractive", "-Command", SCRIPT];
    (line.map(str::to_owned).to_vec(), format!("{title}\n{body}\n"))
}

pub fn uptime() -> Option<Uptime> {
    None
}

/// A user's profile is private already.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path)
}

/// A new file gets the permissions of its folder.
pub fn private_file_options() -> OpenOptions {
    OpenOptions::new()
}

pub fn file_mode(_: &Metadata) -> u32 {
    0
}

pub fn set_file_mode(_: &Path, _: u32) -> io::Result<()> {
    Ok(())
}

/// Few users may make links. For the others git writes a file that holds the target, and so does this.
pub fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::windows::fs::symlink_file(target, link)
        .or_else(|_| fs::write(link, target.as_os_str().as_encoded_bytes()))
}

/// A reader or a virus scanner may hold the target open for a moment.
pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    const SHARING_VIOLATION: i32 = 32;
    for _ in 0..20 {
        match fs::rename(from, to) {
            Err(error)
                if error.kind() == ErrorKind::PermissionDenied
                    || error.raw_os_error() == Some(SHARING_VIOLATION) =>
            {
                std::thread::sleep(Duration::from_millis(25));
            }
            other => return other,
        }
    }
    fs::rename(from, to)
}

pub fn sync_folder(_: &Path) {}

/// Does nothing, since only a sandbox needs it.
pub fn refuse_links(_: &mut OpenOptions) {}

/// Does nothing: on Windows the shim stays, under its own name.
pub fn name_this_process(_: &str) {}
