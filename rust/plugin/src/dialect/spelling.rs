//! Finds the text that clang must be shown differently.

use super::leniency::{Change, add_pair_assignment, add_template_keywords, add_typename_keywords};
use cudaxform_commands::Dialect;
use cudaxform_facts::lex::Class;
use cudaxform_facts::{Solution, Source};
use std::ops::Range;

/// `forced` is None for a system header, which is searched only if it may have a launch.
pub fn changes(bytes: &[u8], dialect: Dialect, forced: Option<&Solution>) -> Vec<Change> {
    let by_nvcc = dialect == Dialect::NvccCuda;
    let source = || Source::new("".into(), bytes.into(), false);
    match forced {
        Some(forced) if by_nvcc => {
            let source = source();
            let own = [
                chevrons,
                operand_commas,
                lambda_spaces,
                add_template_keywords,
                add_typename_keywords,
            ];
            let own = own.into_iter().flat_map(|find| find(&source));
            silenced(&source, forced).chain(own).collect()
        }
        Some(forced) if !forced.is_empty() => silenced(&source(), forced).collect(),
        None if by_nvcc && memchr::memmem::find(bytes, b"<<<").is_some() => chevrons(&source()),
        None if by_nvcc => Vec::from_iter(add_pair_assignment(bytes)),
        _ => Vec::new(),
    }
}

/// Plain C++ takes no attribute after a lambda's `]`, where CUDA has `__device__` or a macro for it.
/// The shim reads the words from the comments that they become.
fn lambda_spaces(source: &Source) -> Vec<Change> {
    const OWN_WORDS: [&[u8]; 6] =
        [b"mutable", b"constexpr", b"consteval", b"static", b"noexcept", b"requires"];
    let lexed = source.lexed();
    let is_word =
        |index: usize| lexed.lexemes.get(index).is_some_and(|lexeme| lexeme.class == Class::Word);
    let (mut comments, mut opens) = (Vec::new(), Vec::new());
    for (index, lexeme) in lexed.lexemes.iter().enumerate() {
        match source.word(index) {
            b"[" => opens.push(index),
            b"]" => {
                let Some(before) =
                    opens.pop().filter(|_| is_word(index + 1)).and_then(|open| open.checked_sub(1))
                else {
                    continue;
                };
                let definition = source.definition_at(lexeme.start as usize);
                let starts_macro = definition.is_some_and(|each| {
                    before == each.lexemes.start + 2 || before == source.macro_parameters(each).end
                });
                let follows_value = (is_word(before) && source.word(before) != b"return")
                    || matches!(source.word(before), b")" | b"]" | b"[" | b">" | b"&" | b"*");
                if source.word(before + 2) == b"[" || (follows_value && !starts_macro) {
                    continue;
                }
                let end = definition.map_or(lexed.lexemes.len(), |each| each.lexemes.end);
                let words = (index + 1..end).take_while(|&word| {
                    is_word(word)
                        && !OWN_WORDS.contains(&source.word(word))
                        && source.word(word) != b"__attribute__"
                });
                for Range { start, end } in words.map(|word| lexed.lexemes[word].range()) {
                    comments.extend([(start..start, "/*@"), (end..end, "*/")]);
                }
            }
            _ => {}
        }
    }
    comments
}

fn silenced<'s>(source: &'s Source, forced: &'s Solution) -> impl Iterator<Item = Change> + 's {
    let directives = source.lexed().directives.iter().filter(|directive| {
        matches!(source.keyword(directive), b"define" | b"undef")
            && forced.keys().any(|name| name.as_bytes() == source.macro_name(directive))
    });
    directives.map(|directive| {
        (source.lexed().lexemes[directive.lexemes.start + 1].range(), "pragma cudaxform")
    })
}

/// nvcc needs no comma between the operands of `asm`, as in `"r"(a) "l"(b)`.
fn operand_commas(source: &Source) -> Vec<Change> {
    let (mut commas, mut in_operands, mut in_assembly) = (Vec::new(), false, false);
    for (index, lexeme) in source.lexed().lexemes.iter().enumerate() {
        match source.word(index) {
            b"asm" | b"__asm__" | b"__asm" => in_assembly = true,
            b":" => in_operands = in_assembly,
            b";" => (in_assembly, in_operands) = (false, false),
            b")" if in_operands
                && source.word(index + 1).starts_with(b"\"")
                && source.word(index + 2) == b"(" =>
            {
                commas.push((lexeme.end as usize..lexeme.end as usize, ","));
            }
            _ => {}
        }
    }
    commas
}

/// Spells chevrons, however they are spaced, as the words that the shim teaches the lexer.
fn chevrons(source: &Source) -> Vec<Change> {
    let lexemes = &source.lexed().lexemes;
    let run =
        |from: usize, mark: &[u8]| (from..).take_while(|&index| source.word(index) == mark).count();
    let bytes = |first: usize, count: usize| {
        lexemes[first].start as usize..lexemes[first + count - 1].end as usize
    };
    let mut patches = Vec::new();
    // In a launch's configuration: the depth of brackets, the first lexeme of the slot, and its number.
    let mut open: Option<(i32, usize, usize)> = None;
    let mut angles = 0;
    let mut index = 0;
    while index < lexemes.len() {
        let mut step = 1;
        match (source.word(index), &mut open) {
            (b"<", _) => {
                step = run(index, b"<");
                if step == 3 && source.word(index.wrapping_sub(1)) != b"operator" {
                    patches.push((bytes(index, 3), " __cudaxform_open "));
                    (open, angles) = (Some((0, index + 3, 0)), 0);
                } else {
                    angles += step;
                }
            }
            (b">", _) => {
                step = run(index, b">");
                let closes = open.map_or(
                    angles == 0 && source.word(index.wrapping_sub(1)) != b"operator",
                    |(depth, ..)| depth == 0,
                );
                if step >= 3
                    && closes
                    && (angles < step || !matches!(source.word(index + step), b"," | b":"))
                {
                    patches.push((bytes(index + step - 3, 3), " __cudaxform_close "));
                    open = None;
                }
                angles = angles.saturating_sub(step);
            }
            // Clang takes no braced list for a grid or a block.
            (b"{", Some((depth @ 0, first, 0 | 1))) if *first == index => {
                *depth = 1;
                patches.push((bytes(index, 1).start..bytes(index, 1).start, "dim3"));
            }
            (b"(" | b"[" | b"{", Some((depth, ..))) => *depth += 1,
            (b")" | b"]" | b"}", Some((depth, ..))) if *depth > 0 => *depth -= 1,
            (b",", Some((0, first, slot))) if angles == 0 => {
                (*first, *slot) = (index + 1, *slot + 1)
            }
            (b".", Some((0, first, slot)))
                if run(index, b".") == 3 && matches!(source.word(index + 3), b">" | b",") =>
            {
                step = 3;
                let (start, end) = (bytes(*first, 1).start, bytes(index, 3).end);
                let is_alone = *slot == 0 && source.word(index + 3) == b">";
                patches.extend([
                    (start..start, "__cudaxform_pack("),
                    (end..end, if is_alone { "), 1" } else { ")" }),
                ]);
            }
            (b";" | b")" | b"}", Some((0, ..))) | (b";" | b"{" | b"}", None) => {
                (open, angles) = (None, 0)
            }
            _ => {}
        }
        index += step;
    }
    patches
}
