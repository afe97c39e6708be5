//! Names that GitLab accepts. Whatever had to be shortened or cleaned gets a stable hash.

use crate::digest::Digest;
use crate::path::RepoPath;

pub const MAX_JOB_NAME: usize = 128;
const HASH_LENGTH: usize = 10;

/// A stack's `resource_group` and environment. GitLab gives a job with an invalid key no lock, and no error.
pub fn lock_key(stack: &RepoPath) -> String {
    fit(stack.as_str(), stack, 255, |next| next.is_ascii_alphanumeric())
}

/// Whether a name may have been shortened or cleaned, so that it does not tell its stack's directory.
pub fn may_be_altered(name: &str) -> bool {
    let hash = name.rsplit_once('-').map_or("", |(_, hash)| hash);
    hash.len() == HASH_LENGTH && hash.bytes().all(|digit| digit.is_ascii_hexdigit())
}

/// What follows the action in a job's name.
pub fn stack_name(stack: &RepoPath, shared_parent: &RepoPath) -> String {
    let name = stack.below(shared_parent).filter(|name| !name.is_empty()).unwrap_or(stack.as_str());
    fit(name, stack, MAX_JOB_NAME - "plan-destroy:".len(), char::is_alphanumeric)
}

fn fit(text: &str, stack: &RepoPath, length: usize, is_letter: fn(char) -> bool) -> String {
    let is_kept = |next: char| is_letter(next) || matches!(next, '_' | '.' | '/' | '-');
    if !text.is_empty() && text.chars().all(is_kept) && text.chars().count() <= length {
        return text.to_owned();
    }
    let hash = Digest::of(stack.as_str()).shortened(HASH_LENGTH).to_string();
    let cleaned: Vec<_> = text.chars().map(|next| if is_kept(next) { next } else { '_' }).collect();
    // The end of a path says most about it.
    let kept: String = cleaned[cleaned.len().saturating_sub(length - hash.len() - 1)..].iter().collect();
    format!("{}-{hash}", if text.is_empty() { "root" } else { kept.trim_start_matches('/') })
}
