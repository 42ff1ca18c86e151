//! `ralph setup`, `ralph init` and `ralph templates`.

use std::path::Path;

use super::doctor::{self, Finding};
use super::{Exit, Location, inspect, terminal};
use crate::host::process;
use crate::host::project::{CONFIG, Overrides, YAML};
use crate::model::problem::Problem;
use crate::model::text;
use crate::setup::scaffold::templates::TemplateFolder;
use crate::setup::scaffold::{self, Made};
use crate::view::render::Tone;

pub fn setup(folder: &Path) -> Exit {
    print_created(folder, &scaffold::setup_with(folder, Vec::new())?);
    print_next(folder, "write your goal in PROMPT.md and your tasks in @fix_plan.md");
    Ok(0)
}

pub fn init(location: &Location, run_gates: bool) -> Exit {
    let proposal = scaffold::init::init(&location.project)?;
    print_created(&location.project.root, &proposal.made);
    if !proposal.found.gates.is_empty() {
        let gates = text::list(proposal.found.gates.iter().map(|gate| &gate.run), usize::MAX);
        let outcome = if proposal.is_applied {
            format!("written to {CONFIG}")
        } else {
            "your own settings are kept".to_owned()
        };
        terminal::print(&format!(
            "Proposed from the stack ({outcome}):\n  gates: {gates}\n  allowed_tools: {}",
            proposal.allowed_tools.join(", ")
        ));
    }
    let resolved = inspect::resolve(location, &Default::default(), &Overrides::default())?;
    resolved.warnings().iter().for_each(|warning| terminal::warn(warning));
    let settings = resolved.settings();
    let gates = inspect::gates(location, &settings, &Default::default()).gates;
    for notice in proposal.found.notices() {
        Finding::Warning(notice).show("gates");
    }
    if gates.is_empty() {
        let none = format!("none was found, so nothing will be tested. Set \"gates\" in {CONFIG}");
        Finding::Warning(none).show("gates");
    }
    if run_gates {
        let runtime = process::runtime().map_err(|error| Problem::system("start", error))?;
        match resolved
            .may_run()
            .map_err(Problem::from)
            .and_then(|()| doctor::scope(location, &settings))
        {
            Ok(scope) => {
                for gate in &gates {
                    runtime
                        .block_on(doctor::try_gate(location, gate, &settings, &scope))
                        .show("gates");
                }
            }
            Err(refusal) => terminal::warn(&refusal.to_string()),
        }
    }
    let is_new = |name: &str| proposal.made.created.iter().any(|created| created == name);
    let first = if is_new("PROMPT.md") || is_new("@fix_plan.md") {
        "write your goal in the prompt and your tasks in the plan"
    } else {
        "check the tasks with `ralph tasks`"
    };
    print_next(Path::new("."), first);
    Ok(0)
}

pub fn init_yaml(location: &Location, agent: &str) -> Exit {
    let agent = crate::host::agent::capabilities(agent)?.name;
    print_created(&location.project.root, &scaffold::init::yaml(&location.project, agent)?);
    terminal::print_toned(Tone::Strong, "Next: write your goal in PROMPT.md; then");
    terminal::print(&format!("  ralph run -c {YAML} -H builtin:code-assist"));
    Ok(0)
}

pub fn print_created(folder: &Path, made: &Made) {
    let named = |files: &[String]| {
        text::list(files.iter().filter(|name| !name.ends_with(".gitkeep")), usize::MAX)
    };
    let (created, existing) = (named(&made.created), named(&made.existing));
    let created = if created.is_empty() { "nothing was missing" } else { &created };
    terminal::print_toned(Tone::Good, &format!("Set up {}: {created}", folder.display()));
    if !existing.is_empty() {
        terminal::print(&format!("Kept as they were: {existing}"));
    }
    if !made.git.is_empty() {
        terminal::print(&made.git);
    }
}

pub fn print_next(folder: &Path, first: &str) {
    terminal::print_toned(Tone::Strong, &format!("Next: {first}; then"));
    if folder != Path::new(".") {
        terminal::print(&format!("  cd {}", text::quote_argument(&folder.to_string_lossy())));
    }
    terminal::print("  ralph-loop --max-loops 5");
}

pub fn init_skill(location: &Location) -> Exit {
    print_created(&location.project.root, &scaffold::init::skill(&location.project)?);
    terminal::print("In Claude Code, type /ralph, or ask it to hand the work to Ralph.");
    Ok(0)
}

pub fn templates(remove: bool) -> Exit {
    let mut folder = TemplateFolder::open()
        .ok_or_else(|| Problem::setup("you have no home folder for the templates", "Set HOME"))?;
    let place = folder.path.display().to_string();
    if remove {
        folder.remove_copies()?;
        terminal::print(&format!("Only templates of your own are left in {place}, if any."));
        return Ok(0);
    }
    let kept = text::list(folder.write_copies()?, usize::MAX);
    terminal::print(&format!("The templates for new projects are in {place}, for you to edit."));
    if !kept.is_empty() {
        terminal::print(&format!("Kept as they were, since they are yours: {kept}"));
    }
    Ok(0)
}
