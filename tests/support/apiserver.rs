//! A real kube-apiserver with its etcd, on loopback.

use std::io::Write;
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, OnceLock};

use kinformer::Connector;
use serde_json::{Value, json};

use super::etcd::Etcd;
use super::proxy::{Protocol, Proxy};
use super::{Ran, isolated, run, scratch, tools, tui, until};

pub const ADMIN_TOKEN: &str = "admin-token-8c1f";
/// Of an administrator whose every request is in `audit.log`.
pub const AUDITED_TOKEN: &str = "audited-token-55ab";
/// An administrator's, in the form of an OIDC token that expires in 2100.
pub const ID_TOKEN: &str = "e30.eyJleHAiOjQxMDI0NDQ4MDB9.c2ln";
const AUDIT_POLICY: &str = "{apiVersion: audit.k8s.io/v1, kind: Policy, rules: [{level: Metadata, users: [audited]}]}";

/// A server that ends when this is dropped, or when the tests' process dies in any way.
pub struct Daemon(Child);

impl Daemon {
    pub fn spawn(program: &Path, args: &[String], folder: &Path) -> Self {
        let log = std::fs::File::create(folder.join(program.file_name().unwrap()).with_extension("log")).unwrap();
        let mut command = isolated("sh");
        command.args(["-c", r#""$@" & read -r _; kill -9 $!; wait"#, "sh"]).arg(program).args(args).current_dir(folder);
        // When whoever started the tests exits, the kernel wakes the stopped members of their group. Some tests stop theirs.
        std::os::unix::process::CommandExt::process_group(&mut command, 0);
        Self(command.stdin(Stdio::piped()).stdout(log.try_clone().unwrap()).stderr(log).spawn().unwrap())
    }
}

impl Daemon {
    /// The program's own PID, which is the shell's one child.
    #[cfg(target_os = "linux")]
    pub fn pid(&self) -> u32 {
        let children = format!("/proc/{0}/task/{0}/children", self.0.id());
        until("the program", || std::fs::read_to_string(&children).ok()?.trim().parse().ok())
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        drop(self.0.stdin.take());
        let _ = self.0.wait();
    }
}

/// A port below the range that the system hands to outgoing connections, so it is still free after a restart.
pub fn free_port() -> u16 {
    static NEXT: Mutex<u16> = Mutex::new(0);
    let mut next = NEXT.lock().unwrap();
    loop {
        *next += 1;
        let port = 10_000 + (std::process::id() as u16 % 200) * 100 + *next % 2000;
        if TcpListener::bind(("127.0.0.1", port)).is_ok() {
            return port;
        }
    }
}

pub struct ApiServer {
    pub port: u16,
    pub etcd_port: u16,
    /// For the next start.
    pub more_flags: Mutex<String>,
    programs: [PathBuf; 2],
    server: Mutex<Option<Daemon>>,
    pub etcd: Etcd,
    pub folder: tempfile::TempDir,
}

impl ApiServer {
    /// The server of the whole suite. Each test keeps to names of its own.
    pub fn shared() -> Option<Arc<Self>> {
        static SHARED: OnceLock<Option<(Arc<ApiServer>, Child)>> = OnceLock::new();
        let [etcd, ..] =
            [tools::kubernetes("etcd")?, tools::kubernetes("kube-apiserver")?, tools::kubernetes("kubectl")?];
        let start = || {
            let server = Self::start(&etcd)?;
            let sweeper = server.sweeper();
            Some((Arc::new(server), sweeper))
        };
        SHARED.get_or_init(start).as_ref().map(|(server, _)| server.clone())
    }

    /// One of its own, for a test that stops it, changes its flags, or runs kube-controller-manager on it.
    pub fn start(etcd: &Path) -> Option<Self> {
        Self::with_flags(etcd, None, "")
    }

    /// With more flags, and perhaps with etcd's data in a folder that outlives it.
    pub fn with_flags(etcd: &Path, data: Option<&Path>, flags: &str) -> Option<Self> {
        let programs = [tools::kubernetes("kube-apiserver")?, tools::kubernetes("kubectl")?];
        let folder = scratch();
        let port = free_port();
        let etcd_port = free_port();
        let etcd = Etcd::start(etcd, etcd_port, &data.map_or(folder.path().join("etcd"), Into::into), folder.path());
        let users = [(ADMIN_TOKEN, "admin"), (AUDITED_TOKEN, "audited"), (ID_TOKEN, "oidc")];
        let tokens = users.map(|(token, user)| format!("{token},{user},{user},system:masters\n")).concat();
        std::fs::write(folder.path().join("tokens.csv"), tokens).unwrap();
        std::fs::write(folder.path().join("audit.yaml"), format!("---\n{AUDIT_POLICY}")).unwrap();
        let server = Self {
            port,
            etcd_port,
            more_flags: Mutex::new(flags.to_owned()),
            programs,
            server: Mutex::default(),
            etcd,
            folder,
        };
        server.openssl("req -x509 -newkey rsa:2048 -nodes -keyout ca.key -out ca.crt -subj /CN=clients -days 2 -addext subjectAltName=DNS:clients");
        std::fs::write(server.kubeconfig(), server.config(json!({}), json!({"token": ADMIN_TOKEN})).to_string())
            .unwrap();
        server.restart();
        Some(server)
    }

    /// A static is never dropped, so this process removes the folder once the tests' own has ended.
    pub fn sweeper(&self) -> Child {
        let mut sweeper = isolated("sh");
        sweeper.args(["-c", r#"read -r _; sleep 1; rm -rf "$1""#, "sh"]).arg(self.folder.path());
        sweeper.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap()
    }

    pub fn openssl(&self, args: &str) {
        run(isolated("openssl").args(words(args)).current_dir(self.folder.path())).ok();
    }

    /// Kills the API server, if it runs, and starts it.
    pub fn restart(&self) {
        let Self { port, etcd_port, .. } = self;
        let args = format!(
            "--etcd-servers=http://127.0.0.1:{etcd_port} --cert-dir=certs --secure-port={port} --bind-address=127.0.0.1 \
             --advertise-address=127.0.0.1 --endpoint-reconciler-type=none --service-account-key-file=ca.key \
             --service-account-signing-key-file=ca.key --service-account-issuer=https://localhost \
             --token-auth-file=tokens.csv --client-ca-file=ca.crt --authorization-mode=RBAC \
             --disable-admission-plugins=ServiceAccount --service-cluster-ip-range=10.0.0.0/24 \
             --audit-policy-file=audit.yaml --audit-log-path=audit.log --tls-sni-cert-key=ca.crt,ca.key:clients {}",
            self.more_flags.lock().unwrap()
        );
        self.kill();
        *self.server.lock().unwrap() = Some(Daemon::spawn(&self.programs[0], &words(&args), self.folder.path()));
        until("the API server", || (run(&mut self.kubectl_command("get --raw /readyz")).code == 0).then_some(()));
    }

    #[cfg(target_os = "linux")]
    pub fn pid(&self) -> u32 {
        self.server.lock().unwrap().as_ref().unwrap().pid()
    }

    pub fn kill(&self) {
        self.server.lock().unwrap().take();
    }

    /// Puts etcd back to its last snapshot, as after a disaster.
    pub fn restore(&self) {
        self.kill();
        self.etcd.restore();
        self.restart();
    }

    /// A proxy in front of it, and an administrator's kubeconfig that goes through that, with changes to the cluster.
    pub fn behind_a_proxy(&self, mut cluster: Value) -> (Arc<Proxy>, PathBuf) {
        let proxy = Proxy::start("127.0.0.1", Protocol::Plain, self.port).unwrap();
        cluster["server"] = format!("https://127.0.0.1:{}", proxy.port).into();
        let path = self.path(&format!("through-{}", proxy.port));
        std::fs::write(&path, self.config(cluster, json!({"token": ADMIN_TOKEN})).to_string()).unwrap();
        (proxy, path)
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    pub fn kubeconfig(&self) -> PathBuf {
        self.path("kubeconfig")
    }

    /// A kubeconfig for this user, with changes to the cluster's entry.
    pub fn config(&self, cluster: Value, user: Value) -> Value {
        let mut entry = json!({"server": format!("https://127.0.0.1:{}", self.port),
            "certificate-authority": self.path("certs/apiserver.crt")});
        json_patch::merge(&mut entry, &cluster);
        json!({"apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": entry}], "users": [{"name": "test", "user": user}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test"}}]})
    }

    pub fn kubectl_command(&self, args: &str) -> Command {
        let mut command = isolated(&self.programs[1]);
        command.env("KUBECONFIG", self.kubeconfig()).env("KUBECACHEDIR", self.path("cache")).args(words(args));
        command
    }

    #[track_caller]
    pub fn kubectl(&self, args: &str) -> String {
        run(&mut self.kubectl_command(args)).ok()
    }

    #[track_caller]
    pub fn apply(&self, objects: impl IntoIterator<Item = Value>) {
        self.send("apply", objects);
    }

    /// Runs a kubectl command, such as `create`, on these objects.
    #[track_caller]
    pub fn send(&self, command: &str, objects: impl IntoIterator<Item = Value>) {
        let mut file = tempfile::NamedTempFile::new_in(self.folder.path()).unwrap();
        let list = json!({"apiVersion": "v1", "kind": "List", "items": objects.into_iter().collect::<Vec<_>>()});
        file.write_all(list.to_string().as_bytes()).unwrap();
        run(self.kubectl_command(&format!("{command} --validate=false -f")).arg(file.path())).ok();
    }

    /// Installs `PLURAL.example.com`, with any fields, a status subresource, and a printer column.
    pub fn install(&self, kind: &str) {
        let plural = format!("{}s", kind.to_lowercase());
        let version = json!({"name": "v1", "served": true, "storage": true, "subresources": {"status": {}},
            "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            "additionalPrinterColumns": [{"name": "Colour", "type": "string", "jsonPath": ".spec.colour"}]});
        self.apply([json!({"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
            "metadata": {"name": format!("{plural}.example.com")}, "spec": {"group": "example.com", "scope": "Namespaced",
            "names": {"kind": kind, "plural": plural, "shortNames": [format!("x{}", &plural[..3])]}, "versions": [version]}})]);
        until("the new type", || {
            (run(&mut self.kubectl_command(&format!("get {plural}.example.com"))).code == 0).then_some(())
        });
    }

    pub fn tui(&self, args: &str) -> Command {
        let mut command = tui(&[]);
        command.env("KUBECONFIG", self.kubeconfig()).args(words(args));
        command
    }

    pub fn run(&self, args: &str) -> Ran {
        run(&mut self.tui(args))
    }

    pub async fn client(&self) -> kube::Client {
        connect(&self.kubeconfig()).await
    }
}

pub async fn connect(kubeconfig: &Path) -> kube::Client {
    Connector::new().kubeconfig(kubeconfig).connect().await.unwrap().client
}

pub fn words(text: &str) -> Vec<String> {
    shell_words::split(text).unwrap()
}

pub fn object(api_version: &str, kind: &str, key: &str, rest: Value) -> Value {
    let key = kinformer::Key::from(key);
    let mut object = json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": key.name()}});
    json_patch::merge(&mut object, &json!({"metadata": {"namespace": key.namespace()}}));
    json_patch::merge(&mut object, &rest);
    object
}

pub fn namespace(name: &str) -> Value {
    object("v1", "Namespace", name, json!({}))
}

pub fn pod(key: &str, labels: Value) -> Value {
    let spec = json!({"containers": [{"name": "main", "image": "example.com/main:1"}]});
    object("v1", "Pod", key, json!({"metadata": {"labels": labels}, "spec": spec}))
}
