//! Turns a requirements document into a project.

mod ask;
mod docx;
mod draft;
mod json;
mod offline;
mod outline;
pub mod pdf;
mod sections;
mod source;

use std::path::{Path, PathBuf};

use self::draft::Draft;
use crate::files::{self, Context};
use crate::plan::Tally;
use crate::project::{Config, Overrides, PLANS, PROMPTS, Project};
use crate::runner::{Line, RunError, Screen, Tone};
use crate::scaffold::{self, Made};
use crate::store::Home;

const REQUIREMENTS: &str = "specs/requirements.md";

pub struct Request<'a> {
    pub file: &'a Path,
    pub folder: PathBuf,
    pub offline: bool,
    pub overrides: Overrides,
}

/// Nothing is written until the plan is in hand, and then all of it or none.
pub fn import(request: &Request, screen: &mut dyn Screen) -> Result<(Made, Tally), RunError> {
    let source = source::read(request.file)?;
    let project = vacant(&request.folder)?;
    let resolved = Config::load(&project, &request.overrides)?.resolve(&[])?;
    let draft = if request.offline {
        offline::draft(source.outline.as_deref().unwrap_or(&source.text)).ok_or_else(|| {
            RunError::Refused(format!(
                "{} has no list of requirements that Ralph can find. List them under a heading \
                 such as \"Requirements\", or leave out --offline to have the agent read it",
                request.file.display()
            ))
        })?
    } else {
        resolved.may_run()?;
        ask::draft(&source.text, &resolved, &Home::locate()?.project(&project.root), screen)?
    };
    if !draft.passed_over.is_empty() {
        screen.line(&Line::new(
            Tone::Warning,
            format!(
                "Note: no task came from these sections: {}",
                crate::text::list(&draft.passed_over, 30)
            ),
        ));
    }
    let plan = draft.plan();
    let tally = crate::plan::parse(&plan, &resolved.settings().optional_headings).tally();
    Ok((write(&project, &draft, plan, source.text)?, tally))
}

/// The project to be, which need not exist yet. It is checked before any call is paid for.
fn vacant(folder: &Path) -> Result<Project, RunError> {
    if !folder.exists() {
        let absolute = std::path::absolute(folder).to("find", folder)?;
        let existing = absolute.ancestors().find(|above| above.exists()).unwrap_or(&absolute);
        tempfile::tempdir_in(existing).to("make a project in", existing)?;
        return Ok(Project {
            root: Project::at(existing)?
                .root
                .join(absolute.strip_prefix(existing).unwrap_or(folder)),
        });
    }
    let project = Project::at(folder)?;
    let taken =
        PROMPTS.into_iter().chain(PLANS).chain([REQUIREMENTS]).find_map(|name| project.find(name));
    match taken {
        _ if !folder.is_dir() => Err(RunError::Refused(format!(
            "{} is a file. Give the project another name",
            folder.display()
        ))),
        Some(name) => Err(RunError::Refused(format!(
            "{} already has {name}, and nothing is overwritten. Give the project another name",
            folder.display()
        ))),
        None => Ok(project),
    }
}

fn write(project: &Project, draft: &Draft, plan: String, source: String) -> Result<Made, RunError> {
    // The call may have taken minutes.
    vacant(&project.root)?;
    let template = scaffold::templates(&files::name_of(&project.root))?.swap_remove(0).1;
    let own = [(PROMPTS[0], draft.prompt(&template)), (PLANS[0], plan), (REQUIREMENTS, source)];
    Ok(scaffold::setup_with(
        &project.root,
        own.map(|(name, text)| (name.to_owned(), text)).to_vec(),
    )?)
}
