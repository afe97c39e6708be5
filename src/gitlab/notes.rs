//! The notes of one merge request. A job token cannot write them.

use std::cell::OnceCell;

use serde::Deserialize;
use serde_json::json;
use ureq::http::Method;

use super::Api;
use super::http::HttpError;

const MAX_PAGES: usize = 200;

pub struct Notes {
    api: Api,
    path: String,
    user: OnceCell<Result<Account, HttpError>>,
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

impl Notes {
    pub fn new(api: Api, number: u64) -> Self {
        Self { api, path: format!("/merge_requests/{number}/notes"), user: OnceCell::new() }
    }

    /// The notes that pass the test, oldest first. Anyone can copy a text, so only the token's own user counts.
    pub fn own(&self, is_wanted: impl Fn(&str) -> bool) -> Result<Vec<Note>, HttpError> {
        let user = self.user.get_or_init(|| self.api.user()).as_ref().map_err(Clone::clone)?;
        let mut notes: Vec<Note> =
            self.api.all(&format!("{}?order_by=created_at&sort=asc", self.path), MAX_PAGES)?;
        notes.retain(|note| note.author.as_ref() == Some(user) && is_wanted(&note.body));
        Ok(notes)
    }

    pub fn create(&self, body: &str) -> Result<(), HttpError> {
        self.api.write(Method::POST, &self.path, &json!({"body": body}))
    }

    pub fn update(&self, id: u64, body: &str) -> Result<(), HttpError> {
        self.api.write(Method::PUT, &format!("{}/{id}", self.path), &json!({"body": body}))
    }

    pub fn delete(&self, id: u64) -> Result<(), HttpError> {
        self.api.write(Method::DELETE, &format!("{}/{id}", self.path), &json!({}))
    }
}
