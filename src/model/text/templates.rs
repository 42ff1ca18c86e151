//! The built-in texts of a new project's prompt and plan, and how to tell them from the user's words.

pub const PROMPT: &str = include_str!("../../../templates/PROMPT.md");
pub const PLAN: &str = include_str!("../../../templates/fix_plan.md");

const OLD_COMMIT_ORDER: &str = "When they pass, tick the task and commit.";
const COMMIT_ORDER: &str =
    "When they pass, tick the task. Commit, unless Ralph says below that it commits.";

/// The prompt template of earlier releases told the agent to commit, even in a run in which Ralph
/// commits. This gives the text with that sentence as the template has it now.
pub fn with_current_commit_order(prompt: &str) -> String {
    prompt.replace(OLD_COMMIT_ORDER, COMMIT_ORDER)
}

/// Whether `text` has no line that the user wrote. The title is the project's name, and a ticked
/// box or a deleted line adds nothing to go by.
pub fn is_untouched(text: &str, template: &str) -> bool {
    let text = with_current_commit_order(text).replace("- [x] ", "- [ ] ");
    let mut lines = text.lines().map(str::trim).filter(|line| !line.is_empty()).peekable();
    if template.starts_with("# {{name}}") {
        lines.next_if(|line| line.starts_with("# "));
        // A title alone is a goal, however short.
        if lines.peek().is_none() {
            return false;
        }
    }
    lines.all(|line| template.lines().any(|known| known.trim() == line))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn one_line_of_the_users_makes_a_template_theirs() {
        let prompt = PROMPT.replace("{{name}}", "shop");
        assert!(prompt.contains(COMMIT_ORDER) && is_untouched(&prompt, PROMPT));
        assert!(is_untouched(&prompt.replace(COMMIT_ORDER, OLD_COMMIT_ORDER), PROMPT));
        assert!(!is_untouched(&format!("{prompt}Build a shop.\n"), PROMPT));
        assert!(!is_untouched(&prompt.replace("Say what to build", "Build a shop"), PROMPT));
        assert!(!is_untouched("# Build a shop\n", PROMPT));
        assert!(is_untouched(&PLAN.replace("[ ]", "[x]"), PLAN));
        assert!(!is_untouched(&format!("{PLAN}- [ ] List the goods\n"), PLAN));
    }
}
