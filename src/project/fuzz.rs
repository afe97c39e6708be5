//! Seeded fuzzing of everything from the parser to the graph. `FUZZ_CASES` and `FUZZ_SEED` ask for more.

use std::collections::BTreeMap;
use std::io;

use proptest::prelude::*;
use proptest::sample::{Index as Place, select};
use proptest::test_runner::{Config, RngSeed};

use super::Project;
use crate::environment::Environment;
use crate::output::diagnostics;
use crate::path::RepoPath;
use crate::repo::tree::{Index, Kind, Tree};
use crate::settings::Settings;
use crate::stack::reads::Revision;

const FILES: [(&str, &str); 7] = [
    (
        "live/app/terragrunt.hcl",
        r#"include "root" {
  path   = find_in_parent_folders("root.hcl")
  expose = true
}
locals {
  site = get_env("SITE") == "prod" ? "../a" : "../b${1 + 2 * -3 % 4}"
  map  = { for k, v in { a = [1.5e3, "é\u00e9\n"], (local.site) = null } : k => v[*].0... if !can(k.x) }
  text = <<-END
    %{ for i, x in range(3) ~} ${~ x } %{ if i > 1 }$${a}%{ else }%%{b}%{ endif }
    %{~ endfor }
  END
}
terraform {
  source = "${get_repo_root()}/modules//app"
  extra_arguments "v" { arguments = ["-var-file=${local.site}", "-var", "a=b", "-backend-config=key=x"] }
  before_hook "h" { execute = ["sh", "-c", "cat ../*.hcl | ${run_cmd("x")}"] }
}
dependency "db" { config_path = try(format("%s/%05d", ["..", 1]...), "../db") }
inputs = merge(include.root.locals, { t = templatefile("../../text.tpl", local.map), f = fileset("..", "**/*.{hcl,tf}") })
"#,
    ),
    (
        "root.hcl",
        r#"locals { name = substr(path_relative_to_include(), 1, -1) }
remote_state {
  backend = "s3"
  config  = { bucket = "b-${get_aws_account_id()}", key = "${local.name}/state" }
}
generate "g" {
  path     = "g.tf"
  contents = "locals { a = \"${dependency.db.outputs.id}\" } /* c */ # d"
}
"#,
    ),
    (
        "modules/app/main.tf",
        r#"variable "names" {
  type    = map(object({ a = optional(set(string), ["x"]) }))
  default = { db = {} }
}
data "terraform_remote_state" "each" {
  for_each = var.names
  backend  = "http"
  config   = { address = "https://u:p@host/terraform/state/${each.key}?a=b" }
}
module "again" {
  count  = 2
  source = "../app"
}
resource "aws_ssm_parameter" "p" {
  name = "/a/${filemd5("${path.module}/../../text.tpl")}"
  dynamic "d" { for_each = provider::a::b(1) }
}
"#,
    ),
    (
        "live/db/terragrunt.hcl.json",
        r#"{"dependencies": [{"paths": ["../${lower(\"APP\")}", -1e2, null]}], "include": {"path": "../../root.hcl"}}"#,
    ),
    ("text.tpl", "%{ for x in a }${x}\r\n%{ endfor }"),
    (
        "many/terragrunt.stack.hcl",
        "unit \"a\" {\n  source = \"../live/app\"\n  path = \"a\"\n  autoinclude {\n    inputs = unit.a\n  }\n}\n",
    ),
    (
        ".tgpipe.yml",
        "exclude: ['a/**']\nstacks:\n  - {match: live/*, depends_on: [live/db], watch: '*.tpl'}\n",
    ),
];

const PIECES: &str = "\" ${ %{ } { [ ] ( ) , . ... * ? : = => - ! / // /* # \\ \\u <<END <<-END END \n \r ~ $ % 0 1e999 \
    99999999999999999999999999999 null for in if local. var. values. .. ../ é 本 \u{FFFF} \u{FEFF} \0 get_env(\"X\") [*] .*";

struct Memory(BTreeMap<String, Vec<u8>>);

impl Tree for Memory {
    fn list(&self, directory: &RepoPath) -> io::Result<Vec<(String, Kind)>> {
        let entry = |path: &String| {
            let rest = RepoPath::new(path)?.below(directory)?.to_owned();
            Some(
                rest.split_once('/')
                    .map_or((rest.clone(), Kind::File), |(name, _)| (name.into(), Kind::Directory)),
            )
        };
        Ok(self.0.keys().filter_map(entry).collect::<BTreeMap<_, _>>().into_iter().collect())
    }

    fn read(&self, file: &RepoPath) -> io::Result<Vec<u8>> {
        self.0.get(file.as_str()).cloned().ok_or(io::ErrorKind::NotFound.into())
    }

    fn link_target(&self, _: &RepoPath) -> io::Result<String> {
        Err(io::ErrorKind::InvalidInput.into())
    }
}

fn load(files: BTreeMap<String, Vec<u8>>) -> Project {
    let settings = Settings::parse(&RepoPath::root(), &String::from_utf8_lossy(&files[".tgpipe.yml"]))
        .unwrap_or_default();
    let sources = Revision::new(
        Index::new(Box::new(Memory(files)), "/repo"),
        &Environment::default(),
        &settings.into(),
    );
    Project::load(sources).unwrap()
}

fn samples() -> BTreeMap<String, Vec<u8>> {
    FILES.iter().map(|(path, text)| ((*path).to_owned(), text.as_bytes().to_vec())).collect()
}

fn config() -> Config {
    let setting = |name, default| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (cases, rng_seed) = (setting("FUZZ_CASES", 300), RngSeed::Fixed(setting("FUZZ_SEED", 1).into()));
    Config { cases, rng_seed, failure_persistence: None, ..Config::default() }
}

#[test]
fn the_samples_are_evaluated_to_the_end() {
    let project = load(samples());
    let app = &project.stacks[project.id(&RepoPath::new("many/.terragrunt-stack/a").unwrap()).unwrap()];
    assert!(!app.is_opaque && app.code.hidden_reads.len() > 1, "{:?}", app.diagnostics);
}

proptest! {
    #![proptest_config(config())]

    #[test]
    fn no_edit_makes_loading_panic(
        file in select(&FILES[..]),
        edits in prop::collection::vec((any::<Place>(), 0..6usize, select(Vec::from_iter(PIECES.split(' '))), any::<Place>(), 0..3), 1..4),
    ) {
        let mut files = samples();
        let bytes = files.get_mut(file.0).unwrap();
        for (place, length, piece, from, how) in edits {
            let (start, from) = (place.index(bytes.len() + 1), from.index(bytes.len() + 1));
            let inserted = match how {
                0 => Vec::new(),
                1 => piece.as_bytes().to_vec(),
                _ => bytes[from..bytes.len().min(from + 4 * length)].to_vec(),
            };
            bytes.splice(start..bytes.len().min(start + length), inserted);
        }
        let project = load(files);
        for error in project.ids().flat_map(|stack| project.errors(stack)) {
            let text = diagnostics::render(&error, None, &|path| project.sources.index.text(path));
            prop_assert!(error.span.is_some() && error.help.is_some(), "an error needs a place and a remedy: {text}");
        }
    }
}
