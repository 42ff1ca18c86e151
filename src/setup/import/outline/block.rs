//! The parts that a document is made of.

use crate::setup::import::sections::Kind;

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Block {
    Heading {
        level: usize,
        title: String,
    },
    Item(ListItem),
    Prose(String),
    /// A paragraph that begins with a name in bold, and whether its words make it optional or rule it out.
    NamedProse(String, Option<Kind>),
}

/// A list item or a table row.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ListItem {
    /// An item of a greater depth stands under the item before it.
    pub depth: usize,
    pub text: String,
    pub done: bool,
    pub has_box: bool,
    /// It is a row in a table of fields, where "optional" means that a value may be missing.
    pub is_a_field: bool,
    /// Set if its own words or its table's columns make it optional, or rule it out.
    pub standing: Option<Kind>,
}

/// The level of a line such as "Acceptance criteria:", which only introduces a list. It is deeper
/// than any real heading.
pub const LABEL: usize = 9;
/// The level of a line that is only a name in bold, such as that of a feature. Labels stand under it.
pub const BOLD_LINE: usize = 8;
/// Stands for the level of a heading such as "Overview" or "Non-goals:" in plain text. It begins a
/// main section, and once it has text of its own, the next name is more likely to begin another than to belong to it.
pub const PLAIN_ASIDE: usize = 7;

/// How the sections around a line are marked.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Style {
    Markdown,
    /// Plain text, where a usual name such as "Requirements" begins a main section.
    Plain,
    /// Plain text that is known to stand inside a section, where such a name only leads into a list.
    Inner,
}
