//! Where an answer sends its request next.

use http::header::{ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, LOCATION, USER_AGENT};
use http::request::Parts;
use http::{HeaderMap, Method, StatusCode, Uri};

/// As in Go.
pub(super) const MOST: usize = 10;

/// The next address, if the answer is a redirect that keeps the request's method.
pub(super) fn next(request: &Parts, status: StatusCode, headers: &HeaderMap) -> Option<Uri> {
    let keeps_the_method = match status.as_u16() {
        307 | 308 => true,
        301..=303 => request.method == Method::GET,
        _ => false,
    };
    let location = headers.get(LOCATION).filter(|_| keeps_the_method)?.to_str().ok()?;
    let scheme = request.uri.scheme_str()?;
    let authority = request.uri.authority()?;
    let folder = request.uri.path().rsplit_once('/').map_or("", |(folder, _)| folder);
    let absolute = match location {
        _ if location.starts_with("http://") || location.starts_with("https://") => location.to_owned(),
        _ if location.starts_with("//") => format!("{scheme}:{location}"),
        _ if location.starts_with('/') => format!("{scheme}://{authority}{location}"),
        _ => format!("{scheme}://{authority}{folder}/{location}"),
    };
    absolute.parse().ok()
}

pub(super) fn is_same_origin(a: &Uri, b: &Uri) -> bool {
    let port = |uri: &Uri| uri.port_u16().unwrap_or(if uri.scheme_str() == Some("https") { 443 } else { 80 });
    a.scheme() == b.scheme() && port(a) == port(b) && a.host().map(str::to_lowercase) == b.host().map(str::to_lowercase)
}

/// The headers that a stranger may see.
pub(super) fn harmless(headers: &HeaderMap) -> HeaderMap {
    let names = [ACCEPT, ACCEPT_ENCODING, CONTENT_TYPE, USER_AGENT];
    names.into_iter().filter_map(|name| Some((name.clone(), headers.get(name)?.clone()))).collect()
}
