//! Finds a project's API outside a job, from the address of the git remote.

use std::net::IpAddr;

use serde::Deserialize;

use super::Api;
use super::http::{HttpError, Patience};
use crate::environment::Environment;

#[derive(Deserialize)]
struct ProjectRow {
    default_branch: Option<String>,
}

impl Api {
    /// The token goes to the remote's host and to no other.
    pub fn of_remote(address: &str, token: &str, environment: &Environment) -> Result<Self, HttpError> {
        let (server, project) = locate(address)?;
        Self::new(
            &format!("{server}/api/v4"),
            project,
            ("PRIVATE-TOKEN", token),
            environment,
            Patience::Brief,
        )
    }

    pub fn default_branch(&self) -> Result<Option<String>, HttpError> {
        Ok(self.get::<ProjectRow>("")?.default_branch)
    }
}

/// The server's web address, and the project's path on it.
fn locate(address: &str) -> Result<(String, &str), &'static str> {
    const NO_SERVER: &str = "the remote `origin` is not on a server";
    let (scheme, authority, path) = match address.split_once("://") {
        Some((scheme, rest)) => rest.split_once('/').map(|(authority, path)| (scheme, authority, path)),
        None => address
            .split_once(':')
            .filter(|(host, _)| !host.contains('/'))
            .map(|(host, path)| ("ssh", host, path)),
    }
    .ok_or(NO_SERVER)?;
    let with_port = authority.rsplit('@').next().unwrap_or_default();
    let host = with_port
        .rsplit_once(':')
        .filter(|(_, port)| !port.contains(']'))
        .map_or(with_port, |(host, _)| host);
    let is_host =
        !host.is_empty() && with_port.chars().all(|it| it.is_ascii_alphanumeric() || "-_.:[]".contains(it));
    let is_loopback =
        host == "localhost" || host.trim_matches(['[', ']']).parse().is_ok_and(|it: IpAddr| it.is_loopback());
    let server = match &*scheme.to_lowercase() {
        _ if !is_host || authority.contains(['#', '?', '\\']) => return Err(NO_SERVER),
        "https" => format!("https://{with_port}"),
        "http" if is_loopback => format!("http://{with_port}"),
        "http" => return Err("the remote `origin` uses plain HTTP, which would expose the token"),
        // The port of SSH says nothing about that of the API.
        "ssh" | "git+ssh" | "ssh+git" => format!("https://{host}"),
        _ => return Err(NO_SERVER),
    };
    let path = path.trim_matches('/');
    Ok((server, path.strip_suffix(".git").unwrap_or(path)))
}

#[cfg(test)]
mod tests {
    use super::locate;

    #[test]
    fn each_form_of_remote_gives_its_own_host() {
        for (address, server) in [
            ("https://git.example.com/a/b/c.git", "https://git.example.com"),
            ("https://user:p%40ss@git.example.com:8443/a/b/c/", "https://git.example.com:8443"),
            ("git@git.example.com:a/b/c.git", "https://git.example.com"),
            ("ssh://git@git.example.com:2222/a/b/c.git", "https://git.example.com"),
            ("http://127.0.0.1:8080/a/b/c.git", "http://127.0.0.1:8080"),
            ("http://[::1]/a/b/c", "http://[::1]"),
        ] {
            assert_eq!(locate(address), Ok((server.to_owned(), "a/b/c")), "{address}");
        }
    }

    #[test]
    fn a_remote_that_would_misdirect_the_token_is_refused() {
        for address in
            ["http://git.example.com/a/b", "/srv/a:b", "file:///srv/a", "git://h/a", "https://a#@b/c", ""]
        {
            assert!(locate(address).is_err(), "{address}");
        }
    }
}
