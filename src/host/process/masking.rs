//! Keeps the values of Ralph's secret variables out of what its children print.

use std::sync::LazyLock;

use serde_json::Value;

use crate::model::text::{MaskedStream, Secrets};

/// Beyond this size a line is no delta, and joined deltas are passed on as they are.
const MAX_DELTA_BYTES: usize = 1 << 20;

/// Children inherit Ralph's environment, which does not change while it runs.
static SECRETS: LazyLock<Secrets> = LazyLock::new(|| {
    Secrets::from_variables(std::env::vars_os().map(|(name, value)| {
        (name.to_string_lossy().into_owned(), value.to_string_lossy().into_owned())
    }))
});

/// Masks secrets in text that did not come through a [`super::Child`], such as a file that the
/// agent wrote. Mask a text before shortening it: half a secret is not recognised.
pub fn mask_secrets(text: &str) -> String {
    SECRETS.mask(text)
}

/// Masks one output stream of a program.
pub struct OutputMask<'a> {
    deltas: Option<DeltaJoiner<'a>>,
    stream: MaskedStream<'a>,
}

impl<'a> OutputMask<'a> {
    /// Returns `None` if the environment holds no secret.
    pub fn for_environment(has_deltas: bool) -> Option<Self> {
        if SECRETS.is_empty() {
            return None;
        }
        Some(Self::new(&SECRETS, has_deltas))
    }

    fn new(secrets: &'a Secrets, has_deltas: bool) -> Self {
        let deltas = if has_deltas { Some(DeltaJoiner::new(secrets)) } else { None };
        Self { deltas, stream: MaskedStream::new(secrets) }
    }

    pub fn push(&mut self, bytes: &[u8], output: &mut Vec<u8>) {
        match &mut self.deltas {
            Some(deltas) => self.stream.push(&deltas.push(bytes), output),
            None => self.stream.push(bytes, output),
        }
    }

    pub fn finish(&mut self, output: &mut Vec<u8>) {
        if let Some(deltas) = &mut self.deltas {
            self.stream.push(&deltas.finish(), output);
        }
        self.stream.finish(output);
    }
}

/// An agent that streams its message sends lines such as `{"content": "...", "delta": true}`, and
/// a secret may be spread over several. This joins a delta that ends in the start of a secret with
/// the next one, so that the secret is in one piece when the stream is searched.
struct DeltaJoiner<'a> {
    secrets: &'a Secrets,
    /// The start of a line whose end has not come yet.
    line: Vec<u8>,
    /// The delta that waits for the next one, and its content.
    waiting: Option<(Value, String)>,
}

impl<'a> DeltaJoiner<'a> {
    fn new(secrets: &'a Secrets) -> Self {
        Self { secrets, line: Vec::new(), waiting: None }
    }

    fn push(&mut self, bytes: &[u8]) -> Vec<u8> {
        let mut output = Vec::new();
        let mut start = 0;
        for newline in memchr::memchr_iter(b'\n', bytes) {
            self.line.extend_from_slice(&bytes[start..=newline]);
            self.end_line(&mut output);
            start = newline + 1;
        }
        self.line.extend_from_slice(&bytes[start..]);
        if self.line.len() > MAX_DELTA_BYTES {
            self.release_waiting(&mut output);
            output.append(&mut self.line);
        }
        output
    }

    fn finish(&mut self) -> Vec<u8> {
        let mut output = Vec::new();
        self.end_line(&mut output);
        self.release_waiting(&mut output);
        output
    }

    fn end_line(&mut self, output: &mut Vec<u8>) {
        let Some((event, content)) = parse_delta(&self.line) else {
            self.release_waiting(output);
            output.append(&mut self.line);
            return;
        };
        if self.waiting.is_none() && self.secrets.unfinished_len(content.as_bytes()) == 0 {
            output.append(&mut self.line);
            return;
        }
        self.line.clear();
        let (_, joined) = self.waiting.get_or_insert((event, String::new()));
        joined.push_str(&content);
        if self.secrets.unfinished_len(joined.as_bytes()) == 0 || joined.len() > MAX_DELTA_BYTES {
            self.release_waiting(output);
        }
    }

    fn release_waiting(&mut self, output: &mut Vec<u8>) {
        if let Some((mut event, content)) = self.waiting.take() {
            event["content"] = content.into();
            output.extend_from_slice(format!("{event}\n").as_bytes());
        }
    }
}

fn parse_delta(line: &[u8]) -> Option<(Value, String)> {
    memchr::memmem::find(line, b"\"delta\"")?;
    let event: Value = serde_json::from_slice(line).ok()?;
    if event["delta"] != true {
        return None;
    }
    let content = event["content"].as_str()?.to_owned();
    Some((event, content))
}

#[cfg(test)]
mod tests {
    use super::*;

    const RESULT: &str = "{\"type\":\"result\"}\n";

    fn delta(content: &str) -> String {
        format!("{{\"type\":\"message\",\"content\":\"{content}\",\"delta\":true}}\n")
    }

    fn masked(lines: &[String]) -> String {
        let secrets = Secrets::from_variables([("KEY".into(), "made-up-9f8e7d6c5b4a".into())]);
        let (mut mask, mut output) = (OutputMask::new(&secrets, true), Vec::new());
        for piece in lines.concat().as_bytes().chunks(7) {
            mask.push(piece, &mut output);
        }
        mask.finish(&mut output);
        String::from_utf8(output).unwrap()
    }

    #[test]
    fn a_secret_spread_over_deltas_is_masked() {
        let lines = ["I ", "saw ma", "de-up-9f8e", "7d6c5b4a there", "."].map(delta);
        assert_eq!(masked(&lines), ["I ", "saw [masked] there", "."].map(delta).concat());
    }

    #[test]
    fn a_delta_that_only_looked_like_a_secret_keeps_its_text_and_its_place() {
        let lines = [delta("I made"), RESULT.to_owned(), delta("home-made")];
        assert_eq!(masked(&lines), lines.concat());
    }
}
