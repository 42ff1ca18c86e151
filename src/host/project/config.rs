//! Finds the settings files, and stacks them with the environment and the flags.

use std::path::PathBuf;

use super::Project;
use crate::host::files;
use crate::model::problem::Problem;
use crate::model::settings::{self, Held, Layer, Resolved};
use crate::model::text;

pub const CONFIG: &str = ".ralph_config.json";
pub const YAML: &str = "ralph.yml";
const PROJECT_FILES: [&str; 4] = [".ralph/.ralphrc", ".ralphrc", YAML, CONFIG];
const SETTINGS_MB: u64 = 1;

/// `~/.ralph`, which holds the user's own settings and templates.
pub fn user_folder() -> Option<PathBuf> {
    std::env::home_dir().map(|home| home.join(".ralph"))
}

/// What the command line says.
#[derive(Debug, Clone, Default)]
pub struct Overrides {
    pub flags: Layer,
    /// Settings files, and perhaps a file of hats. Later files override earlier ones.
    pub files: Vec<String>,
    /// The last of the files was given for its hats.
    pub ends_with_hats: bool,
    /// Use nothing of the user's: no variables, and no file from their home folder.
    pub isolated: bool,
}

/// A file by name, with its contents if it exists.
pub type Saved = (String, Option<Vec<u8>>);

#[derive(Debug, Clone)]
pub struct Config {
    /// Later files override earlier ones. Those given on the command line come last.
    pub files: Vec<Saved>,
    pub overrides: Overrides,
    environment: Layer,
}

impl Config {
    pub fn load(project: &Project, overrides: &Overrides) -> Result<Self, Problem> {
        let mut names = Vec::new();
        if !overrides.isolated
            && let Some(folder) = user_folder()
        {
            names.push(folder.join("config.json").to_string_lossy().into_owned());
        }
        names.extend(PROJECT_FILES.map(|name| project.find(name).unwrap_or(name.to_owned())));
        let found = names.into_iter().map(|name| (name, false));
        let given = overrides.files.iter().map(|name| (name.clone(), true));
        let mut files = Vec::new();
        for (name, is_given) in found.chain(given) {
            let contents = files::read_up_to(&project.root.join(&name), SETTINGS_MB)?;
            if contents.is_none() && is_given {
                let cause = format!("{name}: there is no such settings file");
                return Err(Problem::setup(cause, "Check the name"));
            }
            files.push((name, contents));
        }
        let variables = if overrides.isolated { Vec::new() } else { std::env::vars_os().collect() };
        let variables = variables.into_iter().filter_map(|(name, value)| {
            Some((name.into_string().ok()?, value.into_string().ok()?))
        });
        let environment = settings::from_environment(variables)?;
        Ok(Self { files, overrides: overrides.clone(), environment })
    }

    /// The same sources, with the files as they were at another time.
    pub fn with_files(&self, contents: impl Fn(&Saved) -> Option<Vec<u8>>) -> Self {
        let files = self.files.iter().map(|file| (file.0.clone(), contents(file))).collect();
        Self { files, ..self.clone() }
    }

    pub fn resolve(&self, held: &[Held]) -> Result<Resolved, Problem> {
        let mut layers = self.file_layers().collect::<Result<Vec<_>, _>>()?;
        let held = Held::layer(held, &Resolved::of(&layers));
        // A collection of hats may be a stranger's, so its limits yield to the user's own.
        if self.overrides.ends_with_hats
            && let Some(hats) = layers.pop()
        {
            layers.push(hats.only(&settings::HAT_KEYS));
            layers.insert(0, hats);
        }
        let (found, given) = layers.split_at(layers.len() - self.overrides.files.len());
        // The held settings stand in for the files, and so yield to a variable or a flag.
        let held = held.without(&self.environment);
        let layers = found.iter().chain([&self.environment]).chain(given);
        Ok(Resolved::of(layers.chain([&held, &self.overrides.flags])))
    }

    /// Resolves the settings from the files alone. A file that cannot be parsed is skipped.
    pub fn in_files(&self) -> Resolved {
        Resolved::of(&self.file_layers().flatten().collect::<Vec<_>>())
    }

    /// What to write as the project's first settings file, if it has none.
    pub fn initial_file(&self) -> Option<String> {
        let mut project_files = self.files.iter().skip(usize::from(!self.overrides.isolated));
        let has_own = project_files.any(|(_, contents)| contents.is_some());
        (!has_own).then(|| settings::initial_file(&self.in_files()))
    }

    fn file_layers(&self) -> impl Iterator<Item = Result<Layer, Problem>> {
        self.files.iter().map(|(name, contents)| {
            let source = text::decode_file(name, contents.as_deref().unwrap_or_default())?;
            let lower = name.to_lowercase();
            Ok(if lower.ends_with("ralphrc") {
                settings::parse_ralphrc(name, &source, &|variable| std::env::var(variable).ok())
            } else if lower.ends_with(".yml") || lower.ends_with(".yaml") {
                settings::parse_yaml(name, &source)
            } else {
                settings::parse_json(name, &source)
            }?)
        })
    }
}
