//! A document's whole text, whatever its format. The contents decide the format, not the name.

use std::path::Path;

use super::{MAX_TEXT_MB, docx, json, pdf};
use crate::host::files;
use crate::model::problem::Problem;
use crate::model::text;

const MAX_FILE_MB: u64 = 100;

pub struct Source {
    pub text: String,
    /// For a JSON document: its contents as Markdown headings and lists.
    pub outline: Option<String>,
}

pub fn read(path: &Path) -> Result<Source, Problem> {
    let name = path.display().to_string();
    let named =
        |problem: Problem| Problem { cause: format!("{name}: {}", problem.cause), ..problem };
    let refuse = |cause: &str, hint: &str| Err(named(Problem::setup(cause, hint)));
    let Some(bytes) = files::read_up_to(path, MAX_FILE_MB)? else {
        return refuse("there is no such file", "Check the name");
    };
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let is_pdf = bytes.starts_with(b"%PDF-")
        || (extension == "pdf" && memchr::memmem::find(&bytes, b"%PDF-").is_some());
    let text = match &bytes[..] {
        [b'P', b'K', 3, 4, ..] => docx::text(&bytes).map_err(named)?,
        _ if is_pdf => pdf::text(path).map_err(named)?,
        [0xd0, 0xcf, 0x11, 0xe0, ..] => {
            let cause = "this is an old .doc file, or has a password";
            return refuse(cause, "Save it as .docx, with none");
        }
        _ if bytes.starts_with(b"{\\rtf") => {
            return refuse("this is RTF", "Save it as .docx or plain text");
        }
        [_, ..] if extension == "pdf" || extension == "docx" => {
            let cause = format!("this is not a .{extension} file, or is damaged");
            return refuse(&cause, "Export it again");
        }
        _ => text::decode(&bytes),
    };
    let formats = "Save it as UTF-8. Ralph reads Markdown, text, JSON, .docx and .pdf";
    text::reject_nul(&name, &text).map_err(|problem| problem.with_hint(formats))?;
    if text.trim().is_empty() {
        return refuse("the document is empty", "Write the requirements into it");
    }
    if text.len() > MAX_TEXT_MB << 20 {
        return refuse(&format!("its text is larger than {MAX_TEXT_MB} MB"), "Split it");
    }
    let outline = match &*extension {
        "json" => Some(json::outline(&text).map_err(named)?),
        _ if text.trim_start().starts_with(['{', '[']) => json::outline(&text).ok(),
        _ => None,
    };
    Ok(Source { text, outline })
}

pub fn from_description(description: &str) -> Result<Source, Problem> {
    match description.trim() {
        "" => Err(Problem::setup("the description is empty", "Say what to build")),
        _ => Ok(Source { text: text::decode(description.trim_end().as_bytes()), outline: None }),
    }
}
