//! Config files, themes, and the rest of what makes the program comfortable.

use serde_json::{Value, json};

use crate::support::apiserver::words;
use crate::support::pty::Pty;
use crate::support::*;

/// In version 1 of the formats, with a theme beside it. Both must open for ever.
const FIXTURE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/fixtures/v1-config.yaml");

fn pick(dump: &Value, paths: &str) -> Value {
    paths.split(' ').map(|path| json!(dump.pointer(path))).collect()
}

#[test]
fn version_1_opens_whole_and_flags_win() {
    let dump = |args: &str| run(tui(&["dump", "--demo", "-o", "json", "--config", FIXTURE]).args(words(args))).json();
    let paths = "/informers/0/listeners/0/model /informers/0/listeners/0/resync/periodMs /informers/1/indexes/1/name /controllers/0/workers";
    assert_eq!(pick(&dump(""), paths), json!(["name=audit,delay=10ms", 45_000, "label:tier", 3]));
    let flags = "widgets --resync 5s --handler name=audit,policy=coalesce --controller name=sizer";
    assert_eq!(pick(&dump(flags), paths), json!(["name=audit,policy=coalesce", 5000, null, 1]));
}

#[test]
fn colours_follow_the_theme_and_the_terminal() {
    use vt100::Color::{Default, Idx, Rgb};
    for (variable, value, accent) in [
        ("COLORTERM", "truecolor", Rgb(255, 0, 135)),
        ("TERM", "xterm-256color", Idx(198)),
        ("TERM", "xterm", Idx(13)),
        ("NO_COLOR", "1", Default),
    ] {
        let mut ui = Pty::spawn(tui(&["--demo", "--config", FIXTURE]).env(variable, value), 80, 24);
        let name = ui.sees(&["live"]).terminal.lock().unwrap().screen().cell(0, 1).unwrap().clone();
        assert_eq!((name.fgcolor(), name.bold()), (accent, true), "{variable}={value}");
    }
}

#[test]
fn a_fault_is_named_with_file_line_and_the_nearest_name() {
    let folder = scratch();
    for (flag, text, code, words) in [
        ("--config", "types: [pods]\nindexs: []\n", 2, ["mine.yaml:2", "did you mean indexes?"]),
        ("--config", "\nhandlers:\n- name=a,dealy=1s\n", 2, ["mine.yaml:3", "did you mean delay?"]),
        ("--config", "# mine\ntheme: drak\n", 2, ["mine.yaml:2", "did you mean dark?"]),
        ("--theme", "version: '1'\nroles:\n\ttext: red\n", 2, ["mine.yaml:3", "has a tab"]),
        ("--config", "version: 3\nnew: 1\n", 2, ["version 3", "reads versions 1 to 2"]),
        ("--theme", "version: 2\n", 2, ["version 2", "reads version 1"]),
        ("--config", "watch:\n  selectr: a=b\n", 2, ["mine.yaml:2", "did you mean selector?"]),
        ("--config", "watch:\n  namespace: Shop\n", 2, ["mine.yaml:2", "lower-case"]),
        ("--theme", "roles:\n  acent: red\n", 2, ["mine.yaml:2", "did you mean accent?"]),
        ("--theme", "roles:\n  text: plain\n  bad: bold rde\n", 2, ["mine.yaml:3", "did you mean red?"]),
        ("--config", "types:\n- pods\n- widgts\n", 1, ["mine.yaml:3", "did you mean widgets?"]),
    ] {
        std::fs::write(folder.path().join("mine.yaml"), text).unwrap();
        let mode = if code == 1 { "dump" } else { "pods" };
        run(tui(&[mode, "--demo", flag, "mine.yaml"]).current_dir(folder.path())).fails(code, &words);
    }
}

#[test]
fn only_the_usual_place_is_searched() {
    let folder = scratch();
    for path in ["kinformer/config.yaml", ".config/kinformer/config.yaml"].map(|path| folder.path().join(path)) {
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, "broken: [").unwrap();
    }
    let dump = |variable, value: &std::path::Path| {
        run(tui(&["dump", "--demo", "svc"]).current_dir(folder.path()).env(variable, value))
    };
    for variable in ["XDG_CONFIG_HOME", "HOME"] {
        dump(variable, folder.path()).fails(2, &["kinformer/config.yaml:"]);
        dump(variable, ".".as_ref()).ok();
    }
}

#[test]
fn saving_asks_before_it_replaces_and_reads_back() {
    let folder = scratch();
    let path = folder.path().join("mine.yaml");
    let mut ui = Pty::spawn(tui(&["--demo", "svc"]).current_dir(folder.path()), 100, 24);
    std::fs::write(&path, "precious").unwrap();
    ui.sees(&["live"])
        .send(":index app\r:handler name=x,filter=app in (a,b),exec=: \"#\", no\r:controller workers=4\rT");
    ui.send(":save mine.yaml\r").sees(&["mine.yaml", "Replace it?"]).send("n").sees(&["not saved"]);
    assert_eq!(std::fs::read_to_string(&path).unwrap(), "precious");
    ui.send(":save no/such/file\r").sees(&["cannot write no/such/file"]);
    ui.send(":save mine.yaml\r").sees(&["Replace it?"]).send("y").sees(&["saved mine.yaml"]);
    assert_has(&std::fs::read_to_string(&path).unwrap(), &["version: 2", "theme: dark"]);
    let dump = run(tui(&["dump", "--demo", "-o", "json", "--config"]).arg(&path)).json();
    let paths = "/informers/1 /informers/0/indexes/1/name /informers/0/listeners/0/model /controllers/0/workers";
    assert_eq!(pick(&dump, paths), json!([null, "label:app", "name=x,filter=app in (a,b),exec=: \"#\", no", 4]));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn lessons_completions_and_the_version() {
    let lessons = run(&mut tui(&["learn", "--list"])).ok();
    assert_eq!(
        lessons.lines().count(),
        std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/lessons")).unwrap().count()
    );
    run(&mut tui(&["learn", "resnyc"])).fails(2, &["did you mean resync?"]);
    let mut ui = Pty::spawn(&tui(&["learn", "resync"]), 160, 45);
    ui.sees(&["Resync is not relist", "Step 1 of 4"])
        .send("\r")
        .sees(&["Predict"])
        .send("c")
        .sees(&["Right:", "3 objects so far"]);
    assert_eq!(ui.send("q").ends_cleanly(), 0);
    let script = run(&mut tui(&["completions", "bash"])).ok();
    assert_has(&script, &["--replay", "complete -F"]);
    assert_has(&run(&mut tui(&["--version"])).ok(), &[env!("CARGO_PKG_VERSION")]);
}

#[test]
fn nesting_past_the_limit_is_refused_by_name() {
    let folder = scratch();
    for opening in ["[", "{a: ", "[\"]\", ", "- "] {
        std::fs::write(folder.path().join("deep.yaml"), format!("types:\n  {}", opening.repeat(40_000))).unwrap();
        for args in ["--demo --config deep.yaml", "--demo --theme deep.yaml", "learn --check deep.yaml"] {
            run(tui(&[]).args(words(args)).current_dir(folder.path())).fails(2, &["deep.yaml", "limit of 128 levels"]);
        }
    }
}

#[test]
fn a_saved_config_gives_the_same_session() {
    use crate::support::apiserver::{ApiServer, namespace, object};
    let Some(server) = ApiServer::shared() else { return };
    let map = |key, label| object("v1", "ConfigMap", key, json!({"metadata": {"labels": {"saved": label}}}));
    server.apply([namespace("saved"), map("saved/in", "yes"), map("saved/out", "no"), map("default/saved", "yes")]);
    let file = server.path("saved.yaml").display().to_string();
    let flags =
        "cm -n saved -l saved=yes --field-selector metadata.name!=x --metadata-only --queue keyed --show-secrets";
    Pty::spawn(&server.tui(flags), 160, 24).sees(&["live"]).send(&format!(":save {file}\r")).sees(&["saved /"]);
    assert!(!std::fs::read_to_string(&file).unwrap().to_lowercase().contains("secret"));
    let paths = "/informers/0/namespace /informers/0/objects /informers/0/metadataOnly /informers/0/queue/kind";
    let dump = |args: &str| pick(&server.run(&format!("dump -o json --config {file} {args}")).json(), paths);
    assert_eq!(dump(""), json!(["saved", 1, true, "keyed"]));
    assert_eq!(dump("-A"), json!([null, 2, true, "keyed"]), "flags win");
    assert_eq!(dump("cm"), json!(["saved", 2, false, "keyed"]), "the selectors go with the file's types");
}

#[test]
fn version_2_opens_whole() {
    let fixture = FIXTURE.replace("v1-config", "v2-config");
    let dump = run(&mut tui(&["dump", "--demo", "-o", "json", "--config", &fixture])).json();
    let paths = "/informers/0/resource /informers/0/namespace /informers/0/metadataOnly /informers/0/queue/kind";
    assert_eq!(pick(&dump, paths), json!(["pods", "shop", true, "keyed"]));
    let mut ui = Pty::spawn(&tui(&["--demo", "--config", &fixture]), 200, 24);
    ui.sees(&["namespace shop · app=web · metadata.name!=none · metadata only"]);
}
