//! A release is a folder, on the web or on disk, with an archive for each system and `SHA256SUMS`.

use std::cmp::Ordering;
use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use self_update::Extract;
use self_update::version::cmp_versions;

use super::{VERSION, sums};
use crate::host::files::Context;
use crate::host::http;
use crate::model::problem::Problem;
use crate::model::text;

const SUMS: &str = "SHA256SUMS";
const VARIABLE: &str = "RALPH_RELEASE_URL";
const EXTENSION: &str = if cfg!(windows) { "zip" } else { "tar.gz" };

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Web(String),
    Folder(PathBuf),
}

impl Address {
    /// Uses `given`, or else the environment variable, or else its value when Ralph was built.
    pub fn resolve(given: Option<String>) -> Result<Self, Problem> {
        let built_in = option_env!("RALPH_RELEASE_URL").map(str::to_owned);
        let mut known = [given, std::env::var(VARIABLE).ok(), built_in].into_iter().flatten();
        let address = known.find(|address| !address.trim().is_empty()).ok_or_else(|| {
            Problem::setup(
                "this build of Ralph has no release address, so there is nowhere to look for an \
                 update",
                format!("Give one, or a folder that holds a release, with --from or {VARIABLE}"),
            )
        })?;
        Self::parse(address.trim())
    }

    fn parse(address: &str) -> Result<Self, Problem> {
        let is_safe = text::pattern!(
            r"(?i)^(https://.|http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$))"
        );
        if !address.contains("://") {
            Ok(Self::Folder(address.into()))
        } else if is_safe.is_match(address) {
            Ok(Self::Web(address.trim_end_matches('/').to_owned()))
        } else {
            let cause = format!(
                "{address} is not an https address, so anyone on the way could change both the \
                 release and its checksum"
            );
            Err(Problem::setup(cause, "Use https, or download the release and give its folder"))
        }
    }

    fn locate(&self, name: &str) -> String {
        match self {
            Self::Web(base) => format!("{base}/{name}"),
            Self::Folder(folder) => folder.join(name).display().to_string(),
        }
    }

    fn fetch(&self, name: &str, limits: Limits, mut into: impl Write) -> Result<(), String> {
        match self {
            Self::Web(_) => {
                let client = http::client().map_err(|problem| problem.cause)?;
                let agent = client.timeout_global(Some(limits.time)).build().new_agent();
                let reply = agent.get(self.locate(name)).call().map_err(|it| it.to_string())?;
                let mut body = reply.into_body().into_with_config().limit(limits.bytes).reader();
                io::copy(&mut body, &mut into).map(drop).map_err(|error| error.to_string())
            }
            Self::Folder(folder) => File::open(folder.join(name))
                .and_then(|file| io::copy(&mut file.take(limits.bytes), &mut into))
                .map(drop)
                .map_err(|error| error.to_string()),
        }
    }
}

struct Limits {
    bytes: u64,
    time: Duration,
}

const LIST_LIMITS: Limits = Limits { bytes: 1 << 20, time: Duration::from_secs(30) };
const ARCHIVE_LIMITS: Limits = Limits { bytes: 1 << 30, time: Duration::from_secs(1800) };

#[derive(Debug)]
pub struct Release {
    pub version: String,
    address: Address,
    sum: String,
}

impl Release {
    /// Finds the newest release for this system. A release with no checksum is never considered.
    pub fn latest(address: Address) -> Result<Self, Problem> {
        let (mut list, location) = (Vec::new(), address.locate(SUMS));
        let fix = match address {
            Address::Web(_) => "Check the address and your connection",
            Address::Folder(_) => "Give the folder that holds both the archive and its SHA256SUMS",
        };
        address.fetch(SUMS, LIST_LIMITS, &mut list).map_err(|error| {
            Problem::setup(format!("cannot read the release's checksums, {location}: {error}"), fix)
        })?;
        let list = String::from_utf8_lossy(&list);
        let (version, sum) = newest(&list).ok_or_else(|| {
            let missing = format!("{location} has no checksum for {}.{EXTENSION}", stem("VERSION"));
            Problem::setup(missing + ", and Ralph installs nothing unchecked", "Check the address")
        })?;
        Ok(Self { version: version.to_owned(), sum: sum.to_owned(), address })
    }

    pub fn is_newer(&self) -> bool {
        cmp_versions(&self.version, VERSION).is_ok_and(Ordering::is_gt)
    }

    /// Downloads, checks and unpacks the release. Returns the folder that holds `bin` and `share`.
    pub fn unpack(&self, folder: &Path) -> Result<PathBuf, Problem> {
        let name = format!("{}.{EXTENSION}", stem(&self.version));
        let (archive, source) = (folder.join(&name), self.address.locate(&name));
        let file = File::create(&archive).to("write", &archive)?;
        self.address.fetch(&name, ARCHIVE_LIMITS, file).map_err(|error| {
            Problem::setup(format!("cannot download {source}: {error}"), "Try again later")
        })?;
        if !sums::matches(&archive, &self.sum).to("read", &archive)? {
            let cause =
                format!("{source} does not match its checksum: it is damaged, cut off or altered");
            return Err(Problem::setup(cause, "Try again later"));
        }
        Extract::from_source(&archive)
            .extract_into(folder)
            .map_err(|error| Problem::system(&format!("unpack {source}"), error))?;
        Ok(folder.join(stem(&self.version)))
    }
}

fn stem(version: &str) -> String {
    format!("ralph-{version}-{}-{ARCH}", OS.replace("macos", "darwin"))
}

fn newest(list: &str) -> Option<(&str, &str)> {
    let pattern = format!("{}.{EXTENSION}", stem("*"));
    let (before, after) = pattern.split_once('*')?;
    sums::listed(list)
        .filter_map(|(name, sum)| Some((name.strip_prefix(before)?.strip_suffix(after)?, sum)))
        .filter(|(version, _)| cmp_versions(version, version).is_ok())
        .max_by(|a, b| cmp_versions(a.0, b.0).unwrap_or(Ordering::Equal))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_newest_version_for_this_system_is_chosen_by_number() {
        let sum = "0".repeat(64);
        let ours = ["0.9.0", "0.10.0", "0.10.0-rc.1", "../9.0.0"]
            .map(|version| format!("{sum}  {}.{EXTENSION}\n", stem(version)));
        let list = format!("{}{sum}  ralph-2.0.0-plan9-{ARCH}.{EXTENSION}\n", ours.concat());
        assert_eq!(newest(&list), Some(("0.10.0", &*sum)));
    }

    #[test]
    fn plain_http_is_only_for_this_machine() {
        for safe in ["https://a.invalid/r/", "http://127.0.0.1:80", "http://localhost/r", "dist"] {
            assert!(Address::parse(safe).is_ok(), "{safe}");
        }
        for unsafe_address in
            ["http://a.invalid", "http://localhost.a.invalid", "http://127.0.0.1@a.invalid"]
        {
            assert!(Address::parse(unsafe_address).is_err(), "{unsafe_address}");
        }
    }
}
