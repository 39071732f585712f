//! The fields of tokens and files, which are facts about text as it is written.

use super::Ty::{Bool, List, Text};
use super::{FactKind, Ty, fields};
use cudaxform_facts::{FileId, Node, Owner, ParseId, Symbol, SymbolKind, lex};
use minijinja::Value;
use std::collections::BTreeSet;
use std::sync::Arc;

fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

fn texts(all: Vec<&[u8]>) -> Value {
    all.into_iter().map(text).collect()
}

fn is_tested(token: Node<'_>) -> bool {
    let before = |steps: isize| token.neighbour(-steps);
    token.directive().is_some()
        && (matches!(before(1), b"defined" | b"ifdef" | b"ifndef" | b"elifdef" | b"elifndef")
            || (before(2), before(1)) == (b"defined", b"("))
}

fn is_pasted(token: Node<'_>) -> bool {
    [1, -1].into_iter().any(|step| [step, 2 * step].map(|by| token.neighbour(by)) == [b"#"; 2])
}

fn split_arguments(token: Node<'_>) -> Option<Vec<&[u8]>> {
    let (source, lexed) = (token.source(), token.source().lexed());
    let skipped = isize::from(matches!(token.neighbour(1), b"volatile" | b"__volatile__"));
    if token.neighbour(1 + skipped) != b"(" {
        return None;
    }
    let open = lexed.index_at(token.position().offset).checked_add_signed(1 + skipped)?;
    let (mut arguments, mut start, mut depth) = (Vec::new(), lexed.lexemes[open].end as usize, 0);
    for (index, lexeme) in lexed.lexemes.iter().enumerate().skip(open + 1) {
        match source.word(index) {
            word @ (b"," | b")") if depth == 0 => {
                let argument = source.bytes[start..lexeme.start as usize].trim_ascii();
                arguments.extend((!argument.is_empty()).then_some(argument));
                start = lexeme.end as usize;
                if word == b")" {
                    return Some(arguments);
                }
            }
            b"(" | b"[" | b"{" => depth += 1,
            b")" | b"]" | b"}" => depth -= 1,
            _ => {}
        }
    }
    None
}

fn may_gain_arguments(token: Node<'_>) -> Option<bool> {
    let words = split_arguments(token)?.into_iter().flat_map(lex::words);
    let definitions = token.program.find_macros_transitively(words, token.position().file);
    Some(definitions.iter().any(|it| it.get_body_words().into_iter().any(|word| word == b",")))
}

fn is_own_header(user: Node<'_>, name: &[u8]) -> bool {
    user.program.could_be_own_header(user.position().file, &text(name))
}

fn get_project_includes(token: Node<'_>) -> Arc<Vec<String>> {
    struct ProjectIncludes(Arc<Vec<String>>);
    let (program, file) = (token.program, token.position().file);
    let list_includes = |&parse: &ParseId| {
        let sources = program.parses[parse].files.iter().map(|&it| program.source(it));
        let names = sources.flat_map(|source| {
            // The last directive of a guarded header closes the branch that holds all others.
            let guard_end = source.guard().and(source.lexed().directives.last());
            source.included_before(guard_end.map_or(usize::MAX, |it| it.bytes.start))
        });
        names.collect::<BTreeSet<_>>()
    };
    let includes = program.memoize(file, || {
        let by_parse = program.parses_of(file).iter().map(list_includes);
        let common = by_parse.reduce(|left, right| &left & &right).unwrap_or_default();
        ProjectIncludes(Arc::new(common.into_iter().map(text).collect()))
    });
    Arc::clone(&includes.0)
}

pub(super) fn list_languages(file: Node<'_>) -> BTreeSet<&'static str> {
    let program = file.program;
    let parses = program.parses_of(file.position().file).iter();
    let main_files = parses.map(|&parse| program.source(program.parses[parse].files[0]));
    let languages = main_files.map(|main| match main.path.extension() {
        _ if main.cuda => "cuda",
        Some("c") => "c",
        _ => "c++",
    });
    languages.collect()
}

fn included_before(token: Node<'_>) -> Value {
    let mut headers = token.source().included_before(token.position().offset);
    headers.retain(|name| !is_own_header(token, name));
    texts(headers)
}

fields! { TOKEN:
    "name": Text, Declaration, "The word or number; a header without its quotes or brackets; `<<<` or `>>>`, however it is spaced." => |f| f.node().word();
    "qualified_name": Text, Code, "That of what it names, such as `cudaDeviceProp::name`; else the same as `name`." => |f| token_key(f.node());
    "declared_in": Text, Code, "The file that first declares what it names." => |f| f.declared_in(f.node().meanings().find(|symbol| symbol.position().file != FileId::NONE)?);
    "is_header": Bool, Declaration, "It is the header of an `#include`." => |f| f.node().is_header();
    "owner": Text, Code, "Whose name it is. `library`: also where the project only announces the name, or stands in for it in some builds. `project`. `nobody`: no parse shows what it names, and the project has no such name. `unclear`: the project has one, it is a member, or the parses disagree." => |f| match f.node().name_owner() {
        Owner::Library => "library",
        Owner::Project => "project",
        Owner::Nobody => "nobody",
        Owner::Unclear => "unclear",
    };
    "readings": List(&Ty::Fact(FactKind::Expression)), Code, "The code that it is, for each expansion and instance. Empty where no parse read it." => |f| f.others(FactKind::Expression, f.node().readings());
    "directive": Text, Declaration, "The directive that it is in, such as `if` or `define`." => |f| text(f.node().source().keyword(f.node().directive()?));
    "tested": Bool, Declaration, "A directive only asks whether it is defined." => |f| is_tested(f.node());
    "pasted": Bool, Declaration, "It is an operand of `##`." => |f| is_pasted(f.node());
    "before": Text, Declaration, "The word or mark before it." => |f| text(f.node().neighbour(-1));
    "qualifier": Text, Declaration, "The word before the `::` that precedes it, such as `thrust`." => |f| (f.node().neighbour(-1) == b":" && f.node().neighbour(-2) == b":").then(|| text(f.node().neighbour(-3)))?;
    "after": Text, Declaration, "The word or mark after it." => |f| text(f.node().neighbour(1));
    "arguments": List(&Text), Declaration, "The arguments as written in the parentheses after it, or after a `volatile` there. Absent if there are no parentheses." => |f| texts(split_arguments(f.node())?);
    "may_gain_arguments": Bool, Code, "A macro in those arguments has a comma in its definition." => |f| may_gain_arguments(f.node())?;
    "between_brackets": Bool, Code, "Its directive, or an `#include` that leads to its file, is between brackets, as in `extern \"C\"`." => |f| f.node().directive().is_some() && crate::includers::is_read_between_brackets(f.node().program, f.node().position());
    "included_before": List(&Text), Declaration, "The libraries' headers that its file has included whenever it gets here." => |f| included_before(f.node());
    "included_by_project": List(&Text), Code, "The headers that the project's files include by name in every build of its file." => |f| Value::from_dyn_object(get_project_includes(f.node()));
    "hip_aliases": List(&Text), Code, "The CUDA names that a HIP build of it defines as HIP's." => |f| super::hip::find_hip_aliases(f.node()).unwrap_or_default();
    "source": Ty::Fact(FactKind::File), Declaration, "The file that it is in." => |f| f.other(FactKind::File, f.node().file_node()?);
}

fields! { FILE:
    "cuda": Bool, Code, "It is compiled as CUDA, and not only included." => |f| f.node().source().cuda;
    "languages": List(&Text), Code, "Which of `c`, `c++` and `cuda` it is read as." => |f| Value::from_iter(list_languages(f.node()));
    "leading_includes": List(&Text), Code, "The headers that it always includes before any code and any header of the project." => |f| texts(f.node().source().leading_includes(|name| is_own_header(f.node(), name)));
}

/// The qualified name of what a token names, a library's if the parses disagree; else its own.
pub fn token_key(token: Node<'_>) -> &str {
    let meanings = token.meanings().filter(|symbol| symbol.kind() != SymbolKind::Header);
    let symbol = meanings.min_by_key(|symbol| !symbol.is(cudaxform_facts::SymbolFlag::System));
    symbol.map_or(token.word(), get_match_key)
}

/// The qualified name, without the namespace that `THRUST_CUB_WRAPPED_NAMESPACE` adds.
pub fn get_match_key(symbol: Symbol<'_>) -> &str {
    let name = symbol.qualified_name();
    let is_wrapped = |inner: &&str| {
        symbol.is(cudaxform_facts::SymbolFlag::System)
            && (inner.starts_with("cub::") || inner.starts_with("thrust::"))
    };
    name.split_once("::").map(|(_, inner)| inner).filter(is_wrapped).unwrap_or(name)
}
