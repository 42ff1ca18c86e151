//! Finds processes that descend from Ralph, and ends them: with SIGTERM first, then SIGKILL.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, getpgid, kill_process, kill_process_group};
use sysinfo::{Process, ProcessRefreshKind, System, UpdateKind};

use super::tracker::Tracker;
use crate::host::process::{daemons, family};

/// Ends the mark of a program whose shared git daemons are spared. The mark is inherited, so a
/// later start of Ralph knows to spare them too.
pub const SPARES_DAEMONS: &str = "spares-daemons";

const FORCE_AFTER: Duration = Duration::from_secs(2);
/// A process stuck in the kernel, or one of another user's, cannot be ended at all.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

pub struct Sweep<'a> {
    /// The start of a variable that only our children inherit, and theirs.
    mark: &'a str,
    scope: Scope,
    /// The program that a guardian runs.
    program: Option<Pid>,
}

enum Scope {
    /// The processes that have the mark, and their descendants.
    Marked,
    /// Our descendants, where orphans become our children.
    Descendants,
    /// Where orphans get another parent: tracked descendants, and processes with our variable.
    Tracked(Box<Tracker>),
}

#[derive(Default)]
struct Found {
    to_end: Vec<Pid>,
    has_daemons: bool,
}

impl<'a> Sweep<'a> {
    pub fn of_marked(mark: &'a str) -> Self {
        Self { mark, scope: Scope::Marked, program: None }
    }

    /// For a guardian. Unless it adopts orphans, it must call [`Self::track`] while `program` runs.
    pub fn of_descendants(mark: &'a str, program: Pid, adopts_orphans: bool) -> Self {
        let scope = if adopts_orphans {
            Scope::Descendants
        } else {
            Scope::Tracked(Box::new(Tracker::new(own_pid())))
        };
        Self { mark, scope, program: Some(program) }
    }

    pub fn track(&mut self) {
        if let Scope::Tracked(tracker) = &mut self.scope {
            tracker.update();
        }
    }

    /// Signals the program's process group, except the daemons that are spared.
    pub fn signal_group(&mut self, signal: Signal) {
        let Some(group) = self.program else { return };
        // Git's credential cache, for one, stays in the group of the command that started it.
        let found = if self.spares_daemons() { self.find() } else { Found::default() };
        if !found.has_daemons {
            let _ = kill_process_group(group, signal);
            return;
        }
        for pid in found.to_end {
            if getpgid(Some(pid)) == Ok(group) {
                let _ = kill_process(pid, signal);
            }
        }
    }

    /// Ends the processes, and returns how many there were. `reap` collects those of our children
    /// that have ended, and returns whether any is left.
    pub fn end(&mut self, mut reap: impl FnMut() -> bool) -> usize {
        let (began, mut asked) = (Instant::now(), HashSet::new());
        let all_are_our_children = matches!(self.scope, Scope::Descendants);
        while began.elapsed() < GIVE_UP_AFTER {
            let has_children = reap();
            if all_are_our_children && !has_children {
                break;
            }
            let found = self.find();
            // Where we have a child and found none, it was missed by the search.
            if found.to_end.is_empty() && (found.has_daemons || !all_are_our_children) {
                break;
            }
            for pid in found.to_end {
                let first_time = asked.insert(pid);
                if began.elapsed() >= FORCE_AFTER {
                    let _ = kill_process(pid, Signal::KILL);
                } else if first_time {
                    let _ = kill_process(pid, Signal::TERM);
                }
            }
            std::thread::sleep(Duration::from_millis(20));
        }
        asked.len()
    }

    fn spares_daemons(&self) -> bool {
        self.mark.ends_with(SPARES_DAEMONS)
    }

    fn find(&mut self) -> Found {
        let mut details = ProcessRefreshKind::nothing();
        if self.spares_daemons() || matches!(self.scope, Scope::Marked) {
            details = details.with_cmd(UpdateKind::Always);
        }
        if !matches!(self.scope, Scope::Descendants) {
            details = details.with_environ(UpdateKind::Always);
        }
        let mut members = match &mut self.scope {
            Scope::Marked => HashSet::new(),
            Scope::Descendants => HashSet::from([own_pid()]),
            Scope::Tracked(tracker) => tracker.update(),
        };
        let mut system = System::new();
        family::refresh(&mut system, details);
        let mut may_be_spared = HashSet::new();
        for (&pid, process) in system.processes() {
            if let Some(mark) = self.mark_of(process) {
                members.insert(pid);
                if mark.ends_with(SPARES_DAEMONS.as_bytes()) {
                    may_be_spared.insert(pid);
                }
            }
        }
        family::add_descendants(&system, &mut members);
        members.remove(&own_pid());

        if self.spares_daemons() {
            may_be_spared.clone_from(&members);
        }
        let program = self.program.map(|pid| sysinfo::Pid::from_u32(pid.as_raw_pid() as u32));
        let daemons = daemons::shared_daemons(&system, &may_be_spared, program);
        let to_end = members
            .difference(&daemons)
            .filter_map(|pid| Pid::from_raw(i32::try_from(pid.as_u32()).ok()?))
            .collect();
        Found { to_end, has_daemons: !daemons.is_empty() }
    }

    fn mark_of<'p>(&self, process: &'p Process) -> Option<&'p [u8]> {
        let mut variables = process.environ().iter().map(|variable| variable.as_encoded_bytes());
        variables.find(|variable| variable.starts_with(self.mark.as_bytes()))
    }
}

fn own_pid() -> sysinfo::Pid {
    sysinfo::Pid::from_u32(std::process::id())
}
