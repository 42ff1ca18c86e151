use super::*;
use crate::testing::plan;

#[test]
fn a_gate_belongs_to_the_item_that_it_is_indented_under() {
    let source = "- [ ] A\n  - [ ] B\n    - gate: `[ -f b ]`\n  - **Gate:** ``echo `a` ``\n  \
                  - gate: `true` (quick)\n- [ ] C\n  - gate: approval\n# Notes\n- gate: `x`\n";
    let gates: Vec<_> = parse(source, &[]).tasks.into_iter().map(|task| task.gate).collect();
    assert_eq!(gates, [Some("echo `a` && true".into()), Some("[ -f b ]".into()), None]);
}

#[test]
fn unticking_and_ticking_change_only_the_box() {
    let saved = "\u{feff}# Plan\r\n- [x] See [x](y)\r\n- [✓] Café\r\n".as_bytes();
    let plan = parse(&text::decode(saved), &[]);
    let open = set_done(saved, &[&plan.tasks[1]], false);
    assert_eq!(open, "\u{feff}# Plan\r\n- [x] See [x](y)\r\n- [ ] Café\r\n".as_bytes());
    let plan = parse(&text::decode(&open), &[]);
    assert!(set_done(&open, &[&plan.tasks[1]], true).ends_with("- [x] Café\r\n".as_bytes()));
}

fn read(source: &str) -> Vec<String> {
    let show = |task: &crate::model::plan::Task| {
        let open = if task.required { "!" } else { "?" };
        format!("{} {}", if task.done { "x" } else { open }, task.title)
    };
    plan(source).tasks.iter().map(show).collect()
}

#[test]
fn boxes_count_in_every_kind_of_list() {
    let source = "* [X] a\n+ [ ] b\n\t- [x] c\n1. [ ] **d**\n2) [x] e\n> - [ ] f\n-[] g\n\n# \
                  H\n\n      - [ ] h\n\n[ ] i";
    assert_eq!(read(source), ["x a", "! b", "x c", "! d", "x e", "! f", "! g", "! h", "! i"]);
}

#[test]
fn an_unknown_mark_is_not_done() {
    assert_eq!(read("- [~] a\n- [!] b\n- [⏭️] c\n- [-] d\n"), ["! a", "! b", "! c", "! d"]);
}

#[test]
fn boxes_count_in_headings_and_tables_but_not_in_a_legend() {
    let source = "### [x] US-1\n### 2. [ ] An optional flag\n\n| Task | Done |\n|-|-|\n| \
                  Parse | [ ] |\n\n| Symbol | Meaning |\n|-|-|\n| [ ] | Not started |\n\n## \
                  Legend\n- [ ] To do\n";
    assert_eq!(read(source), ["x US-1", "! An optional flag", "! Parse"]);
}

#[test]
fn a_box_may_follow_an_id_or_end_a_heading() {
    assert_eq!(
        read("### Task 1: [ ] Parse\n### Print [x]\n- **T3** [ ] Sort\n- Tick [x] when done\n"),
        ["! Task 1: Parse", "x Print", "! T3 Sort"]
    );
}

#[test]
fn prose_links_dates_fences_and_comments_hold_no_tasks() {
    let source = "Mark items [x] when done.\n\n- [2026-01-29] a\n- [x](link)\n- [1] note\n- [ \
                  ]\n\n```\n- [ ] b\n# Optional\n```\n\n<!--\n- [ ] c\n-->\n\n- [ ] d <!-- \
                  why -->\n";
    assert_eq!(read(source), ["! d"]);
}

#[test]
fn words_for_marks_and_labels_before_boxes_hide_no_task() {
    let source = "- [WIP] a\n- [DONE] b\n- 🔴 [ ] c\n- **Task 3:** [ ] d\n### Task 2: [~] \
                  e\na. [ ] f\n\n| g | **[ ]** |\n| h | `[x]` |\n- [API] label\n";
    let expected = ["! a", "x b", "! c", "! Task 3: d", "! Task 2: e", "! f", "! g", "x h"];
    assert_eq!(read(source), expected);
}

#[test]
fn a_legend_or_a_title_hides_no_task() {
    let source = "# Future Bank\n| Task | Symbol | Done |\n|-|-|-|\n| Feed | BTC | [ ] \
                  |\n\n### Legend\n- [ ] Not started\n- [!] Ask first\n\n- [ ] Add login\n## \
                  Future-proofing\n- [ ] b\n";
    assert_eq!(read(source), ["! Feed BTC", "! Add login", "! b"]);
}

#[test]
fn pasted_text_reads_as_typed_text() {
    assert_eq!(
        read(
            "-\u{a0}[\u{a0}]\u{a0}a\n\u{1b}[1m##\u{a0}Nice\u{a0}to have\u{1b}[0m\n\u{200b}- [ \
             ] b\n"
        ),
        ["! a", "? b"]
    );
}

#[test]
fn an_unclosed_fence_hides_nothing() {
    assert_eq!(read("- [x] a\n\n```\ncode\n\n- [ ] b\n"), ["x a", "! b"]);
}

#[test]
fn an_optional_section_ends_at_the_next_heading_of_its_level() {
    let source = "## Future work (later)\n### High Priority\n- [ ] a\n## Backlog\n- [ ] b\n## \
                  P3 - Nice-to-haves\n- [ ] c\n## Futures trading\n- [ ] d\n## \
                  Non-optional\n- [ ] e\n";
    assert_eq!(read(source), ["? a", "! b", "? c", "! d", "! e"]);
}

proptest::proptest! {
    #![proptest_config(crate::testing::seeded())]

    #[test]
    fn an_open_task_at_the_top_is_found_whatever_follows(
        rest in r"(\[|\]|x| |\n|-|#|\||`|<!--|-->|读|\*|=){0,80}",
    ) {
        let tasks = plan(&format!("- [ ] first\n\n{rest}")).tasks;
        proptest::prop_assert!(tasks[0].title == "first" && tasks[0].blocks_completion());
    }
}

#[test]
fn a_key_is_told_by_its_shape_in_any_language() {
    for key in [
        "- **[P]**: 可平行執行\n- **[Story]**: Its story",
        "- [P] tasks touch different files",
        "- [ ] = à faire\n- [x] = fait",
        "- [x] — erledigt\n- [ ] — offen",
        "- [ ] À faire\n- [~] En cours\n- [x] Fait",
        "- Clé: [ ] à faire, [x] fait",
        "Leyenda: `[ ]` pendiente | `[x]` hecho",
        "| 标记 | 含义 |\n|-|-|\n| `[ ]` | 等待处理 |\n| `[x]` | 做好了 |",
        "| Sens | Signe |\n|-|-|\n| Fait | `[x]` |\n| En cours | `[~]` |\n| À faire | `[ ]` |",
        "| Rule | Write |\n|-|-|\n| New work | `[ ]` before its title |",
        "### Phase 3 [P]",
        "- [ ] offen\n- [x] erledigt",
        "- [x] Готово\n- [~] В работе\n- [ ] Ждёт",
        "- [ ] means that nobody has begun\n- [x] means that it is over",
    ] {
        assert_eq!(
            read(&format!("- [ ] [P] Parse\n\n## Notes\n\n{key}\n")),
            ["! [P] Parse"],
            "{key}"
        );
    }
}

#[test]
fn short_lists_and_tables_of_tasks_are_no_legends() {
    for tasks in [
        "| Task | Done |\n|-|-|\n| Read | `[x]` |\n| Print | `[ ]` |",
        "| Done | Task |\n|-|-|\n| `[x]` | Read |\n| `[ ]` | Print |",
        "- [ ] Print\n- [x] Read",
        "| Status | Task |\n|-|-|\n| [ ] | Print |\n| [x] | Read |",
        "| Task | Done |\n|-|-|\n| Read | `[ ]` |\n| Print | `[x]` |",
        "| Flag | Meaning | Done |\n|-|-|-|\n| -v | Say more | [x] |\n| -q | Say less | [ ] |",
        "- [x] --verbose prints more\n- [ ] --quiet prints less",
        "- [x] Read\n- [ ] Render [x] as a tick",
    ] {
        assert_eq!(read(&format!("- [x] Parse\n\n{tasks}\n")).len(), 3, "{tasks}");
    }
    assert_eq!(read("| `[ ]` | Print |\n| `[x]` | Read |\n"), ["! Print", "x Read"]);
}

#[test]
fn a_plan_in_one_fence_is_read_and_other_hidden_boxes_are_counted() {
    for fenced in [
        "```markdown\n# Plan\n- [x] a\n- [ ] b\n```\n",
        "# Title\n\nHere it is:\n\n~~~\n- [x] a\n- [ ] b\n~~~\n\nGood luck!\n",
        "Here it is:\n```md\n- [x] a\n```sh\nmake\n```\n- [ ] b\n```\n",
    ] {
        assert_eq!(read(fenced), ["x a", "! b"], "{fenced}");
    }
    let with_example = plan(
        "- [x] a\n\n```\n- [ ] b\n```\n<!--\n- [ ] c\n-->\n- Print [ ]\n\nEach [ ] is work.\n",
    );
    assert_eq!((with_example.tasks.len(), with_example.extras.passed_over), (1, vec![4, 7, 9]));
}

fn stages(source: &str) -> String {
    let plan = plan(source);
    let open: Vec<_> = plan.open_in_order();
    let ids = |stage: &[&Task]| text::list(stage.iter().map(|task| &task.id), 9);
    open.chunk_by(|a, b| a.item.stage == b.item.stage).map(ids).collect::<Vec<_>>().join(" > ")
}

#[test]
fn spec_kit_runs_in_phases_and_after_its_dependencies_and_wants_its_tests() {
    let source = "## Phase 1\n- [ ] T001 [P] A\n- [ ] T002 [P] B\n- [ ] T003 [P] C (depends on T001-T002)\n\
        ## Phase 2\n### Tests (OPTIONAL - only if asked for)\n- [ ] T004 [P] D (depends on T006)\n\
        ### Code\n- [ ] T005 E\n- [ ] T006 F (depends on T004, T099)\n## Future work\n- [ ] T007 G\n";
    assert_eq!(stages(source), "T001, T002 > T003 > T006 > T004 > T005");
}

#[test]
fn kiro_has_parents_stars_checkpoints_and_waves() {
    let source = "- [ ] 1. Store\n  - [x] 1.1 A\n  - [ ]* 1.2 B\n- [x] 2. Sum\n  - [ ] 2.1 C\n  - [ ] 2.2 D\n\
        - [ ] 3. Checkpoint - All pass\n- [ ] 4. Print\n  - [ ]\\* 4.1 E\n- [ ] 5. More\n  - [ ] 5.1 F\n";
    assert_eq!(read(source)[..4], ["x 1. Store", "x 1.1 A", "? 1.2 B", "! 2. Sum"]);
    assert_eq!(
        plan(source).by_id("3").unwrap().item.kind,
        crate::model::plan::TaskKind::Checkpoint
    );
    assert_eq!(stages(source), "2.1 > 2.2 > 3 > 4 > 5.1");
    let waves = r#"{"waves": [{"id": 0, "tasks": ["2.1", "5.1"]}, {"id": 1, "tasks": ["2.2"]}]}"#;
    assert_eq!(stages(&format!("{source}\n```json\n{waves}\n```\n")), "2.1, 5.1 > 2.2 > 3 > 4");
}

#[test]
fn in_ralphex_a_heading_is_the_task_and_the_validation_commands_are_gates() {
    let source = "# Plan\n## Validation Commands\n- `make test` (all)\n```sh\n# lint\nruff \\\n  check\n```\n\
        ### Task 1: An optional flag\n- [x] a\n- [ ] b\n### Task 2: Docs (optional)\n- [ ] c\n";
    assert_eq!(read(source), ["! Task 1: An optional flag", "? Task 2: Docs (optional)"]);
    let before = plan(source);
    assert_eq!(
        Vec::from_iter(before.extras.gates.iter().map(|gate| &gate.run)),
        ["make test", "ruff check"]
    );
    assert_eq!(
        set_done(source.as_bytes(), &[&before.tasks[0]], true),
        source.replace("[ ] b", "[x] b").as_bytes()
    );
    let change = crate::model::plan::compare(&before, &plan(&source.replace("- [ ] b\n", "")));
    assert_eq!(change.deleted, ["b"]);
}

#[test]
fn in_another_tools_plan_a_features_name_makes_nothing_optional() {
    for (heading, task) in [
        ("Phase 3: User Story 1 - Schedule future payments", "T001 a"),
        ("User Story 2 - Optional due dates", "t001 a"),
        ("2. Make the email field optional", "2.1 a"),
        ("Task 3: Export (optional columns)", "a"),
    ] {
        assert_eq!(
            plan(&format!("## Setup\n## {heading}\n- [ ] {task}\n")).tally().open,
            1,
            "{heading}"
        );
    }
}

#[test]
fn a_task_heading_with_no_box_is_open_until_it_gets_one() {
    let source = "## Validation Commands\n- From `web/`: `npm test` and `npm run lint`, as `ci` does\n### Task 1: A\n- [x] a\n### Task 2: B\n- b\n";
    let before = plan(source);
    assert_eq!(
        Vec::from_iter(before.extras.gates.iter().map(|it| &it.run)),
        ["cd web/ && npm test", "cd web/ && npm run lint"]
    );
    assert_eq!(read(source), ["x Task 1: A", "! Task 2: B"]);
    let ticked = set_done(source.as_bytes(), &[&before.tasks[1]], true);
    assert_eq!(read(&text::decode(&ticked)), ["x Task 1: A", "x Task 2: B"]);
}
