//! Replaces the values of secret variables with a mark, in a text or in a stream of any length.
//!
//! Agents print JSON, so a value is also found in its escaped forms, and masking keeps JSON valid.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::ops::Bound;

use aho_corasick::{AhoCorasick, MatchKind};
use serde_json::Value;

const SECRET_WORDS: [&str; 4] = ["TOKEN", "SECRET", "KEY", "PASSWORD"];
/// A shorter value, such as `true` or a port, would be found all over ordinary output.
const MIN_CHARS: usize = 12;

const MASK: &str = "[masked]";
/// Digits can stand outside any string in JSON, where only other digits are valid.
const NUMBER_MASK: &str = "999999999999";
/// A secret that is itself a JSON object or list can also stand outside any string.
const JSON_MASK: &str = "\"[masked]\"";

pub struct Secrets {
    /// Each form in which a secret can be printed, and the mask that replaces it.
    masks: BTreeMap<Vec<u8>, &'static str>,
    searcher: AhoCorasick,
    /// For each byte, whether some form begins with it.
    first_bytes: [bool; 256],
}

impl Secrets {
    /// Picks the secrets from the names and values of an environment.
    pub fn from_variables(variables: impl IntoIterator<Item = (String, String)>) -> Self {
        let mut masks = BTreeMap::new();
        for (name, value) in variables {
            let name = name.to_ascii_uppercase();
            if SECRET_WORDS.iter().any(|word| name.contains(word)) {
                add_secret(&value, &mut masks);
            }
        }
        let mut first_bytes = [false; 256];
        for form in masks.keys() {
            first_bytes[usize::from(form[0])] = true;
        }
        let searcher = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(masks.keys())
            .expect("an environment is far smaller than the searcher's limit of 2 GB");
        Self { masks, searcher, first_bytes }
    }

    pub fn is_empty(&self) -> bool {
        self.masks.is_empty()
    }

    pub fn mask(&self, text: &str) -> String {
        let (mut stream, mut masked) = (MaskedStream::new(self), Vec::new());
        stream.push(text.as_bytes(), &mut masked);
        stream.finish(&mut masked);
        String::from_utf8_lossy(&masked).into_owned()
    }

    /// Returns the length of the longest suffix of `bytes` that more output could turn into a
    /// secret.
    pub fn unfinished_len(&self, bytes: &[u8]) -> usize {
        let earliest = bytes.len().saturating_sub(self.searcher.max_pattern_len());
        for start in earliest..bytes.len() {
            if !self.first_bytes[usize::from(bytes[start])] {
                continue;
            }
            // The forms that continue `end` are the ones that sort directly after it.
            let end = &bytes[start..];
            let mut later = self.masks.range::<[u8], _>((Bound::Excluded(end), Bound::Unbounded));
            if later.next().is_some_and(|(form, _)| form.starts_with(end)) {
                return end.len();
            }
        }
        0
    }
}

/// Adds a value in all its forms, and its parts that a program may print apart from the rest.
fn add_secret(value: &str, masks: &mut BTreeMap<Vec<u8>, &'static str>) {
    if value.chars().count() < MIN_CHARS {
        return;
    }
    // At the ends of a match, these characters could be the syntax of the JSON around the value.
    let value = value.trim_matches(|c: char| c.is_whitespace() || c == '"' || c == '\\');
    if value.chars().count() < MIN_CHARS / 2 {
        return;
    }
    let json = serde_json::from_str::<Value>(value).ok();
    let structure = json.filter(|json| json.is_object() || json.is_array());
    let is_number = value.bytes().all(|byte| byte.is_ascii_digit());
    let mask = if is_number { NUMBER_MASK } else { MASK };

    for form in [value.to_owned(), value.replace("\r\n", "\n").replace('\n', "\r\n")] {
        for escaped in json_forms(&form) {
            // A tool that prints JSON is escaped a second time in the agent's stream.
            for escaped_twice in json_forms(&escaped) {
                masks.insert(escaped_twice.into_bytes(), mask);
            }
            masks.insert(escaped.into_bytes(), mask);
        }
        let stands_outside_strings = structure.is_some() && form.contains('"');
        masks.insert(form.into_bytes(), if stands_outside_strings { JSON_MASK } else { mask });
    }

    if let Some(structure) = &structure {
        add_strings_of(structure, masks);
    } else if value.contains('\n') {
        for line in value.lines() {
            add_secret(line.trim(), masks);
        }
    }
}

fn add_strings_of(json: &Value, masks: &mut BTreeMap<Vec<u8>, &'static str>) {
    match json {
        Value::String(text) => add_secret(text, masks),
        Value::Array(items) => items.iter().for_each(|item| add_strings_of(item, masks)),
        Value::Object(fields) => fields.values().for_each(|field| add_strings_of(field, masks)),
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

/// Escapes `text` for a JSON string in four ways: as JavaScript and Rust, Python, Go and PHP do.
fn json_forms(text: &str) -> [String; 4] {
    let quoted = Value::from(text).to_string();
    let usual = &quoted[1..quoted.len() - 1];
    let ascii = escape_unicode(usual, |c| !c.is_ascii());
    let html_safe = escape_unicode(usual, |c| matches!(c, '<' | '>' | '&'));
    let with_slashes = ascii.replace('/', "\\/");
    [usual.to_owned(), ascii, html_safe, with_slashes]
}

fn escape_unicode(text: &str, needs_escape: impl Fn(char) -> bool) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if needs_escape(c) {
            for unit in c.encode_utf16(&mut [0; 2]) {
                let _ = write!(escaped, "\\u{unit:04x}");
            }
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Masks output that arrives in pieces. Only bytes that may be the start of a secret are held back.
pub struct MaskedStream<'a> {
    secrets: &'a Secrets,
    pending: Vec<u8>,
    /// The output so far ends in a backslash that, in JSON, would escape the next character.
    in_escape: bool,
}

impl<'a> MaskedStream<'a> {
    pub fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, pending: Vec::new(), in_escape: false }
    }

    /// Appends to `output` all that is now known to be safe.
    pub fn push(&mut self, bytes: &[u8], output: &mut Vec<u8>) {
        self.pending.extend_from_slice(bytes);
        let secrets = self.secrets;
        self.release(output, |rest| secrets.unfinished_len(rest));
    }

    /// Appends what was held back, at the end of the stream.
    pub fn finish(&mut self, output: &mut Vec<u8>) {
        self.release(output, |_| 0);
    }

    fn release(&mut self, output: &mut Vec<u8>, len_to_hold: impl Fn(&[u8]) -> usize) {
        let mut bytes = std::mem::take(&mut self.pending);
        let mut copied = 0;
        let mut hold_from = bytes.len() - len_to_hold(&bytes);
        for found in self.secrets.searcher.find_iter(&bytes) {
            if found.start() >= hold_from {
                break;
            }
            self.copy(&bytes[copied..found.start()], output);
            if self.in_escape {
                // A backslash before the mask would be an invalid escape, so it is doubled.
                self.copy(b"\\", output);
            }
            output.extend_from_slice(self.secrets.masks[&bytes[found.range()]].as_bytes());
            copied = found.end();
            if copied > hold_from {
                hold_from = bytes.len() - len_to_hold(&bytes[copied..]);
            }
        }
        self.copy(&bytes[copied..hold_from], output);
        bytes.drain(..hold_from);
        self.pending = bytes;
    }

    fn copy(&mut self, bytes: &[u8], output: &mut Vec<u8>) {
        let backslashes = bytes.iter().rev().take_while(|&&byte| byte == b'\\').count();
        if backslashes < bytes.len() {
            self.in_escape = false;
        }
        self.in_escape ^= backslashes % 2 == 1;
        output.extend_from_slice(bytes);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const TOKEN: &str = "made-up-9f8e7d6c5b4a";

    fn secrets(values: &[&str]) -> Secrets {
        Secrets::from_variables(values.iter().map(|&value| ("TOKEN".to_owned(), value.to_owned())))
    }

    fn mask_json(value: &str, event: &Value) -> Value {
        serde_json::from_str(&secrets(&[value]).mask(&event.to_string())).unwrap()
    }

    #[test]
    fn a_secret_needs_a_matching_name_and_twelve_characters() {
        let is_masked = |name: &str, value: &str| {
            Secrets::from_variables([(name.to_owned(), value.to_owned())]).mask(value) == MASK
        };
        for name in ["GH_TOKEN", "client_secret", "ApiKey", "PGPASSWORD"] {
            assert!(is_masked(name, "twelve-chars"), "{name}");
            assert!(!is_masked(name, "eleven-char"), "{name}");
        }
        assert!(!is_masked("PATH", TOKEN));
        assert!(!is_masked("TOKEN", "密码密码密码"));
    }

    #[test]
    fn only_a_possible_start_of_a_secret_is_held_back() {
        let secrets = secrets(&[TOKEN]);
        let (mut stream, mut output) = (MaskedStream::new(&secrets), Vec::new());
        stream.push(b"no newline yet", &mut output);
        assert_eq!(output, b"no newline yet");
        stream.push(b", made-", &mut output);
        assert_eq!(output, b"no newline yet, ");
        stream.push(format!("to-measure {TOKEN}").as_bytes(), &mut output);
        assert_eq!(output, b"no newline yet, made-to-measure [masked]");
        stream.push(b" made", &mut output);
        stream.finish(&mut output);
        assert!(output.ends_with(b"[masked] made"));
    }

    #[test]
    fn escaped_forms_are_found() {
        let value = "pa\"ss\\wörd/<12345>";
        assert_eq!(mask_json(value, &json!([value])), json!([MASK]));
        let nested = json!([json!([value]).to_string()]);
        assert_eq!(mask_json(value, &nested), json!(["[\"[masked]\"]"]));
        for form in [
            r#"pa\"ss\\w\u00f6rd/<12345>"#,
            r#"pa\"ss\\w\u00f6rd\/<12345>"#,
            r#"pa\"ss\\wörd/\u003c12345\u003e"#,
        ] {
            assert_eq!(secrets(&[value]).mask(form), MASK);
        }
    }

    #[test]
    fn json_stays_valid_where_a_value_overlaps_its_syntax() {
        let masked = mask_json("123456789012", &json!([123456789012_u64]));
        assert_eq!(masked, json!([999999999999_u64]));
        assert_eq!(mask_json("\"in-double-quotes\"", &json!(["in-double-quotes"])), json!([MASK]));
        let masked = mask_json("ends-in-a-slash\\", &json!(["ends-in-a-slash\""]));
        assert_eq!(masked, json!(["[masked]\""]));
        assert_eq!(mask_json("newline-first", &json!(["\newline-first"])), json!(["\\[masked]"]));
        let account = json!({"id": 1, "key": TOKEN});
        let event = json!([account, account.to_string(), TOKEN]);
        assert_eq!(mask_json(&account.to_string(), &event), json!([MASK, MASK, MASK]));
    }

    #[test]
    fn a_value_of_several_lines_is_found_whole_and_line_by_line() {
        let value = "first-line-of-key\nsecond-line-of-key\nend\n";
        let secrets = secrets(&[value]);
        assert_eq!(secrets.mask(value), "[masked]\n");
        assert_eq!(secrets.mask(&value.replace('\n', "\r\n")), "[masked]\r\n");
        assert_eq!(mask_json(value, &json!([value])), json!(["[masked]\n"]));
        let masked = secrets.mask("1: first-line-of-key\n2: second-line-of-key\nthe end");
        assert_eq!(masked, "1: [masked]\n2: [masked]\nthe end");
    }

    proptest::proptest! {
        #![proptest_config(crate::testing::seeded())]

        #[test]
        fn the_size_of_the_pieces_makes_no_difference(
            text in r"(abcabcabcabc|-longer-still|abc|cab|-long|\\|\n|x){0,20}",
            size in 1..30_usize,
        ) {
            let values = ["abcabcabcabc", "abcabcabcabc-longer-still", "-longer-stillabc"];
            let secrets = secrets(&values);
            let (mut stream, mut output) = (MaskedStream::new(&secrets), Vec::new());
            for piece in text.as_bytes().chunks(size) {
                stream.push(piece, &mut output);
            }
            stream.finish(&mut output);
            let output = String::from_utf8(output).unwrap();
            proptest::prop_assert!(values.iter().all(|value| !output.contains(value)));
            proptest::prop_assert_eq!(output, secrets.mask(&text));
        }
    }
}
