//! Connecting, with kubectl as the judge.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE_NO_PAD};
use serde_json::{Value, json};

use crate::support::apiserver::*;
use crate::support::proxy::{Protocol, Proxy};
use crate::support::pty::Pty;
use crate::support::*;

pub struct Court {
    pub server: Arc<ApiServer>,
    pub folder: tempfile::TempDir,
}

impl Court {
    pub fn open() -> Option<Self> {
        Some(Self { server: ApiServer::shared()?, folder: scratch() })
    }

    pub fn file(&self, name: &str, content: impl AsRef<[u8]>) -> PathBuf {
        let path = self.folder.path().join(name);
        std::fs::write(&path, content).unwrap();
        path
    }

    pub fn config(&self, cluster: Value, user: Value) -> PathBuf {
        self.file("config", self.server.config(cluster, user).to_string())
    }

    /// Both connect, or both fail. It returns our complaint.
    #[track_caller]
    pub fn judge(&self, case: &str, kubeconfig: impl AsRef<Path>, env: &[(&str, &str)], connects: bool) -> String {
        let commands = [self.server.kubectl_command("get ns"), self.server.tui("dump ns")];
        let [theirs, ours] =
            commands.map(|mut c| run(c.env("KUBECONFIG", kubeconfig.as_ref()).envs(env.iter().copied())));
        assert_eq!(theirs.code == 0, connects, "kubectl, {case}: {}", theirs.err);
        assert_eq!(ours.code == 0, connects, "{case}: {}", ours.err);
        assert!(!(ours.out + &ours.err).contains(ADMIN_TOKEN), "{case}");
        ours.err
    }

    fn yaml(&self) -> String {
        format!(
            "apiVersion: v1\nkind: Config\ncurrent-context: c\nclusters:\n- name: k\n  cluster:\n    server: \
             https://127.0.0.1:{}\n    certificate-authority: {}\ncontexts:\n- name: c\n  context: {{cluster: k, user: u}}\n\
             users:\n- name: u\n  user:\n    token: {ADMIN_TOKEN}\n",
            self.server.port,
            self.server.path("certs/apiserver.crt").display()
        )
    }
}

pub fn admin() -> Value {
    json!({"token": ADMIN_TOKEN})
}

pub fn plugin(script: &str) -> Value {
    let api = "client.authentication.k8s.io/v1";
    let print = format!(
        r#"give() {{ echo '{{"apiVersion":"{api}","kind":"ExecCredential","status":{{"token":"'"$1"'"}}}}'; }}"#
    );
    json!({"exec": {"apiVersion": api, "command": "sh", "args": ["-c", format!("{print}; {script}")],
        "interactiveMode": "IfAvailable", "env": [{"name": "GIVEN", "value": ADMIN_TOKEN}]}})
}

#[test]
fn kubeconfigs_are_read_as_people_save_them() {
    let Some(court) = Court::open() else { return };
    let yaml = court.yaml();
    let utf16 =
        |bytes: fn(u16) -> [u8; 2]| format!("\u{feff}{yaml}").encode_utf16().flat_map(bytes).collect::<Vec<_>>();
    let pem = BASE64_STANDARD.encode(std::fs::read(court.server.path("certs/apiserver.crt")).unwrap());
    let folded: String = pem.as_bytes().chunks(64).map(|line| format!("      {}\n", line.escape_ascii())).collect();
    let authority = yaml.lines().find(|line| line.contains("certificate-authority")).unwrap();
    for (case, bytes) in [
        ("byte-order mark", format!("\u{feff}{yaml}").into_bytes()),
        ("UTF-16 LE", utf16(u16::to_le_bytes)),
        ("UTF-16 BE", utf16(u16::to_be_bytes)),
        ("CRLF", yaml.replace('\n', "\r\n").into()),
        ("document markers", format!("# mine\n---\n{yaml}...\n---\n").into()),
        ("no header", yaml.replace("apiVersion: v1\nkind: Config\n", "").into()),
        ("unknown and null fields", format!("{yaml}preferences: null\nextensions: null\nmine: [1]\n").into()),
        ("a key twice", format!("current-context: old\n{yaml}").into()),
        (
            "merge keys",
            format!(
                "mine: &it {{token: {ADMIN_TOKEN}}}\n{}",
                yaml.replace(&format!("token: {ADMIN_TOKEN}"), "<<: *it")
            )
            .into(),
        ),
        ("folded base64", yaml.replace(authority, &format!("    certificate-authority-data: |\n{folded}")).into()),
        ("JSON with tabs", format!("{:#}", court.server.config(json!({}), admin())).replace("  ", "\t").into()),
    ] {
        court.judge(case, court.file("config", bytes), &[], true);
    }
    let (first, second) = yaml.split_once("users:").unwrap();
    let a = court.file("a", format!("{first}users: null\n"));
    let b = court.file("b", format!("current-context: loses\nclusters: [{{name: k, cluster: {{}}}}]\nusers:{second}"));
    let merged = format!("{}:missing::{}:{}", a.display(), court.file("empty", "").display(), b.display());
    court.judge("merged", merged, &[], true);
}

#[test]
fn a_broken_kubeconfig_is_named_and_never_replaced_by_the_pods_identity() {
    let Some(court) = Court::open() else { return };
    let yaml = court.yaml();
    let pod = [("KUBERNETES_SERVICE_HOST", "127.0.0.1"), ("KUBERNETES_SERVICE_PORT", "1")];
    let typo = court.file("typo", yaml.replace("token: ", "token: ["));
    assert_has(&court.judge("typo", &typo, &pod, false), &[typo.to_str().unwrap(), "not valid YAML"]);
    let lost = court.file("lost", yaml.replace("current-context: c", "current-context: d"));
    assert_has(&court.judge("context", lost, &pod, false), &["no context \"d\"", "its contexts: c"]);
    assert_has(&court.judge("token", court.config(json!({}), json!({"token": "x"})), &[], false), &["unauthorized"]);
    let stranger = json!({"certificate-authority": court.server.path("ca.crt")});
    assert_has(&court.judge("authority", court.config(stranger, admin()), &[], false), &["certificate"]);
    run(&mut tui(&["dump"])).fails(1, &["no kubeconfig", "--demo"]);
    let huge = court.file("huge", "#".repeat(17 << 20));
    run(tui(&["dump", "--kubeconfig"]).arg(huge)).fails(1, &["limit of 16 MiB"]);
}

#[test]
fn proxies_and_addresses_are_chosen_as_kubectl_does() {
    let Some(court) = Court::open() else { return };
    let port = court.server.port;
    // A name that only the proxy can resolve.
    let far = json!({"server": "https://api.invalid:6443", "tls-server-name": "kubernetes"});
    for (protocol, start, heard) in [
        (Protocol::Connect, "http://", "CONNECT api.invalid:6443"),
        (Protocol::Connect, "http://me:p%40ss@", "Basic bWU6cEBzcw=="),
        (Protocol::Socks5, "socks5://", "api.invalid"),
        (Protocol::Socks5, "socks5://me:p%40ss@", "p@ss"),
    ] {
        let proxy = Proxy::start("127.0.0.1", protocol, port).unwrap();
        let url = format!("{start}127.0.0.1:{}", proxy.port);
        let mut cluster = far.clone();
        court.judge(&url, court.config(far.clone(), admin()), &[("HTTPS_PROXY", &url), ("NO_PROXY", "a.test")], true);
        cluster["proxy-url"] = url.clone().into();
        court.judge(&url, court.config(cluster, admin()), &[], true);
        proxy.greetings.lock().unwrap().iter().for_each(|greeting| assert_has(greeting, &[heard]));
    }
    let dead = format!("http://127.0.0.1:{}", free_port());
    court.judge(
        "NO_PROXY",
        court.config(json!({}), admin()),
        &[("HTTPS_PROXY", &dead), ("NO_PROXY", "127.0.0.1")],
        true,
    );
    let insecure = json!({"certificate-authority": null, "insecure-skip-tls-verify": true});
    court.judge("insecure", court.config(insecure, admin()), &[], true);
    court.judge("a slash", court.config(json!({"server": format!("https://127.0.0.1:{port}/")}), admin()), &[], true);
    let own_authority = json!({"certificate-authority": court.server.path("ca.crt"), "tls-server-name": "clients"});
    court.judge("its own authority", court.config(own_authority, admin()), &[], true);
    court.judge("another's authority", court.config(json!({"tls-server-name": "clients"}), admin()), &[], false);
    court.judge("wrong name", court.config(json!({"tls-server-name": "other"}), admin()), &[], false);
    let Some(six) = Proxy::start("::1", Protocol::Plain, port).ok().or_else(|| tools::left_out("no IPv6 loopback"))
    else {
        return;
    };
    let cluster = json!({"server": format!("https://[::1]:{}", six.port), "tls-server-name": "kubernetes"});
    court.judge("IPv6", court.config(cluster, admin()), &[], true);
}

#[test]
fn every_kind_of_credential() {
    let Some(court) = Court::open() else { return };
    let at = court.folder.path().display();
    court.file("token", format!("{ADMIN_TOKEN}\n"));
    court.file("v3", "extendedKeyUsage=clientAuth");
    // Without extensions, openssl before 3.2 makes a version 1 certificate, as most guides to adding a user do.
    for (name, key, more) in
        [("rsa", "rsa:2048", String::new()), ("ec", "ec -pkeyopt ec_paramgen_curve:P-256", format!("-extfile {at}/v3"))]
    {
        court.server.openssl(&format!(
            "req -newkey {key} -nodes -keyout {at}/{name}.key -out {at}/csr -subj /CN=x/O=system:masters"
        ));
        court.server.openssl(&format!(
            "x509 -req -in {at}/csr -CA ca.crt -CAkey ca.key -set_serial 1 -out {at}/{name}.crt {more}"
        ));
    }
    let text = |name: &str| std::fs::read_to_string(court.folder.path().join(name)).unwrap();
    let identity = json!({"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential",
        "status": {"clientCertificateData": text("ec.crt"), "clientKeyData": text("ec.key")}});
    court.file("identity", identity.to_string());
    let oidc = |token: &str| {
        json!({"auth-provider": {"name": "oidc", "config":
        {"id-token": token, "client-id": "x", "idp-issuer-url": "https://127.0.0.1:1"}}})
    };
    let data = |name| BASE64_STANDARD.encode(text(name));
    for (case, user, connects) in [
        ("token file", json!({"tokenFile": "token"}), true),
        ("certificate files", json!({"client-certificate": "rsa.crt", "client-key": "rsa.key"}), true),
        (
            "certificate data",
            json!({"client-certificate-data": data("ec.crt"), "client-key-data": data("ec.key")}),
            true,
        ),
        ("the wrong key", json!({"client-certificate": "rsa.crt", "client-key": "ec.key"}), false),
        ("plugin", plugin("give $GIVEN"), true),
        ("plugin with a certificate", plugin(&format!("cat {at}/identity")), true),
        ("plugin that fails", plugin("exit 3"), false),
        ("id-token", oidc(ID_TOKEN), true),
        ("impersonation", json!({"token": ADMIN_TOKEN, "as": "x", "as-groups": ["system:masters"]}), true),
        ("impersonation without rights", json!({"token": ADMIN_TOKEN, "as": "x"}), false),
    ] {
        court.judge(case, court.config(json!({}), user), &[], connects);
    }
    let expired = oidc(&format!("e30.{}.x", BASE64_URL_SAFE_NO_PAD.encode(r#"{"exp":1}"#)));
    assert_has(&court.judge("expired", court.config(json!({}), expired), &[], false), &["expired", "to renew it"]);
    court.server.run("dump ns --as nobody").fails(1, &["cannot list namespaces", "nobody"]);
    court.server.run("dump ns --as nobody --as-group system:masters").ok();
}

/// A mount namespace gives the program the files that a pod has.
#[test]
fn in_a_pod() {
    let Some(court) = Court::open() else { return };
    court.file("token", ADMIN_TOKEN);
    court.file("namespace", "kube-system\n");
    court.file("ca.crt", std::fs::read(court.server.path("certs/apiserver.crt")).unwrap());
    let home = "/var/run/secrets/kubernetes.io/serviceaccount";
    let script = format!(
        "mount -t tmpfs none /var/run && mkdir -p {home} && cp * {home} && echo mounted && exec \"$0\" dump cm"
    );
    let mut command = isolated("unshare");
    command.args(["-rm", "sh", "-c", &script, BINARY]).current_dir(court.folder.path());
    command.env("KUBERNETES_SERVICE_HOST", "127.0.0.1").env("KUBERNETES_SERVICE_PORT", court.server.port.to_string());
    if !command.output().is_ok_and(|output| output.stdout.starts_with(b"mounted")) {
        return tools::left_out("this system gives no mount namespace").unwrap_or(());
    }
    assert_has(&run(&mut command).ok(), &["in-cluster · namespace kube-system", "live"]);
    assert_has(&run(command.env("POD_NAMESPACE", "kube-public")).ok(), &["namespace kube-public"]);
    // A name that only the proxy can resolve.
    let proxy = Proxy::start("127.0.0.1", Protocol::Connect, court.server.port).unwrap();
    command
        .env("KUBERNETES_SERVICE_HOST", "kubernetes.default.svc")
        .env("HTTPS_PROXY", format!("http://127.0.0.1:{}", proxy.port));
    run(&mut command).ok();
    assert_has(&proxy.greetings.lock().unwrap()[0], &["CONNECT kubernetes.default.svc"]);
}

#[test]
fn a_plugin_may_prompt_at_the_start_and_its_later_failure_is_shown() {
    let Some(court) = Court::open() else { return };
    let server = &court.server;
    let at = court.folder.path().display();
    server.apply([namespace("k4"), pod("k4/web", json!({}))]);
    server.kubectl("-n k4 create role read --verb=list,watch --resource=pods");
    server.kubectl("-n k4 create rolebinding read --role=read --serviceaccount=k4:me");
    server.kubectl("-n k4 create serviceaccount me");
    court.file("token", server.kubectl("-n k4 create token me"));
    let script = format!(
        "cd {at}; if [ ! -e asked ]; then printf 'PIN? ' >&2; read pin; echo $pin >asked; fi; \
         if [ -e token ]; then give $(cat token); else printf '\\033[2Jlogin refused\\n' >&2; exit 1; fi"
    );
    let mut command = server.tui("pods -n k4 --watch-timeout 1s");
    let mut ui = Pty::spawn(command.env("KUBECONFIG", court.config(json!({}), plugin(&script))), 120, 30);
    ui.sees(&["PIN?"]).send("1234\r").sees(&["live", "1 object"]);
    assert_eq!(std::fs::read_to_string(court.folder.path().join("asked")).unwrap(), "1234\n");
    std::fs::remove_file(court.folder.path().join("token")).unwrap();
    server.kubectl("-n k4 delete serviceaccount me");
    ui.sees(&["STALE", "unauthorized", "refused"]).send("2").sees(&["NAME", "web", "stale"]);
    assert!(!String::from_utf8_lossy(&ui.raw.lock().unwrap()).contains("\x1b[2Jlogin"));
    court.file("token", ADMIN_TOKEN);
    ui.sees(&["· live"]);
}

/// The policies are those of kubectl 1.35 and later.
#[test]
fn a_kuberc_decides_which_exec_plugins_run() {
    let Some(server) = ApiServer::shared() else { return };
    let home = scratch();
    std::fs::create_dir(home.path().join(".kube")).unwrap();
    let credential = json!({"kind": "ExecCredential", "status": {"token": ADMIN_TOKEN}});
    let plugin = json!({"apiVersion": "client.authentication.k8s.io/v1", "command": "sh", "interactiveMode": "Never",
        "args": ["-c", format!("touch ran; echo '{credential}'")]});
    std::fs::write(home.path().join(".kube/config"), server.config(json!({}), json!({"exec": plugin})).to_string())
        .unwrap();
    let sh = tools::on_path("sh").unwrap();
    let allowing = |entry: &str| format!("credentialPluginPolicy: Allowlist\ncredentialPluginAllowlist: [{{{entry}}}]");
    let deny = "credentialPluginPolicy: DenyAll".to_owned();
    for (settings, variable, refusal) in [
        (String::new(), "", None),
        (deny.clone(), "", Some("DenyAll")),
        (deny.clone(), "KUBERC=off", None),
        (deny, "KUBECTL_KUBERC=false", None),
        (String::new(), "KUBERC=missing", Some("missing")),
        (allowing("command: sh"), "", None),
        (allowing(&format!("name: {}", sh.display())), "", None),
        (allowing("command: /opt/sh"), "", Some("not in the credentialPluginAllowlist")),
        ("credentialPluginPolicy: denyall".to_owned(), "", Some("denyall")),
        ("credentialPluginPolicy: [DenyAll".to_owned(), "", Some("not valid YAML")),
    ] {
        let kuberc =
            format!("kind: Other\n---\napiVersion: kubectl.config.k8s.io/v1beta1\nkind: Preference\n{settings}\n");
        std::fs::write(home.path().join(".kube/kuberc"), kuberc).unwrap();
        let mut dump = tui(&["dump", "namespaces"]);
        let ran = run(dump.env("HOME", home.path()).envs(variable.split_once('=')).current_dir(home.path()));
        assert_eq!(std::fs::remove_file(home.path().join("ran")).is_ok(), refusal.is_none(), "{settings} {variable}");
        match refusal {
            Some(words) => ran.fails(1, &["the exec plugin sh is not run", words]),
            None => ran.ok(),
        };
    }
}

async fn works(client: &kube::Client) -> bool {
    client.request_text(http::Request::get("/api/v1/namespaces?limit=1").body(Vec::new()).unwrap()).await.is_ok()
}

#[tokio::test(flavor = "multi_thread")]
async fn an_oidc_token_that_kubectl_has_renewed_is_read_again() {
    let Some(court) = Court::open() else { return };
    let config = |token: &str| {
        court.config(json!({}), json!({"auth-provider": {"name": "oidc", "config": {"id-token": token}}}))
    };
    let client = connect(&config(&format!("{ID_TOKEN}revoked"))).await;
    assert!(!works(&client).await);
    let renewed = config(ID_TOKEN);
    let written = std::fs::read(&renewed).unwrap();
    eventually("the new token", async || works(&client).await).await;
    assert_eq!(std::fs::read(&renewed).unwrap(), written);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_token_file_leaves_the_last_token_in_use() {
    let Some(court) = Court::open() else { return };
    let config = court.config(json!({}), json!({"tokenFile": "token"}));
    court.file("token", "\n");
    let refusal = kinformer::Connector::new().kubeconfig(&config).connect().await.unwrap_err();
    assert_has(&refusal.to_string(), &["cannot read the token file", "it is empty"]);

    // A 401 makes it read the file. Without a token, the server would answer 403, to an anonymous user.
    court.file("token", "revoked");
    let client = connect(&config).await;
    court.file("token", "");
    let answer = client.send(http::Request::get("/api/v1/namespaces").body(Vec::new().into()).unwrap()).await;
    assert_eq!(answer.unwrap().status(), 401);
    court.file("token", ADMIN_TOKEN);
    eventually("the new token", async || works(&client).await).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn a_new_authority_is_read_without_running_the_plugin_again() {
    let Some(court) = Court::open() else { return };
    let authority = |name: &str| court.file("authority", std::fs::read(court.server.path(name)).unwrap());
    let runs = court.folder.path().join("runs");
    let user = plugin(&format!("echo >>{}; give $GIVEN", runs.display()));
    let client = connect(&court.config(json!({"certificate-authority": authority("ca.crt")}), user)).await;
    assert!(!works(&client).await);
    authority("certs/apiserver.crt");
    eventually("the new authority", async || works(&client).await).await;
    assert_eq!(std::fs::read_to_string(runs).unwrap(), "\n");
}
