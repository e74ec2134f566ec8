//! `--all-types`: an informer of metadata for each type that the server has, as types come and go.

use std::sync::{Arc, Weak};
use std::time::Duration;

use anyhow::Result;
use futures::StreamExt;
use kinformer::{Discovery, Informer, ResourceType};
use tokio::time::sleep;

use super::local::Local;
use super::origin::Origin;
use super::wanted::Wanted;
use crate::usage::describe;

/// How often the definitions of types are looked at, in our own caches.
const GLANCE: Duration = Duration::from_secs(1);
/// After this many glances the server is asked anyway: not everybody may watch those definitions.
const GLANCES_TO_ASK: u32 = 20;
/// After this many, forbidden types are tried again.
const GLANCES_TO_RETRY: u32 = 300;
/// Discovery follows a definition a moment later, so it is asked this many times.
const ASKS_AFTER_A_CHANGE: u32 = 3;
const PROBES_AT_ONCE: usize = 16;
const DEFINITIONS: [&str; 2] = ["customresourcedefinitions.apiextensions.k8s.io", "apiservices.apiregistration.k8s.io"];

/// Runs until the session is gone.
pub(super) async fn keep_up(local: Weak<Local>) {
    let mut definitions = Vec::new();
    let mut asks_left = 0;
    for glance in 1.. {
        sleep(GLANCE).await;
        let Some(local) = local.upgrade() else { return };
        let now = versions_of_definitions(&local);
        if now != definitions {
            definitions = now;
            asks_left = ASKS_AFTER_A_CHANGE;
        }
        if asks_left == 0 && glance % GLANCES_TO_ASK != 0 {
            continue;
        }
        asks_left = asks_left.saturating_sub(1);
        if let Err(error) = ask_again(&local, glance % GLANCES_TO_RETRY == 0).await {
            local.gaps.0.lock().discovery = Some(format!("New types are not being found: {}", describe(&error)));
        }
    }
}

async fn ask_again(local: &Arc<Local>, retries_the_forbidden: bool) -> Result<()> {
    let Origin::Server(server) = &local.origin else { return Ok(()) };
    follow(local, &Discovery::fetch(server.client.clone()).await?, retries_the_forbidden).await?;
    local.factory.start();
    Ok(())
}

fn versions_of_definitions(local: &Local) -> Vec<String> {
    let defines_types = |informer: &Informer| {
        let resource = &informer.scope().resource;
        resource.group.starts_with("api") && DEFINITIONS.contains(&resource.to_string().as_str())
    };
    let definitions = local.factory.informers().into_iter().filter(defines_types).flat_map(|one| one.lister().list());
    definitions.map(|definition| definition.resource_version().to_owned()).collect()
}

/// Makes and stops informers, so that there is one for each type that is served and allowed.
pub(super) async fn follow(local: &Local, discovery: &Discovery, retries_the_forbidden: bool) -> Result<()> {
    let served = discovery.types().await;
    let failed = discovery.failed_groups();
    local.gaps.0.lock().discovery =
        (!failed.is_empty()).then(|| format!("These groups did not say which types they have: {}.", failed.join(", ")));
    let _changing = local.changing.lock().await;
    for informer in local.factory.informers() {
        let own = &informer.scope().resource;
        let is_served = served.iter().any(|one| one.plural == own.plural && one.api_version() == own.api_version());
        let may_be_served = failed.iter().any(|group| *group == "/apis" || *group == own.api_version());
        // A type that was named stays, to show that it is gone.
        if !is_served && !may_be_served && local.setup.is_among_all(informer.scope()) {
            local.stop(&informer).await?;
        }
    }

    let known_as_forbidden = if retries_the_forbidden { Vec::new() } else { local.gaps.forbidden_types() };
    let watched: Vec<String> = local.factory.informers().iter().map(|one| one.scope().resource.to_string()).collect();
    let mut forbidden = Vec::new();
    let mut new = Vec::new();
    for resource in served {
        let name = resource.to_string();
        if known_as_forbidden.contains(&name) {
            forbidden.push(name);
        } else if !watched.contains(&name) && !local.unwatched.lock().contains(&name) {
            new.push(resource);
        }
    }
    let place = |resource: ResourceType| async move { (local.places(&resource, Wanted::AmongAll).await, resource) };
    let mut placed = futures::stream::iter(new).map(place).buffered(PROBES_AT_ONCE);
    while let Some((places, resource)) = placed.next().await {
        if places.is_all_forbidden {
            forbidden.push(resource.to_string());
        } else {
            let commands = local.setup.commands(&resource, Wanted::AmongAll, local.factory.informers().is_empty());
            local.add(resource, Wanted::AmongAll, places, commands).await?;
        }
    }
    local.gaps.0.lock().types = forbidden;
    Ok(())
}
