//! What a requirements document's headings, labels and tags say about the text that they stand for.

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

const OUT_OF_SCOPE: &str = "out of scope,outside the scope,outside scope,not in scope,non goal,non goals,nongoals,\
    not goals,non requirements,non features,anti goals,won t have,won t do,wont have,we will not,we won t,not included,\
    not doing,not building,not planned,not going to,not in this,not in v1,not in mvp,非目标,范围外,范围之外,超出范围,不在范围,\
    不在本,不做,不包含,不包括,不开发,不实现,不支持,不考虑,hors périmètre,non objectifs";

/// These put work off, wherever they stand in a heading.
const PUT_OFF: &str = "post mvp,post launch,post v1,after mvp,after launch,beyond mvp,nice to have,nice to haves,could have,\
    could haves,stretch goal,stretch goals,deferred to,deferred until,for later,wishlist,wish list,extra credit,good to have,if time permits,if time allows,\
    后续,未来,将来,远期,二期,三期,暂缓,暂不,延后,延期,推迟,下一版本,下个版本,加分项";

/// The phrases of each kind, separated by commas. A heading has the first kind that matches.
const KINDS: [(Kind, &str); 9] = [
    (Kind::OutOfScope, "out,exclusions,excluded"),
    (
        Kind::Optional,
        "optional,future,stretch,deferred,postponed,later,backlog,someday,bonus,extra,extras,could,v2,v3,next version,next release,可选,待定",
    ),
    (
        Kind::Context,
        "current,existing,present,today,as is,success,metrics,kpis,risks,risk,questions,clarifications,assumptions,entities,\
         edge cases,现状,现有,当前,已有,指标,风险,假设,待确认",
    ),
    (Kind::Stories, "stories,story,epics,use cases,user scenarios,用户故事,使用者故事,用例"),
    (Kind::Criteria, "acceptance,criteria,definition of done,done when,验收,critères"),
    (
        Kind::Qualities,
        "non functional,nonfunctional,nfr,nfrs,quality attributes,非功能,non fonctionnelles",
    ),
    (
        Kind::Requirements,
        "requirements,requirement,features,feature,functionality,functionalities,capabilities,functions,tasks,must have,\
         must haves,should have,should haves,must,should,需求,功能,任务,exigences,fonctionnalités",
    ),
    (
        Kind::Scope,
        "in scope,scope,mvp,deliverables,roadmap,phases,implementation plan,development plan,project plan,release plan,priorities,prioritization,优先级,范围,开发计划,项目计划",
    ),
    (Kind::Goals, "goal,goals,objectives,objective,目标,目的,objectifs"),
];

/// Outside the requirements, one of these anywhere in a heading makes it background.
const BACKGROUND: &str = "overview,introduction,background,summary,context,problem,problems,pain points,purpose,vision,mission,\
    motivation,rationale,why,value,glossary,definitions,terminology,references,footnotes,appendix,appendices,tips,dependency chain,contents,constraints,dependencies,\
    stack,technology,technologies,architecture,stakeholders,persona,personas,audience,users,target user,journey,journeys,team,authors,\
    timeline,milestones,history,changelog,notes,considerations,competitive,competitors,market,marketing,budget,pricing,\
    business model,business strategy,revenue,monetization,approval,approvals,conclusion,next steps,decisions,alternatives,principles,limitations,\
    known issues,root cause,reproduce,faq,document,example,examples,sample data,demo,license,示例,下一步,文档信息,使用说明,project structure,file structure,directory structure,folder structure,troubleshooting,installation,flow,flows,classification,mitigation,resources,\
    概述,背景,简介,引言,约束,技术栈,技术选型,技术方案,技术实现,架构,术语,参考,目录,目标用户,用户分层,用户画像,痛点,定位,价值,竞品,附录,里程碑,项目结构,目录结构,版本记录,更新日志,更新记录,变更记录,场景,安装,修订,\
    contexte,contraintes";

/// Before "requirements", these words name qualities of the whole, or else background.
const QUALITIES: &str = "performance,security,accessibility,usability,reliability,compliance,quality,design,ui,ux,interface,data,\
    testing,性能,安全,界面,数据,兼容";
/// A section of the document that begins with one of these asks something of the whole product.
const OF_THE_WHOLE: &str = "security,privacy,error handling,error states,edge case handling,accessibility,performance,testing,安全,隐私,错误处理,异常处理,性能";
/// A section whose name ends in one of these says how the whole product must behave.
const RULES: &str = "rules,behavior,behaviour,permissions,criteria,规则,要求,隐私";
const SURROUNDINGS: &str = "technical,hardware,software,environment,infrastructure,deployment,resource,maintenance,staffing,技术,环境,部署,运维";

/// Words that do not change a heading's kind. Any other word makes the heading the name of a
/// feature, as in "Search criteria" or "Export notes".
const QUALIFIERS: &str = "and of the for to a in table logical tech technical project product executive business key design known main primary \
    secondary target document additional functional core essential advanced basic detailed specific system user open \
    resolved answered statement mitigations mitigation strategy strategies analysis assessment enhancements \
    enhancement improvements extensions expansion work ideas scope items item phase release releases version versions \
    priority high medium low behavior behaviour state situation implementation status problems issues workflow scenarios testing \
    tests list set specification specifications specs breakdown overview description details considerations plans minimum viable \
    mandatory required proposed new planned v1 p0 p1 p2 p3 d acceptation 用 户 格 点 必 做 技 术 项 目 标 准 性 核 心 列 表 规 划 主 要 模 块 详 述 细 \
    描 说 明 清 单 产 品 系 统 基 础 本 与 和 及 分 析 评 估 应 对 成 条 件 行 为 问 题 概 览 要 求 一 二 三 四 五 六 七 八 九 十";

/// The traditional forms of the characters in these lists, and their simplified forms in the same order.
const TRADITIONAL: &str = "標範圍開發實現慮後續來將遠暫緩遲個項選狀當風險設確認戶驗務計劃畫簡約術棧構語參錄點價競結記變場裝訂數據隱錯誤處異環規塊詳細說單產統礎與評應對條為問題覽專優級頁則擴";
const SIMPLIFIED: &str = "标范围开发实现虑后续来将远暂缓迟个项选状当风险设确认户验务计划画简约术栈构语参录点价竞结记变场装订数据隐错误处异环规块详细说单产统础与评应对条为问题览专优级页则扩";

fn significant_words(heading: &str) -> Vec<String> {
    let simplify = |c| {
        let index = TRADITIONAL.chars().position(|it| it == c);
        index.and_then(|index| SIMPLIFIED.chars().nth(index)).unwrap_or(c)
    };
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
    let words = significant_words(heading);
    if let Some(range) = find_any(OUT_OF_SCOPE, &words) {
        // "Goals and non-goals" has no kind: its subsections decide.
        let covers_both =
            words[..range.start].iter().any(|word| matches!(&**word, "goals" | "scope" | "标"))
                && pattern!(r"(?i-u:/|&|\b(?:and|vs)\b)|[与和]").is_match(heading);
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

fn describes_the_mvp(words: &[String]) -> bool {
    find_any("mvp", words).is_some()
        && find_any(BACKGROUND, words).is_some()
        && find_any("scope,roadmap,overview,summary,milestones,范围,概述", words).is_none()
}

/// Whether the heading is that of the first release's part of a roadmap.
pub fn names_the_first_release(heading: &str) -> bool {
    pattern!(r"(?i-u:\bmvp\b|minimum viable|in scope)").is_match(heading)
        && !matches!(
            likely_kind_of(heading),
            Some(Kind::Optional | Kind::OutOfScope | Kind::Context | Kind::Criteria | Kind::Goals)
        )
}

/// Whether the heading names the document itself, as a title or a subtitle does.
pub fn names_the_document(heading: &str) -> bool {
    pattern!(
        r"(?i-u:requirements? (?:document|specification)\b|\bprd\b)|需求(?:文[档檔件]|规格|说明书)"
    )
    .is_match(heading)
}

/// Whether words such as "future" or "optional" put the heading off, and not only a version's number.
pub fn is_put_off_in_words(heading: &str) -> bool {
    let words = significant_words(heading);
    let looks_ahead = words.first().is_some_and(|first| first == "future")
        && !words.get(1).is_some_and(|it| it.starts_with("proof"));
    let is_put_off =
        find_any(PUT_OFF, &words).is_some() && !words.iter().any(|word| word == "added");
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
    let has = |kind| {
        KINDS.iter().any(|(own, phrases)| *own == kind && find_any(phrases, &words).is_some())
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
    if pattern!(r"^\P{L}*(?i-u:phase|epic|milestone|sprint) [0-9]").is_match(heading) {
        return kind_of(heading);
    }
    kind_of(heading)
        .or_else(|| {
            find_any(OF_THE_WHOLE, &name)
                .filter(|it| {
                    it.start == 0
                        && !has(Kind::Goals)
                        && find_any("metrics,risks,指标", &words).is_none()
                })
                .map(|_| Kind::Qualities)
        })
        .or_else(|| has(Kind::Context).then_some(Kind::Context))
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
            find_any(BACKGROUND, &words)
                .filter(|_| find_any("management,管理,page,tab,screen", &words).is_none())
                .map(|_| Kind::Context)
        })
        .or_else(|| has(Kind::Goals).then_some(Kind::Goals))
        .or_else(|| find_any("mvp scope,mvp 范围,mvp 功能范围", &words).map(|_| Kind::Scope))
        .or_else(|| is_head(RULES).then_some(Kind::Qualities))
        .or_else(|| {
            find_any(
                "roadmap,implementation plan,build plan,development plan,路线图,计划,排期",
                &words,
            )
            .map(|_| Kind::Scope)
        })
}

/// Whether this is the heading of one story, such as "User Story 1 - Tag a note" or "US-3".
pub fn is_one_story(heading: &str) -> bool {
    pattern!(r"^[^A-Za-z\u{4e00}-\u{9fff}]*(?:(?i-u:(?:user )?story|requirement|exigence|use case|task|US|UC)|用户故事|需求|用例|任务)[ #-]*[A-Z]?[0-9]|^(?i-u:(?:user )?story):").is_match(heading)
}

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
                words.len() - range.len() <= usize::from(range.start == 0) * 2
            }
        })
    };
    let is_optional_for_now =
        matches!(&words[..], [first, second, ..] if first == "optional" && second == "for");
    if words == ["won", "t"] || is_nearly_all(OUT_OF_SCOPE) {
        Some(Kind::OutOfScope)
    } else {
        (is_optional_for_now || is_nearly_all(PUT_OFF) || plain_kind(tag) == Some(Kind::Optional))
            .then_some(Kind::Optional)
    }
}

/// What the label before an item, or a tag after its name or at its end, says of it.
pub fn standing_in(item: &str) -> Option<Kind> {
    if item.starts_with("~~") {
        return Some(Kind::OutOfScope);
    }
    let label = item.split_once([':', '：']).map(|(label, _)| label);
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
        .filter_map(|text| tag.captures(text)?.iter().skip(1).flatten().next());
    label.into_iter().chain(tags.flat_map(|tag| parts(tag.as_str()))).find_map(standing_of)
}

/// Whether a cell or a tag says that the work is done.
pub fn says_done(tag: &str) -> bool {
    pattern!(
        r"^[✅✔✓☑\u{fe0f} ]*(?:(?i-u:done|completed?|implemented|shipped)|已完成|已实现|已上线)?$"
    )
    .is_match(tag.trim_matches(['[', ']', '*', '.']))
        && !tag.trim_matches(['[', ']', '*', '.']).trim().is_empty()
}

pub fn is_known(title: &str) -> bool {
    title.len() < 60 && kind_of(title).is_some()
}

pub fn is_list_heading(line: &str) -> bool {
    is_known(line) && kind_of(line) != Some(Kind::Context)
}
