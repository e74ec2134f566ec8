//! The small grammars under seeded fuzzing, and selectors beside the real server's. `PROPTEST_CASES` makes it longer.

use k8s_openapi::api::core::v1::Pod;
use kinformer::inspect::HandlerModel;
use kinformer::{FieldPath, FieldSelector, Index, Object, Selector, SyntaxError, parse_duration};
use kube::api::{Api, ListParams};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::*;

const TOKENS: &str = "a b in notin = == != ! < > ( ) , . [ ] * ' \" \\ ?( @ $ { } - 1 99999999999999999999 / : é 한 \0 \
                      label: field: annotation: name= delay= filter= exec= ms s h";

fn soup() -> impl Strategy<Value = String> {
    let tokens: Vec<_> = TOKENS.split(' ').chain([" ", " "]).collect();
    prop::collection::vec(prop::sample::select(tokens), 0..9).prop_map(|tokens| tokens.concat())
}

/// What is refused points into the text.
fn parsed<T: std::str::FromStr<Err = SyntaxError>>(text: &str) -> Option<T> {
    text.parse()
        .inspect_err(|error: &SyntaxError| {
            assert!(text.is_char_boundary(error.offset()) && error.to_string().contains('▸'))
        })
        .ok()
}

/// A term of a label selector, and whether it holds for a label `k` with a value, worked out apart from the parser.
fn term() -> impl Strategy<Value = (String, [bool; 4])> {
    // For no label, and for the values "", "1" and "7".
    prop::sample::select(vec![
        ("k", [false, true, true, true]),
        ("! k", [true, false, false, false]),
        ("k=", [false, true, false, false]),
        ("k == 1", [false, false, true, false]),
        ("k!=1", [true, true, false, true]),
        ("k in (1, 7)", [false, false, true, true]),
        ("k notin (,7)", [true, false, true, false]),
        ("k>1", [false, false, false, true]),
        ("k < 7", [false, false, true, false]),
    ])
    .prop_map(|(text, holds)| (text.to_owned(), holds))
}

/// Wraps a value in one more level, and gives the step of a path that leads back to it.
fn wrap(value: Value, way: u8, name: &str) -> (Value, String) {
    match way {
        0 => (json!({name: value, "other": "no"}), format!(".{}", name.replace('.', "\\."))),
        1 => (json!({name: value, "other": "no"}), format!("['{name}']")),
        2 => (json!(["no", value, "no"]), "[1]".to_owned()),
        3 => (json!(["no", value]), "[-1]".to_owned()),
        4 => (json!([value]), "[*]".to_owned()),
        _ => (json!([{"t": "no", "v": "no"}, {"t": name, "v": value}]), format!("[?(@.t=='{name}')].v")),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(3), cases: 5000, ..Default::default() })]

    #[test]
    fn no_text_breaks_a_parser(text in prop_oneof![9 => soup(), 1 => ".{0,12}"]) {
        let object = Object::new(&json!({"metadata": {"name": "x"}, "a": [{"b": [1, "2"]}, null], "b": {"a": {}}})).unwrap();
        parsed::<Selector>(&text).map(|selector| selector.matches(&object));
        parsed::<FieldSelector>(&text).map(|selector| selector.matches(&object));
        parsed::<FieldPath>(&text).map(|path| path.values(&object));
        // These two print in a form of their own, which a saved config has to read back.
        if let Some(model) = parsed::<HandlerModel>(&text) {
            prop_assert_eq!(model.to_string().parse(), Ok(model));
        }
        if let Some(index) = parsed::<Index>(&text) {
            let again: Index = index.name().parse().unwrap();
            prop_assert_eq!(again.name(), index.name());
        }
        prop_assert!(parse_duration(&text).err().is_none_or(|error| error.offset() <= text.len()));
    }

    #[test]
    fn a_selector_matches_where_all_of_its_terms_hold(terms in prop::collection::vec(term(), 1..4)) {
        let text = terms.iter().map(|(text, _)| text.as_str()).collect::<Vec<_>>().join(",");
        let selector: Selector = text.parse().unwrap();
        for (at, labels) in [json!({}), json!({"k": ""}), json!({"k": "1"}), json!({"k": "7"})].iter().enumerate() {
            let object = Object::new(&json!({"metadata": {"name": "x", "labels": labels}})).unwrap();
            prop_assert_eq!(selector.matches(&object), terms.iter().all(|(_, holds)| holds[at]), "{} on {}", text, labels);
        }
    }

    #[test]
    fn a_path_finds_the_value_that_was_put_there(steps in prop::collection::vec((0..6u8, "[a-c./é]{1,4}"), 0..5)) {
        let mut value = json!("found");
        let mut path = String::new();
        for (way, name) in steps {
            let (outer, step) = wrap(value, way, &name);
            value = outer;
            path.insert_str(0, &step);
        }
        let object = Object::new(&json!({"metadata": {"name": "x"}, "top": value})).unwrap();
        prop_assert_eq!(format!("top{path}").parse::<FieldPath>().unwrap().values(&object), ["found"], "top{}", path);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn selectors_agree_with_the_server() {
    let Some(server) = ApiServer::shared() else { return };
    let labels = [
        json!({}),
        json!({"a": ""}),
        json!({"a": "b"}),
        json!({"a": "1", "b": "in"}),
        json!({"a": "7", "in": "a"}),
        json!({"x.io/b": "b"}),
    ];
    server.apply(
        [namespace("sel")].into_iter().chain((0..).zip(labels).map(|(at, labels)| pod(&format!("sel/p{at}"), labels))),
    );
    let api = Api::<Pod>::namespaced(server.client().await, "sel");
    let listed = async |params| {
        api.list(&params)
            .await
            .ok()
            .map(|list| list.items.iter().map(|pod| Object::new(pod).unwrap()).collect::<Vec<_>>())
    };
    let all = listed(ListParams::default()).await.unwrap();
    let mut rng = fastrand::Rng::with_seed(5);
    let mut accepted = 0;
    let mut pick = |choices: &str| rng.choice(choices.split('|').collect::<Vec<_>>()).unwrap().to_owned();
    for _ in 0..1500 {
        let mut term = || {
            let tests = "|=|==|!=|>|<| in | notin | = ";
            let values = "|b|1|5|in|(b)|(b,1)|()|(b,)|(,)|(b,,1)|( 7 , in )|(b|-b|a b|-1";
            [pick("|||||!| "), pick("a|a|a|b|in|x.io/b|X.io/b|a/|"), pick(tests), pick(values)].concat()
        };
        let text = [term(), ",".to_owned(), term()][..if pick("1|1|2") == "1" { 1 } else { 3 }].concat();
        let ours = text.parse::<Selector>().ok().map(|s| names(all.iter().filter(|pod| s.matches(pod)).cloned()));
        accepted += usize::from(ours.is_some());
        assert_eq!(ours, listed(ListParams::default().labels(&text)).await.map(names), "{text:?}");
    }
    assert!((100..1400).contains(&accepted), "{accepted}");
    for _ in 0..300 {
        let fields = "metadata.name|metadata.namespace|spec.nodeName|status.phase|spec.hostNetwork|spec.restartPolicy";
        let mut term = || {
            [pick(fields), pick("=|=|==|!="), pick("|p1|sel|Pending|false|Always|a\\,b|a\\b|a=b| p1"), pick("||,")]
                .concat()
        };
        let text = format!("{},{}", term(), term());
        let ours = text.parse::<FieldSelector>().ok().map(|s| names(all.iter().filter(|pod| s.matches(pod)).cloned()));
        assert_eq!(ours, listed(ListParams::default().fields(&text)).await.map(names), "{text:?}");
    }
}
