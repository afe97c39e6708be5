//! The notes of the merge request that a pipeline runs for. A job token cannot write them.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::Ci;
use super::http::Client;
use crate::environment::Environment;

const PAGE_SIZE: usize = 100;
const MAX_PAGES: usize = 200;

/// Deliberately not `Debug`: it holds a token.
pub struct Notes<'a> {
    client: Client,
    api_url: &'a str,
    url: String,
    token: &'a str,
}

#[derive(Deserialize)]
pub struct Note {
    pub id: u64,
    #[serde(default)]
    pub body: String,
    author: Option<Account>,
}

#[derive(PartialEq, Deserialize)]
struct Account {
    id: u64,
}

impl<'a> Notes<'a> {
    pub fn new(ci: &'a Ci, environment: &Environment, token: &'a str) -> Result<Self, String> {
        let api_url = &ci.api.as_ref()?.url;
        let (project, number) = ci.merge_request.as_ref().ok_or("this is no merge request's pipeline")?;
        let project = utf8_percent_encode(project, NON_ALPHANUMERIC);
        let client = Client::new(environment).map_err(|error| error.message.clone())?;
        Ok(Self {
            client,
            api_url,
            url: format!("{api_url}/projects/{project}/merge_requests/{number}/notes"),
            token,
        })
    }

    /// The oldest note that passes the test and that the token's own user wrote: anyone can copy a text.
    pub fn find_own(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Option<Note>, String> {
        // The parser's messages would quote the reply, and a reply can echo the token.
        let user = self.client.get(&format!("{}/user", self.api_url), self.header())?;
        let user: Account = serde_json::from_slice(user.body()).map_err(|_| "the reply is not a user")?;
        for page in 1..=MAX_PAGES {
            // Pages go by number: a link in a reply could lead the token to another host.
            let url = format!("{}?order_by=created_at&sort=asc&per_page={PAGE_SIZE}&page={page}", self.url);
            let response = self.client.get(&url, self.header())?;
            let notes: Vec<Note> =
                serde_json::from_slice(response.body()).map_err(|_| "the reply is not a list of notes")?;
            // GitLab drops the notes that a user may not see after it has cut the page, so a short one says nothing.
            let is_last =
                response.headers().get("X-Next-Page").map_or(notes.is_empty(), |next| next.is_empty());
            let found =
                notes.into_iter().find(|note| note.author.as_ref() == Some(&user) && is_wanted(&note.body));
            if found.is_some() || is_last {
                return Ok(found);
            }
        }
        Err(format!("the merge request has more than {} notes", PAGE_SIZE * MAX_PAGES))
    }

    pub fn create(&self, body: &str) -> Result<(), String> {
        self.client.write_json(Method::POST, &self.url, self.header(), &json!({"body": body}))
    }

    pub fn update(&self, id: u64, body: &str) -> Result<(), String> {
        self.client.write_json(
            Method::PUT,
            &format!("{}/{id}", self.url),
            self.header(),
            &json!({"body": body}),
        )
    }

    fn header(&self) -> (&str, &str) {
        ("PRIVATE-TOKEN", self.token)
    }
}
