//! Tells what a section is by its contents, where its heading is not enough.

use super::tasks;
use crate::model::text::pattern;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;
use crate::setup::import::{postponed, stages};

/// Whether the section's parts are phases. A timeline counts only if it says what is due, or done,
/// or if its phases are milestones.
pub fn is_a_roadmap(section: &Section, kind: Option<Kind>) -> bool {
    let stages = || section.children.iter().filter(|it| stages::is_a_stage(&it.title));
    let tracks_progress = pattern!(r"(?i-u:milestones|progress|timeline)|里程碑|进度")
        .is_match(&section.title)
        && section.children.iter().any(Section::is_finished);
    let has_phases = stages().count() > 1 && !tasks::is_an_epic(section);
    let lists_phases = section.items().filter(|it| stages::is_a_release(&it.text)).count() > 1;
    tracks_progress
        || (lists_phases && kind.is_none())
        || (has_phases
            && (kind.is_none() || lists_milestones(section) || stages().any(postponed::is_due)))
}

fn lists_milestones(section: &Section) -> bool {
    pattern!(r"(?i-u:milestones)|里程碑").is_match(&section.title)
}

pub fn ticks_off_milestones(section: &Section) -> bool {
    lists_milestones(section)
        && section.items().any(|item| item.done)
        && section.items().any(|item| !item.done)
}

/// Whether the author has drawn up the plan already.
pub fn is_a_task_list(section: &Section) -> bool {
    let has_open_boxes =
        section.all().iter().any(|it| it.items().any(|item| item.has_box && !item.done));
    let title = &section.title;
    pattern!(
        r"(?i-u:(?:&|and|implementation|development) task list|task breakdown)|任务(?:分解|拆分)"
    )
    .is_match(title)
        || (has_open_boxes && pattern!(r"(?i-u:task list|to-?do)|任务|待办").is_match(title))
}

/// Whether the section says how to tell that the work is right, and is no background for all its name.
pub fn is_a_list_of_checks(section: &Section) -> bool {
    let asks = || section.all_lines().any(|it| it.ends_with('?'));
    let title = section.title.to_lowercase();
    (title.contains("edge case") && (section.has_boxes() || !asks()))
        || (title.contains("success") && section.has_boxes())
}

/// Whether these "Use cases" only say what the product is good for.
pub fn names_only_uses(section: &Section) -> bool {
    let is_a_story = pattern!(r"(?i-u:\b(?:as an?|can|must|shall|should|UC-?[0-9]+)\b)");
    section.title.to_lowercase().contains("use cases")
        && !tasks::has_subsections(section)
        && !section.all_lines_and_titles().any(|it| is_a_story.is_match(it))
}

/// Whether the section has the parts of a whole document, such as its own background or requirements.
pub fn holds_a_document(section: &Section) -> bool {
    let holds_work = |it: &&Section| {
        sections::is_one_story(&it.title)
            || (!it.is_a_label()
                && matches!(it.kind, Some(Kind::Requirements | Kind::Stories | Kind::Qualities)))
    };
    let background =
        section.children.iter().filter(|it| !it.is_a_label() && it.kind == Some(Kind::Context));
    let has_label = |test: fn(&Section) -> bool| section.children.iter().any(test);
    let is_all_labels = has_label(tasks::describes_people_or_tools)
        && has_label(|it| sections::likely_kind_of(&it.title) == Some(Kind::Requirements));
    section.title.is_empty()
        || is_all_labels
        || background.count() > 1
        || section.all()[1..].iter().any(holds_work)
}

/// Whether a section such as "Visit history" has only one word of background in its name, and lists
/// what the product must do.
pub fn demands_despite_its_name(section: &Section) -> bool {
    let demands = pattern!(
        r"^(?i-u:(?:the )?(?:app|application|system|users?) (?:must|shall|can)\b)|^(?:系统|用户)(?:必须|应|可以)"
    );
    section.kind.is_none()
        && !sections::is_only_background(&section.title)
        && !sections::describes_the_design(&section.title)
        && !pattern!(r"(?i-u:problem|pain|overview|summary)|痛点|背景|概述")
            .is_match(&section.title)
        && section.items().any(|item| demands.is_match(&item.text))
}
