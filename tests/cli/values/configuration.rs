//! The parts of a configuration and the unknown values that are compared.

use super::*;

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
            "terraform {\n after_hook \"a\" { execute = [\"make\"] }\n}\ninputs = { idle = «1¦2» }",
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
