//! The ledger of launches and provider limits, shared by all of the user's projects.
//!
//! A launch is written and synced, under a lock, before it happens. A crash can waste a place in a
//! window but never add one.

use std::collections::BTreeMap;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Store;
use super::lines::{Cursor, Format};
use crate::engine::Wait;
use crate::engine::limiter::{FIVE_HOURS, HOUR, Launch, MARGIN, Usage};
use crate::host::clock;
use crate::host::files::{self, Context};
use crate::host::platform::{self, Uptime};
use crate::model::analysis::call::{Allowance, Tokens};
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::model::units::Timestamp;

const FORMAT: Format = Format { format: "ralph-ledger", version: 2 };
/// How many outdated entries may gather before the file is rewritten without them.
const MAX_OUTDATED: usize = 100;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Entry {
    Launch {
        at: Timestamp,
        uptime: Option<Uptime>,
        project: String,
        #[serde(default = "default_agent")]
        agent: String,
    },
    /// Many launches in one entry, which is far quicker to read.
    Launches(Launches),
    /// `None` lifts the limit.
    Limit {
        account: String,
        until: Option<Timestamp>,
    },
    Allowances {
        account: String,
        allowances: Vec<Allowance>,
    },
}

#[derive(Debug, Clone, Serialize, Deserialize)]
struct Launches {
    project: String,
    agent: String,
    boot: Option<String>,
    /// Each launch's time, and the milliseconds since that boot.
    times: Vec<(Timestamp, u64)>,
}

impl Launches {
    /// Returns a function that dates a launch. Within one boot it goes by the uptime, which no jump
    /// of the clock can change.
    fn dater(
        &self,
        now: Timestamp,
        uptime: Option<&Uptime>,
    ) -> impl Fn(&(Timestamp, u64)) -> Timestamp + use<> {
        let up = uptime.filter(|up| Some(&up.boot) == self.boot.as_ref()).map(|up| up.ms);
        move |&(at, then)| {
            let age = up.and_then(|up| up.checked_sub(then));
            age.map_or(at, |ms| now.before(Duration::from_millis(ms)))
        }
    }
}

/// The file's entries, with the launches grouped and only the latest entries of each account.
#[derive(Default)]
struct Contents {
    launches: Vec<Launches>,
    by_account: BTreeMap<(&'static str, String), Entry>,
    entries: usize,
}

impl Contents {
    fn add(&mut self, entry: Entry) {
        self.entries += 1;
        let more = match entry {
            Entry::Launch { at, uptime, project, agent } => {
                let (boot, ms) = uptime.map_or((None, 0), |uptime| (Some(uptime.boot), uptime.ms));
                Launches { project, agent, boot, times: vec![(at, ms)] }
            }
            Entry::Launches(launches) => launches,
            Entry::Limit { ref account, .. } => {
                self.by_account.insert(("limit", account.clone()), entry);
                return;
            }
            Entry::Allowances { ref account, .. } => {
                self.by_account.insert(("allowances", account.clone()), entry);
                return;
            }
        };
        let is_alike = |known: &&mut Launches| {
            (&known.project, &known.agent, &known.boot) == (&more.project, &more.agent, &more.boot)
        };
        match self.launches.iter_mut().find(is_alike) {
            Some(known) => known.times.extend(more.times),
            None => self.launches.push(more),
        }
    }
}

/// The agent of a launch that names none, as older versions wrote them.
fn default_agent() -> String {
    "claude".to_owned()
}

/// The ledger as one project sees it, with one account of one agent.
#[derive(Clone)]
pub struct Ledger {
    path: PathBuf,
    /// The tokens of this project's last hour, which are kept only under an hourly limit.
    tokens_path: PathBuf,
    project: String,
    account: String,
    agent: String,
}

impl Ledger {
    pub fn of(store: &Store, account: &str) -> Self {
        Self {
            path: store.home.0.join("accounts/ledger.jsonl"),
            tokens_path: store.path("tokens.v1.json"),
            project: store.id.clone(),
            account: account.to_owned(),
            agent: account.split_whitespace().next().map_or_else(default_agent, str::to_owned),
        }
    }

    pub fn usage(&self) -> Result<Usage, Problem> {
        Ok(self.usage_in(&self.read()?.0, clock::now(), platform::uptime().as_ref()))
    }

    /// The wait that a launch would meet now.
    pub fn next_wait(&self, settings: &Settings) -> Result<Option<Wait>, Problem> {
        let (mut usage, now) = (self.usage()?, clock::now());
        usage.tokens = self.recent_tokens(now)?;
        Ok(usage.wait(settings, now))
    }

    /// Records a launch, unless a limit stands in its way.
    pub fn reserve(&self, settings: &Settings) -> Result<Result<Usage, Wait>, Problem> {
        let _lock = self.lock()?;
        let (now, uptime) = (clock::now(), platform::uptime());
        let (entries, mut cursor) = self.read_to_write(now, uptime.as_ref())?;
        let mut usage = self.usage_in(&entries, now, uptime.as_ref());
        if settings.max_tokens_per_hour.is_some() {
            usage.tokens = self.recent_tokens(now)?;
        }
        if let Some(wait) = usage.wait(settings, now) {
            return Ok(Err(wait));
        }
        let (project, agent) = (self.project.clone(), self.agent.clone());
        cursor.append(&Entry::Launch { at: now, uptime, project, agent }, true)?;
        usage.launches.push(Launch { at: now, in_this_project: true });
        Ok(Ok(usage))
    }

    /// Counts the tokens of a call that has just ended against the hourly limit, if there is one.
    pub fn add_tokens(&self, tokens: Option<Tokens>, settings: &Settings) -> Result<(), Problem> {
        let Some(tokens) = tokens.filter(|_| settings.max_tokens_per_hour.is_some()) else {
            return Ok(());
        };
        let (_lock, now) = (self.lock()?, clock::now());
        let mut recent = self.recent_tokens(now)?;
        recent.push((now, tokens.counted()));
        Ok(files::write_durably(
            &self.tokens_path,
            &serde_json::to_vec(&recent).unwrap_or_default(),
        )?)
    }

    /// A call that is dated in the future, as after the clock was set back, is forgotten.
    fn recent_tokens(&self, now: Timestamp) -> Result<Vec<(Timestamp, u64)>, Problem> {
        let saved = files::read_up_to(&self.tokens_path, 16)?.unwrap_or_default();
        let mut recent: Vec<(Timestamp, u64)> = serde_json::from_slice(&saved).unwrap_or_default();
        recent.retain(|(at, _)| *at + HOUR + MARGIN > now && *at <= now + MARGIN);
        Ok(recent)
    }

    pub fn set_limit(&self, until: Timestamp) -> Result<(), Problem> {
        self.add(&Entry::Limit { account: self.account.clone(), until: Some(until) })
    }

    /// Sets a limit that binds this project alone.
    pub fn set_own_limit(&self, until: Timestamp) -> Result<(), Problem> {
        self.add(&Entry::Limit { account: self.own_account(), until: Some(until) })
    }

    /// Forgets all that the provider said of its limits.
    pub fn clear_limits(&self) -> Result<(), Problem> {
        for account in [self.account.clone(), self.own_account()] {
            self.add(&Entry::Limit { account, until: None })?;
        }
        self.set_allowances(Vec::new())
    }

    fn own_account(&self) -> String {
        format!("{} in {}", self.account, self.project)
    }

    pub fn set_allowances(&self, allowances: Vec<Allowance>) -> Result<(), Problem> {
        self.add(&Entry::Allowances { account: self.account.clone(), allowances })
    }

    fn add(&self, entry: &Entry) -> Result<(), Problem> {
        let _lock = self.lock()?;
        Ok(self.read_to_write(clock::now(), platform::uptime().as_ref())?.1.append(entry, false)?)
    }

    fn lock(&self) -> Result<File, Problem> {
        let path = self.path.with_extension("lock");
        let file = super::lock::open(&path)?;
        file.lock().to("lock", &path)?;
        Ok(file)
    }

    fn read(&self) -> Result<(Contents, Cursor), Problem> {
        let (mut contents, mut cursor) = (Contents::default(), Cursor::at_start(&self.path));
        cursor.read(&FORMAT, |entry| contents.add(entry))?;
        Ok((contents, cursor))
    }

    /// Reads the file, and rewrites it if it is new, has many outdated entries, or holds a launch
    /// dated in the future.
    fn read_to_write(
        &self,
        now: Timestamp,
        uptime: Option<&Uptime>,
    ) -> Result<(Contents, Cursor), Problem> {
        let (mut contents, cursor) = self.read()?;
        let mut redated = false;
        for launches in &mut contents.launches {
            let date = launches.dater(now, uptime);
            // The clock was set back. Counting the launch as made now holds the limit without
            // holding up the run until the clock catches up.
            for time in launches.times.iter_mut().filter(|time| date(time) > now) {
                *time = (now, u64::MAX);
                redated = true;
            }
            launches.times.retain(|time| date(time) + FIVE_HOURS + HOUR > now);
        }
        contents.launches.retain(|launches| !launches.times.is_empty());
        let live = contents.launches.len() + contents.by_account.len();
        if !cursor.is_at_start() && !redated && contents.entries - live <= MAX_OUTDATED {
            return Ok((contents, cursor));
        }
        let launches = contents.launches.iter().cloned().map(Entry::Launches);
        let entries: Vec<_> = launches.chain(contents.by_account.values().cloned()).collect();
        Ok((contents, FORMAT.write(&self.path, &entries)?))
    }

    fn usage_in(&self, contents: &Contents, now: Timestamp, uptime: Option<&Uptime>) -> Usage {
        let (mut usage, own_account) = (Usage::default(), self.own_account());
        for launches in contents.launches.iter().filter(|launches| launches.agent == self.agent) {
            let dates = launches.times.iter().map(launches.dater(now, uptime));
            let in_this_project = launches.project == self.project;
            usage.launches.extend(dates.map(|at| Launch { at, in_this_project }));
        }
        for entry in contents.by_account.values() {
            match entry {
                Entry::Limit { account, until }
                    if [&self.account, &own_account].contains(&account) =>
                {
                    usage.limited_until = usage.limited_until.max(*until)
                }
                Entry::Allowances { account, allowances } if *account == self.account => {
                    usage.allowances = allowances.clone()
                }
                _ => {}
            }
        }
        usage
    }
}

#[cfg(test)]
mod tests {
    use std::path::Path;

    use super::*;
    use crate::host::store::Home;
    use crate::testing::settings;

    fn ledger(home: &Path, project: &str, account: &str) -> Ledger {
        let store = Home(home.to_owned()).project(Path::new(project));
        store.create().unwrap();
        Ledger::of(&store, account)
    }

    fn launch(at: Timestamp, project: &str) -> Entry {
        Entry::Launch { at, uptime: None, project: project.to_owned(), agent: default_agent() }
    }

    #[test]
    fn racing_projects_never_pass_the_shared_limit() {
        let home = tempfile::tempdir().unwrap();
        let settings = settings("{max_calls_per_five_hours: 7}");
        let race = |project| {
            let reserve = || ledger(home.path(), project, "").reserve(&settings).unwrap();
            (0..5).filter_map(|_| reserve().ok()).count()
        };
        let granted: usize = std::thread::scope(|scope| {
            let racers = ["a", "b", "c", "d"].map(|project| scope.spawn(move || race(project)));
            racers.into_iter().map(|racer| racer.join().unwrap()).sum()
        });
        assert_eq!(granted, 7);
    }

    #[test]
    fn a_providers_limit_binds_every_project_on_that_account() {
        let home = tempfile::tempdir().unwrap();
        ledger(home.path(), "a", "plan").set_limit(clock::now() + HOUR).unwrap();
        let may_call =
            |account| ledger(home.path(), "b", account).reserve(&settings("{}")).unwrap().is_ok();
        assert!(!may_call("plan") && may_call("key"));
        ledger(home.path(), "b", "plan").clear_limits().unwrap();
        assert!(may_call("plan"));
    }

    #[test]
    fn after_the_clock_is_set_back_a_launch_counts_for_one_window_from_now() {
        let home = tempfile::tempdir().unwrap();
        let ledger = ledger(home.path(), "a", "");
        let next_year = clock::now() + HOUR * 9000;
        ledger.add(&launch(next_year, &ledger.project)).unwrap();
        let wait = ledger.reserve(&settings("{max_calls_per_hour: 1}")).unwrap().unwrap_err();
        assert!(wait.until < clock::now() + HOUR * 2);
        assert!(ledger.usage().unwrap().launches[0].at < next_year);
    }

    #[test]
    fn a_clock_set_forward_frees_no_launch_but_a_sleep_does() {
        let up = |boot: &str, minutes: u64| Uptime { boot: boot.to_owned(), ms: minutes * 60_000 };
        let now = Timestamp(0) + FIVE_HOURS;
        let age = |uptime: Uptime| {
            let (agent, boot) = (default_agent(), Some("first".to_owned()));
            let launches = Launches { project: String::new(), agent, boot, times: Vec::new() };
            now.since(launches.dater(now, Some(&uptime))(&(Timestamp(0), 600_000))).as_secs() / 60
        };
        assert_eq!([up("first", 11), up("first", 310), up("second", 11)].map(age), [1, 300, 300]);
    }

    #[test]
    fn outdated_entries_are_removed() {
        let home = tempfile::tempdir().unwrap();
        let ledger = ledger(home.path(), "a", "");
        FORMAT.write(&ledger.path, &vec![launch(Timestamp(0), ""); MAX_OUTDATED + 1]).unwrap();
        ledger.reserve(&settings("{}")).unwrap().unwrap();
        assert_eq!(ledger.read().unwrap().0.entries, 1);
    }

    #[test]
    fn grouping_the_launches_loses_none() {
        let home = tempfile::tempdir().unwrap();
        let (ledger, max) = (ledger(home.path(), "a", ""), MAX_OUTDATED + 10);
        let settings = settings(&format!("{{max_calls_per_hour: {max}}}"));
        let granted = (0..max + 5).filter_map(|_| ledger.reserve(&settings).unwrap().ok());
        assert_eq!(granted.count(), max);
        assert!(ledger.read().unwrap().0.entries < MAX_OUTDATED);
    }
}
