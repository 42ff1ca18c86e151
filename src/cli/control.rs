//! `ralph stop`, `pause`, `resume` and `say`.

use std::time::{Duration, Instant};

use super::{Exit, Here, terminal};
use crate::engine::{State, WaitReason};
use crate::runner::RunError;
use crate::store::inbox::{LONGEST_NOTE, Request};
use crate::store::journal::Journal;

/// Longer than it takes to end the most stubborn agent.
const PATIENCE: Duration = Duration::from_secs(20);

fn running(here: &Here) -> Result<State, RunError> {
    if !here.store.is_locked() {
        return Err(RunError::Refused(
            "no run is going on in this folder. Start one with `ralph-loop`".to_owned(),
        ));
    }
    Ok(Journal::read(&here.store)?.state)
}

fn comes_true(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > PATIENCE {
            return false;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    true
}

/// Returns once the run has taken the request, so that a script can rely on it.
fn deliver(here: &Here, request: &Request) -> Result<(), RunError> {
    here.store.send(request)?;
    comes_true(|| {
        !here.store.is_locked()
            || here.store.letters().iter().all(|letter| letter.request != *request)
    });
    Ok(())
}

fn done(message: &str) -> Exit {
    terminal::print(message);
    Ok(0)
}

pub fn stop(here: &Here, now: bool) -> Exit {
    if !here.store.is_locked() {
        return done("No run is going on in this folder.");
    }
    deliver(here, if now { &Request::StopNow } else { &Request::StopAfterLoop })?;
    let state = Journal::read(&here.store)?.state;
    if !now && state.ending.is_none() && (state.pending.is_some() || state.now.activity.is_some()) {
        return done("The run will stop after this loop. `ralph stop --now` stops it at once.");
    }
    if !comes_true(|| !here.store.is_locked()) {
        return Err(RunError::Refused(format!(
            "the run has not stopped yet. If it is suspended, bring it back with `fg`, or end \
             process {}",
            state.now.start.pid
        )));
    }
    done("Stopped. `ralph-loop` carries on from here.")
}

pub fn pause(here: &Here) -> Exit {
    running(here)?;
    deliver(here, &Request::Pause)?;
    match Journal::read(&here.store)?.state.pending {
        Some(_) => done(
            "The run will pause after this loop. Wait for `ralph status` to say so before you \
             edit; `ralph resume` goes on.",
        ),
        None => done("Paused. `ralph resume` goes on."),
    }
}

pub fn resume(here: &Here) -> Exit {
    let now = running(here)?.now;
    deliver(here, &Request::Resume)?;
    match now.wait {
        _ if now.paused => done("Resumed."),
        Some(wait) if matches!(wait.reason, WaitReason::CallLimit | WaitReason::Cooldown) => {
            done(&format!("The run is not paused, but waits: {}.", wait.detail))
        }
        Some(_) => done("The wait is cut short: the agent is tried again now."),
        None => done("The run goes on."),
    }
}

pub fn say(here: &Here, note: &str) -> Exit {
    let note = note.trim();
    if note.is_empty() || note.len() > LONGEST_NOTE {
        return Err(RunError::Refused(format!(
            "a note must have from 1 to {LONGEST_NOTE} bytes. Put longer text in the prompt file"
        )));
    }
    here.store.send(&Request::Say(note.to_owned()))?;
    done(if here.store.is_locked() {
        "Noted for the next prompt."
    } else {
        "No run is going on. The note is kept for the next one in this folder."
    })
}
