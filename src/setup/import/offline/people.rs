//! Tells work that only people can do from work for an agent.

use crate::model::text::pattern;
use crate::setup::import::outline::Block;
use crate::setup::import::sections::{self, Kind};
use crate::setup::import::tree::Section;

/// Makes each section and each item optional that needs real users, an account or a live service,
/// and adds its name to `marked`.
pub fn mark(section: &mut Section, marked: &mut Vec<String>) {
    let is_no_work = || {
        matches!(sections::likely_kind_of(&section.title), Some(Kind::OutOfScope | Kind::Context))
    };
    if section.is_set_aside() {
        return;
    }
    if are_needed_for(&section.title) && !section.done && !is_no_work() {
        section.kind = Some(Kind::Optional);
        return marked.push(section.title.clone());
    }
    for block in &mut section.blocks {
        if let Block::Item(item) = block
            && !item.done
            && item.standing.is_none()
            && are_needed_for(&item.text)
        {
            item.standing = Some(Kind::Optional);
            marked.push(item.text.clone());
        }
    }
    section.children.iter_mut().for_each(|child| mark(child, marked));
}

/// Whether a line of a schedule is likely to be a step for people, such as a launch or a review.
pub fn is_their_step(line: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:launch|marketing|advertis|campaign|beta|feedback|interview|deploy|review|research|(?:user|internal) testing|ux design|training|support channel|monitor |demo video|bug fixes|partner|press|week|month|day|sprint|q[1-4]))|推广|上线|评审|部署|需求|周"
    )
    .is_match(line)
}

/// The step must begin the line and be all that it names, since "Deploy to production button" is a feature.
fn are_needed_for(line: &str) -> bool {
    let opening = pattern!(
        r"^\P{L}*(?:(?i-u:(?:weeks?|phase|sprint|step) [0-9-]+) ?[:–—-] )?(?i-u:(?:(?:conduct|run|perform|complete|execute|begin|start|pass|successful|regular|routine|periodic|annual|final|external|third-party|internal|closed|private|public|limited) )*)"
    );
    let line = opening.replace(line, "");
    let with_people = pattern!(
        r"^(?i-u:(?:user acceptance|usability|beta|alpha|user|pilot|penetration) test(?:s|ing)?(?: with [ -~]*)?|uat|user (?:interviews|research|training)|security audits?|beta(?: launch| release| program)?|manual qa|feedback (?:&|and) iteration|test(?:ed|ing)? (?:with|on) [ -~]{0,20}\b(?:real|beta|actual|physical) (?:users|customers|devices)[ -~]*|recruit [ -~]{0,20}\b(?:testers|users|customers)|train (?:the )?(?:staff|users|team)|(?:get|obtain) [a-z ]*(?:sign-?off|stakeholder approval)|stakeholder (?:approval|sign-?off|review))|^(?:用户(?:验收测试|验收|调研|访谈|培训|测试)|内测|公测|渗透测试|定期安全审计)"
    );
    let goes_live = pattern!(
        r"^(?i-u:(?:deploy|launch|release|submit|publish|upload)(?:ed)? (?:[a-z]+ ){0,2}(?:to|on) (?:the )?(?:production(?: environment| server)?|app stores?|play store|google play|chrome web store|pypi|npm(?: registry)?|crates\.io|product hunt|testflight)|(?:pypi|npm|app store|play store) (?:release|submissions?|optimization|approval|launch)|set ?up testflight[ -~]*|(?:monitor|smoke test) [a-z ]*production[a-z ]*|production (?:deployment|launch|release|stress testing)|go[ -]live|soft launch|(?:check ?out (?:the )?[a-z]+|create (?:a )?feature) branch|tag v[0-9][ -~]*)|^(?:正式(?:上线|发布)|灰度发布|应用商店上架|发布[至到]应用商店)"
    );
    let names_no_more = pattern!(
        r"^(?:\.?$|[:,和与及、，（：]| ?\(|(?i-u: (?:and|[&+]|by|checkpoint|completion|completed?|passed|successful|sessions?|phase|period)(?: |$)))"
    );
    let step = with_people.find(&line).or_else(|| goes_live.find(&line));
    step.is_some_and(|it| names_no_more.is_match(&line[it.end()..]))
}
