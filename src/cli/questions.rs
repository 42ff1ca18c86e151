//! `ralph answer`.

use super::control::{done, request};
use super::{Exit, Location, notes};
use crate::engine::RunState;
use crate::host::store::inbox::Request;
use crate::host::store::journal::Journal;
use crate::model::plan::Plan;
use crate::run::requests;

pub fn rule(location: &Location, id: &str, accept: bool) -> Exit {
    let state = Journal::read(&location.store)?.state;
    let id = requests::ruling(&state, id, accept)?.question;
    if accept {
        let effect = "Accepted. Ralph brings the work back and checks it, and calls the agent only for what is left";
        send(location, &state, &Request::Accept(id), effect)
    } else {
        let effect = "Rejected. The task is open again, and your test stays as it is";
        send(location, &state, &Request::Reject(id), effect)
    }
}

pub fn reply(location: &Location, id: &str, text: &str) -> Exit {
    let (state, text) = (Journal::read(&location.store)?.state, notes::checked("an answer", text)?);
    let reply = requests::reply(&state, id, text)?;
    let effect = match reply.task {
        Some(task) => format!("Answered. It goes into each prompt for task {}", task.label()),
        None => "Answered. It goes into each prompt until the run is complete".to_owned(),
    };
    send(location, &state, &Request::Reply(format!("{} {text}", reply.id)), &effect)
}

fn send(location: &Location, state: &RunState, answer: &Request, effect: &str) -> Exit {
    if request(location, &Plan::default(), answer)? {
        return done(&format!("{effect}."));
    }
    done(&format!("{effect}.\nNext: carry on\n  {}", state.start().restart_command()))
}
