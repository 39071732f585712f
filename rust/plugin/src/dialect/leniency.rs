//! Text that makes clang accept what nvcc accepts beyond standard C++.

use cudaxform_facts::Source;
use cudaxform_facts::lex::Class;
use rustc_hash::FxHashSet;
use std::ops::Range;

/// Bytes of the original, and what to read in their place.
pub type Change = (Range<usize>, &'static str);

/// nvcc resolves `pair = {a, b}` for the toolkit's 16-bit pairs, where clang finds it ambiguous.
/// `enable_if` breaks the tie.
pub fn add_pair_assignment(bytes: &[u8]) -> Option<Change> {
    macro_rules! overload {
        ($name:literal) => {
            (
                concat!("(4) ", $name, " {"),
                concat!(
                    $name,
                    " &operator=(",
                    $name,
                    r#" &&) __attribute__((enable_if(true, ""))) { return *this; }"#
                ),
            )
        };
    }
    [overload!("__half2"), overload!("__nv_bfloat162")].into_iter().find_map(|(head, text)| {
        let end = memchr::memmem::find(bytes, head.as_bytes())? + head.len();
        Some((end..end, text))
    })
}

/// nvcc looks into the primary template, so `Cast<T>::to<N>(x)` and `tile.load<N>()` need no `template` keyword. The
/// keyword is also valid where the scope is not dependent.
pub fn add_template_keywords(source: &Source) -> Vec<Change> {
    let lexemes = &source.lexed().lexemes;
    let aliases = std::cell::LazyCell::new(|| find_instance_aliases(source));
    let names = (3..lexemes.len()).filter(|&index| {
        let scope = source.word(index - 3);
        let (first, second) = (source.word(index - 2), source.word(index - 1));
        let is_scoped =
            || (first, second) == (b":", b":") && (scope == b">" || aliases.contains(scope));
        // A comparison is usually written with a space.
        let is_member = || {
            (second == b"." || (first, second) == (b"-", b">"))
                && lexemes[index].end == lexemes[index + 1].start
        };
        source.word(index + 1) == b"<"
            && lexemes[index].class == Class::Word
            && source.word(index) != b"operator"
            && (is_scoped() || is_member())
            && is_called_with_arguments(source, index + 1)
    });
    let starts = names.map(|index| lexemes[index].start as usize);
    starts.map(|start| (start..start, "template ")).collect()
}

/// Nor does nvcc need `typename` in `allocate<Tile::element>()` or `sizeof(Tile::element)` if
/// `Tile` is an alias of an instance. A name counts as a type if the file declares an alias so named.
pub fn add_typename_keywords(source: &Source) -> Vec<Change> {
    let lexemes = &source.lexed().lexemes;
    let instances = std::cell::LazyCell::new(|| find_instance_aliases(source));
    let types = std::cell::LazyCell::new(|| {
        let declarations = (0..lexemes.len()).filter(|&index| {
            source.word(index) == b"using"
                && source.word(index + 2) == b"="
                && source.word(index.wrapping_sub(1)) != b">"
        });
        declarations.map(|index| source.word(index + 1)).collect::<FxHashSet<_>>()
    });
    let scopes = (1..lexemes.len()).filter(|&index| {
        let neighbours = (source.word(index - 1), source.word(index + 4));
        let is_measured = matches!(source.word(index.wrapping_sub(2)), b"sizeof" | b"alignof");
        (matches!(neighbours, (b"<", b"," | b">") | (b",", b">"))
            || is_measured && matches!(neighbours, (b"(", b")")))
            && [source.word(index + 1), source.word(index + 2)] == [b":"; 2]
            && instances.contains(source.word(index))
            && types.contains(source.word(index + 3))
    });
    let starts = scopes.map(|index| lexemes[index].start as usize);
    starts.map(|start| (start..start, "typename ")).collect()
}

/// The names that `using` or `typedef` gives to types with template arguments.
fn find_instance_aliases(source: &Source) -> FxHashSet<&[u8]> {
    let count = source.lexed().lexemes.len();
    let aliases = (0..count).filter_map(|start| {
        let is_using = source.word(start) == b"using" && source.word(start + 2) == b"=";
        (is_using || source.word(start) == b"typedef").then_some(())?;
        let end = (start..count).find(|&index| matches!(source.word(index), b";" | b"{"))?;
        let has_arguments = (start..end).any(|index| source.word(index) == b"<");
        has_arguments.then(|| source.word(if is_using { start + 1 } else { end - 1 }))
    });
    aliases.collect()
}

/// Whether the `<` at `open` starts template arguments that a `(` follows.
fn is_called_with_arguments(source: &Source, open: usize) -> bool {
    let (mut angles, mut parentheses) = (0, 0);
    for index in open.. {
        match (source.word(index), source.word(index + 1)) {
            (b"" | b";" | b"{" | b"}" | b"#", _) => break,
            (b"(", _) => parentheses += 1,
            (b")", _) if parentheses == 0 => break,
            (b")", _) => parentheses -= 1,
            _ if parentheses > 0 => {}
            // These make it a comparison, a shift or a launch.
            (b"&", b"&") | (b"|", b"|") | (b"<", b"<" | b"=") | (b"?", _) => break,
            (b"<", _) => angles += 1,
            (b">", next) if angles == 1 => return next == b"(" && source.word(index - 1) != b"-",
            (b">", _) => angles -= 1,
            _ => {}
        }
    }
    false
}
