//! A document's whole text, whatever its format. The contents decide the format, not the name.

use std::path::Path;

use super::{docx, json, pdf};
use crate::host::files;
use crate::model::problem::Problem;
use crate::model::text;

const FILE_MB: u64 = 100;
pub const TEXT_MB: usize = 4;

pub struct Source {
    pub text: String,
    /// For JSON: the same, as headings and lists.
    pub outline: Option<String>,
}

pub fn read(path: &Path) -> Result<Source, Problem> {
    let refuse = |problem: &str| Problem::refused(format!("{}: {problem}", path.display()));
    let bytes = files::read_up_to(path, FILE_MB)?
        .ok_or_else(|| refuse("there is no such file. Check the name"))?;
    let ending = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let text = match &bytes[..] {
        [b'P', b'K', 3, 4, ..] => docx::text(&bytes),
        _ if bytes.starts_with(b"%PDF-")
            || (ending == "pdf" && memchr::memmem::find(&bytes, b"%PDF-").is_some()) =>
        {
            pdf::text(path)
        }
        [0xd0, 0xcf, 0x11, 0xe0, ..] => Err("this is an old .doc file, or has a password. Save \
                                             it as .docx, with none"
            .to_owned()),
        _ if bytes.starts_with(b"{\\rtf") => {
            Err("this is RTF. Save it as .docx or plain text".to_owned())
        }
        [_, ..] if ending == "pdf" || ending == "docx" => {
            Err(format!("this is not a .{ending} file, or is damaged. Export it again"))
        }
        _ => Ok(text::decode(&bytes)),
    };
    let text = text.map_err(|problem| refuse(&problem))?;
    if text.contains('\0') {
        return Err(refuse("this is not text. Ralph reads Markdown, text, JSON, .docx and .pdf"));
    }
    if text.trim().is_empty() {
        return Err(refuse("the document is empty"));
    }
    if text.len() > TEXT_MB << 20 {
        return Err(refuse(&format!("its text is larger than {TEXT_MB} MB. Split it")));
    }
    let outline = match (ending == "json" || text.trim_start().starts_with(['{', '[']))
        .then(|| json::outline(&text))
    {
        Some(Err(problem)) if ending == "json" => return Err(refuse(&problem)),
        outline => outline.and_then(Result::ok),
    };
    Ok(Source { text, outline })
}

pub fn described(words: &str) -> Result<Source, Problem> {
    match words.trim() {
        "" => Err(Problem::refused("the description is empty. Say what to build".to_owned())),
        _ => Ok(Source { text: text::decode(words.trim_end().as_bytes()), outline: None }),
    }
}
