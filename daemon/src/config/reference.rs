//! Generates `docs/settings.md` from the settings' own definitions.

use std::{env, fs};

use schemars::generate::SchemaSettings;
use serde_json::Value;

const PAGE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/../../docs/settings.md");
const OPENING: &str = "# Settings

<!-- Generated from daemon/src/config by `MEMD_WRITE_DOCS=1 cargo test --workspace reference`. -->

They go in [`config.toml`](running.md#files), and hold from when it is saved; ports open or close at `memctl reload`. \
A wrong file is refused, naming its line and key, and a running daemon keeps the settings that it had.
";

fn fields(schema: &Value) -> impl Iterator<Item = (&String, &Value)> {
    schema["properties"].as_object().into_iter().flatten()
}

fn meaning(schema: &Value) -> &str {
    schema["description"].as_str().expect("each setting has a doc comment")
}

#[test]
fn the_reference_is_up_to_date() {
    let settings = SchemaSettings::default().with(|it| it.inline_subschemas = true);
    let schema = settings.into_generator().into_root_schema_for::<super::Config>();
    let mut page = String::from(OPENING);
    for (name, section) in fields(schema.as_value()) {
        let each = Some(&section["additionalProperties"]).filter(|it| it.is_object());
        page +=
            &format!("\n## `[{name}{}]`\n\n{}\n", each.map_or("", |_| ".NAME"), meaning(section));
        for (at, (key, field)) in fields(each.unwrap_or(section)).enumerate() {
            let default = match &field["default"] {
                Value::Number(number) => number.as_f64().map(|it| (it as f32).to_string()),
                value => value.as_str().map(|text| format!("`{text}`")),
            };
            page += if at == 0 { "\n| Key | Default | Meaning |\n|---|---|---|\n" } else { "" };
            page +=
                &format!("| `{key}` | {} | {} |\n", default.unwrap_or_default(), meaning(field));
        }
    }
    if env::var_os("MEMD_WRITE_DOCS").is_some() {
        fs::write(PAGE, &page).unwrap();
    }
    assert_eq!(fs::read_to_string(PAGE).unwrap(), page, "its first lines say how to renew it");
}
