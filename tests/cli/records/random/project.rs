//! Four stacks that are resized, removed, added and reverted at random.

use std::collections::BTreeMap;

use super::Dice;
use crate::repo::Repo;

/// Upstream first.
pub const STACKS: [&str; 4] = ["net", "db", "app", "dns"];

pub struct Project<'a> {
    repo: &'a Repo,
    /// Whether `net` reads the state of `app`, which needs a second pass.
    has_cycle: bool,
    /// The size of each present stack, in each version so far.
    versions: Vec<BTreeMap<&'static str, usize>>,
}

impl<'a> Project<'a> {
    pub fn new(repo: &'a Repo, has_cycle: bool) -> Self {
        let project =
            Self { repo, has_cycle, versions: vec![STACKS.into_iter().zip((10..).step_by(10)).collect()] };
        project.write();
        project
    }

    /// `None` for a stack that is not there.
    pub fn size(&self, stack: &str) -> Option<usize> {
        self.versions.last().unwrap().get(stack).copied()
    }

    /// The nearest present stack in the chain `net`, `db`, `app`.
    pub fn upstream(&self, stack: &str) -> Option<&'static str> {
        let place = STACKS[..3].iter().position(|it| *it == stack)?;
        STACKS[..place].iter().copied().rfind(|it| self.size(it).is_some())
    }

    /// Changes the files, and does not commit.
    pub fn edit(&mut self, dice: &mut Dice) {
        let (mut sizes, place) = (self.versions.last().unwrap().clone(), dice.below(STACKS.len()));
        match dice.below(8) {
            0 => {}
            1 | 2 => sizes = self.versions[self.versions.len().saturating_sub(2)].clone(),
            3 => sizes = dice.pick(&self.versions),
            4 | 5 if sizes.len() > 1 => _ = sizes.remove(STACKS[place]),
            _ => _ = sizes.insert(STACKS[place], 10 * (place + 1) + dice.below(3)),
        }
        println!("commit {sizes:?}");
        self.versions.push(sizes);
        self.write();
    }

    fn write(&self) {
        for stack in STACKS {
            let _ = std::fs::remove_dir_all(self.repo.root.join(stack));
            let Some(size) = self.size(stack) else { continue };
            // No stack may look like another one renamed.
            let (own, upstream) = (format!("# {stack}\n").repeat(100), self.upstream(stack));
            let inputs = upstream.map_or("", |_| "inputs = { up = dependency.d0.outputs.id }\n");
            self.repo.stack(stack, upstream.as_slice()).resize(stack, size);
            self.repo.append(&format!("{stack}/terragrunt.hcl"), &format!("{inputs}{own}"));
            let reads_back = self.has_cycle && stack == "net" && self.size("app").is_some();
            let read = if reads_back { "data.terraform_remote_state.app.outputs.id" } else { "0" };
            if reads_back {
                self.repo.reads_state("net", "app", "app");
            }
            let code = format!(
                "variable \"up\" {{ default = 0 }}\noutput \"id\" {{ value = [{size}, var.up, {read}] }}\n"
            );
            self.repo.file(&format!("{stack}/main.tf"), code + &own);
        }
    }
}
