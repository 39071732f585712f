//! Facts as JSON.

use super::{Fact, FactKind, Need, RenderContext, Ty};
use crate::rules::On;
use crate::select;
use camino::Utf8Path;
use cudaxform_facts::{Node, Program};
use minijinja::Value;
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::Value as Json;
use std::sync::Arc;

pub const FACTS_VERSION: u32 = 1;

/// Fields that lead to ever more of the program.
const LEFT_OUT: &[&str] = &[
    "in_loop",
    "node_kind",
    "check_name",
    "check_suffix",
    "retrying_check_name",
    "retrying_check_header",
    "check_header",
    "check_statement",
    "grid_value",
    "instance_name",
    "in_error_path",
    "in_teardown",
    "may_fail_normally",
    "returns_runtime_status",
    "in_application",
    "checks_only_print",
    "is_checked",
    "calls_other_unit",
    "optional_attributes",
    "uses_std_max",
    "directs_work",
    "precedes_handled_call",
    "languages",
    "nvtx_header",
    "has_helper_header",
    "status_statement",
    "returns_status",
    "library_stream",
    "expression",
    "filled_by",
    "parent",
    "passed_to",
    "statement",
    "next",
    "previous",
    "shared_with_hip",
    "handled_for_hip",
    "has_hip_shim",
    "argument_index",
    "error_use",
    "may_follow_error",
    "empty_grid_test",
    "grid_is_repeatable",
];
/// Any other list of facts repeats what is listed elsewhere.
const OWN_LISTS: [&str; 3] = ["params", "args", "config"];

/// Facts by kind. Each is made as it is serialized, since a tree of all is far larger than its text.
pub struct Export {
    kinds: Vec<(String, Facts)>,
}

struct Facts {
    facts: Vec<Fact>,
    libraries: bool,
}

impl Serialize for Export {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut document = serializer.serialize_map(None)?;
        document.serialize_entry("version", &FACTS_VERSION)?;
        self.kinds.iter().try_for_each(|(key, facts)| document.serialize_entry(key, facts))?;
        document.end()
    }
}

impl Serialize for Facts {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.facts.iter().map(|fact| whole(fact, true, self.libraries)))
    }
}

impl Export {
    pub fn text(&self) -> Vec<u8> {
        let mut text = serde_json::to_vec_pretty(self).expect("facts are plain data");
        text.push(b'\n');
        text
    }
}

/// Every fact for whose file and lines `requested` is true.
pub fn export(
    program: &Arc<Program>,
    root: &Utf8Path,
    requested: &dyn Fn(&Utf8Path, std::ops::RangeInclusive<usize>) -> bool,
) -> Export {
    let world = Arc::new(RenderContext {
        has_helper_header: false,
        program: Arc::clone(program),
        root: root.to_owned(),
        splices: false,
        memo: None,
        effects: Arc::default(),
        dependencies: None,
        never_defined: None,
    });
    let libraries = program.parses.iter().any(|parse| parse.libraries);
    let mut kinds = Vec::new();
    for on in On::ALL.into_iter().filter(|on| !on.is_written() && !on.is_syntax()) {
        let shown = |node: &Node<'_>| {
            let at = node.position();
            let source = program.source(at.file);
            let end = node
                .tokens()
                .filter(|_| !node.is_declaration())
                .map_or(at, |tokens| tokens.last.position());
            let line = |offset| source.line_column(offset).0;
            requested(
                &source.path,
                line(at.offset)..=line(if end.file == at.file { end.offset } else { at.offset }),
            )
        };
        let mut nodes: Vec<_> = select::sites(select::candidates(program, on))
            .into_iter()
            .map(|twins| twins[0])
            .filter(shown)
            .collect();
        nodes.sort_by_cached_key(|node| {
            (&program.source(node.position().file).path, node.position().offset)
        });
        let facts = nodes.into_iter().map(|node| world.fact(FactKind::of(on), node)).collect();
        let key = format!("{}{}", on.word(), if on == On::Launch { "es" } else { "s" });
        kinds.push((key, Facts { facts, libraries }));
    }
    Export { kinds }
}

/// A fact's own fields; with `common`, also where it is.
fn whole(fact: &Fact, common: bool, libraries: bool) -> Json {
    let own = fact.sort.own_fields().len();
    let fields = fact.sort.fields().enumerate().filter(|&(index, field)| {
        let dimension = field.ty == Ty::Fact(FactKind::Extent) || field.name == "size";
        let text = field.name == "text" && fact.sort != FactKind::Function;
        let shown = if field.name == "text" { text } else { common || index < own };
        shown
            && !LEFT_OUT.contains(&field.name)
            && (!matches!(field.ty, Ty::List(Ty::Fact(_))) || OWN_LISTS.contains(&field.name))
            && (libraries || field.needs != Need::Libraries)
            && (!dimension || super::expressions::is_dimensions(fact.node()))
    });
    fields
        .map(|(_, field)| (field.name.to_owned(), json(&fact.get(field.name), libraries)))
        .collect()
}

fn json(value: &Value, libraries: bool) -> Json {
    match value.downcast_object_ref::<Fact>() {
        Some(fact) if matches!(fact.sort, FactKind::Function | FactKind::Variable) => {
            let names = ["name", "qualified_name", "file", "line"].into_iter();
            names.map(|name| (name.to_owned(), json(&fact.get(name), libraries))).collect()
        }
        Some(fact) => whole(fact, false, libraries),
        None if value.as_object().is_some() => {
            value.try_iter().into_iter().flatten().map(|item| json(&item, libraries)).collect()
        }
        None => serde_json::to_value(value).unwrap_or_default(),
    }
}
