//! The queue of modules, each with a file of tasks, read as one plan.

use std::collections::HashSet;

use jsonc_parser::ast::Value;
use jsonc_parser::common::Ranged;

use super::flags::Flags;
use super::json::{Fields, Source, scalar_or};
use super::{Module, PlanError, PlanMetadata, error_at, read};
use crate::model::plan::Task;
use crate::model::text;

/// The end of a queue's file name.
pub const QUEUE: &str = "modules-queue.json";

struct Entry {
    module: Module,
    /// A module needs all those of a lower rank.
    rank: Option<i64>,
    is_foundation: bool,
}

/// Returns the paths of the modules' files, relative to the same folder as `name`.
pub fn files_in_queue(name: &str, bytes: &[u8]) -> Result<Vec<String>, PlanError> {
    let (entries, _) = queue(&Source::new(name, &text::decode_exactly(bytes)))?;
    Ok(entries.into_iter().map(|entry| entry.module.file).collect())
}

fn queue(source: &Source) -> Result<(Vec<Entry>, PlanMetadata), PlanError> {
    let root = source.parse()?;
    let top = root.as_object().map(Fields::of);
    let listed = || top.as_ref()?.all(&["modules", "queue"]).find_map(Value::as_array);
    let no_list = "there is no list of modules. Write {\"modules\": [{\"name\": ...}]}";
    let list = root.as_array().or_else(listed).ok_or_else(|| error_at(source.name, 1, no_list))?;
    let folder = source.name.rsplit_once('/').map(|(folder, _)| folder);
    let (mut entries, mut seen) = (Vec::new(), HashSet::new());
    for item in &list.elements {
        let refuse = |problem: String| error_at(source.name, source.line_at(item.start()), problem);
        let name = scalar_or(item, &["name", "id", "code", "module"])
            .ok_or_else(|| refuse("this module has no name. Give it one".to_owned()))?;
        let name = text::one_line(&name, 80);
        let object = item.as_object();
        let fields = object.map(Fields::of);
        let field = |keys: &[&str]| fields.as_ref()?.text(keys);
        let file = field(&["prd", "prdfile", "file"]).unwrap_or(format!("prd-{name}.json"));
        let file = match folder.filter(|folder| !file.starts_with(&format!("{folder}/"))) {
            Some(folder) => format!("{folder}/{}", file.trim_start_matches("./")),
            None => file,
        };
        if let Some(duplicate) = [&name, &file].into_iter().find(|&word| !seen.insert(word.clone()))
        {
            return Err(refuse(format!(
                "{duplicate} is in the queue twice. Delete one of the two"
            )));
        }
        entries.push(Entry {
            rank: field(&["layer"]).and_then(|layer| layer.parse().ok()),
            is_foundation: name.eq_ignore_ascii_case("foundation")
                || fields.as_ref().is_some_and(|fields| fields.is_set(&["foundation"])),
            module: Module {
                name,
                file,
                needs: fields.as_ref().map(read::dependencies).unwrap_or_default(),
                layer: 0,
                flags: object.map(|object| Flags::of(object, source.text)).unwrap_or_default(),
            },
        });
    }
    Ok((entries, top.as_ref().map(read::metadata).unwrap_or_default()))
}

/// `sources` are the queue, then its files in its order. Ids become `module/id`.
pub fn read(sources: &[Source]) -> Result<(Vec<Task>, PlanMetadata), PlanError> {
    let (entries, mut metadata) = queue(&sources[0])?;
    let mut tasks = Vec::new();
    let is_module = |name: &str| entries.iter().any(|entry| entry.module.name == name);
    for (entry, source) in entries.iter().zip(&sources[1..]) {
        let (file, mut module) = (read::read(source, None)?, entry.module.clone());
        let comes_first = |other: &&Entry| {
            (other.is_foundation && !entry.is_foundation)
                || other.rank.zip(entry.rank).is_some_and(|(theirs, ours)| theirs < ours)
        };
        module.needs.extend(entries.iter().filter(comes_first).map(|e| e.module.name.clone()));
        // A file's "dependencies" may be libraries, so only the names of modules count.
        module.needs.extend(file.needs.into_iter().filter(|name| is_module(name)));
        for mut task in file.tasks {
            task.id = format!("{}/{}", module.name, task.id);
            if let Some(story) = &mut task.story {
                story.module = Some(module.name.clone());
                for id in &mut story.dependencies {
                    if !id.split_once('/').is_some_and(|(name, _)| is_module(name)) {
                        *id = format!("{}/{id}", module.name);
                    }
                }
            }
            tasks.push(task);
        }
        metadata.branch = metadata.branch.or(file.metadata.branch);
        metadata.gates.extend(file.metadata.gates);
        metadata.possible_gates.extend(file.metadata.possible_gates);
        metadata.modules.push(module);
    }
    Ok((tasks, metadata))
}
