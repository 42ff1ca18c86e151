//! The coding agent: how to start it, and its output turned into our own types.

mod claude;
mod lines;
pub mod scripted;

use std::path::{Path, PathBuf};

pub use claude::servers::missing as missing_servers;
pub use claude::{Account, Reader};

use crate::analysis::call::Allowance;
use crate::process::{Custody, Program};
use crate::settings::{Gate, Settings};
use crate::units::Usd;

/// How long an agent may stay after its result.
pub const LINGER: std::time::Duration = std::time::Duration::from_secs(10);

#[derive(Debug, thiserror::Error)]
#[error(
    "the agent `{0}` was not found on PATH. Install Claude Code with `npm install -g \
     @anthropic-ai/claude-code`, or set agent_command to its path. `ralph demo` needs no agent"
)]
pub struct NotFound(String);

/// What an agent's output tells while it runs.
#[derive(Debug, Clone, PartialEq)]
pub enum Event {
    Doing(String),
    /// The call's cost so far.
    Spent(Usd),
    Allowances(Vec<Allowance>),
    /// The MCP servers that it has, or is still connecting to.
    Servers(Vec<String>),
    /// It is retrying something that cannot succeed.
    Hopeless,
}

/// Why Ralph stopped a call.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Stop {
    Timeout,
    Interrupt,
    /// It had nothing more to do, but would not exit.
    Lingering,
}

#[derive(Debug, Clone)]
pub struct Agent {
    program: PathBuf,
    leading_args: Vec<String>,
    root: PathBuf,
}

impl Agent {
    pub fn find(settings: &Settings, root: &Path) -> Result<Self, NotFound> {
        let agent = Self::as_named(settings, root);
        let program = which::which_in(&agent.program, std::env::var_os("PATH"), root);
        Ok(Self {
            program: program.map_err(|_| NotFound(agent.program.display().to_string()))?,
            ..agent
        })
    }

    /// Without looking for it.
    pub fn as_named(settings: &Settings, root: &Path) -> Self {
        let mut words = settings.agent_command.iter().cloned();
        Self {
            program: words.next().unwrap_or_default().into(),
            leading_args: words.collect(),
            root: root.to_owned(),
        }
    }

    pub fn describe(&self) -> String {
        if self.is_scripted() {
            "built-in scripted agent".to_owned()
        } else {
            self.program([""; 0]).command_line()
        }
    }

    pub fn command(
        &self,
        settings: &Settings,
        gates: &[Gate],
        budget_left: Option<Usd>,
    ) -> Program {
        self.call(claude::arguments(settings, gates, budget_left))
    }

    /// A call with no tools at all, whose answer is JSON of this schema.
    pub fn question(&self, model: Option<&str>, schema: &str, budget_left: Option<Usd>) -> Program {
        self.call(claude::question(model, schema, budget_left))
    }

    pub fn working_in(self, folder: &Path) -> Self {
        Self {
            program: std::path::absolute(&self.program).unwrap_or(self.program),
            root: folder.to_owned(),
            ..self
        }
    }

    /// Who pays. This asks the agent only if the environment does not say, and calls no model.
    pub async fn account(&self, custody: &Custody) -> Account {
        if self.is_scripted() {
            return Account::Scripted;
        }
        match Account::from_environment() {
            Some(account) => account,
            None => Account::ask(&self.program(claude::LOGIN_STATUS), custody).await,
        }
    }

    /// Asks whether the MCP servers that the user requires are connected. This calls no model.
    pub async fn check_servers(
        &self,
        settings: &Settings,
        custody: &Custody,
    ) -> Result<(), String> {
        if settings.required_mcp_servers.is_empty() || self.is_scripted() {
            return Ok(());
        }
        claude::servers::check(
            &self.program(claude::servers::LIST),
            &settings.required_mcp_servers,
            custody,
        )
        .await
    }

    pub fn version_command(&self) -> Program {
        self.program(["--version"])
    }

    fn call(&self, args: Vec<String>) -> Program {
        let mut program = self.program(args);
        program.variables =
            claude::VARIABLES.map(|(name, value)| (name, value.map(Into::into))).to_vec();
        program
    }

    fn is_scripted(&self) -> bool {
        self.leading_args.first().is_some_and(|first| first == scripted::SCRIPTED)
    }

    fn program(&self, args: impl IntoIterator<Item = impl Into<String>>) -> Program {
        Program::new(
            &self.program,
            self.leading_args.iter().cloned().chain(args.into_iter().map(Into::into)),
            &self.root,
        )
    }
}
