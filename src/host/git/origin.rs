//! Fetches from and pushes to the forge that `origin` names.
//!
//! The token reaches git in its environment, as a header for that one address. So these commands
//! start no hook and no credential helper, and follow no redirect.

use base64::Engine;

use super::branches::{Push, pre_push_hook};
use super::{GitError, NO_FILE_MONITOR, NO_HOOKS, NO_MAINTENANCE, Repository, Supervision};
use crate::host::process::CommandSpec;

#[derive(Clone, Default)]
pub struct Origin {
    /// The HTTP address and its token. Without them, git uses the user's own keys.
    login: Option<(String, String)>,
}

/// Where a pull request's branch is pushed.
#[derive(Clone)]
pub struct PushTarget {
    pub origin: Origin,
    /// The branch that the pull request is for.
    pub base: String,
    /// Only a merge into this branch closes issues.
    pub default_branch: String,
}

impl Origin {
    /// The address as the user wrote it, before any `insteadOf`.
    pub fn url(repository: &Repository) -> Option<String> {
        repository.git.run(&["config", "--get", "remote.origin.url"]).ok()
    }

    pub fn new(url: Option<&str>, token: &str) -> Self {
        Self { login: url.map(|url| (url.to_owned(), token.to_owned())) }
    }

    /// The last commit that `origin` is known to have on this branch.
    pub fn tip_of(repository: &Repository, branch: &str) -> Option<String> {
        repository.git.id_of(&tracking_ref(branch))
    }

    /// Whether `origin` is known to have the commit on this branch.
    pub fn has(repository: &Repository, branch: &str, commit: &str) -> bool {
        repository.git.run(&["merge-base", "--is-ancestor", commit, &tracking_ref(branch)]).is_ok()
    }

    /// Fetches these branches, and forgets one that `origin` no longer has.
    pub fn fetch(&self, repository: &Repository, branches: &[&str]) -> Result<(), GitError> {
        // A pattern that matches nothing is no error, as a missing name is.
        let refspecs: Vec<_> =
            branches.iter().map(|it| format!("+refs/heads/{it}*:{}*", tracking_ref(it))).collect();
        self.fetch_refs(repository, &refspecs)
    }

    pub(super) fn push_refs(
        &self,
        repository: &Repository,
        refspecs: &[String],
    ) -> Result<(), GitError> {
        let refspecs = refspecs.iter().map(String::as_str);
        self.run(repository, &Vec::from_iter(PUSH.into_iter().chain(["origin"]).chain(refspecs)))
    }

    pub(super) fn fetch_refs(
        &self,
        repository: &Repository,
        refspecs: &[String],
    ) -> Result<(), GitError> {
        let mut args = vec![
            "fetch",
            "--quiet",
            "--prune",
            "--no-prune-tags",
            "--no-tags",
            "--no-recurse-submodules",
            "--no-write-fetch-head",
            "origin",
        ];
        args.extend(refspecs.iter().map(String::as_str));
        self.run(repository, &args)
    }

    /// Asks `origin` whether it would take a push, and sends nothing.
    pub fn try_push(
        &self,
        repository: &Repository,
        commit: &str,
        branch: &str,
    ) -> Result<(), GitError> {
        self.run(
            repository,
            &[&PUSH[..], &["--dry-run", "origin", &format!("{commit}:refs/heads/{branch}")]]
                .concat(),
        )
    }

    /// The command that moves the branch forward to `commit`, never by force, and the user's hook.
    pub fn push(&self, repository: &Repository, commit: &str, branch: &str) -> Push {
        let refspec = format!("{commit}:refs/heads/{branch}");
        Push {
            command: self.command(repository, &[&PUSH[..], &["origin", &refspec]].concat()),
            hook: pre_push_hook(repository, "origin", branch, commit),
        }
    }

    /// Records that `origin` has taken the commit. Git does not do so in a clone of a single branch.
    pub fn note_pushed(
        repository: &Repository,
        commit: &str,
        branch: &str,
    ) -> Result<(), GitError> {
        set_ref(repository, &tracking_ref(branch), commit)?;
        set_ref(repository, &shared_ref(branch), commit)
    }

    /// If someone has taken commits off `origin`'s branch that the local one still has, returns the last of them.
    pub fn dropped_tip(repository: &Repository, branch: &str) -> Option<String> {
        let shared = repository.git.id_of(&shared_ref(branch))?;
        let is_local =
            repository.merge_base(&shared, &repository.tip_of(branch)?).as_ref() == Some(&shared);
        let is_dropped =
            Self::tip_of(repository, branch).is_some() && !Self::has(repository, branch, &shared);
        (is_local && is_dropped).then_some(shared)
    }

    /// Brings the worktree that has the branch checked out up to `origin`'s. Where that was
    /// rewritten, it takes the place of the local one.
    pub fn follow(repository: &Repository, branch: &str) -> Result<(), GitError> {
        let Some(tip) = Self::tip_of(repository, branch) else { return Ok(()) };
        if Self::dropped_tip(repository, branch).is_some() {
            repository.git.with_settings(&[NO_HOOKS]).run(&["reset", "--quiet", "--keep", &tip])?;
        }
        Self::merge(repository, branch)?;
        set_ref(repository, &shared_ref(branch), &tip)
    }

    /// Merges `origin`'s branch into the one that is checked out. After a conflict nothing has changed.
    pub fn merge(repository: &Repository, branch: &str) -> Result<(), GitError> {
        let Some(tip) = Self::tip_of(repository, branch).filter(|tip| !repository.contains(tip))
        else {
            return Ok(());
        };
        let git = repository.git.with_settings(&[NO_HOOKS, NO_MAINTENANCE]);
        let merged = git.merge(&["--ff", "--message", &format!("Merge origin/{branch}"), &tip]);
        if merged.is_err() && repository.operation().is_some() {
            let conflicts = crate::model::text::list(repository.unmerged()?, 5);
            git.run(&["merge", "--abort"])?;
            if !conflicts.is_empty() {
                return Err(GitError::from_stderr(
                    &["merge"],
                    &format!("there is a conflict in {conflicts}"),
                ));
            }
        }
        merged
    }

    fn command(&self, repository: &Repository, args: &[&str]) -> CommandSpec {
        let mut git =
            repository.git.with_settings(&[NO_HOOKS, NO_FILE_MONITOR, NO_MAINTENANCE, "gc.auto=0"]);
        if self.login.is_some() {
            git = git.with_settings(&[
                "credential.helper=",
                "core.askPass=",
                "http.followRedirects=false",
                "push.gpgSign=false",
            ]);
        }
        let mut command = git.command(args);
        command.set("GIT_TERMINAL_PROMPT", "0");
        if let Some((url, token)) = &self.login {
            let key = format!("http.{url}.extraHeader");
            let basic =
                base64::engine::general_purpose::STANDARD.encode(format!("x-access-token:{token}"));
            command.set("GIT_CONFIG_COUNT", "2");
            // The empty value drops a header that the user's settings have, as a CI job's may.
            command.set("GIT_CONFIG_KEY_0", &key);
            command.set("GIT_CONFIG_VALUE_0", "");
            command.set("GIT_CONFIG_KEY_1", &key);
            command.set("GIT_CONFIG_VALUE_1", format!("Authorization: Basic {basic}"));
            command.env.extend([("GIT_ASKPASS", None), ("SSH_ASKPASS", None)]);
        }
        command
    }

    fn run(&self, repository: &Repository, args: &[&str]) -> Result<(), GitError> {
        let (mut command, usual) = (self.command(repository, args), &repository.git.supervision);
        let outside =
            Supervision { scope: usual.scope.take_outside(&mut command), ..usual.clone() };
        let finished = outside
            .run_guarded(command, b"")
            .map_err(|error| GitError::from_stderr(args, &error.to_string()))?;
        if finished.was_cancelled {
            return Err(GitError::Cancelled(args[0].to_owned()));
        }
        if finished.succeeded() {
            Ok(())
        } else {
            Err(GitError::from_stderr(args, &finished.stderr))
        }
    }
}

const PUSH: [&str; 5] =
    ["push", "--quiet", "--no-verify", "--no-follow-tags", "--no-recurse-submodules"];

/// The last commit that the local branch and `origin`'s both had. Any fetch moves the tracking ref.
fn shared_ref(branch: &str) -> String {
    format!("refs/ralph/shared/{branch}")
}

pub(super) fn set_ref(repository: &Repository, name: &str, commit: &str) -> Result<(), GitError> {
    repository.git.with_settings(&[NO_HOOKS]).run(&["update-ref", name, commit]).map(drop)
}

fn tracking_ref(branch: &str) -> String {
    format!("refs/remotes/origin/{branch}")
}

/// The reverts and the commits with a trailer of Ralph's that `tips` have and `base` lacks, oldest first: each
/// one's id, its message, and whether it changed a file.
pub fn commits_with_trailers(
    repository: &Repository,
    tips: &[String],
    base: Option<&str>,
) -> Result<Vec<(String, String, bool)>, GitError> {
    if tips.is_empty() {
        return Ok(Vec::new());
    }
    let mut args = vec![
        "log",
        "--no-show-signature",
        "--topo-order",
        "--reverse",
        "--grep=^Ralph-",
        "--grep=^This reverts commit",
        "--basic-regexp",
        "--no-renames",
        "--raw",
        "--format=%x00%H%x00%B%x00",
    ];
    args.extend(tips.iter().map(String::as_str));
    args.extend(["--not"].into_iter().chain(base).chain(["--"]));
    let log = repository.top().run(&args)?;
    let fields: Vec<_> = log.split('\0').skip(1).collect();
    Ok(fields
        .chunks_exact(3)
        .map(|it| (it[0].to_owned(), it[1].to_owned(), !it[2].trim().is_empty()))
        .collect())
}
