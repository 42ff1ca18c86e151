//! Finds the program behind the `.cmd` file that npm installs on Windows.
//!
//! `cmd` drops the quotes in an argument, refuses newlines, and takes only 8,191 characters.
//! Starting the program directly avoids all three.

use std::path::{Path, PathBuf};

use crate::host::files;
use crate::model::text::{self, pattern};

/// What a shim runs. The caller's arguments follow `args`.
#[derive(Debug, PartialEq, Eq)]
pub struct Target {
    pub program: PathBuf,
    pub args: Vec<String>,
}

/// Returns what an npm shim runs. Any other file, such as a user's wrapper, must run as it is.
pub fn target(shim: &Path) -> Option<Target> {
    if !shim.extension()?.eq_ignore_ascii_case("cmd") {
        return None;
    }
    let script = text::decode(&files::read_up_to(shim, 1).ok()??);
    let (set_up, launch) = script.trim().rsplit_once('\n')?;
    if !set_up.contains(":find_dp0") || !set_up.lines().all(is_npms_set_up) {
        return None;
    }
    let launch =
        pattern!(r#"^(?:endLocal .*& "%_prog%"(?<flags>[^"%]*))?"%dp0%\\(?<file>[^"%]+)" +%\*$"#)
            .captures(launch)?;
    let folder = shim.parent()?;
    let file = folder.join(launch["file"].split('\\').collect::<PathBuf>());
    if !file.is_file() {
        return None;
    }
    let Some(flags) = launch.name("flags") else {
        return Some(Target { program: file, args: Vec::new() });
    };

    // The file is a script. Like the shim, prefer an interpreter that is in the shim's folder.
    let interpreter = pattern!(r#"SET "_prog=(\w+)""#).captures(set_up)?;
    let mut program = folder.join(format!("{}.exe", &interpreter[1]));
    if !program.is_file() {
        program = which::which(&interpreter[1]).ok()?;
    }
    let mut args: Vec<_> = flags.as_str().split_whitespace().map(str::to_owned).collect();
    args.push(file.to_str()?.to_owned());
    Some(Target { program, args })
}

fn is_npms_set_up(line: &str) -> bool {
    pattern!(
        r#"^(?:|@ECHO off|GOTO start|:start|(?:CALL )?:find_dp0|EXIT /b|SETLOCAL|SET (?:dp0|"_prog|PATHEXT)=.*|IF EXIST "[^"]*" \(|\) ELSE \(|\))$"#
    )
    .is_match(line.trim())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::agent::Agent;
    use crate::model::settings::AgentSpec;

    // As npm's `cmd-shim` writes them.
    const START: &str = "@ECHO off\nGOTO start\n:find_dp0\nSET dp0=%~dp0\nEXIT /b\n:start\nSETLOCAL\nCALL :find_dp0\n";
    const NATIVE: &str = "\"%dp0%\\package\\bin\\claude.exe\"   %*\n";
    const SCRIPT: &str = r#"
IF EXIST "%dp0%\node.exe" (
  SET "_prog=%dp0%\node.exe"
) ELSE (
  SET "_prog=node"
  SET PATHEXT=%PATHEXT:;.JS;=;%
)

endLocal & goto #_undefined_# 2>NUL || title %COMSPEC% & "%_prog%" --no-warnings "%dp0%\package\cli.js" %*
"#;

    /// The program and arguments of `claude --version`, where `claude.cmd` ends with these lines.
    fn version_command(folder: &Path, ending: &str) -> Vec<PathBuf> {
        for name in ["package/bin/claude.exe", "package/cli.js", "node.exe"] {
            files::write_atomic(&folder.join(name), b"").unwrap();
        }
        let shim = folder.join("claude.cmd");
        std::fs::write(&shim, format!("{START}{ending}").replace('\n', "\r\n")).unwrap();
        let spec = AgentSpec { command: vec![shim.display().to_string()], ..AgentSpec::default() };
        let command = Agent::as_named(&spec, folder).unwrap().version_command().unwrap();
        [command.path].into_iter().chain(command.args.into_iter().map(PathBuf::from)).collect()
    }

    #[test]
    fn the_program_that_a_shim_names_is_started_in_its_place() {
        let folder = tempfile::tempdir().unwrap();
        let folder = folder.path();
        let native = [folder.join("package/bin/claude.exe"), "--version".into()];
        assert_eq!(version_command(folder, NATIVE), native);
        let (node, script) = (folder.join("node.exe"), folder.join("package/cli.js"));
        let expected = [node, "--no-warnings".into(), script, "--version".into()];
        assert_eq!(version_command(folder, SCRIPT), expected);
    }

    #[test]
    fn a_shim_that_was_edited_or_names_a_missing_file_runs_as_it_is() {
        let folder = tempfile::tempdir().unwrap();
        for ending in [
            format!("SET HTTPS_PROXY=http://proxy.invalid\n{NATIVE}"),
            NATIVE.replace("%*", "--model opus %*"),
            NATIVE.replace("package", "gone"),
        ] {
            let command = version_command(folder.path(), &ending);
            assert_eq!(command[0], folder.path().join("claude.cmd"), "{ending}");
        }
    }
}
