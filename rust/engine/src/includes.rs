//! Which headers a file includes.

use cudaxform_facts::{FileId, Kind, Node, Position, Program, Source, lex};
use indexmap::IndexSet;
use rustc_hash::FxHashMap;

/// Tells a branch that `guard-include` wrote from one of the project's own.
pub const GENERATED_BRANCH_COMMENT: &str = "// Added by cudaxform.";

/// Whether `included` declares what `header` does. Both are without delimiters.
fn provides_header(included: &[u8], header: &[u8]) -> bool {
    // Each `<cstdio>` that CUDA supports also declares the global names of `<stdio.h>`.
    included == header
        || header.strip_suffix(b".h").is_some_and(|stem| included.strip_prefix(b"c") == Some(stem))
}

/// Whether `source` includes `header`, or its C++ form, before `offset` in every build that
/// compiles `offset`. The delimiters of `header` are ignored.
pub fn is_included_before(source: &Source, offset: usize, header: &str) -> bool {
    let header = header.trim_matches(['<', '>', '"']).as_bytes();
    let directives = source.lexed().directives.iter().take_while(|it| it.bytes.end < offset);
    directives.filter(|directive| source.keyword(directive) == b"include").any(|directive| {
        let words = directive.lexemes.clone().skip(2).flat_map(|index| source.word(index));
        let name: Vec<_> = words.copied().filter(|byte| !b"<>\"".contains(byte)).collect();
        provides_header(&name, header)
            && source
                .conditions_at(offset)
                .starts_with(&source.conditions_at(directive.bytes.start))
    })
}

/// By file: the offset and the target of each `#include` of a project header that is under no condition.
struct IncludeGraph(FxHashMap<FileId, Vec<(usize, FileId)>>);

/// Whether every build that reads the file of `position` compiles it.
pub fn is_unconditional(program: &Program, position: Position) -> bool {
    let source = program.source(position.file);
    source.conditions_at(position.offset).len() <= usize::from(source.guard().is_some())
}

/// Returns the project headers that are included, directly or not, before `position`.
pub fn find_visible_files(program: &Program, position: Position) -> IndexSet<FileId> {
    let graph = program.memoize_global(|| {
        let mut graph = FxHashMap::<_, Vec<_>>::default();
        for include in program.nodes_of(Kind::Include) {
            let header = include.symbol().and_then(|it| program.file(it.qualified_name().into()));
            let at = include.position();
            let header =
                header.filter(|&it| !program.source(it).system && is_unconditional(program, at));
            graph.entry(at.file).or_default().extend(header.map(|file| (at.offset, file)));
        }
        IncludeGraph(graph)
    });
    let get_includes = |file: FileId| graph.0.get(&file).into_iter().flatten();
    let direct = get_includes(position.file).filter(|(offset, _)| *offset < position.offset);
    let (mut files, mut next): (IndexSet<_>, _) = (direct.map(|&(_, file)| file).collect(), 0);
    while let Some(&file) = files.get_index(next) {
        next += 1;
        files.extend(get_includes(file).map(|&(_, header)| header));
    }
    files
}

/// Returns the main file of each parse that reads `file`.
fn find_main_files(program: &Program, file: FileId) -> impl Iterator<Item = &Source> {
    let parses = program.parses_of(file).iter();
    parses.map(|&parse| program.source(program.parses[parse].files[0]))
}

pub fn is_compiled_as_c(node: Node<'_>) -> bool {
    find_main_files(node.program, node.position().file).any(|it| it.path.extension() == Some("c"))
}

/// Whether the runtime's types are declared at `position`. Only a CUDA source has them by itself.
pub fn sees_runtime(program: &Program, position: Position) -> bool {
    struct RuntimeOffset(Option<usize>);
    let find_offset = |file: FileId| {
        let words = [&b"cuda_runtime"[..], b"cudaStream_t", b"<cublas", b"<thrust/"];
        let offsets =
            words.iter().filter_map(|word| memchr::memmem::find(&program.source(file).bytes, word));
        program.memoize(file, || RuntimeOffset(offsets.min())).0
    };
    let is_included = |position: Position| {
        find_offset(position.file).is_some_and(|offset| offset < position.offset)
            || find_visible_files(program, position).iter().any(|&file| find_offset(file).is_some())
    };
    // A header that names a vector type with no include already relies on its includers.
    let is_provided_by = |main: &Source| {
        let file = program.file(&main.path).unwrap_or_default();
        let mut starts = main.lexed().directives.iter().map(|it| it.bytes.clone());
        let include = starts.find(|it| {
            find_visible_files(program, Position { file, offset: it.end }).contains(&position.file)
        });
        let mut words = lex::words(&program.source(position.file).bytes).into_iter();
        include.is_some_and(|it| is_included(Position { file, offset: it.start }))
            && words.any(|it| {
                matches!(
                    it,
                    b"dim3" | b"float2" | b"float3" | b"float4" | b"int2" | b"int3" | b"int4"
                )
            })
    };
    let mut others = find_main_files(program, position.file)
        .filter(|it| !it.cuda && it.path.extension() != Some("cu"))
        .peekable();
    others.peek().is_none() || is_included(position) || others.all(is_provided_by)
}

/// Whether the toolkit's headers can be found from the file of `node`: it, or a C++ source beside
/// it, includes one.
pub fn can_include_runtime(node: Node<'_>) -> bool {
    struct HasRuntimeSibling(bool);
    let (program, position) = (node.program, node.position());
    let find_sibling = || {
        let mut sources = program.project_sources();
        HasRuntimeSibling(sources.any(|(file, it)| {
            it.path.parent() == node.source().path.parent()
                && matches!(it.path.extension(), Some("cpp" | "cc" | "cxx"))
                && sees_runtime(program, Position { file, offset: it.bytes.len() })
        }))
    };
    sees_runtime(program, position) || program.memoize(position.file, find_sibling).0
}
