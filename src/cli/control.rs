//! `ralph stop`, `pause`, `resume`, `say`, `skip` and `retry`.

use std::time::{Duration, Instant};

use super::{Exit, Here, inspect, terminal};
use crate::engine::{State, WaitReason};
use crate::host::project::Overrides;
use crate::host::store::inbox::{LONGEST_NOTE, Request};
use crate::host::store::journal::Journal;
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::run::requests;

/// Longer than it takes to end the most stubborn agent.
const PATIENCE: Duration = Duration::from_secs(20);

fn running(here: &Here) -> Result<State, Problem> {
    if !here.store.is_locked() {
        return Err(Problem::refused(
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
fn deliver(here: &Here, request: &Request) -> Result<(), Problem> {
    here.store.send(request)?;
    comes_true(|| {
        !here.store.is_locked()
            || here.store.queued_requests().iter().all(|letter| letter.request != *request)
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
    if !now && state.ending.is_none() && (state.is_in_a_loop() || state.now.activity.is_some()) {
        return done("The run will stop after this loop. `ralph stop --now` stops it at once.");
    }
    if !comes_true(|| !here.store.is_locked()) {
        return Err(Problem::refused(format!(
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
    match Journal::read(&here.store)?.state.is_in_a_loop() {
        true => done(
            "The run will pause after this loop. Wait for `ralph status` to say so before you \
             edit; `ralph resume` goes on.",
        ),
        false => done("Paused. `ralph resume` goes on."),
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
        return Err(Problem::refused(format!(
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

fn plan(here: &Here) -> Result<(State, Plan), Problem> {
    let state = Journal::read(&here.store)?.state;
    let mut settings = inspect::resolve(here, &state, &Overrides::default())?.settings();
    settings.plan_file = state.now.start.plan_file.clone().or(settings.plan_file);
    Ok((state, here.project.plan(&settings)?.1))
}

/// Says whether a run was going on.
fn request(here: &Here, plan: &Plan, request: &Request) -> Result<bool, Problem> {
    let is_live = here.store.is_locked();
    match is_live {
        true => deliver(here, request)?,
        false => requests::record(&here.project, &here.store, plan, request)?,
    }
    Ok(is_live)
}

pub fn skip(here: &Here, id: &str) -> Exit {
    let (_, plan) = plan(here)?;
    let story = requests::story(&plan, id)?.reference();
    request(here, &plan, &Request::Skip(story.id.clone()))?;
    done(&format!(
        "Parked {}. It is not done, and any story that needs it waits. `ralph retry` takes that back.",
        story.label()
    ))
}

pub fn retry(here: &Here, id: &str) -> Exit {
    let (state, plan) = plan(here)?;
    let story = requests::story(&plan, id)?.reference();
    if !state.carried.stories.is_parked(&story) {
        return done(&format!("{} is not parked, and gets its turn anyway.", story.label()));
    }
    let is_live = request(here, &plan, &Request::Retry(story.id.clone()))?;
    done(&format!(
        "{} gets another try{}.",
        story.label(),
        if is_live { "" } else { " at the next `ralph-loop`" }
    ))
}
