//! `ralph report`.

use super::args::Format;
use super::{Exit, Location, terminal};
use crate::model::problem::Problem;
use crate::view::history::Follower;
use crate::view::report::{self, Report};

pub fn report(location: &Location, format: Format) -> Exit {
    let follower = Follower::open(&location.store)?;
    if follower.view().state.number() == 0 {
        let cause = "this project has had no run to report on";
        return Err(Problem::setup(cause, "Start one with `ralph-loop`"));
    }
    let report = Report::of(&follower.view(), &follower.plan()?);
    match format {
        Format::Md => terminal::print(report::markdown(&report).trim_end()),
        Format::Html => terminal::print(report::html(&report).trim_end()),
        Format::Json => terminal::print_json(&report),
    }
    Ok(0)
}
