//! A release is a folder, on the web or on disk, with one archive a system and their `SHA256SUMS`.

use std::cmp::Ordering;
use std::env::consts::{ARCH, OS};
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use self_update::version::cmp_versions;
use self_update::{Download, Extract};

use super::UpdateError::{self, Refused};
use super::{VERSION, sums};
use crate::host::files::Context;
use crate::model::text;

const SUMS: &str = "SHA256SUMS";
const VARIABLE: &str = "RALPH_RELEASE_URL";
const ENDING: &str = if cfg!(windows) { "zip" } else { "tar.gz" };

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    Web(String),
    Folder(PathBuf),
}

impl Address {
    /// What the user gave, or else the variable, or else the variable as it stood in the build.
    pub fn in_force(given: Option<String>) -> Result<Self, UpdateError> {
        let built_in = option_env!("RALPH_RELEASE_URL").map(str::to_owned);
        let mut known = [given, std::env::var(VARIABLE).ok(), built_in].into_iter().flatten();
        let address = known.find(|address| !address.trim().is_empty()).ok_or_else(|| {
            Refused(format!(
                "this build of Ralph has no release address, so there is nowhere to look for an \
                 update. Give one, or a folder that holds a release, with --from or {VARIABLE}"
            ))
        })?;
        Self::parse(address.trim())
    }

    fn parse(address: &str) -> Result<Self, UpdateError> {
        let is_safe = text::pattern!(
            r"(?i)^(https://.|http://(localhost|127(\.\d+){3}|\[::1\])(:\d+)?(/|$))"
        );
        if !address.contains("://") {
            Ok(Self::Folder(address.into()))
        } else if is_safe.is_match(address) {
            Ok(Self::Web(address.trim_end_matches('/').to_owned()))
        } else {
            Err(Refused(format!(
                "{address} is not an https address, so anyone on the way could change both the \
                 release and its checksum. Use https, or download the release and give its folder"
            )))
        }
    }

    fn of(&self, name: &str) -> String {
        match self {
            Self::Web(base) => format!("{base}/{name}"),
            Self::Folder(folder) => folder.join(name).display().to_string(),
        }
    }

    fn fetch(&self, name: &str, most: Most, mut into: impl Write) -> Result<(), String> {
        match self {
            Self::Web(_) => Download::from_url(self.of(name))
                .timeout(most.time)
                .max_download_size(most.bytes)
                .download_to(into)
                .map_err(|error| error.to_string()),
            Self::Folder(folder) => File::open(folder.join(name))
                .and_then(|file| io::copy(&mut file.take(most.bytes), &mut into))
                .map(drop)
                .map_err(|error| error.to_string()),
        }
    }
}

struct Most {
    bytes: u64,
    time: Duration,
}

const LIST: Most = Most { bytes: 1 << 20, time: Duration::from_secs(30) };
const ARCHIVE: Most = Most { bytes: 1 << 30, time: Duration::from_secs(1800) };

#[derive(Debug)]
pub struct Release {
    pub version: String,
    address: Address,
    sum: String,
}

impl Release {
    /// The newest one for this system that has a checksum. No other is ever looked at.
    pub fn at(address: Address) -> Result<Self, UpdateError> {
        let (mut list, place) = (Vec::new(), address.of(SUMS));
        let fix = match address {
            Address::Web(_) => "Check the address and your connection",
            Address::Folder(_) => "Give the folder that holds both the archive and its SHA256SUMS",
        };
        address.fetch(SUMS, LIST, &mut list).map_err(|error| {
            Refused(format!("cannot read the release's checksums, {place}: {error}. {fix}"))
        })?;
        let list = String::from_utf8_lossy(&list);
        let (version, sum) = newest(&list).ok_or_else(|| {
            Refused(format!(
                "{place} has no checksum for {}.{ENDING}, and Ralph installs nothing unchecked. \
                 Check the address",
                stem("VERSION")
            ))
        })?;
        Ok(Self { version: version.to_owned(), sum: sum.to_owned(), address })
    }

    pub fn is_newer(&self) -> bool {
        cmp_versions(&self.version, VERSION).is_ok_and(Ordering::is_gt)
    }

    /// Downloads, checks and unpacks it. Gives the folder that holds its `bin` and `share`.
    pub fn unpack(&self, folder: &Path) -> Result<PathBuf, UpdateError> {
        let name = format!("{}.{ENDING}", stem(&self.version));
        let (archive, source) = (folder.join(&name), self.address.of(&name));
        let file = File::create(&archive).to("write", &archive)?;
        self.address.fetch(&name, ARCHIVE, file).map_err(|error| {
            Refused(format!("cannot download {source}: {error}. Try again later"))
        })?;
        if !sums::matches(&archive, &self.sum).to("read", &archive)? {
            return Err(Refused(format!(
                "{source} does not match its checksum: it is damaged, cut off or altered. Try \
                 again later"
            )));
        }
        Extract::from_source(&archive)
            .extract_into(folder)
            .map_err(|error| Refused(format!("cannot unpack {source}: {error}")))?;
        Ok(folder.join(stem(&self.version)))
    }
}

fn stem(version: &str) -> String {
    format!("ralph-{version}-{}-{ARCH}", OS.replace("macos", "darwin"))
}

fn newest(list: &str) -> Option<(&str, &str)> {
    let pattern = format!("{}.{ENDING}", stem("*"));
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
            .map(|version| format!("{sum}  {}.{ENDING}\n", stem(version)));
        let list = format!("{}{sum}  ralph-2.0.0-plan9-{ARCH}.{ENDING}\n", ours.concat());
        assert_eq!(newest(&list), Some(("0.10.0", &*sum)));
    }

    #[test]
    fn plain_http_is_only_for_this_machine() {
        for safe in ["https://a.invalid/r/", "http://127.0.0.1:80", "http://localhost/r", "dist"] {
            assert!(Address::parse(safe).is_ok(), "{safe}");
        }
        for not in ["http://a.invalid", "http://localhost.a.invalid", "http://127.0.0.1@a.invalid"]
        {
            assert!(Address::parse(not).is_err(), "{not}");
        }
    }
}
