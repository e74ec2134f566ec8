//! An object's JSON, compressed against an earlier object that resembles it.
//!
//! Objects with one owner differ in a few hundred bytes, so the first of them is the dictionary of the others. It is
//! in turn compressed against one plain object of the type. A dictionary is freed with the last body that needs it.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::{Arc, Weak};

use zstd::zstd_safe::{self, CCtx, CParameter, DCtx};

/// Longer matches than the level's own are both faster and smaller here, where most of a text is in the dictionary.
const SETTINGS: [CParameter; 3] = [CParameter::CompressionLevel(1), CParameter::HashLog(14), CParameter::MinMatch(7)];
/// Loading a dictionary costs time on every read and write, so larger objects do not become one.
const LARGEST_DICTIONARY: usize = 128 * 1024;

pub(super) struct Body {
    /// The JSON itself where there is no dictionary.
    bytes: Box<[u8]>,
    json_len: u32,
    /// Before a Secret's values were hidden.
    true_len: u32,
    dictionary: Option<Arc<Body>>,
}

thread_local! {
    static DECOMPRESSOR: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    /// The owner's dictionary that was read last, expanded: a scan meets siblings one after another.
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

    fn compress(&mut self, json: &[u8], dictionary: &[u8]) -> Box<[u8]> {
        self.buffer.reserve(zstd_safe::compress_bound(json.len()));
        self.context.compress_with_prefix(&mut self.buffer, json, dictionary).expect("the buffer fits the worst case");
        let bytes = self.buffer.as_slice().into();
        self.buffer.clear();
        self.buffer.shrink_to(2 * LARGEST_DICTIONARY);
        bytes
    }
}

impl Body {
    fn plain(json: &[u8], true_len: u32) -> Arc<Self> {
        Arc::new(Self { bytes: json.into(), json_len: json.len() as u32, true_len, dictionary: None })
    }

    pub fn bytes(&self) -> Vec<u8> {
        let Some(dictionary) = &self.dictionary else { return self.bytes.to_vec() };
        if dictionary.dictionary.is_none() {
            return self.decompress(&dictionary.bytes);
        }
        // It is taken out, since expanding a dictionary can come here again.
        let (mut owner, mut expanded) = EXPANDED.take();
        if owner.as_ptr() != Arc::as_ptr(dictionary) {
            expanded = dictionary.bytes();
            owner = Arc::downgrade(dictionary);
        }
        let json = self.decompress(&expanded);
        EXPANDED.set((owner, expanded));
        json
    }

    fn decompress(&self, dictionary: &[u8]) -> Vec<u8> {
        let mut json = Vec::with_capacity(self.json_len());
        DECOMPRESSOR
            .with_borrow_mut(|context| context.decompress_using_dict(&mut json, &self.bytes, dictionary))
            .expect("a body decompresses with the dictionary that it was compressed with");
        json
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

/// Compresses the objects of one type.
pub(super) struct Compressor {
    root: Arc<Body>,
    by_owner: HashMap<Box<str>, Weak<Body>>,
    sweep_at: usize,
    /// The owner's dictionary that was used last, expanded: a list brings siblings one after another.
    expanded: (Weak<Body>, Vec<u8>),
}

impl Default for Compressor {
    fn default() -> Self {
        Self { root: Body::plain(b"", 0), by_owner: HashMap::new(), sweep_at: 64, expanded: (Weak::new(), Vec::new()) }
    }
}

impl Compressor {
    /// `json` must start with text, as JSON does: zstd would take its own magic number for a trained dictionary.
    pub fn compress(&mut self, json: &[u8], true_len: u32, owner: Option<&str>) -> Arc<Body> {
        let sibling = owner.and_then(|owner| self.by_owner.get(owner)?.upgrade());
        // A pod that was just created has no status yet, and is a poor dictionary for running ones.
        if let Some(sibling) = sibling.filter(|sibling| json.len() <= sibling.json_len() * 9 / 8) {
            return self.against(sibling, json, true_len);
        }
        let fit = json.len() <= LARGEST_DICTIONARY;
        let body = if fit && json.len() > 2 * self.root.json_len() {
            self.root = Body::plain(json, true_len);
            self.root.clone()
        } else {
            self.against(self.root.clone(), json, true_len)
        };
        if let Some(owner) = owner.filter(|_| fit) {
            self.remember(owner, &body);
        }
        body
    }

    fn against(&mut self, dictionary: Arc<Body>, json: &[u8], true_len: u32) -> Arc<Body> {
        let text: &[u8] = if dictionary.dictionary.is_none() {
            &dictionary.bytes
        } else {
            if self.expanded.0.as_ptr() != Arc::as_ptr(&dictionary) {
                self.expanded = (Arc::downgrade(&dictionary), dictionary.bytes());
            }
            &self.expanded.1
        };
        let bytes = WORKSPACE.with_borrow_mut(|workspace| workspace.compress(json, text));
        Arc::new(Body { bytes, json_len: json.len() as u32, true_len, dictionary: Some(dictionary) })
    }

    fn remember(&mut self, owner: &str, body: &Arc<Body>) {
        self.by_owner.insert(owner.into(), Arc::downgrade(body));
        if self.by_owner.len() >= self.sweep_at {
            self.by_owner.retain(|_, body| body.strong_count() > 0);
            self.sweep_at = 64 + self.by_owner.len() * 3 / 2;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noise(seed: u64, len: usize) -> String {
        let mut rng = fastrand::Rng::with_seed(seed);
        std::iter::repeat_with(|| rng.alphanumeric()).take(len).collect()
    }

    #[test]
    fn siblings_cost_little_and_everything_reads_back() {
        let mut compressor = Compressor::default();
        let mut kept = Vec::new();
        for n in 0..60 {
            let json = format!("{}{n}", noise(n % 3, 4000));
            let body = compressor.compress(json.as_bytes(), 0, Some(&(n % 3).to_string()));
            assert_eq!(body.bytes.len() < 100, n >= 3, "{n}");
            kept.push((json, body));
        }
        let huge = noise(9, 2 * LARGEST_DICTIONARY);
        kept.push((huge.clone(), compressor.compress(huge.as_bytes(), 0, Some("0"))));
        assert!(kept.iter().all(|(json, body)| body.bytes() == json.as_bytes()));
    }

    #[test]
    fn dictionaries_go_with_their_owners() {
        let mut compressor = Compressor::default();
        for owner in 0..5000 {
            compressor.compress(b"{\"some\":\"pod\"}", 0, Some(&owner.to_string()));
        }
        assert!(compressor.by_owner.len() < 100);
    }
}
