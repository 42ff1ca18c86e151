//! Bounded, harmless copies of text that an agent or a gate wrote.

use std::collections::VecDeque;

use super::pattern;

/// Drops escape sequences, control characters and direction overrides; keeps newlines and tabs.
pub fn printable(text: &str) -> String {
    let harmful = |c: char| {
        (c.is_control() && c != '\n' && c != '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(harmful) {
        return text.to_owned();
    }
    pattern!(r"\x1b\[[0-?]*[ -/]*[@-~]|\x1b\][^\x07\x1b\n]*(?:\x07|\x1b\\)")
        .replace_all(text, "")
        .replace("\r\n", "\n")
        .replace('\r', "\n")
        .replace(harmful, "")
}

/// Without the colour codes and odd spaces that come along with pasted text.
pub fn as_typed(text: &str) -> String {
    printable(text)
        .replace(['\u{a0}', '\u{202f}', '\u{3000}'], " ")
        .replace(['\u{200b}', '\u{feff}'], "")
}

/// The start of `text` on one printable line of at most `most` characters.
pub fn one_line(text: &str, most: usize) -> String {
    let text = text.trim_start();
    let start = &text[..text.floor_char_boundary(most.saturating_mul(16))];
    cut(&printable(start).split_whitespace().collect::<Vec<_>>().join(" "), most)
}

pub fn cut(text: &str, most: usize) -> String {
    if text.chars().nth(most).is_none() {
        return text.to_owned();
    }
    text.chars().take(most.saturating_sub(1)).chain(['…']).collect()
}

/// Keeps about `most` bytes: the start and the end, with a mark between them.
pub fn cut_middle(text: &str, most: usize) -> String {
    if text.len() <= most {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(most / 3);
    let tail = text.ceil_char_boundary(text.len() - most * 2 / 3);
    format!("{}{}{}", &text[..head], cut_mark(tail - head), &text[tail..])
}

fn cut_mark(bytes: usize) -> String {
    format!("\n[... {bytes} bytes cut ...]\n")
}

/// The first and last bytes of a stream of any length.
#[derive(Debug)]
pub struct Ends {
    each: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    skipped: usize,
}

impl Ends {
    pub fn keeping(each: usize) -> Self {
        Self { each, head: Vec::new(), tail: VecDeque::new(), skipped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.each - self.head.len()));
        self.head.extend_from_slice(head);
        let (passed, rest) = rest.split_at(rest.len().saturating_sub(self.each));
        let excess = (self.tail.len() + rest.len()).saturating_sub(self.each);
        self.tail.drain(..excess);
        self.tail.extend(rest);
        self.skipped += passed.len() + excess;
    }

    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.skipped > 0 {
            bytes.extend(cut_mark(self.skipped).bytes());
        }
        bytes.extend(&self.tail);
        printable(&if cfg!(windows) {
            super::decode::mixed(&bytes)
        } else {
            String::from_utf8_lossy(&bytes).into_owned()
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nothing_that_a_terminal_obeys_survives() {
        let hostile = "a\x1b[2J\x1b]0;title\x07b\u{9b}\x1bc\x08\u{202e}d\r\ne";
        assert_eq!(printable(hostile), "abcd\ne");
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(cut("读取配置", 3), "读取…");
        assert_eq!(cut("读取配", 3), "读取配");
        assert_eq!(cut_middle("读取配置文件", 10), "读\n[... 9 bytes cut ...]\n文件");
    }

    #[test]
    fn a_long_stream_keeps_both_ends_and_says_how_much_is_missing() {
        let mut ends = Ends::keeping(4);
        ["ab", "cdefghijklm", "nop"].iter().for_each(|part| ends.push(part.as_bytes()));
        assert_eq!(ends.text(), "abcd\n[... 8 bytes cut ...]\nmnop");
    }
}
