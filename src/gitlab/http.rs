//! A small HTTP client. URLs and headers can be secrets, so no error quotes either.

use std::net::IpAddr;
use std::path::Path;
use std::thread;
use std::time::{Duration, Instant};

use ipnet::IpNet;
use ureq::http::{Method, Request, Response, Uri, request};
use ureq::tls::{Certificate, RootCerts, TlsConfig};
use ureq::{Agent, AsSendBody, Proxy};

use crate::diagnostic::{ErrorKind, Result};
use crate::environment::Environment;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(15);
const MAX_TIMEOUT_SECONDS: f64 = 3600.0;
const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(8);
/// GitLab counts its rate limits by the minute.
const MAX_PAUSE: Duration = Duration::from_secs(60);
const MAX_BODY_BYTES: u64 = 64 << 20;
const MAX_REDIRECTS: usize = 3;

#[derive(Clone)]
pub struct Client {
    agent: Agent,
    environment: Environment,
    /// For how long a request is tried again.
    retry_time: Duration,
}

/// How long to keep trying while a server is busy, slow or down.
#[derive(Clone, Copy)]
pub enum Patience {
    /// For an answer that a run can do without: a quarter of the time-out of one request.
    Brief,
    /// For an answer that a run needs: four time-outs, which is a minute by default.
    Long,
}

#[derive(Clone, Debug)]
pub struct HttpError {
    /// `None` if there was no answer.
    pub status: Option<u16>,
    message: String,
    /// Where a redirect leads.
    location: Option<String>,
}

impl<T: Into<String>> From<T> for HttpError {
    fn from(message: T) -> Self {
        Self { status: None, message: message.into(), location: None }
    }
}

impl std::fmt::Display for HttpError {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(&self.message)
    }
}

impl HttpError {
    /// Whether the token may not make this request. GitLab says 404 for what a token may not see.
    pub fn is_refusal(&self) -> bool {
        matches!(self.status, Some(401 | 403 | 404))
    }
}

impl Client {
    pub fn new(environment: &Environment, patience: Patience) -> Result<Self> {
        let (roots, timeout) =
            (RootCerts::new_with_certs(&trusted_roots(environment)?), timeout(environment)?);
        let config = Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(roots).build())
            .timeout_global(Some(timeout))
            // A redirect would carry a token or a report to a host that nobody named.
            .max_redirects(0)
            .http_status_as_error(false)
            .user_agent(concat!("tgpipe/", env!("CARGO_PKG_VERSION")));
        let retry_time = match patience {
            Patience::Brief => timeout / 4,
            Patience::Long => timeout * 4,
        };
        Ok(Self { agent: config.build().into(), environment: environment.clone(), retry_time })
    }

    pub fn get(&self, url: &str, header: (&str, &str)) -> Result<Response<Vec<u8>>, HttpError> {
        let request = || Request::get(url).header("Accept", "application/json").header(header.0, header.1);
        self.send(request, (), true)
    }

    /// Follows redirects, as to an object store. Only the first request gets the header.
    pub fn download(&self, url: &str, header: (&str, &str)) -> Result<Vec<u8>, HttpError> {
        let mut answer = self.get(url, header);
        for _ in 0..MAX_REDIRECTS {
            let location = answer.as_ref().err().and_then(|error| error.location.clone());
            let is_as_safe = |next: &String| next.starts_with("https://") || url.starts_with("http://");
            let Some(location) = location.filter(is_as_safe) else { break };
            answer = self.send(|| Request::get(&location), (), true);
        }
        answer.map(Response::into_body)
    }

    pub fn post_json(&self, url: &str, value: &serde_json::Value) -> Result<(), HttpError> {
        let request = || Request::post(url).header("Content-Type", "application/json");
        self.send(request, value.to_string().as_str(), true).map(drop)
    }

    /// A `POST` is not repeated after a server's error, since it may have taken effect.
    pub fn write_json(
        &self,
        method: Method,
        url: &str,
        header: (&str, &str),
        value: &serde_json::Value,
    ) -> Result<(), HttpError> {
        let request = || {
            let request = Request::builder().method(&method).uri(url);
            request.header("Content-Type", "application/json").header(header.0, header.1)
        };
        self.send(request, value.to_string().as_str(), method.is_idempotent()).map(drop)
    }

    /// Gives only a successful response. It tries again, with growing pauses, while the fault may pass.
    fn send(
        &self,
        request: impl Fn() -> request::Builder,
        body: impl AsSendBody + Copy,
        retries_errors: bool,
    ) -> Result<Response<Vec<u8>>, HttpError> {
        let (start, mut backoff) = (Instant::now(), FIRST_PAUSE);
        loop {
            let request = request().body(body).map_err(|error| describe(error.into()))?;
            // A POST whose answer was lost may have taken effect.
            let may_repeat = request.method().is_idempotent();
            let proxy = self.proxy(request.uri())?;
            let (failure, pause) = match self.exchange(request, proxy) {
                Ok(response) if response.status().is_success() => return Ok(response),
                Ok(response) => {
                    let status = response.status();
                    let is_busy =
                        matches!(status.as_u16(), 408 | 429) || retries_errors && status.is_server_error();
                    (
                        refusal(&response),
                        is_busy.then(|| retry_after(&response).unwrap_or_default().max(backoff)),
                    )
                }
                Err(error) => {
                    let pause = (may_repeat && may_pass(&error)).then_some(backoff);
                    (describe(error).into(), pause)
                }
            };
            let has_time = backoff == FIRST_PAUSE || start.elapsed() < self.retry_time;
            thread::sleep(pause.filter(|pause| has_time && *pause <= MAX_PAUSE).ok_or(failure)?);
            backoff = (backoff * 2).min(LONGEST_BACKOFF);
        }
    }

    fn exchange(
        &self,
        request: Request<impl AsSendBody>,
        proxy: Option<Proxy>,
    ) -> Result<Response<Vec<u8>>, ureq::Error> {
        let request = self.agent.configure_request(request).proxy(proxy).build();
        let (head, body) = self.agent.run(request)?.into_parts();
        let reader = body.into_with_config().limit(MAX_BODY_BYTES);
        let bytes = if head.status.is_success() { reader.read_to_vec()? } else { Vec::new() };
        Ok(Response::from_parts(head, bytes))
    }

    fn proxy(&self, uri: &Uri) -> Result<Option<Proxy>, String> {
        let variable = |name: &str| {
            self.environment.non_empty(name).or_else(|| self.environment.non_empty(&name.to_uppercase()))
        };
        let host = uri.host().unwrap_or_default().trim_matches(['[', ']']).to_lowercase();
        if is_direct(&host, variable("no_proxy").unwrap_or_default()) {
            return Ok(None);
        }
        let name = if uri.scheme_str() == Some("https") { "https_proxy" } else { "http_proxy" };
        variable(name).or_else(|| variable("all_proxy")).map(Proxy::new).transpose().map_err(describe)
    }
}

/// Whether a host is reached without the proxy. ureq's own reading of `no_proxy` knows no address ranges, and
/// does not take a domain to cover its subdomains.
fn is_direct(host: &str, no_proxy: &str) -> bool {
    let address = host.parse::<IpAddr>().ok();
    let exempts = |entry: &str| match (entry.parse::<IpNet>(), address) {
        (Ok(network), Some(address)) => network.contains(&address),
        _ => {
            let domain = entry.trim_start_matches(['*', '.']).to_lowercase();
            entry == "*" || host == domain || host.ends_with(&format!(".{domain}"))
        }
    };
    host == "localhost"
        || address.is_some_and(|address| address.is_loopback())
        || no_proxy.split([',', ' ']).filter(|entry| !entry.is_empty()).any(exempts)
}

fn refusal(response: &Response<Vec<u8>>) -> HttpError {
    let status = response.status();
    let note = if status.is_redirection() { ", and redirects are not followed" } else { "" };
    let location = response.headers().get("Location").filter(|_| status.is_redirection());
    HttpError {
        status: Some(status.as_u16()),
        message: format!("the server answered {status}{note}"),
        location: location.and_then(|location| Some(location.to_str().ok()?.to_owned())),
    }
}

/// Whether the connection was dropped, or timed out.
fn may_pass(error: &ureq::Error) -> bool {
    use std::io::ErrorKind::{
        BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, UnexpectedEof,
    };
    let dropped = [BrokenPipe, ConnectionAborted, ConnectionRefused, ConnectionReset, UnexpectedEof];
    matches!(error, ureq::Error::Io(error) if dropped.contains(&error.kind()))
        || matches!(error, ureq::Error::Timeout(_))
}

fn retry_after(response: &Response<Vec<u8>>) -> Option<Duration> {
    response.headers().get("Retry-After")?.to_str().ok()?.trim().parse().ok().map(Duration::from_secs)
}

fn timeout(environment: &Environment) -> Result<Duration> {
    let Some(text) = environment.non_empty("TGPIPE_HTTP_TIMEOUT") else { return Ok(DEFAULT_TIMEOUT) };
    let seconds = text.trim().parse().ok().filter(|&seconds| seconds > 0.0 && seconds <= MAX_TIMEOUT_SECONDS);
    seconds.map(Duration::from_secs_f64).ok_or_else(|| {
        ErrorKind::Usage
            .error("TGPIPE_HTTP_TIMEOUT is not a usable time-out")
            .help(format!("set it to a number of seconds above 0 and up to {MAX_TIMEOUT_SECONDS}"))
    })
}

/// The machine's certificate authorities, this GitLab's own, and a bundled set for images that have none.
fn trusted_roots(environment: &Environment) -> Result<Vec<Certificate<'static>>> {
    let mut own = rustls_native_certs::load_native_certs().certs;
    for name in ["CI_SERVER_TLS_CA_FILE", "SSL_CERT_FILE"] {
        let found =
            rustls_native_certs::load_certs_from_paths(environment.non_empty(name).map(Path::new), None);
        if found.certs.is_empty() && !found.errors.is_empty() {
            let error = ErrorKind::Io.error(format!("cannot read the file that {name} names"));
            return Err(error.help("point it at a PEM file of certificates, or unset it"));
        }
        own.extend(found.certs);
    }
    let all = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().chain(&own);
    Ok(all.map(|root| Certificate::from_der(root).to_owned()).collect())
}

/// In our own words, because the library's messages can quote the URL.
fn describe(error: ureq::Error) -> String {
    use ureq::Error::*;
    match error {
        Timeout(_) => "the request timed out",
        HostNotFound => "the host was not found",
        Http(_) | BadUri(_) => "the URL or a header is not valid",
        InvalidProxyUrl => "the proxy's URL is not valid",
        ConnectProxyFailed(_) => "the proxy refused the connection",
        BodyExceedsLimit(_) | LargeResponseHeader(..) => "the reply is too large",
        Protocol(_) => "the reply is not valid HTTP",
        Io(_) | Rustls(_) if error.to_string().contains("certificate") => {
            "the server's certificate is not trusted (name its authority's PEM file in SSL_CERT_FILE)"
        }
        Tls(_) | Rustls(_) => "the TLS handshake failed",
        Io(error) => return format!("the connection failed: {}", error.kind()),
        _ => "the connection failed",
    }
    .to_owned()
}

#[cfg(test)]
mod tests {
    use super::is_direct;

    #[test]
    fn loopback_and_exempt_hosts_skip_the_proxy() {
        for host in ["localhost", "127.0.0.1", "::1", "corp.test", "git.corp.test", "10.1.2.3"] {
            assert!(is_direct(host, ".corp.test, 10.0.0.0/8"), "{host}");
        }
        for host in ["notcorp.test", "192.0.2.1"] {
            assert!(!is_direct(host, ".corp.test, 10.0.0.0/8,"), "{host}");
            assert!(is_direct(host, "*"), "{host}");
        }
    }
}
