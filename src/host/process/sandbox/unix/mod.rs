//! Makes the sandbox, and encloses one program after another in it.

mod access;
mod bubblewrap;
mod credentials;
mod hosts;
mod http;
mod inside;
mod policy;
mod proxy;
mod srt;
mod variables;
mod watch;

use std::collections::HashSet;
use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

#[cfg(any(test, feature = "fuzzing"))]
pub use self::http::fuzz_request;
pub use self::inside::run_inside;
pub use self::watch::tidy_after_kill;

use self::credentials::SecretFile;
use self::hosts::AllowList;
use self::policy::Policy;
use self::proxy::{Proxy, UsersProxy};
use self::watch::Watch;
use super::{Finding, Layout, Role};
use crate::host::files::{self, Context};
use crate::host::platform;
use crate::host::process::CommandSpec;
use crate::model::problem::Problem;
use crate::model::settings::SandboxSettings;
use crate::model::text;

/// A program that tries host after host must not fill the journal.
const MAX_REFUSED_HOSTS: usize = 200;

#[derive(Debug)]
enum Engine {
    Bubblewrap(PathBuf),
    Srt(PathBuf),
}

#[derive(Debug)]
pub struct Sandbox {
    engine: Engine,
    layout: Layout,
    settings: SandboxSettings,
    home: PathBuf,
    users_proxy: UsersProxy,
    secret_files: Mutex<Vec<SecretFile>>,
    later_files: Mutex<Vec<String>>,
    findings: Mutex<Findings>,
}

#[derive(Debug, Default)]
struct Findings {
    untold: Vec<Finding>,
    refused_hosts: HashSet<String>,
}

/// One program's stay in the sandbox. Drop it when the program has ended.
pub struct Enclosure {
    sandbox: Arc<Sandbox>,
    command: CommandSpec,
    watch: Option<Watch>,
    _proxy: Option<Proxy>,
    /// Holds the proxy's socket, or the settings for `srt`.
    _folder: Option<tempfile::TempDir>,
}

impl Sandbox {
    /// Fails unless a program really starts inside it.
    pub fn start(mut layout: Layout, settings: &SandboxSettings) -> Result<Arc<Self>, Problem> {
        let home = real_path(&std::env::home_dir().unwrap_or_default());
        if layout.project == home || layout.project.parent().is_none() {
            let cause = format!(
                "the sandbox cannot let the agent write to all of {}",
                layout.project.display()
            );
            return Err(Problem::setup(cause, "Give the project a folder of its own"));
        }
        for name in ["cache", "scratch", "watching"] {
            let folder = own_folder(&layout.store).join(name);
            platform::create_private_folder(&folder).to("create", &folder)?;
        }
        files::update(&own_folder(&layout.store).join("empty"), b"")?;
        let cache = own_folder(&layout.store).join("cache");
        variables::link_cargo_settings(&cache, &home).to("write in", &cache)?;
        layout.state = real_path(&layout.state);
        layout.store = real_path(&layout.store);
        let sandbox = Arc::new(Self {
            engine: find_engine(&trusted_path(&layout, &home))?,
            users_proxy: UsersProxy::from_environment()?,
            settings: settings.clone(),
            secret_files: Mutex::default(),
            later_files: Mutex::default(),
            findings: Mutex::default(),
            layout,
            home,
        });
        sandbox.try_out()?;
        Ok(sandbox)
    }

    fn try_out(self: &Arc<Self>) -> Result<(), Problem> {
        let run = || {
            let enclosure = self.enclose(&CommandSpec::shell("true", &self.layout.project))?;
            let CommandSpec { path, args, cwd, .. } = enclosure.command();
            Command::new(path).args(args).current_dir(cwd).stdin(Stdio::null()).output()
        };
        let message = match run() {
            Ok(output) if output.status.success() => return Ok(()),
            Ok(output) => text::one_line(&String::from_utf8_lossy(&output.stderr), 300),
            Err(error) => error.to_string(),
        };
        let hint = if message.contains("Unexpected capabilities") {
            "Start Ralph without capabilities: setpriv --ambient-caps=-all --inh-caps=-all ralph-loop"
        } else if text::pattern!("namespace|uid map|not permitted|mount proc").is_match(&message) {
            "It needs user namespaces. On Ubuntu, give bwrap an AppArmor profile that allows `userns`; in a container, allow them there"
        } else {
            "Mend that, or turn the sandbox off"
        };
        Err(Problem::setup(format!("the sandbox cannot start ({message})"), hint))
    }

    pub fn describe(&self) -> &'static str {
        match self.engine {
            Engine::Bubblewrap(_) => "bubblewrap",
            Engine::Srt(_) => "srt, with which Ralph is untested",
        }
    }

    pub fn enclose(self: &Arc<Self>, program: &CommandSpec) -> io::Result<Enclosure> {
        let policy = Policy::of(self, program)?;
        let role = &program.needs.role;
        let hosts = AllowList::new(&self.settings, role, &policy.project);
        let watch = Watch::begin(&self.layout.store, &policy.watched)?;
        let make_folder = || tempfile::Builder::new().prefix("ralph-").tempdir();
        let (command, proxy, folder) = match &self.engine {
            Engine::Bubblewrap(bwrap) if matches!(role, Role::Snapshot) => {
                (bubblewrap::command(bwrap, self, policy, program, None)?, None, None)
            }
            Engine::Bubblewrap(bwrap) => {
                let (folder, sandbox) = (make_folder()?, Arc::clone(self));
                let network = bubblewrap::Network {
                    socket: folder.path().join("proxy"),
                    local_ports: hosts.local_ports(),
                };
                let refuse = move |host| sandbox.note_refusal(host);
                let proxy = Proxy::start(&network.socket, hosts, self.users_proxy.clone(), refuse)?;
                (
                    bubblewrap::command(bwrap, self, policy, program, Some(&network))?,
                    Some(proxy),
                    Some(folder),
                )
            }
            Engine::Srt(srt) => {
                let folder = make_folder()?;
                (
                    srt::command(srt, self, &policy, program, &hosts, folder.path())?,
                    None,
                    Some(folder),
                )
            }
        };
        Ok(Enclosure { sandbox: Arc::clone(self), command, watch, _proxy: proxy, _folder: folder })
    }

    /// From now on, these files are empty inside, wherever they are moved.
    pub fn hide_secrets(&self, paths: impl IntoIterator<Item = PathBuf>) {
        let mut known = lock(&self.secret_files);
        for path in paths {
            known.retain(|file| file.path != path);
            known.push(SecretFile::at(path));
        }
    }

    /// Adds a name to the layout's `ralphs_files`.
    pub fn watch_for_link(&self, name: &str) {
        lock(&self.later_files).push(name.to_owned());
    }

    /// What may surprise a user whose gates pass outside.
    pub fn remarks(&self) -> Vec<String> {
        let (project, settings) = (&self.layout.project, &self.settings);
        let resolve = |name: &String| policy::resolve(self, name, project);
        let shown: Vec<_> = settings.read.iter().chain(&settings.write).map(resolve).collect();
        let files = lock(&self.secret_files);
        let hidden = files.iter().map(|file| &file.path).filter(|path| !shown.contains(path));
        let hidden =
            text::list(hidden.map(|path| path.strip_prefix(project).unwrap_or(path).display()), 5);
        let missing = text::list(settings.write.iter().filter(|name| !resolve(name).exists()), 5);
        let mut remarks = Vec::new();
        if !hidden.is_empty() {
            remarks.push(format!(
                "the sandbox hides {hidden}. If a gate needs such a file, add it to sandbox.read"
            ));
        }
        if !missing.is_empty() {
            remarks.push(format!("sandbox.write has no effect on what does not exist: {missing}"));
        }
        remarks
    }

    /// Returns what has not been returned before.
    pub fn take_findings(&self) -> Vec<Finding> {
        std::mem::take(&mut lock(&self.findings).untold)
    }

    fn note_refusal(&self, host: String) {
        let mut findings = lock(&self.findings);
        if findings.refused_hosts.len() < MAX_REFUSED_HOSTS
            && findings.refused_hosts.insert(host.clone())
        {
            findings.untold.push(Finding::RefusedHost(host));
        }
    }

    /// `PATH` without the folders that can be written to inside, such as the project's `.venv/bin`.
    pub fn trusted_path(&self) -> OsString {
        trusted_path(&self.layout, &self.home)
    }

    /// A folder for the temporary files that Ralph shares with its own git commands.
    pub fn scratch(&self) -> PathBuf {
        own_folder(&self.layout.store).join("scratch")
    }
}

impl Enclosure {
    pub fn command(&self) -> &CommandSpec {
        &self.command
    }
}

impl Drop for Enclosure {
    fn drop(&mut self) {
        let notices = self.watch.take().map(Watch::finish).unwrap_or_default();
        lock(&self.sandbox.findings).untold.extend(notices.into_iter().map(Finding::Notice));
    }
}

fn find_engine(path: &OsString) -> Result<Engine, Problem> {
    let find = |name| which::which_in(name, Some(path), "/");
    if cfg!(target_os = "linux") {
        let hint = "Install the package bubblewrap, as with `sudo apt install bubblewrap`, or turn the sandbox off";
        find("bwrap")
            .map(Engine::Bubblewrap)
            .map_err(|_| Problem::setup("the sandbox needs bwrap, which is not on PATH", hint))
    } else {
        let hint = "Install it with `npm install -g @anthropic-ai/sandbox-runtime`, or turn the sandbox off";
        find("srt")
            .map(Engine::Srt)
            .map_err(|_| Problem::setup("the sandbox needs srt, which is not on PATH", hint))
    }
}

fn trusted_path(layout: &Layout, home: &Path) -> OsString {
    let writable = [policy::writable_part(layout, home), &layout.store];
    let is_trusted = |folder: &PathBuf| {
        folder.is_absolute()
            && !writable
                .iter()
                .any(|it| real_path(folder).starts_with(it) || folder.starts_with(it))
    };
    std::env::join_paths(path_folders().into_iter().filter(is_trusted)).unwrap_or_default()
}

fn path_folders() -> Vec<PathBuf> {
    std::env::split_paths(&std::env::var_os("PATH").unwrap_or_default()).collect()
}

/// The sandbox's part of a project's state folder.
fn own_folder(store: &Path) -> PathBuf {
    store.join("sandbox")
}

/// The path without links, or as it is if there is no such file.
fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
