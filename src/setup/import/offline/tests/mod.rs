mod built_or_put_off;
mod left_to_the_agent;
mod other_sections;
mod shapes;

use super::*;

fn is_the_last_check(task: &DraftTask) -> bool {
    task.title == leftovers::LAST_CHECK
}

/// Each task on one line, less the last check. One that has the agent read a section is only "Read" and its title.
fn tasks(source: &str) -> Vec<String> {
    let show = |task: DraftTask| {
        if let Some((start, _)) = task.title.split_once(" in the requirements, and build") {
            return start.to_owned();
        }
        let open = if task.optional { "? " } else { "" };
        let criteria: String = task.criteria.iter().map(|text| format!(" <{text}>")).collect();
        format!("{}{}{criteria}", if task.done { "x " } else { open }, task.title)
    };
    let tasks = draft(source).map_or(Vec::new(), |draft| draft.tasks);
    tasks.into_iter().filter(|task| !is_the_last_check(task)).map(show).collect()
}

#[test]
fn markdown_gives_its_requirements_and_nothing_else() {
    let source = "# Future Notes\n## 1. Overview\n- Small\n## Requirements\n- **Add** a \
                  note\n  that wraps\n  - in a second\n- [x] List\n- Out of scope: sync\n  - \
                  phones\n```\n- code\n```\n### Export notes\nAs CSV.\n### US-2 \
                  Search\n**Acceptance criteria:**\n- [ ] finds tags\n## Non-Goals\n### \
                  Features\n- Sharing\n## Nice to have\n1. Colours\n## Technical \
                  constraints\n- Rust\n";
    assert_eq!(
        tasks(source),
        [
            "Add a note that wraps <in a second>",
            "x List",
            "Export notes <As CSV.>",
            "US-2 Search <finds tags>",
            "? Colours"
        ]
    );
    let out_of_scope = draft(source).unwrap().out_of_scope;
    assert_eq!(out_of_scope, ["Out of scope: sync", "phones", "Sharing"]);
}

#[test]
fn a_keyword_inside_a_requirement_does_not_exclude_it() {
    let source = "# App\n## In Scope / Out of Scope\n### In scope\n- It will not store \
                  passwords: hash them\n- Exclusions page\n### Out\n- Sync\n## Stories\n### \
                  US-3: Filter tasks\n**Acceptance Criteria:**\n- A dropdown\n### Search \
                  criteria\n- By tag\n### Optional fields\n- Phone\n## Security\nKeys must be \
                  hashed.\n## Risks & Mitigations\n- Lock-in\n";
    let expected = [
        "US-3: Filter tasks <A dropdown>",
        "Search criteria <By tag>",
        "Optional fields <Phone>",
        "It will not store passwords: hash them",
        "Exclusions page",
        "Meet what \"Security\" asks for <Keys must be hashed.>",
    ];
    assert_eq!(tasks(source), expected);
    assert!(
        draft(source).unwrap().account().contains(
            &"Left out as background, and kept as context: Risks & Mitigations".to_owned()
        )
    );
    assert_eq!(
        tasks("Requirements\n1. Add\n2. Dependencies\n3. Export\n"),
        ["Add", "Dependencies", "Export"]
    );
}

#[test]
fn other_ways_of_saying_out_of_scope_give_no_task() {
    for rest in [
        "## Not in this release\n- Sync",
        "## What we are NOT going to build\n- Sync",
        "**Out of scope:** these are for later.\n- Sync",
        "The following is out of scope for now.\n\n- Sync",
        "Out of Scope\n\n- Sync",
        "| In scope | Out of scope |\n|-|-|\n| | Sync |",
    ] {
        let draft = draft(&format!("## Features\n- Add\n\n{rest}\n")).unwrap();
        assert!(draft.tasks.len() == 1 && draft.out_of_scope.concat().contains("Sync"), "{rest}");
    }
}

#[test]
fn tables_sentences_and_goals_serve_where_there_is_no_list() {
    assert_eq!(
        tasks(
            "## Requirements\n| Id | What | When |\n|--|--|--|\n| R1 | Add | Must |\n| R2 | \
             Sync | Won't |\n"
        ),
        ["R1 - Add - Must"]
    );
    assert_eq!(
        tasks("We lose notes. The app must save them. It shall be fast."),
        ["The app must save them.", "It shall be fast."]
    );
    assert_eq!(tasks("## Goals\n- Save notes\n## Risks\n- Time\n"), ["Save notes"]);
    assert_eq!(tasks("## Out of scope\n- Sync\nIt must not sync.\n"), [""; 0]);
}

#[test]
fn json_of_any_shape_is_read_as_an_outline() {
    let source = r#"{"name": "Notes", "outOfScope": ["Sync"], "techStack": {"tools": ["Rust"]}, // mine
        "userStories": [{"id": "US-1", "title": "Add", "acceptanceCriteria": ["saved"], "passes": true}, "List",]}"#;
    assert_eq!(
        tasks(&crate::setup::import::json::outline(source).unwrap()),
        ["x US-1 Add <saved>", "List"]
    );
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn the_plan_reads_back_as_drafted_and_never_holds_what_is_out_of_scope(
        noise in r"(\n|\n\n|- |  |## |\[ \] |\[x\]|word|读|:|\||1\. |\*\*|Future|<!--|```|Criteria|\()*",
    ) {
        let source = format!("## Requirements\n- First\n## Out of scope\n- Forbidden\n## More\n{noise}");
        let draft = draft(&source).unwrap();
        let plan = crate::testing::plan(&draft.plan());
        proptest::prop_assert_eq!(plan.tasks.len(), draft.tasks.len());
        proptest::prop_assert_eq!(plan.tally().required, draft.tasks.iter().filter(|task| !task.optional).count());
        proptest::prop_assert!(!draft.plan().contains("Forbidden"));
    }
}

#[test]
fn what_is_put_off_is_optional_whether_a_heading_a_label_a_tag_or_a_column_says_so() {
    for rest in [
        "## Future Considerations\n- Sync",
        "## Phase 2 (Post-MVP)\n- Sync",
        "## 后续规划\n- Sync",
        "**Deferred to Post-MVP:**\n\n- Sync",
        "**暂不实现**：\n- Sync",
        "- Sync (nice to have)",
        "- Later: Sync",
        "| Name | Phase |\n|-|-|\n| Sync | Future |",
        "| 功能 | 阶段 |\n|-|-|\n| Sync | 二期 |",
        "| Feature | MVP | Future |\n|-|-|-|\n| Sync | | ✅ |",
        "| Feature | In MVP |\n|-|-|\n| Sync | No |",
        "| Now | Later |\n|-|-|\n| | Sync |",
    ] {
        let draft =
            draft(&format!("## Features\n- Add a name, a phone (optional)\n\n{rest}\n")).unwrap();
        let required: Vec<_> =
            draft.tasks.iter().filter(|it| !it.optional).map(|it| &it.title).collect();
        assert_eq!(required, ["Add a name, a phone (optional)"], "{rest}");
        assert!(draft.plan().contains("Sync") || draft.prompt("").contains("Sync"), "{rest}");
    }
}

#[test]
fn background_goes_into_the_prompt_and_a_check_mark_means_done() {
    let source = "# Notes\n## Current Behavior\n- Saving loses a line\n## 目标用户\n- 学生\n## Features\n- ✅ Search\n- Export\n\n\
        | Name | Status |\n|-|-|\n| Tags | Done |\n### Version history\n- Ten deep\n## Success metrics\n- Many users\n";
    assert_eq!(tasks(source), ["x Search", "Export", "x Tags", "Version history <Ten deep>"]);
    let draft = draft(source).unwrap();
    assert!(
        ["Saving loses a line", "学生", "Many users"]
            .iter()
            .all(|it| draft.prompt("").contains(it))
    );
    assert_eq!(
        draft.account(),
        [
            "Left out as background, and kept as context: Current Behavior, 目标用户, Success metrics"
        ]
    );
}

#[test]
fn a_story_is_one_task_and_covers_the_requirements_beside_it() {
    let source = "# Tags\n## Clarifications\n- Q: Ordered? A: No\n## User Scenarios & Testing\n### User Story 1 - Tag (Priority: P1)\n\
        I tag.\n\n**Acceptance Scenarios**:\n\n1. It shows\n2. It goes\n### Edge Cases\n- No tag?\n\
        ### Requirement 2\n**User Story:** As a user, I sort\n#### Acceptance Criteria\n1. By name\n\
        ## Requirements\n- **FR-001**: It MUST tag\n";
    assert_eq!(
        tasks(source),
        [
            "User Story 1 - Tag (Priority: P1) <It shows> <It goes>",
            "Requirement 2: As a user, I sort <By name>"
        ]
    );
    assert!(draft(source).unwrap().prompt("").contains("FR-001"));
}

#[test]
fn numbers_nest_headings_and_enough_requirements_stand_alone() {
    let source = "## 1. Features\n## 1.1 Add\n- a\n- b\n- c\n## 1.2 List\n- d\n- e\n- f\n## 2. Colours\n- Blue\n\
        ## 3. Non-functional requirements\n- Quick\n";
    assert_eq!(
        tasks(source),
        [
            "Add <a> <b> <c>",
            "List <d> <e> <f>",
            "Meet what \"Non-functional requirements\" asks for <Quick>"
        ]
    );
    assert_eq!(
        draft(source).unwrap().account(),
        ["Kept as context, and checked by the last task: Colours"]
    );
    assert_eq!(tasks("# Shop\n## V2 Features\n- Sync\n"), ["Sync"]);
}

#[test]
fn a_check_mark_as_an_ornament_finishes_nothing() {
    let source = "## Features\n### ✅ Must\n- Add\n### Export\n**Acceptance criteria:**\n- ✅ As CSV\n### Search ✅\n- By tag\n";
    assert_eq!(tasks(source), ["Add", "Export <As CSV>", "x Search <By tag>"]);
}

#[test]
fn a_roadmaps_first_release_is_required_and_what_only_later_phases_have_is_not() {
    let source = "# Overview\nA wall planner.\n# Core Features\n- Frame list\n- AR view\n- History (Optional for MVP, wanted later)\n\
        # Development Roadmap\n## Phase 1: MVP\n- Log in\n- List each frame\n## Phase 2: More\n- An AR view of the wall\n# Security\n- Hash passwords\n";
    let wanted = [
        "Frame list",
        "? AR view",
        "? History (Optional for MVP, wanted later)",
        "Log in",
        "Meet what \"Security\" asks for <Hash passwords>",
        "? An AR view of the wall",
    ];
    assert_eq!(tasks(source), wanted);
}

#[test]
fn no_open_box_and_no_work_that_only_the_roadmap_names_is_lost() {
    let features = "## Features\n- Add notes\n- List notes\n- Find notes\n- Tag notes\n";
    let rest = "## Frontend\n- [ ] Request form\n## Roadmap\n- Tag and find notes\n- Spreadsheet export\n- Launch event\n";
    assert_eq!(tasks(&format!("{features}{rest}"))[4..], ["Request form", "Read \"Roadmap\""]);
    let finished = "## Roadmap\n### Phase 1: MVP (COMPLETED)\n- [x] Add notes\n### Phase 2: Sync\n- [ ] Phones\n";
    assert_eq!(tasks(&format!("## Features\n- Add notes\n{finished}")), ["x Add notes", "Phones"]);
}

#[test]
fn no_paragraph_of_a_requirement_is_dropped() {
    let source = "# App\n## Requirements\n- Add notes\n## Non-Functional Requirements\nIt is fast.\n\nIt is small.\n\nIt works offline.\n\nIt encrypts all data.\n";
    assert!(tasks(source)[1].ends_with("<It works offline.> <It encrypts all data.>"));
}

#[test]
fn after_finished_requirements_the_other_sections_are_the_work() {
    let source = "# App\n## Requirements\n- [x] Add\n- [x] List\n- [x] Edit\n- [x] Remove\n## Still to build\n- Export notes\n";
    assert_eq!(tasks(source).last().unwrap(), "Export notes");
}

/// Enough features for the requirements to stand alone.
const FOUR: &str = "## Features\n- Add notes\n- List notes\n- Find notes\n- Tag notes\n";

fn after_four(rest: &str) -> Vec<String> {
    tasks(&format!("{FOUR}{rest}")).split_off(4)
}

#[test]
fn a_subtitle_and_a_footer_give_no_task() {
    let source = "# Kiln\n## Requirements Document\n### Target Users\n- Potters\n### Features\n#### Timer\n- Rings\n\n\
        *Last updated: May*\n\n</PRD>\n### Milestones\n- June\n### Sample Data\n- Ten firings\n";
    assert_eq!(tasks(source), ["Timer <Rings>"]);
}

#[test]
fn phases_after_the_mvp_are_optional_wherever_they_stand() {
    for source in [
        "## 开发优先级\n### 第一阶段（MVP）\n- Add\n### 第二阶段\n- Sync\n",
        "## Features\n### Phase 1 (MVP)\n- Add\n### Phase 2\n- Sync\n",
        "## Features\n### Must have\n- Add\n### Good to have\n- Sync\n",
        "## Phase 1: MVP\n- Add\n## Phase 2: Growth\n- Sync\n",
        "## Milestones\n### M1: MVP\n- Add\n### M2\n- Sync\n",
        "## Roadmap\n- **Phase 1 (MVP):**\n  - Add\n- **Phase 2:**\n  - Sync\n",
    ] {
        assert_eq!(tasks(source), ["Add", "? Sync"], "{source}");
    }
    assert_eq!(tasks("## Plan\n### Phase 1\n- Add\n### Phase 2\n- Sync\n"), ["Add", "Sync"]);
    let tagged = "## Goal\nPhase 1 is the MVP.\n## Features\n- Add\n- Sync (Phase 2)\n";
    assert_eq!(tasks(tagged), ["Add", "? Sync (Phase 2)"]);
}

#[test]
fn the_version_under_way_or_next_in_line_is_required() {
    for next in ["v1.1 (开发中)", "v1.1 (in progress)", "v1.1"] {
        let source = format!(
            "## 版本规划\n### v1.0 (已完成)\n- Add\n### {next}\n- Tags\n### v1.2\n- Sync\n"
        );
        assert_eq!(tasks(&source), ["x Add", "Tags", "? Sync"], "{next}");
    }
}

#[test]
fn a_releases_list_adds_to_the_features_and_does_not_repeat_them() {
    let roadmap = "## Roadmap\n### MVP (two weeks)\n- Find notes quickly\n- Set up the repository\n- Dark theme\n- Launch party\n";
    assert_eq!(
        tasks(&format!("{FOUR}{roadmap}")),
        [
            "Set up the repository",
            "Add notes",
            "List notes",
            "Find notes <Find notes quickly>",
            "Tag notes",
            "Dark theme"
        ]
    );
}

#[test]
fn a_timeline_that_tracks_progress_says_what_is_done() {
    let progress = "## Milestones\n### Shipped ✅\n- [x] Add notes\n### Open\n- [ ] Dark theme\n";
    let found = tasks(&format!("{FOUR}{progress}"));
    assert_eq!([&found[0], &found[4]], ["x Add notes", "Dark theme"]);
}

#[test]
fn a_status_at_the_end_means_done_and_a_finished_document_says_so() {
    let source = "## Features\n- Timer: it rings *(Implemented)*\n### Phase 2: Log - COMPLETED\n- Daily\n## Statistics\n- Ten files\n";
    let source = format!("{}{source}", FOUR.replace("- ", "- [x] "));
    assert_eq!(tasks(&source)[4..], ["x Timer: it rings", "x Daily"]);
    assert!(draft(&source).unwrap().account().concat().contains("a run has nothing to do"));
    assert!(!draft(FOUR).unwrap().account().concat().contains("nothing to do"));
}

#[test]
fn a_long_title_stops_at_its_name() {
    let long =
        "it keeps every note that a potter has ever written, and shows the newest of them first";
    for (name, joint) in [
        ("Archive", ": "),
        ("Archive", " — "),
        ("FR-1: Keep notes", ". "),
        ("R1 - Notes - Archive", " - "),
    ] {
        assert_eq!(
            tasks(&format!("## Features\n- {name}{joint}{long}\n")),
            [format!("{name} <{long}>")]
        );
    }
    let story = format!("As a potter, I want an archive: {long}");
    assert_eq!(tasks(&format!("## Stories\n- {story}\n")), [story]);
}

#[test]
fn a_label_alone_a_rank_and_a_reason_are_no_criteria() {
    let source = "## Features\n### Timer\n- Priority: High\n- Why: potters forget\n- Schema:\n- Sounds:\n  - bell\n  - horn\n\
        #### Success criteria\n- It rings\n";
    assert_eq!(tasks(source), ["Timer <Sounds: bell; horn> <It rings>"]);
}

#[test]
fn a_bold_name_holds_the_labels_under_it() {
    let source = "## Features\n**Timer**\n\nIt counts.\n\n**Acceptance criteria:**\n- Rings\n\n**Log**\n\n**Acceptance criteria:**\n- Daily\n";
    assert_eq!(tasks(source), ["Timer <Rings>", "Log <Daily>"]);
}

#[test]
fn a_tables_header_says_what_its_cells_are() {
    for (table, wanted) in [
        (
            "| Must have | Should have | Could have |\n|-|-|-|\n| Add | List | Sync |",
            &["Add", "List", "? Sync"][..],
        ),
        ("| Area | Requirement |\n|-|-|\n| Kiln | Heat |", &["Heat"]),
        ("| Name | Effort |\n|-|-|\n| Add | Low |", &["Add"]),
        ("| As a | I want |\n|-|-|\n| potter | a log |", &["As a potter - I want a log"]),
        ("### Form\n| Field | Required |\n|-|-|\n| phone | No |", &["Form <phone - No>"]),
    ] {
        assert_eq!(tasks(&format!("## Features\n{table}\n")), wanted);
    }
}

#[test]
fn an_optional_input_is_built_and_a_detail_that_is_put_off_is_not() {
    let source = "## Features\n- Form: date (picker), note (optional)\n  - Phone (optional)\n  - Future: voice\n";
    assert_eq!(
        tasks(source),
        ["Form: date (picker), note (optional) <Phone (optional)>", "? Future: voice"]
    );
}

#[test]
fn more_features_and_rules_beside_enough_requirements_are_work() {
    assert_eq!(after_four("## Admin features\n- Ban users\n"), ["Ban users"]);
    assert_eq!(
        after_four("## Business rules\n- No refunds\n"),
        ["Meet what \"Business rules\" asks for <No refunds>"]
    );
    assert_eq!(
        after_four(
            "## User requirements\n### Secondary users\n- Pupils\n## Appendix\n### Stories\n- Dream\n"
        ),
        [""; 0]
    );
    assert_eq!(after_four("## MVP architecture\n- One process\n"), [""; 0]);
    assert_eq!(after_four("## 專案背景\n- 很忙\n## 後續規劃\n- 同步\n"), ["? 同步"]);
}

#[test]
fn the_features_of_one_part_do_not_hide_the_other_parts() {
    let source = format!("# Kiln\n## Notebook\n#{FOUR}## Timer\n- Ring a bell\n");
    assert_eq!(tasks(&source).last().unwrap(), "Ring a bell");
    assert_eq!(tasks("# Kiln\n## Overview\n### Timer features\n- Ring\n"), ["Ring"]);
}

#[test]
fn a_feature_with_subsections_keeps_its_own_list_as_criteria() {
    let source =
        "## Features\n### Timer\n- Counts\n- Rings\n#### Snooze\n- Waits\n#### Repeat\n- Daily\n";
    assert_eq!(tasks(source), ["Timer <Counts> <Rings>", "Snooze <Waits>", "Repeat <Daily>"]);
    let twice = "## Features\n- Kiln timer\n### Kiln timer\n- Rings\n\nIt is loud.\n";
    assert_eq!(tasks(twice), ["Kiln timer <It is loud.> <Rings>"]);
}

#[test]
fn a_paragraph_after_a_list_of_tasks_goes_into_the_prompt() {
    assert!(
        draft(&format!("{FOUR}\nAll of it works offline.\n"))
            .unwrap()
            .prompt("")
            .contains("works offline")
    );
}

#[test]
fn a_numbered_task_is_work_whatever_its_phase_is_called() {
    let source =
        "## Phase 1: Risk tools\n### Task 1.1: Score\n- Daily\n### Task 1.2: Warn\n- By mail\n";
    assert_eq!(tasks(source), ["Task 1.1: Score <Daily>", "Task 1.2: Warn <By mail>"]);
    let bold = "## Features\n### Kiln\n**FR-KILN-1: Heat**\n- Slowly\n\n**FR-KILN-2: Cool**\n- Overnight\n";
    assert_eq!(tasks(bold), ["FR-KILN-1: Heat <Slowly>", "FR-KILN-2: Cool <Overnight>"]);
}

#[test]
fn a_very_long_section_about_the_whole_is_checked_part_by_part() {
    let items = "- Quick\n".repeat(40);
    let found =
        after_four(&format!("## Non-functional requirements\n### Speed\n{items}### Size\n{items}"));
    assert!(found.len() == 2 && found[1].starts_with("Meet what \"Size\" asks for"));
}

#[test]
fn a_list_of_tasks_is_the_plan_and_the_design_beside_it_is_context() {
    let source = "## Storage design\n- One file\n## Build task list\n- [ ] Heat\n- [ ] Cool\n- [ ] Ring\n- [ ] Record\n";
    assert_eq!(tasks(source), ["Heat", "Cool", "Ring", "Record"]);
}

#[test]
fn what_the_author_calls_due_stays_required() {
    let source = "## Features\n- Timer (MVP)\n## Roadmap\n### Phase 1: MVP\n- Log\n### Phase 2\n- Louder timer\n";
    assert_eq!(tasks(source), ["Timer (MVP)", "Log", "? Louder timer"]);
    let halves = "Warn by mail (first) and chat (future)";
    assert_eq!(
        tasks(&format!("## Features\n- {halves}\n- V1.1: Sync\n")),
        [&format!("{halves} <{}>", later::THE_REST), "? V1.1: Sync"]
    );
}

#[test]
fn what_describes_the_mvp_or_denies_a_feature_is_no_task() {
    for rest in [
        "## MVP user flows\n- Open the door\n",
        "## MVP scope\n- No cloud account\n",
        "### Tech stack ideas\n- Rust\n",
    ] {
        assert_eq!(after_four(rest), [""; 0], "{rest}");
    }
    assert_eq!(after_four("### Timer\n- Status: [Implemented]\n"), ["x Timer"]);
}

#[test]
fn an_ampersand_in_a_heading_reads_as_and() {
    assert_eq!(after_four("## Requirements & subsystems\n### Timer\n- Rings\n"), ["Timer <Rings>"]);
}

#[test]
fn work_that_only_a_milestone_names_is_required() {
    let rest = "## Milestones\n### Milestone 1\n- List notes\n- Read old archives\n- no colours yet\n\
        ### Milestone 2\n- Print labels\n- Sound is out of scope here\n";
    assert_eq!(after_four(rest), ["Read \"Milestone 1\"", "Read \"Milestone 2\""]);
    assert_eq!(
        after_four(
            "## Roadmap\n### Week 1\n- Write stylesheets\n- Launch party\n### Week 2\n- Tag notes\n"
        ),
        ["Read \"Week 1\""]
    );
    assert_eq!(after_four("## Roadmap\n- Improve notes\n"), ["Read \"Roadmap\""]);
    assert_eq!(after_four("## Roadmap\n### Phase 1 (Months 1-6)\n- Open two shops\n"), [""; 0]);
    let ground = "## Roadmap\n### Week 1\n- Set up the repository\n- Write stylesheets\n";
    assert_eq!(tasks(&format!("{FOUR}{ground}"))[0], "Read \"Week 1\"");
}

#[test]
fn a_list_of_fields_is_one_task_unless_it_has_boxes() {
    assert_eq!(
        tasks("## Features\nShown fields:\n- Glaze\n- Weight\n"),
        ["Shown fields <Glaze> <Weight>"]
    );
    assert_eq!(
        after_four("### Data model (MVP)\n#### Pot\n- Glaze\n#### Kiln\n- Size\n"),
        ["Data model (MVP) <Pot: Glaze> <Kiln: Size>"]
    );
    assert_eq!(
        after_four("### Pot\n| Field | Note |\n|-|-|\n| glaze | optional |\n"),
        ["Pot <glaze - optional>"]
    );
    assert_eq!(after_four("### Schema\n- [ ] Pots\n- [ ] Kilns\n"), ["Pots", "Kilns"]);
}

#[test]
fn what_describes_a_feature_is_not_a_task_beside_it() {
    assert_eq!(
        after_four("### Timer\n#### Goal\nCount down.\n\nAcceptance:\n- Rings\n"),
        ["Timer <Count down.> <Rings>"]
    );
    assert_eq!(
        after_four(
            "### Timer\nTones:\n- Bell\n- Horn\n#### Snooze\n- Waits\n#### Repeat\n- Daily\n"
        ),
        ["Timer <Tones: Bell; Horn>", "Snooze <Waits>", "Repeat <Daily>"]
    );
    assert_eq!(
        tasks("Each line is a Must Have or not. The bell must ring."),
        ["The bell must ring."]
    );
}

#[test]
fn work_that_needs_real_users_or_never_ends_is_not_required() {
    assert_eq!(
        after_four(
            "- Run usability tests with potters\n- Release the app to production\n- User testing dashboard\n"
        ),
        [
            "? Run usability tests with potters",
            "? Release the app to production",
            "User testing dashboard"
        ]
    );
    assert_eq!(after_four("## Maintenance requirements\n- Monthly patches\n"), [""; 0]);
}

#[test]
fn what_is_in_scope_is_required_whatever_its_version() {
    let source = "# App\n## Requirements\n- Add notes\n## In Scope (v3.0)\n- Share notes\n";
    assert_eq!(tasks(source), ["Add notes", "Share notes"]);
}

#[test]
fn a_low_rank_is_optional_only_where_the_document_says_that_it_can_wait() {
    let features = "## Features\n- Add (P0)\n- Tag (P2)\n- Sync (P3)\n";
    for (legend, optional) in [
        ("", 0),
        ("P0 is urgent, P2 is nice to have", 2),
        ("P3 is for later", 1),
        ("The MVP is P0 and P1", 2),
        ("P2：可选", 2),
        ("P2 can wait.", 2),
        ("The MVP includes P0, P1, and P2.", 1),
        ("P2 is not optional.", 0),
        ("Remind me at a later date (P1)", 0),
    ] {
        let found = tasks(&format!("## Background\n{legend}\n{features}"));
        assert_eq!(found.iter().filter(|it| it.starts_with('?')).count(), optional, "{legend}");
    }
    let source = "## Features\n- P0: Must have\n- P2: Could have\n### Timer\n**Details:**\n- Rings\n\nPriority: P0\n\
        ### Log\n**Details:**\n- Daily\n\nPriority: P2\n";
    assert_eq!(tasks(source), ["Timer <Details: Rings>", "? Log <Details: Daily>"]);
}

#[test]
fn a_word_that_only_looks_like_a_verdict_puts_nothing_off() {
    for item in ["POST /v1/notes\n  - Saves", "Type hints (int, list, Optional, Union)"] {
        assert!(!after_four(&format!("- {item}\n"))[0].starts_with('?'), "{item}");
    }
    assert_eq!(after_four("### Future-dated notes\n- Warn\n"), ["Future-dated notes <Warn>"]);
    assert_eq!(after_four("- Sort: (future) by glaze\n"), ["? Sort: (future) by glaze"]);
}

#[test]
fn what_stands_under_an_item_that_is_ruled_out_is_ruled_out_too() {
    let source = format!("{FOUR}### Timer\n- Rings\n- Not included:\n  - Snooze\n- Repeats\n");
    assert_eq!(tasks(&source)[4..], ["Timer <Rings> <Repeats>"]);
    assert!(draft(&source).unwrap().out_of_scope.contains(&"Snooze".to_owned()));
}

#[test]
fn what_a_feature_says_of_its_design_is_among_its_criteria() {
    let timer =
        "### Timer\n- Rings\n\n**Technical requirements:**\n- No drift\n\n**Risks:**\n- Noise\n";
    assert_eq!(after_four(timer), ["Timer <Rings> <No drift>"]);
}

#[test]
fn the_goal_says_what_to_build_and_not_what_is_wrong() {
    let source = format!(
        "## Problem\nPotters lose all of their notes.\n## Goal\n- Keep the notes of every firing\n{FOUR}"
    );
    assert_eq!(draft(&source).unwrap().goal, "Keep the notes of every firing");
}

#[test]
fn code_in_a_task_stays_as_it_was_written() {
    let line = "Take `**kwargs` as `string[]`, and `{\"pots\": []}` too";
    assert!(draft(&format!("## Features\n- {line}\n")).unwrap().plan().contains(line));
}

#[test]
fn the_goal_is_never_a_lead_in_or_the_present_state_and_may_be_the_title() {
    for line in
        ["Current state: it runs on one old phone only.", "It has all of these parts in it:"]
    {
        let source = format!("# Kiln log\n## Overview\n{line}\n{FOUR}");
        assert_eq!(draft(&source).unwrap().goal, "Kiln log");
    }
}

#[test]
fn of_several_options_only_one_is_built() {
    assert_eq!(
        after_four("### Option A: Bell\n- Rings\n### Option B: Lamp\n- Glows\n"),
        ["Build one of the options in \"Features\" <The option that the requirements choose is \
          built, or else the simplest of these: Option A: Bell; Option B: Lamp>"]
    );
}

#[test]
fn a_question_a_pitch_or_a_piece_of_layout_among_the_features_is_no_task() {
    for rest in [
        "- Should it keep old notes?\n",
        "- 是否需要缓存？\n",
        "- (Updated as you asked)\n- 12\n",
        "### Why notes first\n- They are cheap\n",
        "### Product vision\n- Calm potters\n",
        "### Primary objectives\n- Win the prize\n",
    ] {
        assert_eq!(after_four(rest), [""; 0], "{rest}");
    }
    assert_eq!(after_four("- [ ] Start it - does it ring?\n- Forgot password?\n").len(), 2);
}

#[test]
fn the_stories_under_a_persona_are_tasks_and_the_persona_is_not() {
    let source = "## Stories\n### Persona 1: Ann\n- Throws pots\n- As a potter, I want a log\n";
    assert_eq!(tasks(source), ["As a potter, I want a log"]);
}

#[test]
fn a_plan_that_rules_made_tells_the_agent_what_to_skip() {
    let skip = "Skip a task or a check if the requirements only explain it";
    assert!(draft(FOUR).unwrap().plan().contains(skip));
    assert!(!from_description(FOUR).plan().contains(skip));
}

#[test]
fn a_long_document_with_no_list_is_left_to_the_agent_to_plan() {
    let draft =
        draft(&"Potters write down each firing, and look it up again. ".repeat(12)).unwrap();
    assert_eq!(draft.tasks[0].title, reading::of_document().title);
    assert!(draft.account().concat().contains("has no list of requirements"));
}

#[test]
fn a_field_named_priority_is_a_criterion() {
    assert_eq!(
        after_four("### Tickets\n- Priority: low or high\n"),
        ["Tickets <Priority: low or high>"]
    );
}
