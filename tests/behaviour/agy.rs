//! Antigravity's hooks and transcripts, as its documentation gives them.

use serde_json::{Value, json};

use crate::support::{User, succeeded, wait_until};

fn step(index: u32, kind: &str, content: &str) -> String {
    format!(
        "{}\n",
        json!({"step_index": index, "type": kind, "created_at": "2026-03-10T12:00:00Z", "content": content})
    )
}

fn hook(user: &User, event: &str, conversation: &str, invocation: u32) -> Value {
    let transcript = user.path(&format!("{conversation}/transcript.jsonl"));
    let payload = json!({"conversationId": conversation, "transcriptPath": transcript, "workspacePaths": [user.path("api")], "invocationNum": invocation});
    serde_json::from_str(&succeeded(
        user.shell().run(&["hook", "agy", event], payload.to_string().as_bytes()),
    ))
    .unwrap()
}

#[test]
fn what_is_said_in_one_conversation_is_given_to_each_model_call_of_the_next() {
    let user = User::new();
    let project = user.repository("api");
    let request = step(
        0,
        "USER_INPUT",
        "<USER_REQUEST>\nThe gateway's port is 81\n</USER_REQUEST>\n<ADDITIONAL_METADATA>noon</ADDITIONAL_METADATA>",
    );
    user.write("one/transcript.jsonl", step(0, "USER_INPUT", "<USER_REQUEST>The gatew…"));
    user.write("one/transcript_full.jsonl", &request);
    assert_eq!(hook(&user, "Stop", "one", 0), json!({}));
    let rest = [
        step(1, "EPHEMERAL_MESSAGE", "Ours"),
        "not JSON\n".into(),
        step(2, "PLANNER_RESPONSE", "Noted."),
    ];
    user.write("one/transcript_full.jsonl", request + &rest.concat());
    wait_until("the late reply is stored", || user.count("turns") == 2);
    assert_eq!(user.at(&project).search("gateway"), ["The gateway's port is 81"]);

    user.write(
        "two/transcript.jsonl",
        step(0, "USER_INPUT", "<USER_REQUEST>Which port does the gateway use?</USER_REQUEST>"),
    );
    for invocation in 0..2 {
        let answer = hook(&user, "PreInvocation", "two", invocation);
        assert!(
            answer["injectSteps"][0]["ephemeralMessage"].as_str().unwrap().contains("port is 81")
        );
    }
    assert_eq!(user.count("turns"), 3);
}

#[test]
fn a_reply_that_was_cut_short_is_completed_from_the_full_transcript() {
    let (user, reply) = (User::new(), "A long reply. ".repeat(100) + "The end.");
    user.write(
        "one/transcript.jsonl",
        step(0, "PLANNER_RESPONSE", &format!("{}<truncated>", &reply[..600])),
    );
    hook(&user, "Stop", "one", 0);
    user.count("turns");
    user.write("one/transcript_full.jsonl", step(0, "PLANNER_RESPONSE", &reply));
    hook(&user, "Stop", "one", 0);
    assert_eq!(user.count("turns"), 1);
    assert!(user.ok(&["export"]).contains(&reply));
}
