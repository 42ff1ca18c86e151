//! A JSON document of any shape, as headings and lists.

use serde_json::{Map, Value};

use crate::model::problem::Problem;
use crate::model::text;

/// The fields that name an item, in order of preference.
const NAMES: [&str; 9] =
    ["title", "name", "requirement", "feature", "task", "summary", "story", "text", "description"];
const EXCLUDED: [&str; 7] =
    ["out", "out of scope", "out-of-scope", "out_of_scope", "won't", "wont", "won't have"];

pub fn outline(source: &str) -> Result<String, Problem> {
    let parsed = text::parse_json(source).map_err(|error| {
        Problem::setup(format!("line {} is not valid JSON ({error})", error.line), "Correct it")
    })?;
    let mut markdown = "# Document\n".to_owned();
    match parsed.map(Value::from).unwrap_or_default() {
        Value::Object(fields) => sections(&fields, 2, &mut markdown),
        other => items(&other, 0, &mut markdown),
    }
    Ok(markdown)
}

fn sections(fields: &Map<String, Value>, level: usize, markdown: &mut String) {
    // Plain fields first, so that they do not fall under a sibling's heading.
    for (key, value) in fields.iter().filter(|(_, value)| value.is_string()) {
        // At the top they describe the document; inside a section they are its items.
        *markdown += &format!(
            "\n{}{}: {}\n",
            if level > 2 { "- " } else { "" },
            key_as_heading(key),
            as_line(value)
        );
    }
    for (key, value) in fields.iter().filter(|(_, value)| value.is_object() || value.is_array()) {
        *markdown += &format!("\n{} {}\n\n", "#".repeat(level.min(6)), key_as_heading(key));
        match value {
            Value::Object(inner) => sections(inner, level + 1, markdown),
            list => items(list, 0, markdown),
        }
    }
}

fn items(list: &Value, depth: usize, markdown: &mut String) {
    let indent = "  ".repeat(depth);
    for item in list.as_array().into_iter().flatten() {
        let Value::Object(fields) = item else {
            if item.is_array() {
                items(item, depth, markdown)
            } else {
                *markdown += &format!("{indent}- {}\n", as_line(item))
            }
            continue;
        };
        let text_of = |wanted: &str| {
            fields.iter().find(|(key, value)| key.eq_ignore_ascii_case(wanted) && value.is_string())
        };
        let Some((name_key, name)) = NAMES
            .into_iter()
            .find_map(text_of)
            .or_else(|| fields.iter().find(|(key, value)| value.is_string() && *key != "id"))
            .or_else(|| text_of("id"))
        else {
            fields.values().for_each(|inner| items(inner, depth, markdown));
            continue;
        };
        let id = match fields.get("id") {
            Some(id) if name_key != "id" => format!("{} ", as_line(id)),
            _ => String::new(),
        };
        *markdown += &format!("{indent}- {}{id}{}\n", status_prefix(fields), as_line(name));
        for (key, value) in fields {
            match value {
                _ if key == name_key || key.to_lowercase().contains("depend") => {}

                Value::String(_) if key.eq_ignore_ascii_case("description") => {
                    *markdown += &format!("{indent}  - {}\n", as_line(value))
                }
                other => items(other, depth + 1, markdown),
            }
        }
    }
}

/// Returns the prefix that marks a list item as out of scope or as done.
fn status_prefix(fields: &Map<String, Value>) -> &'static str {
    let says = |keys: &[&str], wanted: &[&str]| {
        let mut values = keys.iter().filter_map(|key| fields.get(*key));
        values.any(|value| wanted.contains(&&*as_line(value).to_lowercase()))
    };
    if says(&["scope", "status", "priority"], &EXCLUDED)
        || says(&["inScope", "in_scope"], &["false"])
    {
        return "Out of scope: ";
    }
    let is_done = says(&["passes", "done", "completed", "status"], &["true", "done", "completed"]);
    if is_done { "[x] " } else { "" }
}

fn as_line(value: &Value) -> String {
    text::one_line(&text::unquoted(value), 2000)
}

/// `outOfScope` and `out_of_scope` become "Out of scope".
fn key_as_heading(key: &str) -> String {
    let split = text::pattern!(r"([a-z])([A-Z])").replace_all(key, "$1 $2");
    text::one_line(&text::capitalised(&split.replace('_', " ").to_lowercase()), 200)
}
