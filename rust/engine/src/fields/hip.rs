//! Sources that are compiled as CUDA in one build and as HIP in another.

use cudaxform_facts::lex::{self, Directive};
use cudaxform_facts::{Condition, Kind, Node, Position, Program, Role, Source};
use indexmap::{IndexMap, IndexSet};
use std::ops::Range;

/// What one file does for HIP.
#[derive(Default)]
struct HipLayer {
    includes_hip: bool,
    /// It selects HIP's headers by a condition, or defines CUDA's names as HIP's.
    is_shim: bool,
    /// The names that only HIP builds define.
    aliases: IndexSet<String>,
    /// The branches that only one platform compiles, and the directives that select them.
    platform_ranges: Vec<Range<usize>>,
}

struct HipLayers(IndexMap<u32, HipLayer>);

/// Returns whether a HIP build defines the macro `name`, if it identifies a platform.
fn is_defined_by_hip(name: &str) -> Option<bool> {
    let has_part = |parts: &[&str]| name.split('_').any(|part| parts.contains(&part));
    if has_part(&["NVIDIA", "NVCC", "CUDACC"]) || matches!(name, "__CUDA_ARCH__" | "__CUDA__") {
        return Some(false);
    }
    has_part(&["HIP", "HIPCC", "HIPBLAS", "ROCM", "AMD", "AMDGCN"]).then_some(true)
}

fn get_words(condition: &Condition) -> impl Iterator<Item = &str> {
    let words = lex::words(condition.expression.as_bytes());
    words.into_iter().filter_map(|word| str::from_utf8(word).ok())
}

/// Whether `condition` is false in every build for HIP, or else in every build for CUDA.
fn excludes_platform(condition: &Condition, is_hip: bool) -> bool {
    // `defined 1` holds, and `defined X` does not if `X` is never defined.
    let (mut expression, mut undefined) = (condition.expression.clone(), Vec::new());
    for name in get_words(condition) {
        match is_defined_by_hip(name) {
            Some(true) if is_hip => {
                let tests = [format!("defined({name})"), format!("defined {name}"), name.into()];
                expression = expression.replace("defined (", "defined(");
                expression = tests.iter().fold(expression, |text, test| text.replace(test, "1"));
            }
            Some(is_hips) if is_hips != is_hip => undefined.push(name.to_owned()),
            _ => {}
        }
    }
    Condition { expression, ..condition.clone() }.is_dead(&undefined)
}

/// Returns each `#if` with its `#elif`, `#else` and `#endif`, if one of them names HIP.
fn find_platform_chains(source: &Source) -> Vec<Vec<&Directive>> {
    let (mut open, mut chains) = (Vec::<Vec<_>>::new(), Vec::new());
    for directive in &source.lexed().directives {
        match source.keyword(directive) {
            [b'i', b'f', ..] => open.push(vec![directive]),
            [b'e', b'l', ..] => open.last_mut().into_iter().for_each(|it| it.push(directive)),
            b"endif" => chains.extend(open.pop().map(|chain| [chain, vec![directive]].concat())),
            _ => {}
        }
    }
    let guard = source.guard();
    let names_hip = |word: &[u8]| {
        Some(word) != guard
            && str::from_utf8(word).is_ok_and(|name| {
                is_defined_by_hip(name) == Some(true) || name.starts_with("__HIP_PLATFORM")
            })
    };
    chains.retain(|chain| {
        chain.iter().flat_map(|it| it.lexemes.clone()).any(|index| names_hip(source.word(index)))
    });
    chains
}

/// Returns the name that the code at lexeme `index` defines, and the first word of its value.
fn parse_alias(source: &Source, index: usize) -> Option<(&[u8], &[u8])> {
    let [keyword, first, second, third] = [0, 1, 2, 3].map(|step| source.word(index + step));
    match keyword {
        b"define" => Some((first, second)),
        b"typedef" if third == b";" => Some((second, first)),
        b"using" | b"namespace" if second == b"=" => Some((first, third)),
        _ => None,
    }
}

fn analyze_file(source: &Source) -> HipLayer {
    let (mut layer, mut hip_ranges) = (HipLayer::default(), Vec::new());
    for chain in find_platform_chains(source) {
        for [start, end] in chain.array_windows() {
            let mut conditions = source.conditions_at(start.bytes.end + 1);
            conditions.retain(|condition| condition.branch == start.bytes.start);
            let [is_cuda_only, is_hip_only] = [true, false]
                .map(|is_hip| conditions.iter().any(|it| excludes_platform(it, is_hip)));
            let range_end = if is_cuda_only || is_hip_only { end } else { start }.bytes.end;
            layer.platform_ranges.push(start.bytes.start..range_end);
            // The definitions that `add-definition` writes are not a shim.
            let is_generated = conditions.iter().any(|it| it.expression.contains("CUDAXFORM_"));
            hip_ranges
                .extend((is_hip_only && !is_generated).then_some(start.bytes.end..end.bytes.start));
        }
    }
    let is_hip_only = |offset: usize| hip_ranges.iter().any(|range| range.contains(&offset));
    for directive in &source.lexed().directives {
        let [delimiter, directory] =
            [2, 3].map(|index| source.word(directive.lexemes.start + index));
        if source.keyword(directive) == b"include"
            && (matches!((delimiter, directory), (b"<", b"hip" | b"hipcub"))
                || delimiter.starts_with(b"\"hip/"))
        {
            layer.includes_hip = true;
            layer.is_shim |= is_hip_only(directive.bytes.start);
        }
    }
    let mut is_included_for_hip = false;
    let mut definitions = Vec::new();
    for (index, lexeme) in source.lexed().lexemes.iter().enumerate() {
        let Some((name, value)) = parse_alias(source, index) else { continue };
        let is_conditional = is_hip_only(lexeme.start as usize);
        let is_alias = name.starts_with(b"cu") && value.starts_with(b"hip");
        layer.is_shim |= is_alias;
        is_included_for_hip |= is_alias && !is_conditional;
        definitions.push((name, is_conditional));
    }
    // A file that defines CUDA's names as HIP's under no condition is included only for HIP.
    layer.platform_ranges.extend(is_included_for_hip.then_some(0..source.bytes.len()));
    definitions.retain(|&(_, is_conditional)| is_conditional || is_included_for_hip);
    layer.aliases =
        definitions.iter().map(|(name, _)| String::from_utf8_lossy(name).into()).collect();
    layer
}

fn collect_layers(program: &Program) -> HipLayers {
    let mentions_hip = |source: &Source| {
        let words = ["hip", "HIP", "ROCM", "AMD"];
        words.iter().any(|word| memchr::memmem::find(&source.bytes, word.as_bytes()).is_some())
    };
    let sources = program.project_sources().filter(|(_, source)| mentions_hip(source));
    let layers = sources.map(|(file, source)| (file, analyze_file(source)));
    HipLayers(layers.filter(|(_, it)| it.includes_hip || !it.platform_ranges.is_empty()).collect())
}

/// Applies `query` to the layers of the files that are compiled with `node`, each with its file.
fn query_layers<T>(node: Node<'_>, query: impl FnOnce(Vec<(u32, &HipLayer)>) -> T) -> T {
    let (program, file) = (node.program, node.position().file);
    let layers = program.memoize(0, || collect_layers(program));
    let visible = layers.0.iter().filter(|(other, _)| program.are_compiled_together(**other, file));
    query(visible.map(|(file, layer)| (*file, layer)).collect())
}

/// The CUDA names that a HIP build of `node` defines. None if no HIP build compiles it.
pub fn find_hip_aliases(node: Node<'_>) -> Option<Vec<String>> {
    query_layers(node, |layers| {
        let is_shared = layers.iter().any(|(_, layer)| layer.includes_hip || layer.is_shim)
            && !is_in_vendor_branch(node.program, node.position());
        is_shared.then(|| layers.iter().flat_map(|(_, layer)| &layer.aliases).cloned().collect())
    })
}

/// Whether the project has its own layer between the code of `node` and the two platforms.
pub fn has_hip_shim(node: Node<'_>) -> bool {
    query_layers(node, |layers| layers.iter().any(|(_, layer)| layer.is_shim))
}

/// Whether only one platform compiles `node`, or the project defines its name for HIP.
pub fn is_handled_for_hip(node: Node<'_>) -> bool {
    let callee = node.child(Role::Callee).filter(|_| node.kind() == Kind::Call);
    let (name, at) = (callee.unwrap_or(node).word(), node.position());
    query_layers(node, |layers| {
        layers.iter().any(|(file, layer)| {
            layer.aliases.contains(name)
                || *file == at.file
                    && layer.platform_ranges.iter().any(|it| it.contains(&at.offset))
        })
    })
}

/// Whether a condition around `at` tells the two platforms apart.
fn is_in_vendor_branch(program: &Program, at: Position) -> bool {
    let source = program.source(at.file);
    source.conditions_at(at.offset).iter().any(|condition| {
        get_words(condition).any(|name| {
            let names_platform = name.split('_').any(|part| {
                matches!(part, "HIP" | "HIPCC" | "HIPBLAS" | "ROCM" | "NVCC" | "CUDART")
            });
            names_platform && source.guard() != Some(name.as_bytes())
        })
    })
}
