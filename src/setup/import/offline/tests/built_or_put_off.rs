//! Documents that say in one place what is built or put off, and describe the work in another.

use super::*;

#[test]
fn check_marks_that_stand_against_crosses_mean_in_scope() {
    for scope in [
        "## Scope\n- ✅ Add\n- ✅ List\n- ❌ Sync\n",
        "## In scope\n- [x] Add\n- [x] List\n## Out of scope\n- [ ] Sync\n",
        "## MVP scope\n**Included:**\n- ✅ Add\n- ✅ List\n\n**Excluded from MVP:**\n- Sync\n",
    ] {
        assert_eq!(tasks(scope), ["Add", "List"], "{scope}");
        let draft = draft(scope).unwrap();
        assert!(draft.out_of_scope.concat().contains("Sync"), "{scope}");
        assert!(draft.account().concat().contains("not as \"done\""), "{scope}");
    }
}

#[test]
fn check_marks_mean_done_where_something_else_is_open() {
    let out = "## Out of scope\n- ❌ Sync\n";
    assert_eq!(tasks(&format!("## In scope\n- ✅ Add\n- List\n{out}")), ["x Add", "List"]);
    let found = tasks(&format!("## In scope\n- ✅ Add\n{out}## Tasks\n- [ ] List\n"));
    assert_eq!(found, ["List", "x Add"]);
}

#[test]
fn work_that_is_ticked_elsewhere_is_done_if_its_words_are_the_same_and_flagged_if_they_are_alike() {
    let source = "## Features\n- Print kiln labels\n- Print kiln labels in braille and large type\n- Ring\n\
        ## What works today\n- Print kiln labels\n";
    let found = tasks(source);
    assert_eq!(found[0], "x Print kiln labels");
    assert!(found[1].ends_with("add only what is missing)"));
    assert_eq!(found[2], "Ring");
    assert!(
        tasks(&format!("Status: delivered in May\n\n{FOUR}"))[0].contains("only what is missing")
    );
    assert_eq!(
        after_four("### Timer\n- **Status**: ✅ **COMPLETED**\n- Rings\n"),
        ["x Timer <Rings>"]
    );
}

#[test]
fn nothing_ticks_an_open_box_or_a_feature_with_one_finished_part() {
    let source = "## Features\n- [ ] Print kiln labels\n## Roadmap\n### Phase 1 (done)\n- Print kiln labels\n### Phase 2\n- Ring\n";
    assert_eq!(tasks(source)[0], "Print kiln labels");
    assert_eq!(after_four("### Timer\nIt rings.\n#### Clock ✅\n- Ticks\n"), ["Timer <It rings.>"]);
}

const SPECIFIED: &str =
    "## Features\n- Add notes\n- Share notes by link\n- Print kiln labels\n- Tag notes\n";
const PHASES: &str = "### Phase 1: MVP\n- Add notes\n### Phase 2: Sharing\n- Share notes by link\n- Print kiln labels\n";

fn count_optional(source: &str) -> usize {
    tasks(source).iter().filter(|it| it.starts_with('?')).count()
}

#[test]
fn phases_after_the_mvp_are_required_if_the_requirements_specify_them() {
    assert_eq!(count_optional(&format!("{SPECIFIED}## Roadmap\n{PHASES}")), 0);
    let by_week = "## Roadmap\n### Phase 1 (Week 1): MVP\n- Add\n### Phase 2 (Week 2)\n- Sync\n";
    assert_eq!(tasks(by_week), ["Add", "Sync"]);
    for source in [
        format!("{SPECIFIED}## Rollout plan\n{PHASES}"),
        format!("{SPECIFIED}## Roadmap\n{PHASES}## Risks\n- Defer sharing to later phases\n"),
        format!("{SPECIFIED}## Roadmap\n{}", PHASES.replace("Sharing", "Sharing (post-MVP)")),
    ] {
        assert_eq!(count_optional(&source), 2, "{source}");
    }
}

#[test]
fn a_task_names_the_part_of_it_that_is_put_off_elsewhere() {
    let found =
        after_four("### Labels\n- Print them\n- Braille labels too\n## Future\n- Braille labels\n");
    assert!(found[0].ends_with("See what they say of \"Braille labels\">"));
    let ruled_out = "## Out of scope\n- Braille labels\n";
    assert_eq!(after_four(&format!("- Braille labels\n{ruled_out}")), ["? Braille labels"]);
    assert!(!after_four(&format!("- Remove braille labels\n{ruled_out}"))[0].starts_with('?'));
}

#[test]
fn more_ways_of_putting_work_off() {
    for source in [
        "## Core features (MVP)\n- Add\n## Advanced features\n- Sync\n",
        "## Features\n- Add\n## Extended features (v1+)\n- Sync\n",
        "## Features\n- Add\n## Potential UX improvements\n- Sync\n",
        "## Features\n- Add\n## Post-release\n- Sync\n",
        "## Features\n### Phase 1\n- Add\n### Phase 2 (after launch)\n### Phase 3\n- Sync\n",
        "## Features\n- Add\n### 长期迭代（V3.0）\n- Sync\n",
    ] {
        assert_eq!(tasks(source), ["Add", "? Sync"], "{source}");
    }
    for item in
        ["Sync is planned for a future release", "Future support for phones", "Audit (roadmap)"]
    {
        assert_eq!(after_four(&format!("- {item}\n")), [format!("? {item}")]);
    }
    assert_eq!(
        tasks("## Features\nOnly P0 is required.\n- Add (P0)\n- Tag (P1)\n")[1],
        "? Tag (P1)"
    );
    assert_eq!(
        after_four("### Shop\n- Card support (optional)\n"),
        ["? Shop", "? Card support (optional)"]
    );
}

#[test]
fn words_that_put_off_or_rule_out_may_be_those_of_a_feature() {
    for name in [
        "Search excludes drafts",
        "Files excluded from sync",
        "Do not add duplicates",
        "Post release notes to chat",
        "Notes for future readers",
        "Save pots for later",
        "Calendar API (v3)",
        "Deferred messages are retried",
        "Reject a token that is out of scope for the route",
        "Snooze (remind me later)",
        "v2 endpoints need a key",
        "Start date: future dates only",
        "If time runs out, submit",
        "Grading is deferred until Friday",
        "Free shipping (threshold TBD)",
        "订单状态包括待定、已确认",
        "展示天气预报（未来7天）",
        "Expiry (optional, configurable)",
        "Training sessions",
        "Reject birthdays in the future",
        "Pin an article for later",
        "Deploy to production button",
        "Invite beta users by email",
        "Publish packages to npm with one command",
        "Train users with a tutorial",
        "用户调研问卷管理",
        "内测邀请码生成",
    ] {
        assert_eq!(after_four(&format!("- {name}\n")), [name]);
    }
    for name in [
        "Search excludes drafts",
        "Files excluded from sync",
        "Do not add duplicates",
        "Notes for future readers",
        "延期还款",
        "未来账单",
        "不支持的文件格式提示",
    ] {
        assert_eq!(after_four(&format!("### {name}\n- Always\n")), [format!("{name} <Always>")]);
    }
    for heading in ["DO NOT add", "MVP explicitly excludes", "Must avoid", "P2 - Skip entirely"] {
        let draft = draft(&format!("{FOUR}### {heading}\n- Sync\n")).unwrap();
        assert_eq!(draft.out_of_scope, ["Sync"], "{heading}");
    }
}

#[test]
fn what_a_user_or_a_caller_may_leave_blank_is_built() {
    for detail in [
        "- `limit` (int, optional): how many",
        "- 备注（可选，Markdown）",
        "Required:\n- Name\n\nOptional:\n- Photo",
    ] {
        assert_eq!(count_optional(&format!("{FOUR}### Form\n{detail}\n")), 0, "{detail}");
    }
}

#[test]
fn the_version_that_the_document_is_about_is_not_put_off() {
    let source = "# Kiln v2.0\n## Requirements\n- Add\n## Bells (V2.0 Features)\n- Ring\n## V3 Features\n- Sync\n";
    assert_eq!(tasks(source), ["Add", "Ring", "? Sync"]);
}

#[test]
fn a_step_for_people_is_optional_as_a_criterion_and_as_a_section_too() {
    let found = after_four(
        "### Quality\n- Unit tests pass\n- Successful UAT completion\n### Beta testing\n- Reward helpers\n",
    );
    assert_eq!(
        found,
        [
            "Quality <Unit tests pass>",
            "? Successful UAT completion",
            "? Beta testing <Reward helpers>"
        ]
    );
}

#[test]
fn the_account_names_each_item_that_a_guess_made_optional() {
    let source =
        format!("{FOUR}- Publish to npm\n- Braille labels\n## Out of scope\n- Braille labels\n");
    let account = draft(&source).unwrap().account();
    assert_eq!(account[1], "Not required, as deferred or optional: Braille labels");
    assert!(account[2].ends_with("need people or a live service: Publish to npm"));
}

#[test]
fn a_line_that_says_more_than_a_task_neither_ticks_it_nor_rules_it_out() {
    for other in [
        "## Design\n- [x] Mockup: export orders to CSV\n",
        "## Already built\n- Admins can export orders to CSV\n",
        "## Out of scope\n- Export orders to CSV (with totals)\n",
    ] {
        let found = after_four(&format!("- Export orders to CSV\n{other}"));
        assert!(found[0].starts_with("Export orders to CSV"), "{other}");
    }
    assert_eq!(tasks(&format!("Status: not yet implemented\n\n{FOUR}"))[0], "Add notes");
}

#[test]
fn ticks_do_not_finish_what_the_prose_beside_them_demands() {
    assert_eq!(
        after_four("### Upload\nIt must take a PDF.\n- [x] Mockup\n"),
        ["x Mockup", "It must take a PDF."]
    );
    assert_eq!(
        after_four("### Story 2: Leave\n- [x] Button\n\nIt must end the session.\n"),
        ["Story 2: Leave <It must end the session.>"]
    );
}

#[test]
fn a_status_in_words_holds_over_a_mark() {
    assert_eq!(tasks("## Scope\n- ✅ Add (done)\n- ❌ List (todo)\n"), ["x Add", "❌ List (todo)"]);
    let draft = draft(&format!("## 已完成\n- 登录\n{FOUR}")).unwrap();
    assert!(!draft.plan().contains("已完成"));
}

#[test]
fn more_ways_of_saying_what_is_built_and_what_is_not_to_be() {
    let source = "## Implemented requirements\n- Add\n## Features\n- List (Implemented using a cache)\n- Tag\n\n\
        Optional features are:\n- Print\n## Explicitly not implemented\n- Sync\n";
    assert_eq!(tasks(source), ["x Add", "x List", "Tag", "? Print"]);
}

#[test]
fn the_objectives_beside_a_scope_are_no_tasks() {
    let scope =
        "## Scope\n### In scope\n- Add notes\n### Measurable objectives\n- Many potters join\n";
    assert_eq!(after_four(scope), [""; 0]);
}

#[test]
fn the_products_status_ticks_nothing_and_tells_the_agent_to_look_first() {
    for status in
        ["**Status:** Live in production", "状态：已上线", "## Status\nVersion 0.1 is implemented."]
    {
        assert!(
            tasks(&format!("{status}\n\n{FOUR}"))[0].starts_with("Add notes (may be built"),
            "{status}"
        );
    }
    for status in ["## Status\n- Shipped\n- Delivered", "Order status: shipped"] {
        assert_eq!(tasks(&format!("{status}\n\n{FOUR}"))[0], "Add notes", "{status}");
    }
}

#[test]
fn a_table_of_phases_ticks_requirements_by_id_and_one_of_tests_does_not() {
    let with = |rows: &str| {
        format!(
            "## Requirements\n- [ ] IO-1: Read\n- [ ] IO-2: Write\n## Traceability\n| Id | Where | State |\n|-|-|-|\n{rows}"
        )
    };
    let phases = with("| IO-1 | Phase 1 | Complete |\n| IO-2 | Phase 2 | Pending |\n");
    assert_eq!(tasks(&phases), ["x IO-1: Read", "IO-2: Write"]);
    assert!(draft(&phases).unwrap().account().concat().contains("shows as complete"));
    assert_eq!(tasks(&with("| IO-1 | TC-1 | ✅ |\n")), ["IO-1: Read", "IO-2: Write"]);
}

#[test]
fn what_has_no_mark_among_many_ticks_is_plain_work() {
    let ticked: String = (1..8).map(|it| format!("- ✅ Glaze {it}\n")).collect();
    assert_eq!(tasks(&format!("## Features\n{ticked}- Export\n"))[7], "Export");
}

#[test]
fn the_only_version_and_the_phase_after_finished_work_are_required() {
    assert_eq!(
        tasks("## v2.0 Requirements\n### Bell\n- Rings\n## Future\n- Sync\n"),
        ["Bell <Rings>", "? Sync"]
    );
    let source = "## Features\n### Store ✅\n- Saves\n### Screens (next phase)\n- Shows\n";
    assert_eq!(tasks(source), ["x Store <Saves>", "Screens (next phase) <Shows>"]);
    assert!(
        tasks(&format!("{FOUR}{}", source.replace("next phase", "next phase, deferred")))[5]
            .starts_with('?')
    );
    for first in ["## Must have\n", "## Scope\n", "## What it does\n", ""] {
        assert_eq!(
            tasks(&format!("{first}- Scan\n## v2 features\n- Forecast\n")),
            ["Scan", "? Forecast"],
            "{first}"
        );
    }
}

#[test]
fn specified_phases_are_put_off_if_another_looks_beyond_the_requirements() {
    let with = |last: &str| {
        format!("{SPECIFIED}## Roadmap\n{PHASES}### Phase 3: {last}\n- Fancy colours\n")
    };
    assert_eq!(count_optional(&with("Final polish")), 0);
    assert_eq!(count_optional(&with("New markets")), 3);
}

#[test]
fn a_line_that_is_struck_out_and_answered_is_not_ruled_out() {
    let source = format!("{FOUR}- ~~Sync~~\n- ~~Upload~~ now in section 2\n");
    assert_eq!(draft(&source).unwrap().out_of_scope, ["~~Sync~~"]);
}

#[test]
fn a_tag_after_two_clauses_is_about_both() {
    assert_eq!(
        after_four("- 导出报表，带水印（以后再做）\n- 多人协作，实时编辑（本期不做）\n"),
        ["? 导出报表，带水印（以后再做）"]
    );
}
