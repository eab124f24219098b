//! Adding and editing by hand.

use std::process::Stdio;

use serde_json::json;

use crate::support::{MEMCTL, User, made_up_token, succeeded};

#[test]
fn a_named_fact_is_updated_and_the_same_words_are_one_fact() {
    let user = User::new();
    assert_eq!(
        user.ok(&[
            "add",
            "--id",
            "db.port",
            "--fact",
            "Postgres is on 5432",
            "--category",
            "Network"
        ]),
        "Added fact db.port\n"
    );
    assert_eq!(
        user.ok(&[
            "add",
            "--id",
            "db.port",
            "--fact",
            "Postgres is on 5433",
            "--keywords",
            "Datenbank"
        ]),
        "Updated fact db.port\n"
    );
    assert_eq!(user.search("Datenbank"), ["Postgres is on 5433"]);
    assert_eq!(user.search("5432"), [""; 0]);
    assert_eq!(user.json(&["show", "db.port"])["category"], "infra");
    let added = user.json(&["add", "I use pnpm", "I use pnpm"]);
    assert_eq!([&added[0]["outcome"], &added[1]["outcome"]], ["added", "unchanged"]);
    assert_eq!(user.count("memories"), 2);
}

#[test]
fn search_json_has_the_contracts_fields() {
    let user = User::new();
    let line = json!({"conversation": "c1", "id": "7", "role": "user", "speaker": "Ada", "time": "2026-05-08T13:56:00Z", "text": "The kiln is hot"});
    succeeded(user.shell().run(&["import", "-"], line.to_string().as_bytes()));
    let hit = &user.json(&["search", "--limit", "1", "kiln"])[0];
    assert_eq!(
        [&hit["kind"], &hit["text"], &hit["time"], &hit["ref"]],
        ["turn", "The kiln is hot", "2026-05-08T13:56:00Z", "7"]
    );
    assert!(hit["id"].is_string() && hit["score"].is_number());
}

#[test]
fn episodes_learnings_links_and_pins() {
    let user = User::new();
    user.ok(&[
        "add-episode",
        "--id",
        "roof",
        "--topic",
        "stweg",
        "--title",
        "Roof",
        "--narrative",
        "It leaks",
        "--stance",
        "Worried",
    ]);
    user.ok(&[
        "add-learning",
        "--id",
        "roof",
        "--insight",
        "Get three quotes",
        "--context",
        "Tradespeople",
    ]);
    assert_eq!(user.search("worried"), ["It leaks [title: Roof] [stance: Worried]"]);
    assert!(user.fails(&["pin", "roof"]).contains("ambiguous"));
    user.ok(&["pin", "learning:roof"]);
    assert_eq!(
        user.shell().texts(&["list", "--pinned"]),
        ["Get three quotes [context: Tradespeople]"]
    );
    user.ok(&["unpin", "learning:roof"]);
    assert_eq!(user.json(&["list", "--pinned"]), json!([]));

    let ends = ["--source", "episode:roof", "--target", "house"];
    assert_eq!(
        user.ok(&[&["link", "--relation", "contains"], &ends[..]].concat()),
        "Linked: house --[part_of]--> roof\n"
    );
    user.ok(&[&["link", "--relation", "uses"], &ends[..]].concat());
    assert_eq!(
        user.json(&[&["unlink", "--relation", "uses"], &ends[..]].concat())
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(user.links("episode:roof"), ["house part_of"]);
    user.ok(&[&["unlink"], &ends[..]].concat());
    assert_eq!(user.links("episode:roof"), [""; 0]);
}

#[test]
fn a_secret_is_refused_by_its_rule_unless_it_is_to_be_kept() {
    let user = User::new();
    let fact = format!("The CI token is {}", made_up_token());
    let message = user.fails(&["add", "A harmless fact", &fact]);
    assert!(message.contains("github-token") && !message.contains(&made_up_token()));
    assert!(
        user.fails(&["add-learning", "--id", "l", "--insight", "Rotate", "--context", &fact])
            .contains("github-token")
    );
    assert_eq!(user.count("memories"), 0);
    user.ok(&["add", "--keep-secret", &fact]);
    assert_eq!(user.search("CI token"), [fact]);
}

#[test]
fn a_file_of_facts_may_come_from_windows() {
    let user = User::new();
    let utf16: Vec<u8> = "\u{feff}- Zürich is home\r\n\r\n- Tea at five\r\n"
        .encode_utf16()
        .flat_map(u16::to_le_bytes)
        .collect();
    succeeded(user.shell().run(&["add", "-f", "-"], &utf16));
    assert_eq!(user.search("Zurich"), ["Zürich is home"]);
    assert_eq!(user.count("memories"), 2);
    user.write("home/latin1.txt", b"Z\xfcrich");
    assert!(user.fails(&["add", "-f", "latin1.txt"]).contains("UTF-8"));
}

#[test]
fn exit_codes() {
    let user = User::new();
    for (arguments, code) in [
        (&["search", "nothing"][..], 0),
        (&["search", "C++", "AND", "-bar"], 0),
        (&["add", "-5 degrees is cold"], 0),
        (&["search", "--frobnicate", "a"], 2),
        (&["show", "nothing"], 1),
        (&["add", " "], 1),
        (&["add"], 2),
        (&["search", "--limit", "x", "a"], 2),
        (&["frobnicate"], 2),
    ] {
        assert_eq!(user.shell().run(arguments, b"").status.code(), Some(code), "{arguments:?}");
    }
}

#[test]
fn a_closed_pipe_is_no_error() {
    let user = User::new();
    user.ok(&["add", "One fact"]);
    let (reader, writer) = std::io::pipe().unwrap();
    drop(reader);
    let output =
        user.command(MEMCTL).arg("export").stdout(writer).stderr(Stdio::piped()).output().unwrap();
    assert_eq!((output.status.code(), &output.stderr[..]), (Some(0), &b""[..]));
}

#[test]
fn a_file_in_latin_1_and_a_sentence_without_quotes_are_pointed_out() {
    let user = User::new();
    user.write("home/facts.txt", b"The kiln is electric\nThe shop is in Z\xfcrich\n");
    assert!(user.fails(&["add", "-f", "facts.txt"]).contains("line 2: this is not valid UTF-8"));
    let added = user.shell().run(&["add", "We", "deploy", "on", "Tuesdays"], b"");
    assert!(String::from_utf8_lossy(&added.stderr).contains("Each word became a fact"));
}
