//! The list splitter and the watch framing under seeded fuzzing. `PROPTEST_CASES` makes it longer.

use proptest::prelude::*;
use serde_json::{Value, json};

use super::failure::Failure;
use super::frames::Frame;
use super::wire::AnswerDecoder;
use crate::object::Encoder;

fn objects() -> impl Strategy<Value = Vec<Value>> {
    let text = || prop_oneof![r#"[\\"{}\[\],: aé\n]{0,40}"#, Just("items".to_owned())];
    let value = prop_oneof![text().prop_map(Value::from), any::<i8>().prop_map(Value::from)].prop_recursive(
        3,
        12,
        3,
        move |inner| {
            let members = prop::collection::vec((text(), inner.clone()), 0..3).prop_map(Value::from_iter);
            prop_oneof![prop::collection::vec(inner, 0..3).prop_map(Value::from), members]
        },
    );
    prop::collection::vec(value.prop_map(|value| json!({"metadata": {"name": "a"}, "x": value})), 0..4)
}

fn text(objects: &[Value], is_list: bool, pretty: bool) -> Vec<u8> {
    let write = |value: Value| if pretty { format!("{value:#}\r\n") } else { format!("{value}\n") };
    let event = |object: &Value| {
        if pretty {
            write(json!({"type": "ADDED", "object": object}))
        } else {
            format!("{{\"type\":\"ADDED\",\"object\":{object}}}\n")
        }
    };
    let list = json!({"a": {"items": objects}, "items": objects, "metadata": {"resourceVersion": "1"}});
    if is_list { write(list) } else { objects.iter().map(event).collect() }.into()
}

fn decode(bytes: &[u8], is_list: bool, piece: usize) -> Result<Vec<Frame>, Failure> {
    let mut decoder = if is_list { AnswerDecoder::for_list() } else { AnswerDecoder::default() };
    let mut frames = Vec::new();
    for piece in bytes.chunks(piece) {
        decoder.feed(piece);
        while let Some(frame) = decoder.next()? {
            frames.push(frame);
        }
    }
    frames.extend(decoder.finish()?);
    Ok(frames)
}

fn bodies(frames: &[Frame]) -> impl Iterator<Item = &[u8]> {
    frames
        .iter()
        .filter_map(|frame| if let Frame::Item(json) | Frame::Event(_, json) = frame { Some(&**json) } else { None })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(4), cases: 1000, ..Default::default() })]

    #[test]
    fn any_pieces_give_the_same_objects(objects in objects(), is_list: bool, pretty: bool, piece in 1..200usize, cut: prop::sample::Index) {
        let bytes = text(&objects, is_list, pretty);
        let frames = decode(&bytes, is_list, piece).unwrap();
        prop_assert_eq!(bodies(&frames).map(|json| serde_json::from_slice(json).unwrap()).collect::<Vec<Value>>(), objects);
        prop_assert!(!is_list || decode(&bytes[..cut.index(bytes.trim_ascii_end().len())], true, piece).is_err());
    }

    #[test]
    fn damage_is_refused_or_leaves_valid_json(objects in objects(), is_list: bool, piece in 1..200usize,
        damage in prop::collection::vec((any::<prop::sample::Index>(), prop::sample::select(&b"\\\"{}[],: \0\xff"[..])), 1..4),
    ) {
        let mut bytes = text(&objects, is_list, false);
        bytes.push(b' ');
        damage.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        let whole = decode(&bytes, is_list, usize::MAX);
        prop_assert_eq!(&decode(&bytes, is_list, piece), &whole);
        for object in bodies(&whole.unwrap_or_default()).flat_map(|json| Encoder::new("v1", "A", Vec::new(), false).encode(json)) {
            prop_assert!(object.decode().is_ok(), "{}", object.json());
        }
    }
}
