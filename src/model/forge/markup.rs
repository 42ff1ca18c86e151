//! How Ralph knows its own words on a forge, and keeps other people's from having any effect there.

use std::fmt;

use crate::model::text::pattern;

/// An HTML comment at the start of a line, which a forge does not show.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Marker {
    pub kind: String,
    pub value: String,
}

impl Marker {
    pub fn new(kind: &str, value: impl fmt::Display) -> Self {
        Self { kind: kind.to_owned(), value: value.to_string() }
    }

    /// Reads the marker with which `text` begins.
    pub fn of(text: &str) -> Option<Self> {
        let found = pattern!(r"^<!-- ralph:([a-z]+) ([A-Za-z0-9 ._-]+) -->").captures(text)?;
        Some(Self::new(&found[1], &found[2]))
    }
}

impl fmt::Display for Marker {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        write!(formatter, "<!-- ralph:{} {} -->", self.kind, self.value)
    }
}

/// Puts a zero-width space into whatever a forge would take for a mention, a reference to an
/// issue, or an HTML comment. The text looks the same, and notifies and closes nothing.
pub fn inert(text: &str) -> String {
    let references = pattern!(r"(?i)(#|!|\bgh-|/(?:issues|pulls?)/)([0-9])");
    let text = references.replace_all(text, "${1}\u{200b}${2}");
    pattern!(r"@([^@\s])").replace_all(&text, "@\u{200b}${1}").replace("<!--", "<!\u{200b}--")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn inert_text_mentions_nobody_closes_nothing_and_holds_no_marker() {
        let live = [
            "@ann",
            "@team/all",
            "#12",
            "a/b#3",
            "!4",
            "GH-5",
            "https://x.example/a/b/issues/6",
            "/pull/7",
            "<!-- ralph:task 1 -->",
        ];
        for text in live {
            let safe = inert(&format!("Fixes {text}"));
            assert!(!safe.contains(text), "{safe}");
            assert_eq!(safe.replace('\u{200b}', ""), format!("Fixes {text}"));
        }
    }

    #[test]
    fn a_quoted_marker_is_no_marker() {
        let marker = Marker::new("reply", "comment-7");
        assert_eq!(Marker::of(&format!("{marker}\r\nDone.")), Some(marker.clone()));
        assert_eq!(Marker::of(&format!("> {marker}\nThanks")), None);
    }
}
