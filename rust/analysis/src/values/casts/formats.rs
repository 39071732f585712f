//! Gives the conversions of format strings the new type.

use super::planner::{Planner, is_signed};
use crate::Unknown;
use crate::values::format::{find_conversion, find_format_index, get_length_modifier};
use crate::values::plan::TypeClass;
use crate::values::signs::may_be_below_zero;
use cudaxform_facts::{Node, TypeKind};
use std::collections::BTreeMap;

impl<'p> Planner<'_, '_, 'p> {
    /// `argument` is a value for `printf`, or an address for `scanf`.
    pub fn update_format(&mut self, argument: Node<'p>, to_signed: bool) {
        let conversion = match find_conversion(argument, find_format_index(argument).unwrap_or(0)) {
            Ok(conversion) => conversion,
            Err(unknown) => return self.closure.obstacles.push((self.member, unknown)),
        };
        let request = self.closure.request;
        let (token, spelling) = (conversion.token, request.new_type.get_spelling(to_signed));
        let is_address = argument.ty().shape() == TypeKind::Pointer;
        let old_type = if is_address { argument.ty().element() } else { argument.ty() };
        let letter = conversion.range.as_ref().map_or("*", |it| &token.text()[it.end - 1..it.end]);
        let text = match (request.new_type.class, letter) {
            (TypeClass::Floating, "e" | "f" | "g") if matches!(spelling, "float" | "double") => {
                format!("{}{letter}", if spelling == "double" { "l" } else { "" })
            }
            // These show the bits of a negative value, of which there would be more.
            (_, "x" | "X" | "o")
                if !is_address && is_signed(old_type) && self.may_be_negative(argument) =>
            {
                return self.cast(argument, old_type.canonical());
            }
            (_, "u") if !is_address && is_signed(old_type) && may_be_below_zero(argument) => {
                return self.cast(argument, old_type.canonical());
            }
            (TypeClass::Integer { .. }, "d" | "i" | "u" | "x" | "X" | "o") => {
                let is_decimal =
                    matches!(letter, "d" | "i" | "u") && to_signed != is_signed(old_type);
                let letter = if !is_decimal {
                    letter
                } else if to_signed {
                    "d"
                } else {
                    "u"
                };
                // The length of an alias depends on the platform.
                let modifier = get_length_modifier(spelling).or_else(|| match is_address {
                    true => get_length_modifier(&request.new_type.canonical),
                    false => {
                        self.cast(
                            argument,
                            if to_signed { "long long" } else { "unsigned long long" },
                        );
                        Some("ll")
                    }
                });
                format!("{}{letter}", modifier.unwrap_or_default())
            }
            _ if !is_address => return self.cast(argument, old_type.canonical()),
            _ => {
                let unknown = Unknown::new(
                    argument,
                    format!("the conversion `%{letter}` cannot read a `{spelling}`"),
                );
                return self.closure.obstacles.push((self.member, unknown));
            }
        };
        let Some(range) = conversion.range else { return };
        let (member, conversions) =
            self.formats.entry(token).or_insert((self.member, BTreeMap::new()));
        conversions.insert(range.start, (range.end, text));
        let member = *member;
        self.closure.join(self.member, member);
    }
}
