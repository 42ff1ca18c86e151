//! Checks a setting's value, from any source, and converts it to a canonical form.

use serde_json::{Value, json};

use super::keys::{Key, Kind};
use crate::model::text::{self, pattern};
use crate::model::units::seconds_per;

/// Ten years. Anything longer is a mistake, and would overflow a timer.
const MAX_SECONDS: f64 = 3.2e8;

impl Key {
    /// Returns the canonical form of `given`. The error says what the value must be, with an
    /// example.
    pub fn check(&self, given: &Value) -> Result<Value, String> {
        if given.is_null() && self.default().is_null() {
            return Ok(Value::Null);
        }
        let pasted = given.to_string();
        let given =
            &serde_json::from_str(&pasted.replace('\u{a0}', " ")).unwrap_or_else(|_| given.clone());
        let within = |n: Option<f64>, low: f64, high: f64| {
            n.filter(|n| (low..=high).contains(n)).map(to_json)
        };
        let (value, wanted) = match self.kind {
            Kind::Count => (
                within(parse_number(given, "").filter(|n| n.fract() == 0.0), 1.0, u32::MAX.into()),
                "a whole number of 1 or more",
            ),
            Kind::Timeout => (
                within(seconds(given), 0.001, MAX_SECONDS),
                "a time above zero, in seconds or with a unit (900, \"15m\", \"8h\")",
            ),
            Kind::Delay => (
                within(seconds(given), 0.0, MAX_SECONDS),
                "a time of zero or more, in seconds or with a unit (5, \"2m\")",
            ),
            Kind::Dollars => (
                within(parse_number(given, "$"), 1e-6, 1e9),
                "an amount in dollars above zero (20, 2.50)",
            ),
            Kind::Rounds => (
                within(parse_number(given, "").filter(|n| n.fract() == 0.0), 0.0, 20.0),
                "a whole number from 0 to 20",
            ),
            Kind::Tokens => (
                within(tokens(given), 1.0, 1e15),
                "a number of tokens above zero (8000, \"500k\", \"2M\")",
            ),
            Kind::Fraction => {
                (within(fraction(given), 0.001, 1.0), "a share above zero, up to all (0.7 or 70)")
            }
            Kind::Percent => {
                (within(percent(given), 0.1, 100.0), "a percentage above zero, up to 100 (80)")
            }
            Kind::Switch => (switch(given).map(Value::Bool), "true or false"),
            Kind::Text => (non_empty_text(given).map(Value::from), "text that is not empty"),
            Kind::Phrases => (items(given, |c| c == ','), "a list of words or phrases"),
            Kind::Tools => (
                items(given, |c| c == ',' || c.is_whitespace()),
                "a list of tools ([\"Bash(docker *)\", \"WebFetch\"])",
            ),
            Kind::Command => {
                (command(given), "a program and its arguments ([\"npx\", \"claude\"])")
            }
            Kind::Arguments => (strings(given, text::split_command), "a list of arguments"),
            Kind::Sentences => {
                (strings(given, |line| vec![line.to_owned()]), "a list of lines of text")
            }
            Kind::Hosts => (
                hosts(given),
                "a list of hosts, each as name or name:port ([\"docs.example\", \"localhost:5432\"])",
            ),
            Kind::Patterns => (
                patterns(given),
                "a list of patterns as in .gitignore ([\"golden/\", \"!tests/app/\"])",
            ),
            Kind::Choice(known) => {
                let word = non_empty_text(given)
                    .map(str::to_lowercase)
                    .filter(|word| known.contains(&&**word));
                let (wanted, shown) = (known.join(" or "), text::one_line(&pasted, 60));
                return word.map(Value::from).ok_or(format!("must be {wanted}, but is {shown}"));
            }
            Kind::Hats => return super::hats::check(given),
            Kind::Gates => (
                gates(given),
                "a list of shell commands ([\"npm test\", {\"name\": \"lint\", \"run\": \"npm run \
                 lint\", \"paths\": [\"web/**\"], \"report\": \"junit.xml\"}])",
            ),
        };
        value.ok_or_else(|| {
            let mut wanted = wanted.to_owned();
            if self.kind == Kind::Count && !self.default().is_null() {
                wanted += &format!(" (the default is {})", self.default());
            }
            let is_blank = given.as_str().is_some_and(|text| text.trim().is_empty());
            let shown = if is_blank { given.to_string() } else { text::unquoted(given) };
            format!("must be {wanted}, but is {}", text::one_line(&shown, 60))
        })
    }
}

fn to_json(n: f64) -> Value {
    if n.fract() == 0.0 { json!(n as u64) } else { json!(n) }
}

fn parse_number(given: &Value, symbol: &str) -> Option<f64> {
    match given {
        Value::String(text) => {
            text.trim_matches(|c: char| c.is_whitespace() || symbol.contains(c)).parse().ok()
        }
        other => other.as_f64(),
    }
}

fn tokens(given: &Value) -> Option<f64> {
    let written = text::unquoted(given).to_lowercase().replace(['_', ' '], "");
    let units = [('k', 1e3), ('m', 1e6), ('b', 1e9)];
    let with_unit =
        units.iter().find_map(|(unit, size)| Some((written.strip_suffix(*unit)?, *size)));
    let (number, size) = with_unit.unwrap_or((&written, 1.0));
    Some((number.parse::<f64>().ok()? * size).round())
}

fn has_percent_sign(given: &Value) -> bool {
    given.as_str().is_some_and(|text| text.contains('%'))
}

fn fraction(given: &Value) -> Option<f64> {
    parse_number(given, "%").map(|n| if n > 1.0 || has_percent_sign(given) { n / 100.0 } else { n })
}

fn percent(given: &Value) -> Option<f64> {
    parse_number(given, "%")
        .map(|n| if n < 1.0 && !has_percent_sign(given) { n * 100.0 } else { n })
}

fn seconds(given: &Value) -> Option<f64> {
    parse_number(given, "").or_else(|| {
        let text = given.as_str()?.to_lowercase();
        let part =
            pattern!(r"([0-9]+(?:\.[0-9]+)?) *(days?|d|hours?|h|minutes?|min|m|seconds?|sec|s)");
        if text.trim().is_empty() || !part.replace_all(&text, "").trim().is_empty() {
            return None;
        }
        let in_seconds = |found: regex::Captures| {
            found[1].parse::<f64>().ok().map(|n| n * f64::from(seconds_per(&found[2])))
        };
        part.captures_iter(&text).map(in_seconds).sum()
    })
}

fn switch(given: &Value) -> Option<bool> {
    match &*text::unquoted(given).trim().to_lowercase() {
        "true" | "yes" | "on" | "1" => Some(true),
        "false" | "no" | "off" | "0" => Some(false),
        _ => None,
    }
}

fn non_empty_text(given: &Value) -> Option<&str> {
    given.as_str().map(str::trim).filter(|text| !text.is_empty() && !text.contains('\0'))
}

/// Returns the elements of a list, or of a string that holds a JSON list, or else the value alone.
fn elements(given: &Value) -> Vec<Value> {
    match given {
        Value::Array(elements) => elements.clone(),
        Value::String(text) => serde_json::from_str(text).unwrap_or_else(|_| vec![given.clone()]),
        other => vec![other.clone()],
    }
}

fn items(given: &Value, separator: fn(char) -> bool) -> Option<Value> {
    let mut all = Vec::new();
    for element in elements(given) {
        all.extend(text::split_list(element.as_str()?, separator));
    }
    Some(all.into())
}

fn hosts(given: &Value) -> Option<Value> {
    let is_host = |host: &Value| host.as_str().is_some_and(super::is_host);
    items(given, |c| c == ',').filter(|all| elements(all).iter().all(is_host))
}

fn command(given: &Value) -> Option<Value> {
    let arguments: Vec<String> = match given {
        Value::String(line) if !line.starts_with('[') => text::split_command(line),
        _ => serde_json::from_value(elements(given).into()).ok()?,
    };
    arguments.first().is_some_and(|program| !program.is_empty()).then(|| arguments.into())
}

/// Accepts a list of scalars, or one string that `split` turns into a list.
fn strings(given: &Value, split: fn(&str) -> Vec<String>) -> Option<Value> {
    let as_string = |element: Value| match element {
        Value::String(_) => Some(element),
        Value::Number(_) | Value::Bool(_) => Some(element.to_string().into()),
        _ => None,
    };
    match given {
        Value::String(line) if !line.starts_with('[') => Some(split(line).into()),
        _ => elements(given).into_iter().map(as_string).collect(),
    }
}

fn patterns(given: &Value) -> Option<Value> {
    let pattern = |element: &Value| Some(non_empty_text(element)?.to_owned());
    let all: Vec<_> = elements(given).iter().map(pattern).collect::<Option<_>>()?;
    text::path_matcher(&all).is_ok().then(|| all.into())
}

fn gates(given: &Value) -> Option<Value> {
    let gate = |element: &Value| {
        let run = non_empty_text(element.get("run").or(element.get("command")).unwrap_or(element))?;
        let name = element.get("name").map_or(Some(run), non_empty_text)?;
        let mut gate = json!({"name": text::one_line(name, 60), "run": run});
        if let Some(paths) = element.get("paths").filter(|paths| !paths.is_null()) {
            gate["paths"] = patterns(paths)?;
        }
        if let Some(report) = element.get("report").filter(|report| !report.is_null()) {
            gate["report"] = non_empty_text(report)?.into();
        }
        Some(gate)
    };
    elements(given).iter().map(gate).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::settings::{KEYS, key};

    fn check(name: &str, given: Value) -> Result<Value, String> {
        key(name).unwrap().check(&given)
    }

    #[test]
    fn every_default_passes_its_own_check() {
        for key in KEYS {
            assert_eq!(key.check(&key.default()), Ok(key.default()), "{}", key.name);
        }
    }

    #[test]
    fn values_are_accepted_as_people_write_them() {
        for (name, given, meant) in [
            ("max_loops", json!(" 5"), json!(5)),
            ("max_runtime_seconds", json!("1h 30m"), json!(5400)),
            ("max_cost_usd", json!("$2.50"), json!(2.5)),
            ("max_tokens", json!("1.5M"), json!(1_500_000)),
            ("max_tokens", json!("500k"), json!(500_000)),
            ("max_usage_percent", json!(0.8), json!(80)),
            ("circuit_breaker.output_decline_threshold", json!(70), json!(0.7)),
            ("gates", json!(["a\u{a0}b"]), json!([{"name": "a b", "run": "a b"}])),
            ("commit", json!("Yes"), json!(true)),
            ("allowed_tools", json!("Read,Bash(a b)"), json!(["Read", "Bash(a b)"])),
            ("gates", json!("[ -f x ]"), json!([{"name": "[ -f x ]", "run": "[ -f x ]"}])),
        ] {
            assert_eq!(check(name, given), Ok(meant), "{name}");
        }
    }

    #[test]
    fn no_limit_can_be_zero_negative_or_endless() {
        for name in ["max_loops", "max_calls_per_hour", "loop_timeout_seconds", "max_cost_usd"] {
            for given in json!([0, -1, "inf", "NaN", 1e30, "5x", []]).as_array().unwrap() {
                assert!(check(name, given.clone()).is_err(), "{name} took {given}");
            }
        }
    }

    #[test]
    fn a_gate_or_promise_cannot_be_empty() {
        assert!(check("gates", json!([" "])).is_err());
        assert!(check("gates", json!([{"name": "test", "script": "make"}])).is_err());
        assert!(check("completion_promise", json!("")).is_err());
    }
}
