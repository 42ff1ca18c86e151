//! Reads a table's rows as items, with what their columns say of them.

use super::block::Block::{self, Item, Prose};
use super::block::ListItem;
use super::line::{strip_bold, without_check_mark};
use crate::model::text::pattern;
use crate::setup::import::sections::{self, Kind};

pub fn cells(row: &str) -> Vec<String> {
    row.trim()
        .trim_matches('|')
        .replace("\\|", "/")
        .replace("<br>", " ")
        .split('|')
        .map(strip_bold)
        .collect()
}

/// A column such as "Future" holds items of its own, or says with a yes or a no whether the row is one.
pub fn row(cells: Vec<String>, header: &[String]) -> Vec<Block> {
    let is_background = |first: &String| {
        pattern!(
            r"^(?:(?i-u:persona|user type|risk|metric|stakeholder|term)s?|用户类型|风险|指标|术语)$"
        )
        .is_match(first)
    };
    if header.first().is_some_and(is_background) {
        return vec![Prose(cells.join(" - "))];
    }
    let is_a_field = |first: &String| {
        pattern!(r"^(?:(?i-u:field|column|param|propert|attribute|key)|字段|参数|属性)")
            .is_match(first)
    };
    // That a field is optional, or not required, does not make the work on it so.
    if header.first().is_some_and(is_a_field) {
        let text = cells.join(" - ");
        return vec![Item(ListItem { text, is_a_field: true, ..ListItem::default() })];
    }
    let (mut whole, mut kept, mut apart) = (ListItem::default(), Vec::new(), Vec::new());
    let mut is_in_the_release = None;
    let is_about_cost =
        pattern!(r"(?i-u:effort|complexity|estimate|points|owner|assignee)|难度|工期|工时|负责人");
    // Beside a column of requirements, "Area" only groups the rows.
    let names_a_group = |column: &str| {
        pattern!(r"^(?:(?i-u:area|category)|分类|类别)$").is_match(column)
            && header
                .iter()
                .any(|it| pattern!(r"^(?:(?i-u:requirement|feature)|功能名)").is_match(it))
    };
    let is_a_rank = pattern!(r"^(?i-u:(?:must|should)(?:[ -]haves?)?)$");
    let is_part_of_a_story = pattern!(r"^(?i-u:as an?|i want|so that)(?-u:\b)");
    for (index, cell) in cells.into_iter().enumerate().filter(|(_, cell)| !cell.is_empty()) {
        let column = header.get(index).map_or("", String::as_str);
        let is_yes = pattern!(r"^(?:(?i-u:yes|y|x)|[✅✔✓☑是]\u{fe0f}?)$").is_match(&cell);
        let is_no = pattern!(r"^(?:(?i-u:no|n)|[-–—❌✗✘否])$").is_match(&cell);
        let asks_if_wanted =
            pattern!(r"(?i-u:\b(?:mvp|v1|required|in scope|must)\b)|必[须需]|本期")
                .is_match(column);
        let rank = column.split(['(', '（']).next().unwrap_or_default();
        match sections::standing_of(column).or_else(|| sections::standing_of(rank)) {
            Some(standing) if is_yes => whole.standing = whole.standing.or(Some(standing)),
            Some(_) if is_no => {}
            standing @ Some(_) => {
                apart.push(ListItem { text: cell, standing, ..ListItem::default() })
            }
            None if is_yes && is_a_rank.is_match(column) => is_in_the_release = Some(true),
            None if asks_if_wanted && (is_yes || is_no) => is_in_the_release = Some(is_yes),
            None if is_no && is_a_rank.is_match(column) => {}
            None if is_a_rank.is_match(column) => {
                apart.push(ListItem { text: cell, ..ListItem::default() })
            }
            None if sections::says_done(&cell) => whole.done = true,
            None if names_a_group(column) => {}
            None if !kept.is_empty() && pattern!(r"(?i-u:acceptance)|验收").is_match(column) => {
                apart.insert(0, ListItem { depth: 1, text: cell, ..ListItem::default() })
            }
            None if is_about_cost.is_match(column) => {}
            None if is_part_of_a_story.is_match(column) && !is_part_of_a_story.is_match(&cell) => {
                kept.push(format!("{} {cell}", column.trim_end_matches(['.', '…', ' '])))
            }
            None => {
                let standing = sections::standing_of(&cell);
                whole.standing =
                    whole.standing.or(standing.or_else(|| sections::standing_in(&cell)));
                kept.push(cell);
            }
        }
    }
    match is_in_the_release {
        Some(true) => whole.standing = None,
        Some(false) => whole.standing = whole.standing.or(Some(Kind::Optional)),
        None => {}
    }
    let (text, is_checked) = without_check_mark(&kept.join(" - "));
    let whole = ListItem { text, done: whole.done || is_checked, ..whole };
    [whole].into_iter().chain(apart).map(Item).collect()
}
