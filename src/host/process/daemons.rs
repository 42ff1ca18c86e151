//! Recognises the daemons that git starts for one command and then shares with later ones.
//!
//! Ending one would make the user type a passphrase again, or cut a clean-up short.

use std::collections::HashSet;
use std::path::Path;

use sysinfo::{Pid, System};

const DAEMON_PROGRAMS: [&str; 6] =
    ["gpg-agent", "scdaemon", "keyboxd", "dirmngr", "tpm2daemon", "watchman"];
const GIT_DAEMONS: [&str; 4] =
    ["fsmonitor--daemon", "credential-cache--daemon", "gc", "maintenance"];
/// Git's options before the subcommand that take the next argument as their value.
const GIT_OPTIONS_WITH_VALUE: [&str; 5] = ["-c", "-C", "--git-dir", "--work-tree", "--namespace"];

/// The shared daemons among the processes of `family`, with their descendants.
///
/// A daemon has left its parent behind. A `git gc` that a hook still waits for is no daemon, and
/// neither is the `program` that Ralph started. `system` must have read the command lines.
pub fn shared_daemons(
    system: &System,
    family: &HashSet<Pid>,
    program: Option<Pid>,
) -> HashSet<Pid> {
    let mut daemons = HashSet::new();
    for process in family.iter().filter_map(|&pid| system.process(pid)) {
        let has_parent = process.parent().is_some_and(|parent| family.contains(&parent));
        let args: Vec<_> = process.cmd().iter().map(|arg| arg.to_string_lossy()).collect();
        let args: Vec<&str> = args.iter().map(|arg| &**arg).collect();
        if !has_parent && Some(process.pid()) != program && is_shared_daemon(&args) {
            daemons.insert(process.pid());
        }
    }
    super::family::add_descendants(system, &mut daemons);
    daemons
}

fn is_shared_daemon(command_line: &[&str]) -> bool {
    let Some((path, args)) = command_line.split_first() else { return false };
    // A ControlPersist master renames itself to "ssh: SOCKET [mux]".
    if path.starts_with("ssh: ") {
        return command_line.iter().any(|word| word.trim_end().ends_with("[mux]"));
    }
    let name = crate::host::files::name_of(Path::new(path));
    let name = name.strip_suffix(".exe").unwrap_or(&name);
    let subcommand = if name == "git" { git_subcommand(args) } else { name.strip_prefix("git-") };
    match subcommand {
        Some(subcommand) => GIT_DAEMONS.contains(&subcommand),
        None => DAEMON_PROGRAMS.contains(&name),
    }
}

fn git_subcommand<'a>(args: &[&'a str]) -> Option<&'a str> {
    let mut args = args.iter().copied();
    while let Some(arg) = args.next() {
        if GIT_OPTIONS_WITH_VALUE.contains(&arg) {
            args.next();
        } else if !arg.starts_with('-') {
            return Some(arg);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_daemon(line: &str) -> bool {
        is_shared_daemon(&line.split(' ').collect::<Vec<_>>())
    }

    #[test]
    fn daemons_are_known_by_their_command_lines() {
        for line in [
            "gpg-agent --homedir /home/a/.gnupg --use-standard-socket --daemon",
            "/usr/lib/gnupg/keyboxd --daemon",
            "dirmngr.exe --daemon",
            "/opt/bin/watchman --foreground",
            "git fsmonitor--daemon run --detach",
            "/usr/lib/git-core/git maintenance run --auto --quiet --detach",
            "git -c gc.auto=1 -C app --no-pager gc --auto",
            "/usr/lib/git-core/git-credential-cache--daemon /run/socket",
        ] {
            assert!(is_daemon(line), "{line}");
        }
        assert!(is_shared_daemon(&["ssh: /home/a/.ssh/control [mux]", ""]));
    }

    #[test]
    fn other_programs_are_not_daemons_whatever_their_arguments() {
        for line in [
            "git commit -m gc",
            "git -C gc daemon",
            "sh -c gpg-agent",
            "ssh -fN host",
            "gpg -s",
            "gc",
            "",
        ] {
            assert!(!is_daemon(line), "{line}");
        }
    }
}
