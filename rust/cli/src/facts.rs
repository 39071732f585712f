//! `facts`: everything as JSON, or one line's facts for a person.

use crate::arguments::Sources;
use crate::output::{Status, print};
use crate::report::Report;
use crate::write::Access;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::get_real_path;
use miette::Result;
use serde_json::Value;

/// Where a fact is; whoever asks for a line knows that.
const PLACES: [&str; 7] =
    ["file", "line", "column", "end_line", "end_column", "spelled", "expanded"];

pub fn run(mut sources: Sources) -> Result<Status> {
    let mut lines: Vec<(Utf8PathBuf, usize)> = Vec::new();
    for file in sources.files.iter_mut().filter(|file| !file.exists()) {
        if let Some((path, line)) = split_line(file.as_str()) {
            let path = get_real_path(path.into())?;
            lines.push((path.clone(), line));
            *file = path;
        }
    }
    let (project, lock) = sources.open_project(Access::Read)?;
    let (session, scope) = (project.start_session(None)?, &project.scope);
    drop(lock);
    let facts =
        cudaxform_engine::export(&session.program, &scope.root, &|path, range| match &lines[..] {
            [] => {
                path.starts_with(&scope.root)
                    && (scope.selected.is_empty()
                        || scope.selected.iter().any(|chosen| path.starts_with(chosen)))
            }
            lines => lines.iter().any(|(file, line)| file == path && range.contains(line)),
        });
    Report::new(&session, &Default::default()).problems();
    print(&if lines.is_empty() { facts.text() } else { readable(&serde_json::json!(facts)).into() })
}

/// `FILE:LINE`, or `FILE:LINE:COLUMN` as it is copied from a message.
fn split_line(place: &str) -> Option<(&str, usize)> {
    let (rest, last) = place.trim_end_matches(':').rsplit_once(':')?;
    let last = last.parse().ok()?;
    let with_column = if Utf8Path::new(rest).exists() { None } else { split_line(rest) };
    with_column.or(Some((rest, last)))
}

fn readable(facts: &Value) -> String {
    let mut text = String::new();
    for (kinds, facts) in facts.as_object().into_iter().flatten() {
        let kind = kinds
            .strip_suffix("hes")
            .map_or(kinds.trim_end_matches('s').to_owned(), |stem| format!("{stem}h"));
        for fact in facts
            .as_array()
            .into_iter()
            .flatten()
            .filter(|fact| kind != "function" || fact["space"] != "global")
        {
            text += &format!(
                "on = \"{kind}\"  ({}:{}:{})\n",
                fact["file"].as_str().unwrap_or(""),
                fact["line"],
                fact["column"]
            );
            fields(&kind, fact, &mut text);
            text.push('\n');
        }
    }
    if text.is_empty() { "no rule could match anything on this line\n".to_owned() } else { text }
}

/// One line for each field, under the path that a template would use.
fn fields(path: &str, fact: &Value, text: &mut String) {
    for (name, value) in
        fact.as_object().into_iter().flatten().filter(|(name, _)| !PLACES.contains(&name.as_str()))
    {
        match value.as_array().filter(|items| items.first().is_some_and(Value::is_object)) {
            Some(items) => items.iter().enumerate().for_each(|(index, item)| {
                *text += &format!("  {path}.{name}[{index}]: {}\n", brief(item))
            }),
            None if value.is_object() => *text += &format!("  {path}.{name}: {}\n", brief(value)),
            None => *text += &format!("  {path}.{name} = {}\n", plain(value)),
        }
    }
}

fn plain(value: &Value) -> String {
    match value {
        Value::Null => "none".to_owned(),
        Value::Object(_) => plain(value.get("name").or(value.get("text")).unwrap_or(&Value::Null)),
        other => other.to_string(),
    }
}

/// A nested fact on one line, without the fields that are absent or false.
fn brief(fact: &Value) -> String {
    let tells = |(name, value): &(&String, &Value)| {
        let repeats = name.ends_with("_type") && **value == fact["type"]
            || *name == "qualified_name" && **value == fact["name"];
        !PLACES.contains(&name.as_str())
            && !repeats
            && !value.is_null()
            && (**value != false || *name == "written")
    };
    let fields = fact.as_object().into_iter().flatten().filter(tells);
    fields.map(|(name, value)| format!("{name}={}", plain(value))).collect::<Vec<_>>().join(" ")
}
