//! Finds the globs that may match a path, without trying each of them.
//!
//! A glob can only match a path that contains all of the glob's literal text. So each glob is filed under its
//! rarest piece of literal text, and one pass over a path finds the pieces that occur in it.

use aho_corasick::AhoCorasick;
use rustc_hash::FxHashMap;

use super::Globs;

/// A glob with more `{a,b}` combinations than this is filed under the text before its braces.
const MAX_ALTERNATIVES: usize = 64;

/// An index over a numbered list of [`Globs`].
pub struct GlobIndex {
    /// Searches for the pieces. If it could not be built, every item is a candidate.
    finder: Option<AhoCorasick>,
    /// The numbers of the items that are filed under each piece.
    items: Vec<Vec<usize>>,
}

impl GlobIndex {
    pub fn new<'g>(list: impl IntoIterator<Item = &'g Globs>) -> Self {
        let mut forms = Vec::new();
        for (item, globs) in list.into_iter().enumerate() {
            forms.extend(globs.written().iter().flat_map(|glob| simple_forms(glob)).map(|form| (item, form)));
        }
        let mut counts = FxHashMap::<&str, usize>::default();
        forms
            .iter()
            .flat_map(|(_, form)| pieces(form))
            .for_each(|piece| *counts.entry(piece).or_default() += 1);
        let mut filed = FxHashMap::<&str, Vec<usize>>::default();
        for (item, form) in &forms {
            let rarest = pieces(form).min_by_key(|piece| (counts[piece], std::cmp::Reverse(piece.len())));
            filed.entry(rarest.unwrap_or("/")).or_default().push(*item);
        }
        let (pieces, items): (Vec<_>, _) = filed.into_iter().unzip();
        Self { finder: AhoCorasick::new(pieces).ok(), items }
    }

    /// In ascending order, at least the items with a glob that matches this path or a directory above it.
    pub fn candidates(&self, path: &str) -> Vec<usize> {
        let mut found = Vec::new();
        match &self.finder {
            Some(finder) => finder
                .find_overlapping_iter(&format!("/{path}/"))
                .for_each(|piece| found.extend(&self.items[piece.pattern().as_usize()])),
            None => found.extend(self.items.iter().flatten()),
        }
        found.sort_unstable();
        found.dedup();
        found
    }
}

fn pieces(form: &str) -> impl Iterator<Item = &str> {
    form.split(['*', '?']).filter(|piece| piece.len() > 1)
}

/// Globs between slashes, with no wildcards but `*` and `?`, that together match all that `glob` does.
fn simple_forms(glob: &str) -> Vec<String> {
    let bare = glob.trim_start_matches("./").trim_matches('/');
    let until = |text: &str, marks: &[char]| text.find(marks).map(|mark| format!("{}*", &text[..mark]));
    let mut pending = vec![until(bare, &['[', '\\']).unwrap_or_else(|| bare.to_owned())];
    // A name such as `x[1]` also matches itself.
    let mut forms = Vec::from_iter(bare.contains('{').then(|| bare.to_owned()));
    while let Some(form) = pending.pop() {
        let braces = form.split_once('{').and_then(|(before, rest)| Some((before, rest.split_once('}')?)));
        match braces {
            Some((before, (choices, after)))
                if !choices.contains('{') && forms.len() + pending.len() < MAX_ALTERNATIVES =>
            {
                pending.extend(choices.split(',').map(|choice| [before, choice, after].concat()));
            }
            _ => forms.push(until(&form, &['{']).unwrap_or(form)),
        }
    }
    let enclosed = forms.iter().map(|form| form.trim_matches('/'));
    enclosed.map(|form| if form.is_empty() { "/".to_owned() } else { format!("/{form}/") }).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::sample::select;
    use proptest::test_runner::{Config, RngSeed};

    use super::*;

    const GLOB_PIECES: &str = "a b ab / / * ** ? {a,b} {a/b,} {a,{b,ab}} [ab] [{] \\a ./ .";

    proptest! {
        #![proptest_config(Config { cases: 3000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn no_glob_that_matches_is_left_out(
            globs in prop::collection::vec(prop::collection::vec(select(Vec::from_iter(GLOB_PIECES.split(' '))), 0..5), 1..6),
            names in prop::collection::vec(select(&["a", "b", "ab", "{a,b}", "[ab]", "."][..]), 1..4),
        ) {
            let list = Vec::from_iter(globs.iter().filter_map(|pieces| Globs::new([pieces.concat()]).ok()));
            let path = names.join("/");
            let candidates = GlobIndex::new(&list).candidates(&path);
            for (item, globs) in list.iter().enumerate() {
                prop_assert!(!globs.cover(&path) || candidates.contains(&item), "{:?}", globs.written());
            }
        }
    }
}
