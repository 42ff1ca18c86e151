//! `ralph import`, `ralph-import` and `ralph create`.

use std::path::PathBuf;

use super::args::{CreateArgs, ImportArgs, PlannerArgs};
use super::terminal::{self, Console};
use super::{Exit, Location, background, inspect, setup};
use crate::model::problem::Problem;
use crate::model::text;
use crate::setup::import::{self, Material, Request};

pub fn import(args: &ImportArgs) -> Exit {
    let stem = args.file.file_stem().unwrap_or_default().to_string_lossy();
    let folder = args.name.clone().unwrap_or_else(|| PathBuf::from(stem.trim().replace(' ', "-")));
    make_project(Material::File(&args.file), folder.clone(), args.stories, &args.planner)?;
    let files = if args.stories { import::STORY_PLAN } else { "PROMPT.md and @fix_plan.md" };
    setup::print_next(&folder, &format!("read {files}, and correct what is wrong"));
    Ok(0)
}

pub fn create(args: &CreateArgs) -> Exit {
    make_project(Material::Description(&args.description), args.name.clone(), true, &args.planner)?;
    if args.start {
        let line = ["ralph", "run", "--background"].map(Into::into);
        return background::start(&Location::exactly(&args.name)?, &line);
    }
    let first = format!("read {}, and correct what is wrong", import::STORY_PLAN);
    setup::print_next(&args.name, &first);
    Ok(0)
}

fn make_project(
    material: Material,
    folder: PathBuf,
    stories: bool,
    planner: &PlannerArgs,
) -> Result<(), Problem> {
    let model = planner.plan_model.as_deref();
    let overrides = inspect::flag_override("--plan-model", "plan_model", model)?;
    let request = Request { material, folder, stories, offline: planner.offline, overrides };
    let import::Imported { made, tally, account } =
        import::import(&request, &mut Console::new(false))?;
    setup::print_created(&request.folder, &made);
    let (total, open) = (text::count(tally.total, "task"), tally.open);
    terminal::print(&format!("The plan has {total}, of which {open} required and open."));
    account.iter().for_each(|line| terminal::print(line));
    Ok(())
}
