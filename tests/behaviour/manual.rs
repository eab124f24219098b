//! The manual: its generated page, its examples and its links.

use std::path::{Path, PathBuf};
use std::{env, fs};

use crate::support::{MEMCTL, User, files_under, fixture, run, succeeded};

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let mut files = files_under(&Path::new(ROOT).join("docs"));
    files.retain(|file| file.extension().is_some_and(|ending| ending == "md"));
    files.push(Path::new(ROOT).join("README.md"));
    files.into_iter().map(|file| (file.clone(), fs::read_to_string(file).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &str) -> Vec<&'a str> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.filter_map(|block| block.strip_prefix(language)?.strip_prefix('\n')).collect()
}

fn add_help(user: &User, command: &[&str], page: &mut String) {
    let help = user.ok(&[command, &["-h"]].concat());
    let is_everywhere = |line: &str| line.contains("Print help") || line.contains("Print JSON");
    let lines: Vec<_> =
        help.lines().filter(|line| !is_everywhere(line)).map(str::trim_end).collect();
    let text = lines.join("\n").replace("Options:\n\n", "");
    let text = text.trim_end_matches("Options:").trim_end();
    *page +=
        &format!("\n## {}\n\n```text\n{text}\n```\n", [&["memctl"], command].concat().join(" "));
    let listed = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    for name in listed.map_while(|line| line.split_whitespace().next()).filter(|it| *it != "help") {
        add_help(user, &[command, &[name]].concat(), page);
    }
}

#[test]
fn the_command_reference_is_up_to_date() {
    let mut page = String::from(
        "# Commands\n\n<!-- Generated from the help by `MEMD_WRITE_DOCS=1 cargo test --workspace reference`. -->\n\n\
         All take `--json`. Exit codes are 0 (also when nothing matches), 1 for a failure and 2 for wrong usage; \
         `hook` always exits 0.\n",
    );
    add_help(&User::new(), &[], &mut page);
    let file = Path::new(ROOT).join("docs/commands.md");
    if env::var_os("MEMD_WRITE_DOCS").is_some() {
        fs::write(&file, &page).unwrap();
    }
    assert!(fs::read_to_string(file).unwrap() == page, "its first lines say how to renew it");
}

/// A home with all that the examples speak of. Returns it with a repository to be in.
fn reader() -> (User, PathBuf) {
    let user = User::new();
    std::os::unix::fs::symlink(MEMCTL, user.tools().join("memctl")).unwrap();
    for (file, source) in [
        (".claude/projects/p/a.jsonl", "claude-code.jsonl"),
        (".codex/sessions/a.jsonl", "codex.jsonl"),
        (".gemini/tmp/a.jsonl", "gemini.jsonl"),
        (".gemini/antigravity-cli/brain/a.jsonl", "gemini.jsonl"),
        (".pi/agent/sessions/a.jsonl", "pi.jsonl"),
        (".gemini/memory.db", "agy/memory-v2.0.db"),
        ("session.json", "opencode.json"),
    ] {
        user.write(&format!("home/{file}"), fixture(source));
    }
    user.write("home/agy-memory-engine/.env", "");
    user.script("opencode", "cat \"$HOME/session.json\"");
    user.script("claude", "exit 1");
    user.git(&user.home(), &["init", "--bare", "memory.git"]);
    let local = format!("url.{}/.insteadOf", user.home().display());
    user.git(&user.home(), &["config", "--global", &local, "git@example.com:me/"]);

    let project = user.repository("acme-api");
    user.at(&project).ok(&["add", "--id", "db.port", "--fact", "Postgres listens on 5433"]);
    user.at(&project).import(&[("ID", "user", "2026-01-01", "Project Heron starts in May")]);
    (user, project)
}

#[test]
fn every_example_of_memctl_works() {
    let mut count = 0;
    for (file, page) in pages() {
        let (user, project) = reader();
        for line in blocks(&page, "sh").into_iter().flat_map(str::lines) {
            let line = line.split(" # ").next().unwrap().trim();
            let line = line.strip_prefix("cargo install --locked --path . && ").unwrap_or(line);
            // Installing a model needs the network; the daemon's own tests give it a mock.
            if !line.starts_with("memctl") && !line.starts_with("opencode")
                || line.contains("model install")
            {
                continue;
            }
            // As on a terminal where the reader says yes, and on ports that are free.
            let added = match line.split(' ').nth(1) {
                Some("forget") if !line.contains("--dry-run") => " --yes",
                Some("ui" | "proxy") => " --port 0",
                _ => "",
            };
            let mut shell = user.command("sh");
            let output =
                run(shell.current_dir(&project).args(["-c", &format!("{line}{added}")]), b"");
            assert!(output.status.success(), "{}: {line}: {output:?}", file.display());
            count += 1;
        }
    }
    assert!(count >= 25, "{count}");
}

#[test]
fn the_readme_shows_what_its_first_example_prints() {
    let (user, readme) =
        (reader().0, fs::read_to_string(Path::new(ROOT).join("README.md")).unwrap());
    let (_, example) = blocks(&readme, "sh")[0].split_once(" && ").unwrap();
    let printed = succeeded(run(user.command("sh").args(["-c", example]), b""));
    let without_labels = |line: &str| line.rsplit("] ").next().unwrap().to_owned();
    let shown: Vec<_> = blocks(&readme, "text")[0].lines().map(without_labels).collect();
    assert_eq!(printed.lines().skip(1).map(without_labels).collect::<Vec<_>>(), shown);
}

#[test]
fn every_example_of_a_config_or_an_import_is_taken() {
    let (user, pages) = (User::new(), pages());
    let configs: Vec<_> = pages.iter().flat_map(|(_, page)| blocks(page, "toml")).collect();
    for config in &configs {
        user.configure(&config.replace("[http]", "[http]\nport = 0"));
        user.ok(&["reload"]);
    }
    user.configure("");
    let formats = fs::read_to_string(Path::new(ROOT).join("docs/formats.md")).unwrap();
    succeeded(user.shell().run(&["import", "-"], blocks(&formats, "json")[0].as_bytes()));
    assert!(configs.len() >= 5 && user.count("turns") == 1);
}

#[test]
fn every_link_leads_to_a_page_and_a_heading() {
    let anchor = |heading: &str| {
        let kept = heading.trim_start_matches(['#', ' ']).to_lowercase().replace(' ', "-");
        kept.replace(|c: char| !c.is_alphanumeric() && c != '-', "")
    };
    for (file, page) in pages() {
        for link in page.split("](").skip(1).map(|rest| rest.split(')').next().unwrap()) {
            let (path, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if path.is_empty() { file.clone() } else { file.with_file_name(path) };
            let has_heading = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == heading)
            };
            let leads =
                link.contains("://") || target.exists() && (heading.is_empty() || has_heading());
            assert!(leads, "{}: {link}", file.display());
        }
    }
}

#[test]
fn every_test_that_the_threat_model_names_exists() {
    let page = fs::read_to_string(Path::new(ROOT).join("docs/threat-model.md")).unwrap();
    let named: Vec<_> =
        page.lines().filter_map(|line| line.rsplit('`').nth(1)?.split_once("::")).collect();
    for (file, test) in &named {
        let source = fs::read_to_string(format!("{ROOT}/tests/{file}.rs")).unwrap();
        assert!(source.contains(&format!("#[test]\nfn {test}")), "{file}::{test}");
    }
    assert!(named.len() >= 15);
}
