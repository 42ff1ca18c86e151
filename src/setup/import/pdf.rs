//! A PDF's text. The parser can panic or hang on an odd file, so it runs in a process of its own.

use std::ffi::OsString;
use std::path::Path;
use std::time::Duration;

use crate::host::process::{self, CommandSpec, ProcessScope};
use crate::model::text;

/// The hidden first argument that makes any of our binaries the extractor.
pub const EXTRACT: &str = "__pdf";
const PATIENCE: Duration = Duration::from_secs(120);

pub fn text(path: &Path) -> Result<String, String> {
    let extract = || {
        let folder = tempfile::tempdir()?;
        let output = folder.path().join("text");
        let program = CommandSpec::new(
            std::env::current_exe()?,
            [EXTRACT.as_ref(), std::path::absolute(path)?.as_os_str(), output.as_os_str()],
            folder.path(),
        );
        let ran = process::runtime()?.block_on(process::capture(
            &program,
            &ProcessScope::new(None),
            PATIENCE,
        ))?;
        Ok::<_, std::io::Error>(
            (ran.code == Some(0)).then(|| std::fs::read_to_string(output).ok()).flatten(),
        )
    };
    match extract().map_err(|error| format!("cannot start the PDF reader: {error}"))? {
        None => Err("this PDF cannot be read: it is damaged, has a password, or uses a font that \
                     Ralph cannot decode. Export it as text or .docx"
            .to_owned()),
        Some(found) if !found.contains(char::is_alphanumeric) => {
            Err("this PDF has no text; it may be a scan. Run it through OCR, or export the \
                 original as text or .docx"
                .to_owned())
        }
        Some(found) => Ok(tidy(&found)),
    }
}

/// The arguments are the PDF, and the file for its text.
pub fn extract(args: &[OsString]) -> u8 {
    let [pdf, output] = args else { return 2 };
    let pages = pdf_extract::extract_text_by_pages(pdf).ok();
    // Read by pages, a page that fails ends the list in silence; read whole, it is an error.
    let whole = pages.filter(|_| pdf_extract::extract_text(pdf).is_ok());
    u8::from(whole.is_none_or(|pages| std::fs::write(output, pages.join("\n\n")).is_err()))
}

fn tidy(extracted: &str) -> String {
    const AS_TYPED: [(char, &str); 8] = [
        ('ﬀ', "ff"),
        ('ﬁ', "fi"),
        ('ﬂ', "fl"),
        ('ﬃ', "ffi"),
        ('ﬄ', "ffl"),
        ('\u{f0b7}', "•"),
        ('\u{f0a7}', "▪"),
        ('\u{c}', "\n"),
    ];
    let plain = text::printable(
        &AS_TYPED
            .iter()
            .fold(extracted.to_owned(), |text, (sign, typed)| text.replace(*sign, typed)),
    );
    let lines: Vec<_> = plain.lines().map(str::trim_end).collect();
    text::pattern!(r"\n{3,}").replace_all(lines.join("\n").trim(), "\n\n").into_owned() + "\n"
}
