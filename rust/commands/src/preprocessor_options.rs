//! Options that `-Wp,` and `-Xpreprocessor` pass to the preprocessor.

use crate::Error;
use crate::options_file::Words;

/// Options that mean the same to the driver, and whose value may be the next item.
const OPTIONS_WITH_VALUE: &[&str] =
    &["-D", "-U", "-I", "-MF", "-MT", "-MQ", "-include", "-imacros", "-isystem", "-iquote"];

const OPTIONS_WITH_JOINED_VALUE: &[&str] = &["-D", "-U", "-I", "-MF", "-MT", "-MQ"];

/// The items that `word` passes on; None if it is another option.
fn read_items(word: &str, words: &mut Words) -> Result<Option<Vec<String>>, Error> {
    Ok(match word.strip_prefix("-Wp,") {
        Some(list) => Some(list.split(',').map(str::to_owned).collect()),
        None if word == "-Xpreprocessor" => Some(vec![words.value_of(word)?]),
        None => None,
    })
}

pub(crate) struct Unwrapped {
    /// The driver's options with the same meaning.
    pub options: Vec<String>,
    /// The items that have no such form.
    pub other_items: Vec<String>,
}

/// None if `word` passes nothing to the preprocessor. A value may come from the next of `words`.
pub(crate) fn unwrap_options(word: &str, words: &mut Words) -> Result<Option<Unwrapped>, Error> {
    let Some(items) = read_items(word, words)? else { return Ok(None) };
    let (mut options, mut other_items) = (Vec::new(), Vec::new());
    let mut items = items.into_iter();
    while let Some(item) = items.next() {
        // Unlike the driver's, the preprocessor's `-MD` takes the name of the dependency file.
        let names_file = matches!(item.as_str(), "-MD" | "-MMD");
        if names_file || OPTIONS_WITH_VALUE.contains(&item.as_str()) {
            if items.as_slice().is_empty() {
                let next_word = words.next_argument()?;
                match next_word.as_ref().map(|next| read_items(next, words)).transpose()?.flatten()
                {
                    Some(next_items) => items = next_items.into_iter(),
                    None => words.splice(Vec::from_iter(next_word)),
                }
            }
            match items.next() {
                Some(path) if names_file => options.extend([item, "-MF".to_owned(), path]),
                Some(value) => options.extend([item, value]),
                None if names_file => options.push(item),
                None => other_items.push(item),
            }
        } else if matches!(item.as_str(), "-M" | "-MM") {
            // The driver compiles all the same.
            options.push(format!("{item}D"));
        } else if item == "-MP"
            || OPTIONS_WITH_JOINED_VALUE.iter().any(|name| item.starts_with(name))
        {
            options.push(item);
        } else {
            other_items.push(item);
        }
    }
    Ok(Some(Unwrapped { options, other_items }))
}
