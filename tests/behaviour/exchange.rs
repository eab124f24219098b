//! Import and export.

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::{User, made_up_token, succeeded, turn_lines};

#[test]
fn import_is_idempotent_though_files_reuse_ids() {
    let user = User::new();
    let file = |text: &str| {
        json!({"conversation": "c1", "id": 1, "role": "user", "time": "2026-05-08T13:56:00Z", "text": text}).to_string()
    };
    for text in ["The kiln is hot", "The kiln is hot", "The kiln is cold"] {
        succeeded(user.shell().run(&["import", "-"], file(text).as_bytes()));
    }
    assert_eq!((user.count("turns"), user.count("pending_turns")), (2, 0));
}

#[test]
fn a_file_as_people_save_it_is_the_same_file() {
    let user = User::new();
    user.shell().import(&[("c", "user", "2026-05-08T13:56:00Z", "Grüße")]);
    for file in [
        "\u{feff}{\"conversation\":\"c\",\"role\":\"User\",\"time\":\"2026-05-08 13:56\",\"text\":\"Grüße\"}  \r\n\r\n",
        r#"{"Conversation":"c","Role":"human","Time":1778248560,"Text":"Grüße ","extra":[1]}"#,
        r#"{"conversation":"c","id":null,"role":"user","time":"2026-05-08T15:56:00+02:00","text":"Grüße"}"#,
    ] {
        assert_eq!(
            succeeded(user.shell().run(&["import", "-"], file.as_bytes())),
            "Imported 0 turns, skipped 1 line\n"
        );
    }
}

#[test]
fn a_bad_line_is_named_and_nothing_is_half_imported() {
    let user = User::new();
    let texts: Vec<_> =
        (0..3000).map(|number| format!("{number} {}", "filler ".repeat(60))).collect();
    let good = turn_lines(
        &texts.iter().map(|text| ("c", "user", "2026-01-01", text.as_str())).collect::<Vec<_>>(),
    );
    for (bad, cause) in [
        (r#"{"conversation":"c","role":"user","time":"01/02/2026","text":"x"}"#, "`time`"),
        (r#"{"conversation":"c","role":"user","time":"2026-01-01"}"#, "`text` is missing"),
        (r#"{"conversation":"c","role":"robot","time":"2026-01-01","text":"x"}"#, "`role`"),
        (r#"{"conversation":"#, "one JSON object a line"),
    ] {
        user.write("home/chats.jsonl", format!("{good}{bad}"));
        let message = user.fails(&["import", "chats.jsonl"]);
        assert!(message.contains("chats.jsonl, line 3001") && message.contains(cause), "{message}");
    }
    assert_eq!(user.count("turns"), 0);
    user.write("home/chats.jsonl", good);
    assert_eq!(user.json(&["import", "chats.jsonl"])["turns"], 3000);
}

#[test]
fn an_export_imports_to_an_identical_export() {
    let (user, other) = (User::new(), User::new());
    let project = user.repository("api");
    Chat::new(&user, "c", &project).exchange("We deploy on Tuesdays", "Noted.");
    for arguments in [
        &["add", "--id", "wiki", "--fact", "The wiki is old"][..],
        &["link", "--source", "wiki", "--target", "attic", "--relation", "runs_on"],
        &["add", "--id", "wiki", "--fact", "The wiki is new"],
        &[
            "add-episode",
            "--id",
            "attic",
            "--topic",
            "home",
            "--title",
            "Attic",
            "--narrative",
            "It is warm",
            "--global",
        ],
        &["pin", "wiki"],
        &["add", "--id", "gone", "--fact", "To be forgotten"],
        &["forget", "gone"],
        &["add", "--keep-secret", &made_up_token()],
    ] {
        user.at(&project).ok(arguments);
    }
    let export = user.ok(&["export"]);
    for _ in 0..2 {
        succeeded(other.shell().run(&["import", "-"], export.as_bytes()));
        assert_eq!(other.ok(&["export"]), export);
    }
    assert_eq!(
        other.at(&project).json(&["show", "wiki"]),
        user.at(&project).json(&["show", "wiki"])
    );
    assert_eq!(other.at(&project).search("Tuesdays").len(), 1);

    let third = User::new();
    let without_attic: String =
        export.split_inclusive('\n').filter(|line| !line.contains("It is warm")).collect();
    let output = third.shell().run(&["import", "-"], without_attic.as_bytes());
    assert!(
        output.status.success()
            && String::from_utf8_lossy(&output.stderr).contains("dangling link")
    );
    assert_eq!(third.links("wiki"), [""; 0]);
}
