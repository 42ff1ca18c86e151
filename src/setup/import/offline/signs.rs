//! Tells what a section is by its contents, where its heading is not enough.

use super::shape;
use crate::model::text::pattern;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;
use crate::setup::import::{postponed, stages};

const MAX_LINES_OF_BACKGROUND: usize = 15;

/// Whether the section's parts are phases. A timeline counts only if it says what is due, or done,
/// or if its phases are milestones.
pub fn is_a_roadmap(section: &Section, kind: Option<Kind>) -> bool {
    let stages = || section.children.iter().filter(|it| stages::is_a_stage(&it.title));
    let tracks_progress = pattern!(r"(?i-u:milestones|progress|timeline)|里程碑|进度")
        .is_match(&section.title)
        && section.children.iter().any(Section::is_finished);
    let has_phases = stages().count() > 1 && !shape::is_an_epic(section);
    let lists_phases = section.items().filter(|it| stages::is_a_release(&it.text)).count() > 1;
    tracks_progress
        || (lists_phases && kind.is_none())
        || (has_phases
            && (kind.is_none()
                || lists_milestones(section)
                || section.title.contains("Phases")
                || stages().any(postponed::is_due)))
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
        || (title.contains("success") && !title.contains("metrics") && section.has_boxes())
}

/// Whether these "Use cases" only say what the product is good for.
pub fn names_only_uses(section: &Section) -> bool {
    let is_a_story = pattern!(r"(?i-u:\b(?:as an?|can|must|shall|should|UC-?[0-9]+)\b)");
    section.title.to_lowercase().contains("use cases")
        && !shape::has_subsections(section)
        && !section.all_lines_and_titles().any(|it| is_a_story.is_match(it))
}

/// Whether the section has the parts of a whole document, such as its own background or requirements.
pub fn holds_a_document(section: &Section) -> bool {
    if shape::lists_fields(section) {
        return false;
    }
    let holds_work = |it: &&Section| {
        sections::is_one_story(&it.title)
            || (!it.is_a_label()
                && matches!(it.kind, Some(Kind::Requirements | Kind::Stories | Kind::Qualities)))
    };
    let background =
        section.children.iter().filter(|it| !it.is_a_label() && it.kind == Some(Kind::Context));
    let has_label = |test: fn(&Section) -> bool| section.children.iter().any(test);
    let is_all_labels = has_label(shape::describes_people_or_tools)
        && has_label(|it| sections::likely_kind_of(&it.title) == Some(Kind::Requirements));
    section.title.is_empty()
        || is_all_labels
        || section.children.iter().any(lists_named_features)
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

/// Whether a section with a word of background in its heading may be work all the same: the heading
/// names something else too, its items have ids, or it is far longer than background is.
pub fn may_be_more_than_background(section: &Section) -> bool {
    let is_sure = pattern!(
        r"(?i-u:\b(?:problems?|pain|overview|summary|introduction|personas?|users|audience|risks?|questions|issues|challenges|current|existing|implemented|today|success|kpis?|competit[a-z]+|business|marketing|pricing|monetization|go[ -]to|timeline|milestones|appendi[a-z]+|examples?|demo|changelog|glossary|stack|proposition|title|related|narrative|rationale|license|why|what|who|how)\b)|痛点|背景|概述|风险|现状|现有|竞品|问题|用户|商业|市场|成本|里程碑|附录|指标|记录|日志"
    );
    section.kind.is_none()
        && !is_sure.is_match(&section.title)
        && (sections::names_more_than_background(&section.title)
            || shape::lists_tasks(section)
            || section.all_lines().count() > MAX_LINES_OF_BACKGROUND
                && !sections::describes_the_design(&section.title))
}

/// Whether a heading such as "Goals for the launch" stands above the work itself.
pub fn is_more_than_goals(section: &Section) -> bool {
    let is_named =
        |it: &&Section| !it.is_a_label() && sections::likely_kind_of(&it.title).is_none();
    section.kind.is_none() && section.children.iter().filter(is_named).count() > 2
}

pub fn specifies_one_thing(section: &Section) -> bool {
    !shape::has_subsections(section)
        && !shape::is_a_group(section)
        && section.title.to_lowercase().contains("requirements")
}

/// Whether the section describes one subject, and is no list of tasks.
pub fn is_a_topic(section: &Section) -> bool {
    !shape::lists_work(section) && !section.all().into_iter().any(shape::lists_tasks)
}

/// Whether its subsections are named as "Feature 2: Export" is.
pub fn lists_named_features(section: &Section) -> bool {
    let is_named = |it: &&Section| {
        pattern!(r"^\P{L}*(?i-u:feature)(?: [A-Z]?[0-9][^:]*)?:").is_match(&it.title)
    };
    section.children.iter().filter(is_named).count() > 1
}

pub fn is_a_phase_of_work(section: &Section) -> bool {
    stages::is_a_release(&section.title)
        && section.children.iter().any(|it| !it.is_a_label() || it.kind == Some(Kind::Requirements))
}

/// Whether a section with the name of background has a checklist, ranked faults, or features with criteria.
pub fn has_tasks_despite_its_name(section: &Section) -> bool {
    const MIN_OPEN_BOXES: usize = 3;
    let open = section.items().filter(|it| it.has_box && !it.done).count();
    let is_for_people = pattern!(
        r"(?i-u:success|approval|sign|review|decisions|assumptions|next steps|goals)|下一步|待确认"
    )
    .is_match(&section.title);
    let ranks = section
        .children
        .iter()
        .filter(|it| stages::is_a_priority(&it.title) || pattern!("^P[0-3] ").is_match(&it.title));
    let lists_faults =
        pattern!(r"(?i-u:issues|bugs)").is_match(&section.title) && ranks.count() > 1;
    lists_faults
        || !sections::is_only_background(&section.title)
            && !is_for_people
            && (open >= MIN_OPEN_BOXES
                || section
                    .children
                    .iter()
                    .any(|it| !it.is_a_label() && it.kind.is_none() && shape::has_criteria(it)))
}

pub fn is_mostly_stories(section: &Section) -> bool {
    let stories = section.all_lines().filter(|it| shape::is_a_story(it)).count();
    2 * stories > section.all_lines().count()
}
