//! Several viewers of one program, and the errors that a viewer gets.

use std::error::Error;

use kinformer::inspect::{Command, InspectErrorKind, List, Query, Server, Sort, Source};
use kinformer::sources::Attach;
use kinformer::{Options, SyntaxError};

use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
async fn two_viewers_that_filter_and_sort_at_once_both_get_their_rows() {
    let rig = Rig::new(Options::new(), &[]);
    for at in 0..5000 {
        rig.put(&format!("left-{at}"), at);
        rig.put(&format!("right-{at}"), at);
    }
    rig.start().await;
    let serving = Server::new(&rig.factory).allow_bodies(true).serve("127.0.0.1:0").unwrap();
    let viewer = async |side: &str| {
        let source = Attach::new(serving.address()).connect().await.unwrap();
        let mut query = Query::new("configmaps", List::Cache, 5);
        for round in 0..10 {
            query.filter = format!("{side}-{round}");
            let page = source.page(query.clone()).await.unwrap();
            assert!(page.rows.len() == 5 && page.rows.iter().all(|row| row.id.contains(side)), "{page:?}");
        }
        query.filter = side.to_owned();
        query.sort = Some(Sort { column: 2, descending: false });
        eventually("the sorted rows", async || !source.page(query.clone()).await.unwrap().sorting).await;
    };
    tokio::join!(viewer("left"), viewer("right"));
}

#[tokio::test(start_paused = true)]
async fn an_error_has_a_kind_and_keeps_its_source() {
    let rig = Rig::new(Options::new(), &[]);
    let refusal = async |informer: &str, spec: &str| {
        rig.inspector.command(informer.to_owned(), Command::AddIndex(spec.to_owned())).await.unwrap_err()
    };
    assert_eq!(refusal("pods", "app").await.kind(), InspectErrorKind::NotFound);
    let malformed = refusal("configmaps", "field:a[").await;
    assert_eq!(malformed.kind(), InspectErrorKind::Invalid);
    assert_eq!(malformed.source().unwrap().downcast_ref::<SyntaxError>().unwrap().offset(), 8);

    let missing = kinformer::record::Recording::open("/no/such/file".as_ref()).unwrap_err();
    assert_eq!(missing.kind(), kinformer::record::RecordingErrorKind::Io);
    assert_eq!(
        missing.source().unwrap().downcast_ref::<std::io::Error>().unwrap().kind(),
        std::io::ErrorKind::NotFound
    );
}
