//! The built-in templates of a project's prompt and plan, and whether the user has edited them.

pub const PROMPT: &str = include_str!("../../../templates/PROMPT.md");
pub const PLAN: &str = include_str!("../../../templates/fix_plan.md");

const OLD_COMMIT_SENTENCE: &str = "When they pass, tick the task and commit.";
const COMMIT_SENTENCE: &str =
    "When they pass, tick the task. Commit, unless Ralph says below that it commits.";

/// Updates one sentence of the prompt template of earlier releases, which told the agent to commit
/// even in a run in which Ralph commits.
pub fn with_current_commit_order(prompt: &str) -> String {
    prompt.replace(OLD_COMMIT_SENTENCE, COMMIT_SENTENCE)
}

/// Whether `text` has no line that the user wrote. The title (the project's name), ticked boxes and
/// deleted lines do not count as the user's writing.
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
    fn a_template_with_one_added_line_counts_as_edited() {
        let prompt = PROMPT.replace("{{name}}", "shop");
        assert!(prompt.contains(COMMIT_SENTENCE) && is_untouched(&prompt, PROMPT));
        assert!(is_untouched(&prompt.replace(COMMIT_SENTENCE, OLD_COMMIT_SENTENCE), PROMPT));
        assert!(!is_untouched(&format!("{prompt}Build a shop.\n"), PROMPT));
        assert!(!is_untouched(&prompt.replace("Say what to build", "Build a shop"), PROMPT));
        assert!(!is_untouched("# Build a shop\n", PROMPT));
        assert!(is_untouched(&PLAN.replace("[ ]", "[x]"), PLAN));
        assert!(!is_untouched(&format!("{PLAN}- [ ] List the goods\n"), PLAN));
    }
}
