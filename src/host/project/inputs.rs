//! The user's prompt, plan and notes, as they were read.

use super::other_tools::FoundPlan;
use super::{Project, StoryFiles};
use crate::model::plan::stories::PlanMetadata;
use crate::model::plan::{self, Plan, PlanFiles};
use crate::model::prompt::Document;
use crate::model::text::{self, templates};
use crate::model::units::ContentId;

/// A user's file: its bytes, and its decoded text.
#[derive(Debug, Clone)]
pub struct Input {
    pub bytes: Vec<u8>,
    pub document: Document,
    /// For a plan of stories: this file, and those of its modules.
    pub(super) stories: Option<PlanFiles>,
    /// Other files that could have been chosen in its place.
    pub(super) alternatives: Vec<String>,
    /// Set if this is another tool's plan, which Ralph has found by itself.
    pub(super) found: Option<FoundPlan>,
}

impl Input {
    /// The bytes that are stored as a copy of a plan, for [`Plan::from_stored_copy`].
    pub fn copy(&self) -> Vec<u8> {
        self.stories.as_ref().map_or_else(|| self.bytes.clone(), PlanFiles::pack)
    }

    pub fn is_found(&self) -> bool {
        self.found.is_some()
    }

    /// What a user should know of how this file has been read as `plan`.
    pub fn remarks(&self, plan: &Plan) -> Vec<String> {
        let (name, mut remarks) = (&self.document.name, Vec::from_iter(self.choice()));
        remarks.extend(other_tags(plan));
        if let Some(PlanMetadata { missing_tag: Some(missing), tag: Some(tag), .. }) =
            &plan.metadata
        {
            remarks.push(text::printable(&format!(
                "{name} has no list for the active tag {missing}, so the tag {tag} is run"
            )));
        }
        if !plan.extras.passed_over.is_empty() {
            let lines = text::list(&plan.extras.passed_over, 10);
            remarks.push(format!("an open box in a code fence, a comment, a legend or a sentence is no task. {name} has such a box on line {lines}"));
        }
        if plan.extras.has_unquoted_gate {
            remarks.push(format!(
                "a validation command in {name} is not run, because it is not in backticks"
            ));
        }
        remarks
    }

    /// Returns a notice that names the chosen file, if Ralph had to choose.
    pub fn choice(&self) -> Option<String> {
        if let Some(FoundPlan { tool, name, passed_over }) = &self.found {
            let others = match text::list(passed_over, 5) {
                others if others.is_empty() => others,
                others => format!(", and not {others} (--plan chooses)"),
            };
            return Some(text::printable(&format!("using the {tool} plan {name}{others}")));
        }
        if self.alternatives.is_empty() {
            return None;
        }
        let (name, others) = (&self.document.name, self.alternatives.join(" or "));
        Some(format!("using {name}, and not {others} (--plan or --prompt-file chooses)"))
    }
}

fn other_tags(plan: &Plan) -> Option<String> {
    let metadata = plan.metadata.as_ref().filter(|it| !it.other_open_tags.is_empty())?;
    let (tag, others) =
        (text::one_line(metadata.tag.as_ref()?, 80), text::list(&metadata.other_open_tags, 10));
    Some(format!(
        "only the tag {tag} is run, and there are open tasks under {others}. `task-master use-tag NAME` changes the tag"
    ))
}

pub struct Inputs {
    /// `None` if a goal takes its place. Stories and other tools' plans need no prompt.
    pub prompt: Option<Input>,
    pub goal: Option<String>,
    /// The `prompt.md` in the folder of a plan of stories.
    pub guide: Option<Input>,
    pub plan_file: Option<Input>,
    pub notes: Option<Input>,
    pub plan: Plan,
    /// The names of the documents that the plan's tasks come from.
    pub companions: Vec<String>,
}

impl Inputs {
    /// Whether the prompt and any plan are still as `ralph setup` or `ralph init` wrote them.
    pub(super) fn are_untouched_templates(&self) -> bool {
        let is_untouched =
            |file: &Input, template| templates::is_untouched(&file.document.text, template);
        self.prompt.as_ref().is_some_and(|file| is_untouched(file, templates::PROMPT))
            && self.plan_file.as_ref().is_none_or(|file| is_untouched(file, templates::PLAN))
    }

    /// What a user should know about these files before a run.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks: Vec<_> = self.prompt.iter().filter_map(Input::choice).collect();
        remarks.extend(self.plan_file.iter().flat_map(|file| file.remarks(&self.plan)));
        let tally = self.plan.tally();
        if let Some(Input { document: Document { name, text }, stories: None, .. }) =
            &self.plan_file
            && text::pattern!(r"(?mi)^\s*[-*+] +gate: *[^`\s]").is_match(text)
        {
            remarks.push(format!(
                "a \"gate:\" line in {name} is not run, because its command is not in backticks"
            ));
        }
        if let Some(Input { document: Document { name, text }, .. }) = &self.prompt {
            if text::pattern!(r"## Goal\s*<!--[^>]*-->\s*## ").is_match(text) {
                remarks.push(format!(
                    "the Goal in {name} is still empty, so the agent has only the plan to go by"
                ));
            }
            if tally.total == 0 && plan::parse(text, &[]).tally().open > 0 {
                remarks.push(format!(
                    "the boxes in {name} are not tasks. To have Ralph hold the agent to them, move \
                     them to @fix_plan.md"
                ));
            }
        }
        let not_required =
            self.plan.tasks.iter().filter(|task| !task.required && !task.done).count();
        if not_required > 0 {
            let why = if self.plan.metadata.as_ref().is_some_and(|it| !it.is_markdown) {
                "that the plan leaves out"
            } else {
                "under an optional heading or with a star"
            };
            remarks.push(format!(
                "a run does not wait for {} {why} (see `ralph tasks`)",
                text::count(not_required, "task")
            ));
        }
        remarks
    }

    pub(super) fn other_tags(&self) -> Option<String> {
        other_tags(&self.plan).as_deref().map(text::capitalised)
    }

    /// Identifies the prompt's text. Saving it with other line endings does not change the id.
    pub fn prompt_id(&self) -> ContentId {
        let text = self.prompt.as_ref().map(|file| &file.document.text).or(self.goal.as_ref());
        ContentId::of(text.map_or("", |text| text.trim()).as_bytes())
    }

    /// Each file's name and bytes. The prompt, if there is one, is the first.
    pub fn files(&self) -> Vec<(String, &[u8])> {
        let own = [&self.prompt, &self.guide, &self.plan_file, &self.notes].into_iter().flatten();
        let modules =
            self.plan_file.iter().flat_map(|file| &file.stories).flat_map(|plan| &plan.0[1..]);
        own.map(|file| (file.document.name.clone(), &file.bytes[..]))
            .chain(modules.map(|(name, bytes)| (name.clone(), &bytes[..])))
            .collect()
    }

    pub fn branch(&self) -> Option<&String> {
        self.plan.metadata.as_ref()?.branch.as_ref()
    }

    /// `None` for a checklist.
    pub fn story_files(&self, project: &Project) -> Option<StoryFiles> {
        let file = self.plan_file.as_ref().filter(|file| file.stories.is_some())?;
        Some(project.story_files(&file.document.name))
    }
}
