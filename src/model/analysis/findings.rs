//! Reads what a reviewing agent has found. A finding is advice, and never evidence.

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::model::text;

const MAX_FINDINGS: usize = 50;
const MAX_BRACES_TRIED: usize = 200;

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Finding {
    /// The task's id, as the reviewer gives it.
    pub task: String,
    pub file: String,
    pub serious: bool,
    pub text: String,
}

impl Finding {
    pub fn describe(&self) -> String {
        let place =
            if self.file.is_empty() { String::new() } else { format!(", in {}", self.file) };
        format!(
            "{}{place}: {}.",
            if self.serious { "Serious" } else { "Minor" },
            self.text.trim_end_matches('.')
        )
    }
}

/// Returns the findings of the last JSON object in the answer that has a list of them.
pub fn read(answer: &str) -> Option<Vec<Finding>> {
    let list_at = |(start, _)| {
        let object: Value =
            serde_json::Deserializer::from_str(&answer[start..]).into_iter().next()?.ok()?;
        object["findings"].as_array().cloned()
    };
    let finding = |item: &Value| {
        let field = |name: &str, max| {
            Some(&item[name])
                .filter(|it| !it.is_null())
                .map(|it| text::one_line(&text::unquoted(it), max))
                .unwrap_or_default()
        };
        let severity = field("severity", 20).to_lowercase();
        let serious = ["serious", "critical", "blocker", "high", "major"].contains(&&*severity);
        Some(Finding {
            task: field("task", 80),
            file: field("file", 300),
            serious,
            text: field("finding", 1500),
        })
        .filter(|it| !it.text.is_empty())
    };
    let list = answer.rmatch_indices('{').take(MAX_BRACES_TRIED).find_map(list_at)?;
    let mut findings: Vec<_> = list.iter().map(finding).collect::<Option<_>>()?;
    findings.sort_by_key(|finding| !finding.serious);
    findings.truncate(MAX_FINDINGS);
    Some(findings)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn findings_are_read_among_prose_and_an_answer_without_them_is_no_review() {
        let answer = "I read {it}.\n```json\n{\"findings\": [{\"task\": 2, \"severity\": \"Serious\", \"finding\": \"A {gap}\"}]}\n```";
        assert_eq!(
            read(answer).unwrap()[0],
            Finding {
                task: "2".into(),
                file: String::new(),
                serious: true,
                text: "A {gap}".into()
            }
        );
        assert_eq!(
            ["{\"findings\": []}", "Looks fine", "{\"findings\": [1]}"].map(read),
            [Some(Vec::new()), None, None]
        );
        assert!(
            read(r#"{"findings": [{"severity": "Critical", "finding": "x"}]}"#).unwrap()[0].serious
        );
    }
}
