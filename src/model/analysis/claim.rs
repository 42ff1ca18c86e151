//! What the agent says about its own work. None of it is evidence.

use serde::{Deserialize, Serialize};

use crate::model::text::{self, pattern};

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Claim {
    pub exit_signal: Option<bool>,
    pub promise: Option<Promise>,
    pub blocked: bool,
    /// `STATUS: COMPLETE`, which is about this loop's task only.
    pub complete: bool,
    pub learnings: Vec<String>,
    /// The events that the agent published for the next hat, in order.
    pub handovers: Vec<Handover>,
    /// What follows each `CHANGED_CHECK:`, which names a test or a file and gives a reason.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub changed_checks: Vec<String>,
    pub tasks_completed: Option<u32>,
    pub recommendation: Option<String>,
    /// The prose says something like "all tasks are complete".
    pub closing_words: bool,
    /// The message ends with this question, which nobody answers.
    pub question: Option<String>,
    /// The block's `TASK`: the id or the title of the task that the call was about.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub task: Option<String>,
    /// The block's `QUESTION`, which counts only with `STATUS: BLOCKED`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub question_for_user: Option<String>,
    /// What the agent wants a person to look at.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub for_review: Vec<String>,
    /// A status block was opened, but its exit signal could not be read.
    pub unreadable_block: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Promise {
    /// The phrase that the user set.
    Users,
    /// A phrase that other tools' prompts ask for.
    Customary,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Handover {
    pub topic: String,
    pub payload: String,
}

const MAX_HANDOVERS: usize = 20;
const MAX_CHANGED_CHECKS: usize = 200;

impl Handover {
    pub fn of(topic: &str, payload: &str) -> Self {
        let payload = text::cut_middle(text::printable(payload).trim(), 8000);
        Self { topic: text::one_line(topic, 80), payload }
    }

    /// Parses the last handovers of a file that has one JSON object on each line.
    pub fn read_all(lines: &str) -> Vec<Self> {
        let read = |line| {
            let event: serde_json::Value = serde_json::from_str(line).ok()?;
            let payload = event.get("payload").filter(|payload| !payload.is_null());
            let payload = payload.map(text::unquoted).unwrap_or_default();
            Some(Self::of(event["topic"].as_str()?, &payload))
        };
        let mut last: Vec<_> = lines.lines().rev().filter_map(read).take(MAX_HANDOVERS).collect();
        last.reverse();
        last
    }
}

impl Claim {
    /// Reads a call's final messages, in order. A later statement replaces an earlier one.
    pub fn read(messages: &[String], promise: Option<&str>) -> Self {
        let mut claim = Self::default();
        for message in messages {
            let (blocks, prose) = split_blocks(message);
            blocks.iter().for_each(|block| claim.read_block(block));
            // A hat has no status block, so such a line counts wherever it stands.
            claim.changed_checks.extend(message.lines().filter_map(changed_check));
            claim.changed_checks.truncate(MAX_CHANGED_CHECKS);
            let own_lines = without_examples(&prose);
            let promised = own_lines.iter().find_map(|line| promise_on(line, promise));
            claim.promise = promised.or(claim.promise);
            if message.contains("<event") {
                claim.handovers = handovers_in(&own_lines.join("\n"));
            }
            claim.closing_words |= prose.iter().any(|line| has_closing_words(line));
            let last = prose.iter().rfind(|line| !line.trim().is_empty());
            claim.question = last
                .filter(|line| line.trim_end().ends_with(['?', '？']))
                .map(|line| text::one_line(line, 300));
        }
        claim
    }

    /// Whether the agent says that the whole project is finished. An explicit "false" or BLOCKED
    /// overrides a promise.
    pub fn says_done(&self) -> bool {
        !self.blocked && self.exit_signal.unwrap_or(self.promise.is_some())
    }

    fn read_block(&mut self, fields: &[(String, String)]) {
        let is_template = |(key, value): &(String, String)| {
            matches!(&**key, "STATUS" | "EXIT_SIGNAL")
                && (value.contains(['|', '<', '/']) || value.contains(" or "))
        };
        if fields.iter().any(is_template) {
            return;
        }
        self.unreadable_block = true;
        self.question_for_user = None;
        for (key, value) in fields {
            let word = text::words(value).into_iter().next().unwrap_or_default();
            match &**key {
                "STATUS" => {
                    self.blocked = word == "blocked";
                    self.complete = matches!(&*word, "complete" | "completed" | "done");
                }
                "LEARNINGS" | "LEARNING" if says_something(value) && self.learnings.len() < 20 => {
                    self.learnings.push(text::one_line(value, 500))
                }
                "EXIT_SIGNAL" if matches!(&*word, "true" | "yes" | "false" | "no") => {
                    self.exit_signal = Some(word == "true" || word == "yes");
                    self.unreadable_block = false;
                }
                "TASKS_COMPLETED_THIS_LOOP" => self.tasks_completed = word.parse().ok(),
                "RECOMMENDATION" => self.recommendation = Some(text::one_line(value, 300)),
                "TASK" if says_something(value) => self.task = Some(text::one_line(value, 500)),
                "QUESTION" if says_something(value) => {
                    let earlier = self.question_for_user.take().unwrap_or_default();
                    self.question_for_user =
                        Some(text::one_line(&format!("{earlier} {value}"), 2000));
                }
                "FOR_REVIEW" if says_something(value) && self.for_review.len() < 20 => {
                    self.for_review.push(text::one_line(value, 500))
                }
                _ => {}
            }
        }
        if self.blocked && self.question_for_user.is_some() {
            self.unreadable_block = false;
        } else {
            self.question_for_user = None;
        }
    }
}

/// False for a field that is empty, says "none", or is still the prompt's placeholder.
fn says_something(value: &str) -> bool {
    let is_placeholder = value.starts_with('<') && value.ends_with('>');
    !is_placeholder
        && !matches!(
            value.to_lowercase().trim_end_matches('.'),
            "" | "-" | "none" | "n/a" | "nothing"
        )
}

fn changed_check(line: &str) -> Option<String> {
    let (key, value) = field(line.trim_matches(|c: char| c.is_whitespace() || "-*".contains(c)))?;
    let is_echo = value.starts_with('<');
    let is_wanted = matches!(&*key, "CHANGED_CHECK" | "CHANGED_CHECKS");
    (is_wanted && !is_echo).then(|| text::one_line(&value, 600))
}

fn handovers_in(prose: &str) -> Vec<Handover> {
    let events = pattern!(r#"(?ms)^<event topic="([^"]+)">(.*?)</event>$"#).captures_iter(prose);
    events.take(MAX_HANDOVERS).map(|event| Handover::of(&event[1], &event[2])).collect()
}

type Fields = Vec<(String, String)>;

/// Splits a message into its status blocks and its other lines.
fn split_blocks(message: &str) -> (Vec<Fields>, Vec<&str>) {
    let (mut blocks, mut prose, mut in_block) = (Vec::<Fields>::new(), Vec::new(), false);
    for line in message.lines() {
        let bare = line.trim_matches(|c: char| c.is_whitespace() || "-*`#".contains(c));
        // The marker must begin its line: a block quoted with ">" or in a sentence is not a claim.
        if let Some(rest) = bare.strip_prefix("RALPH_STATUS").filter(|rest| opens_block(rest)) {
            blocks.push(fields_on_one_line(rest));
            in_block = !rest.contains("END_RALPH_STATUS");
        } else if bare.starts_with("END_RALPH_STATUS") {
            in_block = false;
        } else if in_block
            && let Some((key, question)) = blocks.last_mut().and_then(|block| block.last_mut())
            && key == "QUESTION"
            && !field(bare).is_some_and(|(key, _)| is_known_key(&key))
        {
            // A question may go on for several lines, with colons of its own.
            *question += &format!(" {}", line.trim());
        } else if in_block && let Some((block, field)) = blocks.last_mut().zip(field(bare)) {
            block.push(field);
        } else {
            prose.push(line);
        }
    }
    (blocks, prose)
}

fn is_known_key(key: &str) -> bool {
    const KEYS: &str = "STATUS TASK QUESTION TASKS_COMPLETED_THIS_LOOP FILES_MODIFIED TESTS_STATUS \
    WORK_TYPE EXIT_SIGNAL RECOMMENDATION LEARNING LEARNINGS FOR_REVIEW CHANGED_CHECK CHANGED_CHECKS";
    KEYS.split(' ').any(|known| known == key)
}

fn opens_block(after_marker: &str) -> bool {
    after_marker.is_empty() || after_marker.starts_with([':', '-'])
}

fn field(line: &str) -> Option<(String, String)> {
    let (key, value) = line.split_once([':', '：', '='])?;
    let key = key.trim_matches([' ', '*', '`', '"']).to_uppercase().replace(' ', "_");
    let is_key = key.bytes().all(|b| b.is_ascii_uppercase() || b == b'_');
    is_key.then(|| (key, value.trim_matches([' ', '*']).to_owned()))
}

fn fields_on_one_line(rest: &str) -> Fields {
    if !rest.contains("STATUS") && !rest.contains("EXIT_SIGNAL") {
        return Vec::new();
    }
    let pairs =
        pattern!(r"([A-Z_]+): *([A-Za-z0-9_]+(?: *[|/] *[A-Za-z0-9_]+)*)").captures_iter(rest);
    pairs.map(|pair| (pair[1].to_owned(), pair[2].to_owned())).collect()
}

/// Drops quoted examples: code fences that follow a colon and come before more prose.
fn without_examples<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let lines: Vec<_> =
        lines.iter().map(|line| line.trim()).filter(|line| !line.is_empty()).collect();
    let is_fence = |line: &&str| line.starts_with("```") && !line[3..].contains('`');
    let parts: Vec<_> = lines.split(is_fence).collect();
    let is_example = |index: usize| {
        index % 2 == 1
            && parts[index - 1].last().is_some_and(|line| line.ends_with(':'))
            && parts.get(index + 1).is_some_and(|after| !after.is_empty())
    };
    (0..parts.len()).filter(|&i| !is_example(i)).flat_map(|i| parts[i]).copied().collect()
}

fn promise_on(line: &str, configured: Option<&str>) -> Option<Promise> {
    fn untagged(phrase: &str) -> Option<&str> {
        phrase.strip_prefix("<promise>")?.strip_suffix("</promise>")
    }
    let line = line.trim_matches(|c: char| c.is_whitespace() || c == '*' || c == '`');
    match configured {
        Some(phrase) => {
            let said = untagged(line).unwrap_or(line).split_whitespace();
            let wanted = untagged(phrase).unwrap_or(phrase).split_whitespace();
            (!line.is_empty() && said.eq(wanted)).then_some(Promise::Users)
        }
        None => (untagged(line).map(str::trim) == Some("COMPLETE") || line == "LOOP_COMPLETE")
            .then_some(Promise::Customary),
    }
}

fn has_closing_words(line: &str) -> bool {
    let line = line.to_lowercase();
    let subjects = ["all tasks", "all the tasks", "project is", "plan is", "everything is"];
    let closing = ["complete", "done", "finished"];
    subjects.iter().any(|words| line.contains(words))
        && closing.iter().any(|word| line.contains(word))
        && !line.contains("not ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_question_counts_only_when_blocked_and_may_take_several_lines() {
        let read = |status: &str, question: &str| {
            let block =
                format!("---RALPH_STATUS---\nSTATUS: {status}\nQUESTION: {question}\nTASK: 2");
            Claim::read(&[block], None)
        };
        let claim = read("BLOCKED", "Which format?\n- first: ISO\n- or RFC 2822");
        assert_eq!(claim.question_for_user.unwrap(), "Which format? - first: ISO - or RFC 2822");
        assert_eq!(claim.task.unwrap(), "2");
        for (status, question) in
            [("COMPLETE", "Why?"), ("BLOCKED", "None."), ("BLOCKED", "<what>")]
        {
            assert_eq!(read(status, question).question_for_user, None);
        }
    }

    const DONE: &str =
        "---RALPH_STATUS---\nSTATUS: COMPLETE\nEXIT_SIGNAL: true\n---END_RALPH_STATUS---";

    fn read(message: &str) -> Claim {
        Claim::read(&[message.to_owned()], None)
    }

    #[test]
    fn a_block_counts_in_the_forms_that_agents_write() {
        for message in [
            DONE,
            "Finished:\n```\nLOOP_COMPLETE\n```",
            &format!("Summary.\n```\n{DONE}\n```\nAnything else"),
            &DONE.replace('\n', "\r\n"),
            "RALPH_STATUS:\n  status: COMPLETE\n  exit_signal: true\n",
            "**---RALPH_STATUS---**\n**EXIT_SIGNAL:** True (all verified)",
            "---RALPH_STATUS--- STATUS: COMPLETE EXIT_SIGNAL: true ---END_RALPH_STATUS---",
        ] {
            assert!(read(message).says_done(), "{message}");
        }
    }

    #[test]
    fn templates_quotes_and_mentions_are_not_claims() {
        for message in [
            "  ---RALPH_STATUS---\n  EXIT_SIGNAL: true | false\n  ---END_RALPH_STATUS---",
            "---RALPH_STATUS---\nSTATUS: IN_PROGRESS | COMPLETE\nEXIT_SIGNAL: true\n",
            "> ---RALPH_STATUS---\n> EXIT_SIGNAL: true",
            "I will set EXIT_SIGNAL: true later.\nEXIT_SIGNAL: true",
            "I will not print <promise>COMPLETE</promise> yet.",
            "---RALPH_STATUS---\nSTATUS: COMPLETE\n---END_RALPH_STATUS---",
            "All tasks are complete. Done!",
            "Later I will print:\n```\nLOOP_COMPLETE\n```\nThree modules remain.",
            &DONE.replace("COMPLETE", "BLOCKED"),
        ] {
            assert!(!read(message).says_done(), "{message}");
        }
    }

    #[test]
    fn an_explicit_false_beats_a_promise_and_an_earlier_block() {
        let not_done = DONE.replace("true", "false");
        assert!(!read(&format!("{not_done}\n<promise>COMPLETE</promise>")).says_done());
        assert!(!read(&format!("{DONE}\nCorrection:\n{not_done}")).says_done());
    }

    #[test]
    fn a_reply_to_a_background_task_does_not_erase_the_signal() {
        assert!(Claim::read(&[DONE.to_owned(), "The task ended.".to_owned()], None).says_done());
    }

    #[test]
    fn the_users_promise_replaces_the_customary_ones() {
        let promise = |message: &str| Claim::read(&[message.to_owned()], Some("ALL GREEN")).promise;
        assert_eq!(promise("ok\n<promise>ALL  GREEN</promise>\n"), Some(Promise::Users));
        assert_eq!(promise("ALL GREEN"), Some(Promise::Users));
        assert_eq!(promise("not ALL GREEN\nLOOP_COMPLETE"), None);
    }

    #[test]
    fn the_other_fields_are_read() {
        let claim = read(
            "Which one?\n---RALPH_STATUS---\nSTATUS: BLOCKED\nTASKS_COMPLETED_THIS_LOOP: 2 \
             (small)\nRECOMMENDATION: Add a key\n",
        );
        assert!(claim.blocked && claim.unreadable_block);
        assert_eq!(claim.tasks_completed, Some(2));
        assert_eq!(claim.recommendation.as_deref(), Some("Add a key"));
        assert_eq!(claim.question.as_deref(), Some("Which one?"));
    }
}
