//! Choosing each object's dictionary. There are three levels:
//!
//! 1. Objects with one owner differ in a few hundred bytes, so the first of them is the dictionary of the others.
//! 2. That first one, and any object without an owner, takes the recent *shape* that it resembles most.
//! 3. One that resembles none becomes a shape, and is compressed against the *root*: one plain object of the type.

use std::sync::{Arc, Weak};

use super::body::{Body, LARGEST_DICTIONARY};
use super::sketch::Sketch;
use super::weak_map::WeakMap;

/// When there are more, the one that has been unused for longest goes.
const MOST_SHAPES: usize = 256;
/// Below this likeness a shape is no better than the root.
const USEFUL: u32 = 25;
/// Below this likeness even the root saves too little to be worth loading, as with encrypted data.
const UNRELATED: u32 = 5;
/// Below this likeness an object may well be the first of a new shape.
const CLOSE: u32 = 70;
/// That guess can be wrong for every object. So past the first few, only one object in so many is tried as a shape.
const FIRST_GUESSES: u64 = 64;
const OBJECTS_PER_GUESS: u64 = 32;
/// A dictionary that serves this many objects is worth keeping plain, so that using it need not expand it.
const POPULAR: u32 = 24;

/// Compresses the objects of one type.
pub(super) struct Compressor {
    by_owner: WeakMap<Box<str>, Body>,
    /// The dictionary of the last object that had a sibling. It is still expanded.
    last_sibling: Weak<Body>,
    shapes: Vec<Shape>,
    root: Arc<Body>,
    root_sketch: Sketch,
    /// The dictionary of an object that is compressed by itself.
    empty: Arc<Body>,
    /// How many objects have looked for a shape.
    searches: u64,
    guesses: u64,
}

struct Shape {
    sketch: Sketch,
    body: Weak<Body>,
    uses: u32,
    /// The number of the last search that took it.
    last_use: u64,
}

impl Default for Compressor {
    fn default() -> Self {
        Self {
            by_owner: WeakMap::default(),
            last_sibling: Weak::new(),
            shapes: Vec::new(),
            root: Body::plain(b"", 0),
            root_sketch: Sketch::of(b""),
            empty: Body::plain(b"", 0),
            searches: 0,
            guesses: 0,
        }
    }
}

impl Compressor {
    pub fn compress(&mut self, json: &[u8], true_len: u32, owner: Option<&str>) -> Arc<Body> {
        let sibling = owner.and_then(|owner| self.by_owner.get(owner));
        // A pod that was just created has no status yet, and is a poor dictionary for running ones.
        let body = match sibling.filter(|sibling| json.len() <= sibling.json_len() * 9 / 8) {
            Some(sibling) if self.is_worth_a_plain_one(&sibling) => Body::plain(json, true_len),
            Some(sibling) => return Body::against(&sibling, json, true_len),
            None if json.len() > LARGEST_DICTIONARY => return Body::against(&self.root, json, true_len),
            None => self.by_shape(json, true_len),
        };
        if let Some(owner) = owner {
            self.by_owner.insert(owner.into(), &body);
        }
        body
    }

    /// A list has siblings one after another. Events mix the owners, and would expand a dictionary each time.
    fn is_worth_a_plain_one(&mut self, sibling: &Arc<Body>) -> bool {
        let last = std::mem::replace(&mut self.last_sibling, Arc::downgrade(sibling));
        let is_popular = Arc::strong_count(sibling) > POPULAR as usize;
        is_popular && !sibling.is_plain() && last.as_ptr() != Arc::as_ptr(sibling)
    }

    fn by_shape(&mut self, json: &[u8], true_len: u32) -> Arc<Body> {
        self.searches += 1;
        let sketch = Sketch::of(json);
        let Some((at, dictionary)) = self.pick_shape(&sketch, json.len()) else {
            let body = self.against_root(json, true_len, &sketch);
            self.add_shape(Shape { sketch, body: Arc::downgrade(&body), uses: 0, last_use: self.searches });
            return body;
        };
        let shape = &mut self.shapes[at];
        shape.last_use = self.searches;
        shape.uses = shape.uses.saturating_add(1);
        if shape.uses < POPULAR || dictionary.is_plain() {
            return Body::against(&dictionary, json, true_len);
        }
        let body = Body::plain(json, true_len);
        shape.sketch = sketch;
        shape.body = Arc::downgrade(&body);
        body
    }

    /// The closest shape's number and body, unless the object should become a shape itself.
    fn pick_shape(&mut self, sketch: &Sketch, json_len: usize) -> Option<(usize, Arc<Body>)> {
        loop {
            let all = self.shapes.iter().map(|shape| shape.sketch.likeness(sketch)).zip(0..);
            let (likeness, at) = all.filter(|(likeness, _)| *likeness >= USEFUL).max()?;
            let Some(body) = self.shapes[at].body.upgrade() else {
                self.shapes.swap_remove(at);
                continue;
            };
            // A sketch knows only the start of a text.
            let is_close = likeness >= CLOSE && json_len <= body.json_len() * 5 / 4;
            if !is_close && self.guesses < FIRST_GUESSES + self.searches / OBJECTS_PER_GUESS {
                self.guesses += 1;
                return None;
            }
            return Some((at, body));
        }
    }

    fn against_root(&mut self, json: &[u8], true_len: u32, sketch: &Sketch) -> Arc<Body> {
        if json.len() <= 2 * self.root.json_len() {
            let is_related = self.root_sketch.likeness(sketch) >= UNRELATED;
            return Body::against(if is_related { &self.root } else { &self.empty }, json, true_len);
        }
        self.root_sketch = sketch.clone();
        self.root = Body::plain(json, true_len);
        self.root.clone()
    }

    fn add_shape(&mut self, new: Shape) {
        if self.shapes.len() < MOST_SHAPES {
            self.shapes.push(new);
        } else if let Some(stalest) = self.shapes.iter_mut().min_by_key(|shape| shape.last_use) {
            *stalest = new;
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
            assert_eq!(body.held_bytes() < 150, n >= 3, "{n}");
            kept.push((json, body));
        }
        let huge = noise(9, 2 * LARGEST_DICTIONARY);
        kept.push((huge.clone(), compressor.compress(huge.as_bytes(), 0, Some("0"))));
        assert!(kept.iter().all(|(json, body)| body.bytes() == json.as_bytes()));
    }

    #[test]
    fn a_large_owner_gets_one_plain_dictionary_only_once_its_objects_mix_with_others() {
        let mut compressor = Compressor::default();
        let mut compress = |owner: u64, n: u64| {
            let json = format!("{}{n}", noise(owner, 4000));
            let body = compressor.compress(json.as_bytes(), 0, Some(&owner.to_string()));
            assert_eq!(body.bytes(), json.as_bytes());
            body
        };
        let plain = |bodies: &[Arc<Body>]| bodies.iter().filter(|body| body.is_plain()).count();
        let listed: Vec<_> = (0..300).map(|n| compress(n / 100, n)).collect();
        assert_eq!(plain(&listed), 1, "the root");
        let mixed: Vec<_> = (0..300).map(|n| compress(n % 3, n)).collect();
        assert_eq!(plain(&mixed), 2);
    }

    #[test]
    fn objects_without_an_owner_find_their_shape_among_many() {
        // With a long common start, different shapes resemble each other too.
        for common in [0, 3000] {
            let mut compressor = Compressor::default();
            let json = |n: u64| format!("{}{}{}", noise(0, common), noise(100 + n, 30), noise(1 + n % 40, 3000));
            let bodies: Vec<_> = (0..4000).map(|n| compressor.compress(json(n).as_bytes(), 0, None)).collect();
            let held: usize = bodies.iter().map(|body| body.held_bytes()).sum();
            assert!(held / bodies.len() < 250, "{held} with {common} in common");
            assert!(bodies.iter().zip(0..).all(|(body, n)| body.bytes() == json(n).as_bytes()));
        }
    }

    #[test]
    fn shapes_are_bounded_and_keep_no_object_alive() {
        let mut compressor = Compressor::default();
        let bodies: Vec<_> = (0..1000).map(|n| compressor.compress(noise(n, 500).as_bytes(), 0, None)).collect();
        assert_eq!(compressor.shapes.len(), MOST_SHAPES);
        let last = Arc::downgrade(&bodies[999]);
        drop(bodies);
        assert!(last.upgrade().is_none());
        assert_eq!(compressor.compress(noise(999, 500).as_bytes(), 0, None).bytes(), noise(999, 500).as_bytes());
    }
}
