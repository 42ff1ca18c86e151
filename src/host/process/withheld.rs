//! Keeps the secrets that only Ralph needs out of the environment of every program that it starts.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::sync::{Mutex, PoisonError};

pub const FORGE_TOKENS: &[&str] =
    &["GITHUB_TOKEN", "GH_TOKEN", "GH_ENTERPRISE_TOKEN", "GITHUB_ENTERPRISE_TOKEN", "GITEA_TOKEN"];
pub const TEMPORAL_KEY: &str = "TEMPORAL_API_KEY";
/// A shorter value would be found by chance in other variables.
const MIN_BYTES: usize = 12;

static NAMES: Mutex<BTreeSet<OsString>> = Mutex::new(BTreeSet::new());

/// From now on, no child gets these variables, nor any other that holds one of their values.
pub fn add(variables: &[&str]) {
    let secrets: Vec<_> = variables.iter().filter_map(|name| std::env::var(name).ok()).collect();
    let holds_one = |value: &OsString| {
        let mut long =
            secrets.iter().map(|secret| secret.trim()).filter(|it| it.len() >= MIN_BYTES);
        long.any(|secret| value.to_string_lossy().contains(secret))
    };
    let copies = std::env::vars_os().filter(|(_, value)| holds_one(value)).map(|(name, _)| name);
    NAMES
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .extend(variables.iter().map(OsString::from).chain(copies));
}

pub fn names() -> BTreeSet<OsString> {
    NAMES.lock().unwrap_or_else(PoisonError::into_inner).clone()
}
