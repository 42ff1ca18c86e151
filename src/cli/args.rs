//! The commands and their flags.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, CommandFactory, Parser, Subcommand};

use super::run_args::RunArgs;

const SPELLING: &str =
    "Every long flag may also be typed as in PowerShell: -MaxLoops 5, -maxloops:5.";

/// Runs a coding agent in a loop until a plan is finished, and trusts only what it measures.
#[derive(Parser)]
#[command(
    name = "ralph",
    version,
    after_help = "New here? Try `ralph demo`, then `ralph init` in your repository.\n`ralph COMMAND --help` lists a command's flags."
)]
pub struct Ralph {
    #[command(subcommand)]
    pub command: Command,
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
        /// Write only a skill that teaches Claude Code to plan and start a run
        #[arg(long, conflicts_with = "backend")]
        skill: bool,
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
    /// Have another agent read the last run's changes; changes nothing
    Review {
        /// Such as codex or claude:opus [default: the setting `review`]
        agent: Option<String>,
    },
    /// Print what the run got done, and what it cost
    Report {
        /// Markdown, JSON, or one page of HTML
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
    /// Put a note into the agent's next prompt, or into every later one
    Say {
        /// The note; without --keep it is sent once
        #[arg(required_unless_present_any = ["list", "remove"], value_name = "TEXT")]
        note: Vec<String>,
        /// Send it with every later prompt, until you remove it
        #[arg(long)]
        keep: bool,
        /// List the kept notes
        #[arg(long, conflicts_with_all = ["note", "keep", "remove"])]
        list: bool,
        /// Remove the kept note with this number in the list
        #[arg(long, value_name = "NUMBER", conflicts_with_all = ["note", "keep"])]
        remove: Option<usize>,
    },
    /// Park a story, so that the run goes on without it; it is not done
    Skip {
        /// As `ralph tasks` lists it
        id: String,
    },
    /// Give a parked story another try
    Retry {
        /// As `ralph status` lists it
        id: String,
    },
    /// Answer the agent's question, or rule on a test of yours that it wants to change
    #[command(group = clap::ArgGroup::new("ruling").required(true))]
    Answer {
        /// The question, as `ralph status` lists it
        id: String,
        /// Your answer, which goes into each prompt for the question's task
        #[arg(group = "ruling", value_name = "TEXT")]
        text: Vec<String>,
        /// Let the work through as it is, with no further call
        #[arg(long, group = "ruling")]
        accept: bool,
        /// Keep the test, and reopen the task
        #[arg(long, group = "ruling")]
        reject: bool,
    },
    /// For the agent: hand over to the next hat
    Emit {
        /// One that this hat may publish, such as review.ready
        topic: String,
        /// What the next hat needs to know
        #[arg(allow_hyphen_values = true)]
        payload: Vec<String>,
        /// Another tool's flag. A payload is passed on as it is, JSON or not.
        #[arg(short, long, hide = true)]
        json: bool,
    },
    /// Show what a loop, a task or the whole run changed
    Diff {
        /// The loop (default: the last)
        #[arg(value_name = "N")]
        number: Option<u32>,
        /// Show what the whole run changed
        #[arg(long, conflicts_with = "number")]
        all: bool,
        /// Show all that was done for this task, as `ralph tasks` lists it
        #[arg(long, value_name = "ID", conflicts_with_all = ["number", "all"])]
        task: Option<String>,
        /// List the files and their counts of lines, in place of the patch
        #[arg(long)]
        stat: bool,
    },
    /// Print what the agent said and ran in a call
    Log {
        /// The call, counted from 1 in the run (default: the last)
        #[arg(value_name = "N")]
        number: Option<usize>,
        /// Print the agent's output as it was stored
        #[arg(long)]
        raw: bool,
    },
    /// Take a task's work back and open the task again; later tasks stay
    Revert {
        /// As `ralph tasks` lists it; give several to take them back together
        #[arg(required = true, value_name = "ID")]
        ids: Vec<String>,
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
    /// Make agent calls on this machine for runs elsewhere, which send them through Temporal
    Worker(super::worker::WorkerArgs),
    /// Replace the five commands with those of a newer release
    Update {
        /// Only say whether there is one
        #[arg(long)]
        check: bool,
        /// The release's address or folder [default: RALPH_RELEASE_URL, then the build's own]
        #[arg(long, value_name = "ADDRESS")]
        from: Option<String>,
    },
    /// Copy the templates of a new project to ~/.ralph/templates, for you to edit
    Templates {
        /// Remove the copies that you have not changed
        #[arg(long)]
        remove: bool,
    },
    /// Print a script that completes the commands and flags in your shell
    Completions {
        /// The shell to write it for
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
    let seconds = given.trim_end_matches('s').parse().ok();
    let seconds = seconds.filter(|seconds| (0.05..=3600.0).contains(seconds));
    seconds.map(Duration::from_secs_f64).ok_or("give a number of seconds from 0.05 to 3600")
}

/// Returns clap's definition of the binary named `program`.
pub fn grammar(program: &'static str) -> clap::Command {
    let ralph = Ralph::command();
    let shortcut = |name: &str| {
        let command = ralph.find_subcommand(name).cloned().unwrap_or_default();
        command.name(program).version(env!("CARGO_PKG_VERSION"))
    };
    match program {
        "ralph" => super::help::with_grouped_commands(ralph).mut_subcommand("run", |run| {
            run.mut_arg("config", |arg| arg.short('c'))
                .mut_arg("prompt_file", |arg| arg.short('P'))
                .mut_arg("goal", |arg| arg.short('p').alias("prompt"))
                .mut_arg("agent", |arg| arg.short('b'))
                .mut_arg("resume", |arg| arg.short('r'))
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
