//! The command line's door to the engine.

use anyhow::{Context, Result, ensure};
use memd_proto::command::{Ageing, Command, Token};
use memd_proto::message::{Caller, Reply};
use serde::Serialize;
use serde_json::json;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::http::Ports;
use super::render;
use crate::distil::Outcome;
use crate::engine::Engine;
use crate::upkeep::Plan;

const CLOSED: &str = "The port is closed\n";

/// Returns what goes to stdout and to stderr. A long command sends replies through `early` as it goes.
pub async fn run(
    engine: &Engine,
    ports: &Ports,
    caller: &Caller,
    command: Command,
    json: bool,
    early: mpsc::Sender<Reply>,
    shutdown: &CancellationToken,
) -> Result<(String, String)> {
    // Fails when the client has gone or the daemon is stopping, which ends the work.
    let sender = |wrap: fn(String) -> Reply| {
        let shutdown = shutdown.clone();
        move |text| {
            ensure!(!shutdown.is_cancelled(), "memd is stopping");
            early.blocking_send(wrap(text)).ok().context("the client has gone")
        }
    };
    if matches!(
        command,
        Command::Search(_) | Command::Prefetch(_) | Command::Brief(_) | Command::List(_)
    ) {
        engine.arrive(caller).await;
    }
    let mut notice = String::new();
    let mut added = |added: Vec<_>| {
        notice = render::unknown_categories(&added);
        show(json, &added, |added| render::added(added))
    };
    let steps = |steps: Vec<_>| show(json, &steps, |steps| render::steps(steps));
    let upkeep = async |plan| {
        let report = shutdown
            .run_until_cancelled(engine.optimize(plan))
            .await
            .context("memd is stopping")??;
        show(json, &report, render::report)
    };
    let flushed = |outcome: Option<Result<Option<Outcome>>>| {
        let outcome = outcome.context("memd is stopping; the turns stay pending")??;
        show(json, &outcome.unwrap_or_default(), |_| render::flushed(outcome))
    };
    let output = match command {
        Command::Add(add) => {
            let (is_quiet, unused) = (add.quiet, render::unused_store_flags(&add.unused));
            let is_unquoted = add.texts.len() > 2
                && add.texts.iter().all(|it| it.is_ascii() && !it.contains(' '));
            let output = added(engine.add(caller, add).await?);
            notice.extend(is_unquoted.then_some(
                "Each word became a fact. `memctl undo` takes them back; put a sentence in quotes.",
            ));
            notice.insert_str(0, &unused);
            output.map(|text| if is_quiet && !json { String::new() } else { text })
        }
        Command::AddEpisode(add) => added(engine.add_episode(caller, add).await?),
        Command::AddLearning(add) => added(engine.add_learning(caller, add).await?),
        Command::Link(link) => {
            show(json, &engine.link(caller, link.ends, link.relation).await?, |link| {
                format!("Linked: {link}\n")
            })
        }
        Command::Unlink(link) => {
            show(json, &engine.unlink(caller, link.ends, link.relation).await?, |links| {
                render::unlinked(links)
            })
        }
        Command::Search(mut search) => {
            let found = match search.as_of.take() {
                Some(date) => engine.search_as_of(caller, search, &date).await?,
                None => engine.search(caller, &search)?,
            };
            show(json, &found, |found| render::hits(found))
        }
        Command::Prefetch(prefetch) => {
            show(json, &engine.prefetch(caller, &prefetch)?, |found| render::injection(found))
        }
        Command::Brief(brief) => {
            show(json, &engine.brief(caller, brief)?, |found| render::injection(found))
        }
        Command::Migrate(migrate) => {
            let is_dry_run = migrate.dry_run;
            show(json, &engine.migrate(caller, migrate).await?, |migrated| {
                render::migrated(migrated, is_dry_run)
            })
        }
        Command::SyncTurn(exchange) if exchange.dry_run => {
            show(json, &json!({"dry_run": true}), |_| {
                "The exchange would be stored, and distilled if an LLM is set.\n".into()
            })
        }
        Command::SyncTurn(exchange) => {
            flushed(shutdown.run_until_cancelled(engine.sync_turn(caller, exchange)).await)
        }
        // The client adds its own checks, and prints them all.
        Command::Doctor => Ok(serde_json::to_string(&engine.checks(caller).await?)?),
        Command::List(list) => {
            show(json, &engine.list(caller, &list).await?, |found| render::hits(found))
        }
        Command::Show(record) => show(json, &engine.show(caller, &record.id)?, render::shown),
        Command::Pin(record) => {
            show(json, &engine.set_pinned(caller, record.id, true).await?, render::pinned)
        }
        Command::Unpin(record) => {
            show(json, &engine.set_pinned(caller, record.id, false).await?, render::pinned)
        }
        Command::Forget(forget) => {
            show(json, &engine.forget(caller, forget).await?, render::forgotten)
        }
        Command::Log(log) => steps(engine.log(caller, &log).await?),
        Command::Why(record) => show(json, &engine.why(caller, &record.id)?, render::why),
        Command::Undo(undo) => steps(engine.undo(caller, undo.id).await?),
        Command::Wrong(record) => steps(engine.wrong(caller, record.id).await?),
        Command::Review(review) => match review.id.zip(review.decision) {
            Some((id, decision)) => steps(engine.decide(caller, id, decision).await?),
            None => show(json, &engine.review(caller)?, |questions| render::review(questions)),
        },
        Command::Optimize(optimize) => {
            let (is_rehearsal, ageing) =
                (!optimize.applying.apply, (!optimize.no_age).then_some(Ageing::USUAL));
            upkeep(Plan {
                is_rehearsal,
                ageing,
                consolidates: !optimize.no_consolidate,
                tidies: true,
            })
            .await
        }
        Command::Consolidate(applying) => {
            upkeep(Plan {
                is_rehearsal: !applying.apply,
                ageing: None,
                consolidates: true,
                tidies: false,
            })
            .await
        }
        Command::AgeEpisodes(ageing) => {
            upkeep(Plan {
                is_rehearsal: false,
                ageing: Some(ageing),
                consolidates: false,
                tidies: false,
            })
            .await
        }
        Command::Snapshots(snapshots) => {
            let snapshots = if snapshots.create {
                vec![engine.take_snapshot().await?]
            } else {
                engine.snapshots()
            };
            show(json, &snapshots, |snapshots| render::snapshots(snapshots))
        }
        Command::Restore(snapshot) => {
            show(json, &engine.restore(&snapshot.name).await?, render::restored)
        }
        Command::Usage(usage) => {
            show(json, &engine.usage(caller, usage.days).await?, render::usage)
        }
        Command::Pause => {
            show(json, &engine.set_paused(true).await.map(|()| json!({"paused": true}))?, |_| {
                "Paused: nothing that is said is kept until `memctl resume`. Recall goes on.\n"
                    .into()
            })
        }
        Command::Resume => {
            show(json, &engine.set_paused(false).await.map(|()| json!({"paused": false}))?, |_| {
                "Capturing again\n".into()
            })
        }
        Command::Import(import) => {
            let imported = engine.import(caller, import, sender(Reply::Progress)).await?;
            notice = render::dangling_links(&imported);
            show(json, &imported, render::imported)
        }
        Command::Export => {
            engine.export(caller, sender(Reply::Output)).await.map(|()| String::new())
        }
        Command::Flush => flushed(shutdown.run_until_cancelled(engine.flush()).await),
        Command::Status => show(json, &engine.status(caller).await?, render::status),
        Command::Reload => {
            engine.reload().await?;
            ports.follow_config().await;
            show(json, &json!({"reloaded": true}), |_| "Reloaded\n".into())
        }
        Command::Mirror(mirror) => {
            show(json, &engine.mirror(caller, mirror).await?, |it| render::mirror(it.as_ref()))
        }
        Command::Sync(sync) if sync.off => {
            engine.stop_syncing(caller).await?;
            show(json, &json!({"off": true}), |_| {
                "Not syncing. What has travelled stays on the remote.\n".into()
            })
        }
        Command::Sync(sync) => {
            let terms = render::what_travels(&engine.sync_settings(caller, &sync)?);
            if sync.dry_run {
                show(json, &json!({"dry_run": true, "terms": terms}), |_| terms.clone())
            } else {
                let purges = sync.purge;
                if (sync.remote.is_some() || sync.turns.is_some()) && !sync.yes {
                    notice = terms;
                }
                let synced = shutdown
                    .run_until_cancelled(engine.sync(caller, sync))
                    .await
                    .context("memd is stopping")??;
                show(json, &synced, |synced| render::synced(synced, purges))
            }
        }
        Command::Note(note) => {
            show(json, &engine.note(caller, note).await?, |files| render::written(files))
        }
        Command::Token(Token { list: true, .. }) => {
            show(json, &ports.tokens().grants()?, |grants| render::grants(grants))
        }
        Command::Token(Token { revoke: Some(name), .. }) => {
            ports.tokens().revoke(&name)?;
            show(json, &json!({"revoked": name}), |_| format!("Revoked {name}\n"))
        }
        Command::Token(asked) => {
            let token = ports.tokens().issue(asked)?;
            show(json, &json!({"token": token}), |_| format!("{token}\n"))
        }
        Command::Ui(ui) => {
            let link = ports.open_dashboard(caller, &ui).await?;
            notice.extend(link.as_ref().map(|_| "The link signs one browser in, within ten minutes. `memctl ui --stop` closes the port."));
            show(json, &json!({"url": link}), |_| {
                link.as_ref().map_or(CLOSED.into(), |link| format!("{link}\n"))
            })
        }
        Command::Proxy(proxy) => {
            let prints_settings = proxy.print_args;
            notice = render::unused_flags(&proxy.unused);
            match ports.open_proxy(caller, *proxy).await? {
                Some((url, settings)) => {
                    show(json, &json!({"url": url, "settings": settings}), |_| {
                        render::proxy(&url, &settings, prints_settings)
                    })
                }
                None => show(json, &json!({"url": null}), |_| CLOSED.into()),
            }
        }
        Command::Stop => unreachable!("the connection handles it"),
    }?;
    Ok((output, notice))
}

fn show<T: Serialize>(json: bool, value: &T, text: impl FnOnce(&T) -> String) -> Result<String> {
    Ok(if json { serde_json::to_string(value)? + "\n" } else { text(value) })
}
