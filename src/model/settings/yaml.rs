//! `ralph.yml` and files of hats: ralph-orchestrator's keys, and all of our own.

use serde_json::{Map, Value};

use super::keys::KEYS;
use super::layers::{Layer, Source};
use super::{SettingsError, key};
use crate::model::text;

const SECTIONS: [&str; 4] = ["cli", "event_loop", "core", "backpressure"];
const RENAMED: [(&str, &str); 13] = [
    ("cli.backend", "agent"),
    ("backend", "agent"),
    ("cli.command", "agent_command"),
    ("cli.args", "agent_args"),
    ("event_loop.prompt", "goal"),
    ("event_loop.max_iterations", "max_loops"),
    ("event_loop.cooldown_delay_seconds", "loop_delay_seconds"),
    ("core.scratchpad", "scratchpad_file"),
    ("core.scratchpad.path", "scratchpad_file"),
    ("max_iterations", "max_loops"),
    ("max_runtime", "max_runtime_seconds"),
    ("max_cost", "max_cost_usd"),
    ("core.guardrails", "guardrails"),
];
/// The keys of ralph-orchestrator that Ralph ignores, and does not report as typing mistakes.
const UNUSED: &str = "specs_dir checkpoint_interval max_consecutive_failures cancellation_promise \
                      persistent enforce_hat_scope idle_timeout_secs default_mode enabled tasks \
                      memories features adapters skills RObot hooks events tui verbose";

pub fn parse(name: &str, source: &str) -> Result<Value, SettingsError> {
    let has_content =
        source.lines().any(|line| !line.trim().is_empty() && !line.trim().starts_with('#'));
    if !has_content {
        return Ok(Value::Null);
    }
    serde_saphyr::from_str(&source.replace('\u{a0}', " ")).map_err(|error| {
        let place = Source::file(name, error.location().map_or(1, |at| at.line()) as usize);
        let cause = text::one_line(&error.without_snippet().to_string(), 200);
        SettingsError::new(place, format!("this is not valid YAML ({cause}). Correct it"))
    })
}

pub fn parse_yaml(name: &str, source: &str) -> Result<Layer, SettingsError> {
    let mut file =
        File { name, lines: source.lines().collect(), layer: Layer::default(), unused: Vec::new() };
    match parse(name, source)? {
        Value::Object(fields) => file.read("", &fields, 0)?,
        Value::Null => {}
        _ => {
            let problem = "settings must be keys with values, such as `max_loops: 20`";
            return Err(SettingsError::new(Source::file(name, 1), problem));
        }
    }
    file.layer.warn_unused(name, &file.unused, usize::MAX);
    Ok(file.layer)
}

struct File<'a> {
    name: &'a str,
    lines: Vec<&'a str>,
    layer: Layer,
    unused: Vec<String>,
}

impl File<'_> {
    /// `from` is the index of the section's own line.
    fn read(
        &mut self,
        prefix: &str,
        fields: &Map<String, Value>,
        from: usize,
    ) -> Result<(), SettingsError> {
        // A key with nothing after it sets nothing.
        for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            let path = format!("{prefix}{field}");
            let line = self.line_of(field, from, prefix.is_empty());
            let in_section = path.split_once('.').filter(|(top, _)| SECTIONS.contains(top));
            let unprefixed = in_section.map_or(&*path, |(_, rest)| rest);
            let is_section = SECTIONS.contains(&&*path)
                || path == "core.scratchpad"
                || KEYS.iter().any(|key| key.name.starts_with(&format!("{unprefixed}.")));
            let renamed = RENAMED.iter().find(|(theirs, _)| *theirs == path);
            let name = renamed.map_or(unprefixed, |(_, ours)| ours);
            let source = Source::file(self.name, line + 1);
            match value {
                Value::Object(inner) if is_section && unprefixed != "sandbox" => {
                    self.read(&format!("{path}."), inner, line)?
                }
                _ if SECTIONS.contains(&&*path) => {
                    let problem = format!("{path} must have its settings under it, indented");
                    return Err(SettingsError::new(source, problem));
                }
                _ if key(name).is_none() && UNUSED.split(' ').any(|unused| unused == field) => {
                    self.unused.push(path)
                }
                _ => self.layer.set(name, value, source)?,
            }
        }
        Ok(())
    }

    fn line_of(&self, field: &str, from: usize, is_top: bool) -> usize {
        let begins = |line: &&str| {
            let line = if is_top { line } else { line.trim_start() };
            let rest = line.trim_start_matches(['"', '\'']).strip_prefix(field);
            rest.is_some_and(|rest| rest.trim_start_matches(['"', '\'', ' ']).starts_with(':'))
        };
        from + self.lines.iter().skip(from).position(begins).unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::Resolved;

    #[test]
    fn the_other_tools_keys_and_our_own_are_read_side_by_side() {
        let source = "cli:\n  backend: custom\n  command: my agent\n  args: [--fast, 2]\n  prompt_mode: arg\n\
            event_loop:\n  max_iterations: 7\n  max_cost_usd: 2.5\n  checkpoint_interval: 5\n  max_lops: 1\n\
            circuit_breaker:\n  enabled: false\nbackpressure:\n  gates:\n    - {name: t, command: make}\nhats:\n";
        let resolved = Resolved::of([&parse_yaml("ralph.yml", source).unwrap()]);
        let (settings, agent) = (resolved.settings(), resolved.settings().main_agent());
        assert_eq!([agent.command, agent.args], [["my", "agent"], ["--fast", "2"]]);
        assert!(agent.prompt_as_argument && !settings.circuit_breaker.enabled);
        assert_eq!((settings.max_loops, &*settings.gates.unwrap()[0].run), (7, "make"));
        assert_eq!(resolved.source("max_cost_usd").to_string(), "ralph.yml, line 8");
        assert!(resolved.warnings()[0].contains("\"max_loops\"?"));
        assert!(resolved.warnings()[1].ends_with("event_loop.checkpoint_interval"));
    }

    #[test]
    fn an_error_names_its_line() {
        for (source, place, problem) in [
            ("a: 1\ncli: [\n", "line 2", "not valid YAML"),
            ("# c\nevent_loop:\n  max_iterations: many\n", "line 3", "whole number"),
            ("cli: claude\n", "line 1", "indented"),
            ("\nhats:\n  a:\n    trigger: [x]\n", "line 2", "a: it has no triggers"),
        ] {
            let error = parse_yaml("f", source).unwrap_err();
            assert!(error.place.ends_with(place) && error.problem.contains(problem), "{error}");
        }
    }
}
