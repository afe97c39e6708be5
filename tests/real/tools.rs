//! A repository whose stacks really apply, with local state, and the tools to run its jobs.

use std::io::{Cursor, Read};
use std::ops::{Deref, DerefMut};
use std::path::{Path, PathBuf};
use std::time::Duration;
use std::{env, fs, thread};

use serde_json::Value;

use crate::player::Player;
use crate::repo::{BINARY, INCLUDE_ROOT, Repo, Run};

pub const CHECKOUT: &str = env!("CARGO_MANIFEST_DIR");

const ROOT_HCL: &str = r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_env("STATE_DIR")}/${path_relative_to_include()}/terraform.tfstate" }
}
"#;

/// Its output is its upstream's with its own name added, so the last of a chain shows what each was given.
const LINK_TF: &str = r#"variable "name" {}
variable "upstream" { default = "" }
resource "terraform_data" "this" { input = "${var.upstream}/${var.name}" }
output "route" { value = terraform_data.this.output }
"#;

#[derive(Clone, Copy)]
pub enum Tools {
    /// Terragrunt 1.x with OpenTofu.
    Current,
    /// Terragrunt 0.67 with Terraform.
    Old,
}

pub const BOTH: [Tools; 2] = [Tools::Current, Tools::Old];
pub const APPLY: &str = "--mode apply";

pub struct Live(Repo);

impl Live {
    pub fn new(tools: Tools) -> Self {
        let mut repo = Repo::new();
        let (bin, states, origin) = (repo.outside("bin"), repo.outside("states"), repo.outside("origin"));
        let (terragrunt, variable, engine) = match tools {
            Tools::Current => ("terragrunt", "TG_TF_PATH", "tofu"),
            Tools::Old => ("terragrunt-0.67", "TERRAGRUNT_TFPATH", "terraform"),
        };
        fs::create_dir(&bin).unwrap();
        std::os::unix::fs::symlink(find(terragrunt), bin.join("terragrunt")).unwrap();
        std::os::unix::fs::symlink(BINARY, bin.join("tgpipe")).unwrap();
        repo.env("PATH", &format!("{}:{}", bin.display(), env::var("PATH").unwrap()))
            .env(variable, text(&find(engine)))
            .env("CHECKPOINT_DISABLE", "1")
            // The tools mostly run for a moment. These settings save their runtime a part of its start-up work.
            .env("GOGC", "400")
            .env("GOMAXPROCS", "1")
            .env("STATE_DIR", text(&states));
        repo.git(&["init", "-q", "--bare", "-b", "main", text(&origin)]);
        repo.git(&["remote", "add", "origin", &format!("file://{}", origin.display())]);
        repo.file("root.hcl", ROOT_HCL).file(".git/info/exclude", include_str!("../../.gitignore"));
        Self(repo)
    }

    /// An example, copied out as a repository of its own.
    pub fn example(name: &str) -> Self {
        let live = Self::new(Tools::Current);
        Run::of(live.command("cp").args(["-R", &format!("{CHECKOUT}/examples/{name}/."), "."])).ok();
        live
    }

    /// Lets the engines install providers from the local mirror, and from nowhere else.
    pub fn with_providers(mut self) -> Self {
        let mirror = env::var("PROVIDERS").expect("PROVIDERS is not set; .ci/run sets it");
        let file = self.outside("engine.tfrc");
        fs::write(
            &file,
            format!("provider_installation {{\n  filesystem_mirror {{ path = {mirror:?} }}\n}}\n"),
        )
        .unwrap();
        self.env("TF_CLI_CONFIG_FILE", text(&file));
        self
    }

    /// Stacks that each depend on the one before, with mock outputs for plans.
    pub fn chain(&self, stacks: &[&str]) -> &Self {
        for (index, stack) in stacks.iter().enumerate() {
            let name = Value::from(*stack);
            let rest = match index.checked_sub(1).map(|before| stacks[before]) {
                None => format!("inputs = {{ name = {name} }}\n"),
                Some(upstream) => format!(
                    r#"dependency "up" {{
  config_path  = "../{upstream}"
  mock_outputs = {{ route = "mock" }}
  mock_outputs_allowed_terraform_commands = ["validate", "plan"]
}}
inputs = {{ name = {name}, upstream = dependency.up.outputs.route }}
"#
                ),
            };
            self.file(&format!("{stack}/terragrunt.hcl"), format!("{INCLUDE_ROOT}{rest}"));
            self.file(&format!("{stack}/main.tf"), LINK_TF);
        }
        self
    }

    /// Commits everything, makes it the tip of `origin`, and gives the commit's id.
    pub fn push(&self) -> String {
        let commit = self.commit();
        self.git(&["push", "-q", "--force", "origin", "HEAD:main"]);
        commit
    }

    pub fn state_file(&self, stack: &str) -> PathBuf {
        self.outside("states").join(stack).join("terraform.tfstate")
    }

    #[track_caller]
    pub fn state(&self, stack: &str) -> Value {
        serde_json::from_slice(&fs::read(self.state_file(stack)).unwrap()).unwrap()
    }

    #[track_caller]
    pub fn output(&self, stack: &str, name: &str) -> String {
        self.state(stack)["outputs"][name]["value"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub fn route(&self, stack: &str) -> String {
        self.output(stack, "route")
    }

    #[track_caller]
    pub fn id(&self, stack: &str) -> String {
        self.output(stack, "id")
    }

    /// The names of the resources in a stack's state.
    #[track_caller]
    pub fn resources(&self, stack: &str) -> Vec<String> {
        let state = self.state(stack);
        state["resources"].as_array().unwrap().iter().map(|it| it["name"].as_str().unwrap().into()).collect()
    }
}

/// Commits, and applies every stack with one job for each.
#[track_caller]
pub fn apply_all(live: &Repo) {
    let settings = fs::read_to_string(live.root.join(".tgpipe.yml")).unwrap_or_default();
    Player::new(live.settings("pipeline: {approval: none}")).play("--mode apply --all").passed();
    live.settings(&settings).commit();
}

/// Whether any file below a directory has this text, also inside a saved plan.
pub fn holds(directory: &Path, text: &str) -> bool {
    let has_text = |bytes: &[u8]| String::from_utf8_lossy(bytes).contains(text);
    let files = walkdir::WalkDir::new(directory).into_iter().flatten().filter(|it| it.file_type().is_file());
    files.map(|file| fs::read(file.path()).unwrap()).any(|bytes| match zip::ZipArchive::new(Cursor::new(&bytes)) {
        Ok(mut archive) => (0..archive.len()).any(|index| {
            let mut inner = Vec::new();
            archive.by_index(index).unwrap().read_to_end(&mut inner).unwrap();
            has_text(&inner)
        }),
        Err(_) => false,
    } || has_text(&bytes))
}

#[track_caller]
pub fn wait_until(condition: impl Fn() -> bool) {
    for _ in 0..2400 {
        if condition() {
            return;
        }
        thread::sleep(Duration::from_millis(50));
    }
    panic!("it did not happen within two minutes");
}

impl Deref for Live {
    type Target = Repo;

    fn deref(&self) -> &Repo {
        &self.0
    }
}

impl DerefMut for Live {
    fn deref_mut(&mut self) -> &mut Repo {
        &mut self.0
    }
}

pub fn find(tool: &str) -> PathBuf {
    let found =
        env::split_paths(&env::var_os("PATH").unwrap()).map(|bin| bin.join(tool)).find(|p| p.is_file());
    found.unwrap_or_else(|| panic!("{tool} is not on PATH; .ci/run installs it"))
}

pub fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

pub fn yaml(text: &str) -> Value {
    serde_saphyr::from_str(text).unwrap()
}
