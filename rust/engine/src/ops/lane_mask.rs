//! Computing the mask of the lanes that execute a call, and passing it down from the callers.

use super::{Declarator, Job, OpContext, OpResult, replace};
use crate::change::{RefusalReason, When};
use crate::run::Bound;
use crate::text::Text;
use cudaxform_analysis::control_flow::syntax::get_condition;
use cudaxform_analysis::cuda::lanes::{
    find_controlling_branch, find_exit_guards, may_get_partial_warps,
};
use cudaxform_analysis::cuda::uniformity::is_divergent_branch;
use cudaxform_analysis::{Answer, Unknown};
use cudaxform_facts::{Entity, Kind, Node, SymbolFlag, Tokens, TypeKind};
use indexmap::{IndexMap, IndexSet};
use rustc_hash::FxHashSet;

const FULL_MASK: &str = "0xffffffff";
const VOTE_GUARD: &str = "VOTE_LANE_MASK";
const VOTE_DEFINITION: &str = "\
// Returns `condition`, and sets `mask` to those of `lanes` that have the same `condition`.
static __host__ __device__ __forceinline__ bool voteLaneMask(unsigned &mask, unsigned lanes, bool condition) {
#ifdef __CUDA_ARCH__
  const unsigned votes = __ballot_sync(lanes, condition);
  mask = condition ? votes : lanes & ~votes;
#else
  mask = lanes;
#endif
  return condition;
}";

struct MaskRequest<'p> {
    parameter: Declarator,
    /// The mask where no vote gives one. Empty if that is a refusal.
    fallback: String,
    /// The functions that gain `parameter`.
    gaining: IndexSet<Entity<'p>>,
    voted_branches: FxHashSet<Node<'p>>,
    /// By statement, the declarations of masks that precede it.
    declarations: IndexMap<Node<'p>, Vec<String>>,
}

pub fn run(work: &mut OpContext<'_, '_>) -> OpResult {
    let (parameter, fallback) = (work.declarator()?, work.string("fallback")?);
    let (gaining, voted_branches, declarations) = Default::default();
    let mut request = MaskRequest { parameter, fallback, gaining, voted_branches, declarations };
    let mask = work.provide_mask(work.node, &mut request)?;
    let (parameter, mut next) = (request.parameter.clone(), 0);
    while let Some(&function) = request.gaining.get_index(next) {
        next += 1;
        if work.claim_parameter(function, &parameter)? {
            work.append_parameter(function, &parameter, &mut |work, call| {
                work.provide_mask(call, &mut request).map(Text::from)
            })?;
        }
    }
    for (statement, declarations) in request.declarations {
        work.add_statement(statement, When::Before, declarations.join("\n").into(), false)?;
    }
    work.bound.push(("passed", Bound::Text(mask)));
    Ok(())
}

impl MaskRequest<'_> {
    fn get_fallback(&self, unknown: Unknown) -> Result<String, RefusalReason> {
        if !self.fallback.is_empty() {
            return Ok(self.fallback.clone());
        }
        let reason = format!("the mask of the active lanes is unknown: {}", unknown.reason);
        Err(RefusalReason::by_hand(unknown.location, reason))
    }
}

/// Returns the condition of `branch`, if a call can be put around it.
fn get_wrappable_condition(branch: Node<'_>) -> Result<Node<'_>, Unknown> {
    let is_expression = |condition: &Node<'_>| {
        // The condition of `a ?: b` is also its value.
        let rest = condition.tokens().map(|all| [1, 2].map(|by| all.last.step(by).text()));
        rest.is_some_and(|rest| !matches!(rest, ["=" | "{", _] | ["?", ":"]))
    };
    let condition = get_condition(branch).filter(is_expression).ok_or_else(|| {
        Unknown::new(
            branch,
            "lanes diverge here, and the condition is a declaration or also a value",
        )
    })?;
    // The other uses of a macro for the head of a loop have no mask.
    let is_in_definition = |node: Node<'_>| {
        let ranges = node.tokens().map(Tokens::get_spelling_ranges).unwrap_or_default();
        let count = ranges.iter().filter(|range| range.context.in_definition).count();
        (count > 0, count == ranges.len())
    };
    match is_in_definition(condition) == (true, true) && !is_in_definition(branch).0 {
        true => Err(Unknown::new(
            branch,
            "lanes diverge at a condition in the definition of this macro",
        )),
        false => Ok(condition),
    }
}

impl<'p> OpContext<'_, 'p> {
    /// Returns code for the mask of the lanes that execute `node`.
    fn provide_mask(
        &mut self,
        node: Node<'p>,
        request: &mut MaskRequest<'p>,
    ) -> Result<String, RefusalReason> {
        let function = node.enclosing_body().and_then(Node::entity);
        match (find_controlling_branch(node), function) {
            (Err(unknown), _) => request.get_fallback(unknown),
            (Ok(Some(branch)), _) => self.provide_branch_mask(branch, request),
            (Ok(None), None) => Ok(FULL_MASK.to_owned()),
            (Ok(None), Some(function)) => {
                // A call in an inactive branch may be divergent.
                if !function.is_kernel() && !function.any(SymbolFlag::Special) {
                    self.watch_callers(function);
                }
                let declaration = node.enclosing_body().unwrap_or(node);
                match may_get_partial_warps(function) {
                    Answer::No => Ok(FULL_MASK.to_owned()),
                    Answer::Unknown(unknown) => request.get_fallback(unknown),
                    Answer::Yes if declaration.is_lambda() || function.any(SymbolFlag::Special) => {
                        let reason = "only some lanes call this lambda, constructor or operator, which cannot gain a parameter";
                        request.get_fallback(Unknown::new(declaration, reason))
                    }
                    Answer::Yes => {
                        request.gaining.insert(function);
                        Ok(request.parameter.name.clone())
                    }
                }
            }
        }
    }

    /// Requests the parses of the inactive branches in the device functions that lead to `function`.
    fn watch_callers(&mut self, function: Entity<'p>) {
        if self.registry.watched_callees.insert(function.id) {
            let callers = function.callers().into_iter();
            for caller in callers.filter(|caller| caller.execution_space() != "host") {
                let unread = super::unread::find_unread_code(self.run.program, &caller.reach());
                self.registry.unread_branches.extend(unread);
            }
        }
    }

    /// Masks are numbered in each function. One in a macro has the same name in every expansion.
    fn get_mask_name(&mut self, branch: Node<'p>, prefix: &str) -> String {
        let ranges = branch.tokens().map(Tokens::get_spelling_ranges).unwrap_or_default();
        if let Some(spelled) = ranges.iter().find(|range| range.context.in_definition) {
            let key = (spelled.file, spelled.range.clone());
            return format!("macro_{prefix}_{}", self.registry.macro_masks.insert_full(key).0 + 1);
        }
        let function = branch.enclosing_function().unwrap_or(branch);
        let numbers = self.registry.mask_numbers.entry(function.site()).or_default();
        format!("{prefix}_{}", numbers.insert_full(branch.site()).0 + 1)
    }

    /// Declares the variable that holds the lanes on each side of `branch`, and returns its name.
    fn provide_branch_mask(
        &mut self,
        branch: Node<'p>,
        request: &mut MaskRequest<'p>,
    ) -> Result<String, RefusalReason> {
        let is_loop = branch.kind() == Kind::Loop;
        if let Ok(Some(outer)) = find_controlling_branch(branch)
            && outer.kind() == Kind::Loop
            && find_exit_guards(outer).is_ok_and(|guards| guards.contains(&branch))
        {
            return self.provide_branch_mask(outer, request);
        }
        let guards = if is_loop { find_exit_guards(branch) } else { Ok(Vec::new()) };
        let conditions: Result<Vec<_>, _> = guards.and_then(|guards| {
            let own = is_divergent_branch(branch).then_some(branch);
            own.into_iter().chain(guards).map(get_wrappable_condition).collect()
        });
        let conditions = match conditions {
            Ok(conditions) => conditions,
            Err(unknown) => return request.get_fallback(unknown),
        };
        let function = branch.enclosing_function().unwrap_or(branch);
        let name = self.get_mask_name(branch, &request.parameter.name);
        if !request.voted_branches.insert(branch) || !self.owns(Job::LaneMask(branch.id))? {
            return Ok(name);
        }
        if let Some(other) = function.subtree().find(|node| node.word() == name) {
            return Err(super::names::collision(other, &name));
        }
        let outer_mask = self.provide_mask(branch, request)?;
        // Each iteration of a loop votes among the lanes of the iteration before.
        let (initializer, voters) = if is_loop {
            (format!(" = {outer_mask}"), &name)
        } else {
            (String::new(), &outer_mask)
        };
        let declaration = format!("{} {name}{initializer};", request.parameter.ty());
        let statement = branch.statement().unwrap_or(branch);
        request.declarations.entry(statement).or_default().push(declaration);
        for condition in conditions {
            // The conversion of a class may be `explicit`.
            let is_class = condition.subtree().any(|part| {
                part.ty().shape() == TypeKind::Record
                    && part.tokens().map(|it| (it.first, it.last))
                        == condition.tokens().map(|it| (it.first, it.last))
            });
            let (open, close) = if is_class { ("bool(", "))") } else { ("", ")") };
            let call = Text::from(format!("voteLaneMask({name}, {voters}, {open}"));
            replace::wrap(self, condition, call, close);
        }
        super::insert::add_helper(self, branch, VOTE_GUARD, VOTE_DEFINITION.to_owned());
        Ok(name)
    }
}
