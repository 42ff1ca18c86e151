//! Finds what a document asks for outside its requirements, and no planned task covers.

use super::tasks;
use super::terms::{Terms, terms};
use crate::model::text::pattern;
use crate::setup::import::draft::DraftTask;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;

/// Comparing a line with more lines of the plan than this would take too long.
const MAX_LINES_TO_COMPARE: usize = 2000;
/// A longer section is judged by this many of its lines.
const MAX_LINES_TO_JUDGE: usize = 200;
const MIN_TERMS_OF_A_STATEMENT: usize = 3;

/// What the plan says so far, line by line.
pub struct Coverage(Vec<Terms>);

impl Coverage {
    pub fn of<'a>(lines: impl Iterator<Item = &'a String>) -> Self {
        Self(lines.take(MAX_LINES_TO_COMPARE).map(|line| terms(line)).collect())
    }

    /// Whether the line is a statement, and no line of the plan has half of its words.
    fn lacks(&self, line: &str) -> bool {
        let own = terms(line);
        own.len() >= MIN_TERMS_OF_A_STATEMENT
            && !self.0.iter().any(|known| 2 * own.intersection(known).count() >= own.len())
    }

    /// Whether a line of the plan has every word of the heading, and so names what the section describes.
    fn names(&self, heading: &str) -> bool {
        let own = terms(heading);
        !own.is_empty() && self.0.iter().any(|known| own.is_subset(known))
    }

    /// Whether the section specifies the product, and the plan lacks half or more of what it says.
    pub fn misses(&self, section: &Section) -> bool {
        if section.is_a_label() || tells_of_users(section) {
            return false;
        }
        let mut lines = lines_to_build(section);
        lines.truncate(MAX_LINES_TO_JUDGE);
        let lacking: Vec<_> = lines.iter().filter(|line| self.lacks(line)).collect();
        let behaviours = lines.iter().filter(|line| states_behaviour(line)).count();
        let specifies = names_a_part_of_the_product(&section.title)
            || (behaviours > 1 && 4 * behaviours >= lines.len())
            || self.names(&section.title);
        specifies && lacking.len() > 1 && 2 * lacking.len() >= lines.len()
    }

    /// Each technical section that says "must" of something that the plan lacks, with a task for it.
    pub fn technical_demands<'a>(&self, section: &'a Section) -> Vec<(&'a Section, DraftTask)> {
        if is_set_aside(section) {
            return Vec::new();
        }
        let is_technical = pattern!(r"(?i-u:technical|architecture|requirements)|技术|架构|要求")
            .is_match(&section.title)
            && sections::likely_kind_of(&section.title) == Some(Kind::Context);
        if !is_technical {
            return section.children.iter().flat_map(|it| self.technical_demands(it)).collect();
        }
        let binds = pattern!(r"(?i-u:\b(?:must|shall)\b)|必须|必須|不得");
        let lines = lines_to_build(section).into_iter();
        let criteria: Vec<_> =
            lines.filter(|it| binds.is_match(it) && self.lacks(it)).cloned().collect();
        if criteria.is_empty() {
            return Vec::new();
        }
        vec![(section, DraftTask { criteria, ..tasks::check_of(section) })]
    }
}

/// Whether the section follows its users through features that are specified elsewhere.
fn tells_of_users(section: &Section) -> bool {
    let all = section.all();
    let mut lines = all.iter().flat_map(|it| it.lines().chain([&it.title]));
    lines.any(|line| {
        pattern!(r"^\P{L}*(?i-u:(?:key )?(?:user )?(?:personas?|journeys?|flows?)\b)|使用流程")
            .is_match(line)
    })
}

fn is_set_aside(section: &Section) -> bool {
    section.done || matches!(section.kind, Some(Kind::Optional | Kind::OutOfScope))
}

/// The section's lines, less those that are done, put off or about its users.
fn lines_to_build(section: &Section) -> Vec<&String> {
    if is_set_aside(section) || tasks::describes_people_or_tools(section) {
        return Vec::new();
    }
    let prose = section.paragraphs().filter(|it| sections::standing_in(it).is_none());
    let items = section.items().filter(|it| !it.done && it.standing.is_none()).map(|it| &it.text);
    prose.chain(items).chain(section.children.iter().flat_map(lines_to_build)).collect()
}

/// Whether the heading ends in the name of something that is built, such as a page or an API.
fn names_a_part_of_the_product(heading: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:ui|ux|interfaces?|pages|screens?|design system|api (?:spec|routes|endpoints)[a-z]*|(?:user|account|content) management|modules)\b|requirements$)|页面|界面|交互|接口|模块|功能$|规格|規格"
    )
    .is_match(heading)
}

/// Whether the line says what the product does, or what a user can do with it.
fn states_behaviour(line: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:must|shall|should|can|cannot|never|automatically|shows?|displays?|allows?|clicks?)\b)|必须|应当|支持|可以|显示|点击|自动"
    )
    .is_match(line)
}
