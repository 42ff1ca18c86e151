//! Decides what becomes of the sections that stand outside a document's requirements.
//!
//! To leave wanted work out is worse than to check something twice. So such a section gets a task
//! unless it is known for background, and the plan's last task checks the design against the work.

use super::tasks;
use super::terms::{Terms, terms};
use crate::model::text::pattern;
use crate::setup::import::draft::DraftTask;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

/// Comparing a line with more lines of the plan than this would take too long.
const MAX_LINES_TO_COMPARE: usize = 2000;
/// A longer section is judged by this many of its lines.
const MAX_LINES_TO_JUDGE: usize = 200;

/// What the plan says so far, line by line.
pub struct Coverage(Vec<Terms>);

impl Coverage {
    pub fn of<'a>(lines: impl Iterator<Item = &'a String>) -> Self {
        Self(lines.take(MAX_LINES_TO_COMPARE).map(|line| terms(line)).collect())
    }

    /// Whether no line of the plan has half of this line's words.
    fn lacks(&self, line: &str) -> bool {
        let own = terms(line);
        own.len() > 1
            && !self.0.iter().any(|known| 2 * own.intersection(known).count() >= own.len())
    }

    /// Whether the section may ask for work, and the plan lacks a third or more of what it says.
    pub fn misses(&self, section: &Section) -> bool {
        let only_constrains = sections::describes_the_design(&section.title)
            && !names_a_part_of_the_product(&section.title);
        if only_constrains || tells_of_users(section) {
            return false;
        }
        let mut lines = lines_to_build(section);
        lines.truncate(MAX_LINES_TO_JUDGE);
        let lacking = lines.iter().filter(|line| self.lacks(line)).count();
        lacking > 0 && 3 * lacking >= lines.len()
    }
}

/// A part of the document that has no task of its own, and may still ask for something.
#[derive(PartialEq, Eq)]
pub enum Unplanned {
    /// The text before the first heading.
    Opening,
    Design(String),
    Schedule(String),
}

/// The plan's last task, which has the agent read these sections against all that was built.
pub fn last_check(parts: &[Unplanned]) -> DraftTask {
    let criterion = |part: &Unplanned| match part {
        Unplanned::Opening => {
            "The work does what the opening paragraphs of the requirements ask for".to_owned()
        }
        Unplanned::Design(title) => {
            format!("The work keeps to the section \"{title}\" of the requirements")
        }
        Unplanned::Schedule(title) => format!(
            "The code, tests and documentation that \"{title}\" plans for this release exist. Leave later \
             releases, and steps that need people"
        ),
    };
    DraftTask {
        title: "Check the whole against the rest of the requirements, and mend what falls short"
            .to_owned(),
        criteria: parts.iter().map(criterion).collect(),
        section: tasks::THE_WHOLE.to_owned(),
        ..DraftTask::default()
    }
}

/// Whether the section follows its users through features that are specified elsewhere.
fn tells_of_users(section: &Section) -> bool {
    section
        .all_lines_and_titles()
        .any(|line| pattern!(r"^\P{L}*(?i-u:(?:key )?(?:user )?personas?\b)").is_match(line))
}

/// The section's lines, less those that are done, put off, or about its users or the document.
pub fn lines_to_build(section: &Section) -> Vec<&String> {
    let is_set_aside =
        section.done || matches!(section.kind, Some(Kind::Optional | Kind::OutOfScope));
    if is_set_aside || tasks::describes_people_or_tools(section) {
        return Vec::new();
    }
    let prose = section.paragraphs().filter(|it| sections::standing_in(it).is_none());
    let items = section.items().filter(|it| !it.done && it.standing.is_none()).map(|it| &it.text);
    let is_front_matter =
        2 * section.lines().filter(|it| sections::speaks_of_the_document(it)).count()
            > section.lines().count();
    let own = prose.chain(items).filter(move |it| {
        !is_front_matter && !sections::speaks_of_the_document(it) && !stages::is_a_priority(it)
    });
    own.chain(section.children.iter().flat_map(lines_to_build)).collect()
}

/// Whether the heading names something that is built, such as a page or an API.
fn names_a_part_of_the_product(heading: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:ui|ux|interfaces?|pages?|screens?|visual|design (?:system|guidelines)|api|modules?)\b|requirements$)|页面|界面|交互|接口|模块|功能$"
    )
    .is_match(heading)
}
