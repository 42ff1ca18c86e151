//! Turns a policy into a command of `srt`, the sandbox for macOS. This has never been run there.
//!
//! `srt` can only allow and deny paths, and has a proxy of its own, whose refusals Ralph does not see.

use std::io;
use std::path::Path;

use serde_json::{Value, json};

use super::access::{Access, AccessTable};
use super::hosts::AllowList;
use super::policy::Policy;
use super::{Sandbox, own_folder, real_path, variables};
use crate::host::process::CommandSpec;

/// `folder` is the program's alone, and is removed when it has ended.
pub fn command(
    srt: &Path,
    sandbox: &Sandbox,
    policy: &Policy,
    program: &CommandSpec,
    hosts: &AllowList,
    folder: &Path,
) -> io::Result<CommandSpec> {
    let (cache, temporary) =
        (own_folder(&sandbox.layout.store).join("cache"), real_path(folder).join("tmp"));
    std::fs::create_dir(&temporary)?;
    let watched: Vec<_> = policy.watched.iter().filter_map(|it| it.protected_path()).collect();
    let file = folder.join("srt.json");
    std::fs::write(
        &file,
        settings(&policy.table, &[&cache, &temporary], &watched, &hosts.patterns()).to_string(),
    )?;

    let mut command = CommandSpec {
        path: "/usr/bin/env".into(),
        args: Vec::new(),
        script: None,
        ..program.clone()
    };
    for name in variables::withheld(&sandbox.settings, &program.needs.role) {
        command.add(["-u".into(), name]);
    }
    let mut added = variables::added(&cache, &temporary, &sandbox.home);
    added.push(("CLAUDE_CODE_TMPDIR", temporary.into()));
    command.add(added.iter().map(|(name, value)| format!("{name}={}", value.to_string_lossy())));
    command.add([srt, "--settings".as_ref(), &file, "--".as_ref(), &program.path]);
    command.add(program.args.iter().cloned().chain(program.script.clone().map(Into::into)));
    Ok(command)
}

fn settings(
    table: &AccessTable,
    writable: &[&Path],
    protected: &[&Path],
    hosts: &[String],
) -> Value {
    let (mut deny_read, mut allow_read) = (Vec::new(), writable.to_vec());
    let (mut allow_write, mut deny_write) = (writable.to_vec(), protected.to_vec());
    for (path, access) in table.entries() {
        let around = table.at(path.parent().unwrap_or(path));
        match access {
            Access::Write | Access::Private => allow_write.push(path),
            Access::Read | Access::Replaced(_) | Access::Hidden
                if matches!(around, Access::Write | Access::Private) =>
            {
                deny_write.push(path)
            }
            _ => {}
        }
        match access {
            Access::Hidden => deny_read.push(path),
            _ if *around == Access::Hidden => allow_read.push(path),
            _ => {}
        }
    }
    let text =
        |paths: Vec<&Path>| Value::from_iter(paths.iter().map(|path| path.to_string_lossy()));
    json!({
        "network": {"allowedDomains": hosts, "deniedDomains": [], "allowLocalBinding": true},
        "filesystem": {
            "denyRead": text(deny_read), "allowRead": text(allow_read),
            "allowWrite": text(allow_write), "denyWrite": text(deny_write),
        },
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_worktree_in_the_hidden_state_folder_can_be_written_but_not_its_settings() {
        let folder = tempfile::tempdir().unwrap();
        let state = real_path(folder.path());
        let (tree, agents) = (state.join("tree"), state.join("tree/.claude"));
        std::fs::create_dir_all(&agents).unwrap();
        let mut table = AccessTable::default();
        table.set(&state, Access::Hidden);
        table.set(&tree, Access::Write);
        table.set(&agents, Access::Read);
        let wanted = json!({"denyRead": [state], "allowRead": [tree], "allowWrite": [tree], "denyWrite": [agents]});
        assert_eq!(settings(&table, &[], &[], &[])["filesystem"], wanted);
    }
}
