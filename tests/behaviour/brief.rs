//! What a conversation opens with, and the lesson that answers a failed tool call.

use serde_json::json;

use crate::support::User;
use crate::support::claude::Chat;
use crate::support::learner::Learner;

const TASK: &str = "Move the invoice export from CSV to Parquet";
const PROGRESS: &str = "The writer is done; the schema test still fails.";

#[test]
fn with_no_llm_a_conversation_opens_with_the_pins_and_the_last_exchange() {
    let user = User::new();
    let project = user.repository("api");
    user.ok(&["add", "--category", "preferences", "Answer in British English"]);
    Chat::new(&user, "first", &project).exchange(TASK, PROGRESS);
    Chat::new(&user, "greeting", &project).exchange("hello", "Hello!");

    let brief = Chat::new(&user, "second", &project).open("startup");
    for part in ["British English", TASK, PROGRESS, "last conversation here, in claude-code"] {
        assert!(brief.contains(part), "{part}: {brief}");
    }
    assert!(user.at(&project).ok(&["brief"]).contains(PROGRESS));
    let elsewhere = Chat::new(&user, "third", &user.repository("web")).open("startup");
    assert!(elsewhere.contains("British English") && !elsewhere.contains("Parquet"));
}

#[test]
fn it_is_sent_again_after_compaction_but_not_on_resuming() {
    let user = User::new();
    let project = user.repository("api");
    Chat::new(&user, "first", &project).exchange(TASK, PROGRESS);
    let chat = Chat::new(&user, "second", &project);
    assert!(chat.open("startup").contains(TASK));
    chat.exchange("Rename the billing module", "Renamed.");
    assert_eq!(chat.open("resume"), "");
    assert!(chat.open("compact").contains(TASK));
}

#[test]
fn it_prefers_its_own_worktree_and_names_live_work_as_someone_elses() {
    let mut user = User::new();
    user.start_on_test_clock();
    let (main, other) = (user.repository("api"), user.path("api-login"));
    user.git(&main, &["worktree", "add", "-b", "login", other.to_str().unwrap()]);
    Chat::new(&user, "here", &main).exchange(TASK, PROGRESS);
    user.advance(60);
    Chat::new(&user, "there", &other).exchange("Rewrite the login form", "Started on it.");

    let brief = Chat::new(&user, "new", &main).open("startup");
    let line_of = |text: &str| brief.lines().find(|line| line.contains(text)).expect(&brief);
    assert!(line_of(TASK).contains("last conversation here"));
    assert!(line_of("login form").contains("someone else's live work"));
    user.advance(3600);
    assert!(!Chat::new(&user, "later", &main).open("startup").contains("login form"));
}

const SYMPTOM: &str = "cargo build fails with: could not find native static library ssl";

fn learner_with_a_failure(project: &str) -> Learner {
    let user = Learner::new();
    let (fix, choice) = ("Installing libssl-dev fixed it", "We chose Parquet for the export");
    let chat = Chat::new(&user, "first", &user.repository(project));
    chat.exchange(&format!("{SYMPTOM}. {fix}. {choice}."), PROGRESS);
    user.will_reply(json!({
        "summary": "Moved the export to Parquet; a schema test is open.",
        "decisions": [{"choice": choice, "context": "CSV was slow", "quotes": [choice]}],
        "failures": [{"symptom": SYMPTOM, "cause": "headers missing", "resolution": fix, "quotes": [SYMPTOM]}],
    }));
    user.ok(&["flush"]);
    user
}

#[test]
fn with_an_llm_it_has_the_summary_decisions_and_failures() {
    let user = learner_with_a_failure("api");
    let brief = Chat::new(&user, "second", &user.path("api")).open("startup");
    for part in ["a schema test is open", "We chose Parquet", "libssl-dev"] {
        assert!(brief.contains(part), "{part}: {brief}");
    }
    assert!(!brief.contains(PROGRESS), "{brief}");
}

#[test]
fn a_failed_tool_call_gets_the_resolution_of_the_same_failure_once() {
    let user = learner_with_a_failure("api");
    let noise = "   Compiling some-crate v1.0.0\n".repeat(300);
    let error = &format!("Exit code 101\n{noise}error: could not find native static library `ssl`");
    let chat = Chat::new(&user, "second", &user.path("api"));
    assert_eq!(chat.fail("cargo build", "Exit code 101\nerror[E0308]: mismatched types"), "");
    assert!(chat.fail("cargo build", error).contains("Installing libssl-dev fixed it"));
    assert_eq!(chat.fail("cargo build", error), "");
    assert_eq!(Chat::new(&user, "third", &user.repository("web")).fail("cargo build", error), "");
}

#[test]
fn successes_and_failures_are_counted_by_tool() {
    let user = User::new();
    let chat = Chat::new(&user, "c", &user.home());
    chat.prompt("Build the project");
    for (id, is_error) in [("a", true), ("b", false), ("c", false)] {
        let call = json!({"type": "tool_use", "id": id, "name": "Bash", "input": {"command": id}});
        let result =
            json!({"type": "tool_result", "tool_use_id": id, "is_error": is_error, "content": "x"});
        chat.append(&(chat.line("assistant", json!([call])) + &chat.line("user", json!([result]))));
    }
    chat.reply("Built.");
    user.count("turns");
    assert_eq!(
        user.json(&["usage"])["tools"],
        json!([{"tool": "Bash", "successes": 2, "failures": 1}])
    );
}
