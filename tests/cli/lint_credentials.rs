//! The rule `saved-credential`, beyond the job token in a backend.

use crate::lint_rules::found;
use crate::repo::Repo;

const SETTINGS: &str = "pipeline:
  job: {id_tokens: {FOR_AWS: {aud: sts}}, variables: {PASSED: $FOR_AWS, REGION: eu}}
  plan: {variables: {ROLE: reader}}
  apply: {variables: {ROLE: writer}}
";

#[track_caller]
fn judge(is_found: bool, cases: &[(&str, &str)]) {
    for (config, code) in cases {
        let repo = Repo::new();
        repo.settings(SETTINGS).config("app", config).file("app/main.tf", code);
        repo.file("app/m/main.tf", "data \"aws_eks_cluster_auth\" \"a\" {}\noutput \"t\" { value = data.aws_eks_cluster_auth.a.token }");
        assert_eq!(found(&repo, "saved-credential", "").len(), usize::from(is_found), "{config}{code}");
    }
}

fn backend(settings: &str) -> String {
    format!("remote_state {{\n backend = \"s3\"\n config = {{ bucket = \"b\", key = \"k\", {settings} }}\n}}")
}

fn generated_provider(settings: &str) -> String {
    format!(
        "generate \"p\" {{\n path = \"p.tf\"\n contents = <<END\nprovider \"aws\" {{\n {settings}\n}}\nEND\n}}"
    )
}

#[test]
fn a_short_lived_token_in_a_backend_or_a_provider_is_found() {
    let through_variable =
        |more| format!("variable \"t\" {{\n {more}\n}}\nprovider \"gitlab\" {{ token = var.t }}");
    let input = r#"inputs = { t = get_env("CI_JOB_TOKEN") }"#;
    judge(
        true,
        &[
            (&backend(r#"any = get_env("FOR_AWS")"#), ""),
            (&backend(r#"any = get_env("PASSED", "")"#), ""),
            (&backend(r#"any = get_env("GITLAB_OIDC_TOKEN")"#), ""),
            (&backend(r#"any = base64encode(get_env("CI_JOB_TOKEN"))"#), ""),
            (&backend(r#"assume_role_with_web_identity = { web_identity_token = file("/tmp/token") }"#), ""),
            (&backend(r#"access_token = run_cmd("gcloud", "auth", "print-access-token")"#), ""),
            (&generated_provider(r#"token = "${get_env("AWS_SESSION_TOKEN")}""#), ""),
            (input, &through_variable("")),
        ],
    );
    judge(
        false,
        &[
            (&backend(r#"assume_role_with_web_identity = { web_identity_token_file = "/tmp/token" }"#), ""),
            (r#"iam_web_identity_token = get_env("FOR_AWS")"#, ""),
            (input, &through_variable("ephemeral = true")),
        ],
    );
}

#[test]
fn a_token_from_a_data_source_is_found_through_locals_and_modules() {
    let cluster = |kind: &str, rest: &str| format!("{kind} \"aws_eks_cluster_auth\" \"a\" {{}}\n{rest}");
    let google = |rest: &str| {
        format!("data \"google_client_config\" \"a\" {{}}\nprovider \"kubernetes\" {{ {rest} }}")
    };
    judge(
        true,
        &[
            ("", &cluster("data", "provider \"kubernetes\" { token = data.aws_eks_cluster_auth.a.token }")),
            (
                "",
                &cluster(
                    "data",
                    "locals { t = data.aws_eks_cluster_auth.a[0].token }\nprovider \"helm\" {\n kubernetes { token = local.t }\n}",
                ),
            ),
            ("", "module \"m\" { source = \"./m\" }\nprovider \"kubernetes\" { token = module.m.t }"),
            ("", &google("token = data.google_client_config.a.access_token")),
        ],
    );
    judge(
        false,
        &[
            (
                "",
                &cluster(
                    "ephemeral",
                    "provider \"kubernetes\" { token = ephemeral.aws_eks_cluster_auth.a.token }",
                ),
            ),
            ("", &google("host = data.google_client_config.a.project")),
        ],
    );
}

#[test]
fn a_login_that_differs_between_the_plan_and_the_apply_is_found() {
    let by_command = r#"(get_terraform_command() == "apply" ? "writer" : "reader")"#;
    let role = |value: &str| generated_provider(&format!("assume_role {{ role_arn = \"${{{value}}}\" }}"));
    judge(
        true,
        &[
            (&role(by_command), ""),
            (&role(r#"get_env("ROLE")"#), ""),
            (&backend(&format!("profile = {by_command}")), ""),
            (
                &format!("inputs = {{ role = {by_command} }}"),
                "variable \"role\" {}\nprovider \"aws\" { profile = var.role }",
            ),
        ],
    );
    judge(
        false,
        &[
            (&format!("iam_role = {by_command}\n{}", role(r#"get_env("REGION")"#)), ""),
            (&role(r#"get_terraform_command() == "validate" ? "none" : "one""#), ""),
            (&generated_provider(r#"default_tags { tags = { by = "${get_env("ROLE")}" } }"#), ""),
        ],
    );
}
