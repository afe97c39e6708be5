//! One project's REST API. Pages are asked for by number, since a link in a reply could lead the token elsewhere.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use ureq::http::Method;

use super::Ci;
use super::http::{Client, HttpError, Patience};
use crate::environment::Environment;

/// Holds an access token, for what a job token may not do.
pub const TOKEN_VARIABLE: &str = "TGPIPE_GITLAB_TOKEN";
pub(super) const PAGE_SIZE: usize = 100;

/// Deliberately not `Debug`: it holds a token.
#[derive(Clone)]
pub struct Api {
    client: Client,
    /// The address of the whole API, without a final slash.
    root: String,
    project: String,
    header: (&'static str, String),
}

pub(super) struct Page<T> {
    pub rows: Vec<T>,
    pub is_last: bool,
}

impl Api {
    /// The job's own project, with the job's token.
    pub fn of_job(ci: &Ci, environment: &Environment, patience: Patience) -> Result<Self, HttpError> {
        let access = ci.api.as_ref().map_err(String::as_str)?;
        Self::new(&access.url, &access.project, ("JOB-TOKEN", &access.job_token), environment, patience)
    }

    /// With the token in [`TOKEN_VARIABLE`], if that is set. The project is the job's own unless it is given.
    pub fn with_access_token(
        ci: &Ci,
        environment: &Environment,
        project: Option<&str>,
    ) -> Option<Result<Self, HttpError>> {
        let header = ("PRIVATE-TOKEN", Self::access_token(environment)?);
        let access = ci.api.as_ref().map_err(|why| why.as_str().into());
        Some(access.and_then(|it| {
            Self::new(&it.url, project.unwrap_or(&it.project), header, environment, Patience::Brief)
        }))
    }

    pub(super) fn new(
        root: &str,
        project: &str,
        (header, token): (&'static str, &str),
        environment: &Environment,
        patience: Patience,
    ) -> Result<Self, HttpError> {
        let client = Client::new(environment, patience).map_err(|error| error.message.clone())?;
        Ok(Self {
            client,
            root: root.to_owned(),
            project: encoded(project),
            header: (header, token.to_owned()),
        })
    }

    pub fn access_token(environment: &Environment) -> Option<&str> {
        environment.get(TOKEN_VARIABLE).map(str::trim).filter(|token| !token.is_empty())
    }

    /// A path starts at the project, such as `/deployments`.
    fn url(&self, path: &str) -> String {
        format!("{}/projects/{}{path}", self.root, self.project)
    }

    fn header(&self) -> (&str, &str) {
        (self.header.0, &self.header.1)
    }

    pub(super) fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, HttpError> {
        parse(self.client.get(&self.url(path), self.header())?.body())
    }

    /// The user whose token it is.
    pub(super) fn user<T: DeserializeOwned>(&self) -> Result<T, HttpError> {
        parse(self.client.get(&format!("{}/user", self.root), self.header())?.body())
    }

    pub(super) fn page<T: DeserializeOwned>(&self, path: &str, number: usize) -> Result<Page<T>, HttpError> {
        let separator = if path.contains('?') { '&' } else { '?' };
        let url = self.url(&format!("{path}{separator}per_page={PAGE_SIZE}&page={number}"));
        let response = self.client.get(&url, self.header())?;
        let rows: Vec<T> = parse(response.body())?;
        // GitLab drops the notes that a user may not see after it has cut the page, so a short one says nothing.
        let is_last = match response.headers().get("X-Next-Page") {
            Some(next) => next.is_empty(),
            None => rows.is_empty() || rows.len() < PAGE_SIZE && !path.contains("/notes"),
        };
        Ok(Page { rows, is_last })
    }

    pub(super) fn all<T: DeserializeOwned>(&self, path: &str, max_pages: usize) -> Result<Vec<T>, HttpError> {
        let mut all = Vec::new();
        for number in 1..=max_pages {
            let Page { rows, is_last } = self.page(path, number)?;
            all.extend(rows);
            if is_last {
                return Ok(all);
            }
        }
        Err(format!("the list has more than {} entries", max_pages * PAGE_SIZE).into())
    }

    pub(super) fn write(
        &self,
        method: Method,
        path: &str,
        value: &serde_json::Value,
    ) -> Result<(), HttpError> {
        self.client.write_json(method, &self.url(path), self.header(), value)
    }

    /// One JSON file from a job's artifacts.
    pub fn artifact<T: DeserializeOwned>(&self, job: u64, file: &str) -> Result<T, HttpError> {
        parse(&self.client.download(&self.url(&format!("/jobs/{job}/artifacts/{file}")), self.header())?)
    }
}

pub(super) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, NON_ALPHANUMERIC).to_string()
}

/// The parser's own message would quote the reply, and a reply can echo the token.
fn parse<T: DeserializeOwned>(body: &[u8]) -> Result<T, HttpError> {
    serde_json::from_slice(body).map_err(|_| "the reply is not what was asked for".into())
}
