//! Measures how much of a section the plan lacks, and whether that is clearly work.

use super::shape;
use crate::model::text::pattern;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::terms::{Terms, is_covered_by_any, terms};
use crate::setup::import::tree::Section;

/// Comparing a line with more lines of the plan than this would take too long.
const MAX_LINES_TO_COMPARE: usize = 2000;
/// A longer section is judged by this many of its lines.
const MAX_LINES_TO_JUDGE: usize = 200;
const MAX_SECTIONS_TO_JUDGE: usize = 50;
const MAX_LINES_TO_CHECK_LAST: usize = 25;
const MIN_LINES_OF_A_LARGE_DESIGN: usize = 20;
const MIN_BYTES_MISSED: usize = 200;
const MIN_LINES_TO_READ: usize = 3;
const MIN_LINES_TO_READ_APART: usize = 6;

/// What the plan says so far, line by line.
pub struct Coverage(Vec<Terms>);

impl Coverage {
    pub fn of<'a>(lines: impl Iterator<Item = &'a String>) -> Self {
        Self(lines.take(MAX_LINES_TO_COMPARE).map(|line| terms(line)).collect())
    }

    /// Whether no line of the plan has half of this line's words, and two of them at least.
    fn lacks(&self, line: &str) -> bool {
        let own = terms(line);
        !own.is_empty() && !is_covered_by_any(&own, &self.0)
    }

    /// The titles of the sections of requirements that the plan lacks most of, less those that a
    /// task has the agent read.
    pub fn missed_requirements<'a>(
        &self,
        document: &'a Section,
        is_read: &dyn Fn(&Section) -> bool,
    ) -> Vec<&'a str> {
        // Part of so long a plan was not compared, so what it lacks is not known.
        if self.0.len() == MAX_LINES_TO_COMPARE {
            return Vec::new();
        }
        let (mut missed, mut unread, mut judged) = (Vec::new(), vec![document], 0);
        while let Some(section) = unread.pop().filter(|_| judged < MAX_SECTIONS_TO_JUDGE) {
            let is_no_work = section.done
                || section.is_set_aside()
                || sections::is_only_background(&section.title)
                || shape::is_for_reference(section);
            if is_no_work || is_read(section) {
                continue;
            }
            let is_required = matches!(section.kind, Some(Kind::Requirements | Kind::Stories))
                && !section.is_a_label();
            judged += usize::from(is_required);
            if is_required && self.lacks_most_of(section) {
                missed.push(&*section.title);
            } else {
                unread.extend(section.children.iter().rev());
            }
        }
        missed
    }

    fn lacks_most_of(&self, section: &Section) -> bool {
        let lines = lines_to_build(section).into_iter().take(MAX_LINES_TO_JUDGE);
        let in_all: usize = lines.clone().map(String::len).sum();
        let missed: usize = lines.filter(|line| self.lacks(line)).map(String::len).sum();
        missed >= MIN_BYTES_MISSED && 2 * missed > in_all
    }

    /// Decides by how much of the section the plan lacks, and by how sure it is that this is work.
    pub fn gap_in(&self, section: &Section) -> Gap {
        let parts = section
            .children
            .iter()
            .filter(|it| !it.is_a_label() && names_a_part_of_the_product(&it.title));
        let is_of_the_product = names_a_part_of_the_product(&section.title)
            || 2 * parts.count() > section.children.len().max(2);
        let only_constrains = sections::describes_the_design(&section.title)
            && !is_of_the_product
            && !describes_behaviour(&section.title);
        if tells_of_users(section) {
            return Gap::None;
        }
        let mut lines = lines_to_build(section);
        lines.truncate(MAX_LINES_TO_JUDGE);
        let missed: Vec<_> =
            lines.iter().filter(|line| self.lacks(line)).map(|it| it.len()).collect();
        let lacking = missed.len();
        let demands = lines.iter().filter(|line| is_a_demand(line)).count();
        if only_constrains {
            if lacking >= MIN_LINES_OF_A_LARGE_DESIGN { Gap::Large } else { Gap::None }
        } else if section.all_lines().next().is_none() && section.children.len() > 1 {
            // Subsections with no lines have code or pictures.
            Gap::Small
        } else if 3 * lacking < lines.len().max(1) {
            if lines.len() > MAX_LINES_TO_CHECK_LAST { Gap::Large } else { Gap::None }
        } else if is_of_the_product
            || 3 * demands >= lines.len() && !describes_behaviour(&section.title)
        {
            Gap::Work
        } else if lacking >= MIN_LINES_TO_READ_APART {
            Gap::Large
        } else if lacking >= MIN_LINES_TO_READ || missed.iter().sum::<usize>() >= MIN_BYTES_MISSED {
            Gap::Small
        } else {
            Gap::None
        }
    }
}

/// What a section says that no task does.
pub enum Gap {
    /// It is clearly work.
    Work,
    /// It is much, and may or may not be work.
    Large,
    /// It is little, and may or may not be work.
    Small,
    /// It is next to nothing, or it only says how the work is to be done.
    None,
}

/// Whether a section of the design says what the product does, and not only what it is made of.
fn describes_behaviour(heading: &str) -> bool {
    pattern!(r"(?i-u:flows?\b|journeys?\b|use cases|requirements\b|implementation\b)|流程")
        .is_match(heading)
}

/// Whether a subject with these lines is work, even if no heading above it says so.
pub fn is_clearly_work(title: &str, lines: &[String]) -> bool {
    let demands = lines.iter().filter(|line| is_a_demand(line) || shape::is_a_story(line)).count();
    names_a_part_of_the_product(title) || 3 * demands >= lines.len()
}

fn is_a_demand(line: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:must|shall|should|(?:users?|owners?|admins?) can)\b)|必须|应当|支持|用户可"
    )
    .is_match(line)
}

/// Whether the section follows its users through features that are specified elsewhere.
fn tells_of_users(section: &Section) -> bool {
    section
        .all_lines_and_titles()
        .any(|line| pattern!(r"^\P{L}*(?i-u:(?:key )?(?:user )?personas?\b)").is_match(line))
}

/// A section with no lines at all may have had code or a picture, which only the agent reads.
pub fn may_ask_for_work(section: &Section) -> bool {
    !section.title.is_empty()
        && (section.all_lines().next().is_none() || !lines_to_build(section).is_empty())
}

/// The section's lines, less those that are done, put off, or about its users or the document.
pub fn lines_to_build(section: &Section) -> Vec<&String> {
    if section.done || section.is_set_aside() || shape::describes_people_or_tools(section) {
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
        r"(?i-u:\b(?:ui|ux|interfaces?|pages?|screens?|visual|design (?:system|guidelines)|api|endpoints|modules?|engine|logic|jobs|settings|pipeline|services?|management|dashboard|commands|spec|editor|onboarding|authentication|notifications|export|import|search)\b|requirements\)?$)|页面|界面|交互|接口|模块|功能|管理"
    )
    .is_match(heading)
}
