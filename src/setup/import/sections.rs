//! What a requirements document's headings say about the lists under them.

use crate::model::text::{self, pattern};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    OutOfScope,
    Criteria,
    Optional,
    Requirements,
    /// Tasks only in a document that has no others.
    Goals,
    /// Background to the work.
    Context,
}

const OUT_OF_SCOPE: &str = "out of scope,outside the scope,outside scope,not in scope,non goal,non goals,nongoals,not \
     goals,non requirements,anti goals,won t have,won t do,wont have,we will not,we won t,not \
     included,not doing,not building,not planned,not going to,not in this,not in v1,not in \
     mvp,非目标,范围外,范围之外,不在范围,不做,不包含,不包括,hors périmètre,non objectifs";

/// The phrases of each kind, separated by commas. A heading has the first kind that matches.
const KINDS: [(Kind, &str); 6] = [
    (Kind::OutOfScope, "out,exclusions,excluded,deferred"),
    (Kind::Criteria, "acceptance,criteria,definition of done,done when,验收,critères"),
    (
        Kind::Optional,
        "optional,future,nice to have,nice to haves,could have,stretch,post mvp,可选,未来",
    ),
    (
        Kind::Requirements,
        "requirements,features,functionality,stories,tasks,deliverables,in scope,must have,should \
         have,需求,功能,任务,exigences,fonctionnalités",
    ),
    (Kind::Goals, "goal,goals,objectives,目标,objectifs"),
    (
        Kind::Context,
        "overview,introduction,background,summary,context,problem,purpose,glossary,definitions,\
         references,footnotes,appendix,contents,risks,questions,assumptions,constraints,\
         dependencies,tech \
         stack,technology,technologies,stack,stakeholders,personas,audience,target \
         users,team,authors,metrics,timeline,milestones,revision \
         history,changelog,notes,considerations,competitive,competitors,market,document \
         information,概述,背景,简介,约束,技术栈,术语,参考,风险,目录,目标用户,contexte,contraintes",
    ),
];

/// Words that do not change a heading's kind. Any other word makes the heading the name of a
/// feature, as in "Search criteria" or "Export notes".
const QUALIFIERS: &str = "and of the for table technical project product executive business key \
                          design known main primary target document additional functional non \
                          core system user open success statement mitigations mitigation analysis \
                          enhancements improvements work ideas scope items phase priority low \
                          later v1 v2 mvp p0 p1 p2 p3 d acceptation 技 术 项 目 标 准 性 非 核 心 \
                          列 表 规 划 主 要";

fn significant_words(heading: &str) -> Vec<String> {
    let mut words = text::words(heading);
    words.retain(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
    words
}

fn find_phrase(phrase: &str, words: &[String]) -> Option<std::ops::Range<usize>> {
    let phrase = text::words(phrase);
    let start = words.windows(phrase.len()).position(|window| window == phrase)?;
    Some(start..start + phrase.len())
}

pub fn kind_of(heading: &str) -> Option<Kind> {
    let words = significant_words(heading);
    if let Some(range) = OUT_OF_SCOPE.split(',').find_map(|phrase| find_phrase(phrase, &words)) {
        // "Goals and non-goals" has no kind: its subsections decide.
        let covers_both =
            words[..range.start].iter().any(|word| matches!(&**word, "goals" | "scope"))
                && pattern!(r"(?i-u)/|&|\b(?:and|vs)\b").is_match(heading);
        return (!covers_both).then_some(Kind::OutOfScope);
    }
    let mut rest = words.clone();
    let mut found = None;
    for (kind, phrases) in KINDS {
        while let Some(range) = phrases.split(',').find_map(|phrase| find_phrase(phrase, &rest)) {
            rest.drain(range);
            found = found.or(Some(kind));
        }
    }
    let is_tagged_optional =
        pattern!(r"(?i-u)\((?:optional|future|nice[ -]to[ -]have|post[ -]mvp|stretch)")
            .is_match(heading);
    let is_plain = rest.iter().all(|word| QUALIFIERS.split(' ').any(|qualifier| qualifier == word));
    if is_tagged_optional {
        return Some(Kind::Optional);
    }
    if is_plain { found } else { None }
}

/// Whether a label, such as the start of "Out of scope: sync", says that and nothing more.
pub fn is_exactly_out_of_scope(label: &str) -> bool {
    let words = significant_words(label);
    OUT_OF_SCOPE.split(',').any(|phrase| text::words(phrase) == words)
}

pub fn is_known(title: &str) -> bool {
    title.len() < 60 && kind_of(title).is_some()
}

pub fn is_list_heading(line: &str) -> bool {
    is_known(line) && kind_of(line) != Some(Kind::Context)
}
