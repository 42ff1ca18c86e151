//! What the agent may do without asking, and the rule that would allow what it was denied.

use std::path::Path;

use super::unreadable;
use crate::model::settings::{Gate, Hat, Settings};
use crate::model::text::{self, pattern};

const FILE_TOOLS: [&str; 5] = ["Read", "Edit", "Write", "Glob", "Grep"];
/// Verbs that destroy nothing.
const GIT_VERBS: &str = "status diff log show blame grep ls-files rev-parse add mv commit init";
const TOOL_CHAINS: &str = "cargo rustc rustfmt npm npx pnpm yarn bun node deno tsc python python3 \
                           py pip pip3 uv poetry pytest ruff mypy go gofmt mvn ./mvnw gradle \
                           ./gradlew java javac dotnet make cmake ctest ls cat mkdir";
/// What some of the tool chains are called on Windows.
const WINDOWS_TOOLS: &str =
    r"npm.cmd npx.cmd pnpm.cmd yarn.cmd .\mvnw .\mvnw.cmd .\gradlew .\gradlew.bat";
const VIRTUAL_ENVIRONMENTS: [&str; 2] = [".venv", "venv"];
const PYTHON_TOOLS: [&str; 5] = ["python", "pip", "pytest", "ruff", "mypy"];
/// Claude Code asks before it edits a file in one of these, whatever the rules say.
const PROTECTED_FOLDERS: [&str; 5] = [".claude", ".vscode", ".idea", ".husky", ".devcontainer"];

pub fn allowed(settings: &Settings, gates: &[Gate]) -> Vec<String> {
    let mut rules = Vec::new();
    if settings.default_tools {
        rules.extend(FILE_TOOLS.map(str::to_owned));
        rules.extend(GIT_VERBS.split(' ').map(|verb| format!("Bash(git {verb} *)")));
        rules.extend(TOOL_CHAINS.split(' ').map(|tool| format!("Bash({tool} *)")));
        rules.extend(rules_for_project_tools(cfg!(windows)));
        rules.extend(rules_for_required_servers(settings));
        rules.extend(gates.iter().flat_map(|gate| parts(&gate.run)).filter_map(rule_for_gate));
    }
    if !settings.hats.is_empty() {
        rules.push("Bash(ralph emit *)".to_owned());
    }
    rules.extend(settings.allowed_tools.iter().cloned());
    for_both_shells(rules)
}

pub fn allowed_in_sandbox(settings: &Settings) -> Vec<String> {
    let tools = FILE_TOOLS.into_iter().chain([
        "Bash",
        "NotebookEdit",
        "WebFetch",
        "WebSearch",
        "Agent",
        "Skill",
    ]);
    let rules = tools.map(str::to_owned).chain(rules_for_required_servers(settings));
    for_both_shells(rules.chain(settings.allowed_tools.iter().cloned()).collect())
}

/// The sandbox does not keep the agent from losing work with these.
pub fn denied_in_sandbox() -> Vec<String> {
    for_both_shells(["push", "reset", "clean"].map(|verb| format!("Bash(git {verb} *)")).to_vec())
}

/// The rules that hold even when permissions are skipped.
pub fn denied(hat: Option<&Hat>, secret_files: &[String]) -> Vec<String> {
    // None of these needs permission. The first two would move the work to `.claude/worktrees`,
    // and the last would put the process to sleep after its result.
    let mut rules = ["EnterWorktree", "Agent(isolation:worktree)", "ScheduleWakeup"]
        .map(str::to_owned)
        .to_vec();
    if let Some(hat) = hat {
        rules.extend(hat.disallowed_tools.iter().cloned());
    }
    let mut rules = for_both_shells(rules);
    rules.extend(unreadable::rules(secret_files));
    rules
}

/// Adds a `PowerShell` rule for each `Bash` rule, and drops repeats. PowerShell is Claude Code's
/// shell on Windows, and users can turn it on elsewhere.
fn for_both_shells(rules: Vec<String>) -> Vec<String> {
    let mut twins = Vec::new();
    for rule in &rules {
        // PowerShell rules take no wildcard in a program's name.
        if (rule == "Bash" || rule.starts_with("Bash(")) && !is_for_a_folder_of_programs(rule) {
            twins.push(rule.replacen("Bash", "PowerShell", 1));
        }
    }
    let mut all = Vec::new();
    for rule in rules.into_iter().chain(twins) {
        if !all.contains(&rule) {
            all.push(rule);
        }
    }
    all
}

fn is_for_a_folder_of_programs(rule: &str) -> bool {
    rule.ends_with("/*)") && !rule.contains(' ')
}

/// Allows the programs installed inside the project. A rule matches only one spelling of a path.
fn rules_for_project_tools(on_windows: bool) -> Vec<String> {
    let mut rules = Vec::new();
    let mut folders = vec!["node_modules/.bin".to_owned()];
    for environment in VIRTUAL_ENVIRONMENTS {
        folders.push(format!("{environment}/{}", if on_windows { "Scripts" } else { "bin" }));
        for tool in PYTHON_TOOLS {
            if on_windows {
                // Without the leading `.\`, no rule matches a path with backslashes.
                rules.push(format!(r"PowerShell(.\{environment}\Scripts\{tool} *)"));
                rules.push(format!(r"PowerShell(.\{environment}\Scripts\{tool}.exe *)"));
            } else {
                rules.push(format!("PowerShell({environment}/bin/{tool} *)"));
            }
        }
    }
    for folder in folders {
        rules.push(format!("Bash({folder}/*)"));
        rules.push(format!("Bash(./{folder}/*)"));
    }
    if on_windows {
        rules.extend(WINDOWS_TOOLS.split(' ').map(|tool| format!("PowerShell({tool} *)")));
    }
    rules
}

/// Allows every tool of each required MCP server, unless the user has chosen among its tools.
fn rules_for_required_servers(settings: &Settings) -> Vec<String> {
    let mut rules = Vec::new();
    for server in &settings.required_mcp_servers {
        let rule = format!("mcp__{}", pattern!(r"[^A-Za-z0-9_-]").replace_all(server, "_"));
        let of_one_tool = format!("{rule}__");
        if !settings.allowed_tools.iter().any(|chosen| chosen.starts_with(&of_one_tool)) {
            rules.push(rule);
        }
    }
    rules
}

/// The folder on this path, if any, in which Claude Code edits nothing while it checks permissions.
pub fn protected_folder(path: &str) -> Option<&'static str> {
    PROTECTED_FOLDERS.into_iter().find(|folder| Path::new(path).iter().any(|part| part == *folder))
}

/// Claude Code checks each part of a compound command by itself.
fn parts(command: &str) -> impl Iterator<Item = &str> {
    let parts = command.split(['|', ';', '\n']).flat_map(|part| part.split("&&"));
    parts.map(str::trim).filter(|part| !part.is_empty())
}

fn rule_for_gate(part: &str) -> Option<String> {
    // The list has no way to quote these, and a `*` would allow more than the gate.
    (!part.contains(['(', ')', ',', '*', '{', '}', '$', '`'])).then(|| format!("Bash({part} *)"))
}

/// The rules that would allow a denied tool call, or an empty string if none would.
/// `reason` is what Claude Code said when it denied the call.
pub fn rule_for(tool: &str, command: Option<&str>, reason: &str) -> String {
    if is_beyond_rules(reason) {
        return String::new();
    }
    let refused_parts = pattern!(r"requires? approval: ([^\n]+)")
        .captures(reason)
        .map(|found| found[1].replace(", ", "; "));
    let Some(command) = refused_parts.as_deref().or(command) else { return tool.to_owned() };
    let mut prefixes: Vec<_> = parts(command).filter_map(prefix).collect();
    prefixes.dedup();
    let mut lacking: Vec<_> =
        prefixes.iter().filter(|prefix| !is_default(prefix)).take(5).collect();
    if lacking.is_empty() {
        // The defaults are turned off, so the first part is the one to begin with.
        lacking.extend(prefixes.first());
    }
    if lacking.is_empty() {
        return tool.to_owned();
    }
    if tool == "PowerShell" && lacking.iter().any(|prefix| is_beyond_powershell_rules(prefix)) {
        return String::new();
    }
    let rules: Vec<_> =
        lacking.iter().map(|prefix| format!("{tool}({} *)", text::one_line(prefix, 200))).collect();
    rules.join(",")
}

/// Whether the denial came from a deny rule, or from a check that precedes the rules.
fn is_beyond_rules(reason: &str) -> bool {
    pattern!(
        r"is a sensitive file|can't be checked before it runs|was blocked\. For security|^Command (?:uses|modifies) |denied by your permission settings|Read deny rule|^Permission to use \S+ with [^\n]* has been denied"
    )
    .is_match(reason)
}

/// The call operator, dot-sourcing, an assignment, or a relative path that lacks its leading `.\`.
fn is_beyond_powershell_rules(prefix: &str) -> bool {
    let is_bare_path = prefix.contains('\\') && !pattern!(r"^(?:\.\.?|\w:)\\").is_match(prefix);
    prefix == "." || prefix.starts_with(['&', '$']) || is_bare_path
}

/// The start of a command that a rule must name: its variables, its program, and git's verb.
fn prefix(part: &str) -> Option<&str> {
    let start = pattern!(r#"^(?:\w+=(?:"[^"]*"|'[^']*'|\S)*\s+)*(?:git\s+)?\S+"#).find(part)?;
    Some(start.as_str())
}

fn is_default(prefix: &str) -> bool {
    match prefix.strip_prefix("git ") {
        Some(verb) => GIT_VERBS.split(' ').any(|known| known == verb),
        None => prefix == "cd" || TOOL_CHAINS.split(' ').any(|known| known == prefix),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::settings;

    fn gate(run: &str) -> Gate {
        Gate::new("", run)
    }

    #[test]
    fn the_defaults_allow_the_gates_and_no_destructive_git_command() {
        let gate = gate("./check.sh --all && echo $(date)");
        let rules = allowed(&settings(r#"{allowed_tools: ["WebFetch"]}"#), &[gate]).join(",");
        assert!(rules.contains("Bash(git commit *)"));
        assert!(rules.contains("Bash(./check.sh --all *),WebFetch"));
        for verb in "* push reset clean stash checkout restore rm branch".split(' ') {
            assert!(!rules.contains(&format!("git {verb}")), "{verb}");
        }
        let no_defaults = settings(r#"{default_tools: false, allowed_tools: "Read"}"#);
        assert_eq!(allowed(&no_defaults, &[]), ["Read"]);
    }

    #[test]
    fn rules_for_bash_hold_for_powershell_too() {
        let settings = settings(
            r#"{allowed_tools: ["Bash(docker *)"], hats: {solo: {triggers: "go", disallowed_tools: ["Bash"]}}}"#,
        );
        let rules = allowed(&settings, &[gate("sh check.sh")]);
        for command in ["npm", "git add", "sh check.sh", "ralph emit", "docker"] {
            assert!(rules.contains(&format!("PowerShell({command} *)")), "{command}");
        }
        assert!(denied(settings.hats.first(), &[]).contains(&"PowerShell".to_owned()));
    }

    #[test]
    fn a_projects_own_tools_are_allowed_as_each_system_spells_them() {
        let has =
            |on_windows, rule: &str| rules_for_project_tools(on_windows).contains(&rule.to_owned());
        assert!(has(false, "Bash(.venv/bin/*)") && has(false, "Bash(./node_modules/.bin/*)"));
        assert!(has(true, "Bash(venv/Scripts/*)"));
        assert!(has(true, r"PowerShell(.\.venv\Scripts\pip.exe *)"));
    }

    #[test]
    fn a_required_server_is_allowed_unless_the_user_chose_among_its_tools() {
        let settings = settings(
            r#"{required_mcp_servers: ["my.docs", "tracker"], allowed_tools: ["mcp__tracker__list"]}"#,
        );
        let mut rules = allowed(&settings, &[]);
        rules.retain(|rule| rule.starts_with("mcp__"));
        assert_eq!(rules, ["mcp__my_docs", "mcp__tracker__list"]);
    }

    #[test]
    fn the_suggested_rule_names_the_part_that_was_not_allowed() {
        for (command, rule) in [
            ("cd web && docker compose up", "Bash(docker *)"),
            ("git add . && git push origin", "Bash(git push *)"),
            ("chmod +x a && ./a", "Bash(chmod *),Bash(./a *)"),
            (r#"A="b c" B=2 npm test"#, r#"Bash(A="b c" B=2 npm *)"#),
        ] {
            assert_eq!(rule_for("Bash", Some(command), "This command requires approval"), rule);
        }
        assert_eq!(rule_for("PowerShell", Some(r".\a.exe b"), ""), r"PowerShell(.\a.exe *)");
        assert_eq!(rule_for("WebFetch", None, ""), "WebFetch");
    }

    #[test]
    fn no_rule_is_suggested_where_none_would_help() {
        let unchecked = "'source' can run other commands, which can't be checked before it runs";
        for (tool, command, reason) in [
            ("Bash", "source a", unchecked),
            ("Bash", "cat .env", "Permission to use Bash with command cat .env has been denied."),
            ("PowerShell", "$env:A=1; npm test", "Command modifies environment variables"),
            ("PowerShell", "& ./a", "The following part requires approval: & ./a"),
            ("PowerShell", r"bin\a", r"The following part requires approval: bin\a"),
        ] {
            assert_eq!(rule_for(tool, Some(command), reason), "", "{command}");
        }
    }

    #[test]
    fn the_manual_lists_every_default() {
        let manual = include_str!("../../../../docs/hats-and-agents.md");
        for name in FILE_TOOLS.into_iter().chain(GIT_VERBS.split(' ')).chain(TOOL_CHAINS.split(' '))
        {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
