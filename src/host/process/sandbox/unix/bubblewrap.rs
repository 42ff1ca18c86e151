//! Turns a policy into a `bwrap` command.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};

use super::access::Access;
use super::policy::Policy;
use super::{Sandbox, own_folder, real_path, variables};
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::INSIDE;

/// Where a program inside finds these.
pub const SOCKET: &str = "/run/ralph/proxy";
const CACHE: &str = "/run/ralph/cache";

/// The program is the first process, so that all the others end with it. Root would keep its
/// capabilities without `--cap-drop`.
const ISOLATION: &str = "--unshare-all --cap-drop ALL --die-with-parent --as-pid-1 --ro-bind / / --dev /dev --proc /proc";
/// A stop interrupts the whole process group. If that ended bwrap, the agent would be killed
/// before it had reported its cost.
const IGNORE_INTERRUPTS: &str = "trap '' INT; exec \"$@\"";

pub struct Network {
    pub socket: PathBuf,
    /// The ports of the user's own machine that are listed as hosts.
    pub local_ports: Vec<u16>,
}

/// Without a `network`, the program runs with no process of Ralph's beside it.
pub fn command(
    bwrap: &Path,
    sandbox: &Sandbox,
    mut policy: Policy,
    program: &CommandSpec,
    network: Option<&Network>,
) -> io::Result<CommandSpec> {
    let mut command = CommandSpec { args: Vec::new(), script: None, ..program.clone() };
    // After an update, Linux adds this to the running file's name. The new file has taken its place.
    let ralph =
        PathBuf::from(std::env::current_exe()?.to_string_lossy().trim_end_matches(" (deleted)"));
    if network.is_some() {
        policy.table.show(&ralph);
        command.path = "/bin/sh".into();
        command.add(["-c".as_ref(), IGNORE_INTERRUPTS.as_ref(), "sh".as_ref(), bwrap.as_os_str()]);
    } else {
        command.path = bwrap.to_owned();
        // With no guardian, the program would still have the user's terminal.
        command.add(["--new-session"]);
    }
    command.add(ISOLATION.split(' '));
    let own = own_folder(&sandbox.layout.store);
    command.add(mounts(&policy, &own.join("empty")));
    for name in variables::withheld(&sandbox.settings, &program.needs.role) {
        command.add(["--unsetenv".into(), name]);
    }
    for (name, value) in variables::added(CACHE.as_ref(), "/tmp".as_ref(), &sandbox.home) {
        command.add(["--setenv".into(), name.into(), value]);
    }
    command.add(["--chdir".into(), real_path(&program.cwd)]);
    if let Some(network) = network {
        command.add(["--bind".into(), own.join("cache"), CACHE.into()]);
        command.add(["--bind".into(), network.socket.clone(), SOCKET.into()]);
        let ports: Vec<_> = network.local_ports.iter().map(u16::to_string).collect();
        command.add(["--".into(), ralph, INSIDE.into(), ports.join(",").into()]);
    } else {
        command.add(["--"]);
    }
    // A link that leads to the program may be in a folder that is hidden.
    let is_linked_from_hidden = program.path.is_absolute()
        && !program.path.parent().is_some_and(|it| policy.table.is_shown(&real_path(it)));
    command.add([if is_linked_from_hidden {
        real_path(&program.path)
    } else {
        program.path.clone()
    }]);
    command.add(program.args.iter().cloned().chain(program.script.clone().map(OsString::from)));
    Ok(command)
}

fn mounts(policy: &Policy, empty_file: &Path) -> Vec<OsString> {
    let (mut args, mut hidden_folders) = (Vec::<&OsStr>::new(), Vec::new());
    for (path, access) in policy.table.entries() {
        let (option, source) = match access {
            Access::Read => ("--ro-bind", Some(path)),
            Access::Write => ("--bind", Some(path)),
            Access::Replaced(copy) => ("--ro-bind", Some(&**copy)),
            Access::Private => ("--tmpfs", None),
            Access::Hidden if path.is_dir() => {
                hidden_folders.push(path);
                ("--tmpfs", None)
            }
            Access::Hidden => ("--ro-bind", Some(empty_file)),
        };
        args.push(option.as_ref());
        args.extend(source.into_iter().chain([path]).map(Path::as_os_str));
    }
    // Only now, since mount points had to be made in them.
    args.extend(
        hidden_folders.into_iter().flat_map(|path| ["--remount-ro".as_ref(), path.as_os_str()]),
    );
    args.into_iter().map(Into::into).collect()
}
