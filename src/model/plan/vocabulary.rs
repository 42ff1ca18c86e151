//! Numbers the words of task titles, so that titles are cheap to compare.

use std::collections::HashMap;

use crate::model::text;

/// A word's number. The numbers start at 0 and have no gaps.
pub type Word = usize;

const STEM_CHARS: usize = 4;

#[derive(Default)]
pub struct Vocabulary {
    numbers: HashMap<String, Word>,
    /// For each word, the first word that had the same stem. A filler such as "the" has none.
    stem_of: Vec<Option<Word>>,
    first_with_stem: HashMap<String, Word>,
}

impl Vocabulary {
    pub fn len(&self) -> usize {
        self.stem_of.len()
    }

    /// Returns the title's words, sorted and without repeats.
    pub fn words_of(&mut self, title: &str) -> Vec<Word> {
        sorted(text::words(title).into_iter().map(|word| self.number(word)).collect())
    }

    /// Returns the stems of the title's words, sorted and without repeats.
    pub fn stems_of(&mut self, title: &str) -> Vec<Word> {
        let words = self.words_of(title);
        self.stems(&words)
    }

    pub fn stems(&self, words: &[Word]) -> Vec<Word> {
        sorted(words.iter().filter_map(|&word| self.stem_of[word]).collect())
    }

    fn number(&mut self, word: String) -> Word {
        if let Some(&known) = self.numbers.get(&word) {
            return known;
        }
        let number = self.len();
        if is_filler(&word) {
            self.stem_of.push(None);
        } else {
            let stem = word.chars().take(STEM_CHARS).collect();
            self.stem_of.push(Some(*self.first_with_stem.entry(stem).or_insert(number)));
        }
        self.numbers.insert(word, number);
        number
    }
}

fn is_filler(word: &str) -> bool {
    (word.is_ascii() && word.len() < 3) || matches!(word, "the" | "and" | "for" | "with")
}

fn sorted(mut words: Vec<Word>) -> Vec<Word> {
    words.sort_unstable();
    words.dedup();
    words
}
