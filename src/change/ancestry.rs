//! Tells where a commit stands in the history of the branch.

use std::cell::{OnceCell, RefCell};

use rustc_hash::FxHashMap;

use crate::diagnostic::Result;
use crate::repo::git::{Commit, Repository};

pub struct Ancestry<'a> {
    repository: &'a Repository,
    branch: Option<&'a str>,
    /// HEAD and its first parents, newest first.
    pub line: Vec<Commit>,
    ages: FxHashMap<Commit, usize>,
    places: RefCell<FxHashMap<Commit, Place>>,
    tip: OnceCell<Option<Commit>>,
}

/// Where a commit is, relative to HEAD and its branch.
#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// HEAD, or one of its ancestors.
    Behind,
    /// The branch has it, and HEAD does not: a newer pipeline has deployed it.
    Ahead,
    /// It is from a side branch, or a force push has dropped it.
    Apart,
}

impl<'a> Ancestry<'a> {
    pub fn new(repository: &'a Repository, branch: Option<&'a str>) -> Result<Self> {
        let line = Vec::from_iter(repository.first_parents(repository.head()?));
        let ages = line.iter().cloned().zip(0..).collect();
        Ok(Self { repository, branch, line, ages, places: RefCell::default(), tip: OnceCell::new() })
    }

    /// How many first parents a commit lies before HEAD. `None` if it is not on that line.
    pub fn age(&self, commit: &Commit) -> Option<usize> {
        self.ages.get(commit).copied()
    }

    pub fn place(&self, commit: &Commit) -> Place {
        if self.ages.contains_key(commit) {
            return Place::Behind;
        }
        let tip = || self.tip.get_or_init(|| self.repository.remote_branch(self.branch?));
        *self.places.borrow_mut().entry(commit.clone()).or_insert_with(|| match () {
            () if self.precedes(commit, &self.line[0]) => Place::Behind,
            () if tip().as_ref().is_some_and(|tip| self.precedes(commit, tip)) => Place::Ahead,
            () => Place::Apart,
        })
    }

    /// Whether `first` is known to be `second` or one of its ancestors.
    pub fn precedes(&self, first: &Commit, second: &Commit) -> bool {
        match self.age(first).zip(self.age(second)) {
            Some((first, second)) => first >= second,
            None => self.repository.is_ancestor(first, second).unwrap_or(false),
        }
    }
}
