//! Reads a rule file and those that it uses.

use super::budget::Budget;
use super::compile;
use super::file::Settings;
use super::file::{RuleFile, Setting, Tables, Use};
use super::rule::Surroundings;
use super::{Example, Expectation, PACKS, Platform, Problem, RuleError, Rules, StandIn};
use camino::{Utf8Path, Utf8PathBuf};
use minijinja::value::{Serde, Value};
use rustc_hash::FxHashSet;
use std::collections::BTreeMap;
use std::io;

const LARGEST_FILE: usize = 4 << 20;
const MAX_USE_DEPTH: usize = 32;

/// Gives a rule file's real path and its bytes, of which no more than the given number are needed.
pub type ReadFile<'a> = dyn FnMut(&Utf8Path, usize) -> io::Result<(Utf8PathBuf, Vec<u8>)> + 'a;

struct Loader<'a, 'r> {
    rules: Rules,
    read: &'a mut ReadFile<'r>,
    open: Vec<Utf8PathBuf>,
    done: Vec<(Utf8PathBuf, Settings)>,
    ids: FxHashSet<String>,
    /// By file, the expressions that it names.
    expressions: BTreeMap<Utf8PathBuf, BTreeMap<String, String>>,
    /// The `common_to` of the files that are open.
    builds: Vec<BTreeMap<String, i64>>,
    tables: BTreeMap<Utf8PathBuf, Tables>,
    budget: Budget,
}

impl Rules {
    /// `name` is a path or `builtin:NAME`; `with` sets its parameters.
    pub fn load(
        name: &Utf8Path,
        with: &Settings,
        read: &mut ReadFile<'_>,
    ) -> Result<Rules, RuleError> {
        let mut loader = Loader {
            rules: Rules::default(),
            read,
            open: Vec::new(),
            done: Vec::new(),
            ids: FxHashSet::default(),
            expressions: BTreeMap::new(),
            builds: Vec::new(),
            tables: BTreeMap::new(),
            budget: Budget::default(),
        };
        let (path, text) = loader.fetch(name)?;
        loader.rules.directory =
            path.parent().filter(|_| path.is_absolute()).map(Utf8Path::to_owned);
        loader.add(&path, &text, with).map_err(|failure| failure.located(&path, &text))?;
        Ok(loader.rules)
    }

    /// Loads a rule file that exists only as `text`. Errors call it `name`.
    pub fn parse(name: &str, text: &str) -> Result<Rules, RuleError> {
        let read = &mut |path: &Utf8Path, _| Ok((path.to_owned(), text.into()));
        let rules = Rules::load(name.into(), &Settings::new(), read)?;
        Ok(Rules { files: Vec::new(), named_paths: Vec::new(), ..rules })
    }
}

enum Failure {
    /// In the file being added.
    Own(Problem),
    /// In the settings that it was given, and so in the file that uses it.
    Settings(Problem),
    Used(Box<RuleError>),
}

impl Failure {
    fn located(self, path: &Utf8Path, text: &str) -> RuleError {
        match self {
            Failure::Own(problem) => problem.in_file(path.as_str(), text),
            Failure::Settings(problem) => problem.into(),
            Failure::Used(error) => *error,
        }
    }
}

impl From<Problem> for Failure {
    fn from(problem: Problem) -> Failure {
        Failure::Own(problem)
    }
}

impl Loader<'_, '_> {
    fn fetch(&mut self, name: &Utf8Path) -> Result<(Utf8PathBuf, String), Problem> {
        if let Some(requested) = name.as_str().strip_prefix("builtin:") {
            let pack = PACKS.iter().find(|pack| pack.name == requested);
            let pack = pack.ok_or_else(|| {
                Problem::unknown("pack", requested, PACKS.iter().map(|pack| pack.name))
            })?;
            return Ok((name.to_owned(), pack.text.to_owned()));
        }
        let (path, bytes) = (self.read)(name, LARGEST_FILE + 1)
            .map_err(|error| Problem::new(format!("cannot read the rule file {name}: {error}")))?;
        // An error quotes the file, so a checked-out project must not be able to name just any.
        if !self.open.is_empty() && path.extension() != Some("toml") {
            return Err(Problem::new(format!("{path} is not a .toml file")));
        }
        if bytes.len() > LARGEST_FILE {
            return Err(Problem::new(format!("{name} is larger than {} MiB", LARGEST_FILE >> 20)));
        }
        let text = decode(name, &bytes)?;
        self.rules.named_paths.push(name.to_owned());
        if !self.rules.files.contains(&path) {
            self.rules.files.push(path.clone());
        }
        Ok((path, text))
    }

    fn add(&mut self, path: &Utf8Path, text: &str, with: &Settings) -> Result<(), Failure> {
        self.budget.read(text).map_err(Failure::Settings)?;
        let mut file: RuleFile = toml::from_str(text).map_err(|error| {
            // An error quotes the file, which must not show what is in some other TOML file.
            match text.lines().find_map(version) {
                Some(1) => return Failure::Own(error.into()),
                Some(_) => return Failure::Settings(other_version(path)),
                None => {}
            }
            let problem =
                Problem::new(format!("{path} is not a rule file: it has no `version = 1`"));
            Failure::Settings(problem.help("start a rule file with that line"))
        })?;
        if *file.version.get_ref() != 1 {
            return Err(other_version(path).at(file.version.span()).into());
        }
        let settings = settle(&file, with).map_err(Failure::Settings)?;
        if self.done.iter().any(|(done, done_with)| done == path && *done_with == settings) {
            return Ok(());
        }
        self.open.push(path.to_owned());
        let outer_builds = self.builds.len();
        self.builds.extend(file.common_to.iter().cloned());
        self.expressions.insert(path.to_owned(), file.expressions.clone());
        self.tables.insert(path.to_owned(), file.tables.clone());
        for used in &file.uses {
            let used =
                self.add_used(path, used.get_ref(), &settings).map_err(
                    |failure| match failure {
                        Failure::Settings(problem) => Failure::Own(problem.at(used.span())),
                        other => other,
                    },
                )?;
            for (name, text) in self.expressions.get(&used).into_iter().flatten() {
                file.expressions.entry(name.clone()).or_insert_with(|| text.clone());
            }
            for (name, table) in self.tables.get(&used).into_iter().flatten() {
                self.budget.inherit(name).map_err(Failure::Settings)?;
                file.tables.entry(name.clone()).or_insert_with(|| table.clone());
            }
        }
        self.budget.compile(&file, &settings).map_err(Failure::Settings)?;
        self.open.pop();
        self.add_own(path, text, file, &settings)?;
        self.builds.truncate(outer_builds);
        self.done.push((path.to_owned(), settings));
        Ok(())
    }

    fn add_used(
        &mut self,
        user: &Utf8Path,
        used: &Use,
        settings: &Settings,
    ) -> Result<Utf8PathBuf, Failure> {
        let (name, with) = match used {
            Use::Plain(name) => (name, &Settings::new()),
            Use::With { from, with } => (from, with),
        };
        let with =
            with.iter().map(|(key, value)| (key.clone(), forward_parameter(value, settings)));
        let with = &with.collect();
        let name = if name.starts_with("builtin:") {
            name.into()
        } else {
            user.with_file_name(name.replace('\\', "/"))
        };
        let (path, text) = self.fetch(&name).map_err(Failure::Settings)?;
        if self.open.contains(&path) {
            let cycle = self.open.iter().skip_while(|open| **open != path).chain([&path]);
            let names: Vec<_> = cycle.filter_map(|path| path.file_name()).collect();
            let problem = Problem::new(format!("a rule file uses itself: {}", names.join(" -> ")));
            return Err(Failure::Settings(problem));
        }
        if self.open.len() >= MAX_USE_DEPTH {
            return Err(Failure::Settings(Problem::new(format!(
                "`use` nests more than {MAX_USE_DEPTH} deep"
            ))));
        }
        self.add(&path, &text, with).map_err(|failure| match failure {
            Failure::Own(problem) => Failure::Used(Box::new(problem.in_file(path.as_str(), &text))),
            other => other,
        })?;
        Ok(path)
    }

    fn add_own(
        &mut self,
        path: &Utf8Path,
        text: &str,
        file: RuleFile,
        settings: &Settings,
    ) -> Result<(), Problem> {
        for glob in &file.exclude {
            let set = compile::glob_set([glob.get_ref().as_str()], true);
            self.rules.exclude.push(set.map_err(|problem| problem.at(glob.span()))?);
        }
        self.rules.never_defined.extend(file.never_defined);
        if let Some(header) = file.helper_header {
            let header = forward_parameter(&Setting::Text(header), settings);
            if let Setting::Text(name) = header
                && !name.is_empty()
            {
                self.rules.helper_header_path = Some(path.with_file_name(name));
            }
        }
        let pure = file.assume.pure.iter().map(|name| name.trim_start_matches("::").to_owned());
        self.rules.assumed_pure.extend(pure);
        let surroundings = Surroundings {
            text,
            is_pack: path.as_str().starts_with("builtin:"),
            parameters: Value::from(Serde(settings)),
            tables: Value::from_pairs(
                file.tables.iter().map(|(name, it)| (&**name, it.to_value())),
            ),
            common_to: self.builds.as_slice().into(),
            expressions: &file.expressions,
        };
        for entry in file.stand_ins {
            let stand_in = StandIn::new(entry, &surroundings, &mut self.rules.templates)?;
            self.rules.stand_ins.push(stand_in);
        }
        if let Some(target) = &file.target {
            let named = Platform::named(
                target.get_ref(),
                &surroundings.parameters,
                &mut self.rules.templates,
            );
            let named = named.map_err(|problem| problem.at(target.span()))?;
            // Code that is brought up to date and ported in one run ends up ported.
            self.rules.target = self.rules.target.max(named);
        }
        // The tests of a pack are written for its defaults, whatever the file that uses it sets.
        let mut test_settings = settings.clone();
        if path.as_str().starts_with("builtin:") && !self.open.is_empty() {
            test_settings.retain(|name, _| file.parameters[name].default.is_none());
        }
        let breaks: Vec<_> = memchr::memchr_iter(b'\n', text.as_bytes()).collect();
        for mut entry in file.rules {
            let id = entry.id.get_ref().clone();
            if !self.ids.insert(id.clone()) {
                return Err(
                    Problem::new(format!("two rules have the id `{id}`")).at(entry.id.span())
                );
            }
            for test in std::mem::take(&mut entry.tests) {
                let line = breaks.partition_point(|&at| at < test.span().start) + 1;
                let test = test.into_inner();
                let mut with = test_settings.clone();
                with.extend(test.with);
                let expect =
                    Expectation { after: test.after, refusal: test.refusal, reports: test.reports };
                self.rules.examples.push(Example {
                    rule: id.clone(),
                    file: path.to_owned(),
                    line,
                    with,
                    before: test.before,
                    expect,
                });
            }
            self.rules.rules.push(compile::rule(entry, &surroundings, &mut self.rules.templates)?);
        }
        // The top file is added last.
        self.rules.about = file.about;
        self.rules.parameters = file.parameters.into_iter().collect();
        Ok(())
    }
}

/// Returns the setting of `own` that a `value` of `{{ parameters.NAME }}` names, or else `value`.
fn forward_parameter(value: &Setting, own: &Settings) -> Setting {
    let find_forwarded = || {
        let Setting::Text(text) = value else { return None };
        let expression = text.strip_prefix("{{")?.strip_suffix("}}")?.trim();
        own.get(expression.strip_prefix("parameters.")?)
    };
    find_forwarded().unwrap_or(value).clone()
}

/// Line ends become line feeds, so that new code takes those of the file that it goes into.
fn decode(name: &Utf8Path, bytes: &[u8]) -> Result<String, Problem> {
    let problem = |cause: &str| {
        Problem::new(format!("{name} is not UTF-8: {cause}"))
            .help("save it as UTF-8, as TOML requires")
    };
    if bytes.iter().take(4).any(|&byte| byte == 0) {
        return Err(problem("it looks like UTF-16"));
    }
    let text = str::from_utf8(bytes).map_err(|error| {
        let line = memchr::memchr_iter(b'\n', &bytes[..error.valid_up_to()]).count() + 1;
        problem(&format!("line {line} is in another encoding"))
    })?;
    Ok(text.trim_start_matches('\u{feff}').replace("\r\n", "\n"))
}

/// The number in a line `version = N`.
fn version(line: &str) -> Option<u32> {
    let (_, value) = line.split_once('=').filter(|(key, _)| key.trim() == "version")?;
    value.split('#').next()?.trim().parse().ok()
}

fn other_version(path: &Utf8Path) -> Problem {
    Problem::new(format!("{path} is not of version 1, which this cudaxform reads"))
        .help("upgrade cudaxform")
}

/// `text` as a TOML value, if that is of the same kind as a default that is not text itself.
fn parse_like(default: &Setting, text: &str) -> Option<Setting> {
    let parsed = text.parse::<toml::Value>().ok().and_then(|value| value.try_into().ok());
    match (default, parsed) {
        (Setting::Flag(_), flag @ Some(Setting::Flag(_))) => flag,
        (Setting::Number(_), number @ Some(Setting::Number(_))) => number,
        (Setting::List(_), list @ Some(Setting::List(_))) => list,
        (Setting::List(_), _) => {
            Some(Setting::List(text.split_terminator(',').map(str::to_owned).collect()))
        }
        _ => None,
    }
}

/// The value of each of a file's parameters.
fn settle(file: &RuleFile, with: &Settings) -> Result<Settings, Problem> {
    if let Some(name) = with.keys().find(|name| !file.parameters.contains_key(*name)) {
        return Err(Problem::unknown(
            "parameter",
            name,
            file.parameters.keys().map(String::as_str),
        ));
    }
    let settings = file.parameters.iter().map(|(name, parameter)| {
        // A command line has only text; the default tells what it stands for.
        let parsed = match (with.get(name), &parameter.default) {
            (Some(Setting::Text(text)), Some(default)) => parse_like(default, text),
            _ => None,
        };
        match (parsed.as_ref().or(with.get(name)), &parameter.default) {
            (Some(given), Some(default))
                if std::mem::discriminant(given) != std::mem::discriminant(default) =>
            {
                let default = Value::from(Serde(default));
                Err(Problem::new(format!(
                    "the parameter `{name}` takes a {}, like its default {default:?}",
                    default.kind()
                )))
            }
            (Some(value), _) | (None, Some(value)) => Ok((name.clone(), value.clone())),
            (None, None) => {
                let problem = Problem::new(format!(
                    "the parameter `{name}` needs a value. {}",
                    parameter.about
                ));
                Err(problem.help(format!(
                    "give it as `with = {{ {name} = ... }}` in `use`, or as --with {name}=..."
                )))
            }
        }
    });
    settings.collect()
}
