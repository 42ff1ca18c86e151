//! Finds the plans that spec-kit, Kiro, OpenSpec, Task Master and ralphex keep in a project.

use std::path::Path;

use super::{PLAN_MB, Project, has_usual_name};
use crate::host::files;
use crate::host::git::Repository;
use crate::model::plan::{Plan, ReadOptions};
use crate::model::problem::Problem;
use crate::model::settings::Settings;
use crate::model::text;

/// Each tool's folder, which has a folder with a `tasks.md` for each feature.
const FEATURE_FOLDERS: [(&str, &str); 4] = [
    ("spec-kit", "specs"),
    ("spec-kit", ".specify/specs"),
    ("Kiro", ".kiro/specs"),
    ("OpenSpec", "openspec/changes"),
];
const TASK_MASTER: [&str; 2] = [".taskmaster/tasks/tasks.json", "tasks/tasks.json"];
const RALPHEX: &str = "docs/plans";
/// What those tools put beside a plan, to say what its tasks are for.
const COMPANIONS: [&str; 9] = [
    "spec.md",
    "plan.md",
    "data-model.md",
    "research.md",
    "quickstart.md",
    "requirements.md",
    "bugfix.md",
    "proposal.md",
    "design.md",
];
const MAX_COMPANIONS: usize = 50;

#[derive(Debug, Clone)]
pub struct FoundPlan {
    pub tool: &'static str,
    pub name: String,
    /// The other plans that have open tasks.
    pub passed_over: Vec<String>,
}

struct Candidate {
    tool: &'static str,
    name: String,
    is_open: bool,
}

/// Returns the plan that is marked as active, or else the only open one, or else the newest.
pub fn choose(project: &Project, settings: &Settings) -> Result<Option<FoundPlan>, Problem> {
    let candidates = candidates(project, settings);
    let open: Vec<_> = candidates.iter().filter(|it| it.is_open).collect();
    let marked = json_text(&project.root.join(".specify/feature.json"), "feature_directory");
    // Spec-kit's older versions go by the git branch.
    let of_branch = || Repository::find(&project.root)?.branch();
    let active = marked.clone().or_else(|| of_branch().filter(|_| candidates.len() > 1));
    let active = active
        .and_then(|path| path.rsplit(['/', '\\']).find(|part| !part.is_empty()).map(str::to_owned));
    let is_active = |it: &&Candidate| {
        let feature = Path::new(&it.name).parent().map(files::name_of);
        it.tool == "spec-kit" && active.is_some() && feature == active
    };
    let saved_at =
        |it: &&Candidate| project.root.join(&it.name).metadata().and_then(|it| it.modified()).ok();
    let chosen = match (candidates.iter().find(is_active), &open[..]) {
        (Some(active), _) => Some(active),
        (None, [first, ..]) if marked.is_some() && first.tool == "spec-kit" => {
            let cause = format!(
                "spec-kit's active feature, {}, has no tasks.md",
                text::one_line(&active.unwrap_or_default(), 80)
            );
            return Err(Problem::setup(
                cause,
                format!("Make its tasks, or choose another plan, as with --plan {}", first.name),
            ));
        }
        (None, []) => candidates.iter().max_by_key(saved_at),
        (None, [only]) => Some(*only),
        (None, several) => {
            let names = text::list(several.iter().map(|it| &it.name), 30);
            let cause =
                format!("several plans have open tasks, and none is marked as active: {names}");
            return Err(Problem::setup(text::printable(&cause), "Choose one with --plan FILE"));
        }
    };
    Ok(chosen.map(|Candidate { tool, name, .. }| {
        let passed_over =
            open.iter().map(|it| it.name.clone()).filter(|other| other != name).collect();
        FoundPlan { tool, name: name.clone(), passed_over }
    }))
}

pub fn open_plans(project: &Project, settings: &Settings) -> Vec<String> {
    candidates(project, settings).into_iter().filter(|it| it.is_open).map(|it| it.name).collect()
}

fn candidates(project: &Project, settings: &Settings) -> Vec<Candidate> {
    let mut names = Vec::new();
    for (tool, folder) in FEATURE_FOLDERS {
        let features = names_in(project, folder).into_iter();
        names.extend(
            features.filter_map(|it| Some((tool, project.find(&format!("{it}/tasks.md"))?))),
        );
    }
    names.extend(TASK_MASTER.iter().find_map(|name| Some(("Task Master", project.find(name)?))));
    let documents =
        names_in(project, RALPHEX).into_iter().filter(|name| name.to_lowercase().ends_with(".md"));
    names.extend(documents.map(|name| ("ralphex", name)));
    let candidate = |(tool, name): (&'static str, String)| {
        let reading = ReadOptions { tag: active_tag(project, &name), ..ReadOptions::of(settings) };
        let plan = project
            .plan_files(&name, &reading)
            .ok()
            .filter(|it| text::decode_file(&name, it.first()).is_ok());
        // A plan that cannot be read counts as open, so that its error is shown.
        let is_open = match plan.and_then(|files| Plan::from_files(&files, false).ok()) {
            Some(plan) if tool == "ralphex" && !has_task_headings(&plan) => return None,
            Some(plan) => plan.tally().open > 0,
            None => true,
        };
        Some(Candidate { tool, name, is_open })
    };
    names.into_iter().filter_map(candidate).collect()
}

fn has_task_headings(plan: &Plan) -> bool {
    plan.tasks.iter().any(|task| !task.item.steps.is_empty())
}

/// The paths of a folder's entries, from the root and sorted.
fn names_in(project: &Project, folder: &str) -> Vec<String> {
    let entries = files::entries(&project.root.join(folder));
    let mut names: Vec<_> =
        entries.iter().map(|path| format!("{folder}/{}", files::name_of(path))).collect();
    names.sort();
    names
}

pub fn active_tag(project: &Project, plan: &str) -> Option<String> {
    let above_plan =
        Path::new(plan).parent().and_then(Path::parent).filter(|it| it.ends_with(".taskmaster"));
    json_text(
        &project.root.join(above_plan.unwrap_or(".taskmaster".as_ref())).join("state.json"),
        "currentTag",
    )
}

fn json_text(file: &Path, key: &str) -> Option<String> {
    let source = text::decode(&files::read_up_to(file, PLAN_MB).ok()??);
    let root = text::parse_json(&source).ok()??;
    Some(root.as_object()?.get_string(key)?.value.to_string())
}

/// Returns the documents beside another tool's Markdown plan that its tasks come from.
pub fn companions(project: &Project, name: &str, plan: &Plan) -> Vec<String> {
    let is_json = plan.metadata.as_ref().is_some_and(|it| !it.is_markdown);
    // The files beside a ralphex plan are other plans.
    if is_json || has_usual_name(name) || has_task_headings(plan) {
        return Vec::new();
    }
    let folder = name.rfind('/').map_or("", |slash| &name[..=slash]);
    let specs =
        names_in(project, &format!("{folder}specs")).into_iter().map(|it| format!("{it}/spec.md"));
    let specs = specs.filter(|_| project.find(&format!("{folder}proposal.md")).is_some());
    let wanted = COMPANIONS.iter().map(|file| format!("{folder}{file}")).chain(specs);
    wanted.filter_map(|it| project.find(&it)).filter(|it| it != name).take(MAX_COMPANIONS).collect()
}
