//! The macros that a parse defines after the precompiled headers.

use cudaxform_commands::Dialect;
use cudaxform_driver::Request;

/// nvcc's traits of lambdas, in terms of the members that the shim gives closure types. Libraries
/// get `false`: they assert that host code makes no use of a device lambda, and one parse reads
/// the code of both sides.
pub const LAMBDA_TRAITS: [(&str, &str); 3] = [
    ("__nv_is_extended_device_lambda_closure_type", "::is_device"),
    ("__nv_is_extended_host_device_lambda_closure_type", "::is_host_device"),
    ("__nv_is_extended_device_lambda_with_preserved_return_type", "::preserves_return_type"),
];

fn get_shadow_name(name: &str) -> String {
    format!("__cudaxform_shadow{name}")
}

fn get_lambda_traits(request: &Request) -> &'static [(&'static str, &'static str)] {
    if request.dialect == Dialect::NvccCuda { &LAMBDA_TRAITS } else { &[] }
}

/// Each name, with the macro that holds its definition for the project's files.
pub fn get_swapped_macros(request: &Request) -> Vec<(String, String)> {
    let traits = get_lambda_traits(request).iter().map(|(name, _)| *name);
    let names = request.host_macros.keys().map(String::as_str).chain(traits);
    names.map(|name| (name.to_owned(), get_shadow_name(name))).collect()
}

pub fn format_definitions(request: &Request) -> String {
    let traits = get_lambda_traits(request).iter().map(|(name, member)| {
        format!(
            "#define {}(...) (__cudaxform_lambda<__VA_ARGS__>{member})\n",
            get_shadow_name(name)
        )
    });
    let format_definition = |name: &str, value: Option<&str>| {
        let is_swapped = request.host_macros.contains_key(name);
        let name = if is_swapped { get_shadow_name(name) } else { name.to_owned() };
        let definition = value.map(|value| format!("#define {name} {value}\n"));
        format!("#undef {name}\n{}", definition.unwrap_or_default())
    };
    let device = request.device_macros.iter().map(|text| {
        let (name, value) = text.split_once('=').unwrap_or((text, "1"));
        format_definition(name, Some(value))
    });
    let others = request.host_macros.iter().chain(&request.defines);
    let others = others.map(|(name, value)| format_definition(name, value.as_deref()));
    traits.chain(device).chain(others).collect()
}
