//! A neighbourhood of the graph, drawn as links: each node leads to its own.

use maud::{Markup, html};
use memd_proto::command::{Filters, Search};

use super::browse::STATUSES;
use super::frame::frame;
use super::layout::positions;
use super::parts::{card, choice, empty, kind_choice};
use crate::engine::{Graph, GraphFilter};
use crate::model::{Kind, Uid};
use crate::serve::http::client::Client;
use crate::serve::http::refusal::Answer;
use crate::text::{clipped, one_line};

const LABEL_BYTES: usize = 26;
/// Half the width and height of the smallest picture, so that three nodes are not blown up to fill it.
const LEAST_REACH: [f32; 2] = [380.0, 200.0];

pub async fn view(client: Client) -> Answer<Markup> {
    let focus = match client.text("q") {
        Some(query) => best_memory(&client, query)?,
        None => Uid::try_from(client.given("focus").to_owned()).ok(),
    };
    let filter = GraphFilter {
        focus,
        kind: Kind::parse(client.given("kind")),
        status: client.text("status").map(String::from),
    };
    let graph = match client.text("q").is_some() && focus.is_none() {
        true => Graph::default(),
        false => client.engine.graph(&client.caller, filter).await?,
    };
    let is_narrowed = ["q", "kind", "status"].iter().any(|name| client.text(name).is_some());
    let content = html! {
        form.filters data-live=(client.link("graph", &[])) {
            input #query name="q" type="search" value=(client.given("q")) placeholder="Go to a memory" aria-label="Go to a memory" autocomplete="off";
            input type="hidden" name="focus" value=(client.given("focus"));
            (kind_choice(&client, "Any kind", Kind::MEMORIES))
            (choice(&client, "status", "Any status", STATUSES.map(|it| (it, it))))
        }
        div #results {
            @match graph.nodes.first() {
                None if is_narrowed => (empty("No such memory", html! { "Try other words, or take a filter off." })),
                None => (empty("Nothing to draw yet", html! { "Links come from distilling, or from " code { "memctl link" } "." })),
                Some(first) => {
                    @if let (Some(_), Ok(found)) = (focus, first) { (card(&client, found)) }
                    (drawing(&client, &graph, focus))
                    p.meta {
                        @for kind in Kind::MEMORIES { span class={ "badge kind-" (kind.name()) } { (kind.name()) } }
                        span { @if graph.is_cut { "The nearest " (graph.nodes.len()) ". " } "Click a node to go on from there; drag to move, scroll to zoom." }
                    }
                }
            }
        }
    };
    frame(&client, "graph", "Graph", "", content)
}

fn best_memory(client: &Client, query: &str) -> Answer<Option<Uid>> {
    let filters = Filters {
        kind: Kind::MEMORIES.iter().map(|kind| kind.name().into()).collect(),
        all_projects: true,
        ..Filters::default()
    };
    let search = Search { query: vec![query.into()], limit: 1, filters, ..Search::default() };
    Ok(client.engine.search(&client.caller, &search)?.first().map(|found| found.id))
}

fn drawing(client: &Client, graph: &Graph, focus: Option<Uid>) -> Markup {
    let points = positions(
        graph.nodes.len(),
        &graph.edges.iter().map(|(from, _, to)| (*from, *to)).collect::<Vec<_>>(),
    );
    let [(left, width), (top, height)] = [(0, 100.0), (1, 40.0)].map(|(axis, margin)| {
        let (low, high) = points
            .iter()
            .fold((f32::MAX, f32::MIN), |(low, high), it| (low.min(it[axis]), high.max(it[axis])));
        let reach = ((high - low) / 2.0 + margin).max(LEAST_REACH[axis]);
        ((low + high) / 2.0 - reach, 2.0 * reach)
    });
    let names_edge = |from: usize, to: usize| {
        graph.edges.len() <= 12 || focus.is_some() && from * to == 0 && graph.edges.len() <= 40
    };
    html! {
        svg #graph .card viewBox=(format!("{left} {top} {width} {height}")) tabindex="0" role="group" aria-label="Graph; arrow keys move it, and + and - zoom" {
            marker #arrow viewBox="0 0 10 10" refX="26" refY="5" markerWidth="6" markerHeight="6" orient="auto" { path d="M0 0L10 5L0 10z" {} }
            @for (from, relation, to) in &graph.edges {
                @let ([x1, y1], [x2, y2]) = (points[*from], points[*to]);
                line .contradicts[relation == "contradicts"] x1=(x1) y1=(y1) x2=(x2) y2=(y2) marker-end="url(#arrow)" { title { (relation) } }
                @if names_edge(*from, *to) { text.relation x=((x1 + x2) / 2.0) y=((y1 + y2) / 2.0) { (relation) } }
            }
            @for (node, [x, y]) in graph.nodes.iter().zip(&points) {
                @match node {
                    Ok(found) => a.node.{ "kind-" (found.kind.name()) }.{ "mark-" (found.status()) }.here[Some(found.id) == focus]
                        href=(client.link("graph", &[("focus", &found.id.to_string()), ("kind", client.given("kind")), ("status", client.given("status"))])) {
                        title { (clipped(&found.text, 300)) }
                        circle cx=(x) cy=(y) r="9" {}
                        text x=(x) y=(y + 24.0) { (one_line(&clipped(found.name.as_ref().filter(|_| found.kind != Kind::Summary).unwrap_or(&found.text), LABEL_BYTES))) }
                    },
                    Err(name) => g.node.bare { circle cx=(x) cy=(y) r="6" {} text x=(x) y=(y + 21.0) { (clipped(name, LABEL_BYTES)) } },
                }
            }
        }
    }
}
