//! What the agent may do without asking, and the rule that would allow what it was denied.

use crate::settings::{Gate, Settings};
use crate::text;

const FILE_TOOLS: [&str; 5] = ["Read", "Edit", "Write", "Glob", "Grep"];
/// Verbs that destroy nothing.
const GIT_VERBS: &str = "status diff log show blame grep ls-files rev-parse add mv commit init";
const TOOL_CHAINS: &str = "cargo rustc rustfmt npm npx pnpm yarn bun node deno tsc python python3 \
                           py pip pip3 uv poetry pytest ruff mypy go gofmt mvn ./mvnw gradle \
                           ./gradlew java javac dotnet make cmake ctest ls cat mkdir";

pub fn allowed(settings: &Settings, gates: &[Gate]) -> Vec<String> {
    let mut rules = Vec::new();
    if settings.default_tools {
        rules.extend(FILE_TOOLS.map(str::to_owned));
        rules.extend(GIT_VERBS.split(' ').map(|verb| format!("Bash(git {verb} *)")));
        rules.extend(TOOL_CHAINS.split(' ').map(|tool| format!("Bash({tool} *)")));
        for rule in gates.iter().flat_map(|gate| parts(&gate.run)).filter_map(rule_for_gate) {
            if !rules.contains(&rule) {
                rules.push(rule);
            }
        }
    }
    rules.extend((!settings.hats.is_empty()).then(|| "Bash(ralph emit *)".to_owned()));
    rules.extend(settings.allowed_tools.iter().cloned());
    rules
}

/// Claude Code checks each part of a compound command by itself.
fn parts(command: &str) -> impl Iterator<Item = &str> {
    command
        .split(['|', ';', '\n'])
        .flat_map(|part| part.split("&&"))
        .map(str::trim)
        .filter(|part| !part.is_empty())
}

fn rule_for_gate(part: &str) -> Option<String> {
    // The list has no way to quote these, and a `*` would allow more than the gate.
    (!part.contains(['(', ')', ',', '*', '{', '}', '$', '`'])).then(|| format!("Bash({part} *)"))
}

/// `refused` is the parts of the command that Claude Code named, if it named any.
pub fn rule_for(tool: &str, command: Option<&str>, refused: Option<&str>) -> String {
    let Some(command) = refused.or(command) else { return tool.to_owned() };
    let prefix = |part: &str| {
        let words: Vec<_> = part.split_whitespace().skip_while(|word| word.contains('=')).collect();
        match words[..] {
            ["git", verb, ..] => {
                Some((format!("git {verb}"), GIT_VERBS.split(' ').any(|known| known == verb)))
            }
            [program, ..] => Some((
                program.to_owned(),
                program == "cd" || TOOL_CHAINS.split(' ').any(|known| known == program),
            )),
            [] => None,
        }
    };
    let mut prefixes: Vec<_> = parts(command).filter_map(prefix).collect();
    prefixes.dedup();
    // Every part that the defaults do not allow; if they allow all, the first must be at fault.
    let any_lacking = prefixes.iter().any(|(_, allowed)| !allowed);
    let lacking = prefixes
        .iter()
        .filter(|(_, allowed)| !allowed || !any_lacking)
        .take(if any_lacking { 5 } else { 1 });
    let rules: Vec<_> =
        lacking.map(|(prefix, _)| format!("{tool}({} *)", text::one_line(prefix, 80))).collect();
    if rules.is_empty() { tool.to_owned() } else { rules.join(",") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::testing::settings;

    #[test]
    fn the_defaults_allow_the_gates_and_no_git_verb_that_destroys() {
        let gate = Gate { name: String::new(), run: "./check.sh --all && echo $(date)".to_owned() };
        let rules = allowed(&settings(r#"{allowed_tools: ["WebFetch"]}"#), &[gate]).join(",");
        assert!(
            rules.contains("Bash(git commit *)")
                && rules.ends_with("Bash(./check.sh --all *),WebFetch")
        );
        for verb in ["*", "push", "reset", "clean", "stash", "checkout", "restore", "rm", "branch"]
        {
            assert!(!rules.contains(&format!("git {verb}")), "{verb}");
        }
        assert_eq!(
            allowed(&settings(r#"{default_tools: false, allowed_tools: "Read"}"#), &[]),
            ["Read"]
        );
    }

    #[test]
    fn the_suggested_rule_names_the_part_that_was_not_allowed() {
        assert_eq!(
            rule_for("Bash", Some("cd web && A=1 docker compose up"), None),
            "Bash(docker *)"
        );
        assert_eq!(
            rule_for("Bash", Some("git add . && git push origin"), None),
            "Bash(git push *)"
        );
        assert_eq!(rule_for("Bash", Some("chmod +x a && ./a"), None), "Bash(chmod *),Bash(./a *)");
        assert_eq!(rule_for("WebFetch", None, None), "WebFetch");
    }

    #[test]
    fn the_manual_lists_every_default() {
        let manual = include_str!("../../../docs/hats-and-agents.md");
        for name in FILE_TOOLS.into_iter().chain(GIT_VERBS.split(' ')).chain(TOOL_CHAINS.split(' '))
        {
            assert!(manual.contains(&format!("`{name}`")), "{name}");
        }
    }
}
