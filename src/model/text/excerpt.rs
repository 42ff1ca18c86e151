//! Bounded, harmless copies of text that an agent or a gate wrote.

use std::collections::VecDeque;

use bstr::ByteSlice;

use super::{decode_exactly, pattern};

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

/// Removes the colour codes and unusual spaces that come along with pasted text.
pub fn as_typed(text: &str) -> String {
    printable(text)
        .replace(['\u{a0}', '\u{202f}', '\u{3000}'], " ")
        .replace(['\u{200b}', '\u{feff}'], "")
}

/// Returns the start of `text` as one printable line of at most `max` characters.
pub fn one_line(text: &str, max: usize) -> String {
    let text = text.trim_start();
    let start = &text[..text.floor_char_boundary(max.saturating_mul(16))];
    cut(&printable(start).split_whitespace().collect::<Vec<_>>().join(" "), max)
}

pub fn cut(text: &str, max: usize) -> String {
    if text.chars().nth(max).is_none() {
        return text.to_owned();
    }
    text.chars().take(max.saturating_sub(1)).chain(['…']).collect()
}

/// Keeps about `max` bytes: the start and the end, with a mark between them.
pub fn cut_middle(text: &str, max: usize) -> String {
    if text.len() <= max {
        return text.to_owned();
    }
    let head = text.floor_char_boundary(max / 3);
    let tail = text.ceil_char_boundary(text.len() - max * 2 / 3);
    format!("{}{}{}", &text[..head], cut_mark(tail - head), &text[tail..])
}

fn cut_mark(bytes: usize) -> String {
    format!("\n[... {bytes} bytes cut ...]\n")
}

/// The first and last bytes of a stream of any length.
#[derive(Debug)]
pub struct HeadAndTail {
    max_each: usize,
    head: Vec<u8>,
    tail: VecDeque<u8>,
    skipped: usize,
}

impl HeadAndTail {
    pub fn new(max_each: usize) -> Self {
        Self { max_each, head: Vec::new(), tail: VecDeque::new(), skipped: 0 }
    }

    pub fn push(&mut self, bytes: &[u8]) {
        let (head, rest) = bytes.split_at(bytes.len().min(self.max_each - self.head.len()));
        self.head.extend_from_slice(head);
        let (dropped, rest) = rest.split_at(rest.len().saturating_sub(self.max_each));
        let excess = (self.tail.len() + rest.len()).saturating_sub(self.max_each);
        self.tail.drain(..excess);
        self.tail.extend(rest);
        self.skipped += dropped.len() + excess;
    }

    pub fn text(&self) -> String {
        let mut bytes = self.head.clone();
        if self.skipped > 0 {
            bytes.extend(cut_mark(self.skipped).bytes());
        }
        bytes.extend(&self.tail);
        printable(&if cfg!(windows) { decode_lines(&bytes) } else { bytes.to_str_lossy().into() })
    }
}

/// Programs on Windows print some lines in UTF-8, and others in the console's code page.
fn decode_lines(bytes: &[u8]) -> String {
    bytes.lines_with_terminator().map(decode_exactly).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn terminal_control_sequences_are_removed() {
        let hostile = "a\x1b[2J\x1b]0;title\x07b\u{9b}\x1bc\x08\u{202e}d\r\ne";
        assert_eq!(printable(hostile), "abcd\ne");
    }

    #[test]
    fn console_output_may_mix_a_code_page_with_utf_8() {
        let message = "'pytest' 不是内部或外部命令，也不是可运行的程序\n";
        let bytes = ["读取配置\n".as_bytes(), &encoding_rs::GBK.encode(message).0].concat();
        assert_eq!(decode_lines(&bytes), format!("读取配置\n{message}"));
    }

    #[test]
    fn cuts_fall_between_characters() {
        assert_eq!(cut("读取配置", 3), "读取…");
        assert_eq!(cut("读取配", 3), "读取配");
        assert_eq!(cut_middle("读取配置文件", 10), "读\n[... 9 bytes cut ...]\n文件");
    }

    #[test]
    fn a_long_stream_keeps_both_ends_and_says_how_much_is_missing() {
        let mut ends = HeadAndTail::new(4);
        ["ab", "cdefghijklm", "nop"].iter().for_each(|part| ends.push(part.as_bytes()));
        assert_eq!(ends.text(), "abcd\n[... 8 bytes cut ...]\nmnop");
    }
}
