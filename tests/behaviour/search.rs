//! Finding things, however they are written.

use serde_json::json;

use crate::support::claude::Chat;
use crate::support::{User, succeeded};

/// Each query finds its fact first, among all the others.
fn check(cases: &[(&str, &str)]) -> User {
    let user = User::new();
    user.ok(&[vec!["add"], cases.iter().map(|(_, fact)| *fact).collect()].concat());
    for (query, fact) in cases {
        assert_eq!(user.search(query).first().map(String::as_str), Some(*fact), "{query}");
    }
    user
}

#[test]
fn identifiers_match_exactly() {
    let user = check(&[
        ("192.168.1.10", "The printer is at 192.168.1.10:631"),
        ("192.168.1.100", "The NAS is at 192.168.1.100"),
        ("port 80", "The proxy has port 80"),
        ("port 8080", "Port 8080: the app"),
        ("sn-4471-a", "The drill is SN-4471-A"),
        ("SN-4471-B", "The saw is SN-4471-B"),
        ("/etc/nginx/a.conf", "Edit /etc/nginx/a.conf for TLS"),
        ("b.conf", "Edit /etc/nginx/b.conf for logs"),
        ("v1.2.3", "Pinned to 1.2.3 for now"),
        ("9fceb02", "Commit 9fceb02d0ae598e95dc970b74767f19372d61af8 broke it"),
        ("db02", "The replica is db-02"),
        ("who is Will?", "My son is called Will"),
        ("user by id", "Call getUserById first"),
        ("get_user_by_name", "Call getUserByName first"),
    ]);
    for near_miss in ["192.168.1.1", "SN-4471-C", "808", "1.2.30", "/etc/nginx/c.conf"] {
        assert_eq!(user.search(near_miss), [""; 0], "{near_miss}");
    }
    assert_eq!(user.search("192.168.1.10").len(), 1);
    assert_eq!(user.search("4471").len(), 2);
    for near_miss in [
        "Is the NAS at 192.168.1.101?",
        "Is the printer at 192.168.1.11 on port 631?",
        "Is the app on port 8081?",
    ] {
        let injected = user.shell().prefetch(near_miss);
        assert!(
            !injected.iter().any(|fact| fact.contains("192.") || fact.contains("8080")),
            "{near_miss}: {injected:?}"
        );
    }
    user.ok(&["add", "The Redis cache limit is 512 MB"]);
    assert_eq!(user.shell().prefetch("Raise the Redis cache limit by 12 MB").len(), 1);
}

#[test]
fn a_query_has_no_syntax() {
    let user = check(&[
        ("C++", "The engine is in C++"),
        ("C", "The driver is in C"),
        ("c#", "The editor is in C#"),
        ("foo\"bar", "foo and bar"),
    ]);
    assert_eq!(user.search("C++ \"foo\" AND -bar").len(), 2);
    assert_eq!(user.search("C").len(), 1);
    for query in ["what?", "*", "\"", "", "NEAR(a b)"] {
        assert_eq!(user.search(query), [""; 0], "{query}");
    }
}

#[test]
fn compounds_are_found_in_both_directions_whenever_their_parts_are_learnt() {
    for (query, fact) in [
        ("Hund", "Hundeversicherung bei der Allianz"),
        ("Versicherung", "Hundeversicherung bei der Allianz"),
        ("Hundeversicherung", "Die Versicherung ist bezahlt"),
        ("Hundeversicherung", "Der Hund heißt Bello"),
        ("verzekering", "De hondenverzekering is betaald"),
        ("hondenverzekering", "Mijn hond heet Max"),
        ("Wohnung", "Die Zweitwohnungssteuer ist fällig"),
        ("Zweitwohnungssteuer", "Die Steuer ist fällig"),
        ("bilförsäkring", "Vår försäkring är dyr"),
    ] {
        check(&[(query, fact), ("kiln", "The kiln is electric")]);
    }
    let user = check(&[("Haustürschlüssel", "Haustürschlüssel liegt beim Nachbarn")]);
    user.ok(&["add", "Die Haustür klemmt", "Ein Schlüssel fehlt"]);
    assert_eq!(user.search("Haustürschlüssel").len(), 3);
    user.ok(&["add", "Hundeversicherung bei der Allianz"]);
    assert_eq!(
        user.shell().prefetch("Welche Versicherung habe ich?"),
        ["Hundeversicherung bei der Allianz"]
    );
    assert_eq!(user.search("Schlüssel").len(), 2);
}

#[test]
fn spellings_prefixes_and_typos() {
    let mut cases = ["Zurich", "Zuerich", "ZÜRICH", "Zu\u{308}rich"]
        .map(|query| (query, "Wir wohnen in Zürich"))
        .to_vec();
    cases.extend([
        ("München", "The Muenchen office"),
        ("kubernets", "We run Kubernetes"),
        ("kuberentes", "We run Kubernetes"),
        ("postgres", "The database is PostgreSQL"),
        ("color", "The colour is teal"),
        ("nodejs", "We need Node.js 22"),
        ("strasse", "Die Straße ist gesperrt"),
    ]);
    check(&cases);
}

#[test]
fn inflections_in_many_languages_share_one_store() {
    check(&[
        ("what did I buy", "I bought two ladders"),
        ("Häuser", "Das Haus ist alt und es ist grün"),
        ("chevaux", "Le cheval est dans le pré"),
        ("gatti", "Il gatto dorme sul divano"),
        ("canciones", "La canción es de mi hermana"),
        ("fietsen", "De fiets staat in de schuur"),
        ("båtarna", "Vi har en båt och den är röd"),
        ("hyttene", "Jeg har en hytte på fjellet"),
        ("bøgerne", "Jeg har mange bøger i min stue"),
        ("книгами", "Эта книга лежит на столе"),
        ("talossa", "Se on minun talo ja se on iso"),
        ("arabalar", "Bu araba çok yeni ve hızlı"),
        ("samochodem", "Mój samochód jest czerwony, że hej"),
        ("المكتبات", "ذهبت إلى المكتبة"),
    ]);
}

#[test]
fn scripts_without_spaces() {
    check(&[
        ("缓存", "明天把redis缓存迁移到东京"),
        ("redis", "明天把redis缓存迁移到东京"),
        ("猫", "我的猫叫小白"),
        ("サーバー", "新しいサーバーは大阪にあります"),
        ("서울", "회의는 서울에서 열립니다"),
        ("ประชุม", "พรุ่งนี้มีการประชุมที่กรุงเทพ"),
    ]);
}

#[test]
fn a_huge_paste_is_asked_by_its_question() {
    let user = check(&[
        ("ledger", "The ledger service needs the Fjord certificate"),
        ("kiln", "The kiln is electric"),
    ]);
    let trace: String = (0..10_000)
        .map(|line| format!("  at com.example.Frame{line}.call(Frame{line}.java:{line})\n"))
        .collect();
    let question = "Which certificate does the ledger service need?\n";
    for (number, prompt) in [
        format!("{question}{trace}"),
        format!("{trace}{question}"),
        format!("{trace}{question}{trace}"),
    ]
    .iter()
    .enumerate()
    {
        let project = user.repository(&number.to_string());
        let chat = Chat::new(&user, &number.to_string(), &project);
        // A slow test machine may miss a hook's deadline, and then the hook is rightly silent.
        crate::support::wait_until("the prompt is answered", || {
            chat.hook("UserPromptSubmit", json!({"prompt": prompt})).to_string().contains("Fjord")
        });
    }
}

#[test]
fn a_long_turn_is_shown_by_its_best_passage() {
    let user = User::new();
    let filler =
        "Some general advice follows, of the kind that assistants give at length. ".repeat(40);
    user.shell().import(&[(
        "c",
        "assistant",
        "2026-01-01",
        &format!("{filler}The culprit was a stale NFS handle. {filler}"),
    )]);
    let hit = &user.json(&["search", "NFS culprit"])[0];
    assert!(
        hit["text"].as_str().unwrap().contains("stale NFS handle")
            && hit["text"].as_str().unwrap().len() < 600
    );
    assert!(
        user.json(&["show", hit["id"].as_str().unwrap()])["text"].as_str().unwrap().len() > 5000
    );
}

#[test]
fn after_a_change_both_are_shown_with_the_newer_first() {
    let user = User::new();
    user.shell().import(&[
        ("b", "user", "2024-05-01", "I moved to Zurich and live there now"),
        ("a", "user", "2023-05-01", "I live in Berlin"),
    ]);
    assert_eq!(
        user.search("where do I live?"),
        ["I moved to Zurich and live there now", "I live in Berlin"]
    );
    let block = user.ok(&["prefetch", "where do I live?"]);
    assert!(block.find("2024-05-01").unwrap() < block.find("2023-05-01").unwrap());
}

#[test]
fn dates_speakers_and_neighbours_count() {
    let mut user = User::new();
    user.start_on_test_clock();
    user.shell().import(&[
        ("a", "user", "2026-01-15", "The pump broke"),
        ("b", "user", "2026-02-20T23:30-08:00", "The pump broke yesterday"),
        ("c", "user", "2026-03-09", "The pump broke again"),
        ("d", "assistant", "2025-06-01", "Which colour did you choose for the shed?"),
        ("d", "user", "2025-06-01", "A dark green, in the end"),
    ]);
    for (query, expected) in [
        ("what broke in January", "The pump broke"),
        ("what broke on 19 February 2026", "The pump broke yesterday"),
        ("Was ist gestern passiert?", "The pump broke again"),
    ] {
        assert_eq!(user.search(query)[0], expected, "{query}");
    }
    assert!(user.search("What colour is the shed?").contains(&"A dark green, in the end".into()));

    let said = |speaker: &str| json!({"conversation": speaker, "role": "user", "speaker": speaker, "time": "2026-01-01", "text": "I play the cello"});
    succeeded(
        user.shell()
            .run(&["import", "-"], format!("{}\n{}", said("Ada"), said("Grace")).as_bytes()),
    );
    for speaker in ["Ada", "Grace"] {
        assert_eq!(
            user.json(&["search", &format!("What does {speaker} play?")])[0]["speaker"],
            speaker
        );
    }
    user.ok(&["add", "Ada's birthday is in May", "Grace's birthday is in June"]);
    assert_eq!(user.search("When is Ada's birthday?")[0], "Ada's birthday is in May");
}

#[test]
fn filters_and_explanations() {
    let mut user = User::new();
    user.start_on_test_clock();
    user.shell().import(&[
        ("a", "user", "2026-01-15", "January pump"),
        ("b", "user", "2026-03-01", "March pump"),
    ]);
    user.ok(&["add", "--category", "home", "Added pump"]);
    for (filter, expected) in [
        (&["--before", "2026-03-01"][..], &["January pump"][..]),
        (&["--after", "2026-03-01", "--kind", "turn"], &["March pump"]),
        (&["--days", "3"], &["Added pump"]),
        (&["--category", "realestate"], &["Added pump"]),
        (&["--kind", "episode,learning"], &[]),
    ] {
        assert_eq!(
            user.shell().texts(&[&["search", "pump"], filter].concat()),
            expected,
            "{filter:?}"
        );
    }
    assert!(user.fails(&["search", "--after", "03/01/2026", "pump"]).contains("--after"));

    let hit = &user.json(&["search", "--explain", "pump"])[0];
    let parts: f64 =
        hit["explain"].as_object().unwrap().values().map(|part| part.as_f64().unwrap()).sum();
    assert!((parts - hit["score"].as_f64().unwrap()).abs() < 0.02);
}

#[test]
fn an_active_episode_goes_before_a_cooling_and_a_historic_one() {
    let user = User::new();
    for status in ["cooling", "active", "historic"] {
        user.ok(&[
            "add-episode",
            "--id",
            status,
            "--topic",
            "home",
            "--title",
            "Roof",
            "--narrative",
            "The roof leaks",
            "--status",
            status,
        ]);
    }
    let hits = user.json(&["search", "roof"]);
    assert_eq!(
        [0, 1, 2].map(|at| hits[at]["name"].as_str().unwrap()),
        ["active", "cooling", "historic"]
    );
}

#[test]
fn an_acronym_that_is_a_stop_word_elsewhere_is_found_wherever_it_stands() {
    let user = User::new();
    let facts = ["CI runs on Jenkins", "IT orders the laptops", "Builds die on SE hosts"];
    user.ok(&[&["add"][..], &facts].concat());
    for (query, fact) in ["CI", "IT", "SE"].into_iter().zip(facts) {
        assert_eq!(user.search(query), [fact]);
    }
    assert_eq!(user.shell().prefetch("Where does CI run?"), [facts[0]]);
}
