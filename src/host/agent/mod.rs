//! The coding agents: how to start each, and its output turned into our own types.

pub mod acp;
mod agent_process;
mod claude;
mod codex;
mod custom;
mod failure;
#[cfg(any(test, feature = "fuzzing"))]
pub mod fuzz;
mod gemini;
mod json;
mod npm_shim;
mod opencode;
mod provider;
mod reader;
mod stream_state;
#[cfg(test)]
mod tests;
pub mod transcript;

use std::borrow::Cow;
use std::path::{Path, PathBuf};

pub use agent_process::AgentProcess;
pub use claude::Account;
pub use reader::OutputReader;
use reader::{OutputParser, ProcessExit};

use crate::host::files;
use crate::host::process::sandbox::{Provider, Role};
use crate::host::process::{CommandSpec, ProcessScope};
use crate::model::analysis::call::Allowance;
use crate::model::problem::Problem;
use crate::model::settings::{AgentSpec, Gate, Hat, Settings};
use crate::model::units::Usd;

/// Just under the system's limit for one argument.
const MAX_ARGUMENT_BYTES: usize = if cfg!(windows) { 30_000 } else { 130_000 };

/// What an agent's output reports while the agent runs.
#[derive(Debug, Clone, PartialEq)]
pub enum AgentEvent {
    /// One line on what the agent is doing now.
    Activity(String),
    /// The call's cost so far.
    Spent(Usd),
    Allowances(Vec<Allowance>),
    /// The MCP servers that the agent is connected to, or is still connecting to.
    Servers(Vec<String>),
    /// The agent keeps retrying with credentials that the API refuses.
    LoginRefused,
}

/// Why Ralph stopped a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum KillReason {
    Timeout,
    Interrupt,
    Budget,
    /// The agent had nothing more to do, but did not exit.
    Lingering,
}

/// What one call is for.
pub struct Request<'a> {
    pub settings: &'a Settings,
    pub model: Option<&'a str>,
    pub budget: Option<Usd>,
    pub purpose: Purpose<'a>,
}

pub enum Purpose<'a> {
    Work {
        gates: &'a [Gate],
        hat: Option<&'a Hat>,
        /// Secret files that Claude Code may not read, as paths from the project's root with `/`
        /// between their parts. The other agents cannot be told.
        unreadable: &'a [String],
    },
    /// The agent is to change nothing, and to answer with JSON of this schema.
    Question { schema: &'a str },
    /// The agent is to read files, and change none.
    Review,
}

/// Adds what one event of the output tells to a transcript.
type Transcriber = fn(&json::Items, &mut Vec<transcript::Entry>);

/// All that Ralph needs to know of one agent's command-line program.
trait Cli: Sync {
    fn capabilities(&self) -> &'static Capabilities;
    fn prepare(&self, request: &Request, program: &mut CommandSpec);
    fn parser(&self, root: &Path, prompt: &str) -> Box<dyn OutputParser>;

    /// What the program needs in a sandbox to reach this model.
    fn provider(&self, model: Option<&str>) -> Provider;

    /// Puts another program in front of the finished command.
    fn wrap(&self, _: &Request, _: &mut CommandSpec) {}

    /// `None` for a program whose output is plain text.
    fn transcriber(&self) -> Option<Transcriber>;

    /// Rewrites a prompt that this program would not pass on to the model as it is.
    fn adapt_prompt<'a>(&self, prompt: &'a str) -> Cow<'a, str> {
        Cow::Borrowed(prompt)
    }
}

pub struct Capabilities {
    /// The agent's name in the settings, in the ledger, and on PATH.
    pub name: &'static str,
    /// The npm package. Empty for a custom agent.
    package: &'static str,
    /// The command that logs in.
    pub login: &'static str,
    /// Variables that hold an API key.
    keys: &'static [&'static str],
    pub reports_cost: bool,
    pub can_commit: bool,
    /// What a user should know before this agent runs unattended.
    pub caution: Option<&'static str>,
}

const CLIS: [&dyn Cli; 6] = [
    &claude::Claude,
    &codex::Codex,
    &gemini::Gemini,
    &opencode::OpenCode,
    &acp::Acp,
    &custom::Custom,
];

fn cli(name: &str) -> Result<&'static dyn Cli, Problem> {
    let wanted = name.to_lowercase();
    let wanted = match wanted.trim_end_matches("-cli") {
        "auto" | "claude-code" | "" => "claude",
        other => other,
    };
    let found = CLIS.into_iter().find(|cli| cli.capabilities().name == wanted);
    let hint =
        "Choose claude, codex, gemini or opencode, or choose acp or custom and set agent_command";
    found.ok_or_else(|| Problem::setup(format!("`{name}` is no agent that Ralph knows"), hint))
}

/// Tells the agent's own commands which folders the run that started it works in.
pub const RUNNING_IN: &str = "RALPH_AGENT_OF";

/// The hidden first argument that makes `ralph` the demo's agent or its gate.
pub const DEMO: &str = "__demo";

pub fn capabilities(name: &str) -> Result<&'static Capabilities, Problem> {
    cli(name).map(Cli::capabilities)
}

/// Returns the message for the user if a required MCP server is not among the `connected` ones.
pub fn missing_servers(required: &[String], connected: &[String]) -> Option<String> {
    claude::servers::missing(required, connected).map(|problem| problem.to_string())
}

#[derive(Clone)]
pub struct Agent {
    cli: &'static dyn Cli,
    program: PathBuf,
    leading_args: Vec<String>,
    spec: AgentSpec,
    root: PathBuf,
}

impl Agent {
    pub fn find(spec: &AgentSpec, root: &Path) -> Result<Self, Problem> {
        let agent = Self::as_named(spec, root)?;
        let program = which::which_in(&agent.program, std::env::var_os("PATH"), root);
        let missing = |_| {
            let fix = match agent.capabilities().package {
                "" => "Correct agent_command".to_owned(),
                package => format!(
                    "Install it with `npm install -g {package}`, or set agent_command to its path"
                ),
            };
            let cause = format!("the agent `{}` was not found on PATH", agent.program.display());
            Problem::setup(cause, format!("{fix}. `ralph demo` needs no agent"))
        };
        Ok(Self { program: program.map_err(missing)?, ..agent })
    }

    /// Like [`Self::find`], but does not look for the program on PATH.
    pub fn as_named(spec: &AgentSpec, root: &Path) -> Result<Self, Problem> {
        let (cli, mut command) = (cli(&spec.name)?, spec.command.iter().cloned());
        let program = match command.next() {
            Some(program) => program,
            None if !cli.capabilities().package.is_empty() => cli.capabilities().name.to_owned(),
            None => {
                let hint = "Set agent_command (in ralph.yml, cli.command)";
                return Err(Problem::setup(
                    format!("the {} agent has no program", cli.capabilities().name),
                    hint,
                ));
            }
        };
        let (program, leading_args) = (program.into(), command.collect());
        Ok(Self { cli, program, leading_args, spec: spec.clone(), root: root.to_owned() })
    }

    pub fn capabilities(&self) -> &'static Capabilities {
        self.cli.capabilities()
    }

    pub fn is_claude(&self) -> bool {
        self.capabilities().name == "claude"
    }

    /// The folder on this path, if any, in which the agent will refuse to edit files.
    pub fn protected_folder(&self, path: &str, settings: &Settings) -> Option<&'static str> {
        if !self.is_claude() || (settings.skip_permissions && !settings.sandbox.enabled) {
            return None;
        }
        claude::protected_folder(path)
    }

    pub fn model(&self) -> Option<&str> {
        self.spec.model.as_deref()
    }

    pub fn describe(&self) -> String {
        if self.is_scripted() {
            "built-in scripted agent".to_owned()
        } else {
            self.program([""; 0]).command_line()
        }
    }

    /// The command for a call, without the prompt.
    pub fn command(&self, request: &Request) -> CommandSpec {
        let mut program = self.program([""; 0]);
        self.cli.prepare(request, &mut program);
        program.args.extend(self.spec.args.iter().map(Into::into));
        self.cli.wrap(request, &mut program);
        program
    }

    /// Adds the prompt to the command as this agent takes it: through `file`, or as an argument.
    pub fn attach_prompt(
        &self,
        program: &mut CommandSpec,
        prompt: &str,
        file: PathBuf,
    ) -> Result<(), Problem> {
        let prompt = self.cli.adapt_prompt(prompt);
        let has_choice = self.capabilities().name != "acp";
        program.args.extend(self.spec.prompt_flag.iter().filter(|_| has_choice).map(Into::into));
        if !self.spec.prompt_as_argument || !has_choice {
            return Ok(files::write_atomic(program.input.insert(file), prompt.as_bytes())?);
        }
        if prompt.len() > MAX_ARGUMENT_BYTES {
            let cause =
                format!("the prompt, of {} bytes, is too long for an argument", prompt.len());
            return Err(Problem::setup(cause, "Set prompt_mode to stdin"));
        }
        program.add([prompt.replace('\0', "")]);
        Ok(())
    }

    pub fn reader(&self, prompt: &str) -> OutputReader {
        OutputReader::new(self.cli.parser(&self.root, prompt))
    }

    pub fn working_in(self, folder: &Path) -> Self {
        let program = std::path::absolute(&self.program).unwrap_or(self.program);
        Self { program, root: folder.to_owned(), ..self }
    }

    /// Finds out who pays. Asks the agent only if the environment does not say, and calls no model.
    pub async fn account(&self, scope: &ProcessScope) -> Account {
        let Capabilities { name, keys, .. } = self.capabilities();
        if !self.is_claude() {
            let is_set = |key: &&str| std::env::var_os(key).is_some_and(|value| !value.is_empty());
            return Account::Other(name, keys.iter().copied().find(is_set));
        }
        match Account::from_environment() {
            _ if self.is_scripted() => Account::Scripted,
            Some(account) => account,
            None => {
                let version = self.program(["--version"]);
                Account::ask(&version, &self.program(claude::LOGIN_STATUS), scope).await
            }
        }
    }

    /// Asks whether the MCP servers that the user requires are connected. This calls no model.
    pub async fn check_servers(
        &self,
        settings: &Settings,
        scope: &ProcessScope,
    ) -> Result<(), Problem> {
        let required = &settings.required_mcp_servers;
        if required.is_empty() || self.is_scripted() {
            return Ok(());
        }
        if !self.is_claude() {
            let name = self.capabilities().name;
            let cause = format!(
                "Ralph can check required_mcp_servers only for Claude Code, and not for {name}"
            );
            return Err(Problem::setup(cause, "Take the setting out"));
        }
        claude::servers::check(&self.program(claude::servers::LIST), required, scope).await
    }

    /// `None` for a custom agent, which might take the flag for a task.
    pub fn version_command(&self) -> Option<CommandSpec> {
        (!self.capabilities().package.is_empty()).then(|| self.program(["--version"]))
    }

    /// For an ACP agent: the agent that its command names, if Ralph knows that one's provider.
    fn cli_behind(&self) -> &'static dyn Cli {
        let words = self
            .spec
            .command
            .iter()
            .flat_map(|word| crate::model::text::words(&files::name_of(word.as_ref())));
        let mut known = words.filter_map(|word| {
            CLIS[..4].iter().find(|cli| cli.capabilities().name == word).copied()
        });
        if self.capabilities().name == "acp" { known.next().unwrap_or(self.cli) } else { self.cli }
    }

    fn is_scripted(&self) -> bool {
        self.leading_args.first().is_some_and(|first| first == DEMO)
    }

    fn program(&self, args: impl IntoIterator<Item = impl Into<String>>) -> CommandSpec {
        let mut program = match npm_shim::target(&self.program) {
            Some(target) => CommandSpec::new(target.program, target.args, &self.root),
            None => CommandSpec::new(&self.program, [""; 0], &self.root),
        };
        program.add(&self.leading_args);
        program.needs.role = Role::Agent(self.cli_behind().provider(self.model()));
        program.add(args.into_iter().map(Into::<String>::into));
        program
    }
}
