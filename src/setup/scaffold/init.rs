//! Adds to an existing repository what Ralph needs and it lacks.

use serde_json::{Value, json};

use super::{Made, add_missing, templates};
use crate::host::project::stack::{self, Found};
use crate::host::project::{CONFIG, Config, NOTES, Overrides, PLANS, PROMPTS, Project, YAML};
use crate::model::problem::Problem;

pub struct Proposal {
    pub made: Made,
    pub found: Found,
    pub allowed_tools: Vec<String>,
    /// Whether the proposal was written to a new settings file. False if the project has its own.
    pub is_applied: bool,
}

pub fn yaml(project: &Project, agent: &str) -> Result<Made, Problem> {
    let text = include_str!("../../../templates/ralph.yml").replace("{{agent}}", agent);
    add_missing(project, vec![(YAML.to_owned(), text)])
}

pub fn init(project: &Project) -> Result<Proposal, Problem> {
    let config = Config::load(project, &Overrides::default())?;
    let settings = config.resolve(&[])?.settings();
    let found = stack::find(&project.root);
    let tools = found.gates.iter().filter_map(|gate| gate.run.split(' ').next());
    let mut allowed_tools: Vec<_> = tools.map(|tool| format!("Bash({tool} *)")).collect();
    allowed_tools.dedup();

    let (mut wanted, mut present) = (Vec::new(), Vec::new());
    // A checklist would take the place of the stories, or of another tool's plan.
    let stories = project
        .plan(&settings)
        .ok()
        .and_then(|(file, plan)| file.filter(|it| plan.metadata.is_some() || it.is_found()));
    let has_other_plan =
        stories.is_some() || (!project.has_own_plan() && project.unused_plans(&settings).is_some());
    present.extend(stories.as_ref().map(|file| file.document.name.clone()));
    let kinds =
        [(&PROMPTS[..], &settings.prompt_file), (&PLANS, &settings.plan_file), (&NOTES, &None)];
    let checks: String = found.gates.iter().map(|gate| format!("\n    {}", gate.run)).collect();
    let templates =
        templates::filled(&crate::host::files::name_of(&project.root))?.into_iter().zip(kinds);
    for ((name, mut text), (usual, chosen)) in templates.skip(if has_other_plan { 2 } else { 0 }) {
        if !checks.is_empty() {
            text = text.replace("## Test\n", &format!("## Test\n{checks}\n"));
        }
        match project.present(chosen.as_deref(), usual).into_iter().next() {
            Some(name) => present.push(name),
            None => wanted.push((chosen.clone().unwrap_or(name), text)),
        }
    }
    let initial_file = config.initial_file();
    let is_applied = initial_file.is_some();
    if let Some(mut file) = initial_file.and_then(|text| serde_json::from_str::<Value>(&text).ok())
    {
        // If no gates were found the setting stays unset, so that later checks are detected.
        if !found.gates.is_empty() && settings.gates.is_none() {
            file["gates"] = found.gates.iter().map(|gate| &*gate.run).collect();
            file["allowed_tools"] = json!([settings.allowed_tools, allowed_tools.clone()].concat());
        }
        wanted.push((CONFIG.to_owned(), format!("{file:#}\n")));
    }
    let mut made = add_missing(project, wanted)?;
    made.existing.extend(present);
    Ok(Proposal { made, found, allowed_tools, is_applied })
}

pub fn skill(project: &Project) -> Result<Made, Problem> {
    let skill = include_str!("../../../templates/skill.md");
    add_missing(project, vec![(".claude/skills/ralph/SKILL.md".to_owned(), skill.to_owned())])
}
