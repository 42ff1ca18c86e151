//! Tells work that only people can do from work for an agent.

use crate::model::text::pattern;
use crate::setup::import::outline::Block;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;

/// Makes each section and each item optional that needs real users, an account or a live service.
pub fn mark(section: &mut Section) {
    let is_no_work = || {
        matches!(sections::likely_kind_of(&section.title), Some(Kind::OutOfScope | Kind::Context))
    };
    if are_needed_for(&section.title) && !section.done && !is_no_work() {
        section.kind = Some(Kind::Optional);
    }
    for block in &mut section.blocks {
        if let Block::Item(item) = block
            && !item.done
            && are_needed_for(&item.text)
        {
            item.standing = item.standing.or(Some(Kind::Optional));
        }
    }
    section.children.iter_mut().for_each(mark);
}

/// Whether a line of a schedule is likely to be a step for people, such as a launch or a review.
pub fn is_their_step(line: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:launch|marketing|advertis|campaign|beta|feedback|interview|deploy|review|research|(?:user|internal) testing|ux design|training|support channel|monitor |demo video|bug fixes|partner|press|week|month|day|sprint|q[1-4]))|推广|上线|评审|部署|需求|周"
    )
    .is_match(line)
}

/// Only the start of the line counts, since a feature may name any of these steps further on.
fn are_needed_for(line: &str) -> bool {
    let opening = pattern!(
        r"^\P{L}*(?:(?i-u:(?:weeks?|phase|sprint|step) [0-9-]+) ?[:–—-] )?(?i-u:(?:(?:conduct|run|perform|complete|execute|begin|start|pass|successful|regular|routine|periodic|annual|final|external|third-party|internal|closed|private|public|limited) )*)"
    );
    let step = opening.replace(line, "");
    let tries_it_on_people = pattern!(
        r"^(?:(?i-u:(?:(?:user acceptance|usability|beta|alpha|user|pilot|penetration) test(?:s|ing)?|uat|user (?:interviews|research|training)|security audits?|beta(?: launch| release| program)?|manual (?:qa|matrix))(?:$|\.$|:| \(| (?:with|and|&|of|by|checkpoint|completion|completed?|passed|sessions?|phase|period)\b)|test(?:ing)? with [ -~]{0,20}\b(?:real|beta|actual) (?:users|customers)|(?:recruit|onboard|invite) [ -~]{0,20}\b(?:testers|(?:beta|pilot|test) (?:users|customers))|bug fixes from beta|train (?:the )?(?:staff|users|team|admins)\b|feedback (?:&|and) iteration$|test(?:ed|ing)? on:? (?:real|physical|actual|iphone)|(?:get|obtain) [a-z ]*(?:sign-?off|stakeholder approval)|stakeholder (?:approval|sign-?off|review))|用户(?:验收|调研|访谈|培训|测试$)|内测|公测|渗透测试|定期安全审计)"
    );
    let goes_live = pattern!(
        r"^(?:(?i-u:(?:deploy|launch|release|submit|publish|upload)(?:ed)? (?:[a-z]+ ){0,2}(?:to|on) (?:the )?(?:production|app stores?|play store|google play|chrome web store|pypi|npm|crates\.io|product hunt|testflight)|(?:pypi|npm|app store|play store) (?:release|submissions?|optimization|approval|launch)$|set ?up testflight|tag v[0-9]|publish release notes$|check ?out [a-z]+ branch,|create (?:a )?feature branch$|monitor [a-z ]*production|smoke test [a-z ]* production|production (?:deployment|launch|release|stress testing)(?:$| successful)|(?:go[ -]live|soft launch|marketing (?:launch|push))$|launch [a-z ]*[+&] announce)|正式(?:上线|发布)$|灰度发布$|应用商店上架|发布[至到]应用商店)"
    );
    let trains_them = pattern!(r"^(?i-u:conduct [a-z ]*training)");
    trains_them.is_match(line) || tries_it_on_people.is_match(&step) || goes_live.is_match(&step)
}
