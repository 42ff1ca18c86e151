//! A user's file as text, however it was saved.

use std::ops::Range;

use chardetng::{EncodingDetector, Iso2022JpDetection, Utf8Detection};
use encoding_rs::{Encoding, UTF_8, UTF_16BE, UTF_16LE};

/// Decodes by byte-order mark, else as UTF-8, else by a guess. Every line ends in `\n`.
pub fn decode(bytes: &[u8]) -> String {
    let (text, _, _) = encoding_of(bytes).decode(bytes);
    if text.contains('\r') {
        text.replace("\r\n", "\n").replace('\r', "\n")
    } else {
        text.into_owned()
    }
}

/// With its own line endings, so that a place in the text can be given to [`splice`].
pub fn decode_exactly(bytes: &[u8]) -> String {
    encoding_of(bytes).decode(bytes).0.into_owned()
}

/// Replaces parts of the decoded text, and leaves every other byte as it is.
pub fn splice(bytes: &[u8], mut edits: Vec<(Range<usize>, String)>) -> Vec<u8> {
    edits.sort_by_key(|(range, _)| range.start);
    let (mut decoder, mut room) = (encoding_of(bytes).new_decoder(), [0; 32]);
    let (mut read, mut decoded) = (0, 0);
    let mut offset_of = |place: usize| {
        while decoded < place && read < bytes.len() {
            decoded += decoder.decode_to_utf8(&bytes[read..=read], &mut room, false).2;
            read += 1;
        }
        read
    };
    let (mut spliced, mut copied) = (Vec::new(), 0);
    let encoding = encoding_to_write(bytes);
    for (range, text) in edits {
        spliced.extend(&bytes[copied..offset_of(range.start)]);
        spliced.extend(encode(&text, encoding));
        copied = offset_of(range.end);
    }
    [&spliced, &bytes[copied..]].concat()
}

/// The text in the encoding of `file`, with no byte-order mark.
pub fn encode_like(file: &[u8], text: &str) -> Vec<u8> {
    encode(text, encoding_to_write(file))
}

/// This reads the whole file, unless it has a byte-order mark.
fn encoding_to_write(file: &[u8]) -> &'static Encoding {
    Encoding::for_bom(file).map_or_else(|| encoding_of(file), |(marked, _)| marked)
}

fn encode(text: &str, encoding: &'static Encoding) -> Vec<u8> {
    match encoding {
        wide if wide == UTF_16LE => text.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        wide if wide == UTF_16BE => text.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        narrow => narrow.encode(text).0.into_owned(),
    }
}

/// What programs print on Windows: some lines in UTF-8, and others in the console's code page.
pub fn mixed(bytes: &[u8]) -> String {
    let lines = || bytes.split_inclusive(|&byte| byte == b'\n');
    let foreign = lines().filter(|line| str::from_utf8(line).is_err()).flatten();
    let encoding = encoding_of(&foreign.copied().take(16 << 10).collect::<Vec<_>>());
    let read = |line| str::from_utf8(line).map_or_else(|_| encoding.decode(line).0, Into::into);
    lines().map(read).collect()
}

fn encoding_of(bytes: &[u8]) -> &'static Encoding {
    // UTF-16 with no mark is valid UTF-8 as long as it is English, and would read as a plan with
    // no tasks. Its zero bytes give it away.
    let zeros = |first| bytes.iter().skip(first).step_by(2).filter(|&&b| b == 0).count();
    let (even, odd) = (zeros(0), zeros(1));
    if even.max(odd) * 16 > bytes.len() {
        return if odd > even { UTF_16LE } else { UTF_16BE };
    }
    if str::from_utf8(bytes).is_ok() {
        return UTF_8;
    }
    let mut detector = EncodingDetector::new(Iso2022JpDetection::Deny);
    detector.feed(bytes, true);
    detector.guess(None, Utf8Detection::Deny)
}

#[cfg(test)]
mod tests {
    use super::*;

    const TEXT: &str = "## 高优先级\n- [ ] 读取配置文件\n- [ ] 解析日志\n";

    #[test]
    fn every_way_of_saving_reads_the_same() {
        let crlf = TEXT.replace('\n', "\r\n");
        let marked = format!("\u{feff}{crlf}");
        let saved: [Vec<u8>; 6] = [
            TEXT.replace('\n', "\r").into_bytes(),
            marked.clone().into_bytes(),
            marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            marked.encode_utf16().flat_map(u16::to_be_bytes).collect(),
            crlf.encode_utf16().flat_map(u16::to_le_bytes).collect(),
            encoding_rs::GBK.encode(&crlf).0.into_owned(),
        ];
        for bytes in saved {
            assert_eq!(decode(&bytes), TEXT);
        }
    }

    #[test]
    fn a_console_message_in_its_code_page_reads_beside_utf_8() {
        let message = "'pytest' 不是内部或外部命令，也不是可运行的程序\n";
        let bytes = [TEXT.as_bytes(), &encoding_rs::GBK.encode(message).0].concat();
        assert_eq!(mixed(&bytes), format!("{TEXT}{message}"));
    }

    #[test]
    fn western_notepad_text_keeps_its_accents() {
        assert_eq!(decode(b"- [ ] Cr\xe9er la page d'entr\xe9e"), "- [ ] Créer la page d'entrée");
    }
}
