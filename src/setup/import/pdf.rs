//! A PDF's text. The parser can panic or hang on an odd file, so it runs in a process of its own.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::model::problem::Problem;
use crate::model::text;

/// The hidden first argument that makes `ralph` the extractor.
pub const EXTRACT: &str = "__pdf";
const TIMEOUT: Duration = Duration::from_secs(120);

pub fn text(path: &Path) -> Result<String, Problem> {
    match run_extractor(path).map_err(|error| Problem::system("start the PDF reader", error))? {
        None => Err(Problem::setup(
            "this PDF cannot be read: it is damaged, has a password, or uses a font that Ralph \
             cannot decode",
            "Export it as text or .docx",
        )),
        Some(found) if !found.contains(char::is_alphanumeric) => Err(Problem::setup(
            "this PDF has no text; it may be a scan",
            "Run it through OCR, or export the original as text or .docx",
        )),
        Some(found) => Ok(tidy(&found)),
    }
}

/// Returns `None` if the extractor failed.
fn run_extractor(path: &Path) -> std::io::Result<Option<String>> {
    let folder = tempfile::tempdir()?;
    let (pdf, output) = (std::path::absolute(path)?, folder.path().join("text"));
    let args = [EXTRACT.as_ref(), pdf.as_os_str(), output.as_os_str()];
    let program = CommandSpec::new(std::env::current_exe()?, args, folder.path());
    let scope = ProcessScope::new(None);
    let ran = process::runtime()?.block_on(process::capture(&program, &scope, TIMEOUT))?;
    Ok(if ran.code == Some(0) { std::fs::read_to_string(output).ok() } else { None })
}

/// The extractor process. Its arguments are the PDF, and the file to write the text to.
pub fn extract(args: &[OsString]) -> u8 {
    let [pdf, output] = args else { return 2 };
    let Ok(pages) = pdf_extract::extract_text_by_pages(pdf) else { return 1 };
    // Reading by pages stops silently at a damaged page, but reading the whole file reports it.
    let is_damaged = pdf_extract::extract_text(pdf).is_err();
    u8::from(is_damaged || std::fs::write(output, pages.join("\n\n")).is_err())
}

fn tidy(extracted: &str) -> String {
    const REPLACEMENTS: [(char, &str); 8] = [
        ('ﬀ', "ff"),
        ('ﬁ', "fi"),
        ('ﬂ', "fl"),
        ('ﬃ', "ffi"),
        ('ﬄ', "ffl"),
        ('\u{f0b7}', "•"),
        ('\u{f0a7}', "▪"),
        ('\u{c}', "\n"),
    ];
    let replace = |text: String, (symbol, typed)| text.replace::<char>(symbol, typed);
    let plain = text::printable(&REPLACEMENTS.into_iter().fold(extracted.to_owned(), replace));
    let lines: Vec<_> = plain.lines().map(str::trim_end).collect();
    text::pattern!(r"\n{3,}").replace_all(lines.join("\n").trim(), "\n\n").into_owned() + "\n"
}
