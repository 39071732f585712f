//! Rename and change-signature. Each is a generated rule, which runs on the whole project.

use crate::edits::{create_workspace_edit, describe_refusal, plan_changes};
use crate::positions::PositionMap;
use crate::signature::{SignatureChange, compare_signatures};
use crate::uri::resolve_uri;
use crate::workspace::Workspace;
use camino::{Utf8Path, Utf8PathBuf};
use cudaxform_driver::Project;
use cudaxform_engine::{Refusal, RuleError, Rules};
use cudaxform_facts::{Entity, Kind, Node, Position, Program, SymbolFlag, SymbolKind};
use gen_lsp_types::{PrepareRenamePlaceholder, TextDocumentPositionParams, WorkspaceEdit};
use miette::{IntoDiagnostic, Result, bail, miette};
use std::ops::Range;
use toml::{Table, toml};

/// The function at the cursor.
struct Target {
    name: String,
    qualified_name: String,
    /// The text of each parameter, from the declaration at the cursor if there is one.
    parameters: Vec<String>,
    /// A definition gives a parameter another name than that declaration does.
    has_other_names: bool,
    /// The file, line and column of each declaration, which tell it from its namesakes.
    declarations: Vec<(String, usize, usize)>,
    /// The bytes that the editor offers for editing, and their text.
    selection: (Range<usize>, String),
}

fn locate_cursor(
    workspace: &Workspace<'_>,
    cursor: &TextDocumentPositionParams,
) -> Option<(Utf8PathBuf, usize, PositionMap)> {
    let path = resolve_uri(&cursor.text_document.uri)?;
    let positions = workspace.documents.create_position_map(&path);
    Some((path, positions.get_offset(cursor.position)?, positions))
}

/// None if the cursor is on no function, so that the editor may ask another server.
pub fn prepare_rename(
    workspace: &mut Workspace<'_>,
    cursor: &TextDocumentPositionParams,
) -> Result<Option<PrepareRenamePlaceholder>> {
    let Some((path, offset, positions)) = locate_cursor(workspace, cursor) else { return Ok(None) };
    let snapshot = workspace.take_snapshot()?;
    let target = workspace
        .with_project(&snapshot, Vec::new(), |project, _| find_target(project, &path, offset))?;
    Ok(target.map(|Target { selection: (bytes, placeholder), .. }| PrepareRenamePlaceholder {
        range: positions.get_range(bytes),
        placeholder,
    }))
}

/// `new_text` is a name, or a name and a parameter list.
pub fn rename(
    workspace: &mut Workspace<'_>,
    cursor: &TextDocumentPositionParams,
    new_text: &str,
) -> Result<WorkspaceEdit> {
    let no_function = || miette!("the cursor is not on the name or the parameters of a function");
    let (path, offset, _) = locate_cursor(workspace, cursor).ok_or_else(no_function)?;
    workspace.invalidate_project();
    let snapshot = workspace.take_snapshot()?;
    // A project needs no rule file, but an invalid one could exclude files.
    let project_rules = match workspace.load_rules(&snapshot) {
        Err(error) if error.is::<RuleError>() => return Err(error),
        loaded => loaded.unwrap_or_default(),
    };
    workspace.with_project(&snapshot, Vec::new(), |project, documents| {
        let target = find_target(project, &path, offset)?.ok_or_else(no_function)?;
        let change = compare_signatures(&target.name, &target.parameters, new_text)?;
        if change == SignatureChange::default() {
            return create_workspace_edit(&[], documents);
        }
        if target.has_other_names && change.names_parameters() {
            bail!(
                help = "give the parameters the same names in each declaration",
                "a definition of `{}` names its parameters differently",
                target.name
            );
        }
        let rules = create_rules(&target, change)?.with_settings_of(project_rules);
        let (_, outcome) = plan_changes(project, &rules)?;
        if let Some(refusal) = outcome.refusals.first() {
            // The user wrote no rule, so advice about one would mislead.
            let remedy = match refusal.remedy.contains("rule") {
                true => "choose another name or signature, or make this change by hand".to_owned(),
                false => refusal.remedy.clone(),
            };
            return Err(describe_refusal(&Refusal { remedy, ..refusal.clone() }, project));
        }
        if outcome.rewrites.is_empty() {
            bail!("`{}` is excluded, or marked with `cudaxform: ignore`", target.name);
        }
        create_workspace_edit(&outcome.rewrites, documents)
    })
}

fn create_rules(target: &Target, change: SignatureChange) -> Result<Rules> {
    let create_condition = |function: &str| {
        let tests = target.declarations.iter().map(|(file, line, column)| {
            let file = serde_json::Value::from(file.as_str());
            format!("({function}.line == {line} and {function}.column == {column} and {function}.file == {file})")
        });
        tests.collect::<Vec<_>>().join(" or ")
    };
    let mut rules: Vec<Table> = Vec::new();
    let (edit, name) = (change.function_ops, globset::escape(&target.qualified_name));
    if !edit.is_empty() {
        let condition = create_condition("function");
        rules.push(
            toml! { id = "refactor" on = "function" name = name "where" = condition edit = edit },
        );
    }
    for (name, to) in change.parameter_types {
        let id = format!("retype-{}", rules.len());
        let condition =
            format!("param.name == '{name}' and ({})", create_condition("param.function"));
        let edit = vec![toml! { op = "set-type" to = to }];
        rules.push(toml! { id = id on = "param" "where" = condition edit = edit });
    }
    let text = toml::to_string(&toml! { version = 1 rule = rules }).into_diagnostic()?;
    Ok(Rules::parse("signature", &text)?)
}

fn find_target(project: &Project, path: &Utf8Path, offset: usize) -> Result<Option<Target>> {
    let session = project.start_session(Some(&Rules::default()))?;
    let program = &*session.program;
    let Some(cursor) = program.file(path).map(|file| Position { file, offset }) else {
        return Ok(None);
    };
    let mut found = find_named_functions(program, cursor);
    if found.is_empty() {
        found.extend(find_enclosing_signature(program, cursor));
    }
    let Some((node, function, bytes)) = found.first().cloned() else { return Ok(None) };
    let symbol = function.symbol();
    if found.iter().any(|(_, other, _)| *other != function) {
        bail!(
            help = "move the cursor to a declaration",
            "`{}` names several functions here",
            symbol.name()
        );
    }
    let declaration =
        Some(node).filter(|node| node.kind() == Kind::Function).or(function.primary());
    let get_names = |node: Node<'_>| {
        Vec::from_iter(node.parameters().into_iter().map(|it| it.word().to_owned()))
    };
    let names = declaration.map(get_names);
    let has_other_names = function.definitions().any(|it| Some(get_names(it)) != names);
    let items = declaration.and_then(Node::parameter_list).map_or_else(Vec::new, |list| list.items);
    let declarations = function.declarations().map(|each| {
        let Position { file, offset } = each.position();
        let source = program.source(file);
        let (line, column) = source.line_column(offset);
        let path = source.path.strip_prefix(&project.scope.root).unwrap_or(&source.path);
        (path.to_string(), line, column)
    });
    let mut declarations: Vec<_> = declarations.collect();
    declarations.sort();
    declarations.dedup();
    let parameters: Vec<_> = items.into_iter().map(|tokens| tokens.text()).collect();
    // An editor's input field has one line.
    let text = match bytes.len() == symbol.name().len() {
        true => symbol.name().to_owned(),
        false => format!("{}({})", symbol.name(), parameters.join(", ")),
    };
    Ok(Some(Target {
        name: symbol.name().to_owned(),
        qualified_name: symbol.qualified_name().to_owned(),
        parameters,
        has_other_names,
        declarations,
        selection: (bytes, text),
    }))
}

type Mention<'p> = (Node<'p>, Entity<'p>, Range<usize>);

/// The project's functions that the identifier at `cursor` names.
fn find_named_functions(program: &Program, cursor: Position) -> Vec<Mention<'_>> {
    let text = &program.source(cursor.file).bytes;
    let is_word = |byte: &&u8| cudaxform_facts::lex::is_word_byte(**byte);
    let (before, after) = text.split_at(cursor.offset.min(text.len()));
    let start = before.len() - before.iter().rev().take_while(is_word).count();
    let bytes = start..before.len() + after.iter().take_while(is_word).count();
    let name = str::from_utf8(&text[bytes.clone()]).unwrap_or_default();
    let functions = program
        .symbols_named(name)
        .filter(|symbol| symbol.kind() == SymbolKind::Function && !symbol.is(SymbolFlag::System));
    let mentions = functions.flat_map(|symbol| symbol.mentions().map(move |node| (node, symbol)));
    mentions
        .filter(|(node, _)| node.anchor().spelling() == Some(Position { offset: start, ..cursor }))
        .map(|(node, symbol)| (node, node.entity().unwrap_or(symbol.entity()), bytes.clone()))
        .collect()
}

/// The declaration whose parameter list holds `cursor`, with the bytes from its name to `)`.
fn find_enclosing_signature(program: &Program, cursor: Position) -> Option<Mention<'_>> {
    let declarations = program.nodes_of(Kind::Function).filter(|node| !node.is_lambda());
    declarations.filter(|node| node.position().file == cursor.file).find_map(|node| {
        let (start, end) = (node.position(), node.parameter_list()?.close.position());
        let holds_cursor = (start..=end).contains(&cursor);
        Some((node, node.entity().filter(|_| holds_cursor)?, start.offset..end.offset + 1))
    })
}
