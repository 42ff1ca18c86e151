//! The `sandbox` setting, which is a switch, another tool's provider, or an object of lists.

use serde::Deserialize;
use serde_json::Value;

use crate::model::text::{self, pattern};

const OFF: [&str; 7] = ["", "none", "false", "off", "no", "0", "null"];
const ON: [&str; 6] = ["on", "true", "yes", "1", "bwrap", "bubblewrap"];

/// Each list widens the sandbox, except `hide`. A path begins with `/` or `~/`, or is the project's.
#[derive(Debug, Clone, Default, Deserialize)]
#[cfg_attr(windows, expect(dead_code, reason = "Windows has no sandbox"))]
pub struct SandboxSettings {
    pub enabled: bool,
    /// Each is `name` or `name:port`.
    pub hosts: Vec<String>,
    pub read: Vec<String>,
    pub write: Vec<String>,
    pub hide: Vec<String>,
    /// Secret variables that everything inside may see.
    pub variables: Vec<String>,
    /// Secret variables that only the agent may see.
    pub agent_variables: Vec<String>,
}

/// Whether this is `name` or `name:port`. The name may begin with `*.`, or be an address.
pub fn is_host(text: &str) -> bool {
    let found =
        pattern!(r"^(?:(?:\*\.)?[A-Za-z0-9_][A-Za-z0-9_.-]*|\[[0-9A-Fa-f:.]+\])(?::([0-9]+))?$")
            .captures(text);
    found.is_some_and(|found| found.get(1).is_none_or(|port| port.as_str().parse::<u16>().is_ok()))
}

fn word(given: &Value) -> String {
    text::unquoted(given).trim().to_lowercase()
}

pub(super) fn is_off(given: &Value) -> bool {
    OFF.contains(&&*word(given)) || given.get("enabled").is_some_and(|it| OFF.contains(&&*word(it)))
}

/// Whether this names Ralph's own sandbox, and not another tool's.
pub(super) fn is_on(given: &Value) -> bool {
    ON.contains(&&*word(given))
}

#[cfg(test)]
mod tests {
    use crate::model::settings::{Resolved, from_environment, parse_json, parse_yaml};

    #[test]
    fn any_value_that_is_not_off_turns_it_on_and_another_tools_gets_a_notice() {
        let read = |setting: &str| {
            let resolved =
                Resolved::of([&parse_json("c.json", &format!("{{{setting}}}")).unwrap()]);
            (resolved.settings().sandbox.enabled, resolved.warnings().len())
        };
        for off in ["null", "false", "\"\"", "\"none\"", r#"{"enabled": false}"#] {
            assert_eq!(read(&format!("\"sandbox\": {off}")), (false, 0), "{off}");
        }
        for on in ["true", "\"on\"", "{}", r#"{"hosts": ["a.example:8080"]}"#] {
            assert_eq!(read(&format!("\"sandbox\": {on}")), (true, 0), "{on}");
        }
        for other in
            [r#""sandbox": "docker""#, r#""sandbox": {"provider": "e2b"}"#, r#""useSandbox": true"#]
        {
            assert_eq!(read(other), (true, 1), "{other}");
        }
        let error =
            parse_json("c.json", r#"{"sandbox": {"hosts": ["https://a.example/"]}}"#).unwrap_err();
        assert!(error.problem.contains("name:port"), "{error}");
    }

    #[test]
    fn a_later_switch_keeps_the_lists() {
        let file =
            parse_yaml("ralph.yml", "sandbox:\n  enabled: false\n  hosts: [a.example]\n").unwrap();
        for (name, value) in [("RALPH_SANDBOX", "true"), ("SANDBOX_PROVIDER", "docker")] {
            let variable =
                from_environment([(name.to_owned(), value.to_owned())].into_iter()).unwrap();
            let sandbox = Resolved::of([&file, &variable]).settings().sandbox;
            assert_eq!((sandbox.enabled, sandbox.hosts), (true, vec!["a.example".to_owned()]));
        }
    }
}
