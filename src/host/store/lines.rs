//! A file of JSON lines that only grows, under a first line that names its format's version.
//!
//! A line counts once its newline is written, so a kill or a full disk loses at most that line.

use std::fs::File;
use std::io::{BufRead, BufReader, ErrorKind, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::host::files::{self, Context, FileError};
use crate::model::problem::Problem;
use crate::model::text;
use crate::model::units::ContentId;

#[derive(Serialize, Deserialize)]
pub struct Format<'a> {
    pub format: &'a str,
    pub version: u32,
}

impl Format<'_> {
    /// Replaces the file, in one step, with one that holds these entries.
    pub fn write<T: Serialize>(&self, path: &Path, entries: &[T]) -> Result<Cursor, FileError> {
        let bytes: Vec<_> = line(self).into_iter().chain(entries.iter().flat_map(line)).collect();
        files::write_durably(path, &bytes)?;
        let (offset, lines) = (bytes.len() as u64, entries.len() + 1);
        Ok(Cursor { path: path.to_owned(), offset, lines, version: self.version })
    }
}

fn line(entry: &impl Serialize) -> Vec<u8> {
    let mut bytes = serde_json::to_vec(entry).expect("stored types have only string keys");
    bytes.push(b'\n');
    bytes
}

/// The end of the last whole line that was read or written.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Cursor {
    #[serde(skip)]
    pub path: PathBuf,
    offset: u64,
    lines: usize,
    version: u32,
}

impl Cursor {
    pub fn at_start(path: &Path) -> Self {
        Self { path: path.to_owned(), offset: 0, lines: 0, version: 0 }
    }

    pub fn is_at_start(&self) -> bool {
        self.offset == 0
    }

    /// Hashes the bytes just before the cursor, to detect a file that was cut or rewritten.
    pub fn tail(&self) -> Option<ContentId> {
        let mut file = File::open(&self.path).ok()?;
        let mut bytes = vec![0; self.offset.min(4096) as usize];
        file.seek(SeekFrom::Start(self.offset - bytes.len() as u64)).ok()?;
        file.read_exact(&mut bytes).ok().map(|()| ContentId::of(&bytes))
    }

    /// Calls `each` with every entry that was added since the last read.
    pub fn read<T: DeserializeOwned>(
        &mut self,
        known: &Format,
        mut each: impl FnMut(T),
    ) -> Result<(), Problem> {
        let mut file = match File::open(&self.path) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(()),
            opened => BufReader::with_capacity(64 << 10, opened.to("read", &self.path)?),
        };
        file.seek(SeekFrom::Start(self.offset)).to("read", &self.path)?;
        let mut bytes = Vec::new();
        while file.read_until(b'\n', &mut bytes).to("read", &self.path)? > 0
            && bytes.ends_with(b"\n")
        {
            if self.lines == 0 {
                let header = serde_json::from_slice::<Format>(&bytes);
                let found = header.map_err(|error| self.damaged(&error))?.version;
                if found > known.version {
                    let (path, known) = (self.path.display(), known.version);
                    return Err(Problem::setup(
                        format!(
                            "{path} was written by a newer Ralph (format {found}; this one reads {known})"
                        ),
                        "Update Ralph; the file is untouched",
                    ));
                }
                self.version = found;
            } else {
                match serde_json::from_slice(&bytes) {
                    Ok(entry) => each(entry),
                    // A power cut can leave the last line with its end but not its middle.
                    Err(error)
                        if !error.is_data() && file.fill_buf().is_ok_and(<[u8]>::is_empty) =>
                    {
                        break;
                    }
                    Err(error) => return Err(self.damaged(&error)),
                }
            }
            self.offset += bytes.len() as u64;
            self.lines += 1;
            bytes.clear();
        }
        Ok(())
    }

    fn damaged(&self, error: &serde_json::Error) -> Problem {
        let (path, line) = (self.path.display(), self.lines + 1);
        let reason =
            text::one_line(error.to_string().split(" at line").next().unwrap_or_default(), 80);
        let cause = format!("{path}, line {line}: this record is damaged ({reason})");
        Problem::setup(cause, "Delete the line, or move the file away to go on without it")
    }

    /// Marks an older file as of this version, which only added kinds of entry. An older Ralph
    /// then asks to be updated, where it would have called those entries damaged.
    pub fn upgrade(&mut self, known: &Format) -> Result<(), FileError> {
        if self.version >= known.version {
            return Ok(());
        }
        let bytes = std::fs::read(&self.path).to("read", &self.path)?;
        let header = line(known);
        let old_header_len = memchr::memchr(b'\n', &bytes).map_or(0, |end| end + 1);
        files::write_durably(&self.path, &[&header, &bytes[old_header_len..]].concat())?;
        self.offset = self.offset - old_header_len as u64 + header.len() as u64;
        self.version = known.version;
        Ok(())
    }

    /// Appends an entry, over any torn line after the cursor. The caller holds the file's lock.
    pub fn append(&mut self, entry: &impl Serialize, durably: bool) -> Result<(), FileError> {
        let bytes = line(entry);
        let write = || {
            let mut file = File::options().write(true).open(&self.path)?;
            if file.metadata()?.len() != self.offset {
                file.set_len(self.offset)?;
            }
            file.seek(SeekFrom::Start(self.offset))?;
            file.write_all(&bytes)?;
            if durably { file.sync_data() } else { Ok(()) }
        };
        write().to("write", &self.path)?;
        self.offset += bytes.len() as u64;
        self.lines += 1;
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const FORMAT: Format = Format { format: "test", version: 1 };

    fn read(path: &Path) -> Result<(Vec<String>, Cursor), Problem> {
        let (mut all, mut cursor) = (Vec::new(), Cursor::at_start(path));
        cursor.read(&FORMAT, |entry| all.push(entry))?;
        Ok((all, cursor))
    }

    #[test]
    fn a_last_line_torn_at_any_byte_is_dropped_and_written_over() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lines");
        let whole = FORMAT.write(&path, &["first"]).unwrap().offset as usize;
        FORMAT.write(&path, &["first", "a longer 第二"]).unwrap();
        let bytes = std::fs::read(&path).unwrap();
        let zeroed = [&bytes[..whole], b"\0\0\0\0\"\n"].concat();
        for torn in (whole..bytes.len()).map(|end| &bytes[..end]).chain([&zeroed[..]]) {
            std::fs::write(&path, torn).unwrap();
            read(&path).unwrap().1.append(&"next", false).unwrap();
            assert_eq!(read(&path).unwrap().0, ["first", "next"]);
        }
    }

    #[test]
    fn damage_in_the_middle_and_newer_formats_are_refused() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("lines");
        FORMAT.write(&path, &["first"]).unwrap();
        files::append(&path, b"?\n\"third\"\n").unwrap();
        assert!(read(&path).unwrap_err().cause.contains("line 3: this record is damaged"));
        Format { version: 2, ..FORMAT }.write(&path, &["first"]).unwrap();
        assert!(read(&path).unwrap_err().cause.contains("a newer Ralph (format 2;"));
    }
}
