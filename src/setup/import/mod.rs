//! Turns a requirements document into a project.

mod ask;
mod build_order;
mod docx;
mod draft;
mod json;
mod offline;
mod outline;
pub mod pdf;
mod postponed;
mod scope_marks;
mod sections;
mod source;
mod stages;
mod stories;
mod terms;
mod tree;

use std::path::{Path, PathBuf};

use self::draft::Draft;
pub use self::stories::PLAN as STORY_PLAN;
use crate::host::files::{self, Context};
use crate::host::project::{
    Config, Overrides, PLAN_MB, PLANS, PROMPT_MB, PROMPTS, Project, STORIES,
};
use crate::host::store::Home;
use crate::model::plan::{PlanFiles, Tally};
use crate::model::problem::Problem;
use crate::setup::scaffold::{self, Made};
use crate::view::render::Reporter;

const REQUIREMENTS: &str = "specs/requirements.md";
const MAX_TEXT_MB: usize = 4;

pub enum Material<'a> {
    File(&'a Path),
    Description(&'a str),
}

pub struct Request<'a> {
    pub material: Material<'a>,
    pub folder: PathBuf,
    /// Make a plan of stories, and not a checklist.
    pub stories: bool,
    pub offline: bool,
    pub overrides: Overrides,
}

pub struct Imported {
    pub made: Made,
    pub tally: Tally,
    /// Which sections gave no required task and why, and where the whole document is.
    pub account: Vec<String>,
}

/// Drafts the plan, and only then writes the project's files: all of them, or none.
pub fn import(request: &Request, reporter: &mut dyn Reporter) -> Result<Imported, Problem> {
    let source = match request.material {
        Material::File(file) => source::read(file)?,
        Material::Description(description) => source::from_description(description)?,
    };
    let project = new_project(&request.folder, request.stories)?;
    let resolved = Config::load(&project, &request.overrides)?.resolve(&[])?;
    let draft = if request.offline {
        match request.material {
            Material::Description(_) => offline::from_description(&source.text),
            Material::File(file) => {
                let cause = format!(
                    "{} has no list of requirements that Ralph can find, or puts them all off",
                    file.display()
                );
                let hint = "List them under a heading such as \"Requirements\", or leave out \
                            --offline to have the agent read it";
                offline::draft(source.outline.as_ref().unwrap_or(&source.text))
                    .ok_or(Problem::setup(cause, hint))?
            }
        }
    } else {
        resolved.may_run()?;
        ask::draft(&source.text, &resolved, &Home::locate()?.project(&project.root), reporter)?
    };
    // Check again, since the call may have taken minutes.
    new_project(&project.root, request.stories)?;
    let ((made, tally), document) = if request.stories {
        (
            write_stories(&project, &draft, &source.text)?,
            stories::requirements_name(&files::name_of(&project.root)),
        )
    } else {
        let plan = draft.plan();
        check_size("plan", &plan, PLAN_MB)?;
        let tally =
            crate::model::plan::parse(&plan, &resolved.settings().optional_headings).tally();
        ((write(&project, &draft, plan, source.text)?, tally), REQUIREMENTS.to_owned())
    };
    let mut account = draft.account();
    account.push(format!("The whole document is in {document}."));
    Ok(Imported { made, tally, account })
}

/// Refuses a file that a run would refuse to read.
fn check_size(what: &str, text: &str, max_mb: u64) -> Result<(), Problem> {
    if text.len() as u64 > max_mb << 20 {
        let cause = format!(
            "the {what} would be larger than the {max_mb} MB that a run reads, so nothing was \
             written"
        );
        return Err(Problem::setup(cause, "Split the document, and import one part at a time"));
    }
    Ok(())
}

fn write_stories(project: &Project, draft: &Draft, source: &str) -> Result<(Made, Tally), Problem> {
    let files = stories::files(project, &files::name_of(&project.root), draft, source);
    let plan = files.iter().find(|(name, _)| name == STORY_PLAN).map_or("", |(_, text)| text);
    check_size("plan", plan, PLAN_MB)?;
    let plan = PlanFiles::of(vec![(STORY_PLAN.to_owned(), plan.into())]);
    let tally = plan.read()?.tally();
    Ok((scaffold::with_stories(&project.root, files)?, tally))
}

/// Returns the project to create, which need not exist yet. Fails if it cannot be written or has a
/// plan already, so that this is known before a call is paid for.
fn new_project(folder: &Path, for_stories: bool) -> Result<Project, Problem> {
    if !folder.exists() {
        let absolute = std::path::absolute(folder).to("find", folder)?;
        let existing = absolute.ancestors().find(|ancestor| ancestor.exists()).unwrap_or(&absolute);
        tempfile::tempdir_in(existing).to("make a project in", existing)?;
        let missing = absolute.strip_prefix(existing).unwrap_or(folder);
        return Ok(Project { root: Project::at(existing)?.root.join(missing) });
    }
    let project = Project::at(folder)?;
    let document = stories::requirements_name(&files::name_of(&project.root));
    let own = if for_stories { vec![&*document] } else { [&PROMPTS[..], &[REQUIREMENTS]].concat() };
    let plans = PLANS.iter().chain(if for_stories { &STORIES[..] } else { &[] });
    let cause = match own.iter().chain(plans).find_map(|name| project.find(name)) {
        _ if !folder.is_dir() => "is a file".to_owned(),
        Some(name) => format!("already has {name}, and nothing is overwritten"),
        None => return Ok(project),
    };
    Err(Problem::setup(format!("{} {cause}", folder.display()), "Give the project another name"))
}

fn write(project: &Project, draft: &Draft, plan: String, source: String) -> Result<Made, Problem> {
    let template = scaffold::templates::filled(&files::name_of(&project.root))?.swap_remove(0).1;
    let prompt = draft.prompt(&template);
    check_size("prompt", &prompt, PROMPT_MB)?;
    let own = [(PROMPTS[0], prompt), (PLANS[0], plan), (REQUIREMENTS, source)];
    scaffold::setup_with(&project.root, own.map(|(name, text)| (name.to_owned(), text)).to_vec())
}
