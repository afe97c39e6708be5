//! What only selection by value tells apart: parts of shared files, unknowns, and the units of a stack file.

use super::choices::Kind;
use super::layout::{Builder, Stack};
use super::stacks::{NAMES, rooted};
use crate::repo::INCLUDE_ROOT;

/// Terragrunt has this variable, and tgpipe does not.
pub const JOB_ONLY: (&str, &str) = ("JOB_ONLY", "yes");
pub const STACK_FILE_DIRECTORY: &str = "live/dev";

impl Builder<'_> {
    /// An expression for one stack's part of a file that all stacks read.
    pub fn side_input(&mut self, stack: &str) -> String {
        let parts: String = NAMES.iter().map(|name| format!("    {name} = {}\n", self.part(name))).collect();
        let text = match self.choices.one_in(2, Kind::Refactoring, "the parts go through a local") {
            true => format!("locals {{\n  parts = local.all\n  all = {{\n{parts}  }}\n}}"),
            false => format!("locals {{\n  parts = {{\n{parts}  }}\n}}"),
        };
        self.file("shared/parts.hcl", &text);
        let step =
            self.choices.pick(Kind::Refactoring, &format!("{stack}: its part"), &[".NAME", "[\"NAME\"]"]);
        format!(
            "read_terragrunt_config({}).locals.parts{}",
            rooted("shared/parts.hcl"),
            step.replace("NAME", stack)
        )
    }

    fn part(&mut self, name: &str) -> String {
        const FORMS: [&str; 8] = [
            r#""A""#,
            r#"format("%s-%s", "A", upper("B"))"#,
            r#"run_cmd("--terragrunt-quiet", "echo", "A")"#,
            r#"jsonencode({ a = run_cmd("--terragrunt-quiet", "echo", "A"), b = "B" })"#,
            r#"get_env("JOB_ONLY", "no") == "yes" ? "A" : "B""#,
            r#"try(jsondecode(run_cmd("--terragrunt-quiet", "echo", "A")).a, "B")"#,
            r#"join("-", [for word in split(" ", run_cmd("--terragrunt-quiet", "echo", "A")) : "${word}B"])"#,
            r#"merge({ a = "A", b = "B" }, jsondecode(run_cmd("--terragrunt-quiet", "echo", "{}"))).a"#,
        ];
        let form = self.choices.pick(Kind::Shape, &format!("the form of the part {name}"), &FORMS);
        let words = ["A", "B"].map(|word| (format!("{word}\""), word));
        words.iter().filter(|(written, _)| form.contains(written)).fold(
            form.to_string(),
            |text, (written, word)| {
                let value = self.word(Kind::Content, &format!("{word} in the part {name}"));
                text.replace(written, &format!("{value}\""))
            },
        )
    }

    /// Up to two units of one template, which may use an output of the first stack.
    pub fn units(&mut self) {
        let count = *self.choices.pick(Kind::Count, "number of units", &[0, 0, 0, 0, 1, 2]);
        let mut blocks = String::new();
        if count == 0 {
            return;
        }
        let reads = ["values", r#"jsondecode(read_tfvars_file("terragrunt.values.hcl"))"#];
        let values = self.choices.pick(Kind::Refactoring, "how a unit reads its values", &reads);
        let mut config = format!("{INCLUDE_ROOT}inputs = {{\n  own = {values}.own\n  side = values.side\n");
        let upstream =
            Vec::from_iter(self.choices.one_in(2, Kind::Edge, "units have a dependency").then_some(0));
        config += &match upstream.first() {
            Some(_) => format!(
                "  upstream = dependency.upstream.outputs.side\n}}\ndependency \"upstream\" {{ config_path = {} }}",
                rooted(&self.layout.stacks[0].path)
            ),
            None => "}".to_owned(),
        };
        self.file("catalog/unit/terragrunt.hcl", &config);
        self.root_module("catalog/unit", &[], "");
        for name in &["red", "blue"][..count] {
            let [own, side, idle] = ["own", "side", "idle"]
                .map(|key| self.word(Kind::Content, &format!("{key} of the unit {name}")));
            blocks += &format!(
                "unit \"{name}\" {{\n  source = {}\n  path = \"{name}\"\n  values = {{ own = \"{own}\", side = \"{side}\", idle = \"{idle}\" }}\n}}\n",
                rooted("catalog/unit")
            );
            let path = format!("{STACK_FILE_DIRECTORY}/.terragrunt-stack/{name}");
            self.layout.stacks.push(Stack { path, upstream: upstream.clone(), has_hidden_edge: false });
        }
        self.file(&format!("{STACK_FILE_DIRECTORY}/terragrunt.stack.hcl"), &blocks);
    }
}
