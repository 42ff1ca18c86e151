//! Parses the arguments, in any of their spellings, into a command.

use std::ffi::OsString;

use clap::error::ErrorKind;
use clap::{CommandFactory, FromArgMatches};

use super::args::{Command, ImportArgs, MonitorArgs, Ralph, SetupArgs, grammar};
use super::run_args::RunArgs;
use super::{bare_flags, spelling};
use crate::model::text;

pub fn parse(program: &'static str, given: &[OsString]) -> Result<Command, clap::Error> {
    let is_bare = program == "ralph" && bare_flags::are_used(given);
    let mut grammar = if is_bare {
        bare_flags::grammar(grammar("ralph-run").name("ralph"))
    } else {
        grammar(program)
    };
    grammar.build();
    let standard = spelling::standardise(&grammar, given);
    let matches = grammar
        .try_get_matches_from_mut([program.into()].into_iter().chain(standard.iter().cloned()))?;
    let mut command = match program {
        _ if is_bare => {
            let mut args = RunArgs::from_arg_matches(&matches)?;
            bare_flags::translate(&matches, &mut args);
            Command::Run(Box::new(args))
        }
        "ralph-import" => Command::Import(ImportArgs::from_arg_matches(&matches)?),
        "ralph-loop" => Command::Run(Box::new(RunArgs::from_arg_matches(&matches)?)),
        "ralph-monitor" => Command::Monitor(MonitorArgs::from_arg_matches(&matches)?),
        "ralph-setup" => Command::Setup(SetupArgs::from_arg_matches(&matches)?),
        _ => Ralph::from_arg_matches(&matches)?.command,
    };
    if let Command::Run(args) = &mut command {
        let refuse =
            |message: String| clap::Error::raw(ErrorKind::ValueValidation, format!("{message}\n"));
        if let Some(mistake) = mistyped_description(&args.description, is_bare) {
            return Err(refuse(mistake));
        }
        args.layer().map_err(|error| refuse(error.to_string()))?;
        args.typed = [program.into()].into_iter().chain(standard).collect();
    }
    Ok(command)
}

/// Returns an error message if the description looks like a mistyped command or flag. This
/// matters because any other description starts a paid run.
fn mistyped_description(words: &[String], is_bare: bool) -> Option<String> {
    let (word, grammar) = (words.first()?, Ralph::command());
    let commands: Vec<_> = grammar.get_subcommands().map(clap::Command::get_name).collect();
    let lower = word.to_lowercase().replace("cancel-ralph", "stop").replace("cancel", "stop");
    let command = text::suggest(&lower, &commands).or((lower == "help").then_some("help"));
    let is_alone = words.len() == 1;
    let has_operand = words.len() == 2 && matches!(&*lower, "skip" | "retry" | "diff" | "rollback");
    let fix = match command {
        _ if is_alone && word.parse::<f64>().is_ok() => {
            format!("To limit the loops, use --max-loops {word}")
        }
        _ if is_alone && matches!(&*lower, "start" | "run" | "go") => {
            "The loop starts without it".to_owned()
        }
        Some(command) if is_alone || has_operand => format!("Did you mean `ralph {command}`?"),
        _ if is_alone && std::path::Path::new(word).exists() => {
            "Give a file with --plan or --prompt-file, or go into the folder".to_owned()
        }
        _ if is_bare => "The goal belongs in PROMPT.md; --help lists the flags".to_owned(),
        _ => return None,
    };
    Some(format!("unexpected argument '{word}'. {fix}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::Resolved;

    fn run_args(program: &'static str, line: &str) -> Result<Box<RunArgs>, String> {
        match parse(program, &line.split(' ').map(OsString::from).collect::<Vec<_>>()) {
            Ok(Command::Run(args)) => Ok(args),
            Ok(_) => Err("another command".to_owned()),
            Err(error) => Err(error.to_string()),
        }
    }

    #[test]
    fn a_flag_is_the_same_in_every_spelling() {
        for line in [
            "-MaxLoops 5",
            "-maxloops:5",
            "--max-loops=5",
            "--MAX-LOOPS 5",
            "-MaxLoops: 5",
            "-m 5",
            "-m5",
            "–MaxLoops 5",
            "-m 2 -max_loops=5",
        ] {
            let args = run_args("ralph-loop", line).unwrap();
            assert_eq!(Resolved::of([&args.layer().unwrap()]).settings().max_loops, 5, "{line}");
        }
        let args = run_args("ralph-loop", "-Verbose:$true -rv").unwrap();
        assert!(args.verbose && args.resume);
        assert!(run_args("ralph-loop", "-Verbose:$false").is_ok_and(|args| !args.verbose));
    }

    #[test]
    fn the_manual_names_every_command_flag_and_setting() {
        let manual = include_str!("../../docs/commands.md");
        for command in grammar("ralph").get_subcommands() {
            assert!(manual.contains(&format!("`ralph {}", command.get_name())), "{command}");
            let visible = command.get_arguments().filter(|flag| !flag.is_hide_set());
            for flag in visible.filter_map(clap::Arg::get_long) {
                assert!(manual.contains(&format!("--{flag}")), "{flag}");
            }
        }
        for key in crate::model::settings::KEYS {
            assert!(manual.contains(&format!("| `{}` |", key.name)), "{}", key.name);
        }
    }

    #[test]
    fn bare_flags_mean_what_they_do_in_ralph_claude_code() {
        for line in ["--monitor --calls 50 --timeout 30 --no-continue", "-m -c 50 -t 30 -b"] {
            let args = run_args("ralph", line).unwrap();
            let resolved = Resolved::of([&args.layer().unwrap()]);
            let settings = resolved.settings();
            assert!(args.monitor);
            assert_eq!((settings.max_calls_per_hour, settings.loop_timeout.as_secs()), (50, 1800));
            assert_eq!(resolved.warnings().len(), 1);
        }
        let layer = run_args("ralph", "--sandbox docker").unwrap().layer().unwrap();
        assert!(Resolved::of([&layer]).settings().sandbox.enabled);
    }

    #[test]
    fn short_flags_differ_by_command() {
        let args = run_args("ralph-loop", "-c DONE").unwrap();
        assert_eq!(args.completion_promise.as_deref(), Some("DONE"));
        assert_eq!(run_args("ralph", "run -c my.json").unwrap().config.as_deref(), Some("my.json"));
    }

    #[test]
    fn mistakes_are_refused_with_the_fix() {
        for (line, fix) in [
            ("-MaxLops 5", "--max-loops"),
            ("-commmit", "--commit"),
            ("status", "`ralph status`"),
            ("20", "--max-loops 20"),
            ("stauts", "`ralph status`"),
            ("cancel-ralph", "`ralph stop`"),
            ("start", "starts without it"),
            ("skip US-001", "`ralph skip`"),
            ("Cargo.toml", "--plan"),
            ("-MaxLoops -5", "1 or more"),
            ("-LoopTimeout 0", "above zero"),
            ("-Model -Verbose", "a value is required"),
        ] {
            let message = run_args("ralph-loop", line).err().unwrap_or_default();
            assert!(message.contains(fix), "{line}: {message}");
        }
    }
}
