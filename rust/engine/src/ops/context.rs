//! The state that ops share while they plan changes.

use super::Declarator;
use super::matched::Matched;
use crate::change::{Change, Intent, RefusalReason};
use crate::difference::Difference;
use crate::includers::find_file_scope_users;
use crate::pattern::Match;
use crate::rules::{Rule, Step};
use crate::run::{Bound, Run};
use crate::syntax::OperandUse;
use crate::text::Text;
use cudaxform_facts::{
    Entity, EntityId, FileId, LinkKind, Node, NodeId, ParseId, Site, SymbolFlag, SymbolId, Type,
    TypeKind,
};
use rustc_hash::FxHashMap;

pub(super) type OpResult = Result<(), RefusalReason>;

/// Work that several matches need, and that one does for all.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Job {
    /// An op of a rule, on an entity or a signature group.
    Entity(usize, usize, EntityId),
    SignatureGroup(usize, usize, u32),
    /// The check of a signature group that already has the parameter.
    Present(usize, usize, u32),
    Site(usize, usize, Site),
    /// A parameter that is passed down to a function, by whichever rule.
    PassDown(String, u32),
    /// A named piece of work in one function.
    InFunction(String, EntityId),
    /// The work that moves to one stream together.
    StreamGroup(u32),
    /// The wait at the end of a constructor.
    ConstructorWait(NodeId),
    /// The vote at a branch, by its node.
    LaneMask(NodeId),
    /// The key of a `group` op.
    Group(String),
    /// A component of a plan to change types, by the plan's id.
    Component(usize, usize),
}

#[derive(Default)]
pub struct SharedEditRegistry {
    /// Which change did each job, and with what text.
    pub(super) jobs: FxHashMap<Job, (usize, String)>,
    pub unread_libraries: Vec<ParseId>,
    /// What an op leaves as it is and reports, each with the index of the op's rule.
    pub notes: Vec<(usize, cudaxform_facts::Position, String)>,
    /// An address is held somewhere, where any file could put another.
    pub has_pointers: bool,
    /// Places in inactive branches, which are worth a parse though no name in them is watched.
    pub unread_branches: Vec<cudaxform_facts::Position>,
    /// The functions and declarations whose other builds are among those.
    pub(super) requested_functions: rustc_hash::FxHashSet<NodeId>,
    pub(super) requested_declarations: rustc_hash::FxHashSet<NodeId>,
    /// Names that do not change, with their declaring files. Code that spells one may be affected.
    pub related_names: indexmap::IndexSet<(String, FileId)>,
    pub(super) has_requested_stream_branches: bool,
    pub(super) type_plan_count: usize,
    /// By function, the branches that have a lane mask, in the order of their numbers.
    pub(super) mask_numbers: FxHashMap<Site, indexmap::IndexSet<Site>>,
    /// The same for the branches in macros, by file and range.
    pub(super) macro_masks: indexmap::IndexSet<(FileId, std::ops::Range<usize>)>,
    /// By key of a `group` op, what refuses the changes that join it.
    pub(super) blocked_groups: FxHashMap<String, RefusalReason>,
    /// The functions whose callers have had their inactive branches requested.
    pub(super) watched_callees: rustc_hash::FxHashSet<EntityId>,
    /// By function and name, the change that adds such a parameter.
    pub(super) parameters: FxHashMap<(EntityId, String), usize>,
    /// By new name and old name, the entities that are renamed.
    pub(super) renamed: FxHashMap<String, indexmap::IndexMap<String, Vec<EntityId>>>,
    /// By rule and step, then by structure: the roots that its definition must precede.
    pub(super) structures: FxHashMap<(usize, usize), FxHashMap<String, Vec<NodeId>>>,
    /// By structure and the root that it precedes: the types of its fields, and its definition.
    pub(super) structure_definitions: FxHashMap<(String, NodeId), (String, String)>,
    /// By rule, variable and function.
    pub(super) sharers: FxHashMap<(usize, SymbolId, NodeId), Sharers>,
    /// By function, type and the call that ends a value: whether some caller has one to pass down.
    pub(super) reachable: FxHashMap<(EntityId, String, String), bool>,
    /// The arrays of arguments for graph nodes whose kernel is not in view.
    pub(super) blind_launches: std::cell::OnceCell<Vec<NodeId>>,
}

/// One match, as the ops of its rule work on it.
pub struct OpContext<'w, 'p> {
    pub(super) run: &'w Run<'p>,
    pub(super) rule: &'p Rule,
    pub(super) step: &'p Step,
    pub(super) step_index: usize,
    pub(super) node: Node<'p>,
    /// Every node that the rule matches.
    pub(super) matched: &'w Matched<'p>,
    pub(super) registry: &'w mut SharedEditRegistry,
    pub(super) index: usize,
    pub(super) change: &'w mut Change<'p>,
    /// How the rule's pattern matches, if it has one.
    pub(super) found: Option<&'w Match<'p>>,
    pub(super) bound: Vec<(&'p str, Bound<'p>)>,
    /// Set by an op that leaves the rest of the rule nothing to do.
    pub(super) finished: bool,
    pub(super) operands: Operands<'p>,
}

impl<'p> OpContext<'_, 'p> {
    /// Renders a key for `node`, which is the match or another of the same rule.
    pub(super) fn text_for(
        &mut self,
        key: &str,
        node: Node<'p>,
        extra: Vec<(&'static str, Bound<'p>)>,
    ) -> Result<Text<'p>, RefusalReason> {
        let Some(template) = self.step.template(key) else { return Ok(Text::default()) };
        let outer = self.bound.len();
        self.bound.extend(extra);
        let rendered = self.run.render(self.rule, template, node, &self.bound, true);
        self.bound.truncate(outer);
        Text::parse(self.run.program, &rendered?)
            .map_err(|why| RefusalReason::new(node.position(), why, "change the rule's template"))
    }

    pub(super) fn text(&mut self, key: &str) -> Result<Text<'p>, RefusalReason> {
        self.text_for(key, self.node, Vec::new())
    }

    pub(super) fn string(&mut self, key: &str) -> Result<String, RefusalReason> {
        Ok(self.text(key)?.plain())
    }

    pub(super) fn declarator(&mut self) -> Result<Declarator, RefusalReason> {
        Declarator::parse(&self.string("decl")?).map_err(|why| {
            RefusalReason::new(self.node.position(), why, "correct the rule's `decl`")
        })
    }

    pub(super) fn add_intent(&mut self, intent: Intent<'p>) {
        let find_users = |user| find_file_scope_users(self.run.program, user).into_iter();
        let intents: Vec<_> = match intent {
            Intent::Helper { user, text } => {
                find_users(user).map(|user| Intent::Helper { user, text: text.clone() }).collect()
            }
            Intent::Include { user, header } if header.starts_with('<') => find_users(user)
                .map(|user| Intent::Include { user, header: header.clone() })
                .collect(),
            other => return self.change.intents.push((self.step_index, other)),
        };
        self.change.intents.extend(intents.into_iter().map(|it| (self.step_index, it)));
    }

    /// Tells verification that the change intends `difference`.
    pub(super) fn declare_difference(&mut self, difference: Difference) {
        if self.change.differences.last() != Some(&difference) {
            self.change.differences.push(difference);
        }
    }

    /// Whether a job falls to this change. If another did it, the two stand or fall together.
    pub(super) fn claim(&mut self, job: Job, text: &str) -> Result<bool, RefusalReason> {
        let Some((owner, earlier)) = self.registry.jobs.get(&job) else {
            self.registry.jobs.insert(job, (self.index, text.to_owned()));
            return Ok(true);
        };
        self.change.relies_on.push(*owner);
        if earlier == text {
            return Ok(false);
        }
        let reason = format!(
            "one match needs `{earlier}` and another `{text}`, for something that they share"
        );
        Err(RefusalReason::new(
            self.node.position(),
            reason,
            "make the rule give both the same text",
        ))
    }

    /// Whether a job falls to this change, now or did before: each instance of a template asks.
    pub(super) fn owns(&mut self, job: Job) -> Result<bool, RefusalReason> {
        Ok(self.claim(job.clone(), "")? || self.registry.jobs[&job].0 == self.index)
    }

    pub(super) fn entity_job(&self, entity: Entity<'p>) -> Job {
        Job::Entity(self.change.rule, self.step_index, entity.id)
    }

    /// Checks what every change to a signature or a type needs, and has the audit watch the name.
    pub(super) fn prepare_to_change(&mut self, entity: Entity<'p>) -> OpResult {
        self.prepare_to_rename(entity)?;
        self.check_library_users(entity, LinkKind::Receives)
    }

    fn check_library_users(&self, entity: Entity<'p>, kind: LinkKind) -> OpResult {
        entity.get_library_users().find(|it| it.1 == kind).map_or(Ok(()), |(user, _)| {
            let [name, user] = [entity.symbol(), user].map(|symbol| symbol.qualified_name());
            let reason = format!("`{name}` is used by `{user}` in a system header");
            Err(RefusalReason::by_hand(self.node.position(), reason))
        })
    }

    /// The same for a new name, which code that gets `entity` as a template argument does not see.
    pub(super) fn prepare_to_rename(&mut self, entity: Entity<'p>) -> OpResult {
        let (symbol, at) = (entity.symbol(), self.node.position());
        let name = symbol.qualified_name();
        if let Some(declared) = entity.symbols().find(|symbol| symbol.is(SymbolFlag::System)) {
            let header = &self.run.program.source(declared.position().file).path;
            let verb = if entity.any(SymbolFlag::Virtual) {
                "overrides a function"
            } else {
                "is declared"
            };
            let reason =
                format!("`{name}` {verb} in a system header or outside the root: {header}");
            return Err(RefusalReason::by_hand(at, reason.trim_end_matches([':', ' '])));
        }
        if symbol.kind() == cudaxform_facts::SymbolKind::Function && name == "main" {
            return Err(RefusalReason::new(
                at,
                "`main` is called by the system",
                "narrow the rule with `name` or `where`",
            ));
        }
        let classes = entity.declarations().filter_map(|node| node.parent()?.symbol());
        let mut classes = classes.filter(|it| it.kind() == cudaxform_facts::SymbolKind::Type);
        if let Some(class) = classes.find(|class| class.is(SymbolFlag::System)) {
            let class = class.qualified_name();
            let reason = format!(
                "`{name}` is in a specialization of the library's `{class}`, whose members must agree"
            );
            return Err(RefusalReason::by_hand(at, reason));
        }
        self.check_library_uses(entity)?;
        self.registry.unread_branches.extend(super::unread::find_unread_aliases(entity));
        self.change.watches.push(crate::change::Watch::entity(entity));
        Ok(())
    }

    /// Refuses if library code names `entity`, and asks for the bodies in which it could.
    pub(super) fn check_library_uses(&mut self, entity: Entity<'p>) -> OpResult {
        let (name, at) = (entity.symbol().qualified_name(), self.node.position());
        self.check_library_users(entity, LinkKind::Uses)?;
        let key = (entity.symbol().name().to_owned(), entity.any(SymbolFlag::Member));
        let header = self.run.program.unparsed_library_uses.get(&key);
        if let Some(header) = header.filter(|_| !entity.any(SymbolFlag::Local)) {
            return Err(match header.starts_with(&self.run.scope.root) {
                true => {
                    let remedy =
                        "change this by hand; if that is no use of it, list the file in `exclude`";
                    RefusalReason::new(at, format!("`{name}` is named by {header}"), remedy)
                }
                false => RefusalReason::by_hand(
                    at,
                    format!("`{name}` is used by the library header {header}"),
                ),
            });
        }
        if may_be_used_by_library(entity) {
            let unread = entity
                .parses()
                .into_iter()
                .filter(|&parse| !self.run.program.parses[parse].libraries);
            self.registry.unread_libraries.extend(unread);
        }
        Ok(())
    }
}

/// A template in a system header can name a member, or find a function through its arguments.
fn may_be_used_by_library(entity: Entity<'_>) -> bool {
    let is_own_type = |ty: Type<'_>| {
        let name = ty.get_qualified_name().rsplit("::").next().filter(|name| !name.is_empty());
        let mut symbols = name.into_iter().flat_map(|name| entity.program.symbols_named(name));
        symbols.any(|symbol| !symbol.is(SymbolFlag::System))
    };
    let takes_class = || {
        let parameters = entity.primary().into_iter().flat_map(Node::parameters);
        parameters.map(|parameter| parameter.ty().without_reference()).any(|ty| {
            matches!(ty.shape(), TypeKind::Record | TypeKind::Dependent)
                || ty.has_component(is_own_type)
        })
    };
    !entity.any(SymbolFlag::Local)
        && (entity.any(SymbolFlag::Member) || (!entity.is_kernel() && takes_class()))
}

/// The launches that are configured by one variable.
pub struct Sharers {
    pub(super) several: bool,
    /// The nodes of those that the rule does not match.
    pub(super) unmatched: Vec<NodeId>,
}

/// The expressions that a change copies and removes.
#[derive(Default)]
pub struct Operands<'p> {
    /// In the order of the new text.
    pub(super) copied: Vec<(Node<'p>, OperandUse)>,
    pub(super) removed: Vec<Node<'p>>,
    /// New text that might hold a removed expression as its `.text`.
    pub(super) literals: Vec<String>,
    /// They are the captures of a pattern, whose order is checked across parents.
    pub(super) is_order_checked: bool,
}
