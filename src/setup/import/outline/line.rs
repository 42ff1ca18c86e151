//! Reads one line: as an item, a rule, or a paragraph with a name.

use super::block::Block::{self, Item, NamedProse, Prose};
use super::block::ListItem;
use crate::model::text::pattern;

pub fn item(line: &str) -> Option<Block> {
    // A check mark or a box can be the bullet too.
    let line = &pattern!(r"^( *)([✅✔✓☑]|\[[ xX]\] )").replace(line, "$1- $2");
    // People forget the space after a dash.
    let line = &pattern!(r"^( *-)([\p{Lu}\p{Han}]\p{L})").replace(line, "$1 $2");
    let marked = pattern!(
        r"^([ >]*)(?:([-*+–—] |[•●·☐\u{f0b7}])|([◦○▪■‣]|o )|([0-9]{1,3}(?:\.[0-9]+)+\.? |[0-9]{1,3}(?:[.)] |[、．])|[(（][0-9]{1,3}[)）])|(\(?[a-z][.)] )|(?-u:\b)(?:([A-Z]{1,4}-?[0-9]+(?:\.[0-9]+)*[:.] )))(.*)"
    )
    .captures(line)?;
    let text = format!("{}{}", marked.get(6).map_or("", |id| id.as_str()), marked[7].trim());
    let (mark, text) = match pattern!(r"^\[([ xX~!?-])\] +(.*)").captures(&text) {
        Some(checkbox) => (Some(checkbox[1].to_lowercase()), strip_bold(&checkbox[2])),
        None => (None, strip_bold(&text)),
    };
    let (text, is_checked) = without_check_mark(&text);
    // "FR5.1" stands under "FR5".
    let dots = marked
        .get(6)
        .map_or(0, |id| id.as_str().trim_end_matches(['.', ':', ' ']).matches('.').count());
    let depth =
        marked[1].len() + dots + usize::from(marked.get(3).is_some() || marked.get(5).is_some());
    let done = is_checked || mark.as_deref() == Some("x");
    Some(Item(ListItem { depth, text, done, has_box: mark.is_some(), ..ListItem::default() }))
}

/// Takes off a check mark or a "(done)" at either end of the text, or after its name.
pub fn without_check_mark(text: &str) -> (String, bool) {
    let mark = pattern!(
        r"^([^:：]*?|[A-Za-z -]+[0-9.]+:) *(?:[✅✔✓☑]\u{fe0f}?|[(（\[](?:(?i-u:done|completed?|implemented|shipped)|已完成|已实现)[)）\]]) *(.*)|^(.*?) *[✅✔✓☑]\u{fe0f}?$"
    );
    let status = pattern!(
        r" *(?:[*_]?[(（\[](?:[✅✔] ?)?(?:(?i-u:done|completed?|shipped)|Implemented (?:using|with|via|in) [^()]*|(?i-u:implemented)|已完成|已实现)[)）\]][*_.]*|(?:[-–—] |✅ ?)+(?:DONE|COMPLETED?|IMPLEMENTED|FIXED|已完成))$"
    );
    if let Some(found) = status.find(text) {
        return (without_leading_marks(&text[..found.start()]).to_owned(), true);
    }
    let Some(found) = mark.captures(text) else { return (text.to_owned(), false) };
    let rest: Vec<_> = found.iter().skip(1).flatten().map(|part| part.as_str()).collect();
    (rest.join(" ").trim().to_owned(), true)
}

pub fn without_leading_marks(text: &str) -> &str {
    text.trim_start_matches(['✅', '✔', '✓', '☑', '\u{fe0f}', ' '])
}

pub fn paragraph(line: &str, is_markdown: bool) -> Block {
    let text = strip_bold(line);
    if has_name(line, is_markdown) { NamedProse(text, None) } else { Prose(text) }
}

/// Plain text has no bold, so there a name is what stands before a colon.
pub fn has_name(line: &str, is_markdown: bool) -> bool {
    line.starts_with("**")
        || (!is_markdown
            && !line.starts_with(char::is_lowercase)
            && pattern!(r"^[^:：.,]{2,50}(?:: |：)\S").is_match(line))
}

/// Whether the line is a bare name, and the `next` begins to describe it under a label.
pub fn is_a_name_above(line: &str, next: &str) -> bool {
    line.starts_with(char::is_uppercase)
        && !line.contains([':', '.', ','])
        && line.split_whitespace().count() <= 6
        && pattern!(r"^(?i-u:what|why|how|description|purpose)[ -~]{0,20}: ").is_match(next)
}

/// Whether the line is a few words that each begin with a capital, and the `next` is a whole sentence.
pub fn is_a_name_above_a_sentence(line: &str, next: &str) -> bool {
    pattern!(r"^[^\p{L}\p{N}]*\p{Lu}[\p{L}/-]*(?: (?:\p{Lu}[\p{L}/-]*|&|and|of)){0,4}(?: \([^()]{1,20}\))?$").is_match(line)
        && next.starts_with(char::is_uppercase)
        && next.split(' ').skip(1).filter(|word| word.starts_with(char::is_lowercase)).count() > 1
}

/// Whether the line is such as "Epic 2: Billing", which is a heading even with no mark.
pub fn is_a_numbered_name(line: &str) -> bool {
    let is_named = pattern!(
        r"^[^\p{L}0-9|>*+•-]*(?:(?i-u:epic|feature|module) [0-9][0-9.]*|(?:功能|模块) ?[0-9一二三四五六七八九十]+) ?[:：–—-]"
    );
    let has_an_id = pattern!(r"^(?:N?FR|REQ|US|UC|F)-?[0-9]{1,3} \p{Lu}[^:：.]{2,40}$");
    line.chars().count() <= 80
        && !line.ends_with(['.', '。'])
        && (is_named.is_match(line) || has_an_id.is_match(line))
}

pub fn is_rule(line: &str) -> bool {
    line.len() >= 3 && line.chars().all(|c| "-=_*|: ".contains(c)) && !line.trim().is_empty()
}

pub fn strip_bold(markup: &str) -> String {
    pattern!(r"(`\*\*[a-z_]+`)|\*\*").replace_all(markup, "$1").trim().to_owned()
}
