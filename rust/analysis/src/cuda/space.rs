//! Whether code runs on the host or on the device.

use cudaxform_facts::lex::is_word_byte;
use cudaxform_facts::{Condition, Kind, Node};

/// The execution space of the innermost lambda that declares one, or else of the function.
pub fn get_execution_space(code: Node<'_>) -> &'static str {
    let mut functions =
        leave_generic_lambda(code).ancestors().filter(|outer| outer.kind() == Kind::Function);
    let space = functions.find_map(|function| {
        if !function.is_lambda() {
            return Some(function.entity()?.execution_space());
        }
        let specifiers = get_lambda_specifiers(function)?;
        let has = |space| {
            specifiers
                .iter()
                .any(|word| word.split('_').any(|part| part.eq_ignore_ascii_case(space)))
        };
        has("device").then(|| if has("host") { "host-device" } else { "device" })
    });
    space.unwrap_or("host")
}

/// Whether only the host runs `code`: its function is the host's, or is for both sides and has
/// `code` under `#ifndef __CUDA_ARCH__`.
pub fn is_host_only(code: Node<'_>) -> bool {
    let excludes_device = |condition: Condition| {
        let expression = condition.expression.replace("defined (", "defined(");
        let expression =
            expression.replace("defined(__CUDA_ARCH__)", "1").replace("defined __CUDA_ARCH__", "1");
        expression != condition.expression && Condition { expression, ..condition }.is_dead(&[])
    };
    match get_execution_space(code) {
        "host-device" => {
            code.source().conditions_at(code.position().offset).into_iter().any(excludes_device)
        }
        space => space == "host",
    }
}

/// The words after a lambda's captures: as written, since nvcc's dialect hides them from the
/// parser, with the bodies of the macros among them; and the attributes that the parser got.
fn get_lambda_specifiers(lambda: Node<'_>) -> Option<Vec<&str>> {
    let (program, close) = (lambda.program, lambda.anchor().partner()?);
    let (at, body) = (close.spelling()?, lambda.body()?.tokens()?.first);
    let source = program.source(at.file);
    let following = (source.lexed().index_at(at.offset) + 1..).map(|index| source.word(index));
    let mut words: Vec<_> =
        following.take_while(|word| word.first().is_some_and(|&it| is_word_byte(it))).collect();
    let macros = program.find_macros_transitively(words.clone(), at.file);
    words.extend(macros.iter().flat_map(|definition| definition.get_body_words()));
    let attributes = close.through(body).iter().filter(|it| it.step(-3).text() == "__attribute__");
    let written = words.into_iter().filter_map(|word| str::from_utf8(word).ok());
    Some(written.chain(attributes.map(|token| token.text())).collect())
}

/// An instance of a generic lambda is a tree of its own, so only the written lambda has a scope.
pub fn leave_generic_lambda(node: Node<'_>) -> Node<'_> {
    if node.root().is_lambda() { node.as_written() } else { node }
}
