//! `ralph report` and `ralph review`.

use super::args::Format;
use super::task_work::TaskWork;
use super::{Exit, Location, terminal};
use crate::view::report;

pub fn report(location: &Location, format: Format) -> Exit {
    let mut report = report::read(&location.store)?;
    if matches!(format, Format::Html) {
        // A plan or settings that cannot be read are no reason to show no diff.
        let work = TaskWork::read(location).ok();
        let is_work = |path: &str| work.as_ref().is_none_or(|work| work.is_work(path));
        report::add_patches(&mut report, &location.project, &location.store, &is_work);
    }
    match format {
        Format::Md => terminal::print(report::markdown(&report).trim_end()),
        Format::Html => terminal::print(report::html(&report).trim_end()),
        Format::Json => terminal::print_json(&report),
    }
    Ok(0)
}

/// `ralph review`. Findings are advice, so only a review that fails gives an exit code other than 0.
pub fn review(location: &Location, agent: Option<String>) -> Exit {
    let state = crate::host::store::journal::Journal::read(&location.store)?.state;
    if state.number() == 0 {
        return Err(crate::model::problem::Problem::setup(
            "this project has had no run to review",
            "Start one with `ralph-loop`",
        ));
    }
    let opinion = crate::run::review::of_last_run(
        &location.workspace(&state)?,
        &location.store,
        &state,
        agent,
    )?;
    terminal::print_lines(&crate::view::render::opinion_lines(&opinion));
    opinion.cost.iter().for_each(|cost| terminal::print(&format!("The review cost {cost}.")));
    opinion
        .tokens
        .iter()
        .for_each(|tokens| terminal::print(&format!("It used {}.", tokens.describe())));
    Ok(u8::from(opinion.failure.is_some()))
}
