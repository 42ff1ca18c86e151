//! `ralph` with flags and no command, as users of ralph-claude-code type it.

use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::run_args::RunArgs;

/// Flags that are accepted and not acted on, each with whether it takes a value.
const IGNORED: [(&str, bool); 6] = [
    ("backup", false),
    ("no-continue", false),
    ("show-tool-args", false),
    ("auto-reset-circuit", false),
    ("output-format", true),
    ("session-expiry", true),
];

/// Whether the arguments are bare flags, which start a run. With no arguments at all, that is
/// so only in a project of ralph-claude-code.
pub fn are_used(given: &[OsString]) -> bool {
    let Some(first) = given.first().map(|first| first.to_string_lossy()) else {
        return [".ralphrc", ".ralph/PROMPT.md"].iter().any(|name| Path::new(name).exists());
    };
    let name = first.trim_start_matches('-').to_lowercase();
    first.starts_with('-') && first != "-V" && !matches!(&*name, "h" | "?" | "help" | "version")
}

pub fn grammar(run: Command) -> Command {
    let ignored = IGNORED.map(|(name, takes_value)| {
        let action = if takes_value { ArgAction::Set } else { ArgAction::SetTrue };
        Arg::new(name).long(name).hide(true).action(action)
    });
    run.args(ignored)
        .arg(
            Arg::new("timeout")
                .short('t')
                .long("timeout")
                .value_name("MINUTES")
                .value_parser(clap::value_parser!(u32).range(1..))
                .help("Stop a loop's agent after this many minutes"),
        )
        .mut_arg("backup", |arg| arg.short('b'))
        .mut_arg("max_calls_per_hour", |arg| arg.short('c').alias("calls"))
        .mut_arg("prompt_file", |arg| arg.short('p').alias("prompt"))
        .mut_arg("verbose", |arg| arg.short_alias('l').alias("live"))
        .mut_arg("status", |arg| arg.short('s'))
        .mut_arg("monitor", |arg| arg.short('m'))
        .mut_arg("notify", |arg| arg.short('n'))
}

pub fn translate(matches: &ArgMatches, args: &mut RunArgs) {
    if let Some(minutes) = matches.get_one::<u32>("timeout") {
        args.loop_timeout = Some(format!("{minutes}m"));
    }
    let given = IGNORED
        .iter()
        .filter(|(name, _)| matches.value_source(name) == Some(ValueSource::CommandLine));
    args.ignored = given.map(|(name, _)| format!("--{name}")).collect();
}
