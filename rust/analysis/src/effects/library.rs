//! The table of library functions and classes that have no side effect.

use cudaxform_facts::Symbol;
use rustc_hash::FxHashSet;
use serde::Deserialize;
use std::sync::LazyLock;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct TableFile {
    value_classes: String,
    pure: Vec<Entry>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    scopes: Vec<String>,
    names: String,
    suffixes: Option<Vec<String>>,
    /// The conversion operators of the scopes are pure too.
    #[serde(default)]
    conversions: bool,
}

/// Qualified names, by what is known of them.
#[derive(Default)]
struct Table {
    functions: FxHashSet<String>,
    value_classes: FxHashSet<String>,
    convertible_classes: FxHashSet<String>,
}

static TABLE: LazyLock<Table> = LazyLock::new(|| {
    let file: TableFile =
        toml::from_str(include_str!("../../data/purity.toml")).expect("a test loads the table");
    let value_classes = file.value_classes.split_whitespace().map(str::to_owned).collect();
    let mut table = Table { value_classes, ..Table::default() };
    for entry in file.pure {
        let suffixes = entry.suffixes.unwrap_or_else(|| vec![String::new()]);
        for scope in &entry.scopes {
            let separator = if scope.is_empty() { "" } else { "::" };
            for name in entry.names.split_whitespace() {
                let names =
                    suffixes.iter().map(|suffix| format!("{scope}{separator}{name}{suffix}"));
                table.functions.extend(names);
            }
            table.convertible_classes.extend(entry.conversions.then(|| scope.clone()));
        }
    }
    table
});

pub fn is_pure_name(qualified_name: &str) -> bool {
    TABLE.functions.contains(qualified_name)
}

pub fn is_pure_function(function: Symbol<'_>) -> bool {
    let is_conversion = function.name().starts_with("operator ");
    is_pure_name(function.qualified_name())
        || (is_conversion
            && TABLE.convertible_classes.contains(function.scope().trim_end_matches(':')))
}

pub fn is_value_class(qualified_name: &str) -> bool {
    TABLE.value_classes.contains(qualified_name)
}

#[cfg(test)]
mod tests {
    use super::TABLE;

    #[test]
    fn the_table_lists_functions_by_qualified_name() {
        for name in ["sqrtf", "cuda::std::sqrt", "make_float4", "std::vector::operator[]"] {
            assert!(TABLE.functions.contains(name), "{name}");
        }
        for name in ["get", "std::map::operator[]", "std::basic_istream::get", "std::exchange"] {
            assert!(!TABLE.functions.contains(name), "{name}");
        }
    }
}
