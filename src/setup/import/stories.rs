//! A draft as the files of a project of stories.

use serde_json::{Value, json};

use super::draft::{Draft, DraftTask};
use crate::host::project::{Project, stack};
use crate::model::text;

pub const PLAN: &str = "scripts/ralph/prd.json";
const WRAPPER: &str = include_str!("../../../templates/ralph.sh");
const GUIDE: &str = include_str!("../../../templates/story_prompt.md");

/// For a project with no files yet: words that name a stack, its type, and its tests.
const STACKS: [(&[&str], &str, &str); 4] = [
    (&["python", "pytest", "flask", "django", "fastapi"], "python", "pytest"),
    (&["rust"], "rust", "cargo test"),
    (&["golang"], "go", "go test ./..."),
    (&["nodejs", "npm", "typescript", "javascript", "react", "vue"], "node", "npm test"),
];

pub fn requirements_name(name: &str) -> String {
    format!("tasks/prd-{}.md", text::slug(name))
}

pub fn files(project: &Project, name: &str, draft: &Draft, source: &str) -> Vec<(String, String)> {
    // Every story is required, so what the document calls optional stays in the document.
    let stories: Vec<_> = (1..).zip(draft.tasks.iter().filter(|task| !task.optional)).collect();
    let plan = json!({
        "projectName": name,
        "branchName": format!("ralph/{}", text::slug(name)),
        "description": text::one_line(&draft.goal, 1000),
        "techStack": tech_stack(project, source),
        "userStories": stories.iter().map(|&(number, task)| story(number, task)).collect::<Vec<_>>(),
    });
    let mut document = format!(
        "# {name}\n\n## Requirements\n\n{}\n\n## Stories\n{}",
        source.trim(),
        draft.caveat()
    );
    for (number, task) in stories {
        document += &format!("\n### US-{number:03}: {}\n\n", text::one_line(&task.title, 500));
        document += &bullets(&task.criteria, 1000);
    }
    if !draft.out_of_scope.is_empty() {
        document += &format!("\n## Out of scope\n\n{}", bullets(&draft.out_of_scope, 500));
    }
    let guide = GUIDE.replace("{{requirements}}", &requirements_name(name));
    vec![
        (requirements_name(name), document),
        (PLAN.to_owned(), format!("{plan:#}\n")),
        ("scripts/ralph/prompt.md".to_owned(), guide),
        ("scripts/ralph/ralph.sh".to_owned(), WRAPPER.replace('\r', "")),
        ("scripts/ralph/progress.txt".to_owned(), format!("# What was learned in {name}\n")),
    ]
}

fn bullets(items: &[String], max_chars: usize) -> String {
    items.iter().map(|item| format!("- {}\n", text::one_line(item, max_chars))).collect()
}

fn story(number: u32, task: &DraftTask) -> Value {
    json!({
        "id": format!("US-{number:03}"),
        "title": text::one_line(&task.title, 200),
        "description": task.title,
        "priority": number * 10,
        "acceptanceCriteria": task.criteria,
        "requiresBrowserCheck": task.browser_check,
        "passes": task.done,
        "notes": "",
    })
}

/// Detects the stack from the project's files, or else from the words of its requirements.
fn tech_stack(project: &Project, source: &str) -> Value {
    let mut commands = json!({"start": "", "build": "", "lint": "", "typecheck": "", "test": ""});
    let found = stack::find(&project.root).gates;
    for gate in &found {
        let slot = match gate.name.rsplit(' ').next().unwrap_or_default() {
            "build" => "build",
            "lint" | "ruff" => "lint",
            "typecheck" | "type-check" => "typecheck",
            _ => "test",
        };
        commands[slot] = match commands[slot].as_str().unwrap_or_default() {
            "" => json!(gate.run),
            earlier => json!(format!("{earlier} && {}", gate.run)),
        };
    }
    let words = text::words(&source.replace("Node.js", "nodejs").replace(" in Go", " golang"));
    let named = words.iter().find_map(|word| STACKS.iter().find(|row| row.0.contains(&&**word)));
    if found.is_empty()
        && let Some((_, _, test)) = named
    {
        commands["test"] = json!(test);
    }
    let kind = stack::kind(&project.root).or(named.map(|stack| stack.1));
    json!({"type": kind.unwrap_or("unknown"), "commands": commands})
}
