//! The config file: reading it under the flags, and saving the present set-up as one.

use std::io::Write;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use etcetera::BaseStrategy;
use kinformer::inspect::{ControllerModel, HandlerModel};
use serde::Deserialize;

use super::flags::Flags;
use super::values::{ForType, Period, Spec};
use super::watch_settings::WatchSettings;
use crate::term::theme;
use crate::term::theme::Theme;
use crate::yaml::{self, Checked};

type List<T> = Option<Vec<Checked<T>>>;

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct File {
    #[serde(rename = "version")]
    _version: Option<Checked<u32>>,
    watch: Option<WatchSettings>,
    types: List<String>,
    indexes: List<ForType<Spec>>,
    resync: List<ForType<Period>>,
    handlers: List<HandlerModel>,
    controllers: List<ControllerModel>,
    theme: Option<String>,
    ascii: Option<bool>,
}

/// Version 2 has added `watch`.
pub const VERSION: u32 = 2;

impl yaml::Format for File {
    const NEWEST_VERSION: u32 = VERSION;
}

/// What a config file adds to the flags.
#[derive(Clone, Default)]
pub struct Config {
    path: PathBuf,
    text: String,
    watch: WatchSettings,
    pub types: Vec<String>,
    pub indexes: Vec<ForType<Spec>>,
    pub resync: Vec<ForType<Period>>,
    pub handlers: Vec<HandlerModel>,
    pub controllers: Vec<ControllerModel>,
    theme: Option<String>,
    pub ascii: bool,
}

/// A config can name a command, so none is ever looked for relative to the working directory.
pub fn usual_path() -> Option<PathBuf> {
    let folder = etcetera::choose_base_strategy().ok()?.config_dir();
    folder.is_absolute().then(|| folder.join("kinformer/config.yaml"))
}

fn plain<T>(list: List<T>) -> Vec<T> {
    list.into_iter().flatten().map(|Checked(value)| value).collect()
}

impl Config {
    pub fn load(flags: &Flags) -> Result<Self> {
        let Some(path) = flags.config.clone().or_else(|| usual_path().filter(|path| path.exists())) else {
            return Ok(Self::default());
        };
        let text = kinformer::read_text_file(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let file: File = yaml::parse(&text, &path.display().to_string())?;
        let config = Self { path, text, theme: file.theme, ascii: file.ascii.unwrap_or(false), ..Self::default() };
        // The usual file is about the user's cluster. The demo and a replay take only their look from it.
        if flags.config.is_none() && (flags.demo || flags.replay.is_some()) {
            return Ok(config);
        }
        let types = plain(file.types);
        let indexes = plain(file.indexes);
        let resync = plain(file.resync);
        Ok(Self {
            watch: file.watch.unwrap_or_default(),
            types,
            indexes,
            resync,
            handlers: plain(file.handlers),
            controllers: plain(file.controllers),
            ..config
        })
    }

    /// The flags, with the file's `watch` settings where they are silent.
    pub fn beneath(&self, flags: &Flags, names_types: bool) -> Flags {
        self.watch.beneath(flags, names_types)
    }

    /// `FILE:LINE` of a word, for a fault that shows only after the file was read.
    pub fn locate(&self, word: &str) -> String {
        let has_it = |line: &str| {
            line.split('#')
                .next()
                .is_some_and(|line| line.split([' ', ',', '[', ']', '=', '"', '\'']).any(|part| part == word))
        };
        let line = self.text.lines().position(has_it).map(|at| format!(":{}", at + 1)).unwrap_or_default();
        format!("{}{line}", self.path.display())
    }

    /// The flag wins over NO_COLOR, and that over the file.
    pub fn theme(&self, flags: &Flags) -> Result<Theme> {
        let no_colour = std::env::var_os("NO_COLOR").is_some_and(|value| !value.is_empty());
        match (&flags.theme, &self.theme) {
            (Some(name), _) => Theme::load(Some(name)),
            (None, _) if no_colour => Theme::load(Some("monochrome")),
            (None, None) => Theme::load(None),
            (None, Some(name)) => {
                let beside = self.path.with_file_name(expand(name));
                let is_file = theme::BUILT_IN.iter().all(|(known, _)| known != name)
                    && (name.contains(['/', '.']) || beside.exists());
                Theme::load(if is_file { beside.to_str() } else { Some(name) }).with_context(|| self.locate(name))
            }
        }
    }
}

/// No shell has seen a path that was typed at the prompt or written in a file.
pub fn expand(path: &str) -> PathBuf {
    path.strip_prefix("~/").zip(std::env::home_dir()).map_or_else(|| path.into(), |(rest, home)| home.join(rest))
}

/// Writes the whole file or nothing. False means that it exists, and is not to be replaced.
pub fn save(path: &Path, content: impl AsRef<[u8]>, replace: bool) -> Result<bool> {
    let write = || {
        // A link, as dotfile managers make, stays a link.
        let path = path.canonicalize().or_else(|_| std::path::absolute(path))?;
        let folder = path.parent().unwrap_or(&path);
        if Some(&path) == usual_path().as_ref() {
            std::fs::create_dir_all(folder)?;
        }
        if path.exists() && !path.is_file() {
            return Err(std::io::Error::other("it is no regular file"));
        }
        if kinformer::record::is_recording(&path) {
            return Err(std::io::Error::other("it is a recording, which is never replaced"));
        }
        let mut file = tempfile::NamedTempFile::new_in(folder).map_err(|error| match folder.metadata() {
            Ok(_) => std::io::Error::from(error.kind()),
            Err(missing) => missing,
        })?;
        file.write_all(content.as_ref())?;
        file.as_file().sync_all()?;
        match if replace { file.persist(&path) } else { file.persist_noclobber(&path) } {
            Err(failed) if failed.error.kind() == std::io::ErrorKind::AlreadyExists => Ok(false),
            done => done.map(|_| true).map_err(|failed| failed.error),
        }
    };
    write().with_context(|| format!("cannot write {}", path.display()))
}
