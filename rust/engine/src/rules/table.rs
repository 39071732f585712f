//! A `[tables.NAME]` of a rule file, which the files that use it share without a copy.

use minijinja::Value;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::value::{MapAccessDeserializer, SeqAccessDeserializer};
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};
use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

/// Bounds how much larger than its text a table can become.
const MAX_PREFIX_LENGTH: usize = 64;

#[derive(Clone, JsonSchema)]
#[schemars(with = "TableSchema")]
pub struct Table(pub Arc<BTreeMap<String, String>>);

#[derive(JsonSchema)]
#[schemars(untagged, rename = "Table")]
#[expect(dead_code, reason = "it only describes the two forms")]
enum TableSchema {
    Entries(BTreeMap<String, String>),
    Groups(Vec<PrefixGroup>),
}

/// Entries whose keys share a prefix, and whose values share another.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct PrefixGroup {
    /// The prefix of each key.
    from: String,
    /// The prefix of each value. Without it the values are empty.
    to: Option<String>,
    /// Separated by white space. `a` follows both prefixes; in `a=b`, `b` follows `to`.
    suffixes: String,
}

impl PrefixGroup {
    fn expand(&self) -> impl Iterator<Item = (String, String)> {
        self.suffixes.split_ascii_whitespace().map(|word| {
            let (key, value) = word.split_once('=').unwrap_or((word, word));
            let value = self.to.as_ref().map(|to| [to, value].concat());
            ([&self.from, key].concat(), value.unwrap_or_default())
        })
    }
}

impl Table {
    pub fn to_value(&self) -> Value {
        Value::from_dyn_object(Arc::clone(&self.0))
    }
}

struct TableVisitor;

impl<'de> Visitor<'de> for TableVisitor {
    type Value = BTreeMap<String, String>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("a table of strings, or a list of prefix groups")
    }

    fn visit_map<A: MapAccess<'de>>(self, entries: A) -> Result<Self::Value, A::Error> {
        Deserialize::deserialize(MapAccessDeserializer::new(entries))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, groups: A) -> Result<Self::Value, A::Error> {
        let groups = Vec::<PrefixGroup>::deserialize(SeqAccessDeserializer::new(groups))?;
        let mut prefixes = groups.iter().flat_map(|group| group.to.iter().chain([&group.from]));
        if prefixes.any(|prefix| prefix.len() > MAX_PREFIX_LENGTH) {
            let message = format!("`from` and `to` may have at most {MAX_PREFIX_LENGTH} bytes");
            return Err(de::Error::custom(message));
        }
        Ok(groups.iter().flat_map(PrefixGroup::expand).collect())
    }
}

impl<'de> Deserialize<'de> for Table {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Table, D::Error> {
        deserializer.deserialize_any(TableVisitor).map(|entries| Table(Arc::new(entries)))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse_table(text: &str) -> Result<BTreeMap<String, String>, String> {
        let mut tables: BTreeMap<String, Table> =
            toml::from_str(text).map_err(|error| error.to_string())?;
        Ok(Arc::unwrap_or_clone(tables.remove("t").unwrap().0))
    }

    #[test]
    fn prefix_groups_expand_to_entries() {
        let groups = "t = [{ from = 'cu', to = 'hip', suffixes = 'Init Ctx_v2=Ctx' }, { from = 'nv', suffixes = 'ml' }]";
        let entries = "t = { cuInit = 'hipInit', cuCtx_v2 = 'hipCtx', nvml = '' }";
        assert_eq!(parse_table(groups).unwrap(), parse_table(entries).unwrap());
    }

    #[test]
    fn a_long_prefix_is_an_error() {
        let text = format!("t = [{{ from = '{}', suffixes = 'a' }}]", "x".repeat(65));
        assert!(parse_table(&text).unwrap_err().contains("at most 64 bytes"));
    }
}
