//! JSON as people write it: with comments and trailing commas.

use jsonc_parser::ast::Value;
use jsonc_parser::{CollectOptions, ParseOptions, parse_to_ast};

#[derive(Debug, thiserror::Error)]
#[error("{problem}, column {column}")]
pub struct JsonError {
    problem: String,
    pub line: usize,
    column: usize,
}

/// Returns `None` for a file that holds no value.
pub fn parse_json(source: &str) -> Result<Option<Value<'_>>, JsonError> {
    let options = ParseOptions { allow_missing_commas: false, ..ParseOptions::default() };
    let parsed = parse_to_ast(source, &CollectOptions::default(), &options);
    parsed.map(|parsed| parsed.value).map_err(|error| JsonError {
        problem: error.kind().to_string().to_lowercase(),
        line: error.line_display(),
        column: error.column_display(),
    })
}

/// Returns a string's contents, or any other value as JSON.
pub fn unquoted(value: &serde_json::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), str::to_owned)
}
