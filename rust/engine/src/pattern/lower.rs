//! Converts tree-sitter's syntax tree into terms.

use super::term::{PatternError, Term, TermKind, WILDCARD, get_metavariable_name};
use crate::syntax::tokenize;
use std::cell::Cell;
use tree_sitter::Node;

const MAX_DEPTH: usize = 64;

type Lowered = Result<Term, PatternError>;

pub struct Lowering<'t> {
    text: &'t str,
    depth: Cell<usize>,
}

fn get_children(node: Node<'_>) -> Vec<Node<'_>> {
    node.children(&mut node.walk()).filter(|child| !child.is_extra()).collect()
}

fn get_named_children(node: Node<'_>) -> Vec<Node<'_>> {
    get_children(node).into_iter().filter(Node::is_named).collect()
}

fn make_error(node: Node<'_>, message: String, help: &'static str) -> PatternError {
    PatternError { message, help: Some(help), span: node.byte_range() }
}

fn reject_unsupported(node: Node<'_>) -> PatternError {
    let message = format!("a pattern cannot contain this {}", node.kind().replace('_', " "));
    make_error(node, message, "use a metavariable for it, and test that in `where`")
}

fn get_field<'n>(node: Node<'n>, name: &str) -> Result<Node<'n>, PatternError> {
    node.child_by_field_name(name).ok_or_else(|| reject_unsupported(node))
}

fn make_arguments(children: Vec<Term>) -> Term {
    Term::new(TermKind::Arguments, "", children)
}

/// The primary spelling of an operator.
fn normalize_operator(spelling: &str) -> &str {
    #[rustfmt::skip]
    const ALTERNATIVES: [(&str, &str); 11] = [
        ("and", "&&"), ("or", "||"), ("not", "!"), ("not_eq", "!="), ("compl", "~"), ("xor", "^"),
        ("bitand", "&"), ("bitor", "|"), ("and_eq", "&="), ("or_eq", "|="), ("xor_eq", "^="),
    ];
    ALTERNATIVES.iter().find(|(word, _)| *word == spelling).map_or(spelling, |(_, mark)| mark)
}

impl<'t> Lowering<'t> {
    pub fn new(text: &'t str) -> Lowering<'t> {
        Lowering { text, depth: Cell::new(0) }
    }

    fn get_text(&self, node: Node<'_>) -> &'t str {
        &self.text[node.byte_range()]
    }

    fn descend(&self, node: Node<'_>, lower: impl FnOnce() -> Lowered) -> Lowered {
        if self.depth.replace(self.depth.get() + 1) > MAX_DEPTH {
            let message = format!("the pattern nests more than {MAX_DEPTH} levels deep");
            return Err(make_error(node, message, "use a metavariable for the inner part"));
        }
        let term = lower();
        self.depth.update(|depth| depth - 1);
        term
    }

    pub fn lower_type<'n>(&self, nodes: impl IntoIterator<Item = Node<'n>>) -> Term {
        let words = nodes.into_iter().flat_map(|node| tokenize(self.get_text(node).as_bytes()));
        let words: Vec<_> = words.map(String::from_utf8_lossy).collect();
        Term::new(TermKind::Type, words.join(" "), Vec::new())
    }

    pub fn lower_expression(&self, node: Node<'_>) -> Lowered {
        let term = self.lower_argument(node)?;
        if term.is_list() {
            let message = format!("`$$${}` stands where one expression is required", term.text);
            return Err(make_error(node, message, "`$$$` is for arguments and statements"));
        }
        Ok(term)
    }

    fn lower_arguments(&self, list: Node<'_>) -> Lowered {
        let items = get_named_children(list).into_iter().map(|item| self.lower_argument(item));
        Ok(make_arguments(items.collect::<Result<_, _>>()?))
    }

    fn lower_argument(&self, node: Node<'_>) -> Lowered {
        self.descend(node, || self.lower_by_kind(node))
    }

    fn lower_by_kind(&self, node: Node<'_>) -> Lowered {
        let (text, children) = (self.get_text(node), get_named_children(node));
        let lower_field = |name| self.lower_expression(get_field(node, name)?);
        let make_operator = |kind, spelling: &str| {
            let operands = children.iter().map(|&operand| self.lower_expression(operand));
            Ok(Term::new(kind, normalize_operator(spelling), operands.collect::<Result<_, _>>()?))
        };
        let make_literal = |text: &str| Term::new(TermKind::Literal, text, Vec::new());
        Ok(match node.kind() {
            "parenthesized_expression" | "parameter_declaration" if children.len() == 1 => {
                self.lower_argument(children[0])?
            }
            "identifier"
            | "type_identifier"
            | "primitive_type"
            | "qualified_identifier"
            | "template_function" => self.lower_name(node)?,
            "number_literal" if text.starts_with(['-', '+']) => {
                Term::new(TermKind::Operator, &text[..1], vec![make_literal(&text[1..])])
            }
            "number_literal"
            | "char_literal"
            | "string_literal"
            | "raw_string_literal"
            | "concatenated_string"
            | "user_defined_literal"
            | "true"
            | "false"
            | "null" => make_literal(&text.replace("$$", "$")),
            "binary_expression"
            | "assignment_expression"
            | "unary_expression"
            | "pointer_expression"
            | "update_expression" => {
                let operator = get_field(node, "operator")?;
                let is_postfix = operator.end_byte() == node.end_byte();
                let kind = if is_postfix { TermKind::Postfix } else { TermKind::Operator };
                make_operator(kind, self.get_text(operator))?
            }
            "comma_expression" => make_operator(TermKind::Operator, ",")?,
            "conditional_expression" => make_operator(TermKind::Operator, "?")?,
            "subscript_expression" => {
                let indices = get_named_children(get_field(node, "indices")?);
                let [index] = indices[..] else { return Err(reject_unsupported(node)) };
                let operands = vec![lower_field("argument")?, self.lower_expression(index)?];
                Term::new(TermKind::Operator, "[", operands)
            }
            "field_expression" => self.lower_member(node)?,
            "call_expression" => self.lower_call(node)?,
            "cast_expression" => {
                let ty = self.lower_type([get_field(node, "type")?]);
                Term::new(TermKind::Cast, "(", vec![ty, lower_field("value")?])
            }
            "sizeof_expression" | "alignof_expression" => {
                let operand = match node.child_by_field_name("type") {
                    Some(ty) => self.lower_type([ty]),
                    None => lower_field("value")?,
                };
                Term::new(TermKind::Sizeof, self.get_text(get_children(node)[0]), vec![operand])
            }
            "compound_literal_expression" => {
                let ty = self.lower_type([get_field(node, "type")?]);
                let items = self.lower_arguments(get_field(node, "value")?)?;
                Term::new(TermKind::Braces, "", vec![ty, items])
            }
            "initializer_list" => {
                Term::new(TermKind::Braces, "", vec![self.lower_arguments(node)?])
            }
            "this" | "new_expression" | "delete_expression" | "gnu_asm_expression" => {
                self.lower_syntax(node)?
            }
            _ => return Err(reject_unsupported(node)),
        })
    }

    fn lower_template_arguments(&self, template: Node<'_>) -> Lowered {
        let arguments = get_named_children(get_field(template, "arguments")?);
        if let Some(&list) = arguments.iter().find(|&&it| self.get_text(it).contains("$$$")) {
            let message = "`$$$` cannot stand for template arguments".to_owned();
            return Err(make_error(list, message, "omit them to match every instance"));
        }
        let arguments = arguments.into_iter().map(|argument| self.lower_type([argument]));
        Ok(Term::new(TermKind::TemplateArguments, "", arguments.collect()))
    }

    fn lower_name(&self, node: Node<'_>) -> Lowered {
        let (mut path, mut last) = (String::new(), node);
        while last.kind() == "qualified_identifier" {
            let scope = last.child_by_field_name("scope");
            if let Some(scope) = scope.filter(|&it| self.get_text(it).contains(['$', '<'])) {
                let message = "a qualifier cannot have a metavariable or template arguments".into();
                return Err(make_error(scope, message, "`Class::f` matches every instance"));
            }
            path = path + scope.map_or("", |scope| self.get_text(scope)) + "::";
            last = get_field(last, "name")?;
        }
        let mut children = Vec::new();
        if last.kind() == "template_function" {
            children.push(self.lower_template_arguments(last)?);
            last = get_field(last, "name")?;
        }
        let word = self.get_text(last);
        Ok(match (word.strip_prefix("$$$"), get_metavariable_name(word)) {
            (None, None) => Term::new(TermKind::Name, path + &word.replace("$$", "$"), children),
            _ if !path.is_empty() => {
                let message = "a metavariable cannot have a qualifier".to_owned();
                return Err(make_error(node, message, "test its scope in `where`"));
            }
            (Some(""), _) => Term::new(TermKind::ListMetavariable, WILDCARD, children),
            (Some(name), _) => Term::new(TermKind::ListMetavariable, name, children),
            (_, Some(name)) => Term::new(TermKind::Metavariable, name, children),
        })
    }

    fn lower_member(&self, node: Node<'_>) -> Lowered {
        let (mut field, mut arguments) = (get_field(node, "field")?, None);
        if field.kind() == "dependent_name" {
            field = get_named_children(field)[0];
        }
        if field.kind() == "template_method" {
            arguments = Some(self.lower_template_arguments(field)?);
            field = get_field(field, "name")?;
        }
        let object = self.lower_expression(get_field(node, "argument")?)?;
        let name = Term::new(TermKind::Identifier, self.get_text(field), Vec::new());
        let children = [object, name].into_iter().chain(arguments).collect();
        Ok(Term::new(TermKind::Member, self.get_text(get_field(node, "operator")?), children))
    }

    fn lower_call(&self, node: Node<'_>) -> Lowered {
        let mut callee = self.lower_expression(get_field(node, "function")?)?;
        let mut arguments = self.lower_arguments(get_field(node, "arguments")?)?;
        let is_cast = matches!(
            &*callee.text,
            "static_cast" | "reinterpret_cast" | "const_cast" | "dynamic_cast"
        );
        if is_cast {
            let ty = callee.children.pop().and_then(|mut list| list.children.pop());
            let operand = arguments.children.pop().filter(|operand| !operand.is_list());
            let (ty, operand) = ty.zip(operand).ok_or_else(|| reject_unsupported(node))?;
            return Ok(Term::new(TermKind::Cast, callee.text, vec![ty, operand]));
        }
        let chevrons = get_children(node).into_iter().find(|it| it.kind() == "kernel_call_syntax");
        Ok(match chevrons {
            Some(chevrons) => {
                let configuration = self.lower_arguments(chevrons)?;
                Term::new(TermKind::Launch, "", vec![callee, configuration, arguments])
            }
            None => Term::new(TermKind::Call, "", vec![callee, arguments]),
        })
    }

    pub fn lower_statement(&self, node: Node<'_>) -> Lowered {
        self.descend(node, || match (node.kind(), &get_named_children(node)[..]) {
            ("expression_statement", []) => Ok(Term::new(TermKind::Block, "", Vec::new())),
            ("expression_statement", &[expression]) => {
                let term = self.lower_argument(expression)?;
                Ok(match term.kind {
                    TermKind::Metavariable => {
                        Term { kind: TermKind::StatementMetavariable, ..term }
                    }
                    TermKind::ListMetavariable => {
                        Term { kind: TermKind::StatementListMetavariable, ..term }
                    }
                    _ => term,
                })
            }
            ("compound_statement", children) => {
                let children = children.iter().filter(|&&child| self.get_text(child) != ";");
                let terms = children.map(|&child| self.lower_statement(child));
                let mut terms = terms.collect::<Result<Vec<_>, _>>()?;
                Ok(match &terms[..] {
                    [only] if !only.is_list() => terms.remove(0),
                    _ => Term::new(TermKind::Block, "", terms),
                })
            }
            ("declaration", _) => self.lower_declaration(node),
            (
                "if_statement" | "for_statement" | "for_range_loop" | "while_statement"
                | "do_statement" | "switch_statement" | "return_statement" | "break_statement"
                | "continue_statement" | "goto_statement" | "throw_statement",
                _,
            ) => self.lower_syntax(node),
            _ => Err(reject_unsupported(node)),
        })
    }

    fn lower_syntax(&self, node: Node<'_>) -> Lowered {
        let mut parts = Vec::new();
        self.collect_parts(node, &mut parts)?;
        // The tokens of a statement's node end before its semicolon.
        parts.pop_if(|last| last.kind == TermKind::Token && last.text == ";");
        Ok(Term::new(TermKind::Syntax, parts[0].text.clone(), parts))
    }

    fn collect_parts(&self, node: Node<'_>, parts: &mut Vec<Term>) -> Result<(), PatternError> {
        let make_token = |text: &str| Term::new(TermKind::Token, text, Vec::new());
        let children = get_children(node);
        if children.is_empty() || node.kind() == "string_literal" {
            parts.push(make_token(self.get_text(node)));
            return Ok(());
        }
        let is_field = |child, name| node.child_by_field_name(name) == Some(child);
        let is_range_loop = node.kind() == "for_range_loop";
        for child in children {
            let kind = child.kind();
            let is_body = is_field(child, "body")
                || is_field(child, "consequence")
                || (node.kind() == "else_clause" && child.is_named());
            let is_group = matches!(kind, "condition_clause" | "else_clause" | "init_statement")
                || matches!(kind, "new_declarator" | "argument_list" | "statement_identifier")
                || (kind.starts_with("gnu_asm_") && kind != "gnu_asm_expression")
                || (kind == "string_literal" && node.kind().starts_with("gnu_asm_"))
                || (node.kind() == "do_statement" && is_field(child, "condition"));
            if is_body {
                let mut body = self.lower_statement(child)?;
                if body.is_list() {
                    body = Term::new(TermKind::Block, "", vec![body]);
                }
                parts.push(Term::new(TermKind::Body, "", vec![body]));
            } else if is_range_loop && is_field(child, "declarator") {
                parts.push(self.lower_declaration(node)?);
            } else if !child.is_named() || is_group {
                self.collect_parts(child, parts)?;
            } else if is_range_loop && !is_field(child, "right") {
                // A specifier of the loop's variable, which its declaration holds.
            } else if is_field(child, "type") {
                parts.push(self.lower_type([child]));
            } else if kind == "declaration" {
                parts.push(self.lower_declaration(child)?);
                parts.extend(self.get_text(child).ends_with(';').then(|| make_token(";")));
            } else {
                parts.push(self.lower_expression(child)?);
            }
        }
        Ok(())
    }

    /// `node` is a declaration, or a range-based loop.
    fn lower_declaration(&self, node: Node<'_>) -> Lowered {
        let declarators: Vec<_> =
            node.children_by_field_name("declarator", &mut node.walk()).collect();
        let first = declarators.first().ok_or_else(|| reject_unsupported(node))?;
        let head = get_children(node).into_iter().take_while(|child| child != first);
        let head = head.filter(|child| !matches!(child.kind(), "for" | "("));
        let (ty, specifiers): (Vec<_>, Vec<_>) = head.partition(|&child| {
            node.child_by_field_name("type") == Some(child)
                || matches!(self.get_text(child), "const" | "volatile")
        });
        let mut specifiers: Vec<_> = specifiers.into_iter().map(|it| self.get_text(it)).collect();
        specifiers.sort_unstable();
        let lowered = declarators.into_iter().map(|each| self.lower_declarator(each, ty.clone()));
        let mut lowered = lowered.collect::<Result<Vec<_>, _>>()?;
        if node.kind() == "for_range_loop" {
            lowered[0].text = ":".to_owned();
        }
        Ok(Term::new(TermKind::Declaration, specifiers.join(" "), lowered))
    }

    fn lower_declarator<'n>(&self, mut node: Node<'n>, mut ty: Vec<Node<'n>>) -> Lowered {
        let (mut start, mut initializer, mut bounds) = ("", make_arguments(Vec::new()), Vec::new());
        while node.kind() != "identifier" {
            let mut children = get_children(node);
            node = match node.kind() {
                "init_declarator" | "function_declarator" if children.len() > 1 => {
                    start = &self.get_text(children[1])[..1];
                    initializer = match children[..] {
                        [_, _, value] => make_arguments(vec![self.lower_expression(value)?]),
                        _ => self.lower_arguments(children[1])?,
                    };
                    children[0]
                }
                "array_declarator" => {
                    let size = node.child_by_field_name("size");
                    let size = size.map(|size| self.lower_expression(size)).transpose()?;
                    bounds.insert(0, make_arguments(size.into_iter().collect()));
                    children[0]
                }
                "pointer_declarator" | "reference_declarator" if bounds.is_empty() => {
                    let inner = children.pop().ok_or_else(|| reject_unsupported(node))?;
                    ty.extend(children);
                    inner
                }
                _ => return Err(reject_unsupported(node)),
            };
        }
        let name = Term::new(TermKind::Identifier, self.get_text(node), Vec::new());
        let children = vec![self.lower_type(ty), name, make_arguments(bounds), initializer];
        Ok(Term::new(TermKind::Declarator, start, children))
    }
}
