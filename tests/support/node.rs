//! A cluster of one node that runs real pods. It needs root.
//!
//! It has a network namespace of its own, with no way out. A thread that [enters](Node::enter) it reaches the API server
//! as a laptop would, and so do the threads and processes which that one starts.

use std::fs::{self, File};
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use nix::sched::{CloneFlags, setns, unshare};
use serde_json::{Value, json};

use super::apiserver::{ADMIN_TOKEN, ApiServer, Daemon, words};
use super::proxy::{Protocol, Proxy};
use super::{isolated, run, tools, until};

/// From a range that is kept for documentation.
const ADDRESS: &str = "192.0.2.1";
const OWN_NETWORK: &str = "/proc/thread-self/ns/net";
const RUNTIME: [&str; 4] = ["containerd", "runc", "busybox-static", "containernetworking-plugins"];

/// An image for the node.
#[derive(Default)]
pub struct Image<'a> {
    pub name: &'a str,
    /// It becomes `/manager`.
    pub program: Option<&'a Path>,
    pub has_a_shell: bool,
    /// As in a Dockerfile's `USER`.
    pub user: &'a str,
    pub passwd: &'a str,
    /// The file capabilities of `/manager`, as `setcap` takes them.
    pub capabilities: Option<&'a str>,
}

pub struct Node {
    kubelet: Daemon,
    _way_for_pods: Arc<Proxy>,
    network: File,
    pub server: Arc<ApiServer>,
}

/// Dropping it takes the thread back to the network that it came from.
pub struct Entered(File);

impl Drop for Entered {
    fn drop(&mut self) {
        setns(&self.0, CloneFlags::CLONE_NEWNET).unwrap();
    }
}

impl Node {
    /// Beside these images it has the busybox that the agent runs in. Each has a kubeconfig of an administrator.
    pub fn start(images: &[Image<'_>]) -> Option<Self> {
        if !nix::unistd::geteuid().is_root() {
            return tools::say_left_out("a kubelet needs root");
        }
        let runtime = tools::debian("container-runtime", &RUNTIME)?;
        let kubelet = tools::conda("kubelet", "kubernetes-node=1.34")?;
        let etcd = tools::kubernetes("etcd")?;
        let _entered = Entered(File::open(OWN_NETWORK).unwrap());
        unshare(CloneFlags::CLONE_NEWNET).unwrap();
        let address = format!("address add {ADDRESS}/24 dev eth0");
        for command in [
            "link set lo up",
            "link add eth0 type veth peer name eth1",
            &address,
            "link set eth0 up",
            "link set eth1 up",
        ] {
            run(isolated("ip").args(words(command))).ok();
        }
        // Of this network namespace alone.
        fs::write("/proc/sys/net/ipv4/ip_forward", "1").unwrap();
        let server =
            ApiServer::with_flags(&etcd, None, "--allow-privileged --kubelet-preferred-address-types=InternalIP")?;
        let way_for_pods = Proxy::start(ADDRESS, Protocol::Plain, server.port).unwrap();
        let cluster = json!({"server": format!("https://{ADDRESS}:{}", way_for_pods.port),
            "certificate-authority": null, "insecure-skip-tls-verify": true});
        let kubeconfig = server.config(cluster, json!({"token": ADMIN_TOKEN}));
        let busybox = |name, user| Image { name, has_a_shell: true, user, ..Image::default() };
        let own = [busybox(kinformer::sources::pod::DEFAULT_IMAGE, ""), busybox("pause:local", "65535")];
        for (number, image) in own.iter().chain(images).enumerate() {
            image.write(&server.path(&format!("images/{number}")), &runtime.join("bin/busybox"), &kubeconfig);
        }
        let mut arguments = words("--mount --uts --ipc --pid --fork --kill-child --mount-proc bash -c");
        arguments.extend([include_str!("node.sh"), "bash"].map(str::to_owned));
        arguments
            .extend([runtime, kubelet, server.kubeconfig(), ADDRESS.into()].map(|path| path.display().to_string()));
        let kubelet = Daemon::spawn("unshare".as_ref(), &arguments, server.folder.path());
        let is_ready = || run(&mut server.kubectl_command("wait --for=condition=Ready node/node")).code == 0;
        until("the node", || is_ready().then_some(()));
        Some(Self {
            kubelet,
            _way_for_pods: way_for_pods,
            network: File::open(OWN_NETWORK).unwrap(),
            server: Arc::new(server),
        })
    }

    pub fn enter(&self) -> Entered {
        let entered = Entered(File::open(OWN_NETWORK).unwrap());
        setns(&self.network, CloneFlags::CLONE_NEWNET).unwrap();
        entered
    }

    /// The PIDs of the agents that run for the pod with this UID. Only this node's processes are looked at.
    pub fn agents(&self, pod_uid: &str) -> Vec<u32> {
        let all = kinformer::sources::descendants(self.kubelet.pid()).into_iter();
        let is_for_it =
            |pid: &u32| fs::read_to_string(format!("/proc/{pid}/cmdline")).is_ok_and(|line| line.contains(pod_uid));
        all.filter(|(_, name)| name.starts_with("kinformer-agent")).map(|(pid, _)| pid).filter(is_for_it).collect()
    }
}

impl Image<'_> {
    /// Writes `FOLDER.tar`, as `docker save` would.
    fn write(&self, folder: &Path, busybox: &Path, kubeconfig: &Value) {
        let root = folder.join("root");
        ["bin", "etc", "tmp"].iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
        fs::set_permissions(root.join("tmp"), fs::Permissions::from_mode(0o1777)).unwrap();
        fs::write(root.join("etc/kubeconfig"), kubeconfig.to_string()).unwrap();
        fs::write(root.join("etc/passwd"), self.passwd).unwrap();
        if self.has_a_shell {
            fs::copy(busybox, root.join("bin/busybox")).unwrap();
            let applets = run(isolated(busybox).arg("--list")).ok();
            applets
                .lines()
                .filter(|name| *name != "busybox")
                .for_each(|name| symlink("busybox", root.join("bin").join(name)).unwrap());
        }
        if let Some(program) = self.program {
            fs::copy(program, root.join("manager")).unwrap();
            for library in libraries(program) {
                run(isolated("cp").args(["--parents", "--dereference"]).arg(library).arg(&root)).ok();
            }
        }
        let shell = |script: &str| run(isolated("sh").args(["-c", script]).current_dir(folder)).ok();
        if let Some(capabilities) = self.capabilities {
            shell(&format!("setcap {capabilities} root/manager"));
        }
        let digest = shell("chmod -R a+rX root && tar --xattrs -C root -cf layer.tar . && sha256sum layer.tar");
        let entrypoint = if self.program.is_some() { json!(["/manager"]) } else { json!(["sleep", "2000000000"]) };
        let config = json!({"architecture": if cfg!(target_arch = "aarch64") { "arm64" } else { "amd64" }, "os": "linux",
            "config": {"Entrypoint": entrypoint, "User": self.user, "Env": ["PATH=/bin", "KUBECONFIG=/etc/kubeconfig"]},
            "rootfs": {"type": "layers", "diff_ids": [format!("sha256:{}", &digest[..64])]}});
        fs::write(folder.join("config.json"), config.to_string()).unwrap();
        let manifest = json!([{"Config": "config.json", "RepoTags": [self.name], "Layers": ["layer.tar"]}]);
        fs::write(folder.join("manifest.json"), manifest.to_string()).unwrap();
        shell(r#"tar -cf "$PWD.tar" manifest.json config.json layer.tar && rm -r "$PWD""#);
    }
}

/// Those that a program is linked to, if it is not static.
fn libraries(program: &Path) -> Vec<PathBuf> {
    run(isolated("ldd").arg(program))
        .out
        .split_whitespace()
        .filter(|word| word.starts_with('/'))
        .map(Into::into)
        .collect()
}
