//! examples/lambda, deployed with the real AWS provider to moto, a mock of AWS on loopback.

use std::fs;
use std::net::TcpListener;
use std::process::{Child, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::json;
use sha2::{Digest, Sha256};

use crate::player::Player;
use crate::repo::Run;
use crate::server::{Reply, Server};
use crate::tools::{Live, find, text};

struct Moto {
    url: String,
    process: Child,
}

impl Moto {
    fn start(live: &Live) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut server = live.command(text(&find("moto_server")));
        server.args(["-H", "127.0.0.1", "-p", &port]).stdout(Stdio::null()).stderr(Stdio::null());
        Self { url: format!("http://127.0.0.1:{port}"), process: server.spawn().unwrap() }
    }

    /// moto tells the services apart by the scope of the signature.
    fn call(&self, live: &Live, method: &str, service: &str, path: &str) -> Run {
        let scope = format!(
            "Authorization: AWS4-HMAC-SHA256 Credential=made-up/20260101/us-east-1/{service}/aws4_request"
        );
        let mut curl = live.command("curl");
        curl.args([
            "-fsS",
            "--retry",
            "60",
            "--retry-delay",
            "1",
            "--retry-connrefused",
            "-X",
            method,
            "-H",
            &scope,
        ]);
        Run::of(curl.arg(format!("{}{path}", self.url))).ok()
    }
}

impl Drop for Moto {
    fn drop(&mut self) {
        let _ = self.process.kill().and_then(|()| self.process.wait());
    }
}

#[test]
fn a_change_to_the_functions_code_is_deployed() {
    let mut live = Live::example("lambda").with_providers();
    let moto = Moto::start(&live);
    moto.call(&live, "PUT", "s3", "/example-state");
    let never_deployed = Server::start(|_| Reply::new(200, json!([])));
    let aws = [
        ("AWS_ENDPOINT_URL", &*moto.url),
        ("AWS_REGION", "us-east-1"),
        ("AWS_EC2_METADATA_DISABLED", "true"),
    ];
    let made_up = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "CI_JOB_TOKEN", "CI_PROJECT_ID"]
        .map(|name| (name, "made-up"));
    for (name, value) in aws.into_iter().chain(made_up).chain([("CI_API_V4_URL", &*never_deployed.url)]) {
        live.env(name, value);
    }
    let deployed = || {
        let function = moto.call(&live, "GET", "lambda", "/2015-03-31/functions/greeter").json();
        assert_eq!(function["Configuration"]["Role"], "arn:aws:iam::123456789012:role/greeter");
        function["Configuration"]["CodeSha256"].as_str().unwrap().to_owned()
    };

    let first = Player::new(&live).play("--mode apply --all").passed();
    assert_eq!(first.clicked(), ["apply:function", "apply:role"]);
    let (old_code, base) = (deployed(), live.commit());

    live.file("live/function/src/greeter.py", "def handle(event, context):\n    return \"Goodbye\"\n");
    let second = Player::new(&live).play(&format!("--mode apply --base {base}")).passed();
    assert_eq!(second.clicked(), ["apply:function"]);
    let plans = fs::read_dir(second.jobs["plan:function"].artifacts.join(".tgpipe/plans"));
    let built = plans.unwrap().next().unwrap().unwrap().path().join("copy.tar");
    let zip = live.command("tar").arg("-xOf").arg(built).arg("greeter.zip").output().unwrap().stdout;
    assert_eq!(deployed(), BASE64_STANDARD.encode(Sha256::digest(zip)));
    assert_ne!(deployed(), old_code);
}
