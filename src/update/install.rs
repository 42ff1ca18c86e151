//! The installation of Ralph that is running: where its files are, and which may be replaced.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use tempfile::TempDir;

use super::{COMMANDS, file_name, sums};
use crate::host::files::{self, Context};
use crate::model::problem::Problem;

/// Lists the files of an archive with their checksums. The install scripts read it too.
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
    pub fn running() -> Result<Self, Problem> {
        let program = std::env::current_exe().and_then(dunce::canonicalize);
        let program = program.to("find", Path::new("the running program"))?;
        let commands = program.parent().unwrap_or(&program).to_owned();
        Ok(Self { prefix: commands.parent().unwrap_or(&commands).to_owned(), commands })
    }

    /// Returns the package manager that installed Ralph, if any, and how to update Ralph with it.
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

    /// Takes the update lock. Two updates at once could leave a mix of both releases.
    pub fn lock(&self) -> Result<File, Problem> {
        let path = self.commands.join(format!("{STAGING}lock"));
        let lock = File::create(&path).to("write in", &self.commands)?;
        lock.try_lock()
            .map_err(|_| Problem::setup("another update is under way", "Let it finish"))?;
        Ok(lock)
    }

    /// Makes a temporary folder next to the commands, since a move is atomic only within one disk.
    pub fn staging(&self) -> Result<TempDir, Problem> {
        // Windows can move a running program but not delete it, so old staging folders may remain.
        for old in files::entries(&self.commands) {
            if files::name_of(&old).starts_with(STAGING) {
                let _ = fs::remove_dir_all(old);
            }
        }
        let folder = tempfile::Builder::new().prefix(STAGING).tempdir_in(&self.commands);
        Ok(folder.to("write in", &self.commands)?)
    }

    /// Returns each file of the release that is to be installed, with its destination.
    pub fn moves_from(&self, release: &Path) -> Result<Vec<(PathBuf, PathBuf)>, Problem> {
        let mut moves = Vec::new();
        for name in COMMANDS.map(file_name) {
            let (new, target) = (release.join("bin").join(&name), self.commands.join(&name));
            if !new.is_file() {
                let cause = format!("the release lacks {name}");
                return Err(Problem::setup(cause, "Wait for a whole one"));
            }
            if target.exists() && !is_our_command(&target)? {
                let hint = "Move it away, or install Ralph in another folder";
                return Err(Problem::setup(
                    format!("{} is another tool's", target.display()),
                    hint,
                ));
            }
            moves.push((new, target));
        }
        let shared = self.shared_files_from(release).into_iter();
        moves.extend(shared.map(|name| (release.join(&name), self.prefix.join(&name))));
        Ok(moves)
    }

    /// Returns the installed files that the user has not changed and the release no longer has.
    pub fn obsolete_files(&self, release: &Path) -> Vec<PathBuf> {
        if !release.join(RECEIPT).exists() {
            return Vec::new();
        }
        let old = self.read(RECEIPT).unwrap_or_default();
        sums::listed(&old)
            .filter(|(name, _)| is_shared(name) && !release.join(name).exists())
            .map(|(name, sum)| (self.prefix.join(name), sum))
            .filter_map(|(target, sum)| sums::matches(&target, sum).ok()?.then_some(target))
            .collect()
    }

    /// Returns the man pages and other shared files to install, if this installation has any. A
    /// file that Ralph did not install, or that the user has changed, is not replaced.
    fn shared_files_from(&self, release: &Path) -> Vec<String> {
        let new = fs::read_to_string(release.join(RECEIPT));
        let (Some(old), Ok(new)) = (self.read(RECEIPT), new) else { return Vec::new() };
        if !self.commands.ends_with("bin") {
            return Vec::new();
        }
        let may_replace = |name: &str| {
            let target = self.prefix.join(name);
            let is_ours =
                |(listed, sum)| listed == name && sums::matches(&target, sum).unwrap_or(false);
            !target.exists() || sums::listed(&old).any(is_ours)
        };
        let names = sums::listed(&new).map(|(name, _)| name);
        let shared = names.filter(|name| is_shared(name) && may_replace(name));
        shared.chain([RECEIPT]).map(str::to_owned).collect()
    }

    fn read(&self, name: &str) -> Option<String> {
        fs::read_to_string(self.prefix.join(name)).ok()
    }
}

fn is_shared(name: &str) -> bool {
    name.starts_with("share/") && !name.contains("..")
}

fn is_our_command(path: &Path) -> Result<bool, Problem> {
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
