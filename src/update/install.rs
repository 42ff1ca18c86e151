//! The copy of Ralph that is running: where its files are, and whose they are to replace.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::UpdateError::{self, Refused};
use super::{COMMANDS, file_name, sums};
use crate::host::files::{self, Context};

/// Lists the files of an archive with their checksums. The install scripts go by it too.
const RECEIPT: &str = "share/ralph/files.sha256";
/// Our packages name their manager in this file.
const MANAGER: &str = "share/ralph/managed-by";
const STAGING: &str = ".ralph-update-";
/// Each of our commands holds this text, and no other tool's `ralph` does.
const SIGNATURE: &str = env!("CARGO_PKG_DESCRIPTION");

/// Managers that others may package Ralph for, by a part of the path that they install to.
const MANAGED_PATHS: [(&str, &str); 6] = [
    ("/cellar/", "Homebrew: run `brew upgrade ralph`"),
    ("/nix/store/", "Nix: update it there"),
    ("/scoop/apps/", "Scoop: run `scoop update ralph`"),
    ("/winget/packages/", "WinGet: run `winget upgrade ralph`"),
    ("/chocolatey/lib/", "Chocolatey: run `choco upgrade ralph`"),
    ("/snap/ralph/", "Snap: run `snap refresh ralph`"),
];

pub struct Install {
    pub commands: PathBuf,
    prefix: PathBuf,
}

impl Install {
    pub fn running() -> Result<Self, UpdateError> {
        let program = std::env::current_exe().and_then(dunce::canonicalize);
        let program = program.to("find", Path::new("the running program"))?;
        let commands = program.parent().unwrap_or(&program).to_owned();
        Ok(Self { prefix: commands.parent().unwrap_or(&commands).to_owned(), commands })
    }

    /// Who installed it, if not we, and how to update it there.
    pub fn manager(&self) -> Option<String> {
        let named = self.read(MANAGER).map(|text| text.trim().to_owned());
        let path = self.commands.to_string_lossy().replace('\\', "/").to_lowercase();
        let by_path = MANAGED_PATHS.iter().find(|(part, _)| path.contains(part));
        let by_cargo = self.read(".crates.toml").is_some_and(|list| list.contains("\"ralph "));
        let other = match by_path {
            Some((_, manager)) => Some(*manager),
            None if by_cargo => Some("Cargo: run `cargo install` again, as you did then"),
            None if self.commands.join(".fingerprint").exists() => {
                Some("Cargo, in its build folder: pull the source and build it again")
            }
            None => (path == "/usr/bin").then_some("the system's package manager: update it there"),
        };
        named.or(other.map(str::to_owned))
    }

    /// Two updates at once could leave commands of both.
    pub fn lock(&self) -> Result<File, UpdateError> {
        let path = self.commands.join(format!("{STAGING}lock"));
        let lock = File::create(&path).to("write in", &self.commands)?;
        lock.try_lock()
            .map_err(|_| Refused("another update is under way. Let it finish".to_owned()))?;
        Ok(lock)
    }

    /// A folder beside the commands, since only a move within one disk takes a single step.
    pub fn staging(&self) -> Result<TempDir, UpdateError> {
        // Windows moves a running program but will not delete it, so the last update left one.
        for old in files::entries(&self.commands) {
            if files::name_of(&old).starts_with(STAGING) {
                let _ = fs::remove_dir_all(old);
            }
        }
        let folder = tempfile::Builder::new().prefix(STAGING).tempdir_in(&self.commands);
        Ok(folder.to("write in", &self.commands)?)
    }

    /// Each new file, and its place.
    pub fn moves_from(&self, release: &Path) -> Result<Vec<(PathBuf, PathBuf)>, UpdateError> {
        let mut moves = Vec::new();
        for name in COMMANDS.map(file_name) {
            let (new, place) = (release.join("bin").join(&name), self.commands.join(&name));
            if !new.is_file() {
                return Err(Refused(format!("the release lacks {name}. Wait for a whole one")));
            }
            if place.exists() && !is_our_command(&place)? {
                return Err(Refused(format!(
                    "{} is another tool's. Move it away, or install Ralph in another folder",
                    place.display()
                )));
            }
            moves.push((new, place));
        }
        let shared = self.shared_files_from(release).into_iter();
        moves.extend(shared.map(|name| (release.join(&name), self.prefix.join(&name))));
        Ok(moves)
    }

    /// Our files that the release no longer has.
    pub fn outgrown_by(&self, release: &Path) -> Vec<PathBuf> {
        let old = self.read(RECEIPT).filter(|_| release.join(RECEIPT).exists()).unwrap_or_default();
        sums::listed(&old)
            .filter(|(name, _)| is_shared(name) && !release.join(name).exists())
            .map(|(name, sum)| (self.prefix.join(name), sum))
            .filter_map(|(place, sum)| sums::matches(&place, sum).ok()?.then_some(place))
            .collect()
    }

    /// Man pages and the like, for an install that has them. A file that is not ours stays.
    fn shared_files_from(&self, release: &Path) -> Vec<String> {
        let (Some(old), Ok(new), true) = (
            self.read(RECEIPT),
            fs::read_to_string(release.join(RECEIPT)),
            self.commands.ends_with("bin"),
        ) else {
            return Vec::new();
        };
        let is_free = |name: &str| {
            let place = self.prefix.join(name);
            let is_ours =
                |(listed, sum)| listed == name && sums::matches(&place, sum).unwrap_or(false);
            !place.exists() || sums::listed(&old).any(is_ours)
        };
        sums::listed(&new)
            .map(|(name, _)| name)
            .filter(|name| is_shared(name) && is_free(name))
            .chain([RECEIPT])
            .map(str::to_owned)
            .collect()
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.prefix.join(name)).ok()
    }
}

fn is_shared(name: &str) -> bool {
    name.starts_with("share/") && !name.contains("..")
}

fn is_our_command(path: &Path) -> Result<bool, UpdateError> {
    let bytes = fs::read(path).to("read", path)?;
    Ok(memchr::memmem::find(&bytes, std::hint::black_box(SIGNATURE).as_bytes()).is_some())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_install_scripts_know_our_commands_by_the_same_text() {
        let scripts = [
            include_str!("../../installers/install.sh"),
            include_str!("../../installers/install.ps1"),
        ];
        assert!(scripts.iter().all(|script| script.contains(super::SIGNATURE)));
    }
}
