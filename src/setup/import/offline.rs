//! Drafts a plan from a document's own headings and lists, with no model.

use super::draft::{Draft, DraftTask};
use super::outline::{self, LABEL, Piece};
use super::sections::{Kind, is_exactly_out_of_scope, kind_of};
use crate::model::text;

struct Section {
    level: usize,
    title: String,
    kind: Option<Kind>,
    /// Its own kind, or else that of the sections around it.
    effective: Option<Kind>,
    /// The tasks that there were when it began.
    tasks_before: usize,
    prose: Vec<String>,
    /// Its sentences with "must", "shall" or "should".
    demands: Vec<DraftTask>,
    has_subsections: bool,
}

#[derive(Default)]
struct Reader {
    draft: Draft,
    open: Vec<Section>,
    goals: Vec<DraftTask>,
    stated_in_prose: Vec<DraftTask>,
    /// The depth of the list's outermost items, and whether the last of them was passed over.
    list: Option<(usize, bool)>,
}

/// `None` if the document has nothing that reads as a requirement.
pub fn draft(source: &str) -> Option<Draft> {
    let (pieces, mut reader) = (outline::pieces(source), Reader::default());
    let top_headings =
        pieces.iter().filter(|piece| matches!(piece, Piece::Heading { level: 1, .. })).count();
    for (place, piece) in pieces.into_iter().enumerate() {
        match piece {
            // The document's title says nothing about what stands under it.
            Piece::Heading { level: 1, .. } if place == 0 && top_headings == 1 => {}
            Piece::Heading { level, title } => reader.heading(level, title),
            Piece::Item { depth, text, done } => reader.item(depth, text, done),
            Piece::Prose(prose) => reader.prose(prose),
        }
    }
    reader.close_down_to(0);
    let Reader { mut draft, goals, stated_in_prose, .. } = reader;
    if draft.tasks.iter().all(|task| task.optional) {
        draft.tasks.splice(..0, if stated_in_prose.is_empty() { goals } else { stated_in_prose });
    }
    draft.tasks.iter().any(|task| !task.optional).then_some(draft)
}

/// A description may be no more than a sentence, which is then the one story.
pub fn of_description(description: &str) -> Draft {
    // Typed inside a script, its lines are indented, which Markdown would read as code.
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
    draft.passed_over.clear();
    draft
}

impl Reader {
    fn kind(&self) -> Option<Kind> {
        self.open.last().and_then(|section| section.effective)
    }

    fn task(&self, title: String, done: bool) -> DraftTask {
        let section = self
            .open
            .iter()
            .rfind(|section| section.level < LABEL)
            .map(|section| section.title.clone());
        DraftTask {
            title,
            criteria: Vec::new(),
            optional: self.kind() == Some(Kind::Optional),
            browser_check: false,
            done,
            section: section.unwrap_or_default(),
        }
    }

    fn heading(&mut self, level: usize, title: String) {
        self.close_down_to(level);
        let (kind, around) = (kind_of(&title), self.kind());
        if let Some(parent) = self.open.last_mut() {
            parent.has_subsections |= level < LABEL && kind != Some(Kind::Criteria);
        }
        let effective = match (around, kind) {
            (Some(Kind::OutOfScope), _) | (Some(Kind::Optional), Some(Kind::Requirements)) => {
                around
            }
            // "### Users" under "Features" is a feature.
            (Some(Kind::Requirements | Kind::Optional), Some(Kind::Context))
                if level < LABEL && !title.contains(' ') && title.is_ascii() =>
            {
                around
            }
            _ => kind.or(around),
        };
        if effective == Some(Kind::Criteria)
            && self.open.last().is_some_and(|parent| {
                parent.kind.is_none() && parent.tasks_before == self.draft.tasks.len()
            })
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
            demands: Vec::new(),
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
                let is_passed_over = section.demands.is_empty()
                    && !section.has_subsections
                    && section.level < LABEL
                    && section.effective != Some(Kind::OutOfScope)
                    && section.effective != Some(Kind::Criteria);
                self.draft.passed_over.extend(is_passed_over.then_some(section.title));
                self.draft.tasks.extend(section.demands);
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
        self.draft.tasks.extend(
            matches!(section.effective, None | Some(Kind::Requirements | Kind::Optional))
                .then_some(task),
        );
        self.open.push(section);
    }

    fn item(&mut self, depth: usize, text: String, done: bool) {
        let (outermost, passed_over) =
            self.list.filter(|&(outermost, _)| outermost <= depth).unwrap_or((depth, false));
        let is_inner = depth > outermost;
        let labelled = text.split([':', '：']).next().is_some_and(is_exactly_out_of_scope);
        let tagged = text::pattern!(
            r"(?i)(?:[(\[]|- )(?:out of scope|non-goal|won.t(?: have)?)(?:[)\]]|$| -)"
        )
        .is_match(&text);
        let is_excluded =
            self.kind() == Some(Kind::OutOfScope) || labelled || tagged || text.starts_with("~~");
        self.list = Some((outermost, if is_inner { passed_over } else { is_excluded }));
        let owner = self
            .open
            .iter()
            .rev()
            .nth(1)
            .filter(|parent| parent.tasks_before < self.draft.tasks.len());
        match self.kind() {
            _ if !text.contains(char::is_alphanumeric) => {}
            _ if is_excluded || (is_inner && passed_over) => self.draft.out_of_scope.push(text),
            Some(Kind::Context) => {}
            Some(Kind::Goals) => self.goals.extend((!is_inner).then(|| self.task(text, done))),
            // Criteria for the whole project are each something to make true.
            Some(Kind::Criteria) if owner.is_none() && !is_inner => {
                self.draft.tasks.push(self.task(text, done))
            }
            kind if is_inner || kind == Some(Kind::Criteria) => self
                .draft
                .tasks
                .last_mut()
                .into_iter()
                .for_each(|task| task.criteria.push(text.clone())),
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
        let demands = text::pattern!(r"(?i-u:\b(?:must|shall|should)\b)|必须|应当|需要");
        let sentences = prose
            .split_inclusive(['。', '；'])
            .flat_map(|part| part.split_inclusive(". "))
            .filter(|sentence| demands.is_match(sentence));
        let tasks: Vec<_> =
            sentences.map(|sentence| self.task(sentence.trim().to_owned(), false)).collect();
        match self.open.last_mut() {
            Some(section) if section.kind == Some(Kind::Requirements) => {
                self.draft.tasks.extend(tasks)
            }
            Some(section)
                if section.effective.is_none()
                    || section.effective == Some(Kind::Requirements)
                    || section.effective == Some(Kind::Optional) =>
            {
                section.prose.push(prose);
                section.demands.extend(tasks);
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
            let state = if task.done {
                "x "
            } else if task.optional {
                "? "
            } else {
                ""
            };
            format!(
                "{state}{}{}",
                task.title,
                task.criteria.iter().map(|criterion| format!(" <{criterion}>")).collect::<String>()
            )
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
        assert_eq!(
            draft(source).unwrap().out_of_scope,
            ["Out of scope: sync", "phones", "Sharing"]
        );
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
    fn wanted_work_is_not_ruled_out_or_lost_for_a_word_in_it() {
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
        assert_eq!(draft(source).unwrap().passed_over, ["Risks & Mitigations"]);
        assert_eq!(
            tasks("Requirements\n1. Add\n2. Dependencies\n3. Export\n"),
            ["Add", "Dependencies", "Export"]
        );
    }

    #[test]
    fn what_is_ruled_out_in_other_ways_is_no_task() {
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
