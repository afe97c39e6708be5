//! Breaking edits: mistakes that leave the values that a stack uses as they were.

use super::choices::Choices;
use super::layout::Layout;
use crate::repo::Repo;

/// Expressions that Terragrunt cannot evaluate.
const FAILING: [&str; 12] = [
    r#"to_upper("x")"#,
    r#"get_env("NOT_SET")"#,
    r#"file("absent.txt")"#,
    r#"tonumber("x")"#,
    r#"upper(["x"])"#,
    r#""x" + 1"#,
    r#"["x"][1]"#,
    "{ a = 1 }.b",
    "true ? { a = 1 } : { a = 1, b = [1] }",
    "local.absent",
    "local.idle",
    "dependency.upstream.outputs.digest",
];

/// The ending of a file's name, and text that is wrong at the end of such a file.
const ADDITIONS: [(&str, &str); 11] = [
    (".hcl", "locals {}\nlocals {}"),
    (".hcl", "inputs = {}\ninputs = {}"),
    (".hcl", "colour = 1"),
    (".hcl", "colour {}"),
    (".hcl", "terraform { colour = 1 }"),
    (".tf", "locals { idle = var.absent }"),
    (".tf", "variable \"idle\" {}"),
    (".tf", "variable \"idle\" {\n  type = number\n  default = \"x\"\n}"),
    (".tfvars", "idle = var.absent"),
    (".tfvars", "idle = 1\nidle = 2"),
    (".yaml", "idle: ["),
];

/// Makes one mistake in one file of the work tree, and describes it.
pub fn introduce(layout: &Layout, choices: &mut Choices, repo: &Repo) -> String {
    let files = Vec::from_iter(layout.files());
    let (form, failing) = (choices.roll(8), FAILING[choices.roll(FAILING.len())]);
    loop {
        let (path, text) = files[choices.roll(files.len())];
        let (ending, addition) = ADDITIONS[choices.roll(ADDITIONS.len())];
        let (mistake, broken) = match form {
            0..=2 if path.ends_with(".hcl") => (format!("the local {failing}"), with_local(text, failing)),
            3 if text.contains("inputs = {") => {
                let broken = text.replacen("inputs = {", &format!("inputs = {{ idle = {failing},"), 1);
                (format!("the input {failing}"), broken)
            }
            4 if path.ends_with(ending) => ("everything twice".into(), text.repeat(2)),
            5.. if path.ends_with(ending) => (format!("{addition:?}"), format!("{text}{addition}\n")),
            _ => continue,
        };
        repo.file(path, broken);
        return format!("{mistake} in {path}");
    }
}

/// Adds a local that nothing uses, to the file's `locals` block if it has one.
fn with_local(text: &str, expression: &str) -> String {
    let opening = format!("locals {{\n  idle = {expression}\n");
    match text.lines().find(|line| line.starts_with("locals {")) {
        Some("locals {") => text.replacen("locals {\n", &opening, 1),
        Some(line) => {
            text.replacen(line, &format!("{opening}{}\n}}", &line["locals {".len()..line.len() - 1]), 1)
        }
        None => format!("{text}{opening}}}\n"),
    }
}
