//! What differs between systems, other than process trees. Both files offer the same functions.

#[cfg_attr(unix, path = "unix.rs")]
#[cfg_attr(windows, path = "windows.rs")]
mod system;

pub use system::{
    Interrupts, KeepAwake, create_link, create_private_folder, detach, end_group, file_mode,
    name_this_process, notifier, private_file_options, refuse_links, rename, set_file_mode,
    shield_from_ctrl_c, sync_folder, uptime,
};

/// Time since the machine started, sleep included. Setting the clock does not move it.
#[derive(Debug, Clone, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Uptime {
    pub boot: String,
    pub ms: u64,
}
