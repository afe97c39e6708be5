//! Expressions whose value is a string that comes from other files.

use super::choices::Kind;
use super::layout::{Builder, up_from};

/// Writes the files under the given directory, and gives the expression, with `DIR` for the way there.
type Read = fn(&mut Builder, &str) -> &'static str;

/// These mean the same to Terragrunt and to OpenTofu.
const FILE_FUNCTIONS: [Read; 10] = [
    |builder, directory| {
        builder.file(&format!("{directory}/plain.txt"), "@");
        r#"file("DIR/plain.txt")"#
    },
    // Markdown is ignored unless something names it.
    |builder, directory| {
        builder.file(&format!("{directory}/notice.md"), "@");
        r#"filesha1("DIR/notice.md")"#
    },
    |builder, directory| {
        builder.file(&format!("{directory}/outer.tftpl"), r#"@ ${file("${directory}/inner.txt")}"#);
        builder.file(&format!("{directory}/inner.txt"), "@");
        r#"templatefile("DIR/outer.tftpl", { directory = "DIR" })"#
    },
    |builder, directory| {
        builder.file(&format!("{directory}/sizes.yaml"), "size: @");
        r#"yamldecode(file("DIR/sizes.yaml")).size"#
    },
    |builder, directory| {
        let chosen =
            builder.choices.pick(Kind::Content, &format!("{directory}/index.yaml"), &["s", "m", "l"]);
        builder.file(&format!("{directory}/index.yaml"), &format!("use: {chosen}"));
        ["s", "m", "l"].iter().for_each(|size| builder.file(&format!("{directory}/size-{size}.txt"), "@"));
        r#"file("DIR/size-${yamldecode(file("DIR/index.yaml")).use}.txt")"#
    },
    |builder, directory| {
        builder.optional(&format!("{directory}/rules/a.txt"), "@");
        builder.optional(&format!("{directory}/rules/deep/b.txt"), "@");
        builder.unread(&format!("{directory}/rules/c.bak"));
        r#"join(",", [for name in fileset("DIR/rules", "**/*.txt") : file("DIR/rules/${name}")])"#
    },
    |builder, directory| {
        builder.optional(&format!("{directory}/teams/a.json"), "{}");
        builder.optional(&format!("{directory}/teams/b.md"), "b");
        r#"join(",", fileset("DIR", "teams/*.{json,md}"))"#
    },
    |builder, directory| {
        builder.optional(&format!("{directory}/enabled"), "");
        r#"(fileexists("DIR/enabled") ? "on" : "off")"#
    },
    |builder, directory| {
        builder.optional(&format!("{directory}/first.txt"), "@");
        builder.file(&format!("{directory}/second.txt"), "@");
        r#"try(file("DIR/first.txt"), file("DIR/second.txt"))"#
    },
    |builder, directory| {
        builder.linked(&format!("{directory}/current.txt"), "@");
        r#"file("DIR/current.txt")"#
    },
];

const TERRAGRUNT_FUNCTIONS: [Read; 11] = [
    // A command picks the configuration, which reads a file of its own.
    |builder, directory| {
        builder.file(&format!("{directory}/picked.yaml"), "size: @");
        let read = format!(r#"yamldecode(file("${{get_repo_root()}}/{directory}/picked.yaml")).size"#);
        builder.file(&format!("{directory}/envs/dev.hcl"), &format!("locals {{ size = {read} }}"));
        r#"read_terragrunt_config("ABSOLUTE/envs/${run_cmd("--terragrunt-quiet", "echo", "dev")}.hcl").locals.size"#
    },
    // A `terragrunt.hcl` that is only data.
    |builder, directory| {
        builder.file(&format!("{directory}/account/terragrunt.hcl"), r#"locals { name = "@" }"#);
        r#"read_terragrunt_config("ABSOLUTE/account/terragrunt.hcl").locals.name"#
    },
    // In these two, a program sees a part of a file that the configuration does not use.
    |builder, directory| {
        builder.file(&format!("{directory}/scripted.json"), r#"{"used": "same", "other": "@"}"#);
        builder.file(&format!("{directory}/print.sh"), r#"cat "$(dirname "$0")/$1.json""#);
        r#"join("-", [jsondecode(file("DIR/scripted.json")).used, run_cmd("--terragrunt-quiet", "sh", "ABSOLUTE/print.sh", "scripted")])"#
    },
    |builder, directory| {
        builder.file(&format!("{directory}/hashed.json"), r#"{"used": "same", "other": "@"}"#);
        r#"join("-", [jsondecode(file("DIR/hashed.json")).used, run_cmd("--terragrunt-quiet", "git", "hash-object", "ABSOLUTE/hashed.json")])"#
    },
    |builder, _| {
        builder.shadowed("env.hcl", r#"locals { name = "@" }"#);
        r#"read_terragrunt_config(find_in_parent_folders("env.hcl")).locals.name"#
    },
    |builder, _| {
        builder.shadowed("region.yaml", "region: @");
        r#"yamldecode(file(find_in_parent_folders("region.yaml"))).region"#
    },
    |builder, _| {
        builder.optional("live/owner.txt", "@");
        builder.optional("live/prod/owner.txt", "@");
        r#"basename(dirname(find_in_parent_folders("owner.txt", "nobody/owner.txt")))"#
    },
    |builder, directory| {
        let value = builder.terragrunt_file_read(&format!("{directory}/config/values.hcl"));
        builder.file(
            &format!("{directory}/config/values.hcl"),
            &format!(r#"inputs = {{ all = ["@", {value}] }}"#),
        );
        r#"jsonencode(read_terragrunt_config("ABSOLUTE/config/values.hcl").inputs)"#
    },
    |builder, directory| {
        builder.optional(&format!("{directory}/tuning.hcl"), r#"locals { level = "@" }"#);
        r#"read_terragrunt_config("ABSOLUTE/tuning.hcl", { locals = { level = "none" } }).locals.level"#
    },
    |builder, directory| {
        builder.file(&format!("{directory}/read.tfvars"), r#"zone = "@""#);
        r#"jsondecode(read_tfvars_file("ABSOLUTE/read.tfvars")).zone"#
    },
    |builder, directory| {
        builder.file("releases/1/version.txt", "@");
        builder.file("releases/2/version.txt", "@");
        builder.link(&format!("{directory}/release"), &["releases/1", "releases/2"]);
        r#"file("DIR/release/version.txt")"#
    },
];

impl Builder<'_> {
    /// For a Terragrunt configuration at this path. Another name gives another choice.
    pub fn terragrunt_read(&mut self, path: &str, name: &str) -> String {
        let reads = [FILE_FUNCTIONS.as_slice(), &TERRAGRUNT_FUNCTIONS].concat();
        self.read_data(path, name, &reads)
    }

    fn terragrunt_file_read(&mut self, path: &str) -> String {
        self.read_data(path, "read", &FILE_FUNCTIONS)
    }

    fn read_data(&mut self, path: &str, name: &str, reads: &[Read]) -> String {
        let directory =
            self.choices.pick(Kind::Shape, &format!("{path}: {name} from"), &["data/a", "data/b"]);
        let read = self.choices.pick(Kind::Shape, &format!("{path}: {name}"), reads);
        let relative = format!("{}/{directory}", up_from(path.rsplit_once('/').unwrap().0));
        let absolute = format!("${{get_repo_root()}}/{directory}");
        let is_relative = self.choices.one_in(2, Kind::Fixed, &format!("{path}: {name} is relative"));
        let way = if is_relative { &relative } else { &absolute };
        read(self, directory).replace("DIR", way).replace("ABSOLUTE", &absolute)
    }

    /// For OpenTofu code, which reaches the directory by the given way.
    pub fn code_read(&mut self, name: &str, directory: &str, way: &str) -> String {
        self.choices.pick(Kind::Shape, name, &FILE_FUNCTIONS)(self, directory).replace("DIR", way)
    }
}
