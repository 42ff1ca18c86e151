//! Windows has no sandbox, so none can be made.

use std::ffi::OsString;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::{Finding, Layout};
use crate::host::process::CommandSpec;
use crate::model::problem::Problem;
use crate::model::settings::SandboxSettings;

#[derive(Debug)]
pub enum Sandbox {}

pub enum Enclosure {}

impl Sandbox {
    pub fn start(_: Layout, _: &SandboxSettings) -> Result<Arc<Self>, Problem> {
        let hint = "Run Ralph in WSL 2 with bubblewrap installed, or turn the sandbox off";
        Err(Problem::setup("Ralph has no sandbox on Windows itself", hint))
    }

    pub fn enclose(self: &Arc<Self>, _: &CommandSpec) -> io::Result<Enclosure> {
        match **self {}
    }

    pub fn describe(&self) -> &'static str {
        match *self {}
    }

    pub fn hide_secrets(&self, _: impl IntoIterator<Item = PathBuf>) {
        match *self {}
    }

    pub fn remarks(&self) -> Vec<String> {
        match *self {}
    }

    pub fn watch_for_link(&self, _: &str) {
        match *self {}
    }

    pub fn take_findings(&self) -> Vec<Finding> {
        match *self {}
    }

    pub fn trusted_path(&self) -> OsString {
        match *self {}
    }

    pub fn scratch(&self) -> PathBuf {
        match *self {}
    }
}

impl Enclosure {
    pub fn command(&self) -> &CommandSpec {
        match *self {}
    }
}

pub fn run_inside(_: &[OsString]) -> u8 {
    2
}

pub fn tidy_after_kill(_: &Path) -> Vec<String> {
    Vec::new()
}
