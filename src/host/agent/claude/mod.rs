//! Claude Code, run as `claude -p` with its output as a stream of JSON events.

mod account;
mod failure;
pub mod permissions;
mod reader;
pub mod servers;
#[cfg(test)]
mod tests;
mod transcript;
mod unreadable;

use std::path::Path;

pub use account::Account;
pub use permissions::protected_folder;

use super::provider::{folder, paths_in};
use super::{Capabilities, Cli, OutputParser, Purpose, Request, Transcriber};
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::Provider;
use crate::model::settings::{Gate, Settings};

pub const LOGIN_STATUS: [&str; 2] = ["auth", "status"];

pub struct Claude;

impl Cli for Claude {
    fn capabilities(&self) -> &'static Capabilities {
        &Capabilities {
            name: "claude",
            package: "@anthropic-ai/claude-code",
            login: "claude auth login",
            keys: &[],
            reports_cost: true,
            can_commit: true,
            caution: None,
        }
    }

    fn prepare(&self, request: &Request, program: &mut CommandSpec) {
        // A background task keeps the process alive, and silent, for ten minutes after its result.
        program.set("CLAUDE_CODE_DISABLE_BACKGROUND_TASKS", "1");
        // With this, the CLI would sit out a usage limit itself, and so run into our timeout.
        program.env.push(("CLAUDE_CODE_RETRY_WATCHDOG", None));
        if request.settings.sandbox.enabled {
            // Its telemetry and its updates would only show up as refused hosts.
            program.set("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1");
        }
        program.add(["-p", "--output-format", "stream-json", "--verbose"]);
        program.add(request.model.into_iter().flat_map(|model| ["--model", model]));
        if let Some(left) = request.budget {
            program.add(["--max-budget-usd", &left.dollars().to_string()]);
        }
        match request.purpose {
            Purpose::Work { gates, hat, unreadable } => {
                let mut denied = permissions::denied(hat, unreadable);
                if request.settings.sandbox.enabled {
                    denied.extend(permissions::denied_in_sandbox());
                }
                program.add(["--disallowedTools", &denied.join(",")]);
                add_permissions(program, request.settings, gates);
            }
            Purpose::Review => program.add([
                "--tools",
                "Read,Grep,Glob",
                "--strict-mcp-config",
                "--no-session-persistence",
            ]),
            Purpose::Question { schema } => program.add([
                "--tools",
                "",
                "--strict-mcp-config",
                "--no-session-persistence",
                "--json-schema",
                schema,
            ]),
        }
    }

    fn provider(&self, _: Option<&str>) -> Provider {
        let own = folder("CLAUDE_CONFIG_DIR", ".claude");
        let names = ".claude.json settings.json CLAUDE.md rules skills agents commands plugins hooks output-styles";
        let mut settings = paths_in(&own, names);
        settings.extend(std::env::home_dir().map(|home| home.join(".claude.json")));
        let logins = paths_in(&own, ".credentials.json");
        let mut provider =
            Provider { settings, logins, folders: vec![own.clone()], ..Provider::default() };
        provider.add_from_file(&own.join("settings.json"));
        provider.add(
            "api.anthropic.com console.anthropic.com platform.claude.com",
            "ANTHROPIC_API_KEY ANTHROPIC_AUTH_TOKEN CLAUDE_CODE_OAUTH_TOKEN",
            "ANTHROPIC_BASE_URL",
        );
        let Some(Account::Cloud(cloud)) = Account::from_environment() else { return provider };
        if cloud.ends_with("BEDROCK") {
            let keys = "AWS_ACCESS_KEY_ID AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN AWS_BEARER_TOKEN_BEDROCK";
            provider.add(
                "bedrock-runtime.*.amazonaws.com bedrock.*.amazonaws.com",
                keys,
                "ANTHROPIC_BEDROCK_BASE_URL",
            );
        } else if cloud.ends_with("VERTEX") {
            let hosts =
                "aiplatform.googleapis.com *-aiplatform.googleapis.com oauth2.googleapis.com";
            provider.add(hosts, "GOOGLE_APPLICATION_CREDENTIALS", "ANTHROPIC_VERTEX_BASE_URL");
        } else {
            provider.add("", "ANTHROPIC_FOUNDRY_API_KEY", "ANTHROPIC_FOUNDRY_BASE_URL");
            let resource = std::env::var("ANTHROPIC_FOUNDRY_RESOURCE").ok();
            provider.hosts.extend(resource.map(|name| format!("{name}.services.ai.azure.com")));
        }
        provider
    }

    fn transcriber(&self) -> Option<Transcriber> {
        Some(transcript::transcribe)
    }

    fn parser(&self, root: &Path, _: &str) -> Box<dyn OutputParser> {
        Box::new(reader::StreamParser::new(root))
    }
}

fn add_permissions(program: &mut CommandSpec, settings: &Settings, gates: &[Gate]) {
    if settings.sandbox.enabled {
        // Root may not skip the permissions, but may be allowed each tool.
        let allowed = permissions::allowed_in_sandbox(settings).join(",");
        return program.add(["--permission-mode", "acceptEdits", "--allowedTools", &allowed]);
    }
    if settings.skip_permissions {
        return program.add(["--dangerously-skip-permissions"]);
    }
    program
        .add(["--permission-mode", if settings.default_tools { "acceptEdits" } else { "default" }]);
    let allowed = permissions::allowed(settings, gates);
    if !allowed.is_empty() {
        program.add(["--allowedTools", &allowed.join(",")]);
    }
}
