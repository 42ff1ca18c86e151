//! What a heading says about when its work is due: a phase, a version or a priority.

use crate::model::text::pattern;

/// The heading from its first letter on, without the ornaments before it.
fn bare(heading: &str) -> &str {
    heading.trim_start_matches(|c: char| !c.is_alphanumeric())
}

/// Whether the heading names something that is shipped, such as "Phase 2", "v1.1" or "MVP".
pub fn is_a_release(heading: &str) -> bool {
    pattern!(
        r"^(?:(?i-u:(?:phase|milestone|stage|iteration|release|version|tier|wave) ?(?:[0-9]|(?:i+|iv|one|two|three)\b)|[vm][0-9]+\b|mvp\b)|第.{1,2}(?:阶段|階段|期|版)|(?:阶段|階段|里程碑) ?[0-9一二三四五六]|[一二三四]期)"
    )
    .is_match(bare(heading))
}

/// Whether the heading names a stretch of the calendar, such as "Week 2".
pub fn is_a_period(heading: &str) -> bool {
    pattern!(r"^(?:(?i-u:(?:sprint|weeks?|days?|months?) ?[0-9])|第.{1,5}[周週天])")
        .is_match(bare(heading))
}

/// Whether the heading is a priority and names no feature, as "P1 (important)" is.
pub fn is_a_priority(heading: &str) -> bool {
    let name = pattern!(r"[(（].*").replace(bare(heading), "");
    let rest = pattern!(
        r"(?i-u:\bp[0-4]\b|\b(?:priority|high|medium|low|must|should|could|nice|to|haves?|core|critical|important|essential|required|mvp|features?|requirements|stories)\b)|[高中低]?优先级|核心|功能|需求|必须|重要|实现|应该"
    )
    .replace_all(&name, "");
    rest.len() < name.len()
        && pattern!(r"(?i-u:\bp[0-4]\b|priority)|优先级").is_match(heading)
        && !rest.contains(char::is_alphabetic)
}

/// Whether the line is such as "Priority: P2".
pub fn gives_a_rank(line: &str) -> bool {
    pattern!(r"^(?:(?i-u:priority)|优先级)[:：]").is_match(line)
}

/// Whether the heading stands for a batch of work by its time or its rank.
pub fn is_a_stage(heading: &str) -> bool {
    is_a_release(heading) || is_a_period(heading) || is_a_priority(heading)
}

/// Whether a release's heading says that it is being built now.
pub fn is_under_way(heading: &str) -> bool {
    is_a_release(heading)
        && pattern!(
            r"(?i-u:in[ -](?:progress|development)|\bcurrent\b|this (?:release|document|prd))|开发中|開發中|进行中|当前|本期"
        )
        .is_match(heading)
}

pub fn names_a_later_version(heading: &str) -> bool {
    pattern!(r"(?:^|[(（])(?i-u:v(?:ersion )?(?:(?:1\.[1-9x]|[2-5])\b|1\+))").is_match(heading)
        && !is_under_way(heading)
}

/// Whether the heading says how long its work takes.
pub fn gives_a_duration(heading: &str) -> bool {
    is_a_period(heading)
        || pattern!(r"(?i-u:\b(?:months?|weeks?|days?|hours?)\b)|[0-9] ?(?:[天周週]|小时|个月)")
            .is_match(heading)
}
