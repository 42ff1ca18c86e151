//! Tells work that only people can do from work for an agent.

use crate::model::text::pattern;

/// Whether a line of a schedule is likely to be a step for people, such as a launch or a review.
pub fn is_their_step(line: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:launch|marketing|advertis|campaign|beta|feedback|interview|deploy|review|research|(?:user|internal) testing|ux design|bug fixes|partner|press|week|month|day|sprint|q[1-4]))|推广|上线|评审|部署|需求|周"
    )
    .is_match(line)
}

/// Whether a task's title, wherever it stands, asks for real users or for a live service.
pub fn are_needed_for(title: &str) -> bool {
    pattern!(
        r"^(?i-u:(?:(?:conduct|run|perform|complete|execute|begin|start) )?(?:(?:user acceptance|usability|beta|user) test(?:s|ing)|uat)(?:$| with | and | \()|(?:deploy|launch|release|submit|publish) (?:[a-z]+ ){0,2}to (?:the )?(?:production|app store|play store|google play|pypi|npm)|(?:pypi|npm|app store|play store) (?:release|submission)$|monitor [a-z ]*production|(?:get|obtain) [a-z ]*(?:sign-?off|stakeholder approval)|production (?:deployment|launch|stress testing)$|go[ -]live$)|^(?:用户验收|内测|公测|正式上线|应用商店上架)|发布[至到]应用商店"
    )
    .is_match(title)
}
