//! Selection by value: what is spared, and above all what must not be.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use crate::repo::Repo;

const VALUES: &str = "--base main --compare values";
const USES_X: &str = "variable \"x\" {}\nvariable \"idle\" { default = 0 }\noutput \"x\" { value = var.x }\n";
const NET: &str = "dependency \"net\" { config_path = \"../net\" }\n";

/// Files of a repository with the stacks `net` and `app`, in which `«old¦new»` marks the edit.
type Edit<'a> = &'a [(&'a str, &'a str)];

fn version(text: &str, side: usize) -> String {
    let mut pieces = text.split('«');
    let start = pieces.next().unwrap().to_owned();
    pieces.fold(start, |text, piece| {
        let (choice, rest) = piece.split_once('»').unwrap();
        text + choice.split('¦').nth(side).unwrap() + rest
    })
}

fn edited(files: Edit) -> Repo {
    let repo = Repo::new();
    repo.stack("net", &[]).stack("app", &[]).file("app/main.tf", USES_X).config("app", "inputs = { x = 1 }");
    for side in [0, 1] {
        for (path, text) in files {
            match version(text, side).as_str() {
                "ABSENT" if side == 0 => &repo,
                "ABSENT" => repo.remove(path),
                text => repo.file(path, format!("{text}\n")),
            };
        }
        if side == 0 {
            repo.branch();
        }
    }
    repo
}

/// Each edit touches `app`, and comparing by value selects it or not.
#[track_caller]
fn judge(is_selected: bool, edits: &[Edit]) {
    let wrong = edits.iter().filter(|files| {
        let mut repo = edited(files);
        repo.env("SET", "same").env("ALSO_SET", "same");
        assert!(repo.selected("--base main").contains(&"app".into()), "not touched: {files:?}");
        repo.selected(VALUES).contains(&"app".into()) != is_selected
    });
    let wrong: Vec<_> = wrong.collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

/// The same for edits to `app`'s own configuration, which has a dependency on `net`.
#[track_caller]
fn judge_configurations(is_selected: bool, configurations: &[&str]) {
    let texts: Vec<_> = configurations.iter().map(|text| format!("{NET}{text}")).collect();
    let edits: Vec<_> = texts.iter().map(|text| [("app/terragrunt.hcl", text.as_str())]).collect();
    judge(is_selected, &Vec::from_iter(edits.iter().map(|edit| &edit[..])));
}

#[test]
fn another_computation_of_an_unknown_differs() {
    let values = [
        "dependency.net.outputs.«id¦arn»",
        "dependency.net.outputs.list[«0¦1»]",
        "dependency.net.outputs.list[*].«id¦arn»",
        "dependency.net.outputs.«a¦b»[*].id",
        r#""${dependency.net.outputs.id}«-¦_»x""#,
        r#""%{ if dependency.net.outputs.on }«a¦b»%{ endif }""#,
        r#""%{ for v in dependency.net.outputs.list }${v}«,¦;»%{ endfor }""#,
        "jsonencode({ id = dependency.net.outputs.id, port = «80¦443» })",
        "dependency.net.outputs.n «+¦-» 1",
        "«¦!»dependency.net.outputs.on",
        r#"dependency.net.outputs.on ? «"a" : "b"¦"b" : "a"»"#,
        r#"dependency.net.outputs.«on¦off» ? "a" : "b""#,
        "try(dependency.net.outputs.id, «1¦2»)",
        "try([dependency.net.outputs.id], [«1¦2»])",
        "can(dependency.net.outputs.«a¦b»)",
        "[for v in dependency.net.outputs.list : v.«a¦b»]",
        "[for v in dependency.net.outputs.«a¦b» : v]",
        "[for k, v in dependency.net.outputs.list : «k¦v»]",
        "[for v in dependency.net.outputs.list : v if v > «1¦2»]",
        "[for a in dependency.net.outputs.list : [for b in dependency.net.outputs.list : «a¦b»]]",
        "[for v in [dependency.net.outputs.a, dependency.net.outputs.b] : v][«0¦1»]",
        "{ (dependency.net.outputs.id) = «1¦2» }",
        "{ a = «1¦2», (dependency.net.outputs.id) = 1 }",
        "{ a = 1, b = «2¦3» }[dependency.net.outputs.id]",
        "lookup(dependency.net.outputs.map, \"a\", «1¦2»)",
        "merge({ a = «1¦2» }, dependency.net.outputs.map)",
        "merge({ a = «1¦2» }, dependency.net.outputs.map).a",
        "merge(«{ a = 1 }, dependency.net.outputs.map¦dependency.net.outputs.map, { a = 1 }»)",
        "merge(dependency.net.outputs.«a, dependency.net.outputs.b¦b, dependency.net.outputs.a»).c",
        "merge(dependency.net.outputs.on ? { a = «1¦2» } : {}, { b = 1 }).a",
        "concat([«1¦2»], dependency.net.outputs.list)",
        "«tostring¦sensitive»(dependency.net.outputs.id)",
        "max([dependency.net.outputs.n, «1¦2»]...)",
        r#"run_cmd("echo", "«a¦b»")"#,
        "«get_aws_account_id¦get_aws_caller_identity_arn»()",
        r#"get_env("«A¦B»", "same")"#,
        r#"get_env("«SET¦ALSO_SET»")"#,
        r#"«"same"¦get_env("SET")»"#,
        r#"«"a"¦get_env("UNSET", "a")»"#,
        r#"get_env("UNSET", "no") == "yes" ? «1¦2» : 0"#,
        r#"jsondecode(file("made-by-the-job.json")).«a¦b»"#,
        r#"[for v in jsondecode(file("made-by-the-job.json")) : v + «1¦2»]"#,
        "«null¦1»",
    ];
    let configurations = values.map(|value| format!("inputs = {{ x = {value} }}"));
    judge_configurations(true, &configurations.each_ref().map(String::as_str));
}

#[test]
fn every_part_of_a_configuration_but_its_locals_is_compared() {
    judge_configurations(
        true,
        &[
            "inputs = { «x = null¦» }",
            "inputs = «dependency.net.outputs¦dependency.net.outputs.more»",
            "inputs = merge({ x = «1¦2» }, dependency.net.outputs)",
            "iam_role = \"«a¦b»\"",
            "«¦prevent_destroy = true»",
            "from_the_future \"a\" {\n one {\n two {\n three = «1¦2»\n }\n }\n}",
            "from_the_future \"a\" \"«b¦c»\" {}",
            "errors {\n «retry¦ignore» \"a\" {}\n}",
            "generate \"a\" {\n path = \"a.txt\"\n contents = \"# «a¦b»\"\n}",
            "generate \"a\" {\n path = \"a.tf\"\n contents = \"locals { a = «1¦2» }\"\n}",
            "generate = «dependency.net.outputs.a¦dependency.net.outputs.b»",
            "dependency \"mocked\" {\n config_path = \"../net\"\n mock_outputs = { id = «1¦2» }\n}",
            "terraform {\n before_hook \"«a¦b»\" {}\n before_hook \"«b¦a»\" {}\n}",
            "terraform {\n after_hook \"a\" { execute = [\"true\"] }\n}\ninputs = { idle = «1¦2» }",
            "terraform { source = \"git::https://git.invalid/a.git?ref=v«1¦2»\" }",
            "terraform { source = \"git::https://git.invalid/a.git\" }\ninputs = { any = «1¦2» }",
            "feature \"a\" { default = false }\ninputs = { x = feature.a.value ? «1¦2» : 0 }",
            "feature \"a\" { default = «1¦2» }\ninputs = { x = feature.a.value }",
            "locals { unused = run_cmd(\"make\", \"«a¦b»\") }",
            "locals { unused = «1¦[][0]» }",
        ],
    );
}

#[test]
fn another_way_to_write_the_same_is_spared() {
    judge_configurations(
        false,
        &[
            "inputs = { x = 1 } «¦# why»",
            "inputs = { x = «1¦\"1\"» }",
            "inputs = { x = 1, idle = «1¦2», undeclared = «1¦2» }",
            "inputs = { x = 1, idle = dependency.net.outputs.«a¦b» }",
            "locals { a = 1 + 1 }\ninputs = { x = «2¦local.a» }",
            "locals { unused = «1¦2» }",
            "locals { «a¦b» = run_cmd(\"id\") }\ninputs = { x = \"${local.«a¦b»}-${dependency.net.outputs.id}\" }",
            "inputs = { x = dependency.net.outputs«.id¦[\"id\"]» }",
            "inputs = { x = [for «a¦b» in dependency.net.outputs.list : «a¦b».id] }",
            "inputs = merge(dependency.net.outputs, { idle = «1¦2» })",
            "inputs = merge({ idle = «1¦2» }, dependency.net.outputs)",
            "inputs = merge(jsondecode(file(\"made-by-the-job.json\")), { idle = «1¦2» })",
            "inputs = { x = get_env(\"UNSET\", \"a\"), idle = «1¦2» }",
            "inputs = { x = get_env(\"SET\") == \"other\" ? «1¦2» : 0 }",
            "generate \"a\" {\n path = \"a.tf\"\n contents = \"locals { a = 1 } # «a¦b»\"\n}",
        ],
    );
}

#[test]
fn a_file_counts_by_its_bytes_unless_all_that_reads_it_is_compared() {
    let app = |text| ("app/terragrunt.hcl", text);
    let (shared, own) = (("data.yaml", "a: 1\nb: «1¦2»"), ("app/data.yaml", "a: 1\nb: «1¦2»"));
    let (reads_shared, reads_own) = (
        app(r#"inputs = { x = yamldecode(file("../data.yaml")).a }"#),
        app(r#"inputs = { x = yamldecode(file("data.yaml")).a }"#),
    );
    judge(false, &[&[shared, reads_shared], &[own, reads_own]]);
    let code = |text| ("app/more.tf", text);
    judge(
        true,
        &[
            &[own],
            &[shared, reads_shared, code(r#"locals { a = file("${path.module}/../data.yaml") }"#)],
            &[own, reads_own, code(r#"data "local_file" "a" { filename = "${path.module}/data.yaml" }"#)],
            &[
                shared,
                app(r#"inputs = { x = [file("../data.yaml") != "", "${get_repo_root()}/data.yaml"] }"#),
            ],
            &[
                shared,
                app(
                    "iam_role = find_in_parent_folders(\"data.yaml\")\nlocals { a = file(\"../data.yaml\") }",
                ),
            ],
            &[shared, app(r#"inputs = { x = sops_decrypt_file("../data.yaml") }"#)],
            &[shared, app(r#"locals { a = mark_as_read("../data.yaml") }"#)],
            &[
                shared,
                app(r#"inputs = { x = [run_cmd("cat", "../data.yaml"), file("../data.yaml") != ""] }"#),
            ],
            &[
                shared,
                ("other.yaml", ""),
                app(r#"inputs = { x = file(run_cmd("id") == "a" ? "../data.yaml" : "../other.yaml") }"#),
            ],
            &[shared, app(r#"inputs = { x = file(get_env("UNSET", "../data.yaml")) }"#)],
            &[
                ("a.tpl", "«a¦b»${v}"),
                app(r#"inputs = { x = templatefile("../a.tpl", { v = run_cmd("id") }) }"#),
            ],
            &[("app/.terraform.lock.hcl", "# «a¦b»")],
            &[("app/run.sh", "«a¦ABSENT»")],
            &[code("data \"archive_file\" \"a\" { source_dir = path.module } # «a¦b»")],
            &[
                ("broken.hcl", "locals { a = «1¦2» + }"),
                app(r#"inputs = { x = read_terragrunt_config("../broken.hcl").locals.a }"#),
            ],
        ],
    );
}

#[test]
fn a_dependency_in_another_file_is_compared() {
    let other = ("other/terragrunt.hcl", "");
    let edge = (
        "edge.hcl",
        "dependency \"up\" { config_path = \"${get_repo_root()}/«net¦other»\" }\ninputs = { x = dependency.up.outputs.id }",
    );
    let unmerged = "include \"a\" {\n path = \"../edge.hcl\"\n expose = true\n merge_strategy = \"no_merge\"\n}\ninputs = include.a.inputs";
    let configurations = [
        "include { path = \"../edge.hcl\" }",
        "inputs = read_terragrunt_config(\"../edge.hcl\").inputs",
        "inputs = { x = read_terragrunt_config(\"../edge.hcl\").dependency.up.outputs.id }",
        unmerged,
    ];
    configurations.iter().for_each(|text| judge(true, &[&[other, edge, ("app/terragrunt.hcl", text)]]));
}

#[test]
fn code_is_compared_by_its_blocks_and_var_files_by_the_keys_that_it_uses() {
    let call = ("app/call.tf", "module \"m\" { source = \"../m\" }");
    let passes = |flags| {
        format!(
            "terraform {{\n extra_arguments \"a\" {{\n commands = [\"plan\", \"init\"]\n {flags}\n }}\n}}"
        )
    };
    let (var_file, backend) = (
        passes("required_var_files = [\"../a.tfvars\"]"),
        passes("arguments = [\"-backend-config=../a.tfvars\"]"),
    );
    let (var_file, backend) = (("app/terragrunt.hcl", &*var_file), ("app/terragrunt.hcl", &*backend));
    judge(
        false,
        &[
            &[("app/a.tf", "«locals { a = 1 }¦ABSENT»"), ("app/b.tf", "«ABSENT¦locals {\n  a = 1\n}»")],
            &[call, ("m/main.tf", "locals { a = 1 } # «a¦b»")],
            &[var_file, ("a.tfvars", "x = 1\nidle = «1¦2»")],
            &[("app/a.auto.tfvars", "«ABSENT¦idle = 2»")],
        ],
    );
    judge(
        true,
        &[
            &[("app/a.tf", "«locals { a = 1 }¦ABSENT»")],
            &[("app/a.tf", "«locals { a = 1 }¦ABSENT»"), ("app/a_override.tf", "«ABSENT¦locals { a = 1 }»")],
            &[("app/a.tf.json", r#"{"resource": {"a": {"b": {"c": «1¦2»}}}}"#)],
            &[call, ("m/main.tf", "locals { a = «1¦2» }")],
            &[var_file, ("a.tfvars", "x = «1¦2»")],
            &[backend, ("a.tfvars", "region = «1¦2»")],
            &[("app/a.auto.tfvars", "«x = 2¦ABSENT»")],
            &[
                ("app/a.auto.tfvars", "idle = «1¦2»"),
                ("app/b.tf.json", r#"{"output": {"a": {"value": "${var.idle}"}}}"#),
            ],
            &[("app/a.auto.tfvars", "«needed = 1¦»"), ("app/b.tf", "variable \"needed\" {}")],
        ],
    );
}

#[test]
fn a_program_sees_every_input_unless_all_of_it_can_be_read() {
    let provisioner = |command: &str| {
        format!("resource \"a\" \"b\" {{\n provisioner \"local-exec\" {{ command = {command:?} }}\n}}")
    };
    let external = r#"data "external" "a" { program = ["${path.module}/get.sh"] }"#.to_owned();
    let judge_program = |is_selected, input: &str, code: &str, script: &str| {
        let inputs = format!("inputs = {{ x = 1, {input} = «1¦2» }}");
        judge(
            is_selected,
            &[&[("app/terragrunt.hcl", &inputs), ("app/run.tf", code), ("app/get.sh", script)]],
        );
    };
    let plain = "#!/bin/bash\n# Gets it\nif [ -z \"$1\" ]; then\n  id=$(aws sts get-caller-identity | jq -r '.Account')\nfi\necho \"$id\" >&2";
    for code in [&external, &provisioner("aws s3 ls && ./get.sh ${self.id}")] {
        judge_program(false, "idle", code, plain);
        judge_program(true, "undeclared", code, plain);
    }
    for command in [
        "make",
        "echo $TF_VAR_idle",
        "echo \"$(env)\"",
        "true; ./other.sh",
        "${var.x}",
        "A=1 python3 a.py",
        "echo `env`",
    ] {
        judge_program(true, "idle", &provisioner(command), plain);
    }
    for script in [
        "#!/usr/bin/python3\nprint()",
        "#!/bin/sh\n. ./more.sh",
        "#!/bin/sh\njq -n 'env.A'",
        "#!/bin/sh\necho a | sh",
    ] {
        judge_program(true, "idle", &external, script);
    }
}

#[test]
fn a_unit_is_compared_by_its_own_values() {
    let units = |red: &str| {
        let unit = |name, value| {
            format!(
                "unit \"{name}\" {{\n source = \"../catalog\"\n path = \"{name}\"\n values = {{ x = {value} }}\n}}\n"
            )
        };
        let text = unit("red", red) + &unit("blue", "get_env(\"UNSET\", \"a\")");
        let files = [
            ("catalog/terragrunt.hcl", "inputs = { x = values.x }"),
            ("catalog/main.tf", USES_X),
            ("live/terragrunt.stack.hcl", &text),
        ];
        edited(&files).selected(VALUES)
    };
    for red in
        ["«1¦2»", "upper(\"${get_aws_account_id()}«a¦b»\")", "get_env(\"UNSET\", \"a\") == \"b\" ? «1¦2» : 0"]
    {
        assert_eq!(units(red), ["live/.terragrunt-stack/red"], "{red}");
    }
}

#[test]
fn a_change_to_a_stacks_job_variables_selects_it_in_both_modes() {
    let repo = edited(&[(
        ".tgpipe.yml",
        "pipeline: {job: {tags: [«a¦b»]}}\nstacks: [{match: app, job: {variables: {ROLE: «reader¦hunter2»}}}]",
    )]);
    for flags in ["--base main", VALUES] {
        assert_eq!(repo.selected(flags), ["app"]);
        let run = repo.run(&format!("layers {flags}")).ok().prints(&["job variable ROLE changed"]);
        assert!(!run.stdout.contains("hunter2"));
    }
}

const TWO_OUTPUTS: &str =
    "variable \"x\" {}\nvariable \"y\" {}\noutput \"x\" { value = var.x }\noutput \"y\" { value = var.y }\n";

/// `net` has the outputs `x` and `y`, and its input `x` changes unless the files say otherwise.
fn reached(files: Edit) -> Vec<String> {
    let base = [
        ("net/terragrunt.hcl", "inputs = { x = «1¦2», y = 1 }"),
        ("net/main.tf", TWO_OUTPUTS),
        ("app/main.tf", TWO_OUTPUTS),
    ];
    edited(&[&base, files].concat()).selected(&format!("{VALUES} --dependents outputs"))
}

#[test]
fn a_change_crosses_an_edge_with_an_output_that_is_used_there() {
    let crosses =
        |rest: &str| reached(&[("app/terragrunt.hcl", &format!("{NET}{rest}"))]).contains(&"app".into());
    for rest in [
        "",
        "inputs = { x = dependency.net.outputs.x }",
        "inputs = { x = dependency.net.outputs }",
        "inputs = dependency.net.outputs",
        "inputs = { x = dependency.net.outputs[run_cmd(\"id\")] }",
        "inputs = { x = dependency.net.outputs.y }\niam_role = dependency.net.outputs.x",
        "inputs = { x = get_env(\"UNSET\", \"a\") == \"a\" ? dependency.net.outputs.y : dependency.net.outputs.x }",
    ] {
        assert!(crosses(rest), "{rest}");
    }
    assert!(!crosses("inputs = { x = upper(dependency.net.outputs.y) }"));
    assert!(!crosses("inputs = { x = dependency.net.outputs.y }\ndependencies { paths = [\"../net\"] }"));
}

#[test]
fn references_lead_from_what_changed_to_the_outputs() {
    let uses_y = format!("{NET}inputs = {{ x = dependency.net.outputs.y }}");
    let reaches_y = |code: &str| {
        let code = format!("variable \"x\" {{}}\n{code}");
        let files =
            [("app/terragrunt.hcl", &*uses_y), ("net/main.tf", &code), ("net/m/main.tf", TWO_OUTPUTS)];
        reached(&files).contains(&"app".into())
    };
    let call = |arguments: &str, value: &str| {
        format!("module \"m\" {{\n{arguments}\n}}\noutput \"y\" {{ value = {value} }}")
    };
    for code in [
        "locals { a = var.x }\nresource \"a\" \"b\" { c = local.a }\noutput \"y\" { value = a.b[0].id }",
        "provider \"a\" { region = var.x }\noutput \"y\" { value = 1 }",
        "terraform { required_version = \"«1¦2»\" }\noutput \"y\" { value = 1 }",
        "resource \"a\" \"b\" { c = var.x }\ndata \"a\" \"c\" { depends_on = [a.b] }\noutput \"y\" { value = data.a.c.id }",
        "«output \"y\" { value = 1 }¦»",
        &call("source = \"./m\"\ny = var.x", "module.m.y"),
        &call("source = \"./m\"\nx = var.x", "module.m"),
        &call("source = \"./m\"\ncount = var.x", "module.m[0].y"),
        &call("source = \"./m\"\nfor_each = { k = 1 }\ny = var.x", "module.m.k.y"),
        &call("source = \"a/b/c\"\nx = var.x", "module.m.y"),
    ] {
        assert!(reaches_y(code), "{code}");
    }
    for code in [
        "resource \"a\" \"b\" { c = var.x }\noutput \"y\" { value = 1 }",
        &call("source = \"./m\"\nx = var.x", "module.m.y"),
    ] {
        assert!(!reaches_y(code), "{code}");
    }
}

#[test]
fn a_change_goes_on_only_through_the_outputs_that_it_reaches_and_order_holds_across_the_rest() {
    let uses = |stack: &str, output: &str| {
        format!(
            "dependency \"up\" {{ config_path = \"../{stack}\" }}\ninputs = {{ x = dependency.up.outputs.{output}, y = 1 }}"
        )
    };
    let (app, near, far) = (uses("net", "x"), uses("app", "x"), uses("app", "y"));
    let last = uses("far", "y") + "\niam_role = \"«a¦b»\"";
    let stacks = [
        ("app/terragrunt.hcl", &*app),
        ("near/terragrunt.hcl", &near),
        ("far/terragrunt.hcl", &far),
        ("last/terragrunt.hcl", &last),
    ];
    let files = [
        &[
            ("net/terragrunt.hcl", "inputs = { x = «1¦2», y = 1 }"),
            ("net/main.tf", TWO_OUTPUTS),
            ("app/main.tf", TWO_OUTPUTS),
        ],
        &stacks[..],
    ]
    .concat();
    insta::assert_snapshot!(
        edited(&files)
            .run(&format!("layers {VALUES} --dependents outputs"))
            .ok()
            .stdout
            .split(", compared with")
            .next()
            .unwrap()
    );
}

#[test]
fn a_state_read_carries_what_it_asks_for_and_a_parameter_always_carries() {
    let repo = Repo::with_backend().sketch("net; asks-id; asks-new; asks-all; parameter");
    repo.append(
        "net/main.tf",
        "output \"new\" { value = 1 }\nresource \"aws_ssm_parameter\" \"a\" { name = \"/a\" }\n",
    );
    for (reader, asked) in [("asks-id", ".outputs.id"), ("asks-new", ".outputs.new"), ("asks-all", "")] {
        repo.reads_state(reader, "net", "net").append(
            &format!("{reader}/main.tf"),
            &format!("locals {{ a = data.terraform_remote_state.net{asked} }}"),
        );
    }
    repo.append("parameter/main.tf", "data \"aws_ssm_parameter\" \"a\" { name = \"/a\" }\n").branch();
    repo.file("net/main.tf", repo.read("net/main.tf").replace("value = 1", "value = 2"));
    assert_eq!(
        repo.selected("--base main --dependents outputs"),
        ["asks-all", "asks-new", "net", "parameter"]
    );
}

#[test]
fn reasons_name_what_differs_and_never_a_value() {
    let reads = |key| format!("inputs = {{ x = read_terragrunt_config(\"../shared.hcl\").locals.{key} }}");
    let shared = ("shared.hcl", "locals {\n a = \"«secret-one¦secret-two»\"\n b = 1\n}");
    let repo = edited(&[
        shared,
        ("app/terragrunt.hcl", &reads("a")),
        ("net/terragrunt.hcl", &reads("b")),
        ("net/main.tf", USES_X),
    ]);
    let base = repo.git(&["rev-parse", "main"]);
    let outputs = ["layers", "layers --format json", "why app", "why net"]
        .map(|command| repo.run(&format!("{command} {VALUES}")).ok().stdout);
    let all = outputs.join("\n").replace(&base, "BASE").replace(&base[..8], "BASE");
    assert!(!all.contains("secret"));
    insta::assert_snapshot!(all);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 24, rng_seed: RngSeed::Fixed(11), failure_persistence: None, ..ProptestConfig::default() })]

    /// Each stack uses one key of a shared file and one output of the stack before it.
    #[test]
    fn values_select_what_changed_and_never_more_than_files(
        stacks in prop::collection::vec((0..4usize, any::<bool>(), any::<bool>()), 2..6),
        changed_key in 0..5usize,
    ) {
        let keys: String = (0..4).map(|key| format!("k{key} = {}\n", if key == changed_key { "«1¦2»" } else { "1" })).collect();
        let mut files = vec![("keys.hcl".to_owned(), format!("locals {{\n{keys}}}"))];
        let mut expected = Vec::new();
        for (index, (key, has_edge, has_comment)) in stacks.iter().enumerate() {
            let edge = index.checked_sub(1).filter(|_| *has_edge).map(|before| format!("dependency \"up\" {{ config_path = \"../s{before}\" }}\n"));
            let y = if edge.is_some() { "dependency.up.outputs.x" } else { "0" };
            let x = format!("read_terragrunt_config(\"../keys.hcl\").locals.k{key}");
            let comment = if *has_comment { "# «a¦b»" } else { "" };
            let config = format!("{}inputs = {{ x = {x}, y = {y} }}\n{comment}", edge.clone().unwrap_or_default());
            files.extend([(format!("s{index}/terragrunt.hcl"), config), (format!("s{index}/main.tf"), TWO_OUTPUTS.to_owned())]);
            expected.extend((*key == changed_key || edge.is_some() && stacks[index - 1].0 == changed_key).then(|| format!("s{index}")));
        }
        let repo = edited(&Vec::from_iter(files.iter().map(|(path, text)| (path.as_str(), text.as_str()))));
        let [by_files, by_values, by_outputs] = ["--base main", VALUES, &format!("{VALUES} --dependents outputs")].map(|flags| repo.selected(flags));
        prop_assert!(by_values.iter().all(|stack| by_files.contains(stack)));
        prop_assert!(by_outputs.iter().all(|stack| by_values.contains(stack)));
        prop_assert_eq!(by_outputs, expected);
    }
}

#[test]
fn the_fallback_of_an_attempt_that_an_unknown_can_fail_is_compared() {
    let inputs = [
        r#"try({}[get_env("ENV", "dev")], «1¦2»)"#,
        r#"can({}[get_aws_account_id()]) ? 0 : «1¦2»"#,
        r#"try({a = "x"}[get_env("ENV")] != "", «true¦false»)"#,
        "try({id = dependency.net.outputs.a, on = true}, {on = «false¦true»}).on",
        "can([dependency.net.outputs.a]) ? 1 : «2¦3»",
    ];
    for input in inputs {
        judge(true, &[&[("app/terragrunt.hcl", &format!("{NET}inputs = {{ x = {input} }}"))]]);
    }
}

#[test]
fn an_evaluated_file_counts_by_its_bytes_if_something_else_may_read_it() {
    let config = ("app/terragrunt.hcl", "inputs = { x = yamldecode(file(\"src/conf/a.yaml\")).a }");
    let data = ("app/src/conf/a.yaml", "a: 1\nb: «1¦2»");
    let archive = |directory| format!("data \"archive_file\" \"z\" {{ source_dir = {directory} }}");
    let by_command = "inputs = { x = [yamldecode(file(\"../a.yaml\")).a, run_cmd(\"./get.sh\")] }";
    judge(false, &[&[config, data]]);
    judge(
        true,
        &[
            &[config, data, ("app/zip.tf", &archive("\"${path.module}/src\""))],
            &[
                config,
                data,
                ("app/zip.tf", &archive("var.idle")),
                ("app/terraform.tfvars", "idle = \"./src\""),
            ],
            &[
                ("app/terragrunt.hcl", by_command),
                ("a.yaml", "a: 1\nb: «1¦2»"),
                ("app/get.sh", "grep b ../a.yaml"),
            ],
            &[
                ("app/m.tf", "module \"m\" { source = \"./m\" }"),
                ("app/zip.tf", &archive("\"${path.module}/m\"")),
                ("app/m/main.tf", "# «a¦b»"),
            ],
        ],
    );
}

#[test]
fn what_may_not_be_replaced_still_counts() {
    let child = "include { path = \"../root.hcl\" }\niam_role = null\ninputs = { x = 1 }";
    let generate = |path, more| {
        format!("generate \"g\" {{\n path = \"{path}\"\n contents = \"\"\n {more}\n}}\ninputs = {{ x = 1 }}")
    };
    let skipped = generate("terraform.tfvars", "if_exists = \"skip\"").replace("\"\"", "\"x = 0\"");
    let doubtful = generate("p.tf", "if_exists = \"overwrite\"\n disable = get_env(\"OFF\", \"\") == \"\"");
    let in_a_hole = r#"generate "g" {
        path = "g.tf"
        if_exists = "overwrite"
        contents = "output \"g\" { value = ${jsonencode([dependency.net.outputs.a, "$${var.idle}"])} }"
    }
    inputs = { x = 1, idle = «1¦2» }"#;
    judge(
        true,
        &[
            &[("root.hcl", "iam_role = \"«a¦b»\""), ("app/terragrunt.hcl", child)],
            &[("app/terragrunt.hcl", &skipped), ("app/terraform.tfvars", "x = «1¦2»")],
            &[("app/terragrunt.hcl", &doubtful), ("app/p.tf", "output \"p\" { value = «1¦2» }")],
            &[("app/terragrunt.hcl", &format!("{NET}{in_a_hole}"))],
            &[("app/terragrunt.hcl", "terraform_binary = \"./w.sh\"\ninputs = { x = 1, idle = «1¦2» }")],
        ],
    );
}

#[test]
fn a_quoted_reference_and_a_read_whose_address_is_an_output_carry_a_change() {
    let user = ("app/terragrunt.hcl", &*format!("{NET}inputs = {{ x = dependency.net.outputs.a }}"));
    let quoted = "resource \"terraform_data\" \"r\" { input = «1¦2» }\n\
                  data \"local_file\" \"f\" { depends_on = [\"terraform_data.r\"] }\n\
                  output \"a\" { value = data.local_file.f.content }";
    let writer = "resource \"aws_ssm_parameter\" \"p\" {\n name = \"/p\"\n value = «1¦2»\n}\noutput \"a\" { value = \"/p\" }";
    let reader = ("app/read.tf", "data \"aws_ssm_parameter\" \"p\" { name = var.x }");
    for files in [&[user, ("net/main.tf", quoted)][..], &[user, ("net/main.tf", writer), reader]] {
        assert_eq!(edited(files).selected(&format!("{VALUES} --dependents outputs")), ["app", "net"]);
    }
}
