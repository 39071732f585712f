//! The reference manual's tables and the JSON Schema, made from the code that they describe.

use crate::fields::{FactKind, Field};
use crate::ops::{Form, OPS};
use crate::rules::file::RuleFile;
use crate::template::{FILTERS, TESTS};
use crate::{PACKS, Rules, Setting};
use serde_json::{Value, json};
use std::fmt::Write;

pub fn schema() -> String {
    format!("{:#}\n", schemars::schema_for!(RuleFile).as_value())
}

pub(crate) fn edits_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
    let ops = OPS.iter().map(|op| {
        let mut keys = json!({
            "op": { "const": op.name, "description": op.about },
            "where": { "type": "string", "description": "Make this edit only where this is true." },
            "each": { "type": "string", "description": "A list of facts. The edit is made to each of them in place of the match." },
        });
        for key in op.keys {
            keys[key.name] = match key.form {
                Form::Index => json!({ "type": "integer" }),
                Form::Flag => json!({ "type": "boolean" }),
                Form::Names => json!({ "type": "array", "items": { "type": "string" }, "minItems": 1, "uniqueItems": true }),
                _ => json!({ "type": ["string", "integer"] }),
            };
            keys[key.name]["description"] = key.about.into();
        }
        let required: Vec<_> = ["op"].into_iter().chain(op.keys.iter().filter(|key| key.required).map(|key| key.name)).collect();
        json!({ "type": "object", "properties": keys, "required": required, "additionalProperties": false })
    });
    schemars::json_schema!({ "type": "array", "items": { "oneOf": ops.collect::<Value>() } })
}

fn code_list<'a>(words: impl Iterator<Item = &'a str>) -> String {
    words.map(|word| format!("`{word}`")).collect::<Vec<_>>().join(", ")
}

fn field_table(title: &str, fields: &[Field]) -> String {
    let rows = fields
        .iter()
        .map(|field| format!("| `{}` | {} | {} |\n", field.name, field.ty, field.about));
    format!(
        "### {title}\n\n| field | type | meaning |\n| --- | --- | --- |\n{}",
        rows.collect::<String>()
    )
}

/// Markdown: the fields of every fact.
pub fn facts() -> String {
    let tables = FactKind::ALL.iter().map(|&sort| {
        field_table(
            &if sort == FactKind::Function {
                "kernel, function".to_owned()
            } else {
                sort.to_string()
            },
            sort.own_fields(),
        )
    });
    let common = field_table("every fact but extent and place", FactKind::COMMON_FIELDS);
    std::iter::once(common).chain(tables).collect::<Vec<_>>().join("\n")
}

/// Markdown: every op with its keys.
pub fn ops() -> String {
    let sections = OPS.iter().map(|op| {
        let mut text = format!(
            "### {}\n\n{}\n\nOn: {}.\n",
            op.name,
            op.about,
            code_list(op.on.iter().map(|on| on.word()))
        );
        text += if op.keys.is_empty() { "" } else { "\n" };
        for key in op.keys {
            let _ = writeln!(
                text,
                "- `{}`{}: {}",
                key.name,
                if key.required { "" } else { " (optional)" },
                key.about
            );
        }
        text
    });
    sections.collect::<Vec<_>>().join("\n")
}

/// Markdown: the syntax of patterns.
pub fn patterns() -> String {
    include_str!("pattern/syntax.md").to_owned()
}

/// Markdown: what templates may call.
pub fn filters() -> String {
    format!(
        "Filters: {}.\n\nTests: {}.\n",
        code_list(FILTERS.iter().map(|(name, _)| *name)),
        code_list(TESTS.iter().copied())
    )
}

/// Markdown: what a rule file is for, its parameters and its rules.
pub fn describe(rules: &Rules) -> String {
    let mut text = format!("{}\n", rules.about.trim());
    text += if rules.parameters.is_empty() { "" } else { "\nParameters:\n\n" };
    for (name, parameter) in &rules.parameters {
        let default = parameter
            .default
            .as_ref()
            .map_or("required".to_owned(), |value: &Setting| format!("default `{}`", json!(value)));
        let _ = writeln!(text, "- `{name}` ({default}): {}", parameter.about.trim());
    }
    text += "\nRules:\n\n";
    for rule in &rules.rules {
        let about =
            if rule.about.is_empty() { String::new() } else { format!(": {}", rule.about.trim()) };
        let _ = writeln!(text, "- `{}`{about}", rule.id);
        for alternative in &rule.pattern.alternatives {
            let words: Vec<_> = alternative.source.split_whitespace().collect();
            let _ = writeln!(text, "  - pattern `{}`", words.join(" "));
        }
    }
    text
}

/// Markdown: every built-in pack.
pub fn packs() -> String {
    PACKS
        .iter()
        .map(|pack| format!("### {}\n\n{}", pack.name, describe(&pack.load())))
        .collect::<Vec<_>>()
        .join("\n")
}
