//! A goal and its tasks, from the agent or from the document's lists, and the files made of them.

use serde::Deserialize;

use crate::model::text;

#[derive(Debug, Default, Deserialize)]
pub struct Draft {
    pub goal: String,
    pub tasks: Vec<DraftTask>,
    #[serde(default)]
    pub out_of_scope: Vec<String>,
    /// The document's sections that gave no task.
    #[serde(skip)]
    pub unused_sections: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
pub struct DraftTask {
    pub title: String,
    pub criteria: Vec<String>,
    #[serde(default)]
    pub optional: bool,
    #[serde(default)]
    pub browser_check: bool,
    #[serde(skip)]
    pub done: bool,
    #[serde(skip)]
    pub section: String,
}

impl Draft {
    pub fn plan(&self) -> String {
        let mut plan = "# Plan\n".to_owned();
        for optional in [false, true] {
            let mut heading = String::new();
            for task in self.tasks.iter().filter(|task| task.optional == optional) {
                let section = escape(&task.section, 100);
                // A section's name must not make its tasks optional, or be read as a legend.
                let is_safe = !section.is_empty()
                    && !text::pattern!(r"(?i)optional|future|nice.to.have|legend|status key|图例")
                        .is_match(&section);
                let section = if is_safe { &section } else { "Tasks" };
                let wanted = if optional { "Optional" } else { section };
                if wanted != heading {
                    plan += &format!("\n## {wanted}\n\n");
                    heading = wanted.to_owned();
                }
                let mark = if task.done { 'x' } else { ' ' };
                plan += &format!("- [{mark}] {}\n", escape(&task.title, 500));
                for criterion in &task.criteria {
                    plan += &format!("  - Check: {}\n", escape(criterion, 1000));
                }
            }
        }
        plan
    }

    /// Returns the template with the goal in place of its placeholder, or else at its end.
    pub fn prompt(&self, template: &str) -> String {
        let goal = format!(
            "{}\n\nThe full requirements are in `specs/requirements.md`. Where the plan and they \
             differ, they hold.",
            text::printable(&self.goal).trim()
        );
        let mut goal = goal.trim_start().to_owned();
        if !self.out_of_scope.is_empty() {
            goal += "\n\nOut of scope, so do not build:\n";
            for item in &self.out_of_scope {
                goal += &format!("\n- {}", text::one_line(item, 500));
            }
        }
        match text::pattern!(r"(## Goal\s*)<!--[^>]*-->").captures(template) {
            Some(found) => template.replacen(&found[0], &format!("{}{goal}", &found[1]), 1),
            None => format!("{}\n\n## Goal\n\n{goal}\n", template.trim_end()),
        }
    }
}

/// Returns one line that cannot open a comment or a fence, or be read as another checkbox.
fn escape(line: &str, max: usize) -> String {
    let line = text::one_line(line, max)
        .replace("<!--", "&lt;!--")
        .replace("```", "'''")
        .replace("~~~", "---");
    text::pattern!(r"\[(\s*\S?\u{fe0f}?\s*)\]").replace_all(&line, "($1)").into_owned()
}
