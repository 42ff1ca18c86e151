//! Decides what one program may read and write. Each step overrides those before it.

use std::fs;
use std::io;
use std::path::{Path, PathBuf};

use super::access::{Access, AccessTable};
use super::watch::Watched;
use super::{Engine, Sandbox, credentials, lock, own_folder, path_folders, real_path};
use crate::host::files;
use crate::host::process::CommandSpec;
use crate::host::process::sandbox::{Layout, Provider, Role};
use crate::model::text::pattern;

/// They hold other programs' temporary files and sockets.
const SHARED_FOLDERS: [&str; 4] = ["/tmp", "/var/tmp", "/run", "/mnt/wslg"];
/// In the project and at the top of its repository: settings with which an agent or an editor would
/// later run a command.
const RUN_COMMANDS: [&str; 10] = [
    ".claude",
    ".mcp.json",
    ".codex",
    ".gemini",
    ".opencode",
    "opencode.json",
    "opencode.jsonc",
    ".cursor",
    ".vscode/tasks.json",
    ".vscode/settings.json",
];
/// In a git folder: what decides which commands git runs, or where it looks for that.
const GIT_SETTINGS: [&str; 6] =
    ["config", "config.worktree", "hooks", "info", "commondir", "gitdir"];
/// What a linked worktree reads of the repository's own git folder, and what it writes there.
const SHARED_READ: [&str; 8] =
    ["HEAD", "config", "hooks", "info", "packed-refs", "shallow", "worktrees", "modules"];
const SHARED_WRITE: [&str; 5] = ["objects", "refs", "logs", "lfs", "reftable"];

pub struct Policy<'a> {
    sandbox: &'a Sandbox,
    pub table: AccessTable,
    /// What no mount can protect, and is looked at again after the program.
    pub watched: Vec<Watched>,
    /// The project's folder in the lane that the program runs in.
    pub project: PathBuf,
    /// The top of that lane's checkout or worktree.
    top: PathBuf,
}

/// What may be written of the user's checkout. A repository may also be all of the home folder.
pub fn writable_part<'a>(layout: &'a Layout, home: &Path) -> &'a PathBuf {
    if home.starts_with(&layout.top) { &layout.project } else { &layout.top }
}

impl<'a> Policy<'a> {
    pub fn of(sandbox: &'a Sandbox, program: &CommandSpec) -> io::Result<Self> {
        let (layout, folder) = (&sandbox.layout, real_path(&program.cwd));
        let worktree = folder
            .ancestors()
            .filter(|it| it.starts_with(&layout.store) && it.ends_with("tree"))
            .last();
        let top = worktree.unwrap_or(&layout.top).to_owned();
        let project = top
            .join(layout.project.strip_prefix(&layout.top).unwrap_or("".as_ref()))
            .components()
            .collect();
        let mut policy =
            Self { sandbox, table: AccessTable::default(), watched: Vec::new(), project, top };
        policy.hide_shared_folders(program);
        policy.open_workspace(worktree.unwrap_or(writable_part(layout, &sandbox.home)));
        policy.hide_credentials();
        match &program.needs.role {
            Role::Snapshot => policy.forbid_writing(),
            Role::Checkout => policy.protect_git()?,
            Role::Check => policy.protect_settings()?,
            Role::Agent(provider) => {
                policy.protect_settings()?;
                policy.admit_agent(provider, program)?;
            }
        }

        policy.apply_settings();
        program.needs.reads.iter().for_each(|path| policy.table.show(path));
        program.needs.writes.iter().for_each(|path| policy.table.set(path, Access::Write));
        Ok(policy)
    }

    /// What the program needs stays visible, even if it is in one of those folders.
    fn hide_shared_folders(&mut self, program: &CommandSpec) {
        let Sandbox { layout, home, engine, .. } = self.sandbox;
        if matches!(engine, Engine::Srt(_)) {
            return;
        }
        SHARED_FOLDERS.iter().for_each(|folder| self.table.set(folder.as_ref(), Access::Private));
        let is_own_folder = |path: &PathBuf| path.is_absolute() && !home.starts_with(path);
        for folder in
            ["TMPDIR", "XDG_RUNTIME_DIR"].iter().filter_map(std::env::var_os).map(PathBuf::from)
        {
            if is_own_folder(&folder) {
                self.table.restrict(&folder, Access::Private);
            }
        }
        let toolchains = ["RUSTUP_HOME", "CARGO_HOME", "GOROOT", "JAVA_HOME"]
            .iter()
            .filter_map(std::env::var_os);
        let mut needed: Vec<_> = toolchains.map(PathBuf::from).collect();
        needed.extend([home.clone(), layout.top.clone(), "/run/current-system".into()]);
        // An agent's command may be an interpreter and a script.
        let scripts = program
            .args
            .iter()
            .map(PathBuf::from)
            .filter(|path| path.is_absolute() && path.is_file());
        if matches!(program.needs.role, Role::Agent(_)) {
            needed.extend(scripts);
        }
        for folder in path_folders() {
            let is_whole_shared_folder =
                |path: &Path| SHARED_FOLDERS.iter().any(|it| path == Path::new(it));
            let beside = folder
                .parent()
                .filter(|it| is_installation(&folder) && !is_whole_shared_folder(it));
            needed.extend(beside.map(Path::to_owned));
            if !is_whole_shared_folder(&folder) {
                needed.push(folder);
            }
        }
        needed.retain(|path| !self.table.is_shown(path));
        needed.iter().for_each(|path| self.table.show(path));
    }

    fn open_workspace(&mut self, writable: &Path) {
        let Sandbox { layout, home, .. } = self.sandbox;
        self.table.set(&layout.state, Access::Hidden);
        self.table.set(writable, Access::Write);
        self.table.pin(&self.project);
        self.table.restrict(home, Access::Read);
    }

    fn hide_credentials(&mut self) {
        let secret_files = lock(&self.sandbox.secret_files);
        let places = credentials::usual_places(&self.sandbox.home).into_iter();
        for path in places.chain(secret_files.iter().flat_map(|file| file.present_paths())) {
            if !self.top.starts_with(&path) || self.top.starts_with(&self.sandbox.layout.store) {
                self.table.restrict(&path, Access::Hidden);
            }
        }
        for path in credentials::sockets() {
            if self.table.is_shown(&path) && !path.starts_with("/dev") {
                self.table.restrict(&path, Access::Hidden);
            }
        }
        credentials::MIXED
            .iter()
            .for_each(|name| self.remove_tokens(&self.sandbox.home.join(name)));
        self.remove_tokens(&self.sandbox.layout.top.join(".git/config"));
    }

    fn remove_tokens(&mut self, file: &Path) {
        if let Some(copy) = credentials::without_tokens(
            file,
            &own_folder(&self.sandbox.layout.store).join("settings"),
        ) {
            self.table.set(file, Access::Replaced(copy));
        }
    }

    /// A snapshot changes nothing in the workspace, so nothing there need be protected or watched.
    fn forbid_writing(&mut self) {
        let (top, project) = (self.top.clone(), self.project.clone());
        [&top, &project].into_iter().for_each(|folder| self.table.restrict(folder, Access::Read));
        if let Some((own, shared)) = git_folders(&top) {
            [own, shared].iter().for_each(|folder| self.table.show(folder));
        }
    }

    fn protect_settings(&mut self) -> io::Result<()> {
        self.protect_git()?;
        let (layout, top, project) = (&self.sandbox.layout, self.top.clone(), self.project.clone());
        let in_both = RUN_COMMANDS.iter().flat_map(|name| [top.join(name), project.join(name)]);
        let own = layout.settings_files.iter().map(|name| project.join(name));
        // A hook in a folder such as `.husky/_` runs the scripts beside that folder.
        let of_git = layout
            .git_files
            .iter()
            .map(|path| top.join(path.parent().filter(|_| path.ends_with("_")).unwrap_or(path)));
        for path in in_both.chain(own).chain(of_git) {
            self.protect(&path);
        }
        // Ralph appends to its logs while the program runs.
        if top == layout.top {
            self.table.pin(&project.join("logs"));
        }
        let later_files = lock(&self.sandbox.later_files);
        let links = layout
            .ralphs_files
            .iter()
            .chain(&*later_files)
            .map(|name| Watched::link(&top, &project.join(name)));
        self.watched.extend(links);
        Ok(())
    }

    fn protect_git(&mut self) -> io::Result<()> {
        let (top, project) = (self.top.clone(), self.project.clone());
        // Git would take a new repository between the project and the top for the project's.
        project
            .ancestors()
            .take_while(|folder| *folder != top)
            .for_each(|folder| self.protect_repository(folder));
        let Some((own, shared)) = git_folders(&top) else {
            self.protect(&top.join(".git"));
            return Ok(());
        };
        if own != shared {
            self.share_repository(&shared)?;
        }
        self.table.set(&own, Access::Write);
        self.protect_repository(&top);
        self.protect_git_folder(&own);
        self.protect(&own.join("worktrees"));
        let listed = fs::read_to_string(top.join(".gitmodules")).unwrap_or_default();
        for found in pattern!(r"(?m)^[ \t]*path[ \t]*=[ \t]*(.+?)[ \t\r]*$").captures_iter(&listed)
        {
            if top.join(&found[1]).join(".git").exists() {
                self.protect_repository(&top.join(&found[1]));
            }
        }
        Ok(())
    }

    /// The program gets a git folder of its own making around the parts that worktrees share. So it
    /// can neither add a file to the real one, nor reach the user's index.
    fn share_repository(&mut self, shared: &Path) -> io::Result<()> {
        // Without this file, `git gc` would move the refs into one that is then thrown away.
        if !shared.join("reftable").exists() {
            files::create(&shared.join("packed-refs"), b"").map_err(io::Error::other)?;
        }
        self.table.set(shared, Access::Private);
        SHARED_READ.iter().for_each(|name| self.table.set(&shared.join(name), Access::Read));
        SHARED_WRITE.iter().for_each(|name| self.table.set(&shared.join(name), Access::Write));
        let layout = &self.sandbox.layout;
        layout
            .git_files
            .iter()
            .map(|path| layout.top.join(path))
            .for_each(|path| self.table.show(&path));
        self.remove_tokens(&shared.join("config"));
        Ok(())
    }

    /// `folder` has a `.git`, or must not get one.
    fn protect_repository(&mut self, folder: &Path) {
        let git = folder.join(".git");
        if git.is_dir() && !git.is_symlink() {
            self.table.pin(&git);
            self.protect_git_folder(&git);
        } else {
            self.protect(&git);
        }
    }

    /// Also protects the git folders of its submodules.
    fn protect_git_folder(&mut self, folder: &Path) {
        if self.watched.iter().any(|it| it.path == folder.join("commondir")) {
            return;
        }
        GIT_SETTINGS.iter().for_each(|name| self.protect(&folder.join(name)));
        self.watched.extend(Watched::git_settings(&folder.join("config")));
        let mut unvisited = vec![folder.join("modules")];
        while let Some(inner) = unvisited.pop() {
            if inner.is_symlink() || !inner.is_dir() {
                continue;
            }
            self.table.pin(&inner);
            if inner.join("HEAD").is_file() {
                self.protect_git_folder(&inner)
            } else {
                unvisited.extend(files::entries(&inner))
            }
        }
    }

    /// Keeps a file or a folder as it is, whether or not there is one.
    fn protect(&mut self, path: &Path) {
        if self.watched.iter().any(|it| it.path == path) {
            return;
        }
        let folder = path.parent().map(real_path).unwrap_or_default();
        if *self.table.at(&folder) == Access::Write {
            self.watched.push(Watched::entry(path));
        }
        if *self.table.at(&real_path(path)) == Access::Write {
            self.table.set(path, Access::Read);
            // Otherwise a folder around it could be renamed, and another put in its place.
            let folders = path
                .ancestors()
                .skip(1)
                .take_while(|it| path.exists() && it.starts_with(&self.top));
            folders.for_each(|folder| self.table.pin(folder));
        }
    }

    fn admit_agent(&mut self, provider: &Provider, program: &CommandSpec) -> io::Result<()> {
        for folder in &provider.folders {
            fs::create_dir_all(folder)?;
            self.table.set(folder, Access::Private);
        }
        provider.settings.iter().for_each(|path| self.table.set(path, Access::Read));
        provider.logins.iter().for_each(|path| self.table.set(path, Access::Write));
        // The program may be installed in one of its own folders.
        let real = real_path(&program.path);
        let package = real.ancestors().filter(|folder| folder.ends_with("node_modules")).last();
        for path in [package.unwrap_or(&real), &program.path] {
            if !self.table.is_shown(&real_path(path)) {
                self.table.show(path);
            }
        }
        Ok(())
    }

    fn apply_settings(&mut self) {
        let (sandbox @ Sandbox { settings, layout, .. }, project) =
            (self.sandbox, self.project.clone());
        let resolve = |name: &String, project: &Path| resolve(sandbox, name, project);
        for name in &settings.hide {
            [&project, &layout.project]
                .into_iter()
                .for_each(|it| self.table.restrict(&resolve(name, it), Access::Hidden));
        }
        for name in &settings.read {
            [&project, &layout.project]
                .into_iter()
                .for_each(|it| self.table.show(&resolve(name, it)));
        }
        for path in settings.write.iter().map(|name| resolve(name, &project)) {
            self.table.set(&path, Access::Write);
            self.watched.retain(|watched| !path.starts_with(&watched.path));
        }
    }
}

/// Returns the path that a name in the settings stands for, in the lane whose project is `project`.
pub fn resolve(sandbox: &Sandbox, name: &str, project: &Path) -> PathBuf {
    match name.strip_prefix('~') {
        Some(rest) if rest.is_empty() || rest.starts_with('/') => {
            sandbox.home.join(rest.trim_start_matches('/'))
        }
        _ if name.starts_with("..") => sandbox.layout.project.join(name),
        _ => project.join(name),
    }
}

/// Whether the folder's programs are likely to need the files beside it.
fn is_installation(folder: &Path) -> bool {
    let has = |name| folder.with_file_name(name).exists();
    folder.ends_with(".bin")
        || folder.ends_with("shims")
        || (folder.ends_with("bin") && (has("lib") || has("libexec")))
}

/// Returns a checkout's own git folder, and the one that it shares with other worktrees.
fn git_folders(top: &Path) -> Option<(PathBuf, PathBuf)> {
    let git = top.join(".git");
    if git.is_dir() {
        return Some((real_path(&git), real_path(&git)));
    }
    let read = |file: &Path| Some(fs::read_to_string(file).ok()?.trim_end().to_owned());
    let own = top.join(read(&git)?.strip_prefix("gitdir: ")?).canonicalize().ok()?;
    let shared =
        read(&own.join("commondir")).map_or(own.clone(), |path| real_path(&own.join(path)));
    Some((own, shared))
}
