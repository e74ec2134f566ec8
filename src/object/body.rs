//! An object's JSON, kept as its difference from an earlier object that resembles it: its dictionary.
//!
//! A dictionary is a body too, and is freed with the last body that needs it.

use std::cell::RefCell;
use std::sync::{Arc, Weak};

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

use super::patch;

/// Longer matches than the level's own are both faster and smaller here, where most of a text is in the dictionary.
const SETTINGS: [CParameter; 3] = [CParameter::CompressionLevel(1), CParameter::HashLog(14), CParameter::MinMatch(7)];
/// Loading a dictionary costs time on every read and write, so larger objects do not become one.
pub(super) const LARGEST_DICTIONARY: usize = 128 * 1024;
/// A patch is kept if the JSON is this many times larger. Past that, what zstd saves is worth its time.
const JSON_PER_PATCH: usize = 8;

pub(super) struct Body {
    bytes: Box<[u8]>,
    json_len: u32,
    /// Before a Secret's values were hidden.
    true_len: u32,
    form: Form,
}

/// What a body's bytes are.
enum Form {
    Plain,
    Patch { dictionary: Arc<Body> },
    Zstd { dictionary: Arc<Body> },
}

thread_local! {
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    /// The dictionary that was used last, expanded: lists and scans meet siblings one after another.
    static EXPANDED: RefCell<(Weak<Body>, Vec<u8>)> = RefCell::default();
    static WORKSPACE: RefCell<Workspace> = RefCell::new(Workspace::new());
}

/// What compressing needs for a moment. There is one for each thread, and not for each type, because it is large.
struct Workspace {
    context: CCtx<'static>,
    buffer: Vec<u8>,
}

impl Workspace {
    fn new() -> Self {
        let mut context = CCtx::create();
        for setting in SETTINGS {
            context.set_parameter(setting).expect("the settings are within zstd's bounds");
        }
        Self { context, buffer: Vec::new() }
    }

    fn patch(&mut self, json: &[u8], dictionary: &[u8]) -> Option<Box<[u8]>> {
        self.buffer.clear();
        patch::make(json, dictionary, json.len() / JSON_PER_PATCH, &mut self.buffer)?;
        Some(self.take())
    }

    fn compress(&mut self, json: &[u8], dictionary: &[u8]) -> Box<[u8]> {
        self.buffer.clear();
        self.buffer.reserve(zstd_safe::compress_bound(json.len()));
        self.context.compress_with_prefix(&mut self.buffer, json, dictionary).expect("the buffer fits the worst case");
        self.take()
    }

    fn take(&mut self) -> Box<[u8]> {
        let bytes = self.buffer.as_slice().into();
        self.buffer.clear();
        self.buffer.shrink_to(2 * LARGEST_DICTIONARY);
        bytes
    }
}

impl Body {
    pub fn plain(json: &[u8], true_len: u32) -> Arc<Self> {
        Arc::new(Self { bytes: json.into(), json_len: json.len() as u32, true_len, form: Form::Plain })
    }

    /// The dictionary must start with text, as JSON does: zstd would take its own magic number for a trained one.
    pub fn against(dictionary: &Arc<Self>, json: &[u8], true_len: u32) -> Arc<Self> {
        let (bytes, form) = dictionary.with_text(|text| {
            let dictionary = dictionary.clone();
            WORKSPACE.with_borrow_mut(|workspace| match workspace.patch(json, text) {
                Some(patch) => (patch, Form::Patch { dictionary }),
                None => (workspace.compress(json, text), Form::Zstd { dictionary }),
            })
        });
        Arc::new(Self { bytes, json_len: json.len() as u32, true_len, form })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.json_len());
        match &self.form {
            Form::Plain => json.extend_from_slice(&self.bytes),
            Form::Patch { dictionary } => dictionary.with_text(|text| patch::apply(&self.bytes, text, &mut json)),
            Form::Zstd { dictionary } => dictionary.with_text(|text| {
                DECOMPRESSOR
                    .with_borrow_mut(|context| context.decompress_using_dict(&mut json, &self.bytes, text))
                    .expect("a body decompresses with the dictionary that it was compressed with");
            }),
        }
        json
    }

    fn with_text<T>(self: &Arc<Self>, read: impl FnOnce(&[u8]) -> T) -> T {
        if self.is_plain() {
            return read(&self.bytes);
        }
        // It is taken out, since expanding a dictionary can come here again.
        let (mut owner, mut expanded) = EXPANDED.take();
        if owner.as_ptr() != Arc::as_ptr(self) {
            expanded = self.bytes();
            owner = Arc::downgrade(self);
        }
        let result = read(&expanded);
        EXPANDED.set((owner, expanded));
        result
    }

    pub fn is_plain(&self) -> bool {
        matches!(self.form, Form::Plain)
    }

    pub fn json_len(&self) -> usize {
        self.json_len as usize
    }

    pub fn true_len(&self) -> usize {
        self.true_len as usize
    }

    pub fn held_bytes(&self) -> usize {
        size_of::<Self>() + self.bytes.len()
    }
}
