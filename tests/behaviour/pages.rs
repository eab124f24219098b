//! Pages, and what becomes of them when their memories change.

use serde_json::json;

use crate::support::learner::Learner;

/// Each subject's second fact names the next one.
fn wiki(subjects: &[&str]) -> Learner {
    let user = Learner::new();
    for (at, subject) in subjects.iter().enumerate() {
        let next = subjects.get(at + 1).unwrap_or(&"mains");
        for (id, fact) in [
            ("size", "has size 100".to_owned()),
            ("needs", format!("needs the {next}")),
            ("colour", "is grey".into()),
        ] {
            user.ok(&[
                "add",
                "--subject",
                subject,
                "--id",
                &format!("{subject}.{id}"),
                "--fact",
                &format!("The {subject} {fact}"),
            ]);
        }
    }
    assert_eq!(user.json(&["flush"])["pages"], subjects.len());
    user
}

#[test]
fn a_recurring_subject_gets_one_page_that_can_be_walked() {
    let user = wiki(&["blog", "nas"]);
    user.ok(&["add", "--subject", "kiln", "The kiln is electric", "The kiln is new"]);
    assert_eq!((user.json(&["flush"])["pages"].as_u64(), user.llm.asked().len()), (Some(0), 1));
    assert_eq!(
        user.links("wiki/blog"),
        [
            "references wiki/nas",
            "blog.size has_page",
            "blog.needs has_page",
            "blog.colour has_page"
        ]
    );
    assert!(user.links("wiki/nas").contains(&"wiki/blog references".into()));

    user.ok(&["add", "--subject", "The NAS", "The nas is loud"]);
    user.ok(&["flush"]);
    assert!(user.ok(&["show", "wiki/nas"]).contains("is grey. The nas is loud"));
}

#[test]
fn a_change_marks_pages_three_hops_away_and_the_next_pass_rewrites_them() {
    let mut user = wiki(&["shop", "blog", "proxy", "nas"]);
    user.ok(&["add", "--id", "nas.size", "--fact", "The nas has size 200"]);
    let is_outdated = |user: &Learner| {
        ["nas", "proxy", "blog", "shop"]
            .map(|page| user.json(&["show", &format!("wiki/{page}")])["outdated"] == true)
    };
    assert_eq!(is_outdated(&user), [true, true, true, false]);
    assert!(!user.ok(&["prefetch", "What size has our nas?"]).contains("nas has size 100"));

    let chat = crate::support::claude::Chat::new(&user, "c", &user.home());
    chat.hook("UserPromptSubmit", json!({"prompt": "The kiln is electric"}));
    user.advance(300);
    crate::support::wait_until("the pages are rewritten", || is_outdated(&user) == [false; 4]);
    assert!(user.ok(&["show", "wiki/nas"]).contains("size 200"));

    for id in ["nas.size", "nas.needs"] {
        user.ok(&["wrong", id]);
    }
    user.ok(&["flush"]);
    assert_eq!(user.json(&["show", "wiki/nas"])["standing"], "archived");
}

#[test]
fn a_page_is_as_private_as_its_most_private_memory() {
    let user = Learner::new();
    user.ok(&[
        "add",
        "--subject",
        "Dr Lind",
        "Dr Lind works in Uppsala",
        "Dr Lind is away in July",
    ]);
    user.ok(&[
        "add",
        "--subject",
        "Dr Lind",
        "--category",
        "health",
        "Dr Lind treats the migraine",
    ]);
    user.ok(&["flush"]);
    assert!(user.ok(&["show", "wiki/dr-lind"]).contains("migraine"));
    let injected = user.at(&user.repository("api")).ok(&["prefetch", "Where does Dr Lind work?"]);
    assert!(injected.contains("Uppsala") && !injected.contains("migraine"), "{injected}");
}
