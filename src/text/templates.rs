//! The built-in texts of a new project's prompt and plan, and how to tell them from the user's words.

pub const PROMPT: &str = include_str!("../../templates/PROMPT.md");
pub const PLAN: &str = include_str!("../../templates/fix_plan.md");

const OLD_COMMIT_ORDER: &str = "When they pass, tick the task and commit.";
const COMMIT_ORDER: &str = "When they pass, tick the task. Commit, unless Ralph says below that it commits.";

/// The prompt template of earlier releases told the agent to commit, even in a run in which Ralph
/// commits. This gives the text with that sentence as the template has it now.
pub fn with_current_commit_order(prompt: &str) -> String {
    prompt.replace(OLD_COMMIT_ORDER, COMMIT_ORDER)
}
