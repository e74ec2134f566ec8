//! Recording the scopes of informers that are running already, through lists and watches of the recording's own.

use std::time::Duration;

use super::recorder::Recorder;
use crate::informer::{Factory, Informer, Options};
use crate::object::Transform;

/// How soon an informer that is made or stopped is followed.
const INTERVAL: Duration = Duration::from_millis(200);
const STOP_PATIENCE: Duration = Duration::from_secs(1);

impl Recorder {
    /// Records what a running factory watches, now and later, until the recording is finished or the factory ends.
    ///
    /// Each scope is listed and watched a second time, so the file plays by itself and the factory is not disturbed.
    pub fn follow(&self, factory: &Factory) {
        let _inside = factory.runtime().enter();
        let own = self.tap(Factory::builder(factory.client()).clock(factory.clock().clone())).build();
        let recorder = self.clone();
        let followed = factory.downgrade();
        factory.spawn(async move {
            while let Some(informers) = followed.informers().filter(|_| !recorder.is_over()) {
                watch_the_same(&own, informers).await;
                own.clock().sleep(INTERVAL).await;
            }
        });
    }
}

async fn watch_the_same(own: &Factory, others: Vec<Informer>) {
    let wanted: Vec<usize> = others.iter().map(|other| informer_like(own, other).identity()).collect();
    for unwanted in own.informers().iter().filter(|informer| !wanted.contains(&informer.identity())) {
        if let Err(stuck) = own.stop(unwanted, STOP_PATIENCE).await {
            tracing::warn!("{stuck}");
        }
    }
    own.start();
}

/// Nobody reads its cache, which so holds as little as it can. The recording gets whole objects all the same.
fn informer_like(own: &Factory, other: &Informer) -> Informer {
    let scope = other.scope();
    let options = Options::new().within(scope.clone()).transform(Transform::identity_only());
    own.dynamic(scope.resource.clone(), options)
}
