//! Finds the `#[cfg(test)]` modules of a Rust file.

use std::collections::{BTreeSet, HashSet};
use std::ops::Range;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

use super::outline::ReadFile;

struct TestModule {
    range: Range<usize>,
    /// The text of each item in it, other than imports, with no white space.
    items: Vec<String>,
}

/// Returns where the modules stand, each with its attributes.
pub fn ranges(source: &str) -> Vec<Range<usize>> {
    modules(source).into_iter().map(|module| module.range).collect()
}

fn modules(source: &str) -> Vec<TestModule> {
    if !source.contains("cfg(") {
        return Vec::new();
    }
    let text = |range: &Range<usize>| source[range.clone()].split_whitespace().collect::<String>();
    let mut modules = Vec::new();
    // The next item is the last, so that modules are found in their order.
    let mut pending = items(source.parse().unwrap_or_default());
    pending.reverse();
    while let Some((range, tokens)) = pending.pop() {
        let is_for_tests = tokens.iter().any(|token| {
            matches!(token, TokenTree::Group(group) if group.delimiter() == Delimiter::Bracket)
                && ["[cfg(test)]", "[cfg(all(test,"]
                    .iter()
                    .any(|it| text(&token.span().byte_range()).starts_with(it))
        });
        if is_for_tests && has_keyword(&tokens, "mod") {
            let mut inner = match tokens.last() {
                Some(TokenTree::Group(body)) => items(body.stream()),
                _ => Vec::new(),
            };
            inner.retain(|(_, tokens)| !has_keyword(tokens, "use") && tokens.len() > 1);
            modules.push(TestModule {
                range,
                items: inner.iter().map(|item| text(&item.0)).collect(),
            });
        } else if let (Some(TokenTree::Group(body)), true) =
            (tokens.last(), has_keyword(&tokens, "mod"))
        {
            pending.extend(items(body.stream()).into_iter().rev());
        }
    }
    // Otherwise the lexer keeps a copy of every file that it has read.
    proc_macro2::extra::invalidate_current_thread_spans();
    modules
}

/// Whether the module above this file declares it as `#[cfg(test)] mod NAME;`.
pub fn is_test_module(path: &str, read: ReadFile) -> bool {
    let module = path.trim_end_matches(".rs").trim_end_matches("/mod");
    let Some((folder, name)) = module.rsplit_once('/') else { return false };
    let parents =
        ["/lib.rs", "/main.rs", "/mod.rs", ".rs"].map(|end| read(&format!("{folder}{end}")));
    let declaration = format!("mod {name};");
    let declares_it = |parent: &String| {
        parent.contains(&declaration)
            && ranges(parent).into_iter().any(|it| parent[it].ends_with(&declaration))
    };
    parents.iter().flatten().any(declares_it)
}

fn has_keyword(tokens: &[TokenTree], keyword: &str) -> bool {
    tokens.iter().any(|token| matches!(token, TokenTree::Ident(word) if word == keyword))
}

/// Splits tokens after each `;` and each block, which is where items end.
fn items(tokens: TokenStream) -> Vec<(Range<usize>, Vec<TokenTree>)> {
    let tokens: Vec<_> = tokens.into_iter().collect();
    let ends_an_item = |token: &TokenTree| match token {
        TokenTree::Punct(mark) => mark.as_char() == ';',
        TokenTree::Group(group) => group.delimiter() == Delimiter::Brace,
        _ => false,
    };
    let item = |mut tokens: &[TokenTree]| {
        // An attribute such as `#![deny(..)]` belongs to the file, and not to its first item.
        while let [_, TokenTree::Punct(mark), _, rest @ ..] = tokens
            && mark.as_char() == '!'
        {
            tokens = rest;
        }
        let range =
            tokens.first()?.span().byte_range().start..tokens.last()?.span().byte_range().end;
        Some((range, tokens.to_vec()))
    };
    tokens.split_inclusive(ends_an_item).filter_map(item).collect()
}

/// Given the path, old text and new text of each changed file, returns the files between which
/// tests have moved word for word, along with their code. Their old modules would not build.
pub fn files_with_moved_tests(files: &[(&str, &str, &str)]) -> BTreeSet<String> {
    let items_in = |source| modules(source).into_iter().flat_map(|module| module.items).collect();
    let files: Vec<(_, HashSet<_>, HashSet<_>)> =
        files.iter().map(|(path, old, new)| (*path, items_in(old), items_in(new))).collect();
    let present: HashSet<_> = files.iter().flat_map(|(_, _, new)| new).collect();
    let intact =
        || files.iter().filter(|(_, old, _)| old.iter().all(|item| present.contains(item)));
    let moved: HashSet<_> = intact().flat_map(|(_, old, new)| old.difference(new)).collect();
    let involved = intact().filter(|(_, old, new)| old.union(new).any(|item| moved.contains(item)));
    involved.map(|(path, ..)| (*path).to_owned()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const MODULE: &str = "#[cfg(test)]\nmod tests { use super::*; #[test] fn é() { \"}\"; } }";

    #[test]
    fn only_test_modules_are_found() {
        let source = format!(
            "//! é\n{MODULE}\n#[cfg(test)] fn f() {{}}\n#[cfg(test)] mod more;\nmod code {{ {MODULE} }}"
        );
        let found: Vec<_> = ranges(&source).into_iter().map(|range| &source[range]).collect();
        assert_eq!(found, [MODULE, "#[cfg(test)] mod more;", MODULE]);
        assert!(ranges(&format!("#[cfg(test)] {}", "(".repeat(100_000))).is_empty());
    }

    #[test]
    fn a_test_has_moved_only_if_it_is_unchanged() {
        let moved = |new| files_with_moved_tests(&[("a.rs", MODULE, ""), ("b.rs", "", new)]).len();
        let ignored = MODULE.replace("#[test]", "#[test] #[ignore]");
        assert_eq!([moved(MODULE), moved(&ignored)], [2, 0]);
    }
}
