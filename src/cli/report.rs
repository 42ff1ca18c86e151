//! `ralph report`.

use super::args::Format;
use super::{Exit, Here, terminal};
use crate::model::problem::Problem;
use crate::view::history::Follower;
use crate::view::report::{self, Report};

pub fn report(here: &Here, format: Format) -> Exit {
    let follower = Follower::open(&here.store)?;
    if follower.view().state.number == 0 {
        return Err(Problem::refused(
            "this project has had no run to report on. Start one with `ralph-loop`".to_owned(),
        ));
    }
    let report = Report::of(&follower.view(), &follower.plan());
    match format {
        Format::Md => terminal::print(report::markdown(&report).trim_end()),
        Format::Html => terminal::print(report::html(&report).trim_end()),
        Format::Json => terminal::print_json(&report),
    }
    Ok(0)
}
