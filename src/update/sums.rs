//! Lists in the form that `sha256sum` writes: a release's checksums, and an install's receipt.

use std::fs::File;
use std::io;
use std::path::Path;

use sha2::{Digest, Sha256};

/// Returns each file's name and checksum. Lines in any other form are skipped.
pub fn listed(list: &str) -> impl Iterator<Item = (&str, &str)> {
    list.trim_start_matches('\u{feff}').lines().filter_map(|line| {
        let (sum, name) = line.trim().split_once(' ')?;
        let name = name.trim_start_matches([' ', '*']).trim_start_matches("./");
        (sum.len() == 64 && sum.bytes().all(|byte| byte.is_ascii_hexdigit())).then_some((name, sum))
    })
}

pub fn matches(path: &Path, sum: &str) -> io::Result<bool> {
    let mut hash = Sha256::new();
    io::copy(&mut File::open(path)?, &mut hash)?;
    Ok(format!("{:x}", hash.finalize()).eq_ignore_ascii_case(sum))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_the_text_and_binary_forms_and_nothing_else() {
        let sum = "ab".repeat(32);
        let list = format!("\u{feff}{sum}  a b.zip\r\n{sum} *./c\n<html>\n{}  short\n", &sum[1..]);
        assert_eq!(listed(&list).collect::<Vec<_>>(), [("a b.zip", &*sum), ("c", &*sum)]);
    }
}
