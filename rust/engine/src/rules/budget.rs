//! Bounds what loading may cost. Small files can multiply: by `use`, or by many rules on one table.

use super::file::RuleFile;
use super::{Problem, Settings};

/// How much of one thing all the rule files together may have.
struct Limit {
    most: usize,
    what: &'static str,
    used: usize,
}

impl Limit {
    fn new(most: usize, what: &'static str) -> Limit {
        Limit { most, what, used: 0 }
    }

    fn spend(&mut self, amount: usize) -> Result<(), Problem> {
        self.used = self.used.saturating_add(amount);
        if self.used > self.most {
            return Err(Problem::new(format!(
                "the rules have more than {} {}",
                self.most, self.what
            )));
        }
        Ok(())
    }
}

pub struct Budget {
    files: Limit,
    text: Limit,
    tables: Limit,
    rules: Limit,
    globs: Limit,
    entries: Limit,
}

impl Default for Budget {
    fn default() -> Budget {
        Budget {
            files: Limit::new(1000, "files, counting each `use`"),
            text: Limit::new(16 << 20, "bytes, counting each `use` and each test's parameters"),
            tables: Limit::new(300_000, "brackets, braces and dots"),
            rules: Limit::new(10_000, "rules"),
            globs: Limit::new(20_000, "globs"),
            entries: Limit::new(2_000_000, "table entries and parameters, counted for each rule"),
        }
    }
}

impl Budget {
    pub fn read(&mut self, text: &str) -> Result<(), Problem> {
        self.files.spend(1)?;
        // Each can open a TOML table, which takes a kilobyte while the file is parsed.
        self.tables.spend(memchr::memchr3_iter(b'[', b'{', b'.', text.as_bytes()).count())?;
        self.text.spend(text.len())
    }

    pub fn inherit(&mut self, table_name: &str) -> Result<(), Problem> {
        self.entries.spend(1)?;
        self.text.spend(table_name.len())
    }

    pub fn compile(&mut self, file: &RuleFile, settings: &Settings) -> Result<(), Problem> {
        self.rules.spend(file.rules.len())?;
        self.globs.spend(file.exclude.len())?;
        let settings_size = serde_json::json!(settings).to_string().len();
        for rule in &file.rules {
            let globs = rule.name.iter().chain(&rule.files);
            self.globs.spend(globs.map(|globs| globs.get_ref().each().count()).sum())?;
            let table = rule.table.as_ref().and_then(|name| file.tables.get(name.get_ref()));
            let entries = table.map_or(0, |table| table.0.len());
            self.entries.spend(entries + file.tables.len() + settings.len())?;
            self.text.spend(rule.tests.len().saturating_mul(settings_size))?;
        }
        Ok(())
    }
}
