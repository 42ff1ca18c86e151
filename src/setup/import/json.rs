//! A JSON document of any shape, as headings and lists.

use serde_json::{Map, Value};

use crate::model::text;

/// The fields that name an item, in order of preference.
const NAMES: [&str; 9] =
    ["title", "name", "requirement", "feature", "task", "summary", "story", "text", "description"];

pub fn outline(source: &str) -> Result<String, String> {
    let parsed = text::parse_json(source)
        .map_err(|error| format!("line {} is not valid JSON ({error}). Correct it", error.line))?;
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
        *markdown +=
            &format!("\n{}{}: {}\n", if level > 2 { "- " } else { "" }, spaced(key), words(value));
    }
    for (key, value) in fields.iter().filter(|(_, value)| value.is_object() || value.is_array()) {
        *markdown += &format!("\n{} {}\n\n", "#".repeat(level.min(6)), spaced(key));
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
                *markdown += &format!("{indent}- {}\n", words(item))
            }
            continue;
        };
        let text_of = |wanted: &str| {
            fields.iter().find(|(key, value)| key.eq_ignore_ascii_case(wanted) && value.is_string())
        };
        let Some((named_by, name)) = NAMES
            .into_iter()
            .find_map(text_of)
            .or_else(|| fields.iter().find(|(key, value)| value.is_string() && *key != "id"))
            .or_else(|| text_of("id"))
        else {
            fields.values().for_each(|inner| items(inner, depth, markdown));
            continue;
        };
        let says = |key: &str, wanted: &[&str]| {
            fields.get(key).is_some_and(|value| wanted.contains(&&*words(value).to_lowercase()))
        };
        let done = ["passes", "done", "completed", "status"]
            .iter()
            .any(|key| says(key, &["true", "done", "completed"]));
        let excluded = ["scope", "status", "priority"].iter().any(|key| {
            says(
                key,
                &[
                    "out",
                    "out of scope",
                    "out-of-scope",
                    "out_of_scope",
                    "won't",
                    "wont",
                    "won't have",
                ],
            )
        });
        let excluded = excluded || ["inScope", "in_scope"].iter().any(|key| says(key, &["false"]));
        let id = fields
            .get("id")
            .filter(|_| named_by != "id")
            .map(|id| format!("{} ", words(id)))
            .unwrap_or_default();
        let lead = if excluded {
            "Out of scope: "
        } else if done {
            "[x] "
        } else {
            ""
        };
        *markdown += &format!("{indent}- {lead}{id}{}\n", words(name));
        for (key, value) in fields
            .iter()
            .filter(|(key, _)| *key != named_by && !key.to_lowercase().contains("depend"))
        {
            match value {
                Value::String(_) if key.eq_ignore_ascii_case("description") => {
                    *markdown += &format!("{indent}  - {}\n", words(value))
                }
                other => items(other, depth + 1, markdown),
            }
        }
    }
}

fn words(value: &Value) -> String {
    text::one_line(&value.as_str().map_or_else(|| value.to_string(), str::to_owned), 2000)
}

/// `outOfScope` and `out_of_scope` become "Out of scope".
fn spaced(key: &str) -> String {
    let spaced = text::pattern!(r"([a-z])([A-Z])")
        .replace_all(key, "$1 $2")
        .replace('_', " ")
        .to_lowercase();
    text::one_line(&text::capitalised(&spaced), 200)
}
