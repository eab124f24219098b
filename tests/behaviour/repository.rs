//! Memories that cite files, and what was said on a branch.

use std::fs;

use crate::support::claude::Chat;
use crate::support::{User, wait_until};

#[test]
fn a_memory_is_marked_while_the_file_that_it_cites_is_gone() {
    let user = User::new();
    let project = user.repository("api");
    let file = user.write("api/crates/core/src/old.rs", "");
    user.git(&project, &["add", "."]);
    user.git(&project, &["commit", "-m", "Add"]);
    fs::remove_file(&file).unwrap();
    user.at(&project).ok(&[
        "add",
        "The retry logic is in `src/old.rs`, as on docs.example.com/retry and in Node.js",
    ]);
    let injected = || user.at(&project).ok(&["prefetch", "Where is our retry logic?"]);
    wait_until("it is marked", || injected().contains("possibly outdated: src/old.rs is gone"));
    assert_eq!(injected().matches("possibly outdated").count(), 1);

    fs::write(&file, "").unwrap();
    user.ok(&["flush"]);
    assert!(!injected().contains("outdated"));
    // A disk that is not mounted says nothing about its files.
    fs::rename(&project, user.path("away")).unwrap();
    user.ok(&["flush"]);
    assert!(!user.ok(&["search", "--all-projects", "retry"]).contains("outdated"));
}

#[test]
fn what_was_said_on_a_branch_loses_its_label_however_that_is_merged() {
    let merge: &[&[&str]] = &[&["merge", "--no-ff", "topic", "-m", "Merge branch 'topic'"]];
    let forward_and_delete: &[&[&str]] = &[&["merge", "topic"], &["branch", "-d", "topic"]];
    let squash: &[&[&str]] = &[
        &["merge", "--squash", "topic"],
        &["commit", "-m", "Squashed"],
        &["branch", "-D", "topic"],
    ];
    let abandon: &[&[&str]] = &[&["branch", "-D", "topic"]];
    for (steps, is_seen_before) in
        [(merge, true), (forward_and_delete, false), (squash, true), (abandon, true)]
    {
        let user = User::new();
        let project = user.repository("api");
        let is_labelled = || {
            user.ok(&["flush"]);
            user.ok(&["search", "--all-projects", "kiln"]).contains("on branch topic")
        };
        user.git(&project, &["switch", "-c", "topic"]);
        Chat::new(&user, "c", &project).exchange("The kiln is electric", "Noted.");
        assert!(is_labelled());
        user.write("api/kiln", "");
        for step in [&["add", "."][..], &["commit", "-m", "Kiln"], &["switch", "main"]] {
            user.git(&project, step);
        }
        assert!(!is_seen_before || is_labelled());
        steps.iter().for_each(|step| user.git(&project, step));
        assert_eq!(is_labelled(), steps == abandon, "{steps:?}");
    }
}

#[test]
fn a_file_is_gone_only_for_the_worktree_that_lacks_it() {
    let user = User::new();
    let (main, other) = (user.repository("api"), user.path("other"));
    user.write("api/src/a.rs", "");
    user.git(&main, &["add", "."]);
    user.git(&main, &["commit", "-m", "Add a file"]);
    user.git(&main, &["worktree", "add", "../other"]);
    user.at(&main).ok(&["add", "The parser is in src/a.rs"]);
    user.git(&main, &["rm", "src/a.rs"]);
    user.ok(&["flush"]);
    let is_marked = |folder| user.at(folder).ok(&["search", "parser"]).contains("is gone");
    assert_eq!([&other, &main, &other].map(|it| is_marked(it)), [false, true, false]);
}
