//! The proxy's settings that are off by default.

use serde_json::{Value, json};

use crate::support::chats::{Proxied, messages};
use crate::support::turns::turn_texts;

#[test]
fn max_entries_bounds_one_memory_ids_turns_and_evicts_no_fact() {
    let it = Proxied::new(&["--max-entries", "3"]);
    it.user.ok(&["add", "The kiln is fired at cone 6"]);
    it.send(json!({"memory_id": "ada", "messages": messages(&["Elsewhere"])}));
    let chat = ["Apple", "Reply 2.", "Birch", "Reply 3.", "Cedar"];
    for count in [1, 3, 5] {
        it.say(&chat[..count]);
    }
    assert_eq!(turn_texts(&it.user), ["Elsewhere", "Reply 1.", "Reply 3.", "Cedar", "Reply 4."]);
    assert_eq!((it.user.count("memories"), it.user.search("Apple").len()), (1, 0));
}

/// A system prompt, then exchanges of which every third calls a tool, and then the prompt.
fn long_chat(random: &mut fastrand::Rng, prompt: &str) -> Vec<Value> {
    let mut chat = vec![json!({"role": "system", "content": "Be brief."})];
    for number in 0..60 {
        let mut filler = || "word ".repeat(random.usize(20..300));
        chat.push(json!({"role": "user", "content": format!("Topic {number}. {}", filler())}));
        if number % 3 == 0 {
            chat.push(json!({"role": "assistant", "tool_calls": [{"id": format!("a{number}")}, {"id": format!("b{number}")}]}));
            chat.extend(["a", "b"].map(|it| json!({"role": "tool", "tool_call_id": format!("{it}{number}"), "content": filler()})));
        }
        chat.push(json!({"role": "assistant", "content": filler()}));
    }
    [chat, messages(&[prompt])].concat()
}

#[test]
fn fitting_keeps_the_system_prompt_and_the_newest_and_never_parts_a_call_from_its_result() {
    let (it, mut random) =
        (Proxied::new(&["--fit-context", "--no-summarization"]), fastrand::Rng::with_seed(6));
    let hard =
        format!("Why does this fail? Can you fix it?\n```\n{}```", "let x = 1;\n".repeat(30));
    for (prompt, level) in [("Go on", 4000), ("Why? And how?", 8000), (&hard, 16_000)].repeat(4) {
        let chat = long_chat(&mut random, prompt);
        it.send(json!({"messages": chat, "memory_top_k": 0}));
        let sent = it.last_request()["messages"].as_array().unwrap().clone();
        let tokens = json!(sent).to_string().len() / 4;
        assert!((level / 3..=level).contains(&tokens), "{tokens} of {level}");
        assert_eq!((&sent[0], &sent[1]["role"]), (&chat[0], &json!("user")));
        assert!(chat.ends_with(&sent[2..]));
        let first_kept = &chat[chat.len() - sent.len() + 1]["content"];
        let (summary, rest) =
            sent[1]["content"].as_str().unwrap().split_once("</memd-context>\n\n").unwrap();
        assert!(summary.contains("- user: Topic ") && rest == first_kept, "{summary}");
    }
    let follow_up = ["Write code", &"let x = 1; ".repeat(600), "Fix line 3"];
    it.send(json!({"messages": messages(&follow_up), "memory_top_k": 0}));
    assert_eq!(it.last_request()["messages"], json!(messages(&follow_up)));
}

#[test]
fn a_long_run_of_tool_calls_loses_its_oldest_but_not_the_prompt() {
    let it = Proxied::new(&["--fit-context"]);
    let step = |id: u32| {
        [
            json!({"role": "assistant", "tool_calls": [{"id": id}]}),
            json!({"role": "tool", "tool_call_id": id, "content": "x".repeat(2000)}),
        ]
    };
    let chat: Vec<_> =
        messages(&["Fix the parser"]).into_iter().chain((0..40).flat_map(step)).collect();
    it.send(json!({"messages": chat}));
    let sent = it.last_request()["messages"].as_array().unwrap().clone();
    assert!(
        sent.len() < 20
            && sent[0] == chat[0]
            && sent[1]["role"] == "assistant"
            && chat.ends_with(&sent[1..])
    );
}

#[test]
fn by_default_nothing_is_cut_or_cached() {
    let it = Proxied::new(&[]);
    let request = json!({"messages": long_chat(&mut fastrand::Rng::with_seed(1), "ok")});
    assert_ne!(it.send(request.clone())["choices"], it.send(request.clone())["choices"]);
    assert_eq!(it.last_request(), request);
}

#[test]
fn the_cache_answers_the_same_or_much_the_same_but_not_other_numbers_names_or_negations() {
    let it = Proxied::new(&["--cache-seconds", "100", "--default-top-k", "0"]);
    let asked =
        "Should I convert 250 dollars to euros with getRate before the long trip in spring?";
    assert_eq!(
        [it.say(&[asked]), it.say(&[asked]), it.say(&[&asked.replace("Should", "so should")])],
        ["Reply 1."; 3]
    );
    for other in [
        asked.replace("250", "350"),
        asked.replace("the long", "the two"),
        asked.replace("with", "without"),
        asked.replace("spring", "Spain"),
        asked.replace("getRate", "getRates"),
        asked.replace("I convert", "I not convert"),
        asked.replace("dollars to euros", "euros to dollars"),
    ] {
        assert_ne!(it.say(&[&other]), "Reply 1.", "{other}");
    }
    for keys in [json!({"model": "other"}), json!({"memory_id": "ada"})] {
        let mut request = keys;
        request["messages"] = messages(&[asked]).into();
        assert_ne!(it.send(request)["choices"][0]["message"]["content"], "Reply 1.");
    }
}

#[test]
fn a_cached_reply_ends_with_its_time_a_quarter_of_it_with_tools_or_a_change_in_memory() {
    let mut it = Proxied::new(&["--cache-seconds", "100"]);
    let with_tools =
        json!({"tools": [{"type": "function"}], "messages": messages(&["Name a colour"])});
    let calls = |it: &Proxied| {
        it.send(with_tools.clone());
        it.say(&["When do we deploy?"]);
        it.model.asked().len()
    };
    assert_eq!([calls(&it), calls(&it)], [2, 2]);
    it.user.advance(26);
    assert_eq!(calls(&it), 3);
    it.user.ok(&["add", "--id", "day", "--fact", "We deploy on Tuesdays"]);
    assert_eq!([calls(&it), calls(&it)], [4, 4]);
    it.user.ok(&["forget", "day"]);
    assert_eq!(calls(&it), 6);
    it.user.advance(101);
    assert_eq!(calls(&it), 8);
}
