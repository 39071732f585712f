//! The filters, tests and operators that templates can use.

use super::regex::get_regex;
use super::{MAX_TEXT_BYTES, too_long};
use crate::fields::Fact;
use crate::text::quote;
use cudaxform_facts::Attribute;
use minijinja::value::{Rest, ValueKind, ValueOrKwargs};
use minijinja::{Environment, Error, ErrorKind, State, Value};

/// The type of a filter's result.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Gives {
    Text,
    /// Text made from its input's characters, so a fact is taken as its name or text.
    EditedText,
    Number,
    Element,
    Same,
    Flat,
    Mapped,
    Any,
}

#[rustfmt::skip]
pub const FILTERS: &[(&str, Gives)] = &[
    ("length", Gives::Number), ("count", Gives::Number), ("sum", Gives::Number),
    ("int", Gives::Number), ("abs", Gives::Number), ("round", Gives::Number),
    ("first", Gives::Element), ("last", Gives::Element), ("min", Gives::Element), ("max", Gives::Element),
    ("list", Gives::Same), ("unique", Gives::Same), ("sort", Gives::Same), ("reverse", Gives::Same),
    ("select", Gives::Same), ("reject", Gives::Same), ("selectattr", Gives::Same), ("rejectattr", Gives::Same),
    ("map", Gives::Mapped), ("flatten", Gives::Flat), ("join", Gives::Text), ("string", Gives::Text),
    ("upper", Gives::EditedText), ("lower", Gives::EditedText), ("capitalize", Gives::EditedText),
    ("title", Gives::EditedText), ("trim", Gives::EditedText), ("replace", Gives::EditedText),
    ("quote", Gives::EditedText), ("identifier", Gives::EditedText), ("regex_replace", Gives::EditedText),
    ("split", Gives::Any), ("default", Gives::Any), ("d", Gives::Any), ("bool", Gives::Any),
];

#[rustfmt::skip]
pub const TESTS: &[&str] = &[
    "none", "defined", "undefined", "true", "false", "odd", "even", "divisibleby", "number", "string",
    "startingwith", "endingwith", "containing", "meeting", "matching", "in", "eq", "ne", "lt", "le", "gt", "ge",
];

/// Python's string methods that people type, and what each stands for.
pub const METHODS: &[(&str, &str)] = &[
    ("startswith", "is startingwith"),
    ("endswith", "is endingwith"),
    ("upper", "| upper"),
    ("lower", "| lower"),
    ("strip", "| trim"),
    ("replace", "| replace"),
    ("split", "| split"),
];

pub fn add(environment: &mut Environment<'static>) {
    environment.add_filter("_code", code);
    environment.add_filter(
        "_shown",
        |value: Value| if absent(&value) { Value::from("none") } else { value },
    );
    environment.add_filter("_bounded", bounded);
    environment.add_filter("_plain", plain);
    environment.add_filter("_node", |value: Value| {
        value.downcast_object_ref::<Fact>().map_or(String::new(), |fact| fact.node.to_string())
    });
    environment.add_filter("_apply", apply);
    environment.add_filter("_filter", filter);
    environment.add_filter("quote", |text: String| quote(&text));
    environment.add_filter("identifier", |text: String| create_identifier(&text));
    environment.add_filter("replace", replace);
    environment.add_filter("join", join);
    environment
        .add_filter("flatten", |lists: Vec<Value>| lists.iter().flat_map(items).collect::<Value>());
    environment.add_test("none", |value: Value| absent(&value));
    environment.add_test("containing", |whole: Value, part: Value| contains(&plain(whole), &part));
    environment.add_test("meeting", |list: Value, other: Value| {
        items(&plain(list)).any(|item| contains(&other, &item))
    });
    let text = |value: Value| plain(value).as_str().map(str::to_owned);
    environment.add_test("startingwith", move |value: Value, start: String| {
        text(value).is_some_and(|t| t.starts_with(&start))
    });
    environment.add_test("endingwith", move |value: Value, end: String| {
        text(value).is_some_and(|t| t.ends_with(&end))
    });
    environment.add_test("matching", move |value: Value, pattern: &str| {
        get_regex(pattern).map(|regex| text(value).is_some_and(|text| regex.is_match(&text)))
    });
    environment.add_filter("regex_replace", |text: String, pattern: &str, replacement: &str| {
        let regex = get_regex(pattern)?;
        // Each `$` of the replacement may copy a whole match.
        let growth = regex.find_iter(&text).count() * replacement.len()
            + replacement.matches('$').count() * text.len();
        if growth > MAX_TEXT_BYTES {
            return Err(failure(too_long()));
        }
        Ok(regex.replace_all(&text, replacement).into_owned())
    });
    let comparisons = [
        ("eq", "=="),
        ("ne", "!="),
        ("lt", "<"),
        ("le", "<="),
        ("gt", ">"),
        ("ge", ">="),
        ("in", "in"),
    ];
    for (name, symbol) in comparisons {
        for name in [name, symbol] {
            environment.add_test(name, move |left: Value, right: Value| {
                Ok::<_, Error>(apply(plain(left), symbol, plain(right))?.is_true())
            });
        }
    }
}

fn absent(value: &Value) -> bool {
    value.is_none() || value.is_undefined()
}

fn failure(message: String) -> Error {
    Error::new(ErrorKind::InvalidOperation, message)
}

fn is_list(value: &Value) -> bool {
    matches!(value.kind(), ValueKind::Seq | ValueKind::Iterable)
}

fn items(value: &Value) -> impl Iterator<Item = Value> + use<> {
    value.try_iter().into_iter().flatten()
}

fn code(value: Value, written: &str) -> Result<Value, Error> {
    if absent(&value) {
        Err(failure(format!("`{written}` is absent here")))
    } else if is_list(&value) {
        code(join(value, Some(", ".to_owned()))?, written)
    } else {
        Ok(value)
    }
}

fn plain(value: Value) -> Value {
    match value.downcast_object_ref::<Fact>() {
        Some(fact) => fact.plain().into(),
        None if is_list(&value) => items(&value).map(plain).collect(),
        None => value,
    }
}

/// Applies a filter; what is absent stays absent.
fn filter(
    state: &mut State<'_, '_>,
    input: Value,
    name: &str,
    arguments: Rest<ValueOrKwargs>,
) -> Result<Value, Error> {
    let input = match (absent(&input), name) {
        (true, "default" | "d" | "bool") => Value::UNDEFINED,
        (true, _) => return Ok(input),
        (false, "min" | "max" | "sum") if items(&input).any(|item| absent(&item)) => {
            return Ok(Value::UNDEFINED);
        }
        (false, _) => input,
    };
    let result = state.apply_filter(name, &[&[input], &arguments.into_values()[..]].concat())?;
    // Jinja's lazy lists are true even when empty.
    bounded(if result.kind() == ValueKind::Iterable { items(&result).collect() } else { result })
}

/// Lists can hold each other many times over at no cost, until they are printed or compared.
fn bounded(value: Value) -> Result<Value, Error> {
    let (mut size, mut pending) = (0, vec![(value.clone(), 0)]);
    while let Some((part, depth)) = pending.pop() {
        size += 1 + part.as_str().map_or(0, str::len);
        if size + pending.len() > MAX_TEXT_BYTES || depth > 16 {
            return Err(failure(too_long()));
        }
        match part.kind() {
            ValueKind::Seq => pending.extend(items(&part).map(|item| (item, depth + 1))),
            ValueKind::Map => pending.extend(
                items(&part)
                    .flat_map(|key| [part.get_item(&key).unwrap_or_default(), key])
                    .map(|item| (item, depth + 1)),
            ),
            _ => {}
        }
    }
    Ok(value)
}

fn replace(text: String, from: String, to: String) -> Result<String, Error> {
    let growth = text.matches(&from).count().saturating_mul(to.len());
    if growth > MAX_TEXT_BYTES { Err(failure(too_long())) } else { Ok(text.replace(&from, &to)) }
}

fn join(list: Value, separator: Option<String>) -> Result<Value, Error> {
    let mut text = String::new();
    for (index, item) in items(&list).enumerate() {
        if absent(&item) {
            return Ok(Value::UNDEFINED);
        }
        if text.len() > MAX_TEXT_BYTES {
            return Err(failure(too_long()));
        }
        text.extend(separator.as_deref().filter(|_| index > 0));
        text += &item.to_string();
    }
    Ok(text.into())
}

fn contains(whole: &Value, part: &Value) -> bool {
    match (whole.as_str(), part.as_str()) {
        (Some(whole), Some(part)) => whole.contains(part),
        _ if whole.kind() == ValueKind::Map => {
            whole.get_item(part).is_ok_and(|found| !found.is_undefined())
        }
        (None, name) => items(whole).any(|item| {
            let attribute =
                item.as_str().filter(|text| text.starts_with("__") || text.starts_with("[["));
            let is_named = |(text, name): (&str, &str)| {
                name.starts_with("__") && Attribute::has_name(text, name)
            };
            item == *part || attribute.zip(name).is_some_and(is_named)
        }),
        _ => false,
    }
}

fn apply(left: Value, symbol: &str, right: Value) -> Result<Value, Error> {
    let missing = absent(&left) || absent(&right);
    let equal = || if missing { absent(&left) && absent(&right) } else { left == right };
    Ok(match symbol {
        "==" => equal().into(),
        "!=" => (!equal()).into(),
        "in" => (!missing && contains(&right, &left)).into(),
        "not in" => (missing || !contains(&right, &left)).into(),
        "<" => (!missing && left < right).into(),
        "<=" => (!missing && left <= right).into(),
        ">" => (!missing && left > right).into(),
        ">=" => (!missing && left >= right).into(),
        _ if missing => Value::UNDEFINED,
        "+" if is_list(&left) && is_list(&right) => {
            bounded(items(&left).chain(items(&right)).collect())?
        }
        "~" => bounded(format!("{left}{right}").into())?,
        "+" if left.kind() == ValueKind::String => apply(left, "~", right)?,
        _ => arithmetic(&left, symbol, &right)
            .ok_or_else(|| failure(format!("cannot compute {left} {symbol} {right}")))?,
    })
}

fn arithmetic(left: &Value, symbol: &str, right: &Value) -> Option<Value> {
    if let (true, Some(a), Some(b)) =
        (left.is_integer() && right.is_integer() && symbol != "/", left.as_i64(), right.as_i64())
    {
        let result = match symbol {
            "+" => a.checked_add(b),
            "-" => a.checked_sub(b),
            "*" => a.checked_mul(b),
            "//" => a.checked_div_euclid(b),
            "%" => a.checked_rem_euclid(b),
            _ => a.checked_pow(b.try_into().ok()?),
        };
        return result.map(Value::from);
    }
    let (a, b) = (f64::try_from(left.clone()).ok()?, f64::try_from(right.clone()).ok()?);
    let result = match symbol {
        "+" => a + b,
        "-" => a - b,
        "*" => a * b,
        "/" => a / b,
        "//" => a.div_euclid(b),
        "%" => a.rem_euclid(b),
        _ => a.powf(b),
    };
    result.is_finite().then(|| result.into())
}

/// The keywords of C++23 and its alternative tokens.
pub const KEYWORDS: &str = "alignas alignof and and_eq asm auto bitand bitor bool break case catch char \
    char8_t char16_t char32_t class co_await co_return co_yield compl concept const const_cast \
    consteval constexpr constinit continue decltype default delete do double dynamic_cast else enum \
    explicit export extern false float for friend goto if inline int long mutable namespace new \
    noexcept not not_eq nullptr operator or or_eq private protected public register \
    reinterpret_cast requires return short signed sizeof static static_assert static_cast struct \
    switch template this thread_local throw true try typedef typeid typename union unsigned using \
    virtual void volatile wchar_t while xor xor_eq";

/// `text` as a valid C++ identifier: with `_` for each other character, before a leading digit
/// and after a keyword.
fn create_identifier(text: &str) -> String {
    let name = text.replace(|c: char| !(c.is_alphabetic() || c.is_ascii_digit()), "_");
    if name.chars().next().is_none_or(|first| first.is_ascii_digit()) {
        format!("_{name}")
    } else if KEYWORDS.split(' ').any(|keyword| keyword == name) {
        name + "_"
    } else {
        name
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_identifier_filter_gives_a_valid_identifier() {
        let table = [
            ("a-b.c", "a_b_c"),
            ("2d", "_2d"),
            ("", "_"),
            ("static-cast", "static_cast_"),
            ("m²", "m_"),
        ];
        for (text, expected) in table {
            assert_eq!(super::create_identifier(text), expected);
        }
    }
}
