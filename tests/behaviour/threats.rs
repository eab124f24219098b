//! The claims of `docs/threat-model.md` that no other file tests.

use serde_json::json;

use crate::support::User;
use crate::support::claude::Chat;
use crate::support::http::Port;
use crate::support::mock::{Answer, Mock};

#[test]
fn a_repositorys_config_and_hooks_run_nothing() {
    let user = User::new();
    let (project, trace) = (user.repository("api"), user.path("it ran"));
    user.write("api/src/old.rs", "fn old() {}");
    user.git(&project, &["checkout", "-b", "feature"]);
    user.git(&project, &["add", "."]);
    user.git(&project, &["commit", "-m", "Add a file"]);
    user.git(&project, &["rm", "src/old.rs"]);
    let program = user.script("program", &format!("echo >> {trace:?}")).display().to_string();
    for key in [
        "core.fsmonitor",
        "core.pager",
        "diff.external",
        "gpg.program",
        "core.sshCommand",
        "filter.x.clean",
        "diff.x.textconv",
    ] {
        user.git(&project, &["config", key, &program]);
    }
    user.git(&project, &["config", "log.showSignature", "true"]);
    user.write("api/.gitattributes", "* filter=x diff=x");
    std::fs::copy(&program, project.join(".git/hooks/post-index-change")).unwrap();

    user.at(&project).ok(&["add", "The parser is in src/old.rs"]);
    Chat::new(&user, "c", &project).exchange("Where is the parser?", "In src/old.rs");
    user.ok(&["optimize", "--apply"]);
    assert!(user.at(&project).ok(&["search", "parser"]).contains("is gone"));
    assert!(!trace.exists());
    user.git(&project, &["status"]);
    assert!(trace.exists());
}

#[test]
fn a_provider_can_neither_redirect_our_text_nor_flood_us() {
    let elsewhere = Mock::scripted(Vec::new());
    let redirect = Answer {
        headers: vec![("Location", elsewhere.url.clone().leak())],
        ..Answer::error(307, "")
    };
    let provider = Mock::scripted(vec![redirect, Answer::saying(&"a".repeat(5 << 20))]);
    let user = User::new();
    user.configure(&provider.llm_config());
    Chat::new(&user, "c", &user.home()).exchange("The kiln is electric", "Noted.");
    assert!(user.fails(&["flush"]).contains("307"));
    assert!(user.fails(&["flush"]).contains("over 4 MiB"));
    assert_eq!((elsewhere.asked().len(), user.count("pending_turns")), (0, 2));
}

#[test]
fn the_dashboard_loads_nothing_from_elsewhere_and_cannot_be_framed() {
    let user = User::new();
    let response = Port::web(&user).request("GET /").send().unwrap();
    let policy = response.headers()["content-security-policy"].to_str().unwrap();
    assert!(policy.starts_with("default-src 'none'") && policy.contains("frame-ancestors 'none'"));
    assert!(!policy.contains("unsafe") && !response.headers().contains_key("set-cookie"));
}

#[test]
fn an_imported_tombstone_erases_nothing_in_another_namespace() {
    let user = User::new();
    let id = user.json(&["add", "The kiln is electric"])[0]["id"].clone();
    let export = format!(
        "{}\n{}\n",
        json!({"type": "memd-export", "version": 1}),
        json!({"type": "tombstone", "uid": id})
    );
    let mut import = user.command(crate::support::MEMCTL);
    import.env("MEMD_NAMESPACE", "guest").args(["import", "-"]);
    crate::support::succeeded(crate::support::run(&mut import, export.as_bytes()));
    assert_eq!(user.search("kiln").len(), 1);
}
