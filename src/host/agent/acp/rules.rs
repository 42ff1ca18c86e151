//! Answers an ACP agent's requests for permission, by the rules that Claude Code would be given.

use std::path::{Component, Path};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::host::agent::claude::permissions;
use crate::host::agent::{Purpose, Request};
use crate::model::analysis::call::Denial;
use crate::model::analysis::secret_files::is_named_as_secret;
use crate::model::text::{self, pattern};

/// Claude Code allows these by itself, on files in the project.
const FILE_COMMANDS: &str =
    "cd pwd echo printf true test grep rg head tail wc sort diff touch cp mv rm";

#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Rules {
    allows_all: bool,
    /// Both are written as Claude Code's are, such as `Edit` and `Bash(cargo *)`.
    allowed: Vec<String>,
    denied: Vec<String>,
}

impl Rules {
    pub fn of(request: &Request) -> Self {
        let settings = request.settings;
        let Purpose::Work { gates, hat, .. } = request.purpose else {
            return Self { allowed: vec!["Read".to_owned()], ..Self::default() };
        };
        let mut allowed = permissions::allowed(settings, gates);
        allowed.retain(|rule| !rule.starts_with("PowerShell"));
        let mut denied = hat.map(|hat| hat.disallowed_tools.clone()).unwrap_or_default();
        denied.extend(
            permissions::denied_in_sandbox().into_iter().filter(|_| settings.sandbox.enabled),
        );
        Self { allows_all: settings.skip_permissions || settings.sandbox.enabled, allowed, denied }
    }

    /// `call` is the tool call that the agent asks about, and `root` the project.
    pub fn judge(&self, call: &Value, root: &Path) -> Result<(), Denial> {
        let (kind, title) =
            (call["kind"].as_str().unwrap_or("other"), call["title"].as_str().unwrap_or_default());
        if kind == "execute" {
            let command = match &call["rawInput"]["command"] {
                Value::String(command) => command.clone(),
                // As in ["bash", "-lc", "make test"].
                Value::Array(words)
                    if words.len() == 3
                        && words[1].as_str().is_some_and(|it| it.ends_with('c')) =>
                {
                    text::unquoted(&words[2])
                }
                Value::Array(words) => {
                    words.iter().map(text::unquoted).collect::<Vec<_>>().join(" ")
                }
                _ => title.to_owned(),
            };
            return self
                .judge_command(&command, root)
                .map_err(|rule| Denial { action: format!("{kind} {command}"), rule });
        }
        let tool = match kind {
            "read" | "search" | "think" => "Read",
            "edit" | "delete" | "move" => "Edit",
            "fetch" => "WebFetch",
            _ => title,
        };
        let places = ["locations", "content"]
            .into_iter()
            .flat_map(|list| call[list].as_array().into_iter().flatten());
        let paths: Vec<_> = places.filter_map(|place| place["path"].as_str()).collect();
        let is_safe = paths.iter().all(|path| is_ordinary_file(path, root))
            && (tool != "Edit" || !paths.is_empty());
        let has = |rules: &[String]| rules.iter().any(|rule| rule == tool);
        if !has(&self.denied) && (self.allows_all || (is_safe && has(&self.allowed))) {
            return Ok(());
        }
        let rule = if is_safe && !has(&self.denied) && !tool.contains(' ') { tool } else { "" };
        Err(Denial { action: format!("{kind} {title}"), rule: rule.to_owned() })
    }

    /// The error is the rule that would allow the command, or is empty if none would.
    fn judge_command(&self, command: &str, root: &Path) -> Result<(), String> {
        // What is quoted is one word, whatever it holds.
        let unquoted = pattern!(r#"'[^']*'|"(?:[^"\\]|\\.)*"|\\."#).replace_all(
            command,
            |found: &regex::Captures| {
                found[0]
                    .trim_matches(['\'', '"'])
                    .replace([' ', ';', '|', '&', '>', '<', '\n', '(', ')'], "_")
            },
        );
        let unquoted = unquoted.replace("2>&1", "");
        let parts =
            || unquoted.split(['|', ';', '&', '\n']).map(str::trim).filter(|part| !part.is_empty());
        let fits = |rules: &[String], part: &str| rules.iter().any(|rule| covers(rule, part));
        if parts().any(|part| fits(&self.denied, part)) {
            return Err(String::new());
        }
        if self.allows_all || self.allowed.iter().any(|rule| rule == "Bash") {
            return Ok(());
        }
        let redirects =
            pattern!(r"[<>]+ *([^ ;|&]+)").captures_iter(&unquoted).map(|it| it[1].to_owned());
        let reaches_outside =
            redirects.filter(|path| path != "/dev/null").any(|path| !is_ordinary_file(&path, root));
        // A comment could hold a quote, and so hide the lines after it.
        let has_comment = pattern!(r"(^|[\s;|&])#").is_match(&unquoted);
        if reaches_outside
            || has_comment
            || parts().next().is_none()
            || pattern!(r"\$\(|`|[<>]\(").is_match(command)
        {
            return Err(String::new());
        }
        let may_edit = self.allowed.iter().any(|rule| rule == "Edit");
        let is_on_own_files = |part: &str| may_edit && is_file_command(part, root);
        match parts().find(|part| !fits(&self.allowed, part) && !is_on_own_files(part)) {
            Some(part) => Err(format!(
                "Bash({} *)",
                part.split(' ')
                    .take(if part.starts_with("git ") { 2 } else { 1 })
                    .collect::<Vec<_>>()
                    .join(" ")
            )),
            None => Ok(()),
        }
    }
}

/// Whether a simple command only reads or changes ordinary files of the project.
fn is_file_command(command: &str, root: &Path) -> bool {
    let words: Vec<_> = command.split_whitespace().collect();
    // The shell could expand these to a hidden file or to any path, and an option could hold one.
    let is_plain = |word: &&str| {
        !pattern!(r"[${]|(^|/)\.[^/]*[*?\[]|^-.*[/=~]|^--pre").is_match(word)
            && is_ordinary_file(word, root)
    };
    // Other scripts can write files and run commands.
    let is_plain_script = |script: &str| {
        pattern!(r"^(s/([^/\\]|\\.)*/([^/\\]|\\.)*/g?|\d+(,\d+)?p)$").is_match(script)
    };
    match words[..] {
        ["cd"] | ["cd", "-" | "--"] => false,
        ["sed", "-i" | "-n", script, ref files @ ..] | ["sed", script, ref files @ ..] => {
            is_plain_script(script)
                && files.iter().all(|file| !file.starts_with('-') && is_plain(file))
        }
        [first, ref rest @ ..] => {
            FILE_COMMANDS.split(' ').any(|it| it == first) && rest.iter().all(is_plain)
        }
        [] => false,
    }
}

/// Whether a rule such as `Bash(git add *)` covers one simple command.
fn covers(rule: &str, command: &str) -> bool {
    let Some(wanted) = rule.strip_prefix("Bash(").and_then(|rest| rest.strip_suffix(')')) else {
        return rule == "Bash";
    };
    match wanted.strip_suffix(" *").or(wanted.strip_suffix(":*")) {
        Some(start) => {
            command.strip_prefix(start).is_some_and(|rest| rest.is_empty() || rest.starts_with(' '))
        }
        None => {
            wanted.strip_suffix('*').map_or(command == wanted, |start| command.starts_with(start))
        }
    }
}

/// Whether the path is in the project, and is neither git's nor a secret.
fn is_ordinary_file(path: &str, root: &Path) -> bool {
    let inside = Path::new(path).strip_prefix(root).unwrap_or(path.as_ref());
    let is_plain = |part: Component| {
        part == Component::CurDir || matches!(part, Component::Normal(name) if name != ".git")
    };
    !path.starts_with(['~', '$']) && !is_named_as_secret(path) && inside.components().all(is_plain)
}
