//! Linux and macOS.

use std::fs::{self, DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::task::Poll;

use rustix::process::{self, Pid};
use tokio::signal::unix::{Signal, SignalKind, signal};

use super::Uptime;

/// Ctrl-C, Ctrl-\, SIGTERM and a closed terminal.
pub struct Interrupts(Vec<Signal>);

impl Interrupts {
    pub fn listen() -> io::Result<Self> {
        let mut kinds = vec![SignalKind::interrupt(), SignalKind::terminate(), SignalKind::quit()];
        // Under `nohup` the user has asked for the run to outlive the terminal.
        if !is_ignored(libc::SIGHUP) {
            kinds.push(SignalKind::hangup());
        }
        kinds.into_iter().map(signal).collect::<io::Result<_>>().map(Self)
    }

    pub async fn next(&mut self) {
        let mut any = |context: &mut std::task::Context| {
            self.0.iter_mut().any(|signal| signal.poll_recv(context).is_ready())
        };
        std::future::poll_fn(|context| if any(context) { Poll::Ready(()) } else { Poll::Pending })
            .await;
    }
}

#[allow(unsafe_code)]
fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and with a null new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &mut action) == 0
            && action.sa_sigaction == libc::SIG_IGN
    }
}

/// Puts the command out of the terminal's reach, in a session of its own.
#[allow(unsafe_code)]
pub fn detach(command: &mut Command) {
    // SAFETY: `setsid` is one system call, which neither allocates nor takes a lock.
    unsafe { command.pre_exec(|| process::setsid().map(drop).map_err(io::Error::from)) };
}

/// Ctrl-C reaches the terminal's whole foreground group, and a snapshot must get to finish.
/// On Linux the command still ends if Ralph dies.
#[allow(unsafe_code)]
pub fn shield_from_ctrl_c(command: &mut Command) {
    command.process_group(0);
    // SAFETY: `prctl` is one system call, which neither allocates nor takes a lock.
    #[cfg(target_os = "linux")]
    unsafe {
        command
            .pre_exec(|| Ok(process::set_parent_process_death_signal(Some(process::Signal::TERM))?))
    };
}

/// Kills a child that was started with [`shield_from_ctrl_c`], and the child's own children.
pub fn end_group(child: u32) {
    if let Some(group) = i32::try_from(child).ok().and_then(Pid::from_raw) {
        let _ = process::kill_process_group(group, process::Signal::KILL);
    }
}

/// Holds off idle sleep. The system's own tool does it, for as long as a `cat` reads from us, so
/// the hold ends with Ralph however Ralph ends.
pub struct KeepAwake(Child);

impl KeepAwake {
    pub fn hold() -> Option<Self> {
        let line: &[&str] = if cfg!(target_os = "macos") {
            &["caffeinate", "-i", "cat"]
        } else {
            let why = "--why=An agent is at work";
            &["systemd-inhibit", "--what=idle:sleep", "--who=Ralph", why, "cat"]
        };
        let mut command = Command::new(line[0]);
        command.args(&line[1..]).stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null());
        // With no terminal the tool cannot ask for a password.
        detach(&mut command);
        command.spawn().ok().map(Self)
    }

    pub fn is_held(&mut self) -> bool {
        matches!(self.0.try_wait(), Ok(None))
    }
}

impl Drop for KeepAwake {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

/// The system's own command for a desktop notification, and what it reads on standard input.
pub fn notifier(title: &str, body: &str) -> (Vec<String>, String) {
    // Linux's notification servers read the body as markup.
    let escaped = body.replace('&', "&amp;").replace('<', "&lt;");
    let line: &[&str] = if cfg!(target_os = "macos") {
        let script = "display notification (item 2 of argv) with title (item 1 of argv)";
        &["osascript", "-e", "on run argv", "-e", script, "-e", "end run", title, body]
    } else {
        &["notify-send", "--app-name=Ralph", "--", title, &escaped]
    };
    (line.iter().map(|&word| word.to_owned()).collect(), String::new())
}

/// Only Linux names its boots; elsewhere the wall clock has to do.
pub fn uptime() -> Option<Uptime> {
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?;
    Some(Uptime { boot: boot.trim().to_owned(), ms: ms_since_boot()? })
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
fn ms_since_boot() -> Option<u64> {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the pointer is to a live `timespec`, which the call only writes.
    let read = unsafe { libc::clock_gettime(libc::CLOCK_BOOTTIME, &mut time) } == 0;
    read.then(|| time.tv_sec as u64 * 1000 + time.tv_nsec as u64 / 1_000_000)
}

#[cfg(not(target_os = "linux"))]
fn ms_since_boot() -> Option<u64> {
    None
}

pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

/// Options with which a new file can be read by its owner only.
/// Has opening fail if the file is a link, and not wait if it is a pipe.
pub fn refuse_links(options: &mut OpenOptions) {
    options.custom_flags(libc::O_NOFOLLOW | libc::O_NONBLOCK);
}

pub fn private_file_options() -> OpenOptions {
    let mut options = OpenOptions::new();
    options.mode(0o600);
    options
}

pub fn file_mode(metadata: &Metadata) -> u32 {
    metadata.permissions().mode() & 0o777
}

pub fn set_file_mode(path: &Path, mode: u32) -> io::Result<()> {
    fs::set_permissions(path, fs::Permissions::from_mode(mode))
}

pub fn create_link(target: &Path, link: &Path) -> io::Result<()> {
    std::os::unix::fs::symlink(target, link)
}

pub fn rename(from: &Path, to: &Path) -> io::Result<()> {
    fs::rename(from, to)
}

/// Some file systems cannot sync a folder, and are no worse for our trying.
pub fn sync_folder(path: &Path) {
    let _ = File::open(path).and_then(|folder| folder.sync_all());
}

/// Sets the name that `ps` shows and `killall` looks for. Only Linux lets a process do so.
pub fn name_this_process(name: &str) {
    let _ = std::fs::write("/proc/self/comm", name);
}
