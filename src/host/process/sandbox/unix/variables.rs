//! The variables that a program inside loses, and those that it gets.

use std::ffi::OsString;
use std::io;
use std::path::Path;

use crate::host::process::sandbox::Role;
use crate::model::settings::SandboxSettings;
use crate::model::text::pattern;

/// The sandbox has a proxy of its own, and the user's desktop is out of its reach.
const OF_THE_OUTSIDE: [&str; 9] = [
    "HTTP_PROXY",
    "HTTPS_PROXY",
    "ALL_PROXY",
    "NO_PROXY",
    "NPM_CONFIG_PROXY",
    "NPM_CONFIG_HTTPS_PROXY",
    "DISPLAY",
    "DBUS_SESSION_BUS_ADDRESS",
    "RALPH_HOOK",
];
/// Each tool's variable, and its folder in the sandbox's own cache.
const CACHES: [(&str, &str); 16] = [
    ("XDG_CACHE_HOME", "xdg"),
    ("CARGO_HOME", "cargo"),
    ("npm_config_cache", "npm"),
    ("COREPACK_HOME", "corepack"),
    ("YARN_CACHE_FOLDER", "yarn"),
    ("YARN_GLOBAL_FOLDER", "yarn-berry"),
    ("BUN_INSTALL_CACHE_DIR", "bun"),
    ("DENO_DIR", "deno"),
    ("PIP_CACHE_DIR", "pip"),
    ("UV_CACHE_DIR", "uv"),
    ("GOPATH", "go"),
    ("GOMODCACHE", "go/pkg/mod"),
    ("GOCACHE", "go-build"),
    ("GRADLE_USER_HOME", "gradle"),
    ("NUGET_PACKAGES", "nuget"),
    ("DOTNET_CLI_HOME", "dotnet"),
];
/// The user's keys are outside, and git must not tidy a repository of which it sees only a part.
const GIT_SETTINGS: &str = "'commit.gpgsign=false' 'tag.gpgsign=false' 'gc.auto=0' 'maintenance.auto=false' 'core.fsmonitor=false'";

/// The names of the variables of Ralph's own environment that the program may not see.
pub fn withheld(settings: &SandboxSettings, role: &Role) -> Vec<OsString> {
    let is_allowed = |name: &String| {
        let for_the_agent = match role {
            Role::Agent(provider) => {
                provider.variables.contains(name) || settings.agent_variables.contains(name)
            }
            _ => false,
        };
        for_the_agent || settings.variables.contains(name)
    };
    let is_withheld = |(name, value): &(OsString, OsString)| {
        let name = name.to_string_lossy().into_owned();
        let upper = name.to_uppercase();
        OF_THE_OUTSIDE.contains(&&*upper)
            || upper == "NPM_CONFIG_CACHE"
            || (is_secret(&upper, &value.to_string_lossy()) && !is_allowed(&name))
    };
    std::env::vars_os().filter(is_withheld).map(|(name, _)| name).collect()
}

fn is_secret(name: &str, value: &str) -> bool {
    // Git refuses to run if one of its numbered settings is missing.
    if name.starts_with("GIT_CONFIG_KEY_") {
        return false;
    }
    let has_secret_word =
        ["TOKEN", "SECRET", "KEY", "PASSW", "PASSPHRASE", "CREDENTIAL", "COOKIE", "WEBHOOK"]
            .iter()
            .any(|word| name.contains(word));
    let has_secret_part =
        name.split('_').any(|part| ["AUTH", "PASS", "PAT", "DSN", "JWT"].contains(&part));
    let is_a_limit = name.ends_with("_TOKENS") && value.parse::<u32>().is_ok();
    let has_login = value.contains('@') && pattern!(r"://[^/@ ]*:[^/@ ]+@").is_match(value);
    ((has_secret_word || has_secret_part || name.ends_with("_PWD")) && !is_a_limit) || has_login
}

/// `cache` is the sandbox's cache as the program sees it, and `temporary` its temporary folder.
pub fn added(cache: &Path, temporary: &Path, home: &Path) -> Vec<(&'static str, OsString)> {
    let mut variables: Vec<_> =
        CACHES.iter().map(|(name, folder)| (*name, cache.join(folder).into())).collect();
    variables
        .extend(["TMPDIR", "TMP", "TEMP", "XDG_RUNTIME_DIR"].map(|name| (name, temporary.into())));
    let inherited = |name| std::env::var(name).unwrap_or_default();
    let git_settings = format!("{} {GIT_SETTINGS}", inherited("GIT_CONFIG_PARAMETERS"));
    variables.push(("GIT_CONFIG_PARAMETERS", git_settings.trim().into()));
    let maven =
        format!("{} -Dmaven.repo.local={}", inherited("MAVEN_OPTS"), cache.join("maven").display());
    variables.push(("MAVEN_OPTS", maven.trim().into()));
    if Path::new(&inherited("CARGO_TARGET_DIR")).is_absolute() {
        variables.push(("CARGO_TARGET_DIR", cache.join("cargo-target").into()));
    }
    // These browsers are a toolchain, although they are kept in the user's cache.
    let browsers = home.join(".cache/ms-playwright");
    if inherited("PLAYWRIGHT_BROWSERS_PATH").is_empty() && browsers.exists() {
        variables.push(("PLAYWRIGHT_BROWSERS_PATH", browsers.into()));
    }
    variables
}

/// Has the sandbox's Cargo use the user's settings, such as a mirror. `cache` is its real path.
pub fn link_cargo_settings(cache: &Path, home: &Path) -> io::Result<()> {
    let users =
        std::env::var_os("CARGO_HOME").map_or(home.join(".cargo"), Into::into).join("config.toml");
    let (folder, link) = (cache.join("cargo"), cache.join("cargo/config.toml"));
    // A program inside may have put a link in the folder's place.
    if !users.exists() || folder.is_symlink() || link.symlink_metadata().is_ok() {
        return Ok(());
    }
    std::fs::create_dir_all(folder)?;
    std::os::unix::fs::symlink(users, link)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_secret_is_known_by_its_name_or_by_a_login_in_its_value() {
        for name in [
            "GH_TOKEN",
            "AWS_SECRET_ACCESS_KEY",
            "PGPASSWORD",
            "SSH_AUTH_SOCK",
            "DB_PASS",
            "MYSQL_PWD",
        ] {
            assert!(is_secret(name, "x"), "{name}");
        }
        for name in
            ["PATH", "PWD", "GIT_AUTHOR_NAME", "GIT_CONFIG_KEY_0", "MAX_THINKING_TOKENS", "COMPASS"]
        {
            assert!(!is_secret(name, "1000"), "{name}");
        }
        assert!(
            is_secret("DATABASE_URL", "postgres://me:pw@db/app")
                && !is_secret("DATABASE_URL", "postgres://me@db/app")
        );
    }
}
