//! The user's prompt, plan and notes, as they were read.

use super::{Project, StoryFiles};
use crate::model::plan::{Plan, PlanFiles};
use crate::model::prompt::Document;
use crate::model::text::{self, templates};
use crate::model::units::ContentId;

/// A user's file, as saved and as read.
#[derive(Debug, Clone)]
pub struct Input {
    pub bytes: Vec<u8>,
    pub document: Document,
    /// For a plan of stories: this file, and those of its modules.
    pub(super) stories: Option<PlanFiles>,
    /// Other files that could have been taken for it.
    pub(super) passed_over: Vec<String>,
}

impl Input {
    /// A plan as it is kept, for [`Plan::of_copy`].
    pub fn copy(&self) -> Vec<u8> {
        self.stories.as_ref().map_or_else(|| self.bytes.clone(), PlanFiles::pack)
    }

    pub fn choice(&self) -> Option<String> {
        (!self.passed_over.is_empty()).then(|| {
            format!(
                "using {}, and not {} (--plan or --prompt-file chooses)",
                self.document.name,
                self.passed_over.join(" or ")
            )
        })
    }
}

pub struct Inputs {
    /// `None` with a goal in its place, or for stories, which need none.
    pub prompt: Option<Input>,
    pub goal: Option<String>,
    /// The `prompt.md` beside a plan of stories.
    pub guide: Option<Input>,
    pub plan_file: Option<Input>,
    pub notes: Option<Input>,
    pub plan: Plan,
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
        let (prompt, tally) = (self.prompt.as_ref().map(|file| &file.document), self.plan.tally());
        let no_goal = text::pattern!(r"## Goal\s*<!--[^>]*-->\s*## ");
        let optional = text::count(tally.total - tally.required, "task");
        let remarks = [
            self.prompt.as_ref().and_then(Input::choice),
            self.plan_file.as_ref().and_then(Input::choice),
            prompt.filter(|prompt| no_goal.is_match(&prompt.text)).map(|prompt| {
                format!(
                    "the Goal in {} is still empty, so the agent has only the plan to go by",
                    prompt.name
                )
            }),
            prompt
                .filter(|it| tally.total == 0 && crate::model::plan::parse(&it.text, &[]).tally().open > 0)
                .map(|it| format!("the boxes in {} are not tasks. To have Ralph hold the agent to them, move them to @fix_plan.md", it.name)),
            (tally.total > tally.required).then(|| {
                format!(
                    "a run does not wait for {optional} under an optional heading (see `ralph \
                     tasks`)"
                )
            }),
        ];
        remarks.into_iter().flatten().collect()
    }

    /// Saving the same words with other line endings does not make a new prompt.
    pub fn prompt_id(&self) -> ContentId {
        let words = self.prompt.as_ref().map(|file| &file.document.text).or(self.goal.as_ref());
        ContentId::of(words.map_or("", |words| words.trim()).as_bytes())
    }

    /// Each one's name and bytes. The prompt, if there is one, is the first.
    pub fn files(&self) -> Vec<(String, &[u8])> {
        let own = [&self.prompt, &self.guide, &self.plan_file, &self.notes].into_iter().flatten();
        let modules =
            self.plan_file.iter().flat_map(|file| &file.stories).flat_map(|it| &it.0[1..]);
        own.map(|file| (file.document.name.clone(), &file.bytes[..]))
            .chain(modules.map(|(name, bytes)| (name.clone(), &bytes[..])))
            .collect()
    }

    pub fn branch(&self) -> Option<&String> {
        self.plan.about.as_ref()?.branch.as_ref()
    }

    /// `None` for a checklist.
    pub fn story_files(&self, project: &Project) -> Option<StoryFiles> {
        let file = self.plan_file.as_ref().filter(|file| file.stories.is_some())?;
        Some(project.story_files(&file.document.name))
    }
}
