//! The commands and their flags.

use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

use clap::error::ErrorKind;
use clap::{Args, CommandFactory, FromArgMatches, Parser, Subcommand};

use super::run_args::RunArgs;
use super::{mainline, spelling};

const SPELLING: &str =
    "Every long flag may also be typed as in PowerShell: -MaxLoops 5, -maxloops:5.";

/// Runs a coding agent in a loop until a plan is finished, and trusts only what it measures.
#[derive(Parser)]
#[command(
    name = "ralph",
    version,
    after_help = "New here? Try `ralph demo`, then `ralph setup my-project`."
)]
struct Ralph {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
pub enum Command {
    /// Make a new project (also: ralph-setup)
    Setup(SetupArgs),
    /// Add to an existing repository what Ralph needs, and try its checks
    Init {
        /// Propose the gates without running them
        #[arg(long)]
        no_gates: bool,
        /// Write only a ralph.yml, for this agent: claude, codex, gemini, opencode or custom
        #[arg(long, alias = "agent", value_name = "AGENT")]
        backend: Option<String>,
    },
    /// Make a project from a requirements document (also: ralph-import)
    Import(ImportArgs),
    /// Make a project of stories from a description
    Create(CreateArgs),
    /// Run the loop in this folder (also: ralph-loop)
    #[command(after_help = SPELLING, args_override_self = true)]
    Run(Box<RunArgs>),
    /// Watch a scripted agent go through the real loop; no model, no account
    Demo {
        /// Watch it in the live dashboard
        #[arg(long)]
        monitor: bool,
    },
    /// Show the live dashboard (also: ralph-monitor)
    Monitor(MonitorArgs),
    /// Print what the run got done, and what it cost
    Report {
        #[arg(long, value_enum, default_value = "md", ignore_case = true)]
        format: Format,
        /// The project's folder
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// Check git, the agent, its login, the settings, the plan and the gates; calls no model
    Doctor {
        /// List the gates without running them
        #[arg(long)]
        no_gates: bool,
    },
    /// Show how the run stands, and why
    Status {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// List every project that you have run, a line each
        #[arg(long, conflicts_with = "folder")]
        all: bool,
        /// The project's folder
        #[arg(default_value = ".", value_name = "DIR")]
        folder: PathBuf,
    },
    /// List the plan's tasks as Ralph reads them
    Tasks {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Read this plan
        #[arg(long, value_name = "FILE")]
        plan: Option<String>,
    },
    /// Show each setting, and where its value comes from
    Config {
        /// Print JSON
        #[arg(long)]
        json: bool,
        /// Include this settings file
        #[arg(short = 'c', long = "config", value_name = "FILE")]
        file: Option<String>,
    },
    /// End the run after this loop
    Stop {
        /// Stop the agent at once; its work so far is kept
        #[arg(long)]
        now: bool,
    },
    /// Hold the run after this loop, so that you can edit
    Pause,
    /// Go on after a pause, or try again now during a provider's wait
    Resume,
    /// Put a note into the agent's next prompt
    Say {
        #[arg(required = true, value_name = "TEXT")]
        words: Vec<String>,
    },
    /// Park a story, so that the run goes on without it; it is not done
    Skip { id: String },
    /// Give a parked story another try
    Retry { id: String },
    /// For the agent: hand over to the next hat
    Emit {
        topic: String,
        /// What the next hat needs to know
        #[arg(allow_hyphen_values = true)]
        payload: Vec<String>,
        /// Another tool's flag. A payload is passed on as it is, JSON or not.
        #[arg(short, long, hide = true)]
        json: bool,
    },
    /// Show what a loop changed
    Diff {
        /// The loop (default: the last)
        #[arg(value_name = "N")]
        number: Option<u32>,
        /// Show what the whole run changed
        #[arg(long, conflicts_with = "number")]
        all: bool,
    },
    /// Put the files back as they were after a loop; the present is saved first
    #[command(group = clap::ArgGroup::new("target").required(true))]
    Rollback {
        /// The loop; 0 is the start of the run
        #[arg(value_name = "N", group = "target")]
        number: Option<u32>,
        /// Take back the last rollback; again, the one before it
        #[arg(long, group = "target")]
        undo: bool,
        /// List what rollbacks have saved
        #[arg(long, group = "target")]
        list: bool,
        /// Go back to a save from that list
        #[arg(long, value_name = "NUMBER", group = "target")]
        save: Option<usize>,
    },
    /// Replace the five commands with those of a newer release
    Update {
        /// Only say whether there is one
        #[arg(long)]
        check: bool,
        /// The release's address or folder [default: RALPH_RELEASE_URL, then the build's own]
        #[arg(long, value_name = "ADDRESS")]
        from: Option<String>,
    },
    /// Print a script that completes the commands and flags in your shell
    Completions {
        #[arg(value_enum, ignore_case = true)]
        shell: clap_complete::Shell,
    },
}

#[derive(Args)]
pub struct SetupArgs {
    /// The project's folder; files that exist there are kept
    #[arg(default_value = "my-project")]
    pub name: PathBuf,
}

#[derive(Args)]
pub struct ImportArgs {
    /// Markdown, text, JSON, .docx or .pdf
    pub file: PathBuf,
    /// The project's folder [default: the file's name]
    pub name: Option<PathBuf>,
    /// Write the plan as stories (prd.json), which Ralph picks, checks and commits
    #[arg(long)]
    pub stories: bool,
    #[command(flatten)]
    pub planner: PlannerArgs,
}

#[derive(Args)]
pub struct CreateArgs {
    /// The project's folder, new or existing
    pub name: PathBuf,
    /// What to build. With --offline, each item of its list becomes a story
    pub description: String,
    /// Begin a run in the background
    #[arg(long)]
    pub start: bool,
    #[command(flatten)]
    pub planner: PlannerArgs,
}

#[derive(Args)]
pub struct PlannerArgs {
    /// Use the text's own headings and lists, and call no model
    #[arg(long)]
    pub offline: bool,
    /// The model that writes the plan [default: opus, or the account's own if that is refused]
    #[arg(long, value_name = "NAME", conflicts_with = "offline")]
    pub plan_model: Option<String>,
}

#[derive(Args)]
pub struct MonitorArgs {
    /// Seconds between looks at the run
    #[arg(long, value_name = "SECONDS", default_value = "1", value_parser = interval)]
    pub refresh_interval: Duration,
    /// The project's folder
    #[arg(default_value = ".", value_name = "DIR")]
    pub folder: PathBuf,
}

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum Format {
    #[value(alias = "markdown")]
    Md,
    Json,
    Html,
}

fn interval(given: &str) -> Result<Duration, &'static str> {
    let seconds = given
        .trim_end_matches('s')
        .parse()
        .ok()
        .filter(|seconds| (0.05..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.05 to 3600")
}

/// The grammar of one of our binaries.
pub fn grammar(program: &'static str) -> clap::Command {
    let ralph = Ralph::command();
    let shortcut = |name: &str| {
        ralph
            .find_subcommand(name)
            .cloned()
            .unwrap_or_default()
            .name(program)
            .version(env!("CARGO_PKG_VERSION"))
    };
    match program {
        "ralph" => ralph.mut_subcommand("run", |run| {
            run.mut_arg("config", |arg| arg.short('c'))
                .mut_arg("prompt_file", |arg| arg.short('P'))
                .mut_arg("goal", |arg| arg.short('p').alias("prompt"))
                .mut_arg("agent", |arg| arg.short('b'))
        }),
        "ralph-loop" => shortcut("run")
            .about("Run the agent in a loop, in this folder, until the plan is finished")
            .mut_arg("max_loops", |arg| arg.short('m'))
            .mut_arg("completion_promise", |arg| arg.short('c'))
            .mut_arg("resume", |arg| arg.short('r')),
        _ => {
            let command = shortcut(program.trim_start_matches("ralph-"));
            let about = command.get_about().map(ToString::to_string).unwrap_or_default();
            command.about(about.split(" (also").next().unwrap_or_default().to_owned())
        }
    }
}

pub fn parse(program: &'static str, given: &[OsString]) -> Result<Command, clap::Error> {
    let is_mainline = program == "ralph" && mainline::is_meant(given);
    let mut grammar = if is_mainline {
        mainline::grammar(grammar("ralph-run").name("ralph"))
    } else {
        grammar(program)
    };
    grammar.build();
    let standard = spelling::standardise(&grammar, given);
    let matches = grammar
        .try_get_matches_from_mut([program.into()].into_iter().chain(standard.iter().cloned()))?;
    let mut command = match program {
        _ if is_mainline => {
            let mut args = RunArgs::from_arg_matches(&matches)?;
            mainline::translate(&matches, &mut args);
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
        if let Some(mistake) = stray_word(&args.words, is_mainline) {
            return Err(refuse(mistake));
        }
        args.layer().map_err(|error| refuse(error.to_string()))?;
        args.typed = [program.into()].into_iter().chain(standard).collect();
    }
    Ok(command)
}

/// Words are a description, and so start a paid run, unless they look like a slip.
fn stray_word(words: &[String], takes_none: bool) -> Option<String> {
    let (word, grammar) = (words.first()?, Ralph::command());
    let commands: Vec<_> = grammar.get_subcommands().map(clap::Command::get_name).collect();
    let lower = word.to_lowercase().replace("cancel", "stop");
    let command = crate::text::suggest(&lower, &commands).or((lower == "help").then_some("help"));
    let takes_one = words.len() == 2 && matches!(&*lower, "skip" | "retry" | "diff" | "rollback");
    let fix = match command.filter(|_| words.len() == 1 || takes_one) {
        _ if words.len() == 1 && word.parse::<f64>().is_ok() => {
            format!("To limit the loops, use --max-loops {word}")
        }
        Some(command) => format!("Did you mean `ralph {command}`?"),
        None if words.len() == 1 && std::path::Path::new(word).exists() => {
            "Give a file with --plan or --prompt-file, or go into the folder".to_owned()
        }
        None if takes_none => "The goal belongs in PROMPT.md; --help lists the flags".to_owned(),
        None => return None,
    };
    Some(format!("unexpected argument '{word}'. {fix}"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::Resolved;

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
        assert!(
            run_args("ralph-loop", "-Verbose:$true -rv")
                .is_ok_and(|args| args.verbose && args.resume)
        );
        assert!(run_args("ralph-loop", "-Verbose:$false").is_ok_and(|args| !args.verbose));
    }

    #[test]
    fn the_manual_names_every_command_flag_and_setting() {
        let manual = include_str!("../../docs/commands.md");
        for command in grammar("ralph").get_subcommands() {
            assert!(manual.contains(&format!("`ralph {}", command.get_name())), "{command}");
            for flag in command
                .get_arguments()
                .filter(|flag| !flag.is_hide_set())
                .filter_map(clap::Arg::get_long)
            {
                assert!(manual.contains(&format!("--{flag}")), "{flag}");
            }
        }
        for key in crate::settings::KEYS {
            assert!(manual.contains(&format!("| `{}` |", key.name)), "{}", key.name);
        }
    }

    #[test]
    fn bare_flags_mean_what_they_do_in_ralph_claude_code() {
        for line in ["--monitor --calls 50 --timeout 30 --no-continue", "-m -c 50 -t 30 -b"] {
            let args = run_args("ralph", line).unwrap();
            let resolved = Resolved::of([&args.layer().unwrap()]);
            let settings = resolved.settings();
            assert_eq!(
                (args.monitor, settings.max_calls_per_hour, settings.loop_timeout.as_secs()),
                (true, 50, 1800)
            );
            assert_eq!(resolved.warnings().len(), 1);
        }
        assert!(
            Resolved::of([&run_args("ralph", "--sandbox docker").unwrap().layer().unwrap()])
                .may_run()
                .is_err()
        );
    }

    #[test]
    fn short_flags_differ_by_command() {
        assert_eq!(
            run_args("ralph-loop", "-c DONE").unwrap().completion_promise.as_deref(),
            Some("DONE")
        );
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
