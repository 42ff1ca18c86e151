//! Shell completions and man pages, made from the grammar of the commands.

use std::io::{self, Write};
use std::path::Path;

use clap::builder::Resettable;
use clap_complete::Shell;

use super::{Exit, args};
use crate::host::files::{self, Context};
use crate::model::text;
use crate::update::COMMANDS;

/// The hidden first argument with which the packaging scripts ask for these files.
pub const WRITE: &str = "__manuals";

/// Prints one script for all five commands.
pub fn completions(shell: Shell) -> Exit {
    let scripts = COMMANDS.map(|command| script(shell, command)).concat();
    // PowerShell takes `using` only at the top.
    let is_using = |line: &&str| line.starts_with("using namespace");
    let (mut top, rest): (Vec<_>, Vec<_>) = scripts.lines().partition(is_using);
    top.sort_unstable();
    top.dedup();
    let _ = writeln!(io::stdout(), "{}", [top, rest].concat().join("\n"));
    Ok(0)
}

/// Fills a package's `share` folder.
pub fn write(share: &Path) -> Exit {
    for command in COMMANDS {
        for (shell, name) in [
            (Shell::Bash, format!("bash-completion/completions/{command}")),
            (Shell::Zsh, format!("zsh/site-functions/_{command}")),
            (Shell::Fish, format!("fish/vendor_completions.d/{command}.fish")),
        ] {
            files::write_atomic(&share.join(name), script(shell, command).as_bytes())?;
        }
    }

    let pages = share.join("man/man1");
    std::fs::create_dir_all(&pages).to("create", &pages)?;
    for command in COMMANDS {
        clap_mangen::generate_to(visible(command), &pages).to("write in", &pages)?;
    }
    Ok(0)
}

fn script(shell: Shell, command: &'static str) -> String {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut visible(command), command, &mut script);
    let script = String::from_utf8_lossy(&script);
    if shell == Shell::PowerShell {
        with_powershell_spellings(&without_operands(&script, command))
    } else {
        script.into_owned()
    }
}

/// Clap's script for PowerShell takes an operand, such as a file's name, for a subcommand, and then
/// offers nothing.
fn without_operands(script: &str, command: &str) -> String {
    const CHOICE: &str = "    $completions = @(switch ($command) {";
    let words = if command == "ralph" { 2 } else { 1 };
    let cut = format!("($command -split ';' | Select-Object -First {words}) -join ';'");
    script.replace(CHOICE, &format!("    $command = {cut}\n{CHOICE}"))
}

/// Offers `-MaxLoops` wherever clap's script offers `--max-loops`.
fn with_powershell_spellings(script: &str) -> String {
    let offer = text::pattern!(r"(?m)^( *\[CompletionResult\]::new\()'--([a-z-]+)', '[^']*'(.*)$");
    let both = |found: &regex::Captures| {
        let name: String = found[2].split('-').map(text::capitalised).collect();
        format!("{}\n{}'-{name}', '-{name}'{}", &found[0], &found[1], &found[3])
    };
    offer.replace_all(script, both).into_owned()
}

/// Returns the grammar without its hidden parts, which clap would offer with the rest.
fn visible(command: &'static str) -> clap::Command {
    fn pruned(full: &clap::Command) -> clap::Command {
        let flags = full.get_arguments().filter(|flag| !flag.is_hide_set()).cloned();
        let commands = full.get_subcommands().filter(|command| !command.is_hide_set());
        clap::Command::new(full.get_name().to_owned())
            .about(full.get_about().cloned().unwrap_or_default())
            .after_help(Resettable::from(full.get_after_help().cloned()))
            .args(flags)
            .subcommands(commands.map(pruned))
    }
    pruned(&args::grammar(command)).version(crate::update::VERSION)
}
