//! examples/lambda, deployed with the real AWS provider to moto, a mock of AWS on loopback.

use std::fs;

use base64::prelude::{BASE64_STANDARD, Engine};
use sha2::{Digest, Sha256};

use crate::moto::Moto;
use crate::player::Player;
use crate::tools::Live;

#[test]
fn a_change_to_the_functions_code_is_deployed() {
    let mut live = Live::example("lambda").with_providers();
    let moto = Moto::start(&mut live);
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
