//! Turning bytes into text, and text into something that is safe and short enough to show.

mod decode;
mod excerpt;
mod json;
mod lines;
mod paths;
mod phrase;
mod secrets;
pub mod templates;
mod words;

pub use decode::{decode, decode_exactly, decode_file, encode_like, reject_nul, save_like, splice};
pub use excerpt::{HeadAndTail, as_typed, cut, cut_middle, one_line, printable};
pub use json::{parse_json, unquoted};
pub use lines::Lines;
pub use paths::path_matcher;
pub use phrase::{capitalised, count, countdown, duration, list, quote_argument, suggest};
pub use secrets::{MaskedStream, Secrets};
pub use words::{slug, split_command, split_list, words};

/// A regular expression, compiled on first use.
macro_rules! pattern {
    ($source:expr) => {{
        static PATTERN: std::sync::LazyLock<regex::Regex> = std::sync::LazyLock::new(|| {
            regex::Regex::new($source).expect("patterns are fixed, and the tests use each")
        });
        &*PATTERN
    }};
}
pub(crate) use pattern;
