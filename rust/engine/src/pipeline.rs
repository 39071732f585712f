//! Runs rules over a program: match, state intents, audit, lower to edits.

use crate::change::{Change, RefusalReason, Rejection};
use crate::fields::{DependencyLog, Memo, RenderContext};
use crate::files::Files;
use crate::ops::{Matched, OpContext, SharedEditRegistry};
use crate::outcome::{
    ChangeOrigin, Finding, Outcome, ParseRequests, Refusal, SourceLocation, Unmatched,
};
use crate::rules::{On, Rule, Rules, Severity};
use crate::run::Run;
use crate::scope::Scope;
use crate::select::{self, SiteIndex};
use crate::{audit, edit, locality};
use cudaxform_analysis::SideEffects;
use cudaxform_facts::{Program, UnionFind};
use std::cell::OnceCell;
use std::sync::Arc;

/// More obstacles to one change than this tell a reader nothing new.
const MAX_REFUSAL_REASONS: usize = 8;

impl<'p> Run<'p> {
    fn plan(
        &self,
        index: usize,
        candidates: &SiteIndex<'p>,
        registry: &mut SharedEditRegistry,
        changes: &mut Vec<Change<'p>>,
        unmatched: &mut Vec<Unmatched>,
    ) -> Vec<audit::FactRead<'p>> {
        let rule = &self.rules.rules[index];
        let named = candidates.select(rule);
        let keys = [
            ("name", rule.name.is_some() && named.is_empty()),
            (
                "files",
                !self.program.project_sources().any(|(file, _)| self.files.in_globs(rule, file)),
            ),
        ];
        unmatched.extend(keys.into_iter().filter(|&(_, none)| none && !rule.from_pack).map(
            |(key, _)| {
                Unmatched {
                    rule: rule.id.clone(),
                    key,
                    detail: (key == "name")
                        .then(|| rule.suggest_name(candidates.sites.iter().map(|it| it[0])))
                        .flatten(),
                }
            },
        ));
        let taken = named.into_iter().filter(|twins| self.files.take(rule, twins[0]));
        let (mut matches, mut reads) = (Vec::new(), Vec::new());
        let mut log_reads = |node, change| {
            let dependencies = self.dependencies.take().into_iter();
            reads.extend(dependencies.map(|dependency| audit::FactRead {
                rule: index,
                node,
                change,
                dependency,
            }));
        };
        for site in taken {
            let (twins, obstacle) = self.match_site(rule, site);
            let is_match = !twins.is_empty() && !self.is_dead_text(rule, twins[0]);
            log_reads(site[0], is_match.then_some(changes.len() + matches.len()));
            matches.extend(is_match.then_some((twins, obstacle)));
        }
        let numbered = matches.iter().zip(changes.len()..);
        let nodes =
            numbered.flat_map(|((twins, _), change)| twins.iter().map(move |&node| (node, change)));
        let matched = Matched::new(nodes.collect());
        for (twins, obstacle) in matches {
            let mut change = Change::new(index, twins[0]);
            change.obstacles.extend(obstacle);
            // Instances of one template may each have something of their own to report.
            for &twin in if rule.edits() { &twins[..1] } else { &twins } {
                match self.message(rule, twin) {
                    Ok(message) => change.messages.push(message),
                    Err(obstacle) => change.obstacles.push(obstacle),
                }
            }
            // What a message reads decides nothing.
            self.dependencies.take();
            for &node in &twins {
                for found in self.get_matches(rule, node) {
                    if change.obstacles.is_empty() {
                        OpContext::run(
                            self,
                            &matched,
                            registry,
                            (changes.len(), &mut change),
                            (node, found),
                        );
                    }
                }
            }
            change.counts_on = matched.take_counted_on();
            log_reads(twins[0], Some(changes.len()));
            changes.push(change);
        }
        reads
    }
}

/// A message that quotes code must stay one line, for editors and for `grep`.
fn join_lines(text: &str) -> String {
    let lines = text.split(['\n', '\r']).map(|line| line.trim().trim_end_matches(" \\"));
    lines.filter(|line| !line.is_empty()).collect::<Vec<_>>().join(" ")
}

pub fn run(rules: &Rules, program: &mut Arc<Program>, scope: &Scope) -> Outcome {
    run_with_rejections(rules, program, scope, &[])
}

/// Repeats a run on the same program, and refuses the changes that `rejections` name.
pub fn run_with_rejections(
    rules: &Rules,
    program: &mut Arc<Program>,
    scope: &Scope,
    rejections: &[Rejection],
) -> Outcome {
    prepare(rules, program);
    run_if_complete(rules, program, scope, rejections, &mut |_| true).expect("the run is complete")
}

/// Adds the nodes that only rules on written text need.
pub fn prepare(rules: &Rules, program: &mut Arc<Program>) {
    if rules.rules.iter().any(|rule| rule.on.is_written()) {
        let is_listed =
            |word: &str| rules.rules.iter().any(|rule| rule.on == On::Token && rule.lists(word));
        Arc::get_mut(program).expect("no fact outlives a run of the rules").add_written(&is_listed);
    }
}

/// Runs on a prepared `program`, but lowers no edit if `is_complete` finds that more must be parsed.
pub fn run_if_complete(
    rules: &Rules,
    program: &Arc<Program>,
    scope: &Scope,
    rejections: &[Rejection],
    is_complete: &mut dyn FnMut(&ParseRequests) -> bool,
) -> Option<Outcome> {
    std::thread::scope(|threads| {
        if scope.has_spare_core && rules.rules.iter().any(Rule::edits) {
            threads.spawn(|| program.prepare_for_edits());
        }
        run_on(rules, program, scope, rejections, is_complete)
    })
}

fn run_on(
    rules: &Rules,
    program: &Arc<Program>,
    scope: &Scope,
    rejections: &[Rejection],
    is_complete: &mut dyn FnMut(&ParseRequests) -> bool,
) -> Option<Outcome> {
    let effects = Arc::new(SideEffects::new(rules.assumed_pure.iter().cloned()));
    let dependencies = Arc::<DependencyLog>::default();
    let worlds = [(false, false), (true, false), (true, true)].map(|(edits, splices)| {
        Arc::new(RenderContext {
            program: Arc::clone(program),
            root: scope.root.clone(),
            splices,
            has_helper_header: rules.helper_header.is_some(),
            memo: Some(Memo::default()),
            effects: Arc::clone(&effects),
            dependencies: Some(Arc::clone(&dependencies)),
            never_defined: edits.then(|| rules.never_defined.clone()),
        })
    });
    let run = Run {
        found: OnceCell::new(),
        stream_plan: OnceCell::new(),
        program,
        rules,
        scope,
        files: Files::new(program, rules, scope),
        effects,
        dependencies,
        worlds,
    };
    let mut outcome = Outcome::default();
    let (mut registry, mut changes, mut reads) =
        (SharedEditRegistry::default(), Vec::new(), Vec::new());
    let sites: [OnceCell<_>; On::ALL.len()] = Default::default();
    let with_patterns = rules.rules.iter().filter(|rule| rule.has_pattern());
    run.found
        .get_or_init(|| with_patterns.map(|rule| (&*rule.id, run.search_pattern(rule))).collect());
    // Planning reads the conditions again, for the matches that remain.
    run.dependencies.take();
    let mut ambiguities = Vec::new();
    for (index, rule) in rules.rules.iter().enumerate() {
        let obstacles = run.report_names(rule, &mut outcome.unmatched);
        ambiguities.extend(obstacles.into_iter().map(|obstacle| (index, obstacle)));
        let sites = match run.get_found(rule) {
            Some(found) => &SiteIndex::new(found.sites.keys().copied().collect()),
            None => sites[rule.on as usize]
                .get_or_init(|| SiteIndex::new(select::candidates(program, rule.on))),
        };
        reads.extend(run.plan(index, sites, &mut registry, &mut changes, &mut outcome.unmatched));
    }
    let mut groups = UnionFind::default();
    for (index, change) in changes.iter().enumerate() {
        change
            .relies_on
            .iter()
            .chain(&change.counts_on)
            .for_each(|&other| groups.join(index as u32, other as u32));
    }
    let groups: Vec<usize> =
        (0..changes.len() as u32).map(|index| groups.find(index) as usize).collect();
    let mut unseen = audit::audit(&run, &mut changes, &mut outcome.gaps);
    unseen.extend(ambiguities);
    unseen.extend(audit::check_reads(&run, &reads, &mut changes, &mut outcome.gaps));
    outcome.gaps.is_far_reaching = registry.has_pointers
        || run.worlds.iter().flat_map(|world| &world.memo).any(Memo::has_looked_far);
    if !scope.selected.is_empty() {
        locality::of_matches(program, rules, &changes, &mut outcome.gaps);
    }
    for (name, file) in registry.related_names {
        outcome.gaps.unexplained.extend(program.find_skipped_spellings(name.as_bytes()));
        outcome.gaps.names.extend((!scope.one_file).then(|| (name, vec![file])));
    }
    outcome.gaps.libraries = registry.unread_libraries;
    outcome.gaps.unexplained.extend(registry.unread_branches);
    is_complete(&outcome.gaps).then_some(())?;
    rejections.iter().for_each(|each| changes[each.change].refuse(each.obstacle.clone()));
    let written = edit::write(&run, &mut changes, &groups);
    (outcome.rewrites, outcome.source_map) = (written.rewrites, written.source_map);
    outcome.differences = changes.iter().map(Change::collect_differences).collect();
    let mut refuse = |rule: usize, obstacle: &RefusalReason, matched| {
        let RefusalReason { at, reason, remedy } = obstacle.clone();
        let (place, matched) =
            (SourceLocation::new(program, at), SourceLocation::new(program, matched));
        outcome.refusals.push(Refusal {
            place,
            rule: rules.rules[rule].id.clone(),
            reason: join_lines(&reason),
            remedy: join_lines(&remedy),
            matched,
        });
    };
    unseen.iter().for_each(|(rule, obstacle)| refuse(*rule, obstacle, obstacle.at));
    for (index, change) in changes.iter().enumerate() {
        let rule = &rules.rules[change.rule];
        change
            .obstacles
            .iter()
            .take(MAX_REFUSAL_REASONS)
            .for_each(|obstacle| refuse(change.rule, obstacle, change.node.position()));
        let (position, group) = (change.node.position(), groups[index]);
        let is_coupled =
            rules.target.is_some() || rule.has_op_with(crate::rules::Property::CouplesMatches);
        let origin = ChangeOrigin { rule: rule.id.clone(), position, group, is_coupled };
        outcome.change_origins.push(origin);
        let changed =
            std::iter::once(&index).chain(&change.relies_on).any(|&index| written.edited[index]);
        if !rule.edits() || changed || written.refused[groups[index]] {
            let (place, severity): (_, Severity) =
                (SourceLocation::new(program, change.node.position()), rule.severity);
            let finding = |message: &String| Finding {
                place: place.clone(),
                rule: rule.id.clone(),
                message: join_lines(message),
                severity,
                changed,
            };
            outcome.findings.extend(change.messages.iter().map(finding));
        }
    }
    outcome.findings.extend(registry.notes.iter().map(|(rule, position, message)| Finding {
        place: SourceLocation::new(program, *position),
        rule: rules.rules[*rule].id.clone(),
        message: join_lines(message),
        severity: Severity::Note,
        changed: false,
    }));
    outcome.findings.sort();
    outcome.findings.dedup();
    outcome.refusals.sort();
    outcome.refusals.dedup();
    Some(outcome)
}
