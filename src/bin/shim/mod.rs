//! The other four commands only start the `ralph` beside them, so that the program is on disk once.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::{Command, exit};

/// Runs `ralph` as the command `name`, with this process's arguments, and exits as it does.
pub fn run(name: &str) -> ! {
    // The installers and `ralph update` tell our commands from another tool's by this text.
    std::hint::black_box(env!("CARGO_PKG_DESCRIPTION"));
    let result = find_ralph().and_then(|ralph| {
        let mut command = Command::new(&ralph);
        command.arg(format!("__{name}")).args(std::env::args_os().skip(1));
        system::hand_over(name, &mut command)
            .map_err(|error| io::Error::other(format!("{}: {error}", ralph.display())))
    });
    exit(result.unwrap_or_else(|error| {
        let _ = writeln!(
            io::stderr(),
            "error: {name} cannot start ralph ({error}). The two must be in one folder: install \
             Ralph again, or in a checkout run `cargo build`"
        );
        1
    }))
}

/// Looks beside the real file, since the user may have started a link to it.
fn find_ralph() -> io::Result<PathBuf> {
    let this_file = dunce::canonicalize(std::env::current_exe()?)?;
    let ralph = this_file.with_file_name(format!("ralph{}", std::env::consts::EXE_SUFFIX));
    if dunce::canonicalize(&ralph).is_ok_and(|ralph| ralph == this_file) {
        return Err(io::Error::other("it has been given that name itself"));
    }
    Ok(ralph)
}
