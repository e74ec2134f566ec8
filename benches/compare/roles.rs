//! What the benchmark's own child processes do. Each prints its figures as one line of JSON.

use std::hint::black_box;
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::time::{Duration, Instant, UNIX_EPOCH};

use futures::StreamExt;
use http_body_util::BodyExt;
use k8s_openapi::api::core::v1::Pod;
use kinformer::controller::Workqueue;
use kinformer::inspect::{self, Inspector, List, Query, Server, Source};
use kinformer::{Connector, Event, Factory, Informer, Listener, Options};
use kube::runtime::{reflector, watcher};
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use parking_lot::Mutex;
use serde_json::{Value, json};
use tokio::sync::Semaphore;

use crate::report::quantile;
use crate::rig::kibibytes;
use crate::support::pty::Pty;

type Result<T> = std::result::Result<T, Box<dyn std::error::Error>>;

pub fn play(args: &[String]) {
    let figures = if args[0] == "measure" {
        measure(&args[1..])
    } else {
        tokio::runtime::Runtime::new().map_err(Into::into).and_then(|runtime| runtime.block_on(work(args)))
    };
    finish(figures.expect("the role failed"))
}

/// Without freeing anything, as the Go side does.
fn finish(figures: Value) -> ! {
    println!("{figures}");
    std::process::exit(0)
}

fn cpu(who: UsageWho) -> f64 {
    getrusage(who).map_or(f64::NAN, |usage| (usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
}

/// A child's peak counts its parent's at the fork, so its parent is this small process.
fn measure(command: &[String]) -> Result<Value> {
    let started = Instant::now();
    let output = Command::new(&command[0]).args(&command[1..]).stderr(Stdio::inherit()).output()?;
    let seconds = started.elapsed().as_secs_f64();
    let peak = getrusage(UsageWho::RUSAGE_CHILDREN)?.max_rss() as f64 / 1024.0;
    assert!(output.status.success(), "{command:?} failed");
    let mut figures: Value = serde_json::from_slice(&output.stdout)?;
    if let Some(dumped) = figures.pointer("/informers/0") {
        figures = json!({"objects": dumped["objects"], "relisted": dumped["events"]["relisted"]});
    }
    json_patch::merge(&mut figures, &json!({"seconds": seconds, "cpu": cpu(UsageWho::RUSAGE_CHILDREN), "peak": peak}));
    Ok(figures)
}

async fn work(args: &[String]) -> Result<Value> {
    let client = Connector::new().connect().await?.client;
    let (role, selector, number) = match args {
        [role, selector, number] => (role.as_str(), selector, number.parse()?),
        [role, count] if role == "load" => return crate::pods::load(client, count.parse()?).await.map(|()| json!({})),
        [role] if role == "download-gzip" => return download(client, "gzip", None).await,
        _ => return download(client, "identity", args.get(1)).await,
    };
    let events: usize = selector.split(',').find_map(|term| term.strip_prefix("events=")?.parse().ok()).unwrap_or(0);
    if role == "kube-runtime" {
        return kube_runtime(client, selector, number, events).await;
    }
    let factory = Factory::builder(client.clone())
        .options(Options::new().labels(&selector.parse()?).watch_timeout(Duration::from_secs(3600)))
        .build();
    let pods = factory.informer::<Pod>();
    for index in ["app", "team"] {
        pods.add_index(index.parse()?)?;
    }
    let done = Arc::new(Semaphore::new(0));
    let (listeners, each) =
        if role == "replace" { (1, 2 * number) } else { (if events > 0 { number } else { 0 }, events) };
    let mut handles = Vec::new();
    for _ in 0..listeners {
        let done = done.clone();
        let typed = role == "typed";
        let mut heard = 0;
        handles.push(pods.listen("bench", move |event: Event<Pod>| {
            if !matches!(event, Event::Add { initial: true, .. }) {
                let object = event.object();
                heard += usize::from(if typed {
                    object.decode().is_ok_and(|pod| pod.spec.is_some())
                } else {
                    object.label("app").is_some()
                });
                done.add_permits(usize::from(heard == each));
            }
            std::future::ready(())
        }));
    }
    let inspector = ["analysed", "remembered", "lag"].contains(&role).then(|| Inspector::new(&factory));
    let _past = inspector.as_ref().filter(|_| role == "remembered").map(|one| one.keep_past(64 << 20)).transpose()?;
    let serving =
        (role == "watched").then(|| Server::new(&factory).allow_bodies(true).serve("127.0.0.1:0")).transpose()?;
    let mut explorer =
        serving.as_ref().map(|serving| Pty::spawn(&crate::support::tui(&["attach", serving.address()]), 160, 45));
    factory.start();
    factory.wait_for_sync(Duration::from_secs(600)).await.all()?;

    while !handles.iter().all(Listener::has_synced) {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }

    let resident = || kibibytes("/proc/self/status", "VmRSS:") / 1024.0;
    let started = Instant::now();
    let cpu_before = cpu(UsageWho::RUSAGE_SELF);
    let before = resident();
    if listeners > 0 {
        start(&client).await?;
    }
    done.acquire_many(listeners as u32).await?.forget();
    let rate = each as f64 / started.elapsed().as_secs_f64();
    let micros = (cpu(UsageWho::RUSAGE_SELF) - cpu_before) * 1e6 / each.max(1) as f64;
    explorer.take().iter_mut().for_each(|explorer| _ = explorer.sees(&["attached", "update"]));
    finish(match (role, inspector) {
        ("lag", Some(inspector)) => lag(&pods, &inspector).await?,
        ("micro", _) => micro(&factory, &pods, number).await?,
        ("decode-all", _) => {
            json!({"objects": pods.lister().list().iter().map(|pod| pod.decode()).collect::<Vec<_>>().leak().len()})
        }
        _ => json!({"rate": rate, "micros": micros, "before": before, "after": resident()}),
    })
}

/// Lets the canned server send its events.
async fn start(client: &kube::Client) -> Result<()> {
    client.request_text(http::Request::get("/start").body(Vec::new())?).await?;
    Ok(())
}

/// The list that we ask for, thrown away or saved as it comes.
async fn download(client: kube::Client, encoding: &str, path: Option<&String>) -> Result<Value> {
    let mut file = path.map(std::fs::File::create).transpose()?;
    let mut bytes = 0;
    let mut body = loop {
        let request = http::Request::get("/api/v1/pods?resourceVersion=0").header("accept-encoding", encoding);
        let response = client.send(request.body(Vec::new().into())?).await?;
        match response.status().as_u16() {
            200 => break response.into_body(),
            429 | 504 => tokio::time::sleep(Duration::from_secs(1)).await,
            status => return Err(format!("the list got {status}").into()),
        }
    };
    while let Some(frame) = body.frame().await {
        let data = frame?.into_data().unwrap_or_default();
        bytes += data.len();
        file.iter_mut().try_for_each(|file| file.write_all(&data))?;
    }
    Ok(json!({"bytes": bytes}))
}

/// Its reflector. Listeners are plain calls on the same task, which is the cheapest way that it has.
async fn kube_runtime(client: kube::Client, selector: &str, listeners: usize, events: usize) -> Result<Value> {
    let (reader, writer) = reflector::store::<Pod>();
    let config = watcher::Config::default().labels(selector);
    let mut stream = reflector(writer, watcher(kube::Api::all(client.clone()), config)).boxed();
    let mut started = None;
    let mut heard = 0;
    while started.is_none() || heard < events * listeners {
        match stream.next().await.ok_or("the watch ended")?? {
            watcher::Event::InitDone => {
                started = Some(Instant::now());
                if events > 0 {
                    start(&client).await?;
                }
            }
            watcher::Event::Apply(pod) => heard += (0..listeners).filter(|_| black_box(&pod).spec.is_some()).count(),
            _ => {}
        }
    }
    finish(
        json!({"objects": reader.len(), "rate": started.map(|started| events as f64 / started.elapsed().as_secs_f64())}),
    )
}

async fn micro(factory: &Factory, pods: &Informer<Pod>, rounds: usize) -> Result<Value> {
    let lister = pods.lister();
    let queue = Workqueue::new(factory.clock().clone());
    let values = lister.buckets("label:app")?;
    let keys = lister.list().iter().map(|pod| pod.key().clone()).collect::<Vec<_>>();
    let started = Instant::now();
    let mut found = 0;
    for at in 0..rounds {
        found += black_box(lister.by_index("label:app", &values[at % values.len()].0)?).len();
    }
    let lookups = rounds as f64 / started.elapsed().as_secs_f64();
    let started = Instant::now();
    for at in (0..rounds).step_by(100) {
        (at..at + 100).for_each(|at| queue.add(keys[at % keys.len()].clone()));
        for _ in 0..100 {
            drop(black_box(queue.get().await));
        }
    }
    Ok(json!({"lookups": lookups, "found": found, "keys": rounds as f64 / started.elapsed().as_secs_f64()}))
}

/// The p99 from the server to a handler, in ms, in each of the phases, while a viewer reads the newest index.
async fn lag(pods: &Informer<Pod>, inspector: &Inspector) -> Result<Value> {
    let lags = Arc::<Mutex<Vec<f64>>>::default();
    let noted = lags.clone();
    pods.listen("lag", move |event: Event<Pod>| {
        if let (Event::Update { new, .. }, Ok(now)) = (&event, UNIX_EPOCH.elapsed()) {
            noted.lock().push((now.as_micros() as f64 - new.resource_version().parse().unwrap_or(f64::NAN)) / 1e3);
        }
        std::future::ready(())
    });
    tokio::time::sleep(Duration::from_secs(2)).await;
    let [filled, unique] = crate::screens::FIELD_INDEXES;
    let mut figures = json!({});
    let order = async |command| inspector.command("pods".to_owned(), command).await.ok();
    for (phase, index) in ["label:app", filled, unique].into_iter().enumerate() {
        if index == unique {
            pods.add_index(unique.parse()?)?;
        }
        lags.lock().clear();
        for _ in 0..50 {
            if inspector.page(Query::new("pods", List::Buckets(index.to_owned()), 40)).await.is_ok() && index == filled
            {
                order(inspect::Command::DropIndex(filled.to_owned())).await;
            }
            order(inspect::Command::AddIndex(index.to_owned())).await;
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        figures[phase.to_string()] = quantile(&lags.lock(), 0.99).into();
    }
    Ok(figures)
}
