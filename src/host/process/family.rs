//! Reads the system's list of processes, and follows it from parents to children.

use std::collections::{HashMap, HashSet};

use sysinfo::{Pid, ProcessRefreshKind, ProcessesToUpdate, System};

/// Reads every process with its parent and start time, and whatever else `details` asks for.
pub fn refresh(system: &mut System, details: ProcessRefreshKind) {
    system.refresh_processes_specifics(ProcessesToUpdate::All, true, details.without_tasks());
}

pub fn add_descendants(system: &System, family: &mut HashSet<Pid>) {
    let mut children = HashMap::<Pid, Vec<Pid>>::new();
    for (&pid, process) in system.processes() {
        if let Some(parent) = process.parent() {
            children.entry(parent).or_default().push(pid);
        }
    }
    let mut unvisited: Vec<Pid> = family.iter().copied().collect();
    while let Some(parent) = unvisited.pop() {
        for child in children.remove(&parent).unwrap_or_default() {
            if family.insert(child) {
                unvisited.push(child);
            }
        }
    }
}
