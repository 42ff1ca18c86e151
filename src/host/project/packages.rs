//! Finds the packages of a monorepo.

use std::path::Path;

use crate::host::files;
use crate::model::text::pattern;

/// Deep enough for `services/billing/api`.
const MAX_DEPTH: usize = 3;
const MAX_PACKAGES: usize = 50;
/// So that looking costs little in a project of any size.
const MAX_FOLDERS: usize = 200;
const MANIFESTS: [&str; 9] = [
    "package.json",
    "Cargo.toml",
    "go.mod",
    "pyproject.toml",
    "setup.py",
    "requirements.txt",
    "pom.xml",
    "build.gradle",
    "build.gradle.kts",
];

/// Returns the folders below `root` that have a manifest, other than those inside another such folder.
pub fn find(root: &Path) -> Vec<String> {
    let ignored = ignore::gitignore::Gitignore::new(root.join(".gitignore")).0;
    let (mut packages, mut level, mut looked_at) = (Vec::new(), vec![root.to_owned()], 0);
    for _ in 0..MAX_DEPTH {
        let entries = level.iter().filter_map(|folder| folder.read_dir().ok()).flatten().flatten();
        let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
        let mut folders: Vec<_> = folders.map(|entry| entry.path()).collect();
        folders.retain(|it| {
            may_be_a_package(&files::name_of(it)) && !ignored.matched(it, true).is_ignore()
        });
        folders.sort();
        folders.truncate(MAX_FOLDERS - looked_at);
        looked_at += folders.len();
        // A repository of its own is somebody else's code.
        folders.retain(|folder| !folder.join(".git").exists());
        let has_manifest = |folder: &Path| MANIFESTS.iter().any(|name| folder.join(name).is_file());
        let found = folders.extract_if(.., |folder| has_manifest(folder));
        packages
            .extend(found.filter_map(|it| Some(files::with_slashes(it.strip_prefix(root).ok()?))));
        level = folders;
    }
    packages.sort();
    packages.truncate(MAX_PACKAGES);
    packages
}

/// Spells a package's folder for `cd`.
pub fn in_shell(package: &str) -> String {
    let path = package.replace('/', std::path::MAIN_SEPARATOR_STR);
    if path.contains(' ') { format!("\"{path}\"") } else { path }
}

/// The name goes into a command, so one that a shell could take for more than text is passed over.
fn may_be_a_package(name: &str) -> bool {
    let is_not_the_projects = pattern!(
        r"(?i-u)^_*((examples?|samples?|demos?)([-_][ -~]*)?|(test[-_]?)?fixtures?|test[-_]?data|tests?|specs?|templates?|vendor|vendored|third[-_]?party|externals?|deps|node_modules|venv|site-packages|target|build|dist|docs?|logs|bench|benches|benchmarks?|fuzz)_*$"
    );
    name.chars().all(|it| it.is_alphanumeric() || "-_.@ ".contains(it))
        && !name.starts_with(['.', '-'])
        && !is_not_the_projects.is_match(name)
}
