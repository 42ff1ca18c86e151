//! Stacks the sources of settings, and remembers where each value came from.

use std::collections::BTreeMap;
use std::fmt;

use serde_json::{Value, json};

use super::keys::{KEYS, Key, key};
use super::{Settings, SettingsError, sandbox};
use crate::model::text;

/// These mean something only to the agent that they were written for.
const AGENT_SPECIFIC_KEYS: [&str; 5] =
    ["agent_command", "agent_args", "model", "prompt_mode", "prompt_flag"];

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Source {
    Default,
    File {
        name: String,
        line: usize,
    },
    Variable(String),
    Flag(String),
    /// The earlier value of a setting that was loosened during an agent call.
    Held,
}

impl Source {
    pub(super) fn file(name: &str, line: usize) -> Self {
        Self::File { name: name.to_owned(), line }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Default => f.write_str("default"),
            Self::File { name, line } => write!(f, "{name}, line {line}"),
            Self::Variable(name) | Self::Flag(name) => f.write_str(name),
            Self::Held => f.write_str("held from before an agent call, until --new"),
        }
    }
}

/// The checked values of one source.
#[derive(Debug, Clone, Default)]
pub struct Layer {
    values: BTreeMap<&'static str, (Value, Source)>,
    pub warnings: Vec<String>,
    /// Set if the source asks for something that Ralph cannot provide and must not ignore.
    pub refusal: Option<SettingsError>,
}

impl Layer {
    pub fn set(&mut self, name: &str, given: &Value, source: Source) -> Result<(), SettingsError> {
        if name == "sandbox" {
            return self.set_sandbox(given, &source);
        }
        let Some(key) = key(name) else {
            if name.to_lowercase().contains("sandbox") && !sandbox::is_off(given) {
                return self.take_for_own_sandbox(&source);
            }
            self.warnings.push(format!("{source}: {}", unknown_key_warning(name)));
            return Ok(());
        };
        let refuse = |problem| SettingsError::new(&source, format!("{name} {problem}"));
        let value = key.check(given).map_err(refuse)?;
        self.values.insert(key.name, (value, source));
        Ok(())
    }

    /// Adds one warning for all that `file` sets and Ralph ignores, naming at most `max` items.
    pub(super) fn warn_unused(&mut self, file: &str, unused: &[String], max: usize) {
        if !unused.is_empty() {
            self.warnings
                .push(format!("{file}: Ralph does not act on {}", text::list(unused, max)));
        }
    }

    pub fn only(&self, names: &[&str]) -> Self {
        let mut values = self.values.clone();
        values.retain(|name, _| names.contains(name));
        Self { values, ..Self::default() }
    }

    /// Returns the keys that `lower` set for an agent which this layer replaces.
    fn keys_to_reset(&self, lower: &Self) -> Vec<&'static str> {
        let (Some((new, source)), Some((old, old_source))) =
            (self.values.get("agent"), lower.values.get("agent"))
        else {
            return Vec::new();
        };
        let is_for_old_agent = |name: &&str| {
            let value = lower.values.get(name).map(|(value, _)| value.to_string());
            // A file that names no agent may have been written for the new one.
            *old_source != Source::Default
                || text::pattern!(r#"(?i)claude[^/\\]*"|^"(opus|sonnet|haiku)"#)
                    .is_match(&value.unwrap_or_default())
        };
        if new == old || new == "custom" || *source == Source::Held {
            return Vec::new();
        }
        AGENT_SPECIFIC_KEYS.into_iter().filter(is_for_old_agent).collect()
    }

    /// A reviewer's command is for that reviewer, whatever its model.
    fn replaces_reviewer(&self, lower: &Self) -> bool {
        let reviewer = |layer: &Self| {
            Some(layer.values.get("review")?.0.as_str()?.split(':').next()?.to_owned())
        };
        reviewer(self).zip(reviewer(lower)).is_some_and(|(new, old)| new != old)
    }

    pub fn without(mut self, other: &Self) -> Self {
        self.values.retain(|name, _| !other.values.contains_key(name));
        self
    }

    fn set_sandbox(&mut self, given: &Value, source: &Source) -> Result<(), SettingsError> {
        let from_text = given.as_str().and_then(|text| serde_json::from_str(text).ok());
        let given = from_text.as_ref().unwrap_or(given);
        let Some(fields) = given.as_object() else {
            if sandbox::is_off(given) || sandbox::is_on(given) {
                return self.set(
                    "sandbox.enabled",
                    &(!sandbox::is_off(given)).into(),
                    source.clone(),
                );
            }
            return self.take_for_own_sandbox(source);
        };
        self.set("sandbox.enabled", &true.into(), source.clone())?;
        for (field, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            let name = format!("sandbox.{field}");
            if key(&name).is_some() {
                self.set(&name, value, source.clone())?;
            } else {
                let field = text::one_line(field, 80);
                self.warnings.push(format!("{source}: Ralph's own sandbox has no \"{field}\", so that is ignored. `ralph config` lists its settings"));
            }
        }
        Ok(())
    }

    /// For a source that asks for another tool's sandbox.
    pub(super) fn take_for_own_sandbox(&mut self, source: &Source) -> Result<(), SettingsError> {
        self.warnings
            .push(format!("{source}: this asks for another tool's sandbox, and gets Ralph's own"));
        self.set("sandbox.enabled", &true.into(), source.clone())
    }
}

fn unknown_key_warning(name: &str) -> String {
    let normalize =
        |name: &str| name.rsplit('.').next().unwrap_or(name).replace(['_', '-'], "").to_lowercase();
    let leaves: Vec<_> = KEYS.iter().map(|key| normalize(key.name)).collect();
    let suggestion =
        text::suggest(&normalize(name), &leaves.iter().map(String::as_str).collect::<Vec<_>>());
    let name = text::one_line(name, 80);
    let hint = match KEYS.iter().find(|key| Some(&*normalize(key.name)) == suggestion) {
        Some(key) => format!("Did you mean \"{}\"?", key.name),
        None => "`ralph config` lists them.".to_owned(),
    };
    format!("\"{name}\" is not a setting, and is ignored. {hint}")
}

pub fn from_environment(
    variables: impl Iterator<Item = (String, String)>,
) -> Result<Layer, SettingsError> {
    let mut layer = Layer::default();
    let known: Vec<_> = KEYS.iter().map(Key::variable).collect();
    let suffixes: Vec<_> = known.iter().map(|name| name.trim_start_matches("RALPH_")).collect();
    for (name, value) in variables.filter(|(_, value)| !value.is_empty()) {
        if name == "SANDBOX_PROVIDER" && !sandbox::is_off(&value.as_str().into()) {
            layer.take_for_own_sandbox(&Source::Variable(name.clone()))?;
        }
        let Some(suffix) = name.strip_prefix("RALPH_") else { continue };
        if suffix == "SANDBOX" {
            layer.set("sandbox", &value.into(), Source::Variable(name))?;
        } else if let Some(index) = known.iter().position(|variable| *variable == name) {
            layer.set(KEYS[index].name, &value.into(), Source::Variable(name))?;
        } else if let Some(suggestion) = text::suggest(suffix, &suffixes) {
            // Other tools own RALPH_ variables too, so only a near miss is worth a warning.
            layer.warnings.push(format!(
                "{name} is not a setting, and is ignored. Did you mean RALPH_{suggestion}?"
            ));
        }
    }
    Ok(layer)
}

/// One value for every key.
#[derive(Debug, Clone)]
pub struct Resolved(Layer);

impl Resolved {
    /// Later layers win.
    pub fn of<'a>(layers: impl IntoIterator<Item = &'a Layer>) -> Self {
        let defaults = KEYS.iter().map(|key| (key.name, (key.default(), Source::Default)));
        let mut merged = Layer { values: defaults.collect(), ..Layer::default() };
        let agent_defaults = merged.only(&AGENT_SPECIFIC_KEYS);
        for layer in layers {
            merged.values.extend(agent_defaults.only(&layer.keys_to_reset(&merged)).values);
            if layer.replaces_reviewer(&merged) {
                merged.values.insert("review_command", (json!([]), Source::Default));
            }
            merged.values.extend(layer.values.clone());
            for warning in &layer.warnings {
                if !merged.warnings.contains(warning) {
                    merged.warnings.push(warning.clone());
                }
            }
            merged.refusal = merged.refusal.or_else(|| layer.refusal.clone());
        }
        Self(merged)
    }

    pub fn value(&self, name: &str) -> &Value {
        self.0.values.get(name).map_or(&Value::Null, |(value, _)| value)
    }

    pub fn source(&self, name: &str) -> &Source {
        self.0.values.get(name).map_or(&Source::Default, |(_, source)| source)
    }

    /// Fails if the settings forbid running an agent or a gate. Read-only commands need not check.
    pub fn may_run(&self) -> Result<(), SettingsError> {
        self.0.refusal.clone().map_or(Ok(()), Err)
    }

    pub fn warnings(&self) -> &[String] {
        &self.0.warnings
    }

    /// Returns the named values as JSON, nested in their sections.
    pub fn to_json<'a>(&self, names: impl IntoIterator<Item = &'a str>) -> Value {
        let mut all = json!({});
        for name in names {
            *name.split('.').fold(&mut all, |section, part| &mut section[part]) =
                self.value(name).clone();
        }
        all
    }

    pub fn settings(&self) -> Settings {
        serde_json::from_value(self.to_json(KEYS.iter().map(|key| key.name)))
            .expect("every value has passed its key's check")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn another_reviewer_does_not_inherit_the_command() {
        let parse = |json| super::super::parse_json("c.json", json).unwrap();
        let file = parse(r#"{"review": "acp", "review_command": ["goose", "acp"]}"#);
        let words = |flag| Resolved::of([&file, &parse(flag)]).settings().review_command.len();
        assert_eq!(
            [r#"{"review": "codex"}"#, r#"{"review": "acp:large"}"#, "{}"].map(words),
            [0, 2, 2]
        );
    }
    use crate::model::settings::parse_json;

    fn environment(name: &str, value: &str) -> Result<Layer, SettingsError> {
        from_environment([(name.to_owned(), value.to_owned())].into_iter())
    }

    #[test]
    fn a_later_layer_wins_key_by_key() {
        let file =
            parse_json("a.json", r#"{"max_loops": 7, "circuit_breaker": {"enabled": false}}"#)
                .unwrap();
        let resolved = Resolved::of([&file, &environment("RALPH_MAX_LOOPS", "9").unwrap()]);
        let settings = resolved.settings();
        assert_eq!((settings.max_loops, settings.circuit_breaker.enabled), (9, false));
        assert_eq!(settings.circuit_breaker.max_same_error_loops, 5);
        assert_eq!(resolved.source("circuit_breaker.enabled").to_string(), "a.json, line 1");
    }

    #[test]
    fn another_agent_does_not_inherit_the_first_ones_command_or_model() {
        let file = r#"{"agent": "claude", "agent_command": "wrapper", "model": "opus"}"#;
        let agent_over = |file, agent| {
            let layers = [parse_json("a.json", file), environment("RALPH_AGENT", agent)];
            Resolved::of(&layers.map(Result::unwrap)).settings().main_agent()
        };
        let with = |agent| agent_over(file, agent);
        let inherited = |file| {
            let spec = agent_over(file, "codex");
            (spec.command.len(), spec.model.is_some())
        };
        assert_eq!(inherited(r#"{"agent_command": "/x/claude", "model": "opus"}"#), (0, false));
        assert_eq!(inherited(r#"{"agent_command": "/claude/codex", "model": "gpt"}"#), (1, true));
        assert!(crate::testing::settings("{agent: 'custom'}").main_agent().command.is_empty());
        assert_eq!((with("codex").command.len(), with("codex").model), (0, None));
        assert_eq!(with("claude").command, ["wrapper"]);
        assert_eq!(with("custom").command.len(), 1);
    }

    #[test]
    fn variables_are_checked_and_near_misses_named() {
        assert_eq!(environment("RALPH_MAX_LOOPS", "0").unwrap_err().place, "RALPH_MAX_LOOPS");
        assert!(
            environment("RALPH_MAX_LOOP", "3").unwrap().warnings[0].contains("RALPH_MAX_LOOPS?")
        );
        assert!(environment("RALPH_HOME", "/x").unwrap().warnings.is_empty());
    }
}
