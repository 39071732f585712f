//! The op `reorder-params`.

use super::comments::move_comments;
use super::layout::{Arguments, Layout, Slot};
use crate::change::{Element, Intent, RefusalReason};
use crate::ops::{OpContext, OpResult};
use crate::text::Text;
use cudaxform_facts::{Node, SymbolFlag, Use};

pub fn reorder_parameters<'p>(work: &mut OpContext<'_, 'p>) -> OpResult {
    let (function, list) = work.function()?;
    let names = &work.step.names;
    let indices = work.find_parameters(names)?;
    let others = (0..list.pack.unwrap_or(list.items.len())).filter(|it| !indices.contains(it));
    let order: Vec<_> = indices.iter().copied().chain(others).collect();
    if order.is_sorted() {
        return Ok(());
    }
    let parameters = work.node.parameters();
    let has_same_types = parameters
        .iter()
        .zip(&order)
        .all(|(it, &index)| it.ty().is_same_as(parameters[index].ty()));
    if has_same_types || function.any(SymbolFlag::ExternC) || function.any(SymbolFlag::Virtual) {
        work.check_unmangled_change(function, "the order of its parameters")?;
    }
    let sites = work.claim_sites(names, &indices)?;
    let layout = Layout::new(function, order.iter().copied().map(Slot::Parameter).collect());
    let declarations = sites.declarations.iter().map(|(node, list)| (list, node.parameters()));
    let instantiations = sites.instantiations.iter().map(|each| &each.parameters);
    let types = instantiations.chain(sites.types.iter().map(|(_, list)| list));
    for (list, parameters) in declarations.chain(types.map(|list| (list, Vec::new()))) {
        work.rearrange_parameters(&layout, (list, &parameters), &Text::default());
        move_comments(work, list, &order, 0);
    }
    for usage in sites.uses {
        if let Err(obstacle) = reorder_use(work, usage, &layout, &order) {
            work.change.refuse(obstacle);
        }
    }
    Ok(())
}

fn reorder_use<'p>(
    work: &mut OpContext<'_, 'p>,
    usage: Use<'p>,
    layout: &Layout,
    order: &[usize],
) -> OpResult {
    let moved: Vec<_> = layout.get_changes().map(|(position, _)| position).collect();
    match usage {
        Use::Array { launch, array } => {
            let count = work.count_parameters(usage, array)?;
            if moved.iter().any(|&position| position >= count) {
                return Err(RefusalReason::by_hand(
                    array.position(),
                    "this array has too few arguments",
                ));
            }
            let elements: Vec<Node<'p>> =
                array.array_initializer().into_iter().flat_map(Node::children).collect();
            check_swapped_pairs(work, order, |index| elements.get(index).copied())?;
            let elements = moved.iter().map(|&it| (it, Element::MoveFrom(order[it]))).collect();
            work.add_intent(Intent::Array { launch, array, count, elements });
        }
        Use::Call { node, forwarded } => {
            let arguments = Arguments::new(node, forwarded, work.count_parameters(usage, node)?)?;
            check_swapped_pairs(work, order, |index| arguments.get_node(index))?;
            work.rearrange_arguments(layout, &arguments, &Text::default())?;
            if arguments.list.pack.is_none() {
                move_comments(work, &arguments.list, order, forwarded.unwrap_or_default().offset);
            }
        }
        Use::Escape { .. } => {}
    }
    Ok(())
}

fn check_swapped_pairs<'p>(
    work: &OpContext<'_, 'p>,
    order: &[usize],
    get_argument: impl Fn(usize) -> Option<Node<'p>>,
) -> OpResult {
    for (position, &first) in order.iter().enumerate() {
        for &second in order[position..].iter().filter(|&&second| second < first) {
            work.check_independent(get_argument(second), get_argument(first))?;
        }
    }
    Ok(())
}
