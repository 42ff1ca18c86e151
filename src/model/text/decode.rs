//! Turns bytes into text and back, in whichever encoding a file was saved.

use std::ops::Range;

use bstr::ByteSlice;
use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_16BE, UTF_16LE};

use crate::model::problem::Problem;

/// The detector reads only a few megabytes a second, so it is given a sample of this size at most.
const SAMPLE_BYTES: usize = 16 << 10;

/// Decodes one of the user's input files, as [`decode`] does, and refuses a file that is not text.
pub fn decode_file(name: &str, bytes: &[u8]) -> Result<String, Problem> {
    let text = decode(bytes);
    reject_nul(name, &text)?;
    Ok(text)
}

/// NUL marks a binary file, or UTF-16 with no byte-order mark, which would read as an empty plan.
pub fn reject_nul(name: &str, text: &str) -> Result<(), Problem> {
    if text.contains('\0') {
        let cause = format!("{name} is not text, or is UTF-16 with no byte-order mark");
        return Err(Problem::setup(cause, "Save it as UTF-8"));
    }
    Ok(())
}

/// Decodes by the byte-order mark, or else by the detector's guess. Every line ends in `\n`.
pub fn decode(bytes: &[u8]) -> String {
    let text = decode_exactly(bytes);
    if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text }
}

/// Decodes and keeps the line endings, so that offsets in the text can be passed to [`splice`].
pub fn decode_exactly(bytes: &[u8]) -> String {
    guess_encoding(bytes).decode(bytes).0.into_owned()
}

/// Replaces parts of the decoded text, and leaves every other byte as it is.
pub fn splice(bytes: &[u8], mut edits: Vec<(Range<usize>, String)>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut decoder, mut buffer) = (guess_encoding(bytes).new_decoder(), [0; 32]);
    let (mut read, mut decoded) = (0, 0);
    let mut byte_offset = |offset: usize| {
        while decoded < offset && read < bytes.len() {
            decoded += decoder.decode_to_utf8(&bytes[read..=read], &mut buffer, false).2;
            read += 1;
        }
        read
    };
    let (mut spliced, mut copied) = (Vec::new(), 0);
    let encoding = encoding_to_write(bytes);
    for (range, text) in edits {
        spliced.extend(&bytes[copied..byte_offset(range.start)]);
        spliced.extend(encode(&text, encoding));
        copied = byte_offset(range.end);
    }
    [&spliced, &bytes[copied..]].concat()
}

/// Encodes `text` as `file` is encoded, with no byte-order mark.
pub fn encode_like(file: &[u8], text: &str) -> Vec<u8> {
    encode(text, encoding_to_write(file))
}

/// Encodes `text` as a whole file that is saved as `file` is: its mark, encoding and line endings.
pub fn save_like(file: &[u8], text: &str) -> Vec<u8> {
    let mark = Encoding::for_bom(file).map_or(0, |(_, length)| length);
    let ending = if decode_exactly(file).contains("\r\n") { "\r\n" } else { "\n" };
    [&file[..mark], &encode_like(file, &text.replace('\n', ending))].concat()
}

fn encoding_to_write(file: &[u8]) -> &'static Encoding {
    Encoding::for_bom(file).map_or_else(|| guess_encoding(file), |(marked, _)| marked)
}

fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    match encoding {
        wide if wide == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        wide if wide == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        narrow => narrow.encode(text).0.into_owned(),
    }
}

fn guess_encoding(bytes: &[u8]) -> &'static Encoding {
    // ASCII is the same in every candidate encoding, so only the other words are worth sampling.
    let lines = bytes.lines_with_terminator().filter(|line| !line.is_ascii());
    let words = lines.flat_map(|line| line.split_inclusive(|&byte| byte == b' ' || byte == b'"'));
    let non_ascii = words.filter(|word| !word.is_ascii()).flatten();
    let sample: Vec<u8> = non_ascii.copied().take(SAMPLE_BYTES).collect();
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(&sample, sample.len() < SAMPLE_BYTES);
    detector.guess(None, Utf8Detection::Allow)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "## 高优先级\n- [ ] 读取配置文件\n- [ ] 解析日志\n";

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let crlf = TEXT.replace('\n', "\r\n");
        let marked = format!("\u{feff}{crlf}");
        let saved: [Vec<u8>; 5] = [
            TEXT.replace('\n', "\r").into_bytes(),
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            encoding_rs::GBK.encode(&crlf).0.into_owned(),
        ];
        for bytes in saved {
            assert_eq!(decode_file("plan.md", &bytes).unwrap(), TEXT);
        }
    }

    #[test]
    fn a_file_that_holds_nul_is_refused_by_name() {
        for bytes in [encode(TEXT, UTF_16LE), encode("- [ ] a", UTF_16BE), b"a\0b".to_vec()] {
            let message = decode_file("plan.md", &bytes).unwrap_err().to_string();
            assert!(message.starts_with("plan.md ") && message.ends_with("Save it as UTF-8"));
        }
    }

    #[test]
    fn the_sample_skips_ascii_and_may_end_inside_a_character() {
        for padding in ["", "a", "aa"] {
            let text = "word ".repeat(SAMPLE_BYTES) + padding + &TEXT.repeat(1000);
            assert!(decode(text.as_bytes()) == text);
            assert!(decode(&encode(&text, encoding_rs::GBK)) == text);
        }
    }

    #[test]
    fn western_notepad_text_keeps_its_accents() {
        assert_eq!(decode(b"- [ ] Cr\xe9er la page d'entr\xe9e"), "- [ ] Créer la page d'entrée");
    }
}
