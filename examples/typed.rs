//! The typed API, as a controller author would use it: `cargo run --example typed -- NAMESPACE`.

use std::time::Duration;

use k8s_openapi::api::core::v1::Pod;
use kinformer::{Connector, Event, Factory, Index, Options, Transform};

fn images(pod: &Pod) -> Vec<String> {
    pod.spec.iter().flat_map(|spec| &spec.containers).filter_map(|container| container.image.clone()).collect()
}

#[tokio::main]
async fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The library logs failed watches.
    tracing_subscriber::fmt().with_max_level(tracing::Level::WARN).init();
    let client = Connector::new().interactive(true).connect().await?.client;
    let namespace = std::env::args().nth(1).unwrap_or_default();
    let options = Options::new().namespace(namespace).transform(Transform::strip_managed_fields());
    let factory = Factory::builder(client).options(options).build();

    let pods = factory.informer::<Pod>();
    pods.add_index(Index::decoded("image", images))?;
    pods.listen("phases", |event: Event<Pod>| async move {
        let phase = |pod: &kinformer::Object<Pod>| pod.decode().ok()?.status.as_ref()?.phase.clone();
        match &event {
            Event::Update { old, new, .. } if phase(old) != phase(new) => {
                println!("{} is now {}", new.key(), phase(new).unwrap_or_default());
            }
            Event::Delete { object, .. } => println!("{} is gone", object.key()),
            _ => {}
        }
    });

    factory.start();
    factory.wait_for_sync(Duration::from_secs(60)).await.all()?;
    for (image, count) in pods.lister().buckets("image")? {
        println!("{image} runs in {count} pod(s)");
    }

    tokio::signal::ctrl_c().await?;
    Ok(factory.shutdown(Duration::from_secs(5)).await?)
}
