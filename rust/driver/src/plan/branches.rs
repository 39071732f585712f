//! Parses that would show text which the build leaves out.

use super::Planner;
use crate::Job;
use cudaxform_facts::{Condition, Position, Solution, Source};
use indexmap::IndexMap;

impl Planner<'_> {
    /// Jobs that have not been tried and would read these locations. With `together`, the branches of
    /// one file are tried in one parse, which is enough unless one of them breaks the others.
    pub(crate) fn jobs_for_branches(
        &self,
        locations: &[Position],
        never_defined: &[String],
        together: bool,
    ) -> Vec<Job> {
        let mut solutions_by_parse = IndexMap::<usize, Vec<Solution>>::new();
        let locations = locations
            .iter()
            .flat_map(|&at| {
                if self.skipping(at).is_some() {
                    vec![at]
                } else {
                    self.related(at, &mut solutions_by_parse)
                }
            })
            .collect::<Vec<_>>();
        for at in locations {
            let Some((parse, start)) = self.skipping(at) else { continue };
            let mut conditions = self.program.source(at.file).conditions_at(at.offset);
            conditions.retain(|condition| condition.branch >= start);
            let outermost = conditions
                .iter()
                .take_while(|condition| condition.branch == conditions[0].branch)
                .count();
            let solutions = [&conditions[..], &conditions[..outermost]]
                .into_iter()
                .flat_map(|some| Condition::joint_solutions(some, never_defined));
            let untried = solutions
                .into_iter()
                .find(|solution| !self.tried.contains(&self.variant(parse, solution)));
            solutions_by_parse.entry(parse).or_default().extend(untried);
        }
        let jobs = solutions_by_parse.into_iter().flat_map(|(parse, solutions)| {
            let solutions = if together { merged(solutions) } else { solutions };
            solutions.into_iter().map(move |solution| self.variant(parse, &solution))
        });
        jobs.collect()
    }

    fn variant(&self, parse: usize, defines: &Solution) -> Job {
        let mut job = self.jobs[parse].clone();
        job.defines.extend(defines.clone());
        job
    }

    /// If every parse of a file left a place out: the one that came closest, and where it left off.
    fn skipping(&self, at: Position) -> Option<(usize, usize)> {
        let parses = self.program.parses_of(at.file).iter().map(|&parse| {
            let mut skipped = self.program.parses[parse].skipped.iter();
            let (_, range) =
                skipped.rfind(|(file, range)| *file == at.file && range.contains(&at.offset))?;
            Some((parse.index(), range.start))
        });
        parses
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .min_by_key(|&(parse, start)| (std::cmp::Reverse(start), parse))
    }

    /// For text in a macro that is not expanded, or in an argument that a macro drops: the other
    /// locations where that macro is named.
    fn related(
        &self,
        at: Position,
        solutions_by_parse: &mut IndexMap<usize, Vec<Solution>>,
    ) -> Vec<Position> {
        let source = self.program.source(at.file);
        let names = macros_around(source, at.offset);
        let Some(&parse) = self.program.parses_of(at.file).first() else { return Vec::new() };
        if names.contains(&&b"assert"[..]) {
            solutions_by_parse
                .entry(parse.index())
                .or_default()
                .push(Solution::from([("NDEBUG".to_owned(), None)]));
        }
        let mut locations = Vec::new();
        for &file in &self.program.parses[parse].files {
            let other = self.program.source(file);
            for name in &names {
                let offsets = memchr::memmem::find_iter(&other.bytes, name)
                    .filter(|&offset| other.word(other.lexed().index_at(offset)) == *name);
                locations.extend(offsets.map(|offset| Position { file, offset }));
            }
        }
        locations
    }
}

/// The macro whose definition holds a byte, or the names before the parentheses around it.
fn macros_around(source: &Source, offset: usize) -> Vec<&[u8]> {
    if let Some(definition) = source.definition_at(offset) {
        return vec![source.macro_name(definition)];
    }
    let mut depth = 0;
    let earlier = (1..source.lexed().index_at(offset)).rev().take(500);
    let opening = earlier.filter(|&index| {
        depth += i32::from(source.word(index) == b")") - i32::from(source.word(index) == b"(");
        let opens = depth < 0;
        depth = depth.max(0);
        opens
    });
    opening.map(|index| source.word(index - 1)).filter(|name| name.len() > 1).collect()
}

/// As few solutions as hold all of `solutions`.
fn merged(solutions: Vec<Solution>) -> Vec<Solution> {
    let mut merged: Vec<Solution> = Vec::new();
    for solution in solutions {
        let agrees = |other: &&mut Solution| {
            solution.iter().all(|(name, value)| other.get(name).is_none_or(|known| known == value))
        };
        match merged.iter_mut().find(agrees) {
            Some(other) => other.extend(solution),
            None => merged.push(solution),
        }
    }
    merged
}
