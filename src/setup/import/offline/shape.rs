//! Tells what a section holds: one feature, several of them, a list of tasks, or no work.

use crate::model::text::pattern;
use crate::setup::import::outline::Block;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::stages;
use crate::setup::import::tree::Section;

/// A "Summary" among the features lists them if it has this many items.
const MIN_ITEMS_OF_A_SUMMARY: usize = 4;

pub fn has_criteria(section: &Section) -> bool {
    section.children.iter().any(|child| child.kind == Some(Kind::Criteria))
}

pub fn has_subsections(section: &Section) -> bool {
    section.children.iter().any(|child| !child.is_a_label())
}

/// Whether the heading names a release or a batch of work, as "First release" does.
pub fn lists_work(section: &Section) -> bool {
    pattern!(r"(?i-u:\b(?:release|version|mvp|v1|to ?do|work|changes|remaining|still|to build)\b)|待[开办实]").is_match(&section.title)
}

/// Whether the section lists tables or fields, which are built together.
pub fn lists_fields(section: &Section) -> bool {
    pattern!(r"(?:(?i-u:\b(?:data models?|schemas?|fields|columns))|字段|数据(?:实体|模型)|表结构) ?(?:[(（].*)?$").is_match(&section.title)
    && section.all().iter().any(|it| it.items().next().is_some())
    && !section.all().iter().any(|it| it.items().any(|item| item.has_box || item.done))
}

pub fn is_an_alternative(section: &Section) -> bool {
    pattern!(r"^\P{L}*(?:(?i-u:option|alternative|approach) [A-E1-5](?-u:\b)|方案 ?[A-E1-5一二三])")
        .is_match(&section.title)
}

/// Whether `label` leads into a list that describes a feature which has subsections too.
pub fn is_a_detail_of(feature: &Section, label: &Section) -> bool {
    label.is_a_label()
        && feature.kind.is_none()
        && has_subsections(feature)
        && !lists_tasks(feature)
        && !lists_tasks(label)
}

/// Whether the heading has a name of its own, as "Sync (future)" has.
pub fn names_a_feature(section: &Section) -> bool {
    let name = section.title.split(['(', '（', '[']).next().unwrap_or_default();
    sections::kind_of(name).is_none() && !is_a_group(section)
}

pub fn describes_people_or_tools(section: &Section) -> bool {
    names_people_or_tools(&section.title) && !lists_stories(section)
}

pub fn names_people_or_tools(heading: &str) -> bool {
    pattern!(
        r"(?i-u:personas?(?:$|:| [0-9(])|\b(?:primary|secondary|target) (?:users?|audience)$)|(?:目标用户|用户画像)$|^用户分层|^(?:(?i-u:tech(?:nology|nical)? stack)|技术(?:栈|架构))"
    )
    .is_match(heading)
}

pub fn lists_stories(section: &Section) -> bool {
    section.items().any(|item| is_a_story(&item.text))
}

pub fn is_a_story(line: &str) -> bool {
    pattern!(r"^(?:(?i-u:as an? )|作为)").is_match(line)
}

pub fn is_a_pitch(section: &Section) -> bool {
    pattern!(r"^\P{L}*(?:(?i-u:why |(?:key |expected |business )?benefits$|(?:core |unique )?value prop|rationale|reasons?$|[a-z ]*\b(?:notation|legend)\b|current [a-z ]*analysis)|(?:核心)?价值主张|核心问题|为什么)").is_match(&section.title)
}

/// Whether the section is there only for reference, wherever it stands: an appendix, an index, or a
/// blank form.
pub fn is_for_reference(section: &Section) -> bool {
    let by_name = pattern!(
        r"^\P{L}*(?:(?i-u:appendi(?:x|ces)\b|(?:[a-z]+ )?traceability(?: matrix[ -~]*)?$|risk analysis$|(?:user )?story (?:format|template)$)|附录|.{0,2}(?:文档引用|修订记录)$|(?:参考|相关)(?:文档|资料)$)"
    );
    by_name.is_match(&section.title)
}

/// Among features, "Users" and "Version history" are features too, and "Assumptions" is not.
pub fn may_be_a_feature(section: &Section) -> bool {
    let is_background = pattern!(
        r"(?i-u:\b(?:overview|introduction|background|summary|context|purpose|risks|mitigation|assumptions|questions|clarifications|entities|edge cases|constraints|dependencies|considerations|current|existing|success|personas?|stack|architecture|technical|glossary|user flows?|data models?|timeline|demo|extensibility|key metrics|kpis|^examples?|product vision|objectives$|(?:primary|business|project) goals$|^vision$|^mission$|value proposition|(?:core|target) users)\b)|^示例|概述|背景|现状|现有|风险|假设|约束|技术|画像|产品定位|价值|痛点|愿景"
    );
    let lists_features = pattern!(r"^(?i-u:summary|overview)$").is_match(&section.title)
        && section.items().count() >= MIN_ITEMS_OF_A_SUMMARY;
    !section.is_a_label() && (lists_features || !is_background.is_match(&section.title))
}

/// Whether a section that has no kind holds several tasks, and is not one itself.
pub fn is_a_group(section: &Section) -> bool {
    if sections::is_one_story(&section.title) || has_criteria(section) || lists_fields(section) {
        return false;
    }
    let subsections = || section.children.iter().filter(|child| !child.is_a_label());
    let is_an_aspect = pattern!(
        r"^(?:(?i-u:description|details|behaviou?r|examples?|rules|inputs?|outputs?|ui)|.{0,4}(?:描述|说明|示例)|输入|输出|逻辑|内容)$"
    );
    let is_a_feature = |child: &Section| {
        child.kind.is_none_or(|kind| kind == Kind::Optional) && !is_an_aspect.is_match(&child.title)
    };
    // Several labels of its own describe one feature, whose subsections are its details.
    let has_labels = section.children.iter().filter(|child| child.is_a_label()).count() > 1;
    // A subsection such as "Goal" describes its parent, even if the criteria stand under it.
    let has_a_goal = subsections()
        .next()
        .is_some_and(|it| it.kind == Some(Kind::Goals) || is_an_aspect.is_match(&it.title));
    lists_tasks(section)
        || subsections().any(|child| {
            sections::is_one_story(&child.title) || (has_criteria(child) && !has_a_goal)
        })
        || (subsections().count() > 1 && subsections().all(is_a_feature) && !has_labels)
}

/// Whether the section's own items are tasks, and not the details of one feature.
pub fn lists_tasks(section: &Section) -> bool {
    let stands_alone =
        pattern!(r"^(?:(?i-u:as an? )|作为|[A-Z]{1,4}[-_]?(?:[A-Z]+-)*[0-9]+(?:\.[0-9]+)*[:.： ])");
    let has_an_id = |text: &str| stands_alone.is_match(text) && !text.starts_with("AC");
    let depth = section.items().next().map(|first| first.depth);
    stages::is_a_stage(&section.title)
        || (is_an_epic(section) && section.has_named_paragraphs())
        || section.children.iter().filter(|it| it.is_a_label() && has_an_id(&it.title)).count() > 1
        || section
            .items()
            .filter(|item| Some(item.depth) == depth)
            .any(|item| item.has_box || has_an_id(&item.text))
}

pub fn is_an_epic(section: &Section) -> bool {
    pattern!(r"^\P{L}*(?i-u:epic)(?-u:\b)").is_match(&section.title)
}

/// Whether the section's own text is a list of which much has lost its bullets, so that nothing
/// shows which line belongs to which.
pub fn has_lost_its_shape(section: &Section) -> bool {
    const MIN_BARE_LINES: usize = 5;
    let bare = section.blocks.iter().filter(|it| matches!(it, Block::Prose(_))).count();
    let items: Vec<_> = section.items().collect();
    let named = section.paragraphs().count() - bare;
    let is_mostly_bare = match items.len() {
        0 => named > 0 && bare > 4 * named,
        count => 2 * bare >= count,
    };
    // What follows a label belongs under it, but is not indented.
    let flat_labels = items.windows(2).filter(|it| {
        it[0].text.ends_with([':', '：'])
            && it[1].depth == it[0].depth
            && !it[1].text.ends_with([':', '：'])
    });
    // These are the fields of a feature whose name was not found.
    let has_stray_fields = section.kind == Some(Kind::Requirements)
        && section
            .paragraphs()
            .any(|it| pattern!(r"^(?i-u:what it does|how it works):").is_match(it));
    let has_verdicts =
        section.is_set_aside() || items.iter().any(|it| it.done || it.standing.is_some());
    !section.title.is_empty()
        && !section.has_boxes()
        && !has_verdicts
        && (has_stray_fields || bare >= MIN_BARE_LINES && is_mostly_bare || flat_labels.count() > 1)
}
