//! What a label, a tag or a table's cell says of one item: that it is put off, ruled out or done.

use super::vocabulary::{OUT_OF_SCOPE, PUT_OFF};
use super::{Kind, find_any, parts, plain_kind, significant_words};
use crate::model::text::pattern;
use crate::setup::import::stages;

/// What a short label or tag, and nothing more, says of an item: "Future", or "Out of scope".
pub fn standing_of(tag: &str) -> Option<Kind> {
    if tag.len() > 60 {
        return None;
    }
    let words = significant_words(tag);
    let is_nearly_all = |phrases| {
        find_any(phrases, &words).is_some_and(|range| {
            let is_chinese = !tag.is_ascii();
            let mut others = words[..range.start].iter().chain(&words[range.end..]);
            if is_chinese {
                others.all(|word| {
                    "本次期版再做迭代考虑实现支持规划阶段扩展功能开发纳入计内求需可"
                        .contains(&**word)
                })
            } else {
                // Two more words may follow the phrase, as in "Deferred to next year".
                words.len() - range.len() <= usize::from(range.start == 0) * 2
            }
        })
    };
    let is_optional_for_now =
        matches!(&words[..], [first, second, ..] if first == "optional" && second == "for");
    // "(roadmap)" is a tag. With a capital it is more likely the name of a section or a feature.
    let is_on_the_roadmap = tag.trim() == "roadmap";
    if words == ["won", "t"] || words == ["out"] || is_nearly_all(OUT_OF_SCOPE) {
        Some(Kind::OutOfScope)
    } else {
        (is_optional_for_now
            || is_on_the_roadmap
            || is_nearly_all(PUT_OFF)
            || plain_kind(tag) == Some(Kind::Optional))
        .then_some(Kind::Optional)
    }
}

/// What the label before an item, or a tag after its name or at its end, says of it.
pub fn standing_in(item: &str) -> Option<Kind> {
    if item.starts_with("~~") {
        return Some(Kind::OutOfScope);
    }
    // A parameter that a caller may leave out must still be built.
    if pattern!(r"^`[^` ]+`[^(（]{0,3}[(（][^)）]*(?:(?i-u:optional)|可选)|\((?i-u:str|string|int|integer|number|bool|boolean|float|date|text|array|list|object|query|path), (?i-u:optional)|\(optional, (?:configurable|default)|(?:API|SDK) \(v[0-9]").is_match(item) {
        return None;
    }
    if is_for_the_future(item) {
        return Some(Kind::Optional);
    }
    let (label, value) = item.split_once([':', '：']).unzip();
    let tag = pattern!(
        r"^[(\[（【]([^)\]）】]+)|(?:[(\[（【]([^(\[（【]+)[)\]）】]| [-–—] ([^-–—]+))[*_.。 ]*$"
    );
    // After a list of fields, "(optional)" is about the last of them.
    let ends_a_list =
        item.rsplit_once(['(', '（']).is_some_and(|(it, _)| it.contains([',', '，', '、']))
            && pattern!(r"(?i-u:optional)|可选").is_match(item);
    // In "mail (first) and chat (later)", each tag is about its own half.
    let ends_a_list = ends_a_list || pattern!(r"\) (?:and|or) [^()]*\(").is_match(item);
    if label.is_some_and(|it| it.len() < 8 && stages::names_a_later_version(it)) {
        return Some(Kind::Optional);
    }
    let tags = label
        .into_iter()
        .chain((!ends_a_list).then_some(item))
        .chain(value.map(str::trim_start).filter(|it| it.starts_with(['(', '（']) && !ends_a_list))
        .filter_map(|text| tag.captures(text)?.iter().skip(1).flatten().next())
        // Brackets around a longer list hold examples, and no verdict.
        .filter(|tag| parts(tag.as_str()).count() <= 3 && !tag.as_str().starts_with("MVP,"))
        // "(future: higher limits)" puts off only what the brackets hold.
        .filter(|tag| !pattern!(r"^[^:：]{2,12}[:：] ?\S+ \S+").is_match(tag.as_str()));
    label.into_iter().chain(tags.flat_map(|tag| parts(tag.as_str()))).find_map(standing_of)
}

/// Whether one short sentence says, of all that it names, that it belongs to a later release.
fn is_for_the_future(line: &str) -> bool {
    let says_so = pattern!(
        r"^(?i-u:future (?:integration|support|enhancement)s? )|(?i-u: (?:planned for (?:the |a )?(?:future|later)(?: [a-z]+)?|(?:in|for) (?:a )?(?:future|later) (?:phase|release|version|iteration)s?)\.?$)"
    );
    // What prepares for a later release is built now.
    let prepares = pattern!(r"[,;(]|\. |(?i-u:\b(?:must|shall|should|allow|design|extens))");
    line.len() <= 120 && says_so.is_match(line) && !prepares.is_match(line)
}

/// Whether a cell or a tag says that the work is done.
pub fn says_done(tag: &str) -> bool {
    pattern!(
        r"^[✅✔✓☑\u{fe0f} ]*(?:(?i-u:done|completed?|implemented|shipped|exists|built)|已完成|已实现|已上线)?(?: \(20[-/0-9]+\))?$"
    )
    .is_match(tag.trim_matches(['[', ']', '*', '.']))
        && !tag.trim_matches(['[', ']', '*', '.']).trim().is_empty()
}
