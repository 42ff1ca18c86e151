//! `ralph stop`, `pause`, `resume`, `skip` and `retry`.

use std::time::{Duration, Instant};

use super::{Exit, Location, inspect, terminal};
use crate::engine::{RunState, WaitReason};
use crate::host::store::inbox::Request;
use crate::host::store::journal::Journal;
use crate::model::plan::Plan;
use crate::model::problem::Problem;
use crate::run::requests;
use crate::view::advice;

/// Longer than it takes to end an agent that has to be killed.
const TIMEOUT: Duration = Duration::from_secs(20);

fn require_run(location: &Location) -> Result<RunState, Problem> {
    if !location.store.is_locked() {
        let cause = "no run is going on in this folder";
        return Err(Problem::setup(cause, "Start one with `ralph-loop`"));
    }
    Ok(Journal::read(&location.store)?.state)
}

/// Returns false if the condition is still false at the timeout.
fn wait_until(mut condition: impl FnMut() -> bool) -> bool {
    let began = Instant::now();
    while !condition() {
        if began.elapsed() > TIMEOUT {
            return false;
        }
        std::thread::sleep(Duration::from_millis(50));
    }
    true
}

/// Returns once the run has taken the request, so that a script can rely on it.
fn deliver(location: &Location, request: &Request) -> Result<(), Problem> {
    location.store.send(request)?;
    wait_until(|| {
        !location.store.is_locked()
            || location.store.queued_requests().iter().all(|queued| queued.request != *request)
    });
    Ok(())
}

pub fn done(message: &str) -> Exit {
    terminal::print(message);
    Ok(0)
}

pub fn stop(location: &Location, now: bool) -> Exit {
    if !location.store.is_locked() {
        return done("No run is going on in this folder.");
    }
    deliver(location, if now { &Request::StopNow } else { &Request::StopAfterLoop })?;
    let state = Journal::read(&location.store)?.state;
    if !now
        && state.session().ending().is_none()
        && (state.is_in_a_loop() || state.checkout().activity().is_some())
    {
        return done("The run will stop after this loop. `ralph stop --now` stops it at once.");
    }
    if !wait_until(|| !location.store.is_locked()) {
        let pid = state.start().pid;
        let hint = format!("If it is suspended, bring it back with `fg`, or end process {pid}");
        return Err(Problem::setup("the run has not stopped yet", hint));
    }
    done(&format!("Stopped. `{}` carries on from here.", state.start().restart_command()))
}

pub fn pause(location: &Location) -> Exit {
    require_run(location)?;
    deliver(location, &Request::Pause)?;
    if Journal::read(&location.store)?.state.is_in_a_loop() {
        return done(
            "The run will pause after this loop. Wait for `ralph status` to say so before you \
             edit; `ralph resume` goes on.",
        );
    }
    done("Paused. `ralph resume` goes on.")
}

pub fn resume(location: &Location) -> Exit {
    let state = require_run(location)?;
    deliver(location, &Request::Resume)?;
    match state.session().wait() {
        _ if state.session().is_paused() => done("Resumed."),
        Some(wait) if matches!(wait.reason, WaitReason::CallLimit | WaitReason::Cooldown) => {
            done(&format!("The run is not paused, but waits: {}.", wait.detail))
        }
        Some(_) => done("The wait is cut short: the agent is tried again now."),
        None => done("The run goes on."),
    }
}

fn plan(location: &Location) -> Result<(RunState, Plan), Problem> {
    let state = Journal::read(&location.store)?.state;
    let settings = inspect::last_run_settings(location, &state)?;
    let (_, plan) = inspect::present_plan(location, &settings, &state)?;
    Ok((state, plan))
}

/// Delivers a request to the run, or records it if there is none. Returns whether there was a run.
pub fn request(location: &Location, plan: &Plan, request: &Request) -> Result<bool, Problem> {
    let is_live = location.store.is_locked();
    if is_live {
        deliver(location, request)?;
    } else {
        requests::record(&location.project, &location.store, plan, request)?;
    }
    Ok(is_live)
}

pub fn skip(location: &Location, id: &str) -> Exit {
    let (_, plan) = plan(location)?;
    let story = requests::story(&plan, id)?.reference();
    request(location, &plan, &Request::Skip(story.id.clone()))?;
    let story = story.label();
    let effect = "It is not done, and any story that needs it waits";
    done(&format!("Parked {story}. {effect}. `ralph retry` takes that back."))
}

pub fn retry(location: &Location, id: &str) -> Exit {
    let (state, plan) = plan(location)?;
    let story = requests::story(&plan, id)?;
    if let Some(question) = state.questions().about(story).filter(|it| !it.is_accepted) {
        let cause = format!(
            "{} waits for your answer to question {}",
            story.reference().label(),
            question.id
        );
        return Err(Problem::setup(cause, format!("Use `{}`", advice::answer_command(question))));
    }
    let story = story.reference();
    if !state.backlog().is_parked(&story) {
        return done(&format!("{} is not parked, and gets its turn anyway.", story.label()));
    }
    let is_live = request(location, &plan, &Request::Retry(story.id.clone()))?;
    let when = if is_live { "" } else { " at the next `ralph-loop`" };
    done(&format!("{} gets another try{when}.", story.label()))
}
