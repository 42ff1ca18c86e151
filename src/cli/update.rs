//! `ralph update`.

use super::{Exit, terminal};
use crate::model::problem::{FailureKind, Problem};
use crate::update::{self, Address, Install, Release, VERSION};

pub fn update(from: Option<String>, only_check: bool) -> Exit {
    let outcome = try_update(from, only_check).map_err(|problem| match &problem.hint {
        _ if only_check => problem,
        Some(hint) => problem.clone().with_hint(format!("{hint}. Nothing was changed")),
        None => problem.with_hint("Nothing was changed"),
    })?;
    terminal::print(&outcome);
    Ok(0)
}

fn try_update(from: Option<String>, only_check: bool) -> Result<String, Problem> {
    let install = Install::running()?;
    let managed = install.manager().map(|manager| format!("Ralph was installed by {manager}"));
    if !only_check && let Some(managed) = managed {
        return Err(Problem::new(FailureKind::Setup, managed));
    }
    let release = Release::latest(Address::resolve(from)?)?;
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
