//! Finds out whether a document's features describe more than its first release.
//!
//! Such features mix what is due with what is not, in words that differ from the roadmap's. The
//! first release's own list is then the only sure account of the work.

use super::part::{Part, Source};
use super::reading;
use crate::setup::import::draft::{Draft, DraftTask, Reason};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::terms::{Terms, lines_of_task, resembles_any, terms};
use crate::setup::import::tree::Section;
use crate::setup::import::{postponed, stages};

const MIN_ITEMS: usize = 3;
/// A document's features stand among its first parts.
const MAX_PARTS_TO_COMPARE: usize = 100;
/// Comparing more lines than this would take too long.
const MAX_LINES_TO_COMPARE: usize = 300;

/// The first release of a roadmap that puts its other releases off.
pub struct FirstRelease<'a> {
    roadmap: &'a Section,
    section: &'a Section,
    later: Vec<&'a Section>,
}

impl<'a> FirstRelease<'a> {
    pub fn of(document: &'a Section) -> Option<Self> {
        document.all().into_iter().skip(1).find_map(|roadmap| {
            let at = roadmap
                .children
                .iter()
                .position(|it| postponed::is_due(it) || stages::is_a_release(&it.title))?;
            let (section, rest) = (&roadmap.children[at], &roadmap.children[at + 1..]);
            let later: Vec<_> = rest.iter().filter(|it| it.kind == Some(Kind::Optional)).collect();
            let has_more_that_is_due =
                rest.iter().any(|it| stages::is_a_stage(&it.title) && !it.is_set_aside());
            let items = || section.all().into_iter().flat_map(Section::items);
            let is_all_open =
                !section.done && !section.is_set_aside() && items().all(|it| !it.done);
            (is_all_open
                && items().count() >= MIN_ITEMS
                && !later.is_empty()
                && !has_more_that_is_due)
                .then_some(Self { roadmap, section, later })
        })
    }

    /// Whether the part lists features, apart from the roadmap, and with no stories or boxes of the author's.
    fn has_only_features(&self, part: &Part) -> bool {
        matches!(part.source, Source::Requirements | Source::Features)
            && !self.roadmap.contains(part.section)
            && !part.section.contains(self.roadmap)
            && !postponed::is_due(part.section)
            && !part.section.has_boxes()
            && !part.tasks.iter().any(|it| it.done || sections::is_one_story(&it.title))
    }

    /// Takes the tasks out of each list of features that goes beyond this release. Returns, in their
    /// place, a task for each list that has the agent read it.
    pub fn cut_features_down(&self, parts: &mut Vec<Part>, draft: &mut Draft) -> Vec<DraftTask> {
        let is_listed = |part: &Part| {
            std::ptr::eq(part.section, self.section)
                && part.source <= Source::Features
                && part.tasks.iter().any(|it| !it.optional)
        };
        if !parts.iter().any(is_listed) {
            return Vec::new();
        }
        let later = self.later.iter().flat_map(|it| it.all_lines()).take(MAX_LINES_TO_COMPARE);
        let later: Vec<_> = later.map(|line| terms(line)).collect();
        let first = ..parts.len().min(MAX_PARTS_TO_COMPARE);
        let beyond =
            parts.extract_if(first, |it| self.has_only_features(it) && has_some_of(it, &later));
        let read = |part: Part| {
            let task = reading::of_features(&part.section.title, &self.section.title);
            part.leave_to_the_agent(Reason::BeyondTheFirstRelease, draft);
            task
        };
        beyond.map(read).collect()
    }
}

/// Whether the part's required tasks resemble two of the `later` lines. One may do so by chance.
fn has_some_of(part: &Part, later: &[Terms]) -> bool {
    let lines = part.tasks.iter().filter(|it| !it.optional).flat_map(lines_of_task);
    let lines: Vec<_> = lines.take(MAX_LINES_TO_COMPARE).map(terms).collect();
    later.iter().filter(|line| resembles_any(line, &lines)).nth(1).is_some()
}
