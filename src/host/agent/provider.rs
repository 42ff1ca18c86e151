//! What the agents have in common in how they find their provider.

use std::path::{Path, PathBuf};

use crate::host::files;
use crate::host::process::sandbox::Provider;
use crate::model::text::{self, pattern};

/// The folder that the variable names, or else the usual one in the user's home.
pub fn folder(variable: &str, usual: &str) -> PathBuf {
    let named = std::env::var_os(variable).filter(|value| !value.is_empty()).map(PathBuf::from);
    named.unwrap_or_else(|| std::env::home_dir().unwrap_or_default().join(usual))
}

/// `names` have spaces between them, here and below.
pub fn paths_in(folder: &Path, names: &str) -> Vec<PathBuf> {
    names.split_whitespace().map(|name| folder.join(name)).collect()
}

impl Provider {
    pub(super) fn add(&mut self, hosts: &str, keys: &str, url_variables: &str) {
        self.hosts.extend(hosts.split_whitespace().map(str::to_owned));
        self.variables.extend(keys.split_whitespace().map(str::to_owned));
        self.urls
            .extend(url_variables.split_whitespace().filter_map(|name| std::env::var(name).ok()));
    }

    /// Adds the addresses and the variables that the user's own settings for the agent name.
    pub(super) fn add_from_settings(&mut self, settings: &str) {
        let urls = pattern!(r#"(?i)base_?url["']?[ \t]*[:=][ \t]*["'](https?://[^"']+)"#)
            .captures_iter(settings);
        self.urls.extend(urls.map(|found| found[1].to_owned()));
        let keys =
            pattern!(r#"(?:env_key[ \t]*=[ \t]*["']|"apiKey"[ \t]*:[ \t]*"\{env:)([A-Za-z0-9_]+)"#)
                .captures_iter(settings);
        self.variables.extend(keys.map(|found| found[1].to_owned()));
    }

    pub(super) fn add_from_file(&mut self, file: &Path) {
        if let Ok(Some(bytes)) = files::read_up_to(file, 1) {
            self.add_from_settings(&text::decode(&bytes));
        }
    }
}
