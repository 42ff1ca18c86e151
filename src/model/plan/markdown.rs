//! Reads a Markdown checklist.
//!
//! A task that is missed makes a plan look finished, so boxes are found more freely than GFM finds
//! them: at any indent, in headings and in tables, and with any mark. The Markdown parser only says
//! where the headings, fences and comments are.

use std::collections::HashSet;
use std::ops::Range;

use pulldown_cmark::{CodeBlockKind, Event, HeadingLevel, Options, Parser, Tag, TagEnd};

use super::{Plan, Task, boxes};
use crate::model::text::{self, pattern};

const MAX_TITLE_CHARS: usize = 500;

struct Heading {
    start: usize,
    level: HeadingLevel,
    title: String,
}

pub fn parse(source: &str, optional_headings: &[String]) -> Plan {
    let source = &text::as_typed(source);
    let (headings, hidden) = outline(source);
    let visible = blank_out(source, &hidden);
    let optional_phrases: Vec<_> = optional_headings.iter().map(|h| text::words(h)).collect();
    let has_one_h1 =
        headings.iter().filter(|heading| heading.level == HeadingLevel::H1).count() == 1;
    let title = headings.first().filter(|first| first.level == HeadingLevel::H1 && has_one_h1);
    let title_at = title.map(|title| title.start);
    let mut headings = headings.into_iter().peekable();
    let mut enclosing: Vec<(Heading, bool)> = Vec::new();
    let (mut tasks, mut line_end) = (Vec::<Task>::new(), 0);
    let mut in_legend = false;
    // The tasks that a sub-item on the next line could belong to: each one's indent and index.
    let mut parents: Vec<(usize, usize)> = Vec::new();
    for (index, line) in visible.split_inclusive('\n').enumerate() {
        line_end += line.len();
        let indent = line.len() - line.trim_start().len();
        if let Some(command) = gate_on(line) {
            let parent = parents.iter().rfind(|(outer, _)| *outer < indent).or(parents.last());
            if let Some(Task { gate, .. }) = parent.map(|(_, index)| &mut tasks[*index]) {
                *gate = Some(gate.take().map_or(command.into(), |it| format!("{it} && {command}")));
            }
            continue;
        }
        let checkbox = boxes::on_line(line);
        while let Some(heading) = headings.next_if(|heading| heading.start < line_end) {
            parents.clear();
            enclosing.retain(|(outer, _)| outer.level < heading.level);
            // Neither "### [ ] Add an optional flag" nor "# Future Bank" says anything about a section.
            let names_a_section = checkbox.is_none() && Some(heading.start) != title_at;
            let optional = names_a_section && is_optional(&heading.title, &optional_phrases);
            enclosing.push((heading, optional));
        }
        in_legend = line.contains('|') && (in_legend || boxes::is_legend_header(line));
        let Some(checkbox) = checkbox else { continue };
        let section = enclosing.last().map(|(heading, _)| text::one_line(&heading.title, 200));
        if in_legend || checkbox.is_legend_entry(section.as_deref().unwrap_or_default()) {
            continue;
        }
        parents.retain(|(outer, _)| *outer < indent);
        parents.push((indent, tasks.len()));
        tasks.push(Task {
            id: (tasks.len() + 1).to_string(),
            title: text::one_line(&checkbox.title, MAX_TITLE_CHARS),
            done: checkbox.is_done(),
            required: !enclosing.iter().any(|(_, optional)| *optional),
            section,
            line: index + 1,
            ..Task::default()
        });
    }
    take_own_ids(&mut tasks);
    Plan { tasks, metadata: None }
}

/// A title that begins as spec-kit's do, with `T010`, gives its task that id.
fn take_own_ids(tasks: &mut [Task]) {
    let mut taken = HashSet::new();
    for task in tasks.iter_mut().filter(|task| task.title.starts_with(['T', '[', '`'])) {
        if let Some(found) = pattern!(r"(?-u)^[\[`]?(T[0-9]{2,}[a-z]?)\b").captures(&task.title)
            && taken.insert(found[1].to_owned())
        {
            task.id = found[1].to_owned();
        }
    }
}

/// Returns the command of a line such as ``- gate: `make test` ``.
fn gate_on(line: &str) -> Option<&str> {
    if !line.contains('`') {
        return None;
    }
    let item = pattern!(r"(?i-u)^\s*(?:[-*+]\s+)?\**gate\**\s*:\**\s*(`+)").captures(line)?;
    let (command, _) = line[item[0].len()..].split_once(&item[1])?;
    Some(command.trim()).filter(|command| !command.is_empty())
}

/// Ticks or unticks the box of each of these tasks of the checklist. No other byte changes.
pub fn set_done(bytes: &[u8], tasks: &[&Task], done: bool) -> Vec<u8> {
    let source = text::decode_exactly(bytes);
    let lines: Vec<_> = pattern!(r"[^\r\n]*(?:\r\n|\r|\n|$)").find_iter(&source).collect();
    let edit = |task: &&Task| {
        let line = lines.get(task.line - 1)?;
        let mut marks = pattern!(r"\[([^\[\]]{0,20})\]").captures_iter(line.as_str());
        let is_wanted = |mark: &str| {
            if done { boxes::is_mark(mark) && !boxes::is_done(mark) } else { boxes::is_done(mark) }
        };
        let mark = marks.find(|found| is_wanted(&found[1]))?.get(1)?;
        let range = line.start() + mark.start()..line.start() + mark.end();
        Some((range, if done { "x" } else { " " }.to_owned()))
    };
    text::splice(bytes, tasks.iter().filter(|task| task.done != done).filter_map(edit).collect())
}

/// Returns the headings, and the byte ranges of fenced code and comments.
fn outline(source: &str) -> (Vec<Heading>, Vec<Range<usize>>) {
    let (mut headings, mut hidden, mut in_heading) = (Vec::<Heading>::new(), Vec::new(), false);
    for (event, range) in Parser::new_ext(source, Options::empty()).into_offset_iter() {
        match event {
            // Several lines above a rule are a paragraph or front matter, whatever CommonMark says.
            Event::Start(Tag::Heading { level, .. })
                if source[range.clone()].lines().count() <= 2 =>
            {
                headings.push(Heading { start: range.start, level, title: String::new() });
                in_heading = true;
            }
            Event::End(TagEnd::Heading(_)) => in_heading = false,
            Event::Text(part) | Event::Code(part) if in_heading => {
                if let Some(heading) = headings.last_mut() {
                    heading.title.push_str(&part);
                }
            }
            Event::Start(Tag::CodeBlock(CodeBlockKind::Fenced(_)))
                if is_closed(&source[range.clone()]) =>
            {
                hidden.push(range);
            }
            Event::Start(Tag::HtmlBlock) | Event::InlineHtml(_) => {
                let comments = pattern!(r"(?s)<!--.*?-->").find_iter(&source[range.clone()]);
                hidden.extend(comments.map(|c| range.start + c.start()..range.start + c.end()));
            }
            _ => {}
        }
    }
    (headings, hidden)
}

/// A fence that nobody closed must not swallow the rest of the plan.
fn is_closed(fenced: &str) -> bool {
    let last = fenced.trim_end().lines().skip(1).last().unwrap_or_default();
    last.ends_with("```") || last.ends_with("~~~")
}

/// Replaces the ranges with spaces, so that offsets and line numbers stay the same.
fn blank_out(source: &str, ranges: &[Range<usize>]) -> String {
    let mut bytes = source.as_bytes().to_vec();
    for range in ranges {
        bytes[range.clone()].iter_mut().filter(|b| **b != b'\n').for_each(|b| *b = b' ');
    }
    String::from_utf8_lossy(&bytes).into_owned()
}

fn is_optional(heading: &str, phrases: &[Vec<String>]) -> bool {
    let words = text::words(heading);
    let matches_at = |phrase: &[String], at: usize| {
        let negated = at > 0 && matches!(&*words[at - 1], "not" | "non")
            || words.get(at + 1).is_some_and(|next| next.starts_with("proof"));
        // "Nice to haves" matches, but "Futures trading" is not about the future.
        let same = |(word, wanted): (&String, &String)| {
            word == wanted || (phrase.len() > 1 && word.strip_suffix('s') == Some(wanted))
        };
        !negated
            && !phrase.is_empty()
            && words.len() - at >= phrase.len()
            && words[at..].iter().zip(phrase).all(same)
    };
    phrases.iter().any(|phrase| (0..words.len()).any(|at| matches_at(phrase, at)))
}

#[cfg(test)]
mod tests {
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
}
