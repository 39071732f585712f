//! Which files and lines a rule may match and edit.

use crate::rules::{Property, Rule, Rules};
use crate::scope::Scope;
use camino::Utf8Path;
use cudaxform_facts::{FileId, Kind, Node, NodeFlag, Position, Program, Source, SymbolFlag};
use rustc_hash::FxHashMap;

pub const EXCLUDED: &str = "is excluded";
/// Rules still match there, so that a generated source is not passed over in silence.
pub const GENERATED: &str = "is generated, or in a build directory";

/// What the options, `exclude` and `ignore` comments say about each file.
pub struct Files<'p> {
    program: &'p Program,
    /// By file: its path as `files` globs see it, and why it is off limits.
    paths: FxHashMap<FileId, (String, Option<&'static str>)>,
    selected: Option<Vec<FileId>>,
    /// Whether a file that only unbuilt ones read is off limits to rules on facts.
    only_built: bool,
    one_file: bool,
    /// By file and line: the rules to skip, or none for all.
    ignored: FxHashMap<(FileId, usize), Vec<String>>,
}

impl<'p> Files<'p> {
    pub fn new(program: &'p Program, rules: &Rules, scope: &Scope) -> Files<'p> {
        let selected = (!scope.selected.is_empty()).then(|| {
            let inside = |source: &Source| {
                scope.selected.iter().any(|chosen| source.path.starts_with(chosen))
            };
            program
                .project_sources()
                .filter(|(_, source)| inside(source))
                .map(|(file, _)| file)
                .collect()
        });
        let mut files = Files {
            program,
            paths: FxHashMap::default(),
            selected,
            only_built: scope.only_built,
            one_file: scope.one_file,
            ignored: FxHashMap::default(),
        };
        for (file, source) in program.project_sources() {
            let barred = if !source.path.starts_with(&scope.root) {
                Some("is outside the root")
            } else if rules.excludes(&source.path, &scope.root) {
                Some(EXCLUDED)
            } else if !scope.one_file && forbids_edits(source) {
                Some(GENERATED)
            } else {
                let mut directories = scope.build_directories.iter();
                directories.find_map(|it| source.path.strip_prefix(it).ok()).map(|relative| {
                    if relative.starts_with("_deps") {
                        "is a dependency that CMake fetched"
                    } else {
                        GENERATED
                    }
                })
            };
            files.paths.insert(file, (rules.relative(&source.path, &scope.root), barred));
            files.ignored.extend(ignore_comments(source).map(|(line, ids)| ((file, line), ids)));
        }
        files
    }

    /// Why a file cannot be written.
    pub fn get_write_restriction(&self, file: FileId) -> Option<&'static str> {
        self.paths.get(&file).map_or(Some("is a system header"), |(_, barred)| *barred)
    }

    pub fn in_globs(&self, rule: &Rule, file: FileId) -> bool {
        rule.files
            .as_ref()
            .is_none_or(|globs| self.paths.get(&file).is_some_and(|(path, _)| globs.is_match(path)))
    }

    pub fn admit(&self, rule: &Rule, file: FileId) -> bool {
        let selected =
            self.selected.as_ref().is_none_or(|selected| selected.binary_search(&file).is_ok());
        let mut parses = self.program.parses_of(file).iter();
        let is_bystander = self.only_built
            && !rule.on.is_written()
            && parses.all(|&parse| self.program.parses[parse].unbuilt);
        selected
            && !is_bystander
            && self.get_write_restriction(file).is_none_or(|why| why == GENERATED)
            && self.in_globs(rule, file)
    }

    fn is_for_other_builds(&self, rule: &Rule, at: Position) -> bool {
        !rule.common_to.is_empty() && {
            let conditions = self.program.source(at.file).conditions_at(at.offset);
            let mut builds = rule.common_to.iter();
            builds.any(|values| conditions.iter().any(|each| each.is_ruled_out_by(values)))
        }
    }

    pub fn ignores(&self, rule: &Rule, at: Position) -> bool {
        self.is_for_other_builds(rule, at)
            || !self.ignored.is_empty() && {
                let line = self.program.source(at.file).line_column(at.offset).0;
                self.ignored
                    .get(&(at.file, line))
                    .is_some_and(|ids| ids.is_empty() || ids.contains(&rule.id))
            }
    }

    /// Whether a rule may match this node, as far as its place goes. A function is at each of its
    /// declarations, except where another program's function of the same name shares them.
    pub fn take(&self, rule: &Rule, node: Node<'p>) -> bool {
        let mut places = vec![node];
        if node.kind() == Kind::Function
            && let Some(function) = node.entity()
        {
            places.extend(function.declarations().filter(|other| !other.is(NodeFlag::Definition)));
        }
        // Other files cannot see a comment on the definition, so `check_linkage` refuses this case.
        let is_shared = self.one_file
            && places.len() > 1
            && node.is(NodeFlag::Definition)
            && node.symbol().is_some_and(|it| it.is(SymbolFlag::ExternC));
        let mut commented = places
            .iter()
            .skip(usize::from(is_shared && rule.has_op_with(Property::ChangesParameters)));
        places.iter().any(|node| self.admit(rule, node.position().file))
            && !commented.any(|&node| self.ignores_node(rule, node))
    }

    pub fn ignores_node(&self, rule: &Rule, node: Node<'p>) -> bool {
        if self.ignored.is_empty() && rule.common_to.is_empty() {
            return false;
        }
        let whole = node.tokens().filter(|_| !node.is_declaration());
        let first = node.declaration_tokens().map(|tokens| tokens.first);
        let tokens =
            [Some(node.anchor()), first, whole.map(|tokens| tokens.last)].into_iter().flatten();
        let mut edges = tokens.flat_map(|token| token.all_edges(cudaxform_facts::Side::Begin));
        edges.any(|edge| self.ignores(rule, edge.at))
    }
}

/// Whether a comment at the start of `source` says that a program wrote it.
fn forbids_edits(source: &Source) -> bool {
    let head = source.bytes[..source.bytes.len().min(400)].to_ascii_lowercase();
    [&b"generated"[..], b"do not edit"]
        .iter()
        .all(|text| memchr::memmem::find(&head, text).is_some())
}

impl Rules {
    /// A path as the globs of `files` and `exclude` see it.
    fn relative(&self, path: &Utf8Path, root: &Utf8Path) -> String {
        let directory = self.directory.as_deref().unwrap_or(root);
        let shared = directory
            .ancestors()
            .enumerate()
            .find_map(|(up, base)| Some((up, path.strip_prefix(base).ok()?)));
        shared.map_or(path.to_string(), |(up, rest)| "../".repeat(up) + rest.as_str())
    }

    /// Whether a file that no parse has read could hold what a rule's `name` or `files` asks for.
    pub fn may_find(&self, rule: &Rule, key: &str, root: &Utf8Path, file: &Source) -> bool {
        if key == "files" {
            return rule.files.iter().any(|globs| globs.is_match(self.relative(&file.path, root)));
        }
        let mut words = (0..file.lexed().lexemes.len()).map(|index| file.word(index));
        words.any(|word| str::from_utf8(word).is_ok_and(|word| rule.lists(word)))
    }

    pub fn excludes(&self, path: &Utf8Path, root: &Utf8Path) -> bool {
        !self.exclude.is_empty() && {
            let relative = self.relative(path, root);
            self.exclude.iter().any(|globs| globs.is_match(&relative))
        }
    }
}

/// The line that each `cudaxform: ignore` covers, and the rules that it names.
fn ignore_comments(source: &Source) -> impl Iterator<Item = (usize, Vec<String>)> {
    let marked = memchr::memmem::find(&source.bytes, b"cudaxform:").is_some();
    let comments = marked.then(|| &source.lexed().comments).into_iter().flatten();
    comments.filter_map(|comment| {
        let text = String::from_utf8_lossy(&source.bytes[comment.clone()]);
        let rest = text.split_once("cudaxform:")?.1.trim_start().strip_prefix("ignore")?;
        let ids = rest.strip_prefix('(').and_then(|rest| rest.split_once(')')).map(|(ids, _)| ids);
        let ids = ids.into_iter().flat_map(|ids| ids.split(',')).map(|id| id.trim().to_owned());
        let before = &source.bytes[source.line_at(comment.start).start..comment.start];
        let after = &source.bytes[comment.end..source.line_at(comment.end).end];
        let alone = before.trim_ascii().is_empty() && matches!(after.trim_ascii(), b"" | b"\\");
        Some((source.line_column(comment.end).0 + usize::from(alone), ids.collect()))
    })
}
