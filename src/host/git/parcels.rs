//! A parcel is a commit that carries a message between machines: its tree holds the message's
//! files, and its parent the project's.

use super::{Git, GitError, Origin, Repository, names};

/// Commits to nothing but the parcel. The machine needs no git identity for that.
fn anonymous(repository: &Repository) -> Git {
    repository.top().with_settings(&["user.name=Ralph", "user.email=ralph@example.invalid"])
}

/// Returns a commit on no branch that holds what is staged.
pub fn commit_staged(repository: &Repository, parent: &str) -> Result<String, GitError> {
    anonymous(repository).loose_commit(Some(parent), "Work under way")
}

/// Points the local ref `name` at a parcel of these files and the commit `work`, and pushes it.
pub fn send(
    repository: &Repository,
    origin: &Origin,
    name: &str,
    work: &str,
    files: &[(&str, &[u8])],
) -> Result<(), GitError> {
    let (git, mut listing) = (anonymous(repository), String::new());
    for (file, bytes) in files {
        let id = git.feed(&["hash-object", "-w", "--no-filters", "--stdin"], bytes)?;
        listing += &format!("100644 blob {}\t{file}\n", names::from_bytes(&id).trim());
    }
    let tree = names::from_bytes(&git.feed(&["mktree"], listing.as_bytes())?);
    let parcel = git.run(&[
        "commit-tree",
        "--no-gpg-sign",
        "-m",
        "A message of Ralph's",
        "-p",
        work,
        tree.trim(),
    ])?;
    super::origin::set_ref(repository, name, &parcel)?;
    origin.push_refs(repository, &[format!("{parcel}:{name}")])
}

pub struct Parcel {
    id: String,
    /// The commit with the project's files.
    pub work: String,
}

impl Parcel {
    /// Returns `None` if `origin` has no such ref.
    pub fn fetch(
        repository: &Repository,
        origin: &Origin,
        name: &str,
    ) -> Result<Option<Self>, GitError> {
        let fetch = || origin.fetch_refs(repository, &[format!("+{name}*:{name}*")]);
        // A fetch fails while another thread is half-way through adding a worktree.
        fetch().or_else(|_| super::worktree::while_no_record_changes(fetch))?;
        Ok(Self::fetched(repository, name))
    }

    pub fn fetched(repository: &Repository, name: &str) -> Option<Self> {
        let id = |suffix| repository.git.id_of(&format!("{name}{suffix}"));
        Some(Self { id: id("")?, work: id("^")? })
    }

    pub fn file(&self, repository: &Repository, name: &str) -> Result<Vec<u8>, GitError> {
        repository.git.feed(&["cat-file", "blob", &format!("{}:{name}", self.id)], b"")
    }
}

/// Gives the worktree the files of `work` as uncommitted changes on top of `base`. Safe to repeat.
pub fn unpack(worktree: &Repository, work: &str, base: &str) -> Result<(), GitError> {
    worktree.top().run(&["reset", "--quiet", "--hard", work])?;
    worktree.top().run(&["reset", "--quiet", "--soft", base]).map(drop)
}

/// Deletes the local refs under `folder`.
pub fn forget(repository: &Repository, folder: &str) -> Result<(), GitError> {
    let commands = repository.git.run(&["for-each-ref", "--format=delete %(refname)", folder])?;
    if commands.is_empty() {
        return Ok(());
    }
    let git = repository.git.with_settings(&[super::NO_HOOKS]);
    git.feed(&["update-ref", "--stdin"], format!("{commands}\n").as_bytes()).map(drop)
}

/// Deletes the refs under `folder`, here and on `origin`.
pub fn remove(repository: &Repository, origin: &Origin, folder: &str) -> Result<(), GitError> {
    forget(repository, folder)?;
    origin.push_refs(repository, &["--prune".to_owned(), format!("{folder}/*:{folder}/*")])
}

/// Makes a repository with no files whose `origin` is `url`. Safe to repeat.
pub fn empty_clone(folder: &std::path::Path, url: &str) -> Result<Option<Repository>, GitError> {
    let Some(git) = Git::at(folder) else { return Ok(None) };
    git.run(&["init", "--quiet"])?;
    git.run(&["config", "--", "remote.origin.url", url])?;
    Repository::open(folder)
}

/// Keeps the commit's history, so that the next fetch need not bring it again.
pub fn keep_history(repository: &Repository, commit: &str) {
    // Another call may be doing the same, which is as good.
    let _ = super::origin::set_ref(repository, "refs/ralph/latest", commit);
}
