//! What a root module hands to other stacks, and what that can depend on.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{HiddenRead, StackCode};
use crate::hcl::syntax::{Block, Reference};

impl StackCode {
    fn root_blocks(&self) -> impl Iterator<Item = &Block> {
        self.root.iter().flat_map(|code| &code.file.body.blocks)
    }

    /// `None` if some of the code cannot be seen.
    pub fn declared_outputs(&self) -> Option<Vec<&str>> {
        let outputs = self.root_blocks().filter(|block| &*block.kind == "output").map(|block| block.label(0));
        (!self.incomplete && !self.root.is_empty()).then(|| outputs.collect())
    }

    /// Whether an output or a written parameter can depend on a read. A module call is opaque; doubt means yes.
    pub fn passes_on(&self, read: &HiddenRead) -> bool {
        let (mut uses, mut pending) = (FxHashMap::<String, Vec<String>>::default(), Vec::new());
        let names = |references: Vec<Reference>| references.iter().map(name_of).collect::<Vec<_>>();
        for block in self.root_blocks() {
            let name = match &*block.kind {
                "locals" => {
                    for local in &block.body.attributes {
                        uses.entry(format!("local.{}", local.name))
                            .or_default()
                            .extend(names(local.value.references()));
                    }
                    continue;
                }
                "resource" => block.labels.join("."),
                kind => format!("{kind}.{}", block.labels.join(".")),
            };
            let writes = !self.parameter_writes.is_empty()
                && (&*block.kind == "module" || block.label(0) == "aws_ssm_parameter");
            // Any resource may depend on a provider without naming it.
            if writes || matches!(&*block.kind, "output" | "provider") {
                pending.push(name.clone());
            }
            uses.entry(name).or_default().extend(names(block.body.references()));
        }
        let mut reached = FxHashSet::default();
        while let Some(name) = pending.pop() {
            pending.extend(uses.remove(&name).unwrap_or_default());
            reached.insert(name);
        }
        self.incomplete || reached.contains(&read.name_in_root)
    }
}

fn name_of(reference: &Reference) -> String {
    let steps = if matches!(reference.root, "data" | "ephemeral") { 2 } else { 1 };
    let names = (0..steps).filter_map(|index| reference.name_at(index));
    [reference.root].into_iter().chain(names).collect::<Vec<_>>().join(".")
}
