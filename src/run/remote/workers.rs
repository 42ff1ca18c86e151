//! A start's connection to the workers on other machines.

use crate::engine::RunState;
use crate::host::git::{Origin, Repository, parcels};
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
    /// Returns `None` if the settings ask for none. `origin` is given if it has a forge's token.
    pub fn connect(
        settings: &Settings,
        repository: Option<&Repository>,
        origin: Option<Origin>,
        store: &Store,
        workers: u32,
        last: &RunState,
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
        require_no_withheld_files(repository, last)?;
        let machine = sysinfo::System::host_name().unwrap_or_default();
        let key = format!(
            "{:.12}",
            ContentId::of(format!("{machine} {}", store.folder.display()).as_bytes()).0
        );
        let origin = origin.unwrap_or_default();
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

/// A call's ref takes the branch's whole history to `origin`.
fn require_no_withheld_files(repository: &Repository, last: &RunState) -> Result<(), Problem> {
    let withheld = &last.checkout().workspace().history().withheld;
    if withheld.is_empty() {
        return Ok(());
    }
    let mut outgoing: Vec<_> =
        repository.files_committed_since(None)?.into_iter().map(|file| file.path).collect();
    outgoing.retain(|path| withheld.iter().any(|file| file.path == *path && !file.is_users_edit));
    if outgoing.is_empty() {
        return Ok(());
    }
    Err(Problem::setup(
        format!(
            "the agent has committed {}, which --temporal would send to origin",
            text::list(outgoing, 5)
        ),
        "Take that out of the history, or push it yourself",
    ))
}
