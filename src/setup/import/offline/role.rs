//! Decides what a section of a document is to the plan, by its heading and by its contents.

use super::part::Source;
use super::{shape, signs};
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;

pub enum Role {
    RuledOut,
    PutOff,
    /// Only context, whatever its subsections are called.
    Aside,
    /// Context, whose subsections may be something else.
    Background(Source),
    /// One task.
    Feature(Source),
    /// A list of tasks.
    Group(Source),
    /// What a release holds, or a roadmap of several.
    Scope,
    /// Something that the whole product must meet, which is one task at the end.
    OfTheWhole,
    Unknown,
}

/// The role of a section that stands outside the requirements and outside the background.
pub fn of(section: &Section, is_in_a_long_document: bool) -> Role {
    if sections::names_the_document(&section.title) && signs::holds_a_document(section) {
        return Role::Unknown;
    }
    let kind = section.kind.or_else(|| sections::likely_kind_of(&section.title));
    if let Some(role) = wherever_it_stands(section, kind) {
        return role;
    }
    if shape::is_for_reference(section) && !matches!(kind, Some(Kind::Optional | Kind::OutOfScope))
    {
        return Role::Background(Source::Prose);
    }
    match kind {
        None => of_a_name(section),
        Some(Kind::Context) => of_seeming_background(section),
        Some(Kind::Goals) if signs::is_mostly_stories(section) => Role::Group(Source::Stories),
        Some(Kind::Goals) if signs::is_more_than_goals(section) => Role::Unknown,
        Some(Kind::Goals) => Role::Background(Source::Goals),
        Some(Kind::Scope) if signs::is_a_task_list(section) => Role::Group(Source::Release),
        Some(Kind::Scope) => Role::Scope,
        Some(Kind::Stories) if signs::names_only_uses(section) => Role::Group(Source::Other),
        Some(Kind::Stories) => Role::Group(Source::Stories),
        Some(Kind::Requirements) if section.kind.is_some() => Role::Group(Source::Requirements),
        // "README requirements" are one piece of work.
        Some(Kind::Requirements)
            if is_in_a_long_document && signs::specifies_one_thing(section) =>
        {
            Role::OfTheWhole
        }
        // "Team features" is one section among others, and not the document's list of requirements.
        Some(Kind::Requirements) => Role::Group(Source::Features),
        Some(Kind::Qualities | Kind::Criteria) => Role::OfTheWhole,
        Some(Kind::OutOfScope) => Role::RuledOut,
        Some(Kind::Optional) => Role::PutOff,
    }
}

/// The role of a subsection of background, such as "Features" under "Overview".
pub fn in_background(section: &Section) -> Role {
    let lists_features = !section.is_a_label()
        && sections::likely_kind_of(&section.title) == Some(Kind::Requirements);
    let kind = section.kind.or(lists_features.then_some(Kind::Requirements));
    wherever_it_stands(section, kind).unwrap_or_else(|| match kind {
        Some(Kind::OutOfScope) => Role::RuledOut,
        Some(Kind::Optional) => Role::PutOff,
        Some(Kind::Requirements) if section.kind.is_some() && shape::is_a_group(section) => {
            Role::Group(Source::Requirements)
        }
        Some(Kind::Stories) if signs::names_only_uses(section) => Role::Aside,
        Some(Kind::Stories | Kind::Requirements) => Role::Group(Source::Other),
        Some(Kind::Scope) if signs::is_a_task_list(section) => Role::Group(Source::Release),
        Some(Kind::Scope) if !section.only_leads_in() && section.items().count() > 1 => {
            Role::Unknown
        }
        Some(Kind::Goals) => Role::Background(Source::Goals),
        _ => Role::Background(Source::Prose),
    })
}

fn wherever_it_stands(section: &Section, kind: Option<Kind>) -> Option<Role> {
    if sections::is_one_story(&section.title) {
        return Some(Role::Feature(Source::Stories));
    }
    // "Success metrics (after launch)" are no work, now or later.
    (kind == Some(Kind::Optional) && sections::is_only_background(&section.title))
        .then_some(Role::Aside)
}

/// For a heading with a word of background in it, which may still be that of work.
fn of_seeming_background(section: &Section) -> Role {
    // With criteria of its own it is a feature, even if it is named "Sign-up flow".
    if section.kind.is_none() && shape::has_criteria(section) {
        Role::Feature(Source::Requirements)
    } else if signs::demands_despite_its_name(section) {
        Role::Unknown
    } else if signs::ticks_off_milestones(section) {
        Role::Group(Source::Release)
    } else if signs::is_a_roadmap(section, Some(Kind::Context)) {
        Role::Scope
    } else if signs::is_a_list_of_checks(section) {
        Role::OfTheWhole
    } else if signs::has_tasks_despite_its_name(section) {
        Role::Group(Source::Features)
    } else if signs::may_be_more_than_background(section) {
        Role::Unknown
    } else {
        Role::Background(Source::Prose)
    }
}

/// For a heading that says nothing of its kind.
fn of_a_name(section: &Section) -> Role {
    if shape::is_a_pitch(section) && section.children.is_empty() {
        Role::Aside
    } else if signs::is_a_roadmap(section, None) {
        Role::Scope
    } else if signs::is_a_task_list(section) {
        Role::Group(Source::Release)
    } else if shape::has_criteria(section) || sections::is_only_a_feature_number(&section.title) {
        Role::Feature(Source::Requirements)
    } else if signs::holds_a_document(section) {
        Role::Unknown
    } else if section.children.iter().any(shape::has_criteria)
        || signs::lists_named_features(section)
    {
        Role::Group(Source::Requirements)
    } else if signs::is_a_phase_of_work(section) {
        Role::Group(Source::Features)
    } else {
        Role::Unknown
    }
}
