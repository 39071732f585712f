//! Turns an edited signature, such as `step(float *cells, int tick = 0)`, into the ops that yield it.

use cudaxform_engine::Declarator;
use cudaxform_facts::lex::{self, words};
use miette::{Result, bail, miette};
use toml::{Table, toml};

#[derive(Debug, Default, PartialEq)]
pub struct SignatureChange {
    pub function_ops: Vec<Table>,
    /// The name and the new type of each parameter whose type changes.
    pub parameter_types: Vec<(String, String)>,
}

impl SignatureChange {
    /// Whether it finds an existing parameter by its name.
    pub fn names_parameters(&self) -> bool {
        let has_name = |op: &Table| op.contains_key("name") || op.contains_key("order");
        !self.parameter_types.is_empty() || self.function_ops.iter().any(has_name)
    }
}

/// `new_text` is a name, or a name and a parameter list.
pub fn compare_signatures(
    old_name: &str,
    old_parameters: &[String],
    new_text: &str,
) -> Result<SignatureChange> {
    let (name, list) = new_text.split_at(new_text.find('(').unwrap_or(new_text.len()));
    let name = name.trim();
    if name.is_empty()
        || name.starts_with(|first: char| first.is_ascii_digit())
        || !name.bytes().all(lex::is_word_byte)
    {
        bail!(help = "write NAME or NAME(PARAMETERS)", "`{name}` is not an identifier");
    }
    let mut change = match list {
        "" => SignatureChange::default(),
        list => compare_parameters(old_parameters, &split_parameters(list)?)?,
    };
    change.function_ops.extend((name != old_name).then(|| toml! { op = "rename" to = name }));
    Ok(change)
}

/// `list` includes its parentheses.
fn split_parameters(list: &str) -> Result<Vec<&str>> {
    let inside = list.trim_end().strip_suffix(')').map(|text| &text[1..]).ok_or_else(|| {
        miette!(help = "write NAME(PARAMETERS)", "the parameter list does not end with `)`")
    })?;
    let (mut parameters, mut start, mut open_brackets) = (Vec::new(), 0, Vec::new());
    let lexemes = lex::lex(inside.as_bytes()).lexemes;
    for (index, lexeme) in lexemes.iter().enumerate() {
        match &inside[lexeme.range()] {
            bracket @ ("(" | "[" | "{") => open_brackets.push(bracket),
            // An operator has a space or a number before it, and a template's name has not.
            "<" if index > 0
                && lexemes[index - 1].class == lex::Class::Word
                && lexemes[index - 1].range().end == lexeme.range().start =>
            {
                open_brackets.push("<")
            }
            ">" => drop(open_brackets.pop_if(|bracket| *bracket == "<")),
            ")" | "]" | "}" => while open_brackets.pop() == Some("<") {},
            "," if open_brackets.is_empty() => {
                parameters.push(inside[start..lexeme.range().start].trim());
                start = lexeme.range().end;
            }
            _ => {}
        }
    }
    parameters.push(inside[start..].trim());
    parameters.retain(|text| !matches!(words(text.as_bytes())[..], [] | [b"void"]));
    Ok(parameters)
}

fn compare_parameters(old_texts: &[String], new_texts: &[&str]) -> Result<SignatureChange> {
    let parse = |text: &str| Declarator::parse(text).map_err(|message| miette!("{message}"));
    let is_same = |old: &str, new: &str| words(old.as_bytes()) == words(new.as_bytes());
    let mut change = SignatureChange::default();
    // The old index of each parameter that stays, in the new order.
    let mut kept: Vec<usize> = Vec::new();
    // Each new parameter, after how many of those.
    let mut added = Vec::new();
    for &text in new_texts {
        let mut candidates = (0..old_texts.len()).filter(|index| !kept.contains(index));
        if let Some(index) = candidates.clone().find(|&index| is_same(&old_texts[index], text)) {
            kept.push(index);
            continue;
        }
        let new = parse(text)?;
        let namesake = candidates.find_map(|index| {
            Some((index, parse(&old_texts[index]).ok().filter(|old| old.name == new.name)?))
        });
        match namesake {
            Some((_, old)) if !is_same(&old.default, &new.default) => {
                bail!(
                    help = "edit the declaration",
                    "the default argument of `{}` differs",
                    new.name
                );
            }
            Some((index, old)) => {
                change.parameter_types.push((new.name.clone(), get_unqualified_type(&old, &new)?));
                kept.push(index);
            }
            None => added.push((kept.len(), text, new)),
        }
    }
    let get_name = |index: usize| {
        let text = &old_texts[index];
        let unnamed = |_| miette!(help = "name it first", "the parameter `{text}` has no name");
        parse(text).map(|declarator| declarator.name).map_err(unnamed)
    };
    for index in (0..old_texts.len()).filter(|index| !kept.contains(index)) {
        let name = get_name(index)?;
        change.function_ops.push(toml! { op = "remove-param" name = name });
    }
    if !kept.is_sorted() {
        if !added.is_empty() || kept.len() < old_texts.len() {
            bail!(help = "make two changes", "parameters are both reordered and added or removed");
        }
        let order = kept.iter().map(|&index| get_name(index)).collect::<Result<Vec<_>>>()?;
        change.function_ops.push(toml! { op = "reorder-params" order = order });
    }
    for (kept_count, text, new) in added {
        let Some(value) = new.default.trim().strip_prefix('=').map(str::trim) else {
            bail!(
                help = format!("write `{text} = VALUE`; existing calls and launches pass VALUE"),
                "the new parameter `{}` has no value",
                new.name
            );
        };
        let (decl, value) = (escape_template(&new.parameter()), escape_template(value));
        let mut op = toml! { op = "add-param" decl = decl value = value };
        op.extend(kept.get(kept_count).map(|&index| ("at".to_owned(), (index as i64).into())));
        change.function_ops.push(op);
    }
    Ok(change)
}

/// A template that renders as `text`, whose braces may look like a template's own.
fn escape_template(text: &str) -> String {
    match text.contains('{') {
        true => format!("{{{{ {} }}}}", serde_json::Value::from(text)),
        false => text.to_owned(),
    }
}

/// The type of `new` as `set-type` takes it. That op keeps the qualifiers of `old`.
fn get_unqualified_type(old: &Declarator, new: &Declarator) -> Result<String> {
    let [(old_qualifiers, _), (new_qualifiers, new_type)] = [old, new].map(|declarator| {
        let (mut text, mut qualifiers) = (declarator.ty(), Vec::new());
        let mut depth = 0;
        for lexeme in lex::lex(text.as_bytes()).lexemes.into_iter().rev() {
            match &text[lexeme.range()] {
                ">" => depth += 1,
                "<" => depth -= 1,
                word @ ("const" | "volatile" | "__restrict" | "__restrict__") if depth == 0 => {
                    qualifiers.push(word.to_owned());
                    text.replace_range(lexeme.range(), "");
                }
                _ => {}
            }
        }
        (qualifiers, text.trim().to_owned())
    });
    if old_qualifiers != new_qualifiers {
        bail!(help = "edit the declarations", "the qualifiers of `{}` differ", new.name);
    }
    if new_type.ends_with([']', ')']) || old.ty().ends_with('&') != new_type.ends_with('&') {
        bail!(
            help = "edit the declarations",
            "`{}` would become an array, a function or a reference, or stop being a reference",
            new.name
        );
    }
    Ok(new_type)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn compare(new_text: &str) -> Result<SignatureChange> {
        let old = ["float *cells", "Pair<int, int> size", "int count = 1 << 4"];
        compare_signatures("step", &old.map(String::from), new_text)
    }

    #[test]
    fn additions_and_removals_refer_to_the_old_indices() {
        let change = compare(
            "advance(dim3 n = dim3(1, 2), Pair<int,int> size, int count = 1 << 4, int tick = 0)",
        );
        let expected = [
            toml! { op = "remove-param" name = "cells" },
            toml! { op = "add-param" decl = "dim3 n" value = "dim3(1, 2)" at = 1 },
            toml! { op = "add-param" decl = "int tick" value = "0" },
            toml! { op = "rename" to = "advance" },
        ];
        assert_eq!(change.unwrap().function_ops, expected);
    }

    #[test]
    fn a_parameter_that_keeps_its_name_is_moved_or_retyped() {
        let change =
            compare("step(Pair<int, int> size, double *cells, int count = 1 << 4)").unwrap();
        let expected = toml! { op = "reorder-params" order = ["size", "cells", "count"] };
        assert_eq!(change.function_ops, [expected]);
        assert_eq!(change.parameter_types, [("cells".to_owned(), "double *".to_owned())]);
    }

    #[test]
    fn each_invalid_signature_has_its_own_error() {
        for (text, expected) in [
            ("", "not an identifier"),
            ("2nd", "not an identifier"),
            ("a b", "not an identifier"),
            ("step(int tick", "does not end"),
            ("step(int tick)", "`tick` has no value"),
            ("step(const float *cells)", "qualifiers of `cells`"),
            ("step(float cells[])", "an array, a function or a reference"),
            ("step(float &cells)", "an array, a function or a reference"),
            ("step(int count = 2)", "default argument of `count`"),
            ("step(Pair<int, int> size, float *cells)", "both reordered"),
        ] {
            let message = compare(text).unwrap_err().to_string();
            assert!(message.contains(expected), "{text}: {message}");
        }
    }
}
