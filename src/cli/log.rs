//! `ralph log`.

use std::io::{self, IsTerminal, Write};
use std::path::Path;

use super::{Exit, Location, terminal};
use crate::host::agent::transcript;
use crate::host::files;
use crate::host::store::journal::Journal;
use crate::model::problem::Problem;
use crate::model::text;
use crate::view;

/// Above the size at which a call's log is cut.
const MAX_LOG_MB: u64 = 64;

pub fn log(location: &Location, number: Option<usize>, is_raw: bool) -> Exit {
    let (state, calls) = Journal::last_calls(&location.store)?;
    if calls.is_empty() {
        return Err(Problem::setup("the agent has not been called here yet", "Run `ralph-loop`"));
    }
    let number = number.unwrap_or(calls.len());
    let Some(call) = number.checked_sub(1).and_then(|index| calls.get(index)) else {
        let hint =
            format!("This run has made {}, counted from 1", text::count(calls.len(), "call"));
        return Err(Problem::setup(format!("there is no call {number}"), hint));
    };
    let path = Path::new(state.records_folder()).join(&call.log);
    let Some(output) = files::read_up_to(&path, MAX_LOG_MB)? else {
        let cause = format!("the log of call {number}, {}, is gone", path.display());
        return Err(Problem::setup(cause, "Ralph deletes the oldest logs beyond max_log_mb"));
    };
    if !is_raw {
        terminal::print_lines(&[view::transcript::heading(number, call)]);
        for entry in transcript::read(&call.agent, &output)? {
            terminal::print_lines(&view::transcript::lines(&entry));
        }
    } else if io::stdout().is_terminal() {
        terminal::print(text::printable(&String::from_utf8_lossy(&output)).trim_end());
    } else {
        // An error means that nobody is reading any more.
        let _ = io::stdout().write_all(&output);
    }
    Ok(0)
}
