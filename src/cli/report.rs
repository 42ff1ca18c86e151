//! `ralph report`.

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
