//! Finding, reading and merging kubeconfig files by kubectl's rules. No message quotes a value from them.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use base64::Engine;
use serde_json::Value;

use super::ConnectError;
use crate::support::syntax::did_you_mean;
use crate::support::text_file::read_text_file;

/// The merged files. For each name, and for the current context, the first file that has it wins.
#[derive(Default)]
pub(super) struct Kubeconfig {
    pub files: Vec<PathBuf>,
    pub current: Option<String>,
    pub contexts: BTreeMap<String, Entry>,
    pub clusters: BTreeMap<String, Entry>,
    pub users: BTreeMap<String, Entry>,
}

/// A context, a cluster or a user, or a part of one.
#[derive(Clone, Default)]
pub(super) struct Entry {
    pub value: Value,
    file: PathBuf,
    title: String,
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        _ => None,
    }
}

impl Kubeconfig {
    /// Reads `explicit`, or else the files in `KUBECONFIG`, or else `~/.kube/config`.
    pub fn load(explicit: Option<&Path>) -> Result<Self, ConnectError> {
        let listed: Vec<PathBuf> = match explicit {
            Some(path) => vec![path.to_owned()],
            None => std::env::split_paths(&std::env::var_os("KUBECONFIG").unwrap_or_default()).collect(),
        };
        let listed: Vec<PathBuf> = listed.into_iter().filter(|path| !path.as_os_str().is_empty()).collect();
        let home = std::env::home_dir().map(|home| home.join(".kube/config")).filter(|_| listed.is_empty());
        let mut merged = Self::default();
        for path in listed.iter().chain(&home) {
            match read_text_file(path) {
                Ok(text) => merged.add(path, &text)?,
                Err(error) if error.kind() == std::io::ErrorKind::NotFound && explicit.is_none() => {}
                Err(error) => return Err(invalid(path, error)),
            }
        }
        if merged.files.is_empty() && !listed.is_empty() {
            return Err(ConnectError::NoConfig(format!("there is no kubeconfig in {}", names(&listed))));
        }
        Ok(merged)
    }

    fn add(&mut self, path: &Path, text: &str) -> Result<(), ConnectError> {
        let document = parse(text).map_err(|problem| invalid(path, problem))?;
        match &document {
            Value::Null => return Ok(()),
            Value::Object(_) => self.files.push(path.to_owned()),
            _ => return Err(invalid(path, "it is not a kubeconfig")),
        }
        self.current = self.current.take().or(scalar(&document["current-context"]).filter(|name| !name.is_empty()));
        let file = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        for (kind, merged) in
            [("context", &mut self.contexts), ("cluster", &mut self.clusters), ("user", &mut self.users)]
        {
            let list = &document[format!("{kind}s")];
            if !list.is_null() && !list.is_array() {
                return Err(invalid(path, format!("{kind}s must be a list")));
            }
            for named in list.as_array().into_iter().flatten() {
                let name = scalar(&named["name"]).unwrap_or_default();
                let title = format!("{kind} \"{name}\"");
                merged.entry(name).or_insert_with(|| Entry { value: named[kind].clone(), file: file.clone(), title });
            }
        }
        Ok(())
    }

    /// The context that was asked for, or else the current one.
    pub fn context(&self, asked: Option<&str>) -> Result<(String, &Entry), ConnectError> {
        let name = asked.or(self.current.as_deref());
        if let Some((name, entry)) = name.and_then(|name| self.contexts.get_key_value(name)) {
            return Ok((name.clone(), entry));
        }
        let known = || self.contexts.keys().map(String::as_str);
        let problem = name.map_or_else(|| "no current-context".to_owned(), |name| format!("no context \"{name}\""));
        let hint = name.map(|name| did_you_mean(name, known())).unwrap_or_default();
        let all = if self.contexts.is_empty() { "none".to_owned() } else { known().collect::<Vec<_>>().join(", ") };
        Err(ConnectError::Config(format!("{} has {problem} (its contexts: {all}){hint}", names(&self.files))))
    }
}

fn names(paths: &[PathBuf]) -> String {
    paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(", ")
}

fn invalid(path: &Path, problem: impl std::fmt::Display) -> ConnectError {
    ConnectError::Config(format!("cannot read the kubeconfig {}: {problem}", path.display()))
}

/// The first document. Like kubectl, it takes JSON with tabs, and the last of two equal keys.
fn parse(text: &str) -> Result<Value, String> {
    if let Ok(json) = serde_json::from_str(text) {
        return Ok(json);
    }
    documents(text).next().unwrap_or(Ok(Value::Null))
}

/// The documents of a YAML text, up to the first that is not valid.
pub(super) fn documents(text: &str) -> impl Iterator<Item = Result<Value, String>> {
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::LastWins,
        strict_booleans: true,
        with_snippet: false,
        budget: None,
    };
    let mut bytes = text.as_bytes();
    let mut all = Vec::new();
    for document in serde_saphyr::read_with_options::<_, Value>(&mut bytes, options) {
        all.push(document.map_err(|error| match error.location() {
            Some(at) => format!("it is not valid YAML at line {}, column {}", at.line(), at.column()),
            None => "it is not valid YAML".to_owned(),
        }));
        if all.last().is_some_and(Result::is_err) {
            break;
        }
    }
    all.into_iter()
}

impl Entry {
    pub fn fault(&self, problem: impl std::fmt::Display) -> ConnectError {
        ConnectError::Config(format!("{} in {}: {problem}", self.title, self.file.display()))
    }

    /// For a user: read again from its file, if it is still there.
    pub fn as_it_is_now(&self) -> Self {
        let users = Kubeconfig::load(Some(&self.file)).map(|kubeconfig| kubeconfig.users).unwrap_or_default();
        users.into_values().find(|user| user.title == self.title).unwrap_or_else(|| self.clone())
    }

    pub fn part(&self, name: &str) -> Option<Self> {
        self.value[name].is_object().then(|| Self { value: self.value[name].clone(), ..self.clone() })
    }

    /// A field that is set and not empty.
    pub fn text(&self, name: &str) -> Option<String> {
        scalar(&self.value[name]).filter(|text| !text.is_empty())
    }

    pub fn flag(&self, name: &str) -> bool {
        self.text(name).is_some_and(|text| ["true", "yes", "on", "y"].contains(&text.to_lowercase().as_str()))
    }

    pub fn texts(&self, name: &str) -> Vec<String> {
        self.value[name].as_array().into_iter().flatten().filter_map(scalar).collect()
    }

    pub fn parts(&self, name: &str) -> impl Iterator<Item = Self> {
        self.value[name].as_array().into_iter().flatten().map(|value| Self { value: value.clone(), ..self.clone() })
    }

    /// A path, which counts from the folder of the file that names it.
    pub fn path(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(|path| self.file.parent().unwrap_or(Path::new("")).join(path))
    }

    /// The file that [`data`](Self::data) reads, if it reads one.
    pub fn file_of(&self, name: &str) -> Option<PathBuf> {
        self.path(name).filter(|_| self.text(&format!("{name}-data")).is_none())
    }

    /// The content of `NAME-data`, or else of the file that `NAME` points to.
    pub fn data(&self, name: &str) -> Result<Option<Vec<u8>>, ConnectError> {
        if let Some(encoded) = self.text(&format!("{name}-data")) {
            let decoded = decode_base64(&encoded).ok_or_else(|| self.fault(format!("{name}-data is not base64")))?;
            return Ok(Some(decoded));
        }
        let read = |path: PathBuf| {
            read_text_file(&path).map_err(|error| self.fault(format!("cannot read {name} {}: {error}", path.display())))
        };
        Ok(self.path(name).map(read).transpose()?.map(String::into_bytes))
    }
}

/// Either alphabet, with or without padding and line breaks.
pub(super) fn decode_base64(text: &str) -> Option<Vec<u8>> {
    use base64::engine::{GeneralPurpose, general_purpose::NO_PAD};
    let plain = text.replace(|c: char| c.is_whitespace() || c == '=', "").replace('-', "+").replace('_', "/");
    GeneralPurpose::new(&base64::alphabet::STANDARD, NO_PAD.with_decode_allow_trailing_bits(true)).decode(plain).ok()
}
