//! Finds the token for a forge.

use std::path::Path;
use std::time::Duration;

use crate::host::git::confinement::find_program;
use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::model::forge::Address;
use crate::model::problem::Problem;
use crate::model::settings::ForgeKind;

/// It has no `Debug`, so that no message can hold it by accident.
#[derive(Clone)]
pub struct Token {
    pub secret: String,
    /// Where it came from, for messages.
    pub source: &'static str,
}

impl Token {
    /// A token for one kind of forge is never offered to the other.
    pub async fn find(address: &Address, project: &Path) -> Result<Self, Problem> {
        let (variables, hint): (&[_], _) = match address.kind {
            ForgeKind::GitHub if address.api == "https://api.github.com" => (
                &["GITHUB_TOKEN", "GH_TOKEN"],
                "Set GITHUB_TOKEN or GH_TOKEN, or run `gh auth login`",
            ),
            ForgeKind::GitHub => (
                &["GH_ENTERPRISE_TOKEN", "GITHUB_TOKEN", "GH_TOKEN"],
                "Set GITHUB_TOKEN or GH_TOKEN, or run `gh auth login`",
            ),
            ForgeKind::Gitea => (&["GITEA_TOKEN"], "Set GITEA_TOKEN"),
        };
        let mut token =
            variables.iter().find_map(|name| Self::of(&std::env::var(name).ok()?, name));
        if token.is_none() && address.kind == ForgeKind::GitHub {
            token = Self::from_gh(address, project).await;
        }
        match token {
            Some(token) if token.secret.bytes().all(|byte| byte.is_ascii_graphic()) => Ok(token),
            Some(Self { source, .. }) => Err(Problem::setup(
                format!("the token from {source} has a space or an unusual character in it"),
                "Copy it again",
            )),
            None => Err(Problem::setup(format!("there is no token for {}", address.api), hint)),
        }
    }

    fn of(text: &str, source: &'static str) -> Option<Self> {
        let secret = text.trim().to_owned();
        (!secret.is_empty()).then_some(Self { secret, source })
    }

    async fn from_gh(address: &Address, project: &Path) -> Option<Self> {
        let host = if address.host.ends_with(".github.com") { "github.com" } else { &address.host };
        let mut command = CommandSpec::new(
            find_program("gh", project)?,
            ["auth", "token", "--hostname", host],
            project,
        );
        command.raw_stdout = true;
        let answer = process::capture(&command, &ProcessScope::new(None), Duration::from_secs(30))
            .await
            .ok()?;
        if answer.code == Some(0) { Self::of(&answer.stdout, "`gh auth token`") } else { None }
    }

    pub fn masked_in(&self, text: &str) -> String {
        process::mask_secrets(&text.replace(&self.secret, "[masked]"))
    }
}
