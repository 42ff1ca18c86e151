//! Keeps the agent from loosening its own limits by editing a settings file.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::keys::{KEYS, Loosens};
use super::layers::{Layer, Resolved, Source};

/// A setting that was loosened during an agent call, and that Ralph holds at its earlier value.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Held {
    pub key: String,
    pub was: Value,
    pub now: Value,
}

pub fn loosened(before: &Resolved, after: &Resolved) -> Vec<Held> {
    // No limit is the loosest limit.
    let size =
        |value: &Value| value.as_f64().or(value.as_bool().map(f64::from)).unwrap_or(f64::INFINITY);
    let mut held = Vec::new();
    for key in KEYS {
        let (was, now) = (before.value(key.name), after.value(key.name));
        let looser = match key.loosens {
            Loosens::Never => false,
            Loosens::Upward => size(now) > size(was),
            Loosens::Downward => size(now) < size(was),
            Loosens::AnyChange => now != was,
        };
        if looser {
            held.push(Held { key: key.name.to_owned(), was: was.clone(), now: now.clone() });
        }
    }
    held
}

impl Held {
    /// Returns a layer that undoes the edits still in the files. A value set since is the user's.
    pub fn layer(held: &[Self], files: &Resolved) -> Layer {
        let mut layer = Layer::default();
        for edit in held.iter().filter(|edit| *files.value(&edit.key) == edit.now) {
            if let Err(error) = layer.set(&edit.key, &edit.was, Source::Held) {
                layer.warnings.push(error.to_string());
            }
        }
        layer
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::parse_json;

    fn file(source: &str) -> Resolved {
        Resolved::of([&parse_json("c.json", source).unwrap()])
    }

    #[test]
    fn only_looser_values_are_held() {
        let before = file(r#"{"max_cost_usd": 5, "max_loops": 9}"#);
        let after =
            file(r#"{"max_loops": 3, "model": "x", "circuit_breaker": {"enabled": false}}"#);
        let keys: Vec<_> = loosened(&before, &after).into_iter().map(|held| held.key).collect();
        assert_eq!(keys, ["max_cost_usd", "circuit_breaker.enabled"]);
    }

    #[test]
    fn a_later_edit_by_the_user_is_kept() {
        let held = loosened(&file(r#"{"max_loops": 5}"#), &file(r#"{"max_loops": 500}"#));
        let in_force = |files: &str| {
            Resolved::of([&Held::layer(&held, &file(files))]).source("max_loops").clone()
        };
        assert_eq!(in_force(r#"{"max_loops": 500}"#), Source::Held);
        assert_eq!(in_force(r#"{"max_loops": 20}"#), Source::Default);
    }
}
