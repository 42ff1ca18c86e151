//! A start's connection to the workers on other machines.

use crate::engine::Withheld;
use crate::host::git::{Exclusions, Origin, PushTarget, Repository, parcels};
use crate::host::store::Store;
use crate::host::temporal::{self, Dispatcher};
use crate::model::forge::repository_name;
use crate::model::problem::Problem;
use crate::model::remote::{queue_of, refs_of};
use crate::model::settings::Settings;
use crate::model::text;
use crate::model::units::ContentId;

pub struct RemoteWorkers {
    pub dispatcher: Dispatcher,
    pub origin: Origin,
    /// The repository that a worker must serve, as a person would name it.
    pub repository: String,
    /// Tells this checkout's refs from those of anyone else's runs.
    pub key: String,
}

impl RemoteWorkers {
    /// Returns `None` if the settings ask for none. With a `push_target`, git has a forge's token.
    pub fn connect(
        settings: &Settings,
        repository: Option<&Repository>,
        push_target: Option<&PushTarget>,
        store: &Store,
        workers: u32,
        withheld: &[Withheld],
    ) -> Result<Option<Self>, Problem> {
        let Some(address) = &settings.temporal.address else { return Ok(None) };
        temporal::require_support()?;
        let (Some(repository), 2..) = (repository, workers) else {
            return Err(Problem::setup(
                "--temporal needs stories to work on side by side",
                "Add --parallel N, with N of 2 or more",
            ));
        };
        if !settings.hats.is_empty() {
            return Err(Problem::setup(
                "workers on other machines do not work in hats",
                "Leave out the hats, or --temporal",
            ));
        }
        let Some(url) = Origin::url(repository) else {
            return Err(Problem::setup(
                "--temporal needs a remote named origin, through which the code travels",
                "Add it with `git remote add origin URL`",
            ));
        };
        if std::path::Path::new(&url).is_relative() && repository.top_folder().join(&url).is_dir() {
            return Err(Problem::setup(
                format!("origin is {url}, which a worktree cannot follow"),
                "Give it a full path with `git remote set-url origin PATH`",
            ));
        }
        require_no_secret_files(repository, settings, withheld)?;
        let machine = sysinfo::System::host_name().unwrap_or_default();
        let key = format!(
            "{:.12}",
            ContentId::of(format!("{machine} {}", store.folder.display()).as_bytes()).0
        );
        let origin = push_target.map(|it| it.origin.clone()).unwrap_or_default();
        origin.try_push(repository, "HEAD", &format!("ralph-trial-{key}")).map_err(|error| {
            Problem::setup(
                format!("the code cannot travel through origin: {error}"),
                "Make sure that `git push` works here",
            )
        })?;
        let dispatcher = Dispatcher::connect(address, &queue_of(&url))?;
        Ok(Some(Self { dispatcher, origin, repository: repository_name(&url), key }))
    }

    /// Removes the refs that a kill or a late worker has left. No call may be under way.
    pub fn tidy(&self, repository: &Repository) -> Result<(), Problem> {
        Ok(parcels::remove(repository, &self.origin, &refs_of(&self.key))?)
    }
}

/// A call's ref takes the branch's whole history to `origin`, whoever made it.
fn require_no_secret_files(
    repository: &Repository,
    settings: &Settings,
    withheld: &[Withheld],
) -> Result<(), Problem> {
    // A pattern that cannot be read is reported later in the start.
    let Ok(exclusions) = Exclusions::new(&settings.commit_allowed_files) else { return Ok(()) };
    let is_secret = |path: &String| {
        let is_withheld = withheld.iter().any(|file| file.path == *path && !file.is_users_edit);
        exclusions.of_new_file(path).is_some() || (is_withheld && !exclusions.allows(path))
    };
    let outgoing = repository.files_committed_since(None)?.into_iter().filter(|file| file.is_new);
    let secrets = text::list(outgoing.map(|file| file.path).filter(is_secret), 5);
    if secrets.is_empty() {
        return Ok(());
    }
    Err(Problem::setup(
        format!("--temporal would send your unpushed commits to origin, and they hold {secrets}"),
        "Take that out of the history, or allow it in commit_allowed_files",
    ))
}
