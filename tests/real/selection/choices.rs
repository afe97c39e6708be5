//! A generated repository is a function of named choices, and an edit draws one of them again.
//! So every edit leaves a repository that applies.

use std::collections::BTreeMap;

/// What a choice decides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// A value in a file.
    Content,
    /// Whether a file exists that is looked for, or that a glob matches.
    Presence,
    /// Where a link points.
    Link,
    /// Which stack another one uses, and how.
    Edge,
    /// What a stack is made of.
    Shape,
    /// Which stacks and units there are.
    Count,
    Comment,
    /// Another way to write the same.
    Refactoring,
    /// A file that nothing reads.
    Unread,
    /// A file in a directory that a stack packs, or which directory that is.
    Packed,
    /// A resource that other stacks look up.
    LookedUp,
    /// A mistake, which is made in the finished repository and decides no choice.
    Breaking,
    /// Never edited.
    Fixed,
}

/// Most edits are to files outside the stacks that read them, where a miss is most likely.
const WEIGHTS: [(Kind, usize); 12] = [
    (Kind::Content, 14),
    (Kind::Presence, 4),
    (Kind::Link, 1),
    (Kind::Edge, 3),
    (Kind::Shape, 3),
    (Kind::Count, 2),
    (Kind::Comment, 1),
    (Kind::Refactoring, 2),
    (Kind::Unread, 1),
    (Kind::Packed, 4),
    (Kind::LookedUp, 3),
    (Kind::Breaking, 4),
];

pub struct Choices {
    state: u64,
    values: BTreeMap<String, u64>,
    /// Those that the repository as it stands was made from.
    in_use: BTreeMap<String, Kind>,
}

impl Choices {
    pub fn new(seed: u64) -> Self {
        Self { state: seed, values: BTreeMap::new(), in_use: BTreeMap::new() }
    }

    /// SplitMix64, written out so that a seed means the same with every version of every crate.
    fn draw(&mut self) -> u64 {
        self.state = self.state.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.state ^ self.state >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ mixed >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ mixed >> 31
    }

    /// A number that is not remembered.
    pub fn roll(&mut self, below: usize) -> usize {
        (self.draw() % below as u64) as usize
    }

    pub fn number(&mut self, kind: Kind, name: &str, below: usize) -> usize {
        let fresh = self.draw();
        self.in_use.insert(name.into(), kind);
        (*self.values.entry(name.into()).or_insert(fresh) % below as u64) as usize
    }

    pub fn one_in(&mut self, count: usize, kind: Kind, name: &str) -> bool {
        self.number(kind, name, count) == 0
    }

    pub fn pick<'a, T>(&mut self, kind: Kind, name: &str, options: &'a [T]) -> &'a T {
        &options[self.number(kind, name, options.len())]
    }

    pub fn forget_uses(&mut self) {
        self.in_use.clear();
    }

    pub fn kind_of_edit(&mut self) -> Kind {
        let weighted = WEIGHTS
            .iter()
            .filter(|(kind, _)| *kind == Kind::Breaking || self.in_use.values().any(|used| used == kind));
        let kinds: Vec<_> = weighted.flat_map(|(kind, weight)| vec![*kind; *weight]).collect();
        kinds[self.roll(kinds.len())]
    }

    /// Draws one choice of this kind again, and gives its name. It may come out the same.
    pub fn redraw(&mut self, kind: Kind) -> String {
        let uses = self.in_use.iter().filter(|(_, used)| **used == kind);
        let mut names: Vec<_> = uses.map(|(name, _)| name.clone()).collect();
        let name = names.swap_remove(self.roll(names.len()));
        self.values.remove(&name);
        name
    }
}
