//! Opens the project and loads the rules that the command line names.

use crate::arguments::{RuleChoice, Sources};
use crate::toolchain::create_workers;
use crate::write::{self, Access, Lock};
use cudaxform_commands::RealPaths;
use cudaxform_driver::{
    Disk, Project, ProjectOptions, get_real_path, load_rules_from, nearest_rules,
};
use cudaxform_engine::{Rules, Setting, Settings};
use miette::{Result, miette};

impl Sources {
    pub fn get_project_options(&self) -> ProjectOptions {
        let Sources { database, root, files, flags, .. } = self.clone();
        ProjectOptions { database, root, files, flags }
    }

    /// Waits for other runs, and finishes or undoes one that was interrupted.
    pub fn open_project(&self, access: Access) -> Result<(Project, Lock)> {
        let project =
            Project::open(&self.get_project_options(), || create_workers(self.jobs, self.timeout))?;
        if let Some(first) = project.missing_files.first() {
            let count = project.missing_files.len();
            anstream::eprintln!(
                "warning: {count} of the database's files {} not there, such as {first}",
                if count == 1 { "is" } else { "are" }
            );
        }
        let real_paths = RealPaths::default();
        let files: Vec<_> =
            project.compilations.iter().flat_map(|each| real_paths.resolve(&each.file)).collect();
        let lock = write::claim(&project.scope.root, files.iter().map(AsRef::as_ref), access)?;
        Ok((project, lock))
    }
}

impl RuleChoice {
    pub fn load(&self) -> Result<Rules> {
        self.load_from(&Disk::default())
    }

    pub fn load_from(&self, disk: &Disk) -> Result<Rules> {
        let missing = || {
            miette!(
                help = "write one with `cudaxform init`, or pass --rules or -e PATTERN",
                "there is no rules.toml here or above"
            )
        };
        let find_file = || {
            let file =
                self.rules.clone().or_else(|| nearest_rules(&get_real_path(".".into()).ok()?));
            file.ok_or_else(missing)
        };
        let settings = self.with.iter().map(|pair| {
            let (name, value) = pair
                .split_once('=')
                .ok_or_else(|| miette!("--with takes NAME=VALUE, not `{pair}`"))?;
            Ok((name.to_owned(), Setting::Text(value.to_owned())))
        });
        let mut rules = match self.inline.load()? {
            Some(rules) => rules,
            None => load_rules_from(disk, &find_file()?, &settings.collect::<Result<Settings>>()?)?,
        };
        rules.add_exclusions(&self.exclude)?;
        rules.never_defined.extend(self.never_defined.iter().cloned());
        if let Some(path) = &self.helper_header {
            rules.helper_header_path = Some(get_real_path(".".into())?.join(path));
        }
        rules.choose(&self.only, &self.skip)?;
        self.inline.print_patterns(&rules);
        Ok(rules)
    }
}
