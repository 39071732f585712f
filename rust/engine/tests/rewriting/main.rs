//! A rule and a source in, text out. `cudaxform_tests::fixture` explains the marks.

/// Declares a test for each `name: "marked source";`, with the keys of one rule.
macro_rules! test_rule {
    ($rule:expr => $($name:ident: $source:expr;)*) => {
        $(#[test]
        fn $name() {
            cudaxform_tests::in_process::assert_rewrite($rule, $source);
        })*
    };
}

mod expressions;
mod names;
mod parameters;
mod properties;
mod statements;
mod types;
