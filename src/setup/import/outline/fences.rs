//! Takes the blocks of code out of a document.

use crate::model::text::pattern;

/// What follows a fence that is never closed is kept.
pub fn without_code(source: &str) -> String {
    let mut kept: Vec<&str> = Vec::new();
    // The marks of the open fence, and how many lines were kept before it.
    let mut open: Option<(&str, usize)> = None;
    for line in unwrapped(source).lines() {
        let fence = pattern!(r"^\s*(`{3,}|~{3,})([^`]*)$").captures(line);
        match (fence.map(|it| it.extract().1), open) {
            (None, _) => kept.push(line),
            (Some([marks, _]), None) => open = Some((marks, kept.len())),
            (Some([marks, info]), Some((opening, start))) => {
                if info.trim().is_empty() && marks.starts_with(opening) {
                    kept.truncate(start);
                    kept.push("");
                    open = None;
                }
            }
        }
    }
    kept.join("\n")
}

/// A document that was copied from a chat may be one fence of Markdown from end to end.
fn unwrapped(source: &str) -> &str {
    let whole = pattern!(r"(?s)\A\s*`{3,}(?i-u:markdown|md) *\n(.*)\n`{3,}\s*\z").captures(source);
    whole.and_then(|it| it.get(1)).map_or(source, |it| it.as_str())
}
