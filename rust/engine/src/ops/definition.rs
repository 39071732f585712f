//! Definitions and guards for code that another platform compiles.

use super::{OpContext, OpResult};
use crate::change::{Intent, RefusalReason, When};
use crate::includers::find_file_scope_users;
use crate::includes::GENERATED_BRANCH_COMMENT;
use cudaxform_facts::{Position, Source};

/// Returns the start of the outermost `#if` around `at` but for the include guard, or else `at`.
fn find_unconditional_position(source: &Source, at: Position) -> Position {
    let guard_depth = usize::from(source.guard().is_some());
    let mut open = Vec::new();
    for directive in source.lexed().directives.iter().take_while(|it| it.bytes.start <= at.offset) {
        match source.keyword(directive) {
            [b'i', b'f', ..] => open.push(directive.bytes.start),
            b"endif" => drop(open.pop()),
            _ => {}
        }
    }
    Position { offset: open.get(guard_depth).copied().unwrap_or(at.offset), ..at }
}

fn is_included(source: &Source, header: &str) -> bool {
    // The last directive of a guarded header closes the branch that holds all others.
    let guard_end = source.guard().and(source.lexed().directives.last());
    source
        .included_before(guard_end.map_or(usize::MAX, |it| it.bytes.start))
        .contains(&header.as_bytes())
}

pub fn add_definition(work: &mut OpContext<'_, '_>) -> OpResult {
    let (condition, guard, text) =
        (work.string("condition")?, work.string("guard")?, work.string("text")?);
    let program = work.run.program;
    if let Some(header) = &work.run.rules.helper_header {
        for user in find_file_scope_users(program, work.node.position()) {
            let source = program.source(user.file);
            let path = crate::scope::get_relative_path(&source.path, &header.path);
            if source.path != header.path && !is_included(source, path.as_str()) {
                let user = find_unconditional_position(source, user);
                work.add_intent(Intent::Include { user, header: format!("\"{path}\"") });
            }
        }
        work.add_intent(Intent::Definition { condition, text });
        return Ok(());
    }
    super::rename::check_name(work.node, &guard, "guard")?;
    let condition = if condition.contains("||") { format!("({condition})") } else { condition };
    let text = format!("#if {condition} && !defined({guard})\n#define {guard}\n{text}\n#endif");
    let user = find_unconditional_position(work.node.source(), work.node.position());
    work.add_intent(Intent::Helper { user, text });
    Ok(())
}

pub fn guard_include(work: &mut OpContext<'_, '_>) -> OpResult {
    if !work.node.is_header() {
        let reason = format!("`{}` is not the header of an `#include`", work.node.word());
        return Err(RefusalReason::new(
            work.node.position(),
            reason,
            "test `token.is_header` in `where`",
        ));
    }
    let (tokens, opening) =
        (work.node.anchor().alone(), format!("#if {}", work.string("condition")?));
    let closing = match work.string("otherwise")?.trim() {
        "" => "#endif".to_owned(),
        lines => format!("#else {GENERATED_BRANCH_COMMENT}\n{lines}\n#endif"),
    };
    for (when, text) in [(When::Before, opening), (When::After, closing)] {
        work.add_intent(Intent::Lines { tokens, when, text: text.into() });
    }
    Ok(())
}
