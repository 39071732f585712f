//! The filters that follow a path of fields in each item. Jinja's own stop at an absent one.

use minijinja::value::{Kwargs, Rest, ValueOrKwargs, from_args};
use minijinja::{Environment, Error, State, Value};

pub fn add(environment: &mut Environment<'static>) {
    for (name, keep) in [("selectattr", true), ("rejectattr", false)] {
        environment.add_filter(
            name,
            move |state: &mut State<'_, '_>, list: Vec<Value>, path: &str, test: Rest<Value>| {
                let mut kept = Vec::new();
                for item in list {
                    if passes(state, follow(&item, path), &test)? == keep {
                        kept.push(item);
                    }
                }
                Ok::<_, Error>(kept)
            },
        );
    }
    environment.add_filter("map", map);
}

fn follow(item: &Value, path: &str) -> Value {
    path.split('.').fold(item.clone(), |value, step| {
        let key = step.parse::<usize>().map_or_else(|_| step.into(), Value::from);
        value.get_item(&key).unwrap_or_default()
    })
}

/// `test` is a test's name and its arguments; without one, the value itself must be true.
fn passes(state: &mut State<'_, '_>, value: Value, test: &[Value]) -> Result<bool, Error> {
    match test.split_first() {
        Some((name, arguments)) => {
            state.perform_test(&name.to_string(), &[&[value], arguments].concat())
        }
        None => Ok(value.is_true()),
    }
}

fn map(
    state: &mut State<'_, '_>,
    list: Vec<Value>,
    arguments: Rest<ValueOrKwargs>,
) -> Result<Vec<Value>, Error> {
    let arguments = arguments.into_values();
    let (filter, options): (&[Value], Kwargs) = from_args(&arguments)?;
    if filter.is_empty() {
        let path: &str = options.get("attribute")?;
        return Ok(list.iter().map(|item| follow(item, path)).collect());
    }
    list.into_iter()
        .map(|item| state.apply_filter("_filter", &[&[item], filter].concat()))
        .collect()
}
