//! The meaning of the type that a rule names.

use crate::change::RefusalReason;
use cudaxform_analysis::values::{NewType, TypeClass, is_integer};
use cudaxform_facts::{Node, SymbolKind, Type, lex};

/// The spellings of a signed type and of its unsigned counterpart, the canonical signed type, and
/// the width on the LP64 platforms that cudaxform runs on.
const INTEGER_TYPES: [(&str, &str, &str, u32); 12] = [
    ("short", "unsigned short", "short", 16),
    ("int", "unsigned int", "int", 32),
    ("int", "unsigned", "int", 32),
    ("long", "unsigned long", "long", 64),
    ("long int", "unsigned long int", "long", 64),
    ("long long", "unsigned long long", "long long", 64),
    ("long long int", "unsigned long long int", "long long", 64),
    ("int16_t", "uint16_t", "short", 16),
    ("int32_t", "uint32_t", "int", 32),
    ("int64_t", "uint64_t", "long", 64),
    ("intptr_t", "uintptr_t", "long", 64),
    ("ptrdiff_t", "size_t", "long", 64),
];

fn find_integer_type(spelling: &str) -> Option<NewType> {
    let name = spelling.strip_prefix("std::").unwrap_or(spelling);
    let &(signed, unsigned, canonical, bits) =
        INTEGER_TYPES.iter().find(|it| it.0 == name || it.1 == name)?;
    let (is_signed, prefix) = (name == signed, &spelling[..spelling.len() - name.len()]);
    Some(NewType {
        spelling: spelling.to_owned(),
        canonical: format!("{}{canonical}", if is_signed { "" } else { "unsigned " }),
        class: TypeClass::Integer { bits, is_signed },
        counterpart: format!("{prefix}{}", if is_signed { unsigned } else { signed }),
    })
}

/// `user` is the match whose type changes to `spelling`.
pub fn resolve_type(user: Node<'_>, spelling: &str) -> Result<NewType, RefusalReason> {
    let program = user.program;
    let name = spelling.rsplit("::").next().unwrap_or(spelling);
    let find_declared = |kind: SymbolKind| {
        let symbols = program.symbols_named(name).filter(move |it| it.kind() == kind);
        symbols.flat_map(|it| it.mentions()).find(|it| it.is_declaration())
    };
    let known =
        program.type_spelled(spelling).or_else(|| find_declared(SymbolKind::Alias).map(Node::ty));
    let canonical = known.map_or(spelling, Type::canonical);
    if let Some(builtin) = find_integer_type(spelling) {
        return Ok(builtin);
    }
    if let Some(aliased) = find_integer_type(canonical) {
        return Ok(NewType { spelling: spelling.to_owned(), ..aliased });
    }
    let is_floating = matches!(canonical, "float" | "double" | "long double");
    let is_known = known.is_some_and(|it| !it.is_dependent())
        || find_declared(SymbolKind::Type).is_some()
        || matches!(name, "bool" | "char" | "signed char" | "unsigned char");
    if spelling.is_empty() || (is_integer(user.ty()) && !is_floating && !is_known) {
        let reason = format!(
            "the width of `{spelling}` is not known, since no parsed file uses it as a concrete type"
        );
        return Err(RefusalReason::new(
            user.position(),
            reason,
            "set `to` to a built-in type, or to an alias of one",
        ));
    }
    let class = if is_floating { TypeClass::Floating } else { TypeClass::Other };
    Ok(NewType {
        spelling: spelling.to_owned(),
        canonical: canonical.to_owned(),
        class,
        counterpart: String::new(),
    })
}

/// Whether `old` is written as `spelling`, apart from qualifiers.
pub fn is_spelled_as(old: &str, spelling: &str) -> bool {
    let get_words = |text| lex::words(text).into_iter().filter(|word| !is_qualifier(word));
    get_words(old.as_bytes()).eq(get_words(spelling.as_bytes()))
}

pub fn is_qualifier(word: &[u8]) -> bool {
    matches!(word, b"const" | b"volatile" | b"__restrict" | b"__restrict__")
}
