//! What a requirements document's headings say about the text that they stand for.

mod tags;
mod vocabulary;

pub use self::tags::{says_done, standing_in, standing_of};
use self::vocabulary::{
    BACKGROUND, KINDS, OF_THE_WHOLE, OFTEN_BACKGROUND, OUT_OF_SCOPE, PUT_OFF, QUALIFIERS,
    QUALITIES, RULES, SIMPLIFIED, SURROUNDINGS, TRADITIONAL,
};
use super::stages;
use crate::model::text::{self, pattern};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    OutOfScope,
    /// Deferred, future or optional.
    Optional,
    Criteria,
    Stories,
    /// Qualities of the whole, such as speed or security.
    Qualities,
    Requirements,
    /// A summary or a schedule of the work. It gives tasks only if the requirements give few.
    Scope,
    /// Tasks only in a document that has no others.
    Goals,
    /// Background to the work.
    Context,
}

fn significant_words(heading: &str) -> Vec<String> {
    let simplify = |c| {
        let index = TRADITIONAL.chars().position(|it| it == c);
        index.and_then(|index| SIMPLIFIED.chars().nth(index)).unwrap_or(c)
    };
    // "POST /v1/notes" is a route, and not what comes after version 1.
    let heading = heading.replace("POST /", "").replace("POST `/", "");
    let heading: String =
        heading.chars().map(|c| if c.is_ascii() { c } else { simplify(c) }).collect();
    let mut words = text::words(&heading);
    words.retain(|word| !word.starts_with(|c: char| c.is_ascii_digit()));
    words
}

fn find_any(phrases: &str, words: &[String]) -> Option<std::ops::Range<usize>> {
    let first_letters: Vec<_> = words.iter().filter_map(|word| word.chars().next()).collect();
    phrases.split(',').filter(|phrase| phrase.starts_with(&*first_letters)).find_map(|phrase| {
        let phrase = text::words(phrase);
        let start = words.windows(phrase.len()).position(|window| window == phrase)?;
        Some(start..start + phrase.len())
    })
}

/// The kind of a phrase that has no word but a kind's own and qualifiers.
fn plain_kind(phrase: &str) -> Option<Kind> {
    let (mut rest, mut found) = (significant_words(phrase), None);
    for (kind, phrases) in KINDS {
        while let Some(range) = find_any(phrases, &rest) {
            rest.drain(range);
            found = found.or(Some(kind));
        }
    }
    while let Some(range) = find_any(BACKGROUND, &rest) {
        rest.drain(range);
        found = found.or(Some(Kind::Context));
    }
    found.filter(|_| {
        rest.iter().all(|word| QUALIFIERS.split(' ').any(|qualifier| qualifier == word))
    })
}

/// The parts of a heading between brackets, colons and dashes.
fn parts(heading: &str) -> impl Iterator<Item = &str> {
    pattern!(r"[()\[\]（）【】:：,，—–|]| - ")
        .split(heading)
        .filter(|part| part.contains(char::is_alphabetic))
}

/// What a heading says of itself for certain. The name of a feature has no kind.
pub fn kind_of(heading: &str) -> Option<Kind> {
    // The version after "In scope" is the one that the document is about, and no later one.
    let heading = text::cut(heading, 200);
    let heading =
        &pattern!(r"(?i-u)(\bin[ -]scope) (?:for )?\(?v[0-9.]+\)?").replace(&heading, "$1");
    // "`/users`" is a name in the code, and "Feature 2" is that of one feature.
    if heading.starts_with('`')
        && parts(heading).nth(1).is_none_or(|tag| standing_of(tag.trim()).is_none())
        || is_only_a_feature_number(heading)
    {
        return None;
    }
    let words = significant_words(heading);
    if only_begins_like_a_verdict(heading) {
        return None;
    }
    // Under "Scope in/out", the subsections decide.
    if pattern!(r"^(?i-u:(?:scope:? )?in ?(?:/|&|and|vs\.?) ?out(?: of scope)?)$").is_match(heading)
    {
        return None;
    }
    if words == ["in"] {
        return Some(Kind::Scope);
    }
    if rules_out_as_a_whole(heading) {
        return Some(Kind::OutOfScope);
    }
    if let Some(range) = find_any(OUT_OF_SCOPE, &words) {
        // "Goals and non-goals" has no kind: its subsections decide.
        let covers_both = words[..range.start]
            .iter()
            .any(|word| matches!(&**word, "goals" | "objectives" | "scope" | "标"))
            && pattern!(r"(?i-u:[/&,]|\b(?:and|vs)\b)|[与和]").is_match(heading);
        return (!covers_both).then_some(Kind::OutOfScope);
    }
    // An input that a user may leave blank must still be built.
    if pattern!(
        r"(?:(?i-u:inputs?|fields?|parameters?)|输入|字段|参数) ?[(（](?:(?i-u:optional)|可选)"
    )
    .is_match(heading)
    {
        return None;
    }
    if stages::is_under_way(heading) {
        return None;
    }
    if pattern!(r"(?i-u:(?:audience|users|personas) (?:&|and) use cases)").is_match(heading) {
        return Some(Kind::Context);
    }
    if is_put_off_in_words(heading)
        || stages::names_a_later_version(heading)
        || parts(heading).any(|part| plain_kind(part) == Some(Kind::Optional))
    {
        return Some(Kind::Optional);
    }
    let name = parts(heading).next()?;
    // "Feature 2: Export" is one feature, and not a list of them.
    let names_one = parts(heading).nth(1).is_some()
        && pattern!(
            r"(?i-u:feature|requirement|story|phase)[ 0-9.]*$|功能 ?[0-9一二三四五六七八九十]"
        )
        .is_match(name);
    let own = significant_words(name);
    match plain_kind(name).filter(|_| !names_one && !is_one_story(heading)) {
        Some(Kind::Requirements)
            if pattern!(r"(?:(?i-u: goals?)|目标)$").is_match(name)
                && !name.contains(['&', '与'])
                && !name.contains(" and ") =>
        {
            Some(Kind::Goals)
        }
        // "MVP user flows" describe the MVP, and do not list its work.
        Some(Kind::Scope) if describes_the_mvp(&own) => Some(Kind::Context),
        Some(Kind::Requirements) | None if is_about(SURROUNDINGS, &own) => Some(Kind::Context),
        Some(Kind::Requirements) | None if is_about(QUALITIES, &own) => Some(Kind::Qualities),
        kind => kind,
    }
}

/// Whether a Chinese heading is the name of a feature, as 延期还款 (deferred payment) is, though it
/// begins with a word for "deferred", "future" or "unsupported".
fn only_begins_like_a_verdict(heading: &str) -> bool {
    let rest =
        pattern!(r"^\P{L}*(?:延期|延后|推迟|未来|将来|不支持的?)(\p{Han}.*)").captures(heading);
    let is_about_the_work = pattern!(
        r"规划|计划|功能|扩展|拓展|版本|方向|展望|迭代|发展|优化|考虑|需求|工作|增强|改进|演进|路线|实现|开发|特性|事项|内容|范围|场景|目标|愿景|可能|阶段"
    );
    rest.is_some_and(|it| !is_about_the_work.is_match(&it[1]))
}

/// These words rule work out only as a whole heading. "Search excludes drafts" is a feature.
fn rules_out_as_a_whole(heading: &str) -> bool {
    pattern!(
        r"(?i-u)^(?:(?:what )?(?:the |this )?(?:mvp|v1|release|version|scope|this) (?:explicitly )?(?:excludes|does not (?:include|require))|(?:explicitly )?excluded from (?:the |this )?(?:mvp|v1|scope|release|version)|(?:do not|don't) (?:add|build|include|implement)(?: yet| now)?|must avoid|(?:P[0-4] - )?skip entirely|what to skip)(?:$| \()|^[a-z0-9 ]+ \(do not build\b"
    )
    .is_match(heading.trim_start_matches(|c: char| !c.is_alphanumeric()))
}

pub fn is_only_a_feature_number(heading: &str) -> bool {
    pattern!(r"^(?i-u:feature) [0-9]+$").is_match(heading)
}

fn describes_the_mvp(words: &[String]) -> bool {
    find_any("mvp", words).is_some()
        && find_any(BACKGROUND, words).is_some()
        && find_any("scope,roadmap,overview,summary,milestones,范围,概述", words).is_none()
}

/// Whether the heading is that of the first release's part of a roadmap.
pub fn names_the_first_release(heading: &str) -> bool {
    pattern!(r"(?i-u:\bmvp\b|minimum viable|in[ -]scope)").is_match(heading)
        && !matches!(
            likely_kind_of(heading),
            Some(Kind::Optional | Kind::OutOfScope | Kind::Context | Kind::Criteria | Kind::Goals)
        )
}

/// Whether the heading names the document itself, as a title or a subtitle does.
pub fn names_the_document(heading: &str) -> bool {
    pattern!(
        r"(?i-u:requirements? (?:document|specification)\b|\bprd\b|^product requirements$)|需求(?:文[档檔件]|规格|说明书)"
    )
    .is_match(heading)
}

pub fn speaks_of_the_document(line: &str) -> bool {
    pattern!(r"^(?i-u:this (?:document|prd|section)|(?:(?:product|project)(?: name)?|version|date|authors?|owner|status|team|contact|duration|created|target (?:launch|client|release))[ a-z()]{0,12}:)|^本(?:文[档檔]|节|章)|^.{0,2}(?:版本|日期|作者|名称)[:：]").is_match(line)
}

/// Whether words such as "future" or "optional" put the heading off, and not only a version's number.
pub fn is_put_off_in_words(heading: &str) -> bool {
    let words = significant_words(heading);
    let looks_ahead = pattern!(r"(?:^\P{L}*|\()(?i-u:future\b|post-(?:release|demo)\b|cut if time|optional [a-z ]* (?:may|could) be|potential [a-z ]*(?:enhancement|improvement|extension|feature)|optional (?:week|phase|sprint|milestone|step))|(?i-u:for future\)?$)").is_match(heading)
        && !pattern!(r"(?i-u:future(?:-| proof| dated?\b))").is_match(heading);
    let is_put_off = find_any(PUT_OFF, &words).is_some()
        && !words.iter().any(|word| matches!(&**word, "added" | "save" | "saved"));
    let has_tag = parts(heading)
        .any(|part| plain_kind(part) == Some(Kind::Optional) && !stages::is_a_release(part));
    looks_ahead || is_put_off || has_tag
}

/// Whether the words are "requirements" with one of these before it.
fn is_about(subjects: &str, words: &[String]) -> bool {
    find_any("requirements,需求,要求", words)
        .is_some_and(|range| find_any(subjects, &words[..range.start]).is_some())
}

/// The kind of a heading that stands outside the requirements, where one telling word is enough.
pub fn likely_kind_of(heading: &str) -> Option<Kind> {
    let words = significant_words(&text::cut(heading, 200));
    // A word in brackets, as in "Insurance (risk treatment)", does not make a section background.
    let before_brackets = heading.split(['(', '（']).find(|it| it.contains(char::is_alphabetic));
    let unbracketed = significant_words(&text::cut(before_brackets.unwrap_or_default(), 200));
    let has = |kind| {
        KINDS.iter().any(|(own, phrases)| *own == kind && find_any(phrases, &unbracketed).is_some())
    };
    // "Search features" lists features, and "Feature flags" is one.
    let name = significant_words(&parts(heading).next().unwrap_or_default().replace('&', " and "));
    let is_head = |phrases| {
        find_any(phrases, &name).is_some_and(|it| {
            name.get(it.end)
                .is_none_or(|next| ["for", "of", "by", "and", "与", "和", "及"].contains(&&**next))
        })
    };
    let is_work = |kind: &Kind| {
        KINDS.iter().any(|(own, phrases)| own == kind && is_head(phrases))
            && find_any("document,文档,prd,why", &words).is_none()
    };
    // The name of a phase, as in "Phase 3: Risk tools", is that of its work.
    if pattern!(r"^\P{L}*(?i-u:phase|epic|milestone|sprint) [0-9]").is_match(heading)
        || heading.starts_with('`')
        || is_only_a_feature_number(heading)
    {
        return kind_of(heading);
    }
    kind_of(heading)
        .or_else(|| find_any("in scope", &words).map(|_| Kind::Scope))
        // Among the features of a shop, a wishlist is one of them.
        .or_else(|| (words.concat() == "wishlist").then_some(Kind::Optional))
        .or_else(|| {
            find_any(OF_THE_WHOLE, &name)
                .filter(|it| {
                    it.start == 0
                        && !has(Kind::Goals)
                        && find_any("metrics,risks,指标", &words).is_none()
                })
                .map(|_| Kind::Qualities)
        })
        .or_else(|| (has(Kind::Context) || matches!(&*words.join(" "), "title" | "user" | "narrative" | "status" | "user narrative")).then_some(Kind::Context))
        .or_else(|| {
            find_any("priority,priorities,优先级", &name)
                .filter(|_| !stages::is_a_stage(heading))
                .map(|_| Kind::Scope)
        })
        .or_else(|| {
            [Kind::Stories, Kind::Qualities, Kind::Requirements]
                .into_iter()
                .find(is_work)
                .filter(|_| !is_one_story(heading))
        })
        .or_else(|| {
            find_any(BACKGROUND, &unbracketed)
                .or_else(|| find_any(OFTEN_BACKGROUND, &unbracketed))
                .filter(|_| find_any("management,管理,page,tab,screen,section,module,panel,form,system,engine,dashboard,页,模块", &words).is_none())
                .map(|_| Kind::Context)
        })
        .or_else(|| has(Kind::Goals).then_some(Kind::Goals))
        .or_else(|| find_any("mvp scope,mvp 范围,mvp 功能范围", &words).map(|_| Kind::Scope))
        .or_else(|| is_head(RULES).then_some(Kind::Qualities))
        .or_else(|| {
            find_any(
                "roadmap,implementation plan,build plan,development plan,launch plan,rollout,schedule,路线图,计划,规划,排期",
                &words,
            )
            .map(|_| Kind::Scope)
        })
}

/// Whether this is the heading of one story, such as "User Story 1 - Tag a note" or "US-3".
pub fn is_one_story(heading: &str) -> bool {
    pattern!(r"^[^A-Za-z\u{4e00}-\u{9fff}]*(?:(?i-u:(?:user )?story|requirement|exigence|use case|task|US|UC)|用户故事|需求|用例|任务)[ #-]*[A-Z]?[0-9]|^(?i-u:(?:user )?story):").is_match(heading)
}

/// Whether a heading says that what stands under it is built already.
pub fn names_finished_work(heading: &str) -> bool {
    pattern!(
        r"^\P{L}*(?:(?i-u:(?:what(?:'s| is) )?already (?:built|done|implemented|working)|(?:completed|implemented|shipped) (?:features|requirements|feature set|functionality|work)|(?:[a-z]+ )?features (?:implemented|completed|delivered)|what works (?:today|now)|[a-z]+ (?:currently|already) (?:fulfilled|met|implemented|built))|已(?:完成|实现|上线)的?(?:功能|工作)(?:清单|列表|模块)?)(?: ?[(（].*)?\P{L}*$"
    )
    .is_match(heading)
}

pub fn is_known(title: &str) -> bool {
    title.len() < 60 && kind_of(title).is_some()
}

pub fn is_list_heading(line: &str) -> bool {
    is_known(line) && kind_of(line) != Some(Kind::Context)
}

/// Whether nothing under this heading asks for work, whatever its subsections are called.
pub fn is_only_background(heading: &str) -> bool {
    pattern!(
        r"(?i-u:\b(?:risks?|questions|current|existing|metrics|marketing|business|audience|personas?|target users?|competit[a-z]+|challenges|maintenance|resource|staffing|document)\b)|风险|風險|现状|现有|指标|竞品|问题|目标用户|运维"
    )
    .is_match(heading)
}

/// Whether this is one of the sections that a document begins with, and that seldom have subsections.
pub fn opens_the_document(heading: &str) -> bool {
    pattern!(
        r"^\P{L}*(?:(?i-u:(?:(?:project|product|executive) )?(?:overview|introduction|summary|background|purpose|goals?|objectives?|definitions|notes))|.{0,2}(?:概述|背景|简介))\P{L}*$"
    )
    .is_match(heading)
}

/// Whether the heading is that of a section which says how the product is built or used.
pub fn describes_the_design(heading: &str) -> bool {
    let is_about_the_design = pattern!(
        r"(?i-u:\b(?:tech|architecture|stack|constraints?\b|dependencies|data ?(?:models?|structures?|base)|schemas?|entities|journeys?|edge cases|principles|decisions|considerations|structure|implementation|deployment|environment|documentation|platforms?\b|design\b|requirements\b|roles\b|testing|notes\b|assumptions|use cases|scenarios)|flows?\b)|技术|技術|架构|架構|约束|限制|流程|数据(?:模型|结构|库)|原则|结构|部署|环境|场景|角色"
    );
    is_about_the_design.is_match(heading) && !is_only_background(heading)
}

/// Whether the heading itself says that its section asks for something.
pub fn asks_by_name(heading: &str) -> bool {
    pattern!(r"(?i-u:requirements)|需求|要求").is_match(heading)
}

/// Whether a line such as "Dark mode (optional)" has a name of its own, and its kind only from a tag.
pub fn is_only_tagged(line: &str) -> bool {
    parts(line)
        .next()
        .is_some_and(|name| likely_kind_of(name).is_none() && !stages::is_a_stage(name))
}

/// Whether a heading with a word of background in it also names something else, as "Flow editor"
/// and "Audit trail and history" do.
pub fn names_more_than_background(heading: &str) -> bool {
    let name = parts(heading).next().unwrap_or_default();
    pattern!(r" ?[/&] ?| (?i-u:and) ").split(name).filter(|it| it.is_ascii()).any(|half| {
        let words = significant_words(half);
        let is_usual = |word: &String| QUALIFIERS.split(' ').any(|it| it == word);
        let head = words.iter().rposition(|word| !is_usual(word));
        head.is_some_and(|head| {
            (head.saturating_sub(3)..=head).all(|start| {
                let end = words[start..=head].join(" ");
                let lists = [BACKGROUND, OFTEN_BACKGROUND].into_iter().chain(KINDS.map(|it| it.1));
                !lists.flat_map(|list| list.split(',')).any(|phrase| phrase == end)
            })
        })
    })
}
