//! Who pays for the calls.

use std::time::Duration;

use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::model::text::{self, pattern};

/// The first version with `auth status`. Older versions take that for a prompt, and call a model.
const FIRST_WITH_LOGIN_STATUS: [u32; 3] = [2, 1, 41];
const TIMEOUT: Duration = Duration::from_secs(20);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Account {
    /// Holds where the key comes from.
    ApiKey(String),
    Subscription,
    /// A token in Claude Code's own settings, which may be a gateway's or a subscription's.
    Token,
    Cloud(String),
    LoggedOut,
    Unknown,
    Scripted,
    /// Workers on other machines make the calls, each with its own.
    Workers,
    /// The name of another agent, and the variable that holds its API key, if that is set.
    Other(&'static str, Option<&'static str>),
}

impl Account {
    /// Looks at the variables in the order in which Claude Code does. A key beats a login.
    pub fn from_environment() -> Option<Self> {
        let is_set = |name: &&str| {
            std::env::var(name).is_ok_and(|value| !matches!(&*value, "" | "0" | "false"))
        };
        let clouds =
            ["CLAUDE_CODE_USE_BEDROCK", "CLAUDE_CODE_USE_VERTEX", "CLAUDE_CODE_USE_FOUNDRY"];
        if let Some(name) = clouds.into_iter().find(is_set) {
            return Some(Self::Cloud(name.to_owned()));
        }
        let key = ["ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_API_KEY"].into_iter().find(is_set)?;
        Some(Self::ApiKey(key.to_owned()))
    }

    /// Asks Claude Code, if its version shows that it can be asked without calling a model.
    pub async fn ask(
        version: &CommandSpec,
        login_status: &CommandSpec,
        scope: &ProcessScope,
    ) -> Self {
        let version = process::capture(version, scope, TIMEOUT).await;
        if !version.is_ok_and(|version| has_login_status(&version.stdout)) {
            return Self::Unknown;
        }
        let has_subscription_token =
            std::env::var_os("CLAUDE_CODE_OAUTH_TOKEN").is_some_and(|token| !token.is_empty());
        match process::capture(login_status, scope, TIMEOUT).await {
            Ok(answer) => Self::read(&answer.stdout, has_subscription_token),
            Err(_) => Self::Unknown,
        }
    }

    pub(super) fn read(answer: &str, has_subscription_token: bool) -> Self {
        let answer: serde_json::Value = serde_json::from_str(answer).unwrap_or_default();
        let field = |name: &str| answer[name].as_str().map(|value| text::one_line(value, 60));
        let key = field("apiKeySource").filter(|source| source != "none");
        let method = field("authMethod").unwrap_or_default();
        match (answer["loggedIn"].as_bool(), field("apiProvider")) {
            (None, _) => Self::Unknown,
            (Some(false), _) => Self::LoggedOut,
            (_, Some(provider)) if provider != "firstParty" => Self::Cloud(provider),
            _ if key.is_some() || method.contains("key") => {
                Self::ApiKey(key.unwrap_or("Claude Code's own settings".to_owned()))
            }
            // A gateway's `ANTHROPIC_AUTH_TOKEN` is reported just as a subscription's token is.
            _ if method == "oauth_token" && !has_subscription_token => Self::Token,
            _ => Self::Subscription,
        }
    }

    /// The name under which projects share the account's limits. It begins with the agent's name.
    pub fn name(&self) -> String {
        let kind = match self {
            Self::ApiKey(_) => "key",
            Self::Cloud(_) => "cloud",
            Self::Subscription | Self::Token | Self::LoggedOut | Self::Unknown => "subscription",
            Self::Scripted => "scripted",
            Self::Workers => return "workers".to_owned(),
            Self::Other(agent, _) => return (*agent).to_owned(),
        };
        // People keep a second login in a second folder.
        let login = std::env::var("CLAUDE_CONFIG_DIR").unwrap_or_default();
        format!("claude {kind} {login}").trim_end().to_owned()
    }

    pub fn billing(&self) -> String {
        match self {
            Self::ApiKey(source) => format!(
                "an API key (from {source}): every token is charged, even if you also have a \
                 subscription"
            ),
            Self::Subscription => "your Claude subscription: costs shown are what the API would \
                                   have charged"
                .to_owned(),
            Self::Token => "a token in Claude Code's own settings: unless that is your \
                            subscription's, every call may be charged"
                .to_owned(),
            Self::Cloud(provider) => {
                format!("your cloud provider ({provider}): every token is charged")
            }
            Self::Other(agent, Some(key)) => {
                format!("the API key in {key}, unless {agent} is set to use a login")
            }
            Self::Other(agent, None) => {
                format!("the account that the {agent} agent is set up with")
            }
            Self::Workers => "the account of each worker that takes a call".to_owned(),
            Self::LoggedOut => "nobody: Claude Code is not logged in".to_owned(),
            Self::Unknown => "unknown: no API key is set here, and `claude auth status` did not \
                              answer (it needs Claude Code 2.1.41 or later)"
                .to_owned(),
            Self::Scripted => {
                "nobody: no model is involved, and the costs shown are made up".to_owned()
            }
        }
    }
}

/// `version` is what `claude --version` printed.
fn has_login_status(version: &str) -> bool {
    let Some(found) = pattern!(r"(?m)^([0-9]+)\.([0-9]+)\.([0-9]+)").captures(version) else {
        return false;
    };
    [1, 2, 3].map(|part| found[part].parse().unwrap_or(0)) >= FIRST_WITH_LOGIN_STATUS
}
