//! Decides which candidates a rule matches, and renders their messages.

use crate::audit;
use crate::change::RefusalReason;
use crate::matches::{get_bindings, quote_match};
use crate::pattern::Match;
use crate::rules::{On, Rule};
use crate::run::Run;
use crate::select::{self};
use cudaxform_facts::Node;

impl<'p> Run<'p> {
    /// Returns the nodes that `rule` matches in all instances and builds, before it is planned.
    pub fn find_matches(&self, rule: &Rule) -> Vec<Node<'p>> {
        let mut sites = select::sites(select::candidates(self.program, rule.on));
        sites.retain(|twins| {
            twins.iter().all(|&it| self.holds(rule, it) == Ok(true))
                && self.files.take(rule, twins[0])
        });
        // Planning the rule logs these reads again, each for its own match.
        self.dependencies.take();
        sites.concat()
    }

    pub fn test_condition(
        &self,
        rule: &Rule,
        node: Node<'p>,
        found: Option<&Match<'p>>,
    ) -> Result<bool, RefusalReason> {
        let Some(test) = &rule.condition else { return Ok(true) };
        Ok(!self.render(rule, test, node, &get_bindings(rule, node, found), false)?.is_empty())
    }

    pub fn holds(&self, rule: &Rule, node: Node<'p>) -> Result<bool, RefusalReason> {
        if rule.takes_name(node) {
            self.test_condition(rule, node, self.get_matches(rule, node)[0])
        } else {
            Ok(false)
        }
    }

    /// The twins of one site that a rule matches, and what is wrong with the match.
    pub fn match_site(
        &self,
        rule: &Rule,
        twins: &[Node<'p>],
    ) -> (Vec<Node<'p>>, Option<RefusalReason>) {
        let verdicts: Result<Vec<_>, _> =
            twins.iter().map(|&twin| Ok(self.holds(rule, twin)?.then_some(twin))).collect();
        match verdicts.map(|verdicts| verdicts.into_iter().flatten().collect::<Vec<_>>()) {
            Err(obstacle) => (twins[..1].to_vec(), Some(obstacle)),
            Ok(matched) => {
                let site = self.get_found(rule).and_then(|found| found.sites.get(&twins[0]));
                let is_partial =
                    matched.len() < twins.len() || site.is_some_and(|it| it.is_partial);
                let split = rule.edits() && !matched.is_empty() && is_partial;
                let reason = "this text is shared by template instances or build configurations, and the rule matches only some of them";
                (matched, split.then(|| RefusalReason::by_hand(twins[0].position(), reason)))
            }
        }
    }

    pub fn is_dead_text(&self, rule: &Rule, node: Node<'p>) -> bool {
        rule.on == On::Token
            && node.readings().next().is_none()
            && audit::is_dead(self, node.position())
    }

    pub fn message(&self, rule: &Rule, node: Node<'p>) -> Result<String, RefusalReason> {
        let name = select::subject(node, rule.on).map(|symbol| format!(" `{}`", symbol.name()));
        let of =
            if matches!(rule.on, On::Launch | On::Call) && name.is_some() { " of" } else { "" };
        let verb = if rule.edits() { "needs a change" } else { "matches" };
        let default = || match rule.has_pattern() || rule.on.is_syntax() {
            true => format!("{} {verb}", quote_match(node)),
            false => format!("{}{of}{} {verb}", rule.on.word(), name.unwrap_or_default()),
        };
        let bindings = || get_bindings(rule, node, self.get_matches(rule, node)[0]);
        rule.message.as_ref().map_or_else(
            || Ok(default()),
            |message| self.render(rule, message, node, &bindings(), false),
        )
    }
}
