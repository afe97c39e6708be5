//! moto, a mock of AWS on loopback.

use std::net::TcpListener;
use std::process::{Child, Stdio};

use crate::repo::Run;
use crate::tools::{Live, find, text};

pub struct Moto {
    url: String,
    process: Child,
}

impl Moto {
    /// Starts it with the bucket `example-state`, and points the repository's commands at it.
    pub fn start(live: &mut Live) -> Self {
        let port = TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string();
        let mut server = live.command(text(&find("moto_server")));
        server.args(["-H", "127.0.0.1", "-p", &port]).stdout(Stdio::null()).stderr(Stdio::null());
        let moto = Self { url: format!("http://127.0.0.1:{port}"), process: server.spawn().unwrap() };
        moto.call(live, "PUT", "s3", "/example-state");
        live.env("AWS_ENDPOINT_URL", &moto.url)
            .env("AWS_REGION", "us-east-1")
            .env("AWS_EC2_METADATA_DISABLED", "true");
        live.env("AWS_ACCESS_KEY_ID", "made-up").env("AWS_SECRET_ACCESS_KEY", "made-up");
        moto
    }

    /// moto tells the services apart by the scope of the signature.
    pub fn call(&self, live: &Live, method: &str, service: &str, path: &str) -> Run {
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
