//! Which proxy to use, by the rules of Go's `net/http`, which kubectl follows.

use std::net::IpAddr;

use http::Uri;

/// The kubeconfig's proxy, or else the environment's unless `NO_PROXY` or a loopback address rules it out.
pub(super) fn choose(configured: Option<String>, server: &Uri) -> Result<Option<Uri>, &'static str> {
    let variable = |name: &str| {
        [name.to_uppercase(), name.to_owned()]
            .iter()
            .find_map(|name| std::env::var(name).ok().filter(|v| !v.is_empty()))
    };
    let from_environment = || {
        let proxy = variable(&format!("{}_proxy", server.scheme_str()?))?;
        (!is_exempt(server, &variable("no_proxy").unwrap_or_default())).then_some(proxy)
    };
    let Some(proxy) = configured.or_else(from_environment) else { return Ok(None) };
    let proxy = if proxy.contains("://") { proxy } else { format!("http://{proxy}") };
    let known = |url: &Uri| matches!(url.scheme_str(), Some("http" | "https" | "socks5" | "socks5h"));
    proxy.parse().ok().filter(known).map(Some).ok_or("its proxy is not an http, https or socks5 URL")
}

fn is_exempt(server: &Uri, no_proxy: &str) -> bool {
    let host = server.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
    let port = server.port_u16().unwrap_or(if server.scheme_str() == Some("http") { 80 } else { 443 });
    let address = host.parse::<IpAddr>().ok();
    let matches = |rule: &str| {
        if let Ok(network) = rule.parse::<ipnet::IpNet>() {
            return address.is_some_and(|address| network.contains(&address));
        }
        let rule = rule.strip_suffix(&format!(":{port}")).unwrap_or(rule).trim_matches(['[', ']']);
        match (address, rule.trim_start_matches('*')) {
            _ if rule == "*" => true,
            (Some(address), _) => rule.parse() == Ok(address),
            (None, domain) if domain.starts_with('.') => host.ends_with(domain),
            (None, domain) => host == domain || host.ends_with(&format!(".{domain}")),
        }
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.to_lowercase().split(',').map(str::trim).filter(|rule| !rule.is_empty()).any(matches)
}

/// The URL as it may be shown.
pub(super) fn without_password(url: &Uri) -> String {
    let authority = url.authority().map_or("", |authority| authority.as_str());
    let host = authority.rsplit('@').next().unwrap_or_default();
    format!("{}://{host}{}", url.scheme_str().unwrap_or_default(), url.path().trim_end_matches('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_rules() {
        for (server, rules, exempt) in [
            ("https://api.example.com", "example.com", true),
            ("https://example.com", ".example.com", false),
            ("https://api.example.com", "a, *.EXAMPLE.com", true),
            ("https://badexample.com", "example.com", false),
            ("https://example.com:6443", "example.com:443", false),
            ("https://example.com:6443", "example.com:6443", true),
            ("https://192.0.2.7", "192.0.2.0/24", true),
            ("https://192.0.2.7", "2.7,", false),
            ("https://example.com", "*", true),
            ("https://[::1]:6443", "", true),
        ] {
            assert_eq!(is_exempt(&server.parse().unwrap(), rules), exempt, "{server} {rules}");
        }
    }
}
