//! Runs the search of each rule that has a pattern, and gives its captures to templates.

use crate::change::RefusalReason;
use crate::fields::FactKind;
use crate::outcome::Unmatched;
use crate::pattern::{self, Capture, Found, Match, NameProblem};
use crate::rules::{On, Problem, Rule};
use crate::run::{Bound, Run};
use cudaxform_facts::{Kind, Node, NodeFlag, Program, Role, Side, SymbolFlag, SymbolKind};

const MAX_SUGGESTIONS: usize = 3;
const MAX_QUOTED_BYTES: usize = 100;

impl<'p> Run<'p> {
    pub fn search_pattern(&self, rule: &'p Rule) -> Found<'p> {
        let accepts = |node, candidate: &Match<'p>| {
            is_of_kind(node, rule.on)
                && self.test_condition(rule, node, Some(candidate)).unwrap_or(true)
        };
        let mut found = pattern::search(self.program, &rule.pattern, &self.effects, &accepts);
        if rule.edits() {
            found.mark_partial_sites(self.program);
        }
        if let Some(words) = &rule.pattern.replacement_words {
            found.sites.retain(|&node, _| self.files.take(rule, node) && !defines_fix(rule, node));
            if !words.contains(rule.on.get_binding_name()) && !words.contains("expression") {
                found.remove_overlaps(|name| words.contains(name));
            }
        }
        found
    }

    /// How the pattern of `rule` matches `node`. A rule with no pattern gives one `None`.
    pub fn get_matches(&self, rule: &Rule, node: Node<'p>) -> Vec<Option<&Match<'p>>> {
        let site = self.get_found(rule).and_then(|found| found.sites.get(&node));
        site.map_or(vec![None], |site| site.matches.iter().map(Some).collect())
    }

    pub fn get_found(&self, rule: &Rule) -> Option<&Found<'p>> {
        self.found.get()?.get(&*rule.id)
    }

    /// The pattern's names that nothing declares, and an obstacle for each that is ambiguous.
    pub fn report_names(&self, rule: &Rule, unmatched: &mut Vec<Unmatched>) -> Vec<RefusalReason> {
        let mut obstacles = Vec::new();
        for problem in self.get_found(rule).into_iter().flat_map(|found| &found.problems) {
            match problem {
                NameProblem::Undeclared(_) if rule.from_pack || self.scope.one_file => {}
                NameProblem::Undeclared(name) => {
                    let detail = Some(describe_undeclared(self.program, name));
                    unmatched.push(Unmatched { rule: rule.id.clone(), key: "pattern", detail });
                }
                NameProblem::Indirect(node) if rule.edits() && self.files.take(rule, *node) => {
                    let reason = format!(
                        "`{}` gets its arguments from the use of another macro",
                        node.word()
                    );
                    obstacles.push(RefusalReason::by_hand(node.position(), reason));
                }
                NameProblem::Indirect(_) => {}
                NameProblem::Ambiguous(name, symbols) => {
                    let names = symbols.iter().map(|symbol| match symbol.is(SymbolFlag::Local) {
                        true => format!("a local `{}`", symbol.name()),
                        false => format!("`{}`", symbol.qualified_name()),
                    });
                    let names = names.collect::<Vec<_>>().join(", ");
                    let mentions = symbols.iter().flat_map(|symbol| symbol.mentions());
                    obstacles.extend(mentions.take(1).map(|mention| {
                        let reason = format!("`{name}` in the pattern could mean any of: {names}");
                        RefusalReason::new(
                            mention.position(),
                            reason,
                            "qualify the name in the pattern",
                        )
                    }));
                }
            }
        }
        obstacles
    }
}

/// Whether `node` is in the function or the macro that the fix uses, which would then use itself.
fn defines_fix(rule: &Rule, node: Node<'_>) -> bool {
    let code = node.find_expansions().first().copied().unwrap_or(node);
    let macros = node.get_primary_token().all_edges(Side::Begin).into_iter().filter_map(|edge| {
        let source = node.program.source(edge.at.file);
        str::from_utf8(source.macro_name(source.definition_at(edge.at.offset)?)).ok()
    });
    let function = code.enclosing_function().map(Node::word);
    macros.chain(function).any(|name| rule.pattern.introduces_callee(name))
}

fn is_of_kind(node: Node<'_>, on: On) -> bool {
    match on {
        On::Call => node.kind() == Kind::Call,
        On::Macro => node.kind() == Kind::MacroUse,
        On::Statement => {
            // It expands to nothing, to a declaration, or to more than one statement.
            let is_irregular = node.find_expansions().iter().all(|it| !it.is(NodeFlag::Expression));
            if let Some(invocation) = node.get_invocation().filter(|_| is_irregular) {
                return node.source().word(node.source().lexed().index_at(invocation.range.end))
                    == b";"
                    || node.find_expansions().iter().any(|it| it.role() == Role::Body);
            }
            let node = node.find_expansions().first().copied().unwrap_or(node);
            node.role() == Role::Body || node.kind() == Kind::Variable
        }
        _ => true,
    }
}

/// The names that templates see beside the match `node`, or in its place.
pub fn get_bindings<'p>(
    rule: &Rule,
    node: Node<'p>,
    found: Option<&Match<'p>>,
) -> Vec<(&'p str, Bound<'p>)> {
    let code = node.find_expansions().first().copied().unwrap_or(node);
    let own = match rule.on {
        On::Statement => Some(("statement", Bound::Capture(Capture::Statement(code)))),
        On::Loop => None,
        _ => found.map(|_| ("expression", Bound::Fact(FactKind::Expression, code))),
    };
    // A later binding hides an earlier one, and templates read the first occurrence.
    let captures = found.into_iter().flat_map(|found| found.captures.iter().rev());
    own.into_iter().chain(captures.map(|(name, it)| (*name, Bound::Capture(it.clone())))).collect()
}

/// The start of the text of `node`, for a message.
pub fn quote_match(node: Node<'_>) -> String {
    let text = node.get_invocation_text().or_else(|| node.text()).unwrap_or_default();
    let line = text.lines().next().unwrap_or_default();
    let line = line[..line.floor_char_boundary(MAX_QUOTED_BYTES)].trim_end();
    format!("`{line}{}`", if line.len() < text.len() { " ..." } else { "" })
}

fn describe_undeclared(program: &Program, name: &str) -> String {
    let symbols =
        program.get_symbols().filter(|it| it.kind() != SymbolKind::Header && !it.name().is_empty());
    let known = symbols.map(|symbol| (symbol.name(), symbol.qualified_name()));
    let word = name.rsplit("::").next().unwrap_or(name);
    let nearest = Problem::find_nearest(word, known, MAX_SUGGESTIONS);
    let nearest: Vec<_> = nearest.into_iter().map(|name| format!("`{name}`")).collect();
    let suggestion = if nearest.is_empty() {
        String::new()
    } else {
        format!("; the nearest names are {}", nearest.join(", "))
    };
    format!("the pattern names `{name}`, which no file of the project declares or uses{suggestion}")
}
