//! The small grammars under seeded fuzzing, and selectors beside the real server's. `PROPTEST_CASES` makes it longer.

use k8s_openapi::api::core::v1::Pod;
use kinformer::inspect::HandlerModel;
use kinformer::{FieldPath, FieldSelector, Index, Object, Selector, SyntaxError, parse_duration};
use kube::api::{Api, ListParams};
use proptest::prelude::*;
use serde_json::json;

use crate::support::apiserver::*;
use crate::support::*;

const TOKENS: &str = "a b in notin = == != ! < > ( ) , . [ ] * ' \" \\ ?( @ $ { } - 1 99999999999999999999 / : é 한 \0 \
                      label: field: annotation: name= delay= filter= exec= ms s h";

fn soup() -> impl Strategy<Value = String> {
    let tokens: Vec<_> = TOKENS.split(' ').chain([" ", " "]).collect();
    prop::collection::vec(prop::sample::select(tokens), 0..9).prop_map(|tokens| tokens.concat())
}

/// What is accepted prints as something that means the same, and what is refused points into the text.
fn holds<T: std::str::FromStr<Err = SyntaxError>>(text: &str, show: impl Fn(&T) -> String) {
    match text.parse::<T>() {
        Ok(parsed) => assert_eq!(show(&show(&parsed).parse().unwrap()), show(&parsed)),
        Err(error) => assert!(text.is_char_boundary(error.offset()) && error.to_string().contains('▸')),
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(3), cases: 5000, ..Default::default() })]

    #[test]
    fn no_text_breaks_a_parser(text in prop_oneof![9 => soup(), 1 => ".{0,12}"]) {
        holds(&text, Selector::to_string);
        holds(&text, FieldSelector::to_string);
        holds(&text, HandlerModel::to_string);
        holds(&text, |index: &Index| index.name().to_owned());
        let object = Object::new(&json!({"metadata": {"name": "x"}, "a": [{"b": [1, "2"]}, null], "b": {"a": {}}})).unwrap();
        holds(&text, |path: &FieldPath| format!("{path}{}", &path.values(&object).concat()[..0]));
        prop_assert!(parse_duration(&text).err().is_none_or(|error| error.offset() <= text.len()));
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
    let (mut rng, mut accepted) = (fastrand::Rng::with_seed(5), 0);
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
