//! Keeps the tokens for a forge out of the environment of every program that Ralph starts.

use std::ffi::OsString;
use std::sync::OnceLock;

const VARIABLES: [&str; 5] =
    ["GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN"];
/// A shorter value would be found by chance in other variables.
const MIN_BYTES: usize = 12;

static WITHHELD: OnceLock<Vec<OsString>> = OnceLock::new();

/// From now on, no child gets these variables, nor any other that holds one of their values.
pub fn withhold() {
    WITHHELD.get_or_init(|| {
        let tokens: Vec<_> = VARIABLES.iter().filter_map(|name| std::env::var(name).ok()).collect();
        let holds_one = |value: &OsString| {
            let mut long =
                tokens.iter().map(|token| token.trim()).filter(|it| it.len() >= MIN_BYTES);
            long.any(|token| value.to_string_lossy().contains(token))
        };
        let copies =
            std::env::vars_os().filter(|(_, value)| holds_one(value)).map(|(name, _)| name);
        VARIABLES.into_iter().map(OsString::from).chain(copies).collect()
    });
}

pub fn withheld() -> &'static [OsString] {
    WITHHELD.get().map_or(&[], Vec::as_slice)
}
