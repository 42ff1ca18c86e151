//! Splits a stream into lines in bounded memory.

/// A longer line is skipped. The longest real lines hold a picture, which no decision needs.
const MAX_LINE_BYTES: usize = 8 << 20;

#[derive(Debug, Default)]
pub struct Lines {
    partial: Vec<u8>,
    too_long: bool,
    pub skipped: usize,
}

impl Lines {
    pub fn feed(&mut self, mut bytes: &[u8], mut each: impl FnMut(&[u8])) {
        while !bytes.is_empty() {
            let end = memchr::memchr(b'\n', bytes);
            let (part, rest) = bytes.split_at(end.map_or(bytes.len(), |end| end + 1));
            bytes = rest;
            if !self.too_long && self.partial.len() + part.len() > MAX_LINE_BYTES {
                self.partial = Vec::new();
                self.too_long = true;
                self.skipped += 1;
            }
            match (end, self.too_long) {
                (Some(_), true) => self.too_long = false,
                (Some(_), false) if self.partial.is_empty() => each(part),
                (Some(_), false) => {
                    self.partial.extend_from_slice(part);
                    each(&self.partial);
                    self.partial.clear();
                }
                (None, true) => {}
                (None, false) => self.partial.extend_from_slice(part),
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endless_line_is_skipped_and_the_next_is_whole() {
        let (mut lines, mut seen) = (Lines::default(), Vec::new());
        let endless = vec![b'x'; MAX_LINE_BYTES];
        for part in [&b"a\nb"[..], b"c\n", &endless, &endless, b"x\nd", b"\n"] {
            lines.feed(part, |line| seen.push(line.to_vec()));
            assert!(lines.partial.len() <= MAX_LINE_BYTES);
        }
        assert_eq!((seen.concat(), lines.skipped), (b"a\nbc\nd\n".to_vec(), 1));
    }
}
