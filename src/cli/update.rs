//! `ralph update`.

use super::{Exit, terminal};
use crate::model::problem::Problem;
use crate::update::{self, Address, Install, Release, UpdateError, VERSION};

pub fn update(from: Option<String>, only_check: bool) -> Exit {
    let outcome = attempt(from, only_check).map_err(|error| {
        let kept = if only_check { "" } else { ". Nothing was changed" };
        Problem::refused(format!("{error}{kept}"))
    })?;
    terminal::print(&outcome);
    Ok(0)
}

fn attempt(from: Option<String>, only_check: bool) -> Result<String, UpdateError> {
    let install = Install::running()?;
    let managed = install.manager().map(|manager| format!("Ralph was installed by {manager}"));
    if let (Some(managed), false) = (&managed, only_check) {
        return Err(UpdateError::Refused(managed.clone()));
    }
    let release = Release::at(Address::in_force(from)?)?;
    let new = &release.version;
    if !release.is_newer() {
        return Ok(format!("Ralph {VERSION} is up to date: the newest release is {new}."));
    }
    if only_check {
        let how = managed.unwrap_or_else(|| "`ralph update` installs it".to_owned());
        return Ok(format!("Ralph {new} is available, and this is {VERSION}. {how}."));
    }
    terminal::print(&format!("Downloading Ralph {new}"));
    update::apply(&install, &release)?;
    Ok(format!(
        "Updated from {VERSION} to {new}, in {}. A run that is going on keeps the old version \
         until its next start.",
        install.commands.display()
    ))
}
