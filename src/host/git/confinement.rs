//! Git in a run with a sandbox.
//!
//! The agent can write hooks, filters' scripts and inner repositories, so every git command that
//! could start a program runs inside. Only these run outside:
//!
//! | Command | Why that is safe |
//! |---|---|
//! | Those that start no program | They get no file monitor, and no way to fetch |
//! | `worktree` | Its callers pass `--no-checkout`, and it runs no hook |
//! | Signing and pushing | They run no hook, and the settings that they follow cannot be written inside |

use std::path::{Path, PathBuf};

use super::{
    Git, GitError, NO_FILE_MONITOR, NO_HOOKS, Repository, Supervision, hook_config, names,
};
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Role;
use crate::model::text::{self, pattern};

/// These change the files, whatever the sandbox protects of them.
const CHECKOUTS: [&str; 5] = ["checkout", "merge", "reset", "restore", "switch"];
/// On an index of Ralph's own, these write nothing in the workspace.
const SNAPSHOTS: [&str; 4] = ["add", "ls-files", "update-index", "write-tree"];

/// Finds a program, but not in the project, where the agent could have put one of that name.
pub fn find_program(name: &str, folder: &Path) -> Option<PathBuf> {
    let home = std::env::home_dir().unwrap_or_default();
    let mut around = folder.ancestors().take_while(|it| !home.starts_with(it));
    let top = around.clone().find(|it| it.join(".git").exists()).or(around.next());
    let is_in_project = |program: &PathBuf| top.is_some_and(|top| program.starts_with(top));
    which::which_all(name).ok()?.find(|program| program.is_absolute() && !is_in_project(program))
}

/// Returns the command, and the supervision that puts it inside or outside the sandbox.
pub(super) fn confine(
    git: &Git,
    args: &[&str],
    can_start_a_program: bool,
) -> (CommandSpec, Supervision) {
    let verb = args.first().copied().unwrap_or_default();
    if !git.is_sandboxed() {
        return (git.command(args), git.supervision.clone());
    }
    if hook_config::is_inert(args) || verb == "worktree" {
        let (mut program, supervision) = outside(git, args);
        program.set("GIT_ALLOW_PROTOCOL", "none");
        return (program, supervision);
    }
    let has_own_objects = git.env.iter().any(|(name, _)| *name == "GIT_OBJECT_DIRECTORY");
    let (settings, role) = match verb {
        _ if CHECKOUTS.contains(&verb) => (&[NO_HOOKS][..], Role::Checkout),
        _ if SNAPSHOTS.contains(&verb) && has_own_objects && !can_start_a_program => {
            (&[][..], Role::Snapshot)
        }
        _ => (&[][..], Role::Check),
    };
    let mut program = git.with_settings(settings).command(args);
    program.needs.role = role;
    (program, git.supervision.clone())
}

fn outside(git: &Git, args: &[&str]) -> (CommandSpec, Supervision) {
    // A command that runs no hook may be asked where the hooks are.
    let hooks = if hook_config::is_inert(args) { &[][..] } else { &[NO_HOOKS] };
    let mut program = git.with_settings(&[NO_FILE_MONITOR]).with_settings(hooks).command(args);
    let scope = git.supervision.scope.take_outside(&mut program);
    (program, Supervision { scope, ..git.supervision.clone() })
}

/// The files that git's settings name, and that git would read or run: from the top, or absolute.
pub fn files_named_by_settings(repository: &Repository) -> Vec<PathBuf> {
    let listing =
        repository.top().run(&["config", "--list", "--show-origin", "-z"]).unwrap_or_default();
    let (top, home) = (repository.top_folder(), std::env::home_dir().unwrap_or_default());
    let path =
        |name: &str| name.strip_prefix("~/").map_or(names::to_path(name), |rest| home.join(rest));
    let runs_outside = pattern!(
        r"^(gpg\..*(program|command)|core\.(sshcommand|askpass|gitproxy)|credential\..*helper|remote\..*(url|receivepack))$"
    );
    let mut files = Vec::new();
    for pair in listing.split('\0').collect::<Vec<_>>().chunks_exact(2) {
        let origin = pair[0].strip_prefix("file:").map(|file| top.join(names::to_path(file)));
        let (key, value) = pair[1].split_once('\n').unwrap_or((pair[1], ""));
        if key == "core.hookspath" && !value.is_empty() {
            files.push(path(value));
        } else if key.starts_with("include") && key.ends_with(".path") {
            files.extend(origin.iter().map(|origin| origin.with_file_name("").join(path(value))));
        } else if runs_outside.is_match(key) {
            let value = value.trim_start_matches('!').trim_start_matches("file://");
            let words = text::split_command(value).into_iter().chain([value.to_owned()]);
            files.extend(
                words
                    .map(|word| path(&word))
                    .filter(|file| file.file_name().is_some() && top.join(file).exists()),
            );
        }
        files.extend(origin);
    }
    files.sort();
    files.dedup();
    files
}

/// Returns the command of one of the user's hooks, if they have it.
pub fn hook(repository: &Repository, name: &str, args: &[&str]) -> Option<CommandSpec> {
    let program = repository.git.with_hook_config(|config| config.hooks.join(name));
    if cfg!(windows) {
        // Only git knows where its shell is, and it runs an alias with that.
        let alias = r#"alias.ralph-hook=!run() { "$@"; }; run"#;
        let mut command = repository.top().with_settings(&[alias]).command(&["ralph-hook"]);
        command.add([crate::host::files::with_slashes(&program)]);
        command.add(args);
        return program.is_file().then_some(command);
    }
    which::which(&program).ok()?;
    // As git does, this has the shell run a script that names no interpreter.
    let mut command =
        CommandSpec::new("/bin/sh", ["-c", "\"$0\" \"$@\""], &repository.top_folder());
    command.add([program]);
    command.add(args);
    Some(command)
}

/// In a sandbox, runs the hook that git has left out of a command which checked files out.
pub(super) fn run_hook_after_checkout(
    repository: &Repository,
    name: &str,
    args: &[&str],
) -> Result<(), GitError> {
    let Some(hook) = hook(repository, name, args).filter(|_| repository.git.is_sandboxed()) else {
        return Ok(());
    };
    let finished = repository
        .git
        .supervision
        .run_guarded(hook, b"")
        .map_err(|error| GitError::from_stderr(&[name], &error.to_string()))?;
    if finished.succeeded() {
        Ok(())
    } else {
        Err(GitError::from_stderr(&[name], &finished.stderr))
    }
}

/// In a sandbox, replaces the last commit with a signed one, if the user's settings ask for that.
pub fn sign_last_commit(repository: &Repository) -> Result<(), GitError> {
    let wants_it =
        || repository.git.run(&["config", "--bool", "commit.gpgsign"]).is_ok_and(|it| it == "true");
    if !repository.git.is_sandboxed() || !wants_it() {
        return Ok(());
    }
    let format = "--format=%H%x00%T%x00%P%x00%an%x00%ae%x00%ad%x00%B";
    let commit = repository.git.run(&[
        "log",
        "-1",
        "--no-show-signature",
        "--date=raw",
        format,
        "HEAD",
        "--",
    ])?;
    let [id, tree, parents, name, email, date, message] =
        commit.splitn(7, '\0').collect::<Vec<_>>()[..]
    else {
        return Err(GitError::from_stderr(&["log"], "the last commit cannot be read"));
    };
    let mut args = vec!["commit-tree", "-S", tree];
    args.extend(parents.split_whitespace().flat_map(|parent| ["-p", parent]));
    let (mut program, outside) = outside(&repository.git, &args);
    [("GIT_AUTHOR_NAME", name), ("GIT_AUTHOR_EMAIL", email), ("GIT_AUTHOR_DATE", date)]
        .into_iter()
        .for_each(|(variable, value)| program.set(variable, value));
    program.raw_stdout = true;
    let signed = outside
        .run_guarded(program, format!("{message}\n").as_bytes())
        .map_err(|error| GitError::from_stderr(&args, &error.to_string()))?;
    if !signed.succeeded() {
        return Err(GitError::from_stderr(&args, &signed.stderr));
    }
    repository
        .git
        .run(&[
            "update-ref",
            "-m",
            "Sign the commit",
            "HEAD",
            names::from_bytes(&signed.stdout).trim(),
            id,
        ])
        .map(drop)
}
