//! Matches paths against the user's patterns.

use ignore::gitignore::{Gitignore, GitignoreBuilder};

/// Compiles patterns that are written as in `.gitignore`. A leading `./` stands for the root.
pub fn path_matcher(patterns: &[String]) -> Result<Gitignore, ignore::Error> {
    let mut builder = GitignoreBuilder::new("");
    for pattern in patterns {
        builder.add_line(None, &super::pattern!(r"^(!?)\./").replace(pattern, "$1/"))?;
    }
    builder.build()
}
