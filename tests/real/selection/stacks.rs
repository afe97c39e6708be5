//! Generates the stacks: their code, includes, var-files and edges.

use super::choices::{Choices, Kind};
use super::layout::{Builder, GROUPS, Layout, Stack, up_from};
use super::modules::resource;
use crate::repo::INCLUDE_ROOT;

/// In the order of applying, which is not that of the alphabet.
pub const NAMES: [&str; 4] = ["network", "keys", "storage", "database"];
/// A var-file that only the jobs' variables name.
pub const JOB_VAR_FILE: &str = "vars/job.tfvars";

const ROOT_HCL: &str = r#"remote_state {
  backend  = "local"
  generate = { path = "backend.tf", if_exists = "overwrite" }
  config   = { path = "${get_env("STATE_DIR")}/${path_relative_to_include()}/terraform.tfstate" }
}
inputs = { root = "@", unused = "UNUSED", state_dir = get_env("STATE_DIR") }"#;

/// A `terragrunt.hcl` in the making.
#[derive(Default)]
pub struct Config {
    pub path: String,
    pub blocks: String,
    pub terraform: String,
    inputs: String,
    pub upstream: Vec<usize>,
    pub has_hidden_edge: bool,
}

impl Config {
    pub fn choice(&self, name: &str) -> String {
        format!("{}: {name}", self.path)
    }

    pub fn inside(&self, name: &str) -> String {
        format!("{}/{name}", self.path)
    }

    /// A file that only this stack reads, and that is not in its directory.
    pub fn apart(&self, ending: &str) -> String {
        format!("wiring/{}.{ending}", self.path.replace('/', "-"))
    }

    pub fn input(&mut self, name: &str, value: &str) {
        self.inputs += &format!("  {name} = {value}\n");
    }

    pub fn generate(&mut self, name: &str, contents: &str) {
        self.blocks += &format!(
            "generate \"{name}\" {{\n  path = \"{name}.tf\"\n  if_exists = \"overwrite\"\n  contents = {contents}\n}}\n"
        );
    }
}

pub fn generate(choices: &mut Choices, has_look_ups: bool) -> Layout {
    choices.forget_uses();
    let count = *choices.pick(Kind::Count, "number of stacks", &[2, 2, 3, 3, 3, 4]);
    let mut builder = Builder { choices, layout: Layout::default(), has_look_ups };
    builder.settings();
    let unused = builder.word(Kind::Content, "an input that only a hook reads");
    builder.file("root.hcl", &ROOT_HCL.replace("UNUSED", &unused));
    for path in ["README.md", "live/prod/notes.txt", "data/a/old.txt", "modules/unused/main.txt"] {
        builder.unread(path);
    }
    NAMES[..count].iter().for_each(|name| builder.stack(name));
    builder.units();
    builder.layout
}

pub fn rooted(path: &str) -> String {
    format!("\"${{get_repo_root()}}/{path}\"")
}

impl Builder<'_> {
    fn settings(&mut self) {
        let mut settings = "pipeline:\n  approval: none\n".to_owned();
        if self.choices.one_in(4, Kind::Fixed, "the jobs name a var-file") {
            self.file(JOB_VAR_FILE, "from_job = \"@\"");
            settings += &format!(
                "  job: {{variables: {{TF_CLI_ARGS_plan: -var-file=$CI_PROJECT_DIR/{JOB_VAR_FILE}}}}}"
            );
        }
        self.file(".tgpipe.yml", &settings);
    }

    fn stack(&mut self, name: &str) {
        // A stack may be nested in the first one.
        let first = self.layout.stacks.first().map(|stack| stack.path.as_str());
        let parents: Vec<_> = GROUPS.into_iter().chain(GROUPS).chain(first).collect();
        let path = format!("{}/{name}", self.choices.pick(Kind::Fixed, name, &parents));
        let mut config = Config { path, blocks: INCLUDE_ROOT.into(), ..Config::default() };
        let file = config.inside("terragrunt.hcl");

        let own = self.terragrunt_read(&file, "input");
        config.input("own", &format!("\"@ ${{{own}}}\""));
        let side = self.side_input(name);
        config.input("side", &side);
        self.code(&mut config);
        self.include(&mut config);
        self.var_files(&mut config);
        self.added_code(&mut config);
        if self.layout.stacks.is_empty() {
            self.first_stack(&mut config);
        } else {
            self.declared_edge(&mut config);
            self.state_read(&mut config);
            self.look_up(&mut config);
        }
        self.unread(&config.inside("notes.txt"));

        let Config { path, blocks, terraform, inputs, upstream, has_hidden_edge } = config;
        self.file(&file, &format!("{blocks}terraform {{\n{terraform}}}\ninputs = {{\n{inputs}}}"));
        self.layout.stacks.push(Stack { path, upstream, has_hidden_edge });
    }

    fn code(&mut self, config: &mut Config) {
        let up = up_from(&config.path);
        let module = self.choices.pick(Kind::Shape, &config.choice("module"), &["service", "store"]);
        let source = match self.choices.number(Kind::Shape, &config.choice("code"), 6) {
            0 => {
                // `remote_state` generates `backend.tf`, so a resource that is moved there is lost.
                let name = self.choices.pick(Kind::Shape, &config.choice("file"), &["last.tf", "backend.tf"]);
                self.file(&config.inside(name), &resource("last", "1"));
                self.file(&config.inside("part/main.tf"), &resource("part", "\"@\""));
                return self.root_module(&config.path, &[], "module \"part\" { source = \"./part\" }\n");
            }
            1 => {
                let read = self.code_read("modules/alone: data", "data/b", "${var.data_dir}");
                self.root_module("modules/alone", &[read], "");
                config.input("data_dir", &rooted("data/b"));
                config.terraform += &format!("  source = \"{up}/modules/alone\"\n");
                return;
            }
            2 => {
                self.file(&config.apart("module.yaml"), &format!("module: {module}"));
                let name = format!("yamldecode(file({})).module", rooted(&config.apart("module.yaml")));
                rooted(&format!("modules//${{{name}}}"))
            }
            3 => return self.packing_code(config),
            _ => format!("\"{up}/modules//{module}\""),
        };
        self.shared_module(module);
        config.terraform += &format!("  source = {source}\n");
        // Laid over the module's file of that name.
        self.optional(&config.inside("more.tf"), &resource("more", "\"@\""));
    }

    fn include(&mut self, config: &mut Config) {
        let options = [None, Some("shallow"), Some("deep"), Some("no_merge")];
        let Some(strategy) = self.choices.pick(Kind::Shape, &config.choice("include"), &options) else {
            return;
        };
        let file =
            self.choices.pick(Kind::Shape, &config.choice("included"), &["common/a.hcl", "common/b.hcl"]);
        let (local, input) = (self.terragrunt_read(file, "local"), self.terragrunt_read(file, "input"));
        self.file(
            file,
            &format!("locals {{ value = {local} }}\ninputs = {{ merged = {{ a = \"@\", b = {input} }} }}"),
        );
        config.blocks += &format!(
            "include \"common\" {{\n  path = {}\n  expose = true\n  merge_strategy = \"{strategy}\"\n}}\n",
            rooted(file)
        );
        config.input("included", "include.common.locals.value");
        if *strategy == "deep" {
            config.input("merged", "{ c = \"own\" }");
        }
    }

    fn var_files(&mut self, config: &mut Config) {
        let argument = match self.choices.number(Kind::Shape, &config.choice("var-files"), 8) {
            0 => {
                self.shadowed("required.tfvars", "required = \"@\"");
                "required_var_files = [find_in_parent_folders(\"required.tfvars\")]".into()
            }
            1 => {
                let (group, _) = config.path.rsplit_once('/').unwrap();
                self.optional(&format!("{group}/group.tfvars"), "optional = \"@\"");
                self.optional("vars/all.tfvars.json", r#"{"optional": "@"}"#);
                let all = rooted("vars/all.tfvars.json");
                format!("optional_var_files = [{all}, \"${{get_terragrunt_dir()}}/../group.tfvars\"]")
            }
            2 => {
                self.file("vars/flag.tfvars", "required = \"@\"");
                "arguments = [\"-var-file=${get_repo_root()}/vars/flag.tfvars\"]".into()
            }
            5 | 6 => {
                let [left, right] =
                    ["left", "right"].map(|key| self.word(Kind::Content, &format!("the key {key}")));
                self.file("vars/keys.tfvars", &format!("left = \"{left}\"\nright = \"{right}\""));
                format!("required_var_files = [{}]", rooted("vars/keys.tfvars"))
            }
            3 => return self.optional(&config.inside("own.auto.tfvars"), "automatic = \"@\""),
            4 => return self.linked(&config.inside("shared.auto.tfvars"), "automatic = \"@\""),
            _ => return,
        };
        config.terraform += &format!(
            "  extra_arguments \"vars\" {{\n    commands = get_terraform_commands_that_need_vars()\n    {argument}\n  }}\n"
        );
    }

    /// Code that comes from neither the stack's files nor its source.
    fn added_code(&mut self, config: &mut Config) {
        match self.choices.number(Kind::Shape, &config.choice("added code"), 7) {
            0 => {
                self.file("snippets/added.tftpl", &resource("added", "\"@ ${name}\""));
                let template = rooted("snippets/added.tftpl");
                config.generate("added", &format!("templatefile({template}, {{ name = \"x\" }})"));
            }
            1 => {
                self.label_module();
                let call = format!("module \"added\" {{ source = {} }}\n", rooted("modules//label"));
                config.generate(
                    "added",
                    &format!("<<EOT\n{call}{}EOT", resource("added", "module.added.text")),
                );
            }
            2 => self.linked(&config.inside("linked.tf"), &resource("added", "\"@\"")),
            3 => {
                self.file("snippets/copied.txt", &resource("added", "\"@\""));
                config.terraform += &format!(
                    "  before_hook \"copy\" {{\n    commands = [\"plan\", \"apply\"]\n    execute = [\"cp\", {}, \"copied.tf\"]\n  }}\n",
                    rooted("snippets/copied.txt")
                );
            }
            4 => {
                let write = r#"printf 'output \"hooked\" { value = \"%s\" }' $TF_VAR_unused >hooked.tf"#;
                config.terraform += &format!(
                    "  before_hook \"write\" {{\n    commands = [\"plan\", \"apply\"]\n    execute = [\"sh\", \"-c\", \"{write}\"]\n  }}\n"
                );
            }
            _ => {}
        }
    }
}
