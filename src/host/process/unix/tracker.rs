//! Remembers a process's descendants while they run, for systems on which an orphan is lost.
//!
//! On macOS an orphan becomes a child of `launchd`, and the environment of a system program such
//! as `sh` or `sleep` cannot be read. Neither its parent nor its mark then shows whose it is.

use std::collections::{HashMap, HashSet};

use sysinfo::{Pid, ProcessRefreshKind, System};

use crate::host::process::family;

pub struct Tracker {
    root: Pid,
    system: System,
    /// Each descendant's start time, which tells it from a later process with the same id.
    started: HashMap<Pid, u64>,
    /// The sessions that the root or a descendant began. A session cannot be joined from outside,
    /// so these also hold the processes that were born and orphaned between two updates.
    sessions: HashSet<Pid>,
}

impl Tracker {
    pub fn new(root: Pid) -> Self {
        Self { root, system: System::new(), started: HashMap::new(), sessions: HashSet::new() }
    }

    /// Reads the processes as they are now, and returns the root's descendants.
    pub fn update(&mut self) -> HashSet<Pid> {
        family::refresh(&mut self.system, ProcessRefreshKind::nothing());
        let processes = self.system.processes();
        let is_known = |pid: &Pid| {
            *pid == self.root || self.started.get(pid) == Some(&processes[pid].start_time())
        };
        // If an unknown process has a session's id, that session ended and its id was used again.
        self.sessions.retain(|leader| !processes.contains_key(leader) || is_known(leader));
        let root_session = processes.get(&self.root).and_then(|root| root.session_id());
        if root_session == Some(self.root) {
            self.sessions.insert(self.root);
        }

        let mut members = HashSet::new();
        for (pid, process) in processes {
            if is_known(pid) || process.session_id().is_some_and(|id| self.sessions.contains(&id)) {
                members.insert(*pid);
            }
        }
        family::add_descendants(&self.system, &mut members);
        members.remove(&self.root);

        self.started = members.iter().map(|pid| (*pid, processes[pid].start_time())).collect();
        // The root's own session may be a terminal's, with the user's other programs in it.
        self.sessions = members
            .iter()
            .filter_map(|pid| processes[pid].session_id())
            .filter(|&id| root_session.is_some_and(|roots| id != roots))
            .collect();
        members
    }
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader, Write};
    use std::process::{Child, ChildStdout, Command, Stdio};

    use super::*;
    use crate::host::platform;

    /// A shell that prints a process id before it waits for a line. It ends when it is dropped.
    struct Shell {
        child: Child,
        output: BufReader<ChildStdout>,
    }

    impl Shell {
        fn start(script: &str, in_own_session: bool) -> Self {
            let mut command = Command::new("sh");
            command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
            if in_own_session {
                platform::detach(&mut command);
            }
            let mut child = command.spawn().unwrap();
            Self { output: BufReader::new(child.stdout.take().unwrap()), child }
        }

        fn tracker(&self) -> Tracker {
            Tracker::new(Pid::from_u32(self.child.id()))
        }

        fn read_pid(&mut self) -> Pid {
            let mut line = String::new();
            self.output.read_line(&mut line).unwrap();
            line.trim().parse().unwrap()
        }

        fn go_on(&mut self) {
            self.child.stdin.as_mut().unwrap().write_all(b"\n").unwrap();
        }
    }

    impl Drop for Shell {
        fn drop(&mut self) {
            let _ = self.child.wait();
        }
    }

    fn end(pid: Pid) {
        let pid = rustix::process::Pid::from_raw(pid.as_u32() as i32).unwrap();
        rustix::process::kill_process(pid, rustix::process::Signal::KILL).unwrap();
    }

    #[test]
    fn a_descendant_is_remembered_once_it_is_an_orphan_and_unrelated_processes_are_left_out() {
        let mut shell = Shell::start("(sleep 60 & echo $!; read _); echo $$; read _", false);
        let (mut tracker, orphan) = (shell.tracker(), shell.read_pid());
        tracker.update();
        shell.go_on();
        shell.read_pid();
        let (tracked, untracked) = (tracker.update(), shell.tracker().update());
        end(orphan);
        assert_eq!(tracked, HashSet::from([orphan]));
        assert_eq!(untracked, HashSet::new());
    }

    #[test]
    fn an_orphan_that_was_never_seen_is_found_by_the_roots_session() {
        let mut shell = Shell::start("(sleep 60 & echo $!); echo $$; read _", true);
        let (orphan, _) = (shell.read_pid(), shell.read_pid());
        let tracked = shell.tracker().update();
        end(orphan);
        assert_eq!(tracked, HashSet::from([orphan]));
    }

    /// Claude Code runs each of its shell commands in a new session.
    #[cfg(target_os = "linux")]
    #[test]
    fn an_orphan_that_was_never_seen_is_found_by_a_descendants_session() {
        let script = "setsid sh -c 'echo $$; read _; sleep 60 & echo $!'; echo $$; read _";
        let mut shell = Shell::start(script, true);
        let mut tracker = shell.tracker();
        shell.read_pid();
        tracker.update();
        shell.go_on();
        let (orphan, _) = (shell.read_pid(), shell.read_pid());
        let tracked = tracker.update();
        end(orphan);
        assert_eq!(tracked, HashSet::from([orphan]));
    }
}
