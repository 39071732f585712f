//! Compiles the globs of a rule file.

use super::Problem;
use globset::{GlobBuilder, GlobSet};

const MAX_GLOB_BYTES: usize = 4096;

const MAX_ALTERNATIONS: usize = 32;

/// Globs on `paths` also match what is inside a directory that they name.
pub fn glob_set<'a>(
    globs: impl IntoIterator<Item = &'a str>,
    paths: bool,
) -> Result<GlobSet, Problem> {
    let mut set = GlobSet::builder();
    for glob in globs {
        if glob.contains(char::is_control) {
            return Err(Problem::new(format!("the glob {glob:?} holds a control character")).help(
                "in double quotes a backslash starts an escape; separate directories with `/`",
            ));
        }
        if glob.len() > MAX_GLOB_BYTES || glob.matches('{').count() > MAX_ALTERNATIONS {
            return Err(Problem::new(format!(
                "a glob may have {MAX_GLOB_BYTES} bytes and {MAX_ALTERNATIONS} pairs of braces at most"
            )));
        }
        let path = glob.replace('\\', "/");
        let path = path.trim_start_matches("./").trim_end_matches('/');
        let forms =
            if paths { vec![path.to_owned(), format!("{path}/**")] } else { vec![glob.to_owned()] };
        for form in forms {
            let built = GlobBuilder::new(&form).literal_separator(paths).build();
            set.add(
                built.map_err(|error| {
                    Problem::new(format!("bad glob `{glob}`: {}", error.kind()))
                })?,
            );
        }
    }
    set.build().map_err(|error| Problem::new(error.to_string()))
}
