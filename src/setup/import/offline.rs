//! Drafts a plan from a document's own headings and lists, with no model.

use super::draft::{Draft, DraftTask};
use super::outline::{self, Block, LABEL};
use super::sections::{Kind, is_exactly_out_of_scope, kind_of};
use crate::model::text;

struct Section {
    level: usize,
    title: String,
    kind: Option<Kind>,
    /// The section's own kind, or else the kind of the sections around it.
    effective: Option<Kind>,
    /// The number of tasks in the draft when the section began.
    tasks_before: usize,
    prose: Vec<String>,
    /// The section's sentences with "must", "shall" or "should".
    requirements: Vec<DraftTask>,
    has_subsections: bool,
}

impl Section {
    fn may_hold_features(&self) -> bool {
        matches!(self.effective, None | Some(Kind::Requirements | Kind::Optional))
    }
}

#[derive(Default)]
struct Reader {
    draft: Draft,
    open: Vec<Section>,
    goals: Vec<DraftTask>,
    stated_in_prose: Vec<DraftTask>,
    /// The depth of the list's outermost items, and whether the last of them is out of scope.
    list: Option<(usize, bool)>,
}

/// Returns `None` if the document has nothing that reads as a requirement.
pub fn draft(source: &str) -> Option<Draft> {
    let (blocks, mut reader) = (outline::blocks(source), Reader::default());
    let top_headings =
        blocks.iter().filter(|block| matches!(block, Block::Heading { level: 1, .. })).count();
    for (index, block) in blocks.into_iter().enumerate() {
        match block {
            // The document's title says nothing about what stands under it.
            Block::Heading { level: 1, .. } if index == 0 && top_headings == 1 => {}
            Block::Heading { level, title } => reader.heading(level, title),
            Block::Item { depth, text, done } => reader.item(depth, text, done),
            Block::Prose(prose) => reader.prose(prose),
        }
    }
    reader.close_down_to(0);
    let Reader { mut draft, goals, stated_in_prose, .. } = reader;
    if draft.tasks.iter().all(|task| task.optional) {
        draft.tasks.splice(..0, if stated_in_prose.is_empty() { goals } else { stated_in_prose });
    }
    draft.tasks.iter().any(|task| !task.optional).then_some(draft)
}

/// Drafts from a description. One with no list of requirements becomes a single story.
pub fn from_description(description: &str) -> Draft {
    // A description in a script is indented, which Markdown would read as code.
    let mut lines = description.lines();
    let first = lines.next().unwrap_or_default().trim();
    let indent = |line: &str| line.len() - line.trim_start_matches([' ', '\t']).len();
    let least = lines.clone().filter(|line| !line.trim().is_empty()).map(indent).min().unwrap_or(0);
    let rest: Vec<_> = lines.map(|line| line.get(least..).unwrap_or_default()).collect();
    let text = format!("{first}\n{}", rest.join("\n"));
    let mut draft = draft(&text).unwrap_or_else(|| Draft {
        tasks: vec![DraftTask { title: text::one_line(&text, 2000), ..DraftTask::default() }],
        ..Draft::default()
    });
    if draft.goal.trim().is_empty() {
        draft.goal = first.to_owned();
    }
    draft.unused_sections.clear();
    draft
}

impl Reader {
    fn kind(&self) -> Option<Kind> {
        self.open.last().and_then(|section| section.effective)
    }

    fn task(&self, title: String, done: bool) -> DraftTask {
        let section = self.open.iter().rfind(|section| section.level < LABEL);
        let section = section.map(|section| section.title.clone()).unwrap_or_default();
        let optional = self.kind() == Some(Kind::Optional);
        DraftTask { title, optional, done, section, ..DraftTask::default() }
    }

    fn heading(&mut self, level: usize, title: String) {
        self.close_down_to(level);
        let (kind, inherited) = (kind_of(&title), self.kind());
        if let Some(parent) = self.open.last_mut() {
            parent.has_subsections |= level < LABEL && kind != Some(Kind::Criteria);
        }
        let effective = match (inherited, kind) {
            (Some(Kind::OutOfScope), _) | (Some(Kind::Optional), Some(Kind::Requirements)) => {
                inherited
            }
            // "### Users" under "Features" is a feature.
            (Some(Kind::Requirements | Kind::Optional), Some(Kind::Context))
                if level < LABEL && !title.contains(' ') && title.is_ascii() =>
            {
                inherited
            }
            _ => kind.or(inherited),
        };
        if effective == Some(Kind::Criteria)
            && let Some(parent) = self.open.last()
            && parent.kind.is_none()
            && parent.tasks_before == self.draft.tasks.len()
        {
            self.make_section_a_task();
        }
        self.open.push(Section {
            level,
            title,
            kind,
            effective,
            tasks_before: self.draft.tasks.len(),
            prose: Vec::new(),
            requirements: Vec::new(),
            has_subsections: false,
        });
        self.list = None;
    }

    fn close_down_to(&mut self, level: usize) {
        while let Some(section) = self.open.last().filter(|section| section.level >= level) {
            // A feature that is described in prose, under a heading of its own.
            let is_bare = section.tasks_before == self.draft.tasks.len()
                && !section.has_subsections
                && section.level < LABEL;
            let is_feature = matches!(section.effective, Some(Kind::Requirements | Kind::Optional))
                && section.kind != section.effective;
            if is_bare && is_feature {
                self.make_section_a_task();
            }
            let Some(section) = self.open.pop() else { break };
            if section.tasks_before == self.draft.tasks.len() {
                let is_unused = section.requirements.is_empty()
                    && !section.has_subsections
                    && section.level < LABEL
                    && !matches!(section.effective, Some(Kind::OutOfScope | Kind::Criteria));
                if is_unused {
                    self.draft.unused_sections.push(section.title);
                }
                self.draft.tasks.extend(section.requirements);
            }
        }
    }

    fn make_section_a_task(&mut self) {
        let Some(section) = self.open.pop() else { return };
        let task = DraftTask {
            criteria: section.prose.clone(),
            optional: section.effective == Some(Kind::Optional),
            ..self.task(section.title.clone(), false)
        };
        if section.may_hold_features() {
            self.draft.tasks.push(task);
        }
        self.open.push(section);
    }

    fn item(&mut self, depth: usize, text: String, done: bool) {
        let (outermost, in_excluded_item) =
            self.list.filter(|&(outermost, _)| outermost <= depth).unwrap_or((depth, false));
        let is_inner = depth > outermost;
        let labelled = text.split([':', '：']).next().is_some_and(is_exactly_out_of_scope);
        let tagged = text::pattern!(
            r"(?i)(?:[(\[]|- )(?:out of scope|non-goal|won.t(?: have)?)(?:[)\]]|$| -)"
        )
        .is_match(&text);
        let is_excluded =
            self.kind() == Some(Kind::OutOfScope) || labelled || tagged || text.starts_with("~~");
        self.list = Some((outermost, if is_inner { in_excluded_item } else { is_excluded }));
        let parent = self.open.iter().rev().nth(1);
        let has_owner = parent.is_some_and(|parent| parent.tasks_before < self.draft.tasks.len());
        match self.kind() {
            _ if !text.contains(char::is_alphanumeric) => {}
            _ if is_excluded || (is_inner && in_excluded_item) => {
                self.draft.out_of_scope.push(text)
            }
            Some(Kind::Context) => {}
            Some(Kind::Goals) if is_inner => {}
            Some(Kind::Goals) => self.goals.push(self.task(text, done)),
            // A criterion that belongs to no task applies to the whole project, and becomes a task.
            Some(Kind::Criteria) if !has_owner && !is_inner => {
                self.draft.tasks.push(self.task(text, done))
            }
            kind if is_inner || kind == Some(Kind::Criteria) => {
                if let Some(task) = self.draft.tasks.last_mut() {
                    task.criteria.push(text);
                }
            }
            _ => self.draft.tasks.push(self.task(text, done)),
        }
    }

    fn prose(&mut self, prose: String) {
        self.list = None;
        let is_excluded = self.kind() == Some(Kind::OutOfScope)
            || prose.split([':', '：']).next().is_some_and(is_exactly_out_of_scope);
        if is_excluded {
            return self.draft.out_of_scope.push(prose);
        }
        if self.draft.goal.is_empty()
            && text::words(&prose).len() >= 6
            && self.draft.tasks.is_empty()
        {
            self.draft.goal = text::one_line(&prose, 1000);
        }
        let requirements = text::pattern!(r"(?i-u:\b(?:must|shall|should)\b)|必须|应当|需要");
        let sentences = prose
            .split_inclusive(['。', '；'])
            .flat_map(|part| part.split_inclusive(". "))
            .filter(|sentence| requirements.is_match(sentence));
        let tasks: Vec<_> =
            sentences.map(|sentence| self.task(sentence.trim().to_owned(), false)).collect();
        match self.open.last_mut() {
            Some(section) if section.kind == Some(Kind::Requirements) => {
                self.draft.tasks.extend(tasks)
            }
            Some(section) if section.may_hold_features() => {
                section.prose.push(prose);
                section.requirements.extend(tasks);
            }
            _ => self.stated_in_prose.extend(tasks),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tasks(source: &str) -> Vec<String> {
        let show = |task: DraftTask| {
            let open = if task.optional { "? " } else { "" };
            let criteria: String = task.criteria.iter().map(|text| format!(" <{text}>")).collect();
            format!("{}{}{criteria}", if task.done { "x " } else { open }, task.title)
        };
        draft(source).map_or(Vec::new(), |draft| draft.tasks.into_iter().map(show).collect())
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
    fn plain_text_has_headings_too() {
        for source in [
            "Notes\n\nREQUIREMENTS\n1. Add a note\n2. Export the tasks\n\nOUT OF SCOPE\n1. Sync\n",
            "1. Background\n\nWe lose notes.\n\n2. Features\n\n• Add a\n\nnote\n\n• Export the \
             tasks\n\n3. Out of scope\n\n• Sync\n",
            "Features\n\nAdd a\nnote\nExport the tasks\n\nOut of scope\n\nSync\n",
            "It needs to:\n* Add a note\n* Export the tasks\nNon-goals:\n* Sync\n",
            "Requirements\n------------\n- Add a note\n- Export the tasks\n\nWhat we will not \
             do\n-------------------\n- Sync\n",
        ] {
            assert_eq!(tasks(source), ["Add a note", "Export the tasks"], "{source}");
        }
        assert_eq!(
            tasks("一、功能需求\n1、用户注册\n2、用户登录\n二、非目标\n1、支付\n"),
            ["用户注册", "用户登录"]
        );
    }

    #[test]
    fn a_keyword_inside_a_requirement_does_not_exclude_it() {
        let source = "# App\n## In Scope / Out of Scope\n### In scope\n- It will not store \
                      passwords: hash them\n- Exclusions page\n### Out\n- Sync\n## Stories\n### \
                      US-3: Filter tasks\n**Acceptance Criteria:**\n- A dropdown\n### Search \
                      criteria\n- By tag\n### Optional fields\n- Phone\n## Security\nKeys must be \
                      hashed.\n## Risks & Mitigations\n- Lock-in\n";
        let expected = [
            "It will not store passwords: hash them",
            "Exclusions page",
            "US-3: Filter tasks <A dropdown>",
            "By tag",
            "Phone",
            "Keys must be hashed.",
        ];
        assert_eq!(tasks(source), expected);
        assert_eq!(draft(source).unwrap().unused_sections, ["Risks & Mitigations"]);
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
            assert!(
                draft.tasks.len() == 1 && draft.out_of_scope.concat().contains("Sync"),
                "{rest}"
            );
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
}
