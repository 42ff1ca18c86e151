//! Where credentials usually are, and what Ralph does to keep them out of the sandbox.

use std::fs::File;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};

use crate::host::files;
use crate::model::text::pattern;
use crate::model::units::ContentId;

/// From the home folder. The agent that runs gets its own settings and login back.
const IN_HOME: &str = "\
    .ssh .gnupg .password-store .pki .netrc .authinfo .authinfo.gpg .git-credentials \
    .git-credential-cache .env .envrc .aws .azure .oci .kube .docker .terraform.d .terraformrc \
    .vault-token .s3cfg .boto .pulumi .fly .netlify .wrangler .railway .databrickscfg .1password \
    .pgpass .my.cnf .mylogin.cnf .pypirc .gem/credentials .cargo/credentials \
    .cargo/credentials.toml .m2/settings.xml .m2/settings-security.xml .gradle/gradle.properties \
    .composer/auth.json .nuget/NuGet .cache/huggingface/token .cache/huggingface/stored_tokens \
    .mozilla .thunderbird .librewolf .var/app snap .Xauthority .bash_history .zsh_history \
    .python_history .node_repl_history .psql_history .mysql_history .ralph .claude .claude.json \
    .claude.json.backup .codex .gemini .copilot .cursor .codeium .continue .qwen .aider.conf.yml \
    Library/Keychains Library/Cookies Library/Safari Library/Mail Library/Messages";
/// From the folder of settings, which is `~/.config` or `~/Library/Application Support`.
const IN_SETTINGS: [&str; 38] = [
    "gh",
    "glab-cli",
    "hub",
    "tea",
    "git/credentials",
    "gcloud",
    "doctl",
    "hcloud",
    "heroku",
    "rclone",
    "op",
    "sops",
    "containers/auth.json",
    "configstore",
    "netlify",
    ".wrangler",
    "stripe",
    "pypoetry/auth.toml",
    "composer/auth.json",
    "google-chrome",
    "Google/Chrome",
    "chromium",
    "BraveSoftware",
    "microsoft-edge",
    "vivaldi",
    "opera",
    "mozilla",
    "Firefox",
    "Slack",
    "Signal",
    "Code",
    "Cursor",
    "Claude",
    "claude",
    "github-copilot",
    "opencode",
    "amp",
    "goose",
];
/// From `~/.local/share` and `~/.local/state`.
const IN_DATA: [&str; 8] = [
    "keyrings",
    "kwalletd",
    "opencode",
    "amp",
    "ralph",
    "com.vercel.cli",
    "uv/credentials",
    "fish/fish_history",
];
/// Only root could read these anyway.
const IN_SYSTEM: [&str; 9] = [
    "/etc/shadow",
    "/etc/shadow-",
    "/etc/gshadow",
    "/etc/gshadow-",
    "/etc/ssl/private",
    "/etc/letsencrypt",
    "/etc/ssh/ssh_host_rsa_key",
    "/etc/ssh/ssh_host_ecdsa_key",
    "/etc/ssh/ssh_host_ed25519_key",
];
/// Variables that name a place for credentials other than the usual one.
const NAMED_BY: [&str; 11] = [
    "GNUPGHOME",
    "GH_CONFIG_DIR",
    "KUBECONFIG",
    "DOCKER_CONFIG",
    "CLOUDSDK_CONFIG",
    "AZURE_CONFIG_DIR",
    "AWS_SHARED_CREDENTIALS_FILE",
    "GOOGLE_APPLICATION_CREDENTIALS",
    "NETRC",
    "CLAUDE_CONFIG_DIR",
    "CODEX_HOME",
];
/// From the home folder: settings that tools need, and that may hold a token among the rest.
pub const MIXED: [&str; 8] = [
    ".gitconfig",
    ".config/git/config",
    ".npmrc",
    ".yarnrc",
    ".yarnrc.yml",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".cargo/config.toml",
];

pub fn usual_places(home: &Path) -> Vec<PathBuf> {
    let named =
        |variable| std::env::var_os(variable).map(PathBuf::from).filter(|path| path.is_absolute());
    let mut places: Vec<_> = IN_HOME.split_whitespace().map(|name| home.join(name)).collect();
    let settings = [".config", "Library/Application Support"].map(|name| home.join(name));
    for folder in settings.into_iter().chain(named("XDG_CONFIG_HOME")).filter(|it| it.exists()) {
        places.extend(IN_SETTINGS.map(|name| folder.join(name)));
    }
    let data = [".local/share", ".local/state"].map(|name| home.join(name));
    for folder in data.into_iter().chain(named("XDG_DATA_HOME")).filter(|it| it.exists()) {
        places.extend(IN_DATA.map(|name| folder.join(name)));
    }
    places.extend(
        named("CARGO_HOME")
            .iter()
            .flat_map(|it| ["credentials", "credentials.toml"].map(|name| it.join(name))),
    );
    places.extend(NAMED_BY.into_iter().filter_map(named).filter(|path| path != home));
    places.extend(IN_SYSTEM.map(PathBuf::from).into_iter().filter(|path| File::open(path).is_ok()));
    places
}

/// If a settings file holds a token, writes a copy without it into `folder` and returns its path.
pub fn without_tokens(file: &Path, folder: &Path) -> Option<PathBuf> {
    let text = String::from_utf8_lossy(&files::read_up_to(file, 1).ok()??).into_owned();
    let is_secret =
        pattern!(r#"(?i)^[^=\[]*(?:_auth|authident|token|password|extraheader)[a-z]*"?[=: \t]"#);
    let lines: String =
        text.split_inclusive('\n').filter(|line| !is_secret.is_match(line)).collect();
    let cleaned = pattern!(r"(https?://)[^/@ \n]+@").replace_all(&lines, "$1");
    if cleaned == text {
        return None;
    }
    let copy = folder.join(ContentId::of(cleaned.as_bytes()).0);
    // If the copy cannot be written, the program is not started, since it cannot be mounted.
    let _ = files::update(&copy, cleaned.as_bytes());
    Some(copy)
}

/// An ignored secret file of the project's. It is held open, so that Ralph finds it again if the
/// agent renames the folder around it.
#[derive(Debug)]
pub struct SecretFile {
    pub path: PathBuf,
    handle: Option<File>,
}

impl SecretFile {
    pub fn at(path: PathBuf) -> Self {
        Self { handle: path.is_file().then(|| File::open(&path).ok()).flatten(), path }
    }

    pub fn present_paths(&self) -> impl Iterator<Item = PathBuf> {
        let moved = self.handle.as_ref().and_then(|file| {
            std::fs::read_link(format!("/proc/self/fd/{}", file.as_raw_fd())).ok()
        });
        [self.path.clone()].into_iter().chain(moved).filter(|path| path.is_file())
    }
}

/// The paths of the Unix sockets that programs listen on. A read-only mount does not keep anyone
/// from connecting to one.
pub fn sockets() -> Vec<PathBuf> {
    let listing = std::fs::read("/proc/net/unix").unwrap_or_default();
    let listing = String::from_utf8_lossy(&listing);
    let mut paths: Vec<_> = listing
        .lines()
        .filter_map(|line| Some(PathBuf::from(&line[line.find(" /")? + 1..])))
        .collect();
    paths.sort();
    paths.dedup();
    paths
}
