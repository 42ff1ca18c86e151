//! File names as git prints them, which need not be UTF-8, held in strings without loss.
//!
//! Each byte that is not part of a character becomes one character of a private-use block, and is
//! turned back into that byte when the name goes to git or to the file system.

use std::path::{Path, PathBuf};

use bstr::ByteSlice;

/// The first of the 256 characters that stand for bytes.
const ESCAPES: u32 = 0x10_FE00;

fn escape(byte: &u8) -> char {
    char::from_u32(ESCAPES + u32::from(*byte)).unwrap_or(char::REPLACEMENT_CHARACTER)
}

fn escaped_byte(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(ESCAPES)?).ok()
}

pub fn from_bytes(bytes: &[u8]) -> String {
    let mut name = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        for character in chunk.valid().chars() {
            if escaped_byte(character).is_some() {
                name.extend(character.encode_utf8(&mut [0; 4]).as_bytes().iter().map(escape));
            } else {
                name.push(character);
            }
        }
        name.extend(chunk.invalid().iter().map(escape));
    }
    name
}

pub fn to_bytes(name: &str) -> Vec<u8> {
    let mut bytes = Vec::with_capacity(name.len());
    for character in name.chars() {
        match escaped_byte(character) {
            Some(byte) => bytes.push(byte),
            None => bytes.extend(character.encode_utf8(&mut [0; 4]).as_bytes()),
        }
    }
    bytes
}

pub fn to_path(name: &str) -> PathBuf {
    to_bytes(name).to_path_lossy().into_owned()
}

/// The names as git reads them from standard input with `-z`.
pub fn nul_terminated(names: impl IntoIterator<Item = impl AsRef<str>>) -> Vec<u8> {
    let mut bytes = Vec::new();
    for name in names {
        bytes.extend(to_bytes(name.as_ref()));
        bytes.push(0);
    }
    bytes
}

/// Reads a file that [`nul_terminated`] names were written to. A missing file holds none.
pub fn read_list(file: &Path) -> Vec<String> {
    let list = from_bytes(&std::fs::read(file).unwrap_or_default());
    list.split_terminator('\0').map(str::to_owned).collect()
}

pub fn is_gitignore(name: &str) -> bool {
    name.rsplit('/').next() == Some(".gitignore")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_utf8_name_is_unchanged_and_one_that_looks_escaped_round_trips() {
        assert_eq!(from_bytes("src/读取 é.rs".as_bytes()), "src/读取 é.rs");
        let lookalike = from_bytes(b"caf\xe9");
        assert_eq!(to_bytes(&from_bytes(lookalike.as_bytes())), lookalike.as_bytes());
    }

    proptest::proptest! {
            #![proptest_config(crate::testing::seeded())]

            #[test]
    fn any_bytes_round_trip(bytes: Vec<u8>) {
                proptest::prop_assert_eq!(to_bytes(&from_bytes(&bytes)), bytes);
            }
        }
}
