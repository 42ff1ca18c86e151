//! On Unix `ralph` takes the shim's place, and so has its process id and gets its signals.

use std::io;
use std::os::unix::process::CommandExt;
use std::process::Command;

/// Returns only if `ralph` cannot be started.
pub fn hand_over(name: &str, ralph: &mut Command) -> io::Result<i32> {
    Err(ralph.arg0(name).exec())
}
