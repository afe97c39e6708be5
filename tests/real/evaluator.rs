//! Compares the value of every expression in `evaluator.txt` with Terragrunt's, or with OpenTofu's.
//!
//! tgpipe prints no values, so each is observed by what it makes the unit read: `same/N` if it equals the
//! real one, `differs/N` if not, and both if it is unknown.

use std::fmt::Write;
use std::fs::File;

use serde_json::Value;

use crate::repo::{MAIN_TF, Repo, Run};

const TABLE: &str = include_str!("evaluator.txt");
const FUNCTIONS: &str = include_str!("../../src/hcl/eval/functions/table.rs");
const UNIT: &str = "live/unit";
const FAILS: &str = "fails";
const SHARED_LOCALS: &str = r#"
  n      = 1
  t      = true
  f      = false
  word   = "key"
  list   = ["a", "b"]
  people = [{ name = "x", tags = [1, 2] }, { name = "y", tags = [3] }]
"#;

#[derive(Clone, Copy, PartialEq)]
enum Expected {
    Value,
    Failure,
    Unknown,
}

struct Case {
    expected: Expected,
    expression: String,
}

impl Case {
    /// An expression for the value's JSON. The line break ends a heredoc.
    fn outcome(&self) -> String {
        format!("try(jsonencode([{}\n]), \"{FAILS}\")", self.expression)
    }
}

fn section(name: &str) -> Vec<Case> {
    let is_heading = |line: &str| matches!(line, "[terragrunt]" | "[tofu]" | "[everywhere]");
    let lines = TABLE.lines().skip_while(|line| *line != name).skip(1).take_while(|line| !is_heading(line));
    let mut cases: Vec<Case> = Vec::new();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (expected, expression) = match line.split_at_checked(2).unwrap_or((line, "")) {
            ("|" | "| ", more) => {
                write!(cases.last_mut().unwrap().expression, "\n{more}").unwrap();
                continue;
            }
            ("! ", expression) => (Expected::Failure, expression),
            ("? ", expression) => (Expected::Unknown, expression),
            _ => (Expected::Value, line),
        };
        cases.push(Case { expected, expression: expression.to_owned() });
    }
    assert!(!cases.is_empty(), "no cases under {name}");
    cases
}

/// A block that holds each case's outcome as `case_N`.
fn locals<'a>(cases: impl Iterator<Item = (usize, &'a Case)>) -> String {
    let lines: String =
        cases.map(|(number, case)| format!("  case_{number} = {}\n", case.outcome())).collect();
    format!("locals {{{SHARED_LOCALS}{lines}}}\n")
}

/// The real tools are not asked about what tgpipe must leave unknown.
fn comparable(cases: &[Case]) -> impl Iterator<Item = (usize, &Case)> {
    cases.iter().enumerate().filter(|(_, case)| case.expected != Expected::Unknown)
}

fn fixture() -> Repo {
    let mut repo = Repo::new();
    repo.env("CHECKPOINT_DISABLE", "1").env("SET_FOR_THE_TEST", "a");
    for directory in [".", "live", UNIT, "shared", "shared/read"] {
        let file = |name: &str, content: &str| repo.file(&format!("{directory}/{name}"), content);
        file("data.txt", &format!("in {directory}\r\n"));
        file(
            "data.hcl",
            &format!("locals {{ at = \"{directory}\" }}\ninputs = {{ dir = get_terragrunt_dir() }}\n"),
        );
        file("data.tfvars", &format!("at = \"{directory}\"\nlist = [1, {{ a = null }}]\n"));
        file("data.tfvars.json", &format!("{{\"at\": \"{directory}\", \"raw\": \"${{a}}\"}}"));
        file(
            "sub/text.tpl",
            "%{ for name in names ~}\n${upper(name)} \\n\n%{ endfor ~}\n${file(\"data.txt\")}",
        );
        file("sub/whole.tpl", "${value}");
        file("sub/deep/note.md", "");
        file("sub/.hidden", "");
    }
    let other = "include { path = find_in_parent_folders(\"parent.hcl\") }\nlocals { at = path_relative_to_include() }\n";
    repo.file("live/unit/unit.txt", "")
        .file("live/unit/main.tf", MAIN_TF)
        .file("live/other/terragrunt.hcl", other)
        .file("live/other/main.tf", MAIN_TF)
        .file("parent.hcl", "inputs = { key = path_relative_to_include(), dir = get_terragrunt_dir() }\n")
        .file(
            "undefined.hcl",
            "inputs = { a = false && nope, b = true ? 1 : nope, c = try(1, nope), d = can(nope) }\n",
        )
        .file("saved/bom.hcl", "\u{feff}locals {\n  a = 1\n}\n")
        .file(
            "saved/crlf.hcl",
            "locals {\r\n  a = <<-EOF\r\n    x\r\n\r\n    y\r\n  EOF\r\n  b = 1 # note\r\n}\r\n",
        )
        .file("saved/latin1.hcl", b"# caf\xe9\nlocals {\n  a = 1\n}\n")
        .file("saved/lone-cr.hcl", "# a\rb\nlocals {\n  a = 1\n}\n")
        .file("saved/one-line.hcl", "locals { größe = 1 }")
        .file("saved/config.hcl.json", r#"{"locals": {"a": "${1 + 1}", "b": ["x${local.a}", {"c": null}]}}"#)
        .file("saved/empty.hcl", "");
    repo
}

/// Where the cases are written.
#[derive(Clone, Copy)]
enum Place {
    Unit,
    IncludedFile,
    ReadFile,
}

impl Place {
    /// Writes the unit, whose `inputs` can be any expression over `CASES.case_N`.
    fn write(self, repo: &Repo, locals: &str, inputs: &str) {
        let include =
            "include \"root\" {\n  path   = find_in_parent_folders(\"root.hcl\")\n  expose = true\n}\n";
        let (root, own, cases) = match self {
            Self::Unit => ("", locals, "local"),
            Self::IncludedFile => (locals, "", "include.root.locals"),
            Self::ReadFile => {
                repo.file("shared/read/cases.hcl", locals);
                (
                    "",
                    "locals { read = read_terragrunt_config(\"../../shared/read/cases.hcl\") }\n",
                    "local.read.locals",
                )
            }
        };
        let unit = format!(
            "{include}{own}inputs = {{\n{}}}\n",
            inputs.replace("CASES.case_", &format!("{cases}.case_"))
        );
        repo.file("root.hcl", root).file(&format!("{UNIT}/terragrunt.hcl"), unit);
    }
}

fn ask_terragrunt(repo: &Repo, place: Place, cases: &[Case]) -> Value {
    let inputs: String =
        comparable(cases).map(|(number, _)| format!("  case_{number} = CASES.case_{number}\n")).collect();
    place.write(repo, &locals(comparable(cases)), &inputs);
    let mut render = repo.command("terragrunt");
    render.current_dir(repo.root.join(UNIT)).args(["render", "--json", "--experiment-mode"]);
    Run::of(&mut render).ok().json()["inputs"].take()
}

fn ask_tofu(repo: &Repo, cases: &[Case]) -> Value {
    let all: String =
        comparable(cases).map(|(number, _)| format!("case_{number} = local.case_{number}, ")).collect();
    repo.file("console/main.tf", locals(comparable(cases)))
        .file("console/input", format!("jsonencode({{ {all} }})\n"));
    let directory = repo.root.join("console");
    let input = File::open(directory.join("input")).unwrap();
    let quoted = Run::of(repo.command("tofu").arg("console").current_dir(directory).stdin(input)).ok().json();
    serde_json::from_str(quoted.as_str().unwrap()).unwrap()
}

/// Every case on which tgpipe and the real tool disagree, or on which the table is wrong.
fn disagreements(repo: &Repo, place: Place, cases: &[Case], real: &Value) -> Vec<String> {
    let real = |number: usize| real[format!("case_{number}")].as_str().unwrap_or_default();
    let mut inputs = String::new();
    for number in 0..cases.len() {
        repo.file(&format!("real/{number}"), real(number));
        repo.file(&format!("same/{number}"), "").file(&format!("differs/{number}"), "");
        let agree = format!("CASES.case_{number} == file(\"../../real/{number}\")");
        writeln!(
            inputs,
            "  case_{number} = {agree} ? file(\"../../same/{number}\") : file(\"../../differs/{number}\")"
        )
        .unwrap();
    }
    place.write(repo, &locals(cases.iter().enumerate()), &inputs);
    let graph = repo.run("graph --format json").ok().json();
    let unit = graph["stacks"].as_array().unwrap().iter().find(|stack| stack["path"] == UNIT).unwrap();
    let reads = |path: String| unit["files"].as_array().unwrap().contains(&path.into());

    let judged = cases.iter().enumerate().filter_map(|(number, case)| {
        let fault = match (reads(format!("same/{number}")), reads(format!("differs/{number}")), case.expected)
        {
            _ if (real(number) == FAILS) != (case.expected == Expected::Failure) => "the table is wrong",
            (true, true, Expected::Unknown) | (true, false, Expected::Value | Expected::Failure) => {
                return None;
            }
            (false, false, _) => "tgpipe stops",
            (true, true, _) => "unknown to tgpipe",
            (_, _, Expected::Unknown) => "known to tgpipe",
            _ => "tgpipe differs",
        };
        Some(format!("{fault}: {}\n    real: {}", case.expression, real(number)))
    });
    judged.collect()
}

#[track_caller]
fn assert_none(disagreements: &[String]) {
    assert!(disagreements.is_empty(), "\n{}", disagreements.join("\n"));
}

#[track_caller]
fn agrees_with_terragrunt(name: &str, place: Place) {
    let (repo, cases) = (fixture(), section(name));
    assert_none(&disagreements(&repo, place, &cases, &ask_terragrunt(&repo, place, &cases)));
}

#[test]
fn the_language_and_pure_functions_agree_with_terragrunt() {
    agrees_with_terragrunt("[terragrunt]", Place::Unit);
}

#[test]
fn paths_agree_in_the_unit() {
    agrees_with_terragrunt("[everywhere]", Place::Unit);
}

#[test]
fn paths_agree_in_an_included_file() {
    agrees_with_terragrunt("[everywhere]", Place::IncludedFile);
}

#[test]
fn paths_agree_in_a_read_file() {
    agrees_with_terragrunt("[everywhere]", Place::ReadFile);
}

#[test]
fn later_functions_agree_with_opentofu() {
    let (repo, cases) = (fixture(), section("[tofu]"));
    assert_none(&disagreements(&repo, Place::Unit, &cases, &ask_tofu(&repo, &cases)));
}

#[test]
fn a_wrong_or_unknown_value_is_noticed() {
    let cases =
        ["1", "uuid()"].map(|source| Case { expected: Expected::Value, expression: source.to_owned() });
    let real = serde_json::json!({"case_0": "[2]", "case_1": "[2]"});
    assert_eq!(
        disagreements(&fixture(), Place::Unit, &cases, &real),
        ["tgpipe differs: 1\n    real: [2]", "unknown to tgpipe: uuid()\n    real: [2]"]
    );
}

#[test]
fn every_pure_function_is_compared() {
    let cases: Vec<_> = ["[terragrunt]", "[tofu]"].into_iter().flat_map(section).collect();
    let entries: Vec<_> =
        FUNCTIONS.lines().filter_map(|line| line.trim().strip_prefix('"')?.split_once("\" =>")).collect();
    assert!(entries.len() > 100, "the table of functions was not understood");
    let untested = entries.into_iter().filter(|(name, body)| {
        let expected = if body.contains("Opaque") { Expected::Unknown } else { Expected::Value };
        let call = regex::Regex::new(&format!(r"\b{name}\(")).unwrap();
        !cases.iter().any(|case| case.expected == expected && call.is_match(&case.expression))
    });
    assert_none(&untested.map(|(name, _)| format!("no case calls {name}")).collect::<Vec<_>>());
}
