//! The state of one run, which every stage reads.

use crate::change::{RefusalReason, When};
use crate::fields::{DependencyLog, FactKind, Memo, RenderContext};
use crate::files::Files;
use crate::pattern::{Capture, Found};
use crate::rules::{Rule, Rules};
use crate::scope::Scope;
use crate::template::Template;
use crate::text::Text;
use cudaxform_analysis::SideEffects;
use cudaxform_facts::{Node, Program};
use minijinja::Value;
use rustc_hash::FxHashMap;
use std::cell::OnceCell;
use std::sync::Arc;

pub struct Run<'p> {
    pub program: &'p Program,
    pub rules: &'p Rules,
    pub scope: &'p Scope,
    pub files: Files<'p>,
    /// Holds None if the entries that the rules name are not in view.
    pub stream_plan: OnceCell<Option<cudaxform_analysis::cuda::streams::StreamPlan<'p>>>,
    pub effects: Arc<SideEffects>,
    /// By the id of each rule that has a pattern.
    pub found: OnceCell<FxHashMap<&'p str, Found<'p>>>,
    pub dependencies: Arc<DependencyLog>,
    /// For rules that only report, for the conditions and messages of the others, and for code.
    pub worlds: [Arc<RenderContext>; 3],
}

/// A name for templates beside the match.
pub enum Bound<'p> {
    Fact(FactKind, Node<'p>),
    Text(String),
    Capture(Capture<'p>),
}

impl Drop for Run<'_> {
    fn drop(&mut self) {
        self.worlds.iter().flat_map(|world| &world.memo).for_each(Memo::clear);
    }
}

impl<'p> Run<'p> {
    pub fn render(
        &self,
        rule: &Rule,
        template: &Template,
        node: Node<'p>,
        extra: &[(&str, Bound<'p>)],
        code: bool,
    ) -> Result<String, RefusalReason> {
        let world = &self.worlds[if code { 2 } else { usize::from(rule.edits()) }];
        let context = || {
            let extra = extra.iter().map(|(name, bound)| match bound {
                Bound::Fact(sort, node) => (*name, Value::from(world.fact(*sort, *node))),
                Bound::Text(text) => (*name, text.as_str().into()),
                Bound::Capture(capture) => (*name, world.convert_capture(capture)),
            });
            let own =
                [(rule.on.get_binding_name(), world.fact(FactKind::of(rule.on), node).into())];
            let settings = ["parameters", "tables"].into_iter().zip(rule.settings.clone());
            let entry = rule.entry(node).map(|entry| ("entry", entry));
            Value::from_pairs(own.into_iter().chain(settings).chain(entry).chain(extra))
        };
        self.rules.templates.render(template, context).map_err(|why| {
            let at = extra.iter().find_map(|(_, bound)| {
                if let Bound::Fact(_, user) = bound { Some(*user) } else { None }
            });
            RefusalReason::new(
                at.unwrap_or(node).position(),
                why,
                "narrow the rule with `where`, or give the template another case",
            )
        })
    }

    /// The statements that any rule would insert beside a node, whether or not it matches now.
    pub fn insertions(&self, node: Node<'p>, when: When) -> Vec<Text<'p>> {
        let ops = if when == When::Before {
            ["insert-before", "insert-at-start"]
        } else {
            ["insert-after", "insert-at-end"]
        };
        let steps = self
            .rules
            .rules
            .iter()
            .flat_map(|rule| rule.steps.iter().map(move |step| (rule, step)));
        let rendered =
            steps.filter(|(_, step)| ops.contains(&step.op.name)).filter_map(|(rule, step)| {
                self.render(rule, step.template("text")?, node, &[], true).ok()
            });
        rendered.filter_map(|text| Text::parse(self.program, &text).ok()).collect()
    }
}
