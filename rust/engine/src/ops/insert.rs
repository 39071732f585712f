//! Adding statements, lines and includes.

use super::{OpContext, OpResult};
use crate::change::{Intent, Item, RefusalReason, When};
use crate::difference::Difference;
use crate::text::Text;
use cudaxform_facts::{Kind, Node, Position, Side, SymbolFlag, lex};

pub fn before(work: &mut OpContext<'_, '_>) -> OpResult {
    around(work, When::Before)
}

pub fn after(work: &mut OpContext<'_, '_>) -> OpResult {
    around(work, When::After)
}

fn around(work: &mut OpContext<'_, '_>, when: When) -> OpResult {
    let (node, text) = (work.node, work.text("text")?);
    if text.is_empty() {
        return Ok(());
    }
    work.evaluate(&text, []);
    let last = work.found.and_then(|found| found.last_statement).filter(|_| when == When::After);
    let code = if node.kind() == Kind::MacroUse { node.expansion() } else { last }.unwrap_or(node);
    if code.kind() != Kind::Function && code.statement().is_some() {
        let scoped = text.declares();
        return work.add_statement(code, when, text, scoped);
    }
    if code.is(cudaxform_facts::NodeFlag::Expression) && code.enclosing_function().is_some() {
        let reason = "no statement can be added here, since this is in a member initializer or a default argument";
        return Err(RefusalReason::by_hand(node.position(), reason));
    }
    let whole = std::iter::once(code)
        .chain(code.ancestors())
        .find(|outer| outer.is_declaration() && outer.kind() != Kind::Param)
        .unwrap_or(code);
    let mut tokens = whole
        .declaration_tokens()
        .ok_or_else(|| RefusalReason::by_hand(node.position(), "this has no text"))?;
    if whole.kind() == Kind::Include {
        tokens = node.anchor().alone();
    } else if whole.body().is_none() {
        let rest = std::iter::successors(Some(tokens.last), |token| {
            Some(token.next()).filter(|next| next.exists())
        });
        tokens.last = rest.into_iter().find(|token| token.text() == ";").unwrap_or(tokens.last);
    }
    work.add_intent(Intent::Lines { tokens, when, text });
    Ok(())
}

impl<'p> OpContext<'_, 'p> {
    pub(super) fn add_statement(
        &mut self,
        node: Node<'p>,
        when: When,
        text: Text<'p>,
        scoped: bool,
    ) -> OpResult {
        let statement = crate::edit::statement_of(node, when)?;
        if let Some(name) = declared_by(statement, &text).filter(|_| when == When::Before) {
            let reason = format!(
                "the new text would use `{}` before this statement declares it",
                name.word()
            );
            return Err(RefusalReason::new(
                name.position(),
                reason,
                "declare it in a statement of its own",
            ));
        }
        check_same_branch(node, statement)?;
        check_constexpr(statement.parent().unwrap_or(statement), &text)?;
        self.add_intent(Intent::Statement { node, when, text, scoped });
        Ok(())
    }

    pub(super) fn add_inside(
        &mut self,
        function: Node<'p>,
        when: When,
        text: Text<'p>,
    ) -> OpResult {
        let Some(block) = function.body().filter(|_| !text.is_empty()) else { return Ok(()) };
        if block.kind() != Kind::Block {
            return Err(RefusalReason::by_hand(block.position(), "this body is a `try` block"));
        }
        let earlier = self.change.intents.iter().find_map(|(step, intent)| match intent {
            Intent::Inside { block: twin, when: side, text }
                if *step == self.step_index && twin.site() == block.site() && *side == when =>
            {
                Some(text)
            }
            _ => None,
        });
        // The body may be empty in one build, and would then get a second copy in another layout.
        if earlier.is_some_and(|it| it.plain() == text.plain()) && block.children().next().is_none()
        {
            return Ok(());
        }
        if earlier.is_some_and(|it| it.plain() != text.plain()) {
            let reason = "builds with other macros need different statements in this body";
            return Err(RefusalReason::by_hand(block.position(), reason));
        }
        check_constexpr(block, &text)?;
        // Builds may share one brace of the body and differ in the other.
        let get_brace = |block: Node<'p>| {
            block.tokens().map(|it| if when == When::Before { it.first } else { it.last }.span())
        };
        let is_added = self.change.intents.iter().any(|(step, intent)| {
            matches!(intent, Intent::Inside { block: twin, .. }
                if *step == self.step_index && twin.site() != block.site() && get_brace(*twin) == get_brace(block))
        });
        if !is_added {
            self.add_intent(Intent::Inside { block, when, text });
        }
        Ok(())
    }
}

/// Refuses if directives split `statement`. Some build would then have the new text without `node`,
/// `node` without the text, or the text twice.
fn check_same_branch<'p>(node: Node<'p>, statement: Node<'p>) -> OpResult {
    let Some(tokens) = statement.statement_tokens() else { return Ok(()) };
    let (start, end, source) = (tokens.first.position(), tokens.last.position(), node.source());
    if start.file != node.position().file || !source.lexed().has_directive(start.offset..end.offset)
    {
        return Ok(());
    }
    let branches = [start, node.position(), end]
        .map(|it| source.conditions_at(it.offset).last().map(|it| it.branch));
    match branches.into_iter().flatten().max().filter(|_| branches != [branches[0]; 3]) {
        Some(offset) => {
            let reason = "this branch has only a part of the statement, so the new text and the match would be in different builds";
            let remedy = "put whole statements under the directive";
            Err(RefusalReason::new(Position { offset, ..start }, reason, remedy))
        }
        None => Ok(()),
    }
}

/// nvcc rejects a `constexpr` function whose body, `block`, always makes a call that is not constant.
fn check_constexpr(block: Node<'_>, text: &Text<'_>) -> OpResult {
    let function = block.parent().filter(|it| it.kind() == Kind::Function && !it.is_lambda());
    let symbol = function.and_then(Node::symbol);
    if !symbol.is_some_and(|it| it.is(SymbolFlag::Constexpr) && !it.is(SymbolFlag::Template)) {
        return Ok(());
    }
    let outline = text.outline();
    let words = lex::words(outline.as_bytes());
    let is_constant = |name: &str| {
        let mut callees = block.program.symbols_named(name).peekable();
        matches!(name, "assert" | "static_assert" | "sizeof" | "decltype" | "return")
            || !name.starts_with(|it: char| it.is_alphabetic() || it == '_')
            || callees.peek().is_some() && callees.all(|it| it.is(SymbolFlag::Constexpr))
    };
    let unconditional = words.windows(2).take_while(|it| it[0] != b"if");
    let mut callees = unconditional.filter(|it| it[1] == b"(").flat_map(|it| str::from_utf8(it[0]));
    callees.find(|name| !is_constant(name)).map_or(Ok(()), |name| {
        let reason =
            format!("this function is `constexpr`, and `{name}` in the new text may not be");
        Err(RefusalReason::new(block.position(), reason, "narrow the rule with `where`"))
    })
}

/// A name in the code that `text` copies, if it means something that `statement` declares.
fn declared_by<'p>(statement: Node<'p>, text: &Text<'p>) -> Option<Node<'p>> {
    text.spliced().find_map(|copied| {
        copied.subtree().filter(|name| name.kind() == Kind::Name).find(|&name| {
            let declaration = name.symbol().and_then(|symbol| symbol.declaration_near(name));
            declaration.is_some_and(|found| statement.contains(found) && !copied.contains(found))
        })
    })
}

pub fn at_start(work: &mut OpContext<'_, '_>) -> OpResult {
    inside(work, When::Before)
}

pub fn at_end(work: &mut OpContext<'_, '_>) -> OpResult {
    inside(work, When::After)
}

fn inside(work: &mut OpContext<'_, '_>, when: When) -> OpResult {
    let node = work.node;
    let specializations = node.entity().into_iter().flat_map(|function| function.definitions());
    let specializations =
        specializations.filter(|other| other.is(cudaxform_facts::NodeFlag::Specialization));
    for definition in std::iter::once(node).chain(specializations) {
        let text = work.text_for("text", definition, Vec::new())?;
        work.add_inside(definition, when, text)?;
    }
    Ok(())
}

pub fn argument(work: &mut OpContext<'_, '_>) -> OpResult {
    let (text, at) = (work.text("value")?, work.node.position());
    let list = work
        .node
        .list()
        .ok_or_else(|| RefusalReason::by_hand(at, "this call has no list of arguments"))?;
    if !text.is_empty() {
        work.evaluate(&text, []);
        for callee in work.node.callees() {
            work.declare_difference(Difference::rebind_within(callee.name(), work.node));
        }
        work.add_intent(Intent::List { index: list.items.len(), list, item: Item::Insert(text) });
    }
    Ok(())
}

pub fn include(work: &mut OpContext<'_, '_>) -> OpResult {
    let header = work.string("header")?;
    let name = header.trim_matches(['<', '>', '"']);
    if name.contains(['"', '<', '>', '\n', '\r']) {
        return Err(RefusalReason::new(
            work.node.position(),
            format!("{header:?} is not the name of a header"),
            "correct the rule's `header`",
        ));
    }
    // Code from a macro's body is edited there, so that is where the header is needed.
    let written = work.node.get_primary_token().all_edges(Side::Begin).first().map(|edge| edge.at);
    let header = if header.starts_with('<') { format!("<{name}>") } else { format!("\"{name}\"") };
    let (program, own) = (work.node.program, work.node.position());
    // A header cannot count on a macro of the source file that includes it.
    let is_provided =
        super::rename::macro_named(work.node, &work.string("for")?).is_some_and(|at| {
            let mut parses = program.parses_of(at.file).iter();
            match at.file == own.file {
                true => at.offset < own.offset,
                false => parses.all(|&parse| program.parses[parse].files[0] != at.file),
            }
        });
    if !name.is_empty() && !is_provided {
        work.add_intent(Intent::Include { user: written.unwrap_or(work.node.position()), header });
    }
    Ok(())
}

pub fn helper(work: &mut OpContext<'_, '_>) -> OpResult {
    let (node, guard, text) = (work.node, work.string("guard")?, work.string("text")?);
    if guard.is_empty() && !text.starts_with('#') {
        let reason = "the `text` of `add-helper` is code, and a header may bring in a second copy";
        return Err(RefusalReason::new(node.position(), reason, "give the op a `guard`"));
    }
    if !guard.is_empty() {
        super::rename::check_name(node, &guard, "guard")?;
    }
    // A helper may stand in for what the rule matches.
    let name =
        crate::select::subject(node, work.rule.on).map_or(node.word(), |symbol| symbol.name());
    work.declare_difference(Difference::rebind_everywhere(name));
    add_helper(work, node, &guard, text);
    Ok(())
}

/// Defines `text` ahead of `user`, under `guard` unless that is empty.
pub fn add_helper(work: &mut OpContext<'_, '_>, user: Node<'_>, guard: &str, mut text: String) {
    if !guard.is_empty() {
        // A later copy of the helper gives way to this one.
        work.declare_difference(Difference::rebind_everywhere(guard));
        text = format!("#ifndef {guard}\n#define {guard}\n{text}\n#endif");
    }
    // A macro may be defined where the types that the helper needs are not yet declared.
    let expanded = user.anchor().all_edges(Side::Begin).last().map(|edge| edge.at);
    work.add_intent(Intent::Helper { user: expanded.unwrap_or(user.position()), text });
}

pub fn group(work: &mut OpContext<'_, '_>) -> OpResult {
    let key = work.string("key")?;
    if work.step.template("blocked_by").is_some() {
        let obstacle = render_obstacle(work, "blocked_by")?;
        work.registry.blocked_groups.entry(key).or_insert(obstacle);
        return Ok(());
    }
    work.claim(super::Job::Group(key.clone()), "")?;
    work.registry.blocked_groups.get(&key).cloned().map_or(Ok(()), Err)
}

pub fn refuse(work: &mut OpContext<'_, '_>) -> OpResult {
    Err(render_obstacle(work, "why")?)
}

fn render_obstacle(
    work: &OpContext<'_, '_>,
    reason_key: &str,
) -> Result<RefusalReason, RefusalReason> {
    let render = |key| {
        let template = work.step.template(key);
        template.map(|it| work.run.render(work.rule, it, work.node, &work.bound, false)).transpose()
    };
    let (at, reason) = (work.node.position(), render(reason_key)?.unwrap_or_default());
    Ok(match render("remedy")? {
        Some(remedy) => RefusalReason::new(at, reason, remedy),
        None => RefusalReason::by_hand(at, reason),
    })
}
