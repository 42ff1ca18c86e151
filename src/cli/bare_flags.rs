//! `ralph` with flags and no command, as users of ralph-claude-code type it.

use std::ffi::OsString;
use std::path::Path;

use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command};

use super::run_args::RunArgs;

/// Flags that are accepted and not acted on, each with whether it takes a value.
const UNUSED: [(&str, bool); 6] = [
    ("backup", false),
    ("no-continue", false),
    ("show-tool-args", false),
    ("auto-reset-circuit", false),
    ("output-format", true),
    ("session-expiry", true),
];

/// With no argument at all, `ralph` starts a run only in a project of that tool's.
pub fn is_meant(given: &[OsString]) -> bool {
    match given.first().map(|first| first.to_string_lossy()) {
        Some(first) => {
            first.starts_with('-')
                && first != "-V"
                && !matches!(
                    &*first.trim_start_matches('-').to_lowercase(),
                    "h" | "?" | "help" | "version"
                )
        }
        None => [".ralphrc", ".ralph/PROMPT.md"].iter().any(|name| Path::new(name).exists()),
    }
}

pub fn grammar(run: Command) -> Command {
    let unused = UNUSED.map(|(name, takes_value)| {
        Arg::new(name).long(name).hide(true).action(if takes_value {
            ArgAction::Set
        } else {
            ArgAction::SetTrue
        })
    });
    run.args(unused)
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
    let given = UNUSED
        .iter()
        .filter(|(name, _)| matches.value_source(name) == Some(ValueSource::CommandLine));
    args.unused = given.map(|(name, _)| format!("--{name}")).collect();
}
