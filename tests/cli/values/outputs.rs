//! `dependents: outputs`: which edges a change crosses.

use super::*;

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
        "inputs = merge({ x = dependency.net.outputs.x }, { x = dependency.net.outputs.y })",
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

#[test]
fn an_edge_carries_if_the_dependent_may_look_things_up() {
    let uses_y = format!("{NET}inputs = {{ x = dependency.net.outputs.y }}\n");
    let foreign_state = "data \"terraform_remote_state\" \"a\" {\n backend = \"s3\"\n config = { bucket = \"b\", key = \"k\" }\n}";
    for (config, code, carries) in [
        ("", foreign_state, true),
        ("", "data \"aws_subnets\" \"all\" {}", true),
        ("", "ephemeral \"aws_secretsmanager_secret_version\" \"a\" {}", true),
        ("", "module \"m\" { source = \"./m\" }", true),
        ("", "module \"m\" { source = \"a/b/aws\" }", true),
        ("terraform { source = \"tfr:///a/b/aws?version=1.0.0\" }", "", true),
        ("locals { a = run_cmd(\"aws\", \"ec2\", \"describe-subnets\") }", "", true),
        ("", "output \"a\" { value = file(\"/mnt/shared/a\") }", true),
        ("locals { a = file(\"/mnt/shared/${get_aws_account_id()}\") }", "", true),
        ("", "data \"aws_iam_policy_document\" \"a\" {}\ndata \"aws_caller_identity\" \"a\" {}", false),
        ("locals { a = run_cmd(\"whoami\") }", "", false),
    ] {
        let files = [
            ("app/terragrunt.hcl", &*format!("{uses_y}{config}")),
            ("app/more.tf", code),
            ("app/m/main.tf", "data \"aws_subnets\" \"all\" {}"),
        ];
        assert_eq!(reached(&files).contains(&"app".into()), carries, "{config}{code}");
    }
}

#[test]
fn an_output_that_can_change_at_any_apply_changes_with_every_edit() {
    let uses_z = format!("{NET}inputs = {{ x = dependency.net.outputs.z }}");
    let state = "data \"terraform_remote_state\" \"a\" {\n backend = \"s3\"\n config = { bucket = \"b\", key = \"k\" }\n}";
    for (y, code, z, changes) in [
        ("1", "resource \"a\" \"b\" { c = timestamp() }", "a.b.id", true),
        ("1", "data \"aws_ami\" \"a\" {}", "data.aws_ami.a.id", true),
        ("1", "module \"m\" { source = \"./m\" }", "module.m.id", true),
        ("1", "module \"m\" { source = \"a/b/aws\" }", "module.m.id", true),
        ("1", "data \"aws_caller_identity\" \"a\" {}", "data.aws_caller_identity.a.arn", true),
        ("1", "resource \"time_rotating\" \"a\" {}", "time_rotating.a.id", true),
        ("1", "", "templatefile(\"time.tftpl\", {})", true),
        ("1", state, "data.terraform_remote_state.a.outputs.id", true),
        ("1", "", "templatestring(var.y, {})", true),
        ("get_aws_caller_identity_arn()", "", "var.y", true),
        ("get_env(\"CI_JOB_ID\", \"\")", "", "var.y", true),
        ("run_cmd(\"date\")", "", "var.y", true),
        ("\"a-${timestamp()}\"", "", "var.y", true),
        ("timestamp()", "data \"aws_ami\" \"a\" {}", "1", false),
        ("get_aws_account_id()", "data \"aws_region\" \"a\" {}", "[var.y, data.aws_region.a.name]", false),
    ] {
        let files = [
            ("net/terragrunt.hcl", &*format!("inputs = {{ x = «1¦2», y = {y} }}")),
            ("net/more.tf", &format!("{code}\noutput \"z\" {{ value = {z} }}")),
            ("net/m/main.tf", "output \"id\" { value = uuid() }"),
            ("net/time.tftpl", "${timestamp()}"),
            ("app/terragrunt.hcl", &uses_z),
        ];
        assert_eq!(reached(&files).contains(&"app".into()), changes, "{y} {code}");
    }
}

#[test]
fn an_edge_that_always_carries_does_so_past_stacks_that_are_dropped() {
    let uses = |stack: &str| {
        format!(
            "dependency \"up\" {{ config_path = \"../{stack}\" }}\ninputs = {{ x = dependency.up.outputs.y }}"
        )
    };
    for (config, code, carries) in [
        ("dependencies { paths = [\"../far\"] }".to_owned(), "", true),
        (uses("far"), "data \"aws_subnets\" \"all\" {}", true),
        (uses("far"), "", false),
    ] {
        let files = [
            ("net/terragrunt.hcl", "inputs = { x = «1¦2», y = 1 }"),
            ("net/main.tf", TWO_OUTPUTS),
            ("near/terragrunt.hcl", &uses("net")),
            ("far/terragrunt.hcl", &uses("near")),
            ("app/terragrunt.hcl", &config),
            ("app/more.tf", code),
        ];
        let (repo, flags) = (edited(&files), format!("{VALUES} --dependents outputs"));
        assert_eq!(repo.selected(&flags), ["app", "net"][usize::from(!carries)..], "{config}{code}");
        if carries {
            repo.pipeline(&format!("--mode apply {flags}")).orders("apply:net < plan:app");
            repo.run(&format!("why app {flags}"))
                .ok()
                .prints(&["net/terragrunt.hcl changed", "app depends on net"]);
        }
    }
}

#[test]
fn a_function_with_the_core_prefix_changes_at_any_apply_too() {
    let (code, uses_y) = (
        "variable \"x\" {}\noutput \"y\" { value = core::timestamp() }\noutput \"x\" { value = var.x }",
        format!("{NET}inputs = {{ x = dependency.net.outputs.y }}"),
    );
    assert_eq!(reached(&[("net/main.tf", code), ("app/terragrunt.hcl", &uses_y)]), ["app", "net"]);
}
