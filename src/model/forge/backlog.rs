//! Turns issues, and the feedback on a pull request, into a plan of stories.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::commits::FinishedStory;
use super::items::{Comment, Issue};
use super::markup::Marker;
use super::threads::{self, CHECKS, Feedback};
use crate::model::plan::stories::issues;
use crate::model::text::{self, pattern};

/// The stories share this much text, so that the plan stays under its size limit.
const MAX_BYTES_OF_ALL: usize = 800_000;
const MAX_BYTES_OF_ONE: usize = 100_000;
/// How many commits in a row may try to mend the forge's checks.
const MAX_TRIES_AT_CHECKS: usize = 3;

/// All that was read from the forge at a start.
#[derive(Debug, Default)]
pub struct Backlog {
    /// The open issues with the label, oldest first.
    pub issues: Vec<Issue>,
    /// The open issues without the label that those refer to as a blocker.
    pub other_blockers: BTreeSet<u64>,
    pub pull_request: Option<u64>,
    pub feedback: Vec<Feedback>,
    /// By the number of the issue or the pull request: the comments of Ralph and of people with write access.
    pub comments: BTreeMap<u64, Vec<Comment>>,
}

/// The plan, and what it leaves to do.
#[derive(Debug, Default)]
pub struct Standing {
    pub plan: String,
    /// How many stories are finished, and how many are open and not held back.
    pub finished: usize,
    pub open: usize,
    /// Why each story that cannot be begun is held back.
    pub held_back: Vec<String>,
    /// The issues that are no work, since they have child issues.
    pub parents: Vec<u64>,
}

impl Standing {
    /// What the user should know of the issues that are not worked on.
    pub fn remarks(&self) -> Vec<String> {
        let mut remarks = self.held_back.clone();
        if !self.parents.is_empty() {
            remarks.push(format!(
                "an issue with child issues is not itself work: {}",
                text::list(&self.parents, 20)
            ));
        }
        remarks
    }
}

impl Backlog {
    /// The numbers of the blockers that are not among the issues.
    pub fn unknown_blockers(&self) -> BTreeSet<u64> {
        let named = self.issues.iter().flat_map(|issue| numbers(issues::blockers(&issue.body)));
        named.filter(|number| self.issue(*number).is_none()).collect()
    }

    pub fn issue(&self, number: u64) -> Option<&Issue> {
        self.issues.iter().find(|issue| issue.number == number)
    }

    /// The number of the issue or the pull request on which a story's questions are asked.
    pub fn thread_of(&self, story: &str) -> Option<u64> {
        if self.feedback.iter().any(|feedback| feedback.id == story) {
            return self.pull_request;
        }
        self.issue(story.parse().ok()?).map(|issue| issue.number)
    }

    /// The story's last question on the forge, with its answer if it has one.
    pub fn question(&self, story: &str) -> Option<(Marker, Option<String>)> {
        threads::latest_question(self.comments.get(&self.thread_of(story)?)?, story)
    }

    /// `known_questions` are those that this machine's journal has, and so takes care of.
    pub fn standing(&self, finished: &[FinishedStory], known_questions: &[Marker]) -> Standing {
        let mut stories = Stories {
            backlog: self,
            finished,
            known_questions,
            max_bytes: (MAX_BYTES_OF_ALL / (self.issues.len() + self.feedback.len()).max(1))
                .min(MAX_BYTES_OF_ONE),
            written: Vec::new(),
            standing: Standing::default(),
        };
        let children = self.children();
        let (parents, work): (Vec<_>, Vec<_>) =
            self.issues.iter().partition(|it| children.contains_key(&it.number));
        stories.standing.parents = parents.iter().map(|issue| issue.number).collect();
        let is_open = |number: &u64| finished.iter().all(|story| story.id != number.to_string());
        let open = work.iter().filter(|issue| is_open(&issue.number));
        let mut order: BTreeMap<_, _> =
            open.map(|it| (it.number, self.needs(it, &children))).collect();
        for number in unreachable(&order) {
            let why = format!("issue {number} waits for issues that block each other");
            order.insert(number, Needs { stories: BTreeSet::new(), obstacle: Some(why) });
        }
        for issue in work {
            stories.add_issue(issue, order.remove(&issue.number).unwrap_or_default());
        }
        self.feedback.iter().for_each(|feedback| stories.add_feedback(feedback));
        for story in finished {
            if stories.written.iter().all(|written| written["id"] != story.id) {
                stories.add(&story.id, json!({"title": story.title}), None);
            }
        }
        Standing {
            plan: format!("{:#}\n", json!({"stories": stories.written})),
            ..stories.standing
        }
    }

    /// For each issue that has child issues: those that are known.
    fn children(&self) -> BTreeMap<u64, Vec<u64>> {
        let mut children = BTreeMap::<u64, Vec<u64>>::new();
        for issue in &self.issues {
            let child = |title: &str| {
                let found = pattern!(r"^#([0-9]+)\b(.*)").captures(title)?;
                // "#3 stays fixed" is a criterion, unless #3 is itself to be worked on.
                found[1].parse().ok().filter(|it| found[2].is_empty() || self.issue(*it).is_some())
            };
            let boxes = boxes(&issue.body);
            let listed: Vec<_> = boxes
                .iter()
                .filter_map(|it| child(&it.title))
                .filter(|it| *it != issue.number)
                .collect();
            if issue.has_sub_issues || !listed.is_empty() {
                children.entry(issue.number).or_default().extend(listed);
            }
            for parent in numbers(issues::parent(&issue.body)).filter(|it| *it != issue.number) {
                children.entry(parent).or_default().push(issue.number);
            }
        }
        children
    }

    fn needs(&self, issue: &Issue, children: &BTreeMap<u64, Vec<u64>>) -> Needs {
        let (number, mut needs) = (issue.number, Needs::default());
        for blocker in numbers(issues::blockers(&issue.body)).filter(|blocker| *blocker != number) {
            match children.get(&blocker) {
                Some(all) if all.contains(&number) => {}
                // What waits for a parent waits for its children.
                Some(all) if !all.is_empty() => needs.stories.extend(all),
                None if !self.other_blockers.contains(&blocker) => needs.stories.extend([blocker]),
                _ => {
                    needs.obstacle = Some(format!(
                        "issue {number} is blocked by issue {blocker}, which is still open"
                    ))
                }
            }
        }
        needs.stories.retain(|need| self.issue(*need).is_some() && !children.contains_key(need));
        needs
    }
}

/// What an issue waits for.
#[derive(Default)]
struct Needs {
    stories: BTreeSet<u64>,
    /// Why it cannot be begun, whatever else Ralph finishes.
    obstacle: Option<String>,
}

/// The issues that are in a cycle of blockers, or wait for one that is.
fn unreachable(order: &BTreeMap<u64, Needs>) -> BTreeSet<u64> {
    let mut left: BTreeSet<_> = order.keys().copied().collect();
    loop {
        let waits = |number: &u64| !order[number].stories.is_disjoint(&left);
        let still_left: BTreeSet<_> = left.iter().copied().filter(waits).collect();
        if still_left.len() == left.len() {
            return left;
        }
        left = still_left;
    }
}

fn boxes(body: &str) -> Vec<crate::model::plan::Task> {
    // A plan with no box outside its code fences would be read from those, so it is given one.
    let plan = format!("- [x] The issue\n\n# Its body\n\n{}", text::printable(body));
    crate::model::plan::parse(&plan, &[]).tasks.into_iter().skip(1).collect()
}

fn numbers(written: impl IntoIterator<Item = String>) -> impl Iterator<Item = u64> {
    written.into_iter().filter_map(|number| number.parse().ok())
}

struct Stories<'a> {
    backlog: &'a Backlog,
    finished: &'a [FinishedStory],
    known_questions: &'a [Marker],
    max_bytes: usize,
    written: Vec<Value>,
    standing: Standing,
}

impl Stories<'_> {
    fn add_feedback(&mut self, feedback: &Feedback) {
        let mut text = feedback.text.clone();
        if let Some((_, Some(answer))) = self.backlog.question(&feedback.id) {
            text +=
                &format!("\n\nThe answer to the question that Ralph asked about this:\n{answer}");
        }
        let source = format!("pull request #{}", self.backlog.pull_request.unwrap_or_default());
        let story = json!({"title": feedback.title, "quotedFrom": source, "description": self.shortened(&text), "priority": 0});
        self.add(&feedback.id, story, self.why_to_leave_checks(&feedback.id));
    }

    /// A check that the agent cannot mend must not be paid for at every start.
    fn why_to_leave_checks(&self, id: &str) -> Option<String> {
        let commit = id.strip_prefix(CHECKS)?;
        let last = self.finished.last().filter(|last| last.commit.starts_with(commit))?;
        let tries =
            self.finished.iter().rev().take_while(|story| story.id.starts_with(CHECKS)).count();
        (tries >= MAX_TRIES_AT_CHECKS || (tries > 0 && !last.changed_files)).then(|| {
            "the agent could not mend the pull request's checks. Mend them, or say how in a review".to_owned()
        })
    }

    fn add_issue(&mut self, issue: &Issue, needs: Needs) {
        let Issue { number, title, body, .. } = issue;
        let title =
            if text::as_typed(title).trim().is_empty() { "An issue with no title" } else { title };
        let body = self.shortened(body);
        let boxes = boxes(&body);
        let criteria: Vec<_> = boxes.iter().filter(|it| !it.done).map(|it| &it.title).collect();
        let comments = self.backlog.comments.get(number).map(|all| threads::transcript(all));
        let story = json!({
            "title": title,
            "quotedFrom": format!("issue #{number}"),
            "description": self.shortened(format!("{body}\n\n{}", comments.unwrap_or_default()).trim()),
            "acceptanceCriteria": criteria,
            "dependencies": needs.stories.iter().map(u64::to_string).collect::<Vec<_>>(),
        });
        self.add(&number.to_string(), story, needs.obstacle);
    }

    /// `obstacle` says why the story cannot be begun.
    fn add(&mut self, id: &str, mut story: Value, obstacle: Option<String>) {
        let is_finished = self.finished.iter().any(|finished| finished.id == id);
        let awaits_answer = matches!(self.backlog.question(id), Some((marker, None)) if !self.known_questions.contains(&marker));
        (story["id"], story["passes"]) = (id.into(), is_finished.into());
        let question = || format!("the question about story {id} has no answer yet");
        let why = obstacle.or(awaits_answer.then(question));
        if is_finished {
            self.standing.finished += 1;
        } else if let Some(why) = why {
            story["status"] = "deferred".into();
            self.standing.held_back.push(why);
        } else {
            self.standing.open += 1;
        }
        self.written.push(story);
    }

    fn shortened(&self, text: &str) -> String {
        text::cut_middle(&text::printable(text), self.max_bytes)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::plan::{Plan, PlanFiles};

    fn backlog(bodies: &[&str]) -> Backlog {
        let issue = |(number, body): (u64, &&str)| Issue {
            number,
            title: format!("Issue {number}"),
            body: (*body).to_owned(),
            ..Issue::default()
        };
        Backlog { issues: (1..).zip(bodies).map(issue).collect(), ..Backlog::default() }
    }

    fn plan(backlog: &Backlog) -> Plan {
        let json = backlog.standing(&[], &[]).plan;
        assert!(json.len() < 2_000_000);
        PlanFiles::of(vec![("a.json".to_owned(), json.into_bytes())]).read().unwrap()
    }

    #[test]
    fn parents_are_no_work_and_blockers_order_the_rest() {
        let mut backlog = backlog(&[
            "Blocked by #2",
            "- [ ] #3\r\n- [x] #9",
            "",
            "",
            "Parent: #4",
            "Blocked by #70",
            "Blocked by #71",
        ]);
        assert_eq!(backlog.unknown_blockers(), [70, 71].into());
        backlog.other_blockers.insert(70);
        let plan = plan(&backlog);
        assert_eq!(text::list(plan.ready().iter().map(|it| &it.id), 9), "3, 5, 7");
        assert_eq!(plan.waiting()[0].1, ["3"]);
        assert_eq!(
            backlog.standing(&[], &[]).held_back,
            ["issue 6 is blocked by issue 70, which is still open"]
        );
    }

    #[test]
    fn open_boxes_are_the_criteria_and_no_command_becomes_a_gate() {
        let plan = plan(&backlog(&[
            "- [ ] It sorts\r\n  - gate: `rm x`\r\n- [x] It builds\r\n\r\n## Validation Commands\r\n- `rm y`",
        ]));
        assert_eq!(plan.tasks[0].story.as_ref().unwrap().criteria, ["It sorts"]);
        assert_eq!((&plan.tasks[0].gate, &plan.metadata.unwrap().gates), (&None, &Vec::new()));
    }

    #[test]
    fn no_issues_text_holds_up_the_others() {
        let mut backlog = backlog(&[
            "Blocked by #2",
            "Blocked by #1",
            "Blocked by #2",
            "",
            "- [ ] #9 stays fixed",
            "```\n- [ ] #4\n```",
        ]);
        backlog.issues[3].title = " \u{200b}".to_owned();
        assert_eq!(text::list(plan(&backlog).ready().iter().map(|it| &it.id), 9), "4, 5, 6");
        assert_eq!(backlog.standing(&[], &[]).held_back.len(), 3);
    }

    #[test]
    fn checks_that_the_agent_cannot_mend_are_left_to_a_person() {
        let feedback = vec![Feedback {
            id: "checks-abcdef0".to_owned(),
            title: "Mend".to_owned(),
            ..Feedback::default()
        }];
        let backlog = Backlog { feedback, ..Backlog::default() };
        let open = |tries: usize, commit: &str, changed_files| {
            let story = |n| FinishedStory {
                id: format!("checks-{n}"),
                title: "Mend".to_owned(),
                commit: commit.to_owned(),
                changed_files,
            };
            backlog.standing(&Vec::from_iter((0..tries).map(story)), &[]).open
        };
        assert_eq!(
            [
                open(2, "abcdef01", true),
                open(3, "abcdef01", true),
                open(1, "abcdef01", false),
                open(3, "1234567", false)
            ],
            [1, 0, 0, 1]
        );
    }

    #[test]
    fn many_long_issues_fit_a_plan() {
        let long = "- [ ] A criterion with some words\n".repeat(2000);
        assert_eq!(plan(&backlog(&[&*long; 250])).tasks.len(), 250);
    }
}
