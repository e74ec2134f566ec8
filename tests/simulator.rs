//! The simulator, as a user's test would drive it: through a kube client.

use k8s_openapi::api::apps::v1::Deployment;
use kinformer::sim::Simulator;
use kube::Api;
use kube::api::{ListParams, Patch};
use serde_json::json;

#[tokio::test(start_paused = true)]
async fn it_takes_writes_as_the_real_server_does() {
    let api = Api::<Deployment>::namespaced(Simulator::new().client(), "shop");
    let code =
        |result: kube::Result<Deployment>| if let Err(kube::Error::Api(status)) = result { status.code } else { 0 };
    let web = json!({"metadata": {"name": "web", "labels": {"app": "web"}}, "spec": {"replicas": 1}, "status": {"replicas": 9}});
    let web: Deployment = serde_json::from_value(web).unwrap();
    let created = api.create(&Default::default(), &web).await.unwrap();
    assert_eq!((created.metadata.generation, &created.status), (Some(1), &None));
    assert_eq!(code(api.create(&Default::default(), &web).await), 409);

    let both = Patch::Merge(json!({"spec": {"replicas": 2}, "status": {"replicas": 2}}));
    let status = api.patch_status("web", &Default::default(), &both).await.unwrap();
    assert_eq!((status.metadata.generation, status.status.unwrap().replicas), (Some(1), Some(2)));
    let patched = api.patch("web", &Default::default(), &both).await.unwrap();
    assert_eq!(patched.metadata.generation, Some(2));
    assert_eq!(api.replace("web", &Default::default(), &patched).await.unwrap(), patched, "no change, no new version");
    assert_eq!(code(api.replace("web", &Default::default(), &created).await), 409);

    assert_eq!(api.list(&ListParams::default().labels("app=web")).await.unwrap().items, [patched]);
    api.delete("web", &Default::default()).await.unwrap();
    assert_eq!(code(api.get("web").await), 404);
}
