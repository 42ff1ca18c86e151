//! Finds processes that descend from Ralph, and ends them: politely first, then by force.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process};
use sysinfo::{ProcessRefreshKind, ProcessesToUpdate, System, UpdateKind};

const FORCE_AFTER: Duration = Duration::from_secs(2);
/// A process stuck in the kernel, or one of another user's, cannot be ended at all.
const GIVE_UP_AFTER: Duration = Duration::from_secs(5);

#[derive(Clone, Copy)]
pub enum Targets<'a> {
    Descendants,
    /// Those with a variable that begins with this, which only our children inherit, and theirs.
    Marked(&'a str),
    DescendantsAndMarked(&'a str),
}

impl Targets<'_> {
    /// `any_left` can spare the search by knowing the answer. Gives how many were found.
    pub fn end(self, mut any_left: impl FnMut() -> Option<bool>) -> usize {
        let (began, mut asked) = (Instant::now(), HashSet::new());
        while began.elapsed() < GIVE_UP_AFTER {
            let known = any_left();
            let found = if known == Some(false) { Vec::new() } else { self.find() };
            if found.is_empty() && known != Some(true) {
                break;
            }
            for pid in found {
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

    fn find(self) -> Vec<Pid> {
        let (mark, from_us) = match self {
            Self::Descendants => (None, true),
            Self::Marked(mark) => (Some(mark), false),
            Self::DescendantsAndMarked(mark) => (Some(mark), true),
        };
        let environment = if mark.is_some() { UpdateKind::Always } else { UpdateKind::Never };
        let mut system = System::new();
        system.refresh_processes_specifics(
            ProcessesToUpdate::All,
            true,
            ProcessRefreshKind::nothing().without_tasks().with_environ(environment),
        );
        let us = sysinfo::Pid::from_u32(std::process::id());
        let is_marked = |process: &sysinfo::Process| {
            mark.is_some_and(|mark| {
                process
                    .environ()
                    .iter()
                    .any(|variable| variable.as_encoded_bytes().starts_with(mark.as_bytes()))
            })
        };
        let mut family: HashSet<_> = system
            .processes()
            .iter()
            .filter(|(_, process)| is_marked(process))
            .map(|(&pid, _)| pid)
            .collect();
        family.extend(from_us.then_some(us));
        loop {
            let is_new_child = |process: &&sysinfo::Process| {
                !family.contains(&process.pid())
                    && process.parent().is_some_and(|parent| family.contains(&parent))
            };
            let children: Vec<_> = system
                .processes()
                .values()
                .filter(is_new_child)
                .map(sysinfo::Process::pid)
                .collect();
            if children.is_empty() {
                break;
            }
            family.extend(children);
        }
        family
            .into_iter()
            .filter(|&pid| pid != us)
            .filter_map(|pid| Pid::from_raw(i32::try_from(pid.as_u32()).ok()?))
            .collect()
    }
}
