//! The JSON settings file, with comments and trailing commas allowed.

use jsonc_parser::ast::{Object, Value};

use super::SettingsError;
use super::keys::KEYS;
use super::layers::{Layer, Resolved, Source};
use crate::model::text;

/// The settings that a new project's file lists.
const INITIAL_KEYS: [&str; 9] = [
    "max_calls_per_hour",
    "loop_timeout_seconds",
    "max_loops",
    "circuit_breaker.enabled",
    "circuit_breaker.max_no_progress_loops",
    "circuit_breaker.max_same_error_loops",
    "circuit_breaker.output_decline_threshold",
    "exit_detection.consecutive_done_signals",
    "exit_detection.test_only_loop_threshold",
];

/// Returns a new project's settings file. It omits what the user's own file sets, so that it
/// overrides nothing.
pub fn initial_file(inherited: &Resolved) -> String {
    let unset = INITIAL_KEYS.into_iter().filter(|key| *inherited.source(key) == Source::Default);
    format!("{:#}\n", inherited.to_json(unset))
}

pub fn parse_json(name: &str, source: &str) -> Result<Layer, SettingsError> {
    let parsed = text::parse_json(source).map_err(|error| {
        let fix = "Correct it, or delete the file to get the defaults";
        let problem = format!("this is not valid JSON ({error}). {fix}");
        SettingsError::new(Source::file(name, error.line), problem)
    })?;
    let mut file = File { name, source, layer: Layer::default(), seen: Vec::new() };
    match parsed {
        Some(Value::Object(object)) => file.read("", object)?,
        None => {}
        Some(_) => {
            let problem = "settings must be one JSON object, such as {\"max_loops\": 20}";
            return Err(SettingsError::new(Source::file(name, 1), problem));
        }
    }
    Ok(file.layer)
}

struct File<'a> {
    name: &'a str,
    source: &'a str,
    layer: Layer,
    seen: Vec<String>,
}

impl File<'_> {
    fn read(&mut self, prefix: &str, object: Object) -> Result<(), SettingsError> {
        for property in object.properties {
            let key = format!("{prefix}{}", property.name.as_str());
            let line =
                1 + self.source.bytes().take(property.range.start).filter(|&b| b == b'\n').count();
            let source = Source::file(self.name, line);
            let refuse = |problem| Err(SettingsError::new(&source, problem));
            let section = format!("{key}.");
            // `sandbox` can also be a switch, so its layer reads it whole.
            let is_section =
                key != "sandbox" && KEYS.iter().any(|known| known.name.starts_with(&section));
            match property.value {
                Value::Object(inner) if is_section => self.read(&section, inner)?,
                _ if is_section => {
                    return refuse(format!(
                        "{key} must be an object, with its settings between {{ and }}"
                    ));
                }
                _ if key.starts_with(['$', '_', '/']) => {}
                _ if self.seen.contains(&key) => {
                    return refuse(format!("{key} is set twice. Delete one of the two"));
                }
                value => self.layer.set(&key, &value.into(), source)?,
            }
            if super::key(&key).is_some() {
                self.seen.push(key);
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn problem(source: &str) -> String {
        parse_json("c.json", source).unwrap_err().to_string()
    }

    #[test]
    fn errors_name_the_line_the_cause_and_the_fix() {
        assert_eq!(
            problem("{\n\"circuit_breaker\": {\n  \"max_same_error_loops\": 0}}"),
            "c.json, line 3: circuit_breaker.max_same_error_loops must be a whole number of 1 or \
             more (the default is 5), but is 0"
        );
        assert!(problem("{\"max_loops\": 1\n\"commit\": true}").contains("not valid JSON"));
        let twice = problem("{\"max_loops\": 1,\n\"max_loops\": 2}");
        assert!(twice.starts_with("c.json, line 2: max_loops is set twice"));
        assert!(problem("{\"circuit_breaker\": false}").contains("must be an object"));
        assert!(problem("[1]").contains("one JSON object"));
    }

    #[test]
    fn an_unknown_key_warns_with_a_suggestion() {
        let layer =
            parse_json("c.json", "{\"maxLoops\": 1, // mine\n\"max_no_progress_loops\": 2,}")
                .unwrap();
        assert!(layer.warnings[0].ends_with("Did you mean \"max_loops\"?"));
        assert!(layer.warnings[1].ends_with("\"circuit_breaker.max_no_progress_loops\"?"));
    }

    #[test]
    fn the_first_file_changes_no_value() {
        let user = parse_json("user.json", r#"{"max_loops": 9}"#).unwrap();
        let before = Resolved::of([&user]);
        let written = parse_json("c.json", &initial_file(&before)).unwrap();
        let after = Resolved::of([&user, &written]);
        assert!(KEYS.iter().all(|key| before.value(key.name) == after.value(key.name)));
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn any_value_gives_settings_or_an_error_with_its_line(
            index in 0..KEYS.len(),
            value in r#"(null|true|-?[0-9]{1,12}(\.[0-9])?(e[0-9]{1,3})?|"[a-z0-9 %$\[\]]{0,6}"|\[("a"|1|\{\}|null)?\]|\{\})"#,
        ) {
            match parse_json("c.json", &format!("{{\"{}\": {value}}}", KEYS[index].name)) {
                Ok(layer) => proptest::prop_assert!(Resolved::of([&layer]).settings().max_loops > 0),
                Err(error) => proptest::prop_assert_eq!(error.place, "c.json, line 1"),
            }
        }
    }
}
