//! The words by which headings are known. The phrases of a list are separated by commas.
//!
//! A word that settles a heading's kind wherever the heading stands belongs in `KINDS`. One that does so
//! only with qualifiers, or outside the requirements, belongs in `BACKGROUND`. One that may as well name a
//! feature belongs in `OFTEN_BACKGROUND`, which is never applied inside the requirements.

use super::Kind;

pub const OUT_OF_SCOPE: &str = "out of scope,outside the scope,outside scope,not in scope,non scope,non goal,non goals,nongoals,\
    not goals,non requirements,non features,anti goals,won t have,won t do,wont have,we will not,we won t,not included,\
    not part of,what not to build,non objective,non objectives,\
    won t fix,decided against,不涉及,what this is not,what it is not,does not do,will not do,mvp will not,version will not,release will not,not doing,not building,not planned,explicitly not,not going to,not in this,not in v1,not in mvp,非目标,范围外,范围之外,超出范围,不在范围,\
    不在本,不做,不包含,不包括,不开发,不实现,不支持,不考虑,hors périmètre,non objectifs";

/// These put work off, wherever they stand in a heading.
pub const PUT_OFF: &str = "post mvp,post launch,post v1,after mvp,after launch,beyond mvp,beyond v1,not built now,nice to have,nice to haves,could have,\
    could haves,stretch goal,stretch goals,deferred to,deferred until,for future release,for future releases,for future version,for future versions,for future consideration,for future phases,for future iterations,for future development,for future implementation,\
    for later,feature wishlist,maybe later,maybe someday,not needed for,down the road,后期规划,后期计划,后期扩展,以后再,extra credit,good to have,if time permits,if time allows,\
    potential enhancements,possible enhancements,potential improvements,possible improvements,potential features,possible features,\
    potential extensions,possible extensions,what s next,parking lot,icebox,next phase,next iteration,展望,长期迭代,长期规划,中期规划,扩展性考虑,可扩展方向,扩展方向,扩展规划,下一阶段,下期,\
    后续,未来,将来,远期,二期,三期,暂缓,暂不,延后,延期,推迟,下一版本,下个版本,加分项";

/// The phrases of each kind, separated by commas. A heading has the first kind that matches.
pub const KINDS: [(Kind, &str); 9] = [
    (Kind::OutOfScope, "out,exclusions,excluded"),
    (
        Kind::Optional,
        "optional,future,stretch,deferred,postponed,later,backlog,someday,not now,not yet,parked,follow ups,long term,bonus,extra,extras,could,v2,v3,next version,next release,可选,待定",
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
        "in scope,included,scope,mvp,deliverables,roadmap,phases,implementation plan,development plan,development process,development steps,implementation steps,implementation order,project plan,release plan,priorities,prioritization,优先级,范围,开发计划,项目计划",
    ),
    (Kind::Goals, "goal,goals,objectives,objective,目标,目的,objectifs"),
];

/// Outside the requirements, one of these anywhere in a heading makes it background.
pub const BACKGROUND: &str = "overview,introduction,background,summary,context,problem,problems,pain points,purpose,vision,mission,\
    motivation,rationale,why,value,glossary,definitions,terminology,references,footnotes,appendix,appendices,tips,dependency chain,contents,constraints,dependencies,prerequisites,\
    stack,technology,technologies,architecture,stakeholders,persona,personas,audience,users,target user,journey,journeys,team,authors,\
    timeline,milestones,version history,revision history,change history,document history,changelog,change log,hypotheses,notes,considerations,competitive,competitors,market,marketing,budget,pricing,\
    business model,business strategy,revenue,monetization,approval,approvals,conclusion,final word,final thoughts,closing remarks,next steps,decisions,alternatives,principles,limitations,\
    known issues,root cause,reproduce,faq,document,example,examples,sample data,demo,license,示例,下一步,文档信息,文档结构,文档说明,使用说明,project structure,file structure,directory structure,folder structure,troubleshooting,installation,flow,flows,classification,mitigation,resources,extensibility,\
    概述,背景,简介,引言,约束,技术栈,技术选型,技术方案,技术实现,架构,术语,参考,目录,目标用户,用户分层,用户画像,痛点,定位,价值,竞品,附录,里程碑,项目结构,目录结构,版本记录,更新日志,更新记录,变更记录,场景,安装,修订,\
    contexte,contraintes";

/// These make a section of the document background too, but among features each may name one.
pub const OFTEN_BACKGROUND: &str = "challenges,costs,responsibilities,differences,differentiators,differentiating,differentiation,selling points,\
    benefits,insight,philosophy,concept,concepts,user types,project name,product name,rubric,comparison,inspiration,acknowledgments,contributing,contact,\
    go to market,sign off,tl dr,tldr,pitch,about,who,jobs to be done,opportunity,hypothesis,positioning,impact,outcome,outcomes,research,findings,\
    trade offs,tradeoffs,prior art,related,links,revision,revisions,getting started,maintenance,customer segments,kpi,usp,rejected approaches,we looked at,what we have,go wrong,measure,lessons learned,meeting minutes,thanks,目前,常见问题,遗留问题,project description,product description,sample code,code samples,ideas,training plan,support training,support and training,unknowns,\
    用户分析,用户群,名词,盈利,变现,运营,资源,预算,结语,历史,审批,联系,总结,概念,开放问题,评分,分工,成本,优势,关联,愿景,商业,市场,推广,团队";

/// Before "requirements", these words name qualities of the whole, or else background.
pub const QUALITIES: &str = "performance,security,accessibility,usability,reliability,compliance,quality,design,ui,ux,interface,data,\
    testing,性能,安全,界面,数据,兼容";
/// A section of the document that begins with one of these asks something of the whole product.
pub const OF_THE_WHOLE: &str = "security,privacy,error handling,error states,edge case handling,accessibility,performance,testing,安全,隐私,错误处理,异常处理,性能";
/// A section whose name ends in one of these says how the whole product must behave.
pub const RULES: &str = "rules,behavior,behaviour,permissions,criteria,规则,要求,隐私";
pub const SURROUNDINGS: &str = "technical,tech,hardware,software,environment,infrastructure,deployment,resource,maintenance,staffing,技术,环境,部署,运维";

/// Words that do not change a heading's kind. Any other word makes the heading the name of a
/// feature, as in "Search criteria" or "Export notes".
pub const QUALIFIERS: &str = "and of the for to a in table logical tech technical project product executive business key design known main primary \
    secondary target document additional functional core essential advanced basic detailed specific system user open \
    resolved answered statement mitigations mitigation strategy strategies analysis assessment enhancements \
    enhancement improvements extensions expansion work ideas scope items item phase release releases version versions \
    priority high medium low behavior behaviour state situation implementation status problems issues workflow scenarios testing \
    tests list set specification specifications specs breakdown overview description details considerations plans minimum viable \
    with explicit explicitly are information info mandatory exit required proposed new planned v1 p0 p1 p2 p3 d acceptation 用 户 格 点 必 做 技 术 项 目 标 准 性 核 心 列 表 规 划 主 要 模 块 详 述 细 \
    描 说 明 清 单 产 品 系 统 基 础 本 与 和 及 分 析 评 估 应 对 成 条 件 行 为 问 题 概 览 要 求 测 试 设 计 一 二 三 四 五 六 七 八 九 十";

/// The traditional forms of the characters in these lists, and their simplified forms in the same order.
pub const TRADITIONAL: &str = "標範圍開發實現慮後續來將遠暫緩遲個項選狀當風險設確認戶驗務計劃畫簡約術棧構語參錄點價競結記變場裝訂數據隱錯誤處異環規塊詳細說單產統礎與評應對條為問題覽專優級頁則擴測試檔關聯總";
pub const SIMPLIFIED: &str = "标范围开发实现虑后续来将远暂缓迟个项选状当风险设确认户验务计划画简约术栈构语参录点价竞结记变场装订数据隐错误处异环规块详细说单产统础与评应对条为问题览专优级页则扩测试档关联总";
