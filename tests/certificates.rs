//! TLS, with kubectl as the judge of what has to fail as well as of what has to work.

use std::sync::Arc;

use kinformer::{Factory, Options};
use serde_json::json;

use crate::kubeconfig::{Court, admin};
use crate::support::apiserver::*;
use crate::support::*;

const RSA: &str = "rsa:2048";
const P256: &str = "ec -pkeyopt ec_paramgen_curve:P-256";
const P521: &str = "ec -pkeyopt ec_paramgen_curve:P-521";

fn authority(server: &ApiServer, name: &str, key: &str) {
    server.openssl(&format!("req -x509 -newkey {key} -nodes -keyout {name}.key -out {name}.crt -subj /CN={name}"));
}

/// `NAME.crt` and `NAME.key`, for a server of that name and for an administrator.
fn issue(server: &ApiServer, name: &str, key: &str, by: &str, flags: &str, extensions: &str) {
    std::fs::write(server.path("extensions"), format!("subjectAltName=DNS:{name}\n{extensions}")).unwrap();
    server.openssl(&format!("req -newkey {key} -nodes -keyout {name}.key -out csr -subj /CN={name}/O=system:masters"));
    server.openssl(&format!(
        "x509 -req -in csr -CA {by}.crt -CAkey {by}.key -set_serial 1 -extfile extensions -out {name}.crt {flags}"
    ));
}

#[test]
fn servers_certificates() {
    let Some(server) = tools::etcd("3.4").and_then(|etcd| ApiServer::start(&etcd)) else { return };
    authority(&server, "p256", P256);
    authority(&server, "p521", P521);
    let served = [
        ("by-p521", P256, "p521", "", ""),
        ("of-p521", P521, "p521", "-sha512", ""),
        ("sha512", P256, "p256", "-sha512", ""),
        ("ed25519", "ed25519", "p256", "", ""),
        ("is-a-ca", RSA, "ca", "", "basicConstraints=critical,CA:TRUE"),
        ("expired", RSA, "ca", "-days 0", ""),
        ("expired-ca", RSA, "ca", "-days 0", "basicConstraints=critical,CA:TRUE"),
        ("for-clients", RSA, "ca", "", "extendedKeyUsage=clientAuth"),
    ];
    for (name, key, by, flags, extensions) in served {
        issue(&server, name, key, by, flags, extensions);
        *server.more_flags.lock().unwrap() += &format!(" --tls-sni-cert-key={name}.crt,{name}.key:{name},alias-{name}");
    }
    server.restart();
    let court = Court { server: Arc::new(server), folder: scratch() };
    for (name, trusted, complaint) in [
        ("by-p521", "p521", None),
        ("of-p521", "p521", None),
        ("sha512", "p256", None),
        ("ed25519", "p256", None),
        ("sha512", "sha512", None),
        ("is-a-ca", "ca", None),
        ("is-a-ca", "is-a-ca", None),
        ("is-a-ca", "p256", Some("authority")),
        ("by-p521", "p256", Some("authority")),
        ("sha512", "ed25519", Some("authority")),
        ("alias-sha512", "p256", Some("alias-sha512")),
        ("alias-sha512", "sha512", Some("alias-sha512")),
        ("alias-is-a-ca", "ca", Some("alias-is-a-ca")),
        ("expired", "ca", Some("expired")),
        ("expired", "expired", Some("expired")),
        ("expired-ca", "ca", Some("expired")),
        ("for-clients", "ca", Some("certificate")),
        ("for-clients", "for-clients", Some("certificate")),
    ] {
        let trusted_file = court.server.path(&format!("{trusted}.crt"));
        let config = court.config(json!({"tls-server-name": name, "certificate-authority": trusted_file}), admin());
        let said = court.judge(&format!("{name}, trusting {trusted}"), config, &[], complaint.is_none());
        assert_has(&said, complaint.as_slice());
        assert!(!said.contains("invalid peer"), "{said}");
    }
}

#[test]
fn clients_keys() {
    let Some(court) = Court::open() else { return };
    let server = &court.server;
    for (name, key) in [("user-p521", P521), ("user-rsa", RSA), ("user-ed25519", "ed25519")] {
        issue(server, name, key, "ca", "", "");
    }
    server.openssl("ec -in user-p521.key -out sec1.key");
    server.openssl("rsa -in user-rsa.key -traditional -out pkcs1.key");
    let pkcs1 = std::fs::read_to_string(server.path("pkcs1.key")).unwrap();
    std::fs::write(server.path("mislabelled.key"), pkcs1.replace("RSA PRIVATE", "PRIVATE")).unwrap();
    for (certificate, key) in
        [("p521", "user-p521"), ("p521", "sec1"), ("rsa", "pkcs1"), ("rsa", "mislabelled"), ("ed25519", "user-ed25519")]
    {
        let user = json!({"client-certificate": server.path(&format!("user-{certificate}.crt")),
            "client-key": server.path(&format!("{key}.key"))});
        court.judge(key, court.config(json!({}), user), &[], true);
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_certificate_that_is_renewed_on_disk_is_read_again() {
    let Some(server) = tools::etcd("3.4").and_then(|etcd| ApiServer::start(&etcd)) else { return };
    issue(&server, "user", RSA, "ca", "-days 0", "");
    let config = server.config(json!({}), json!({"client-certificate": "user.crt", "client-key": "user.key"}));
    std::fs::write(server.path("renewed"), config.to_string()).unwrap();
    until("the expiry", || {
        (server.run(&format!("dump ns --kubeconfig {:?}", server.path("renewed"))).code == 1).then_some(())
    });
    let factory = Factory::new(connect(&server.path("renewed")).await);
    let (tell, mut errors) = tokio::sync::mpsc::unbounded_channel();
    factory.dynamic(configmaps(), Options::new().on_error(move |error| _ = tell.send(error.to_string())));
    factory.start();
    assert_has(&errors.recv().await.unwrap(), &["unauthorized"]);
    issue(&server, "user", RSA, "ca", "", "");
    factory.wait_for_sync(PATIENCE).await.all().unwrap();
}
