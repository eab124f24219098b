/* The kernel maps a program 64 KiB at a time, so code that a waiting daemon never runs
   would be resident merely for lying beside code that it does. This gathers it in one place. */
SECTIONS {
  .text.rare : {
    *(.text.unlikely.* .text.*fmt..Debug* .text.*error..Error*)
    *(.text.*backtrace* .text.*gimli* .text.*addr2line* .text.*miniz* .text.*demangle*)
    *(.text.*rustls* .text.*webpki* .text.*aws_lc* .text.*hyper* .text.*reqwest* .text.*http* .text.*tower*)
    *(.text.*3url* .text.*url..* .text.*idna* .text.*icu_* .text.*3net3tcp* .text.*tokio*process*)
    *(.text.*rten* .text.*rayon* .text.*crossbeam* .text.*safetensors* .text.*indicatif* .text.*console*)
    *(.text.*clap* .text.*toml* .text.*winnow* .text.*serde_path_to_error* .text.*encoding_rs*)
    *(.text.*flate2* .text.*chrono* .text.*regex* .text.*tempfile*)
    *(.text.*daemon3llm* .text.*daemon..llm* .text.*daemon6distil* .text.*daemon..distil*)
    *(.text.*daemon8exchange* .text.*daemon..exchange* .text.*memd_core6config* .text.*memd_core..config*)
    *(.text._ZN6notify* .text.*inotify* .text.*tracing* .text.*signal_hook* .text.*file_rotate* .text.*3std7process*)
    *(.text.*jiff2tz2db* .text.*jiff..tz..db* .text.*jiff3fmt8friendly* .text.*aho_corasick6packed* .text.*aho_corasick..packed*)
    *(.text.*5store7migrate* .text.*5index4file* .text.*5write6forget* .text.*6engine4edit* .text.*6engine3add*)
    *(.text.*daemon6upkeep* .text.*daemon..upkeep* .text.*6engine7history* .text.*6engine6forget* .text.*6engine4past*)
    *(.text.*5write4undo* .text.*7project6survey* .text.*5store9snapshots* .text.*6render7history* .text.*6render7tending*)
    *(.text.*rmcp* .text.*schemars* .text.*5serve3mcp* .text.*serve..mcp* .text.*6engine6doctor*)
    *(.text.*axum* .text.*utoipa* .text.*maud* .text.*matchit* .text.*urlencoded* .text.*6engine8overview* .text.*6engine5graph*)
    *(.text.*saphyr* .text.*granit* .text.*pulldown* .text.*annotate* .text.*walkdir* .text.*6engine5files*)
    *(.text.*fts3* .text.*Fts3* .text.*fts5* .text.*Fts5* .text.*rtree* .text.*Rtree*)
  }
} INSERT AFTER .text;
