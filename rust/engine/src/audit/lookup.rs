//! Functions that a program finds by a name in a string, which no rewrite can follow.

use crate::change::RefusalReason;
use cudaxform_facts::lex::{Class, is_word_byte};
use cudaxform_facts::{
    Entity, FileId, Kind, Node, Position, Program, SymbolFlag, SymbolKind, TypeKind,
};
use rustc_hash::FxHashMap;

const LOOKUPS: [&str; 7] = [
    "cuModuleGetFunction",
    "cuLibraryGetKernel",
    "cudaLibraryGetKernel",
    "nvrtcAddNameExpression",
    "nvrtcGetLoweredName",
    "cuLibraryGetUnifiedFunction",
    "dlsym",
];

/// By word, its position in the string of an `alias` attribute or among the operands in assembly.
struct SymbolStrings(FxHashMap<Box<[u8]>, Position>);

fn collect_symbol_strings(program: &Program) -> SymbolStrings {
    let mut words = FxHashMap::default();
    for (file, source) in program.project_sources() {
        let find = |text: &'static [u8]| memchr::memmem::find_iter(&source.bytes, text);
        for offset in find(b"alias").chain(find(b"asm")) {
            let (lexemes, start) = (&source.lexed().lexemes, source.lexed().index_at(offset));
            let is_alias = matches!(source.word(start), b"alias" | b"__alias__");
            let is_assembly = matches!(source.word(start), b"asm" | b"__asm" | b"__asm__");
            let operand = (start..lexemes.len()).take_while(|&index| {
                (is_alias || is_assembly) && !matches!(source.word(index), b")" | b";")
            });
            let strings: Vec<_> =
                operand.filter(|&index| lexemes[index].class == Class::Quoted).collect();
            for index in strings {
                let position = Position { file, offset: lexemes[index].start as usize };
                // Opcodes have a dot, registers a percent sign, and constraints at most two bytes.
                let text = String::from_utf8_lossy(source.word(index));
                let text = text.replace("\\n", " ").replace("\\t", " ");
                let names =
                    text.as_bytes().split(|&byte| !is_word_byte(byte) && !b".%".contains(&byte));
                let names = names.filter(|_| is_alias || text.len() > 4);
                words.extend(names.map(|name| (name.into(), position)));
            }
        }
    }
    SymbolStrings(words)
}

/// Refuses a function or a global variable whose symbol an `alias` attribute or assembly names.
pub fn check_symbol_strings(entity: Entity<'_>) -> Result<(), RefusalReason> {
    let (program, symbol, name) = (entity.program, entity.symbol(), entity.symbol().name());
    let is_unmangled = entity.any(SymbolFlag::ExternC)
        || (symbol.kind() == SymbolKind::Variable && symbol.scope().is_empty());
    let wrappers = ["__wrap_", "__real_"].map(|prefix| format!("{prefix}{name}"));
    if let Some(wrapper) = wrappers.iter().find_map(|it| program.symbols_named(it).next()) {
        let reason = format!("the linker's `--wrap` joins this to `{name}` by its name");
        return Err(RefusalReason::by_hand(wrapper.position(), reason));
    }
    let mangled = format!("{}{name}", name.len());
    let names_it = |word: &[u8]| match is_unmangled {
        true => word == name.as_bytes(),
        false => {
            word.starts_with(b"_Z") && memchr::memmem::find(word, mangled.as_bytes()).is_some()
        }
    };
    let strings = program.memoize_global(|| collect_symbol_strings(program));
    let first = strings.0.iter().filter(|(word, _)| names_it(word)).map(|(_, &at)| at).min();
    first.map_or(Ok(()), |at| {
        Err(RefusalReason::by_hand(at, format!("this string names the symbol of `{name}`")))
    })
}

/// Refuses a function whose name is a string in any file that is compiled with a look-up.
pub fn check_lookups(function: Entity<'_>) -> Result<(), RefusalReason> {
    let (program, symbol) = (function.program, function.symbol());
    check_symbol_strings(function)?;
    let is_kernel = function.is_kernel();
    // The driver finds C++ functions only by their mangled names, which NVRTC can work out.
    let is_plain = |file: FileId| {
        let compiled_together =
            || program.parses_of(file).iter().any(|parse| function.parses().contains(parse));
        let is_launched = || function.symbols().any(|symbol| symbol.references().next().is_some());
        let mangles = || {
            memchr::memmem::find(&program.source(file).bytes, b"nvrtcAddNameExpression").is_some()
        };
        function.any(SymbolFlag::ExternC) || compiled_together() || !is_launched() || mangles()
    };
    let lookups = LOOKUPS.iter().filter(|&&name| {
        if name == "dlsym" { function.any(SymbolFlag::ExternC) } else { is_kernel }
    });
    let calls =
        lookups.flat_map(|name| program.symbols_named(name)).flat_map(|lookup| lookup.references());
    let calls: Vec<_> = calls.collect();
    if let Some(call) = calls
        .iter()
        .find(|&&call| has_computed_name(call))
        .filter(|_| is_only_found_by_name(function))
    {
        let reason = format!(
            "this looks up a function by a computed name, which could be `{}`",
            symbol.name()
        );
        return Err(RefusalReason::by_hand(call.position(), reason));
    }
    let mut files: Vec<_> = calls.iter().map(|call| call.position().file).collect();
    files.dedup();
    let parses = files.into_iter().flat_map(|file| program.parses_of(file));
    let mut files: Vec<_> =
        parses.flat_map(|&parse| &program.parses[parse].files).copied().collect();
    files.sort_unstable();
    files.dedup();
    let (name, mangled) = (symbol.name(), format!("{}{}", symbol.name().len(), symbol.name()));
    let composed =
        (!files.is_empty()).then(|| program.memoize_global(|| ComposedStrings::collect(program)));
    let composed = composed
        .iter()
        .flat_map(|all| &all.0)
        .filter(|(at, _)| files.binary_search(&at.file).is_ok());
    let written = files.iter().flat_map(|&file| find_literals_with(program, file, name));
    for (at, literal) in written.chain(composed.filter(|(_, text)| text.contains(name)).cloned()) {
        let text = literal.trim_matches('"').trim_start_matches('&');
        let bare = text.split('<').next().and_then(|path| path.rsplit("::").next());
        if (bare == Some(name) && is_plain(at.file))
            || (text.starts_with("_Z") && text.contains(&mangled))
        {
            let reason = format!(
                "`{name}` is looked up by this string, and what it is then given cannot be followed"
            );
            return Err(RefusalReason::by_hand(at, reason));
        }
    }
    Ok(())
}

/// The string literals of `file`, as written, that contain `name`.
fn find_literals_with(program: &Program, file: FileId, name: &str) -> Vec<(Position, String)> {
    let source = program.source(file);
    let literals = memchr::memmem::find_iter(&source.bytes, name).filter_map(|offset| {
        let index = source.lexed().index_at(offset);
        let lexeme = source.lexed().lexemes.get(index)?;
        let text = || String::from_utf8_lossy(source.word(index)).into_owned();
        (lexeme.class == Class::Quoted && lexeme.start as usize <= offset)
            .then(|| (Position { file, offset }, text()))
    });
    literals.collect()
}

/// The strings without spaces that `#` or the concatenation of literals makes.
struct ComposedStrings(Vec<(Position, String)>);

impl ComposedStrings {
    fn collect(program: &Program) -> ComposedStrings {
        let literals = program.nodes_of(Kind::Literal).filter_map(Node::tokens);
        let composed = literals.filter(|all| {
            all.first.text().starts_with('"')
                && (all.first != all.last || all.first.spelling().is_none())
        });
        let texts = composed.map(|all| {
            (
                all.first.position(),
                all.iter().map(|it| it.text().trim_matches('"')).collect::<String>(),
            )
        });
        ComposedStrings(
            texts
                .filter(|(_, text)| !text.split('<').next().unwrap_or(text).contains(' '))
                .collect(),
        )
    }
}

/// A kernel with C linkage that no code names.
fn is_only_found_by_name(function: Entity<'_>) -> bool {
    function.is_kernel()
        && function.any(SymbolFlag::ExternC)
        && function.symbols().all(|it| it.references().next().is_none())
}

/// Whether the look-up that `callee` names is given a buffer or the result of an operation.
fn has_computed_name(callee: Node<'_>) -> bool {
    let is_driver_lookup =
        callee.word().ends_with("GetFunction") || callee.word().ends_with("GetKernel");
    let name =
        callee.parent().and_then(|call| call.arguments().last()).filter(|_| is_driver_lookup);
    name.map(Node::ignore_parentheses_and_casts).is_some_and(|name| match name.kind() {
        Kind::Call => true,
        Kind::Name => name.ty().shape() == TypeKind::Array && !name.ty().is_const(),
        _ => false,
    })
}
