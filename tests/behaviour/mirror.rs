//! Memories as files that their owner edits.

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use serde_json::json;

use crate::support::{User, files_under, run, succeeded, wait_until};

const PORT: &str = "vault/facts/db.port.md";

fn mirrored() -> User {
    let user = User::new();
    user.ok(&[
        "add",
        "--id",
        "db.port",
        "--fact",
        "Postgres listens on 5433",
        "--category",
        "infra",
    ]);
    user.ok(&["add", "--id", "nas", "--fact", "The NAS is called anvil"]);
    user.ok(&["mirror", user.path("vault").to_str().unwrap()]);
    user
}

fn read(user: &User, file: &str) -> String {
    fs::read_to_string(user.path(file)).unwrap_or_default()
}

/// Has the mirror read it, and returns what that reports.
fn edit(user: &User, file: &str, change: impl Fn(String) -> String) -> String {
    user.ok(&["mirror"]);
    user.write(file, change(read(user, file)));
    user.ok(&["mirror"])
}

fn git(user: &User, arguments: &str) -> String {
    succeeded(run(
        user.command("git").current_dir(user.path("vault")).args(arguments.split(' ')),
        b"",
    ))
}

fn notes(user: &User) -> Vec<PathBuf> {
    let mut files = files_under(&user.path("vault"));
    files.retain(|file| !file.iter().any(|part| part == ".git"));
    files.sort();
    files
}

#[test]
fn each_memory_is_a_file_with_links_and_each_batch_is_a_commit() {
    let user = mirrored();
    let inodes =
        || notes(&user).iter().map(|file| file.metadata().unwrap().ino()).collect::<Vec<_>>();
    let before = inodes();
    user.ok(&["link", "--source", "db.port", "--target", "nas", "--relation", "runs_on"]);
    wait_until("the link is written", || {
        read(&user, PORT)
            .contains("runs_on:\n  - \"[[facts/nas|nas]]\"\n---\n\nPostgres listens on 5433\n")
    });
    assert_eq!(before.iter().zip(inodes()).filter(|(old, new)| *old != new).count(), 1);

    user.at(&user.repository("api")).ok(&["add", "CON", "con?", "../../a: b?"]);
    user.ok(&["add", "--id", "nas", "--fact", "The NAS is called forge"]);
    user.ok(&["add", "--keep-secret", &crate::support::made_up_token()]);
    user.ok(&["mirror"]);
    let names: Vec<_> = notes(&user)
        .iter()
        .map(|it| it.strip_prefix(user.path("vault")).unwrap().display().to_string().to_lowercase())
        .collect();
    assert!(
        names.len() == 7
            && names.contains(&"projects/api/facts/a b.md".into())
            && names.contains(&"projects/api/facts/_con.md".into()),
        "{names:?}"
    );
    assert!(
        fs::read_to_string(&notes(&user)[3])
            .unwrap()
            .contains("Update [[facts/nas|nas]]: added by hand")
    );
    let subjects = git(&user, "log --format=%s");
    assert_eq!(
        subjects.lines().skip(1).take(3).collect::<Vec<_>>(),
        [
            "Update facts/nas.md (added by hand)",
            "Change 3 memories (added by hand)",
            "Change links (linked by hand)"
        ]
    );
    assert_eq!(git(&user, "status --porcelain"), "");
}

#[test]
fn an_edit_a_new_file_and_a_deletion_are_picked_up_unasked_and_can_be_undone() {
    let user = mirrored();
    user.write(
        PORT,
        read(&user, PORT).replace("5433", "6543").replace("pinned: false", "pinned: true"),
    );
    wait_until("the edit is read", || {
        user.shell().texts(&["list", "--pinned"]) == ["Postgres listens on 6543"]
    });
    assert!(user.ok(&["log"]).contains("edited in the mirror"));
    user.ok(&["undo"]);
    wait_until("the file is set back", || read(&user, PORT).contains("5433"));

    user.write("vault/learnings/Backups.md", "Test a restore before trusting a backup\n");
    wait_until("the new file is read", || {
        user.shell().texts(&["list", "--kind", "learning"]).len() == 1
    });
    fs::remove_file(user.path(PORT)).unwrap();
    wait_until("its memory is archived", || user.search("Postgres").is_empty());
    user.ok(&["undo"]);
    wait_until("the file is back", || read(&user, PORT).contains("5433"));
}

#[test]
fn a_file_as_another_editor_saves_it_changes_nothing_and_keeps_its_own_keys() {
    let user = mirrored();
    let log = user.ok(&["log"]);
    edit(&user, PORT, |text| {
        format!(
            "\u{feff}\n{}\n\n",
            text.replace("category: infra", "Category: Infra\ntags: [db]").replace('\n', "  \r\n")
        )
    });
    assert_eq!(user.ok(&["log"]), log);
    edit(&user, PORT, |text| {
        text.lines()
            .map(|line| {
                if line.starts_with("date") {
                    "date: 14 March 2026\n".into()
                } else {
                    format!("{line}\n")
                }
            })
            .collect()
    });
    user.ok(&["pin", "db.port"]);
    user.ok(&["mirror"]);
    assert!(
        ["date: 2026-03-14", "pinned: true", "tags: [\"db\"]"]
            .iter()
            .all(|line| read(&user, PORT).contains(line)),
        "{}",
        read(&user, PORT)
    );
}

#[test]
fn links_are_edited_in_the_front_matter_and_a_moved_file_stays_its_memory() {
    let user = mirrored();
    edit(&user, PORT, |text| text.replace("status:", "uses: \"[[nas]]\"\nstatus:"));
    assert_eq!(user.links("db.port"), ["uses nas"]);
    fs::rename(user.path(PORT), user.path("vault/Port.md")).unwrap();
    edit(&user, "vault/Port.md", |text| text.replace("uses: \"[[nas]]\"\n", ""));
    assert_eq!(
        (user.count("memories"), user.links("db.port").len(), user.path(PORT).exists()),
        (2, 0, false)
    );
    assert!(
        edit(&user, "vault/Copy.md", |_| read(&user, "vault/Port.md"))
            .contains("it has the `id` of Port.md")
    );
}

#[test]
fn a_broken_file_is_named_with_its_line_and_is_never_overwritten() {
    let secret = crate::support::made_up_token();
    for (old, new, cause) in [
        ("status: active", "status: [active", "the front matter is not"),
        ("status: active", "status: sleepy", "line 8: `status` must be"),
        ("kind: fact", "kind: page", "line 3: `kind` can't be changed"),
        (
            "date: ",
            "date: 03/04/2026 #",
            "line 9: `date`: \"03/04/2026\" may have the day or the month first",
        ),
        ("name: db.port", "name: nas", "the name nas belongs to"),
        ("5433", &secret, "looks like a secret"),
        ("Postgres listens on 5433", "", "needs some text"),
    ] {
        let user = mirrored();
        assert!(
            edit(&user, PORT, |text| text.replace(old, new)).contains(cause),
            "{cause}: {}",
            user.ok(&["mirror"])
        );
        let broken = read(&user, PORT);
        user.ok(&["pin", "db.port"]);
        user.ok(&["mirror"]);
        assert_eq!(
            (read(&user, PORT), user.search("Postgres")),
            (broken, vec!["Postgres listens on 5433".into()])
        );
        assert!(
            user.json(&["status"])["warnings"][0]
                .as_str()
                .unwrap()
                .contains("db.port.md is left alone")
        );
    }
}

#[test]
fn an_edit_made_while_the_daemon_was_down_does_not_undo_what_else_has_changed() {
    let user = mirrored();
    let original = read(&user, PORT);
    edit(&user, PORT, |text| text.replace("status: active", "status: sleepy"));
    user.ok(&["pin", "db.port"]);
    user.ok(&["stop"]);
    user.write(PORT, original.replace("5433", "6543"));
    user.ok(&["mirror"]);
    assert_eq!(user.shell().texts(&["list", "--pinned"]), ["Postgres listens on 6543"]);
    assert!(read(&user, PORT).contains("pinned: true"));
    assert_eq!(user.json(&["status"])["warnings"], json!([]));
}

#[test]
fn a_vanished_or_emptied_folder_deletes_nothing() {
    let user = mirrored();
    let (vault, away) = (user.path("vault"), user.path("away"));
    fs::rename(&vault, &away).unwrap();
    user.ok(&["add", "Added meanwhile"]);
    assert!(user.fails(&["mirror"]).contains("nothing is archived") && !vault.exists());
    fs::rename(&away, &vault).unwrap();
    assert!(user.ok(&["mirror"]).contains("Mirroring 3 memories"));

    fs::remove_dir_all(vault.join("facts")).unwrap();
    user.ok(&["mirror"]);
    assert!(read(&user, PORT).contains("5433"));
    notes(&user).iter().for_each(|file| fs::remove_file(file).unwrap());
    user.fails(&["mirror"]);
    assert!(
        user.ok(&["mirror", vault.to_str().unwrap()]).contains("Mirroring 3 memories")
            && user.path(PORT).exists()
    );
    assert_eq!(user.count("memories"), 3);
}

#[test]
fn a_folder_of_other_notes_is_refused() {
    let user = User::new();
    user.write("vault/Diary.md", "Dear diary");
    assert!(user.fails(&["mirror", user.path("vault").to_str().unwrap()]).contains("is not empty"));
    assert_eq!(user.count("memories"), 0);
}

#[test]
fn forgetting_takes_the_words_out_of_the_files_and_says_how_to_purge_the_history() {
    let user = mirrored();
    let id =
        user.json(&["add", "Quillfeather is my therapist"])[0]["id"].as_str().unwrap().to_owned();
    user.ok(&["link", "--source", "nas", "--target", &id, "--relation", "related_to"]);
    user.ok(&["mirror"]);
    user.ok(&["snapshots", "--create"]);
    let (file, copy) = (
        "vault/facts/Quillfeather is my therapist.md",
        read(&user, "vault/facts/Quillfeather is my therapist.md"),
    );

    assert!(user.ok(&["forget", &id]).contains("still holds the text. `memctl mirror --purge`"));
    assert!(
        notes(&user).iter().all(|file| !fs::read_to_string(file).unwrap().contains("Quillfeather"))
    );
    assert_eq!(user.files_holding("Quillfeather"), [] as [PathBuf; 0]);
    assert!(git(&user, "log -p").contains("Quillfeather"));
    user.ok(&["mirror", "--purge"]);
    let objects = run(
        user.command("git").current_dir(user.path("vault")).args([
            "cat-file",
            "--batch-all-objects",
            "--batch",
        ]),
        b"",
    )
    .stdout;
    assert!(
        String::from_utf8_lossy(&objects).contains("anvil")
            && !String::from_utf8_lossy(&objects).contains("Quillfeather")
    );
    assert!(edit(&user, file, |_| copy.clone()).contains("has been forgotten"));
}

#[test]
fn a_mirror_that_is_started_again_takes_only_real_edits_from_its_old_files() {
    let user = mirrored();
    user.ok(&["link", "--source", "db.port", "--target", "nas", "--relation", "runs_on"]);
    let old = user.json(&["add", "The printer is new"])[0]["id"].as_str().unwrap().to_owned();
    user.ok(&["mirror"]);
    user.ok(&["mirror", "--off"]);
    user.ok(&["add", "--id", "db.port", "--fact", "Postgres listens on 6000"]);
    user.ok(&["unlink", "--source", "db.port", "--target", "nas", "--relation", "runs_on"]);
    user.ok(&["wrong", &old]);
    let nas = "vault/facts/nas.md";
    user.write(nas, read(&user, nas).replace("anvil", "forge"));

    let said = user.ok(&["mirror", user.path("vault").to_str().unwrap()]);
    assert!(said.starts_with("Mirroring 2 memories") && said.lines().count() == 1, "{said}");
    assert_eq!(
        user.shell().texts(&["list"]),
        ["The NAS is called forge", "Postgres listens on 6000"]
    );
    assert!(read(&user, PORT).contains("6000") && user.links("db.port").is_empty());
}

#[test]
fn a_file_that_is_mended_catches_up() {
    let user = mirrored();
    let original = read(&user, PORT);
    edit(&user, PORT, |text| text.replace("pinned: false", "pinned: [false"));
    user.ok(&["add", "--id", "db.port", "--fact", "Postgres listens on 6000"]);
    edit(&user, PORT, |_| original.clone());
    assert!(read(&user, PORT).contains("6000"));
    assert_eq!(user.search("Postgres"), ["Postgres listens on 6000"]);
}

#[test]
fn moves_and_deletions_are_committed_and_a_file_from_the_trash_brings_its_memory_back() {
    let user = mirrored();
    let original = read(&user, PORT);
    fs::rename(user.path("vault/facts/nas.md"), user.path("vault/NAS.md")).unwrap();
    user.ok(&["mirror"]);
    assert_eq!(git(&user, "status --porcelain"), "");
    fs::remove_file(user.path(PORT)).unwrap();
    user.ok(&["mirror"]);
    assert_eq!(git(&user, "status --porcelain"), "");
    assert!(git(&user, "log -1 --format=%s").starts_with("Archive facts/db.port.md"));
    edit(&user, PORT, |_| original.clone());
    assert_eq!(user.count("memories"), 2);
}

#[test]
fn one_of_its_folders_that_vanishes_is_filled_again() {
    let user = mirrored();
    user.ok(&["add", "-c", "shop", "The lathe is new"]);
    user.ok(&["mirror"]);
    fs::remove_dir_all(user.path("vault/facts")).unwrap();
    user.ok(&["mirror"]);
    assert!(user.count("memories") == 3 && user.path(PORT).exists());
}

#[test]
fn importing_a_mirror_takes_its_memories_alone() {
    let (user, other) = (mirrored(), User::new());
    user.ok(&["pin", "nas"]);
    user.ok(&["mirror"]);
    other.ok(&["import", user.path("vault").to_str().unwrap()]);
    assert_eq!(other.count("memories"), 2);
}

#[test]
fn a_change_that_is_still_to_be_written_does_not_set_an_edited_file_back() {
    let user = mirrored();
    let (vault, away) = (user.path("vault"), user.path("away"));
    fs::rename(&vault, &away).unwrap();
    user.ok(&["pin", "db.port"]);
    let file = "away/facts/db.port.md";
    user.write(file, read(&user, file).replace("5433", "6543"));
    fs::rename(&away, &vault).unwrap();
    user.ok(&["mirror"]);
    assert!(["6543", "pinned: true"].iter().all(|part| read(&user, PORT).contains(part)));
}
