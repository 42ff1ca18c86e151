//! Confines the agent, the gates and git: with bubblewrap on Linux, and with `srt` on macOS.
//!
//! [`super::Child`] encloses every program whose scope has a sandbox. `policy.rs` decides what it
//! may read and write, `variables.rs` what it sees, and `hosts.rs` what it may reach. On Linux:
//!
//! ```text
//! Ralph -> guardian -> bwrap -> `ralph __sandbox` (inside.rs) -> the program
//!   '-- proxy.rs <- a Unix socket <--'
//! ```

#[cfg_attr(unix, path = "unix/mod.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::path::PathBuf;

#[cfg(all(unix, any(test, feature = "fuzzing")))]
pub use self::system::fuzz_request;
pub use self::system::{Enclosure, Sandbox, run_inside, tidy_after_kill};

/// The hidden first argument that makes `ralph` the first process in a sandbox.
pub const INSIDE: &str = "__sandbox";

/// What a program needs of the sandbox. By default, that is what a gate needs.
#[derive(Debug, Clone, Default)]
pub struct Needs {
    pub role: Role,
    /// Files and folders of Ralph's own that are passed to the program.
    pub reads: Vec<PathBuf>,
    pub writes: Vec<PathBuf>,
}

#[derive(Debug, Clone, Default)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no sandbox"))]
pub enum Role {
    /// A gate, a set-up command, a hook, or a git command that may start one.
    #[default]
    Check,
    Agent(Provider),
    /// A git command that checks files out, and so may have to replace any of them. It runs no hook.
    Checkout,
    /// A git command that only reads the workspace, and runs no hook. It needs no guardian.
    Snapshot,
}

/// What an agent's program needs to reach its model. Paths are absolute.
#[derive(Debug, Clone, Default)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no sandbox"))]
pub struct Provider {
    /// Public hosts. A `*` stands for any characters within one part of the name.
    pub hosts: Vec<String>,
    /// The addresses that the user has set in place of those.
    pub urls: Vec<String>,
    /// The secret variables that it may see.
    pub variables: Vec<String>,
    /// The folders that it writes to. It gets empty ones, so that it can leave nothing for later.
    pub folders: Vec<PathBuf>,
    /// What it may read of the user's own settings, in those folders or elsewhere.
    pub settings: Vec<PathBuf>,
    /// The files that hold its login, which it rewrites as the login is renewed.
    pub logins: Vec<PathBuf>,
}

/// Where things are. Names are from the project's folder, and hold in each worktree too.
#[derive(Debug, Clone, Default)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no sandbox"))]
pub struct Layout {
    /// The project's folder in the user's checkout.
    pub project: PathBuf,
    /// The top of that checkout. Without git, it is the project's folder.
    pub top: PathBuf,
    /// Ralph's state folder, and the project's part of it.
    pub state: PathBuf,
    pub store: PathBuf,
    pub settings_files: Vec<String>,
    /// The names of the files that Ralph itself reads or writes, and that must not become links.
    pub ralphs_files: Vec<String>,
    /// The hooks, included settings and programs that git's settings name, from the top or absolute.
    pub git_files: Vec<PathBuf>,
}

/// What the user is to be told of.
#[derive(Debug, Clone, PartialEq, Eq)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no sandbox"))]
pub enum Finding {
    /// As `name:port`.
    RefusedHost(String),
    Notice(String),
}
