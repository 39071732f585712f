//! The table of fields for each sort of fact.

use super::{FactKind, Field, Need, common, declarations, expressions, patterns, uses, written};

impl FactKind {
    pub fn own_fields(self) -> &'static [Field] {
        match self {
            FactKind::Function => declarations::FUNCTION,
            FactKind::Param => declarations::PARAM,
            FactKind::Variable => declarations::VARIABLE,
            FactKind::Launch => uses::LAUNCH,
            FactKind::Call => uses::CALL,
            FactKind::Reference => uses::REFERENCE,
            FactKind::Include => uses::INCLUDE,
            FactKind::Token => written::TOKEN,
            FactKind::File => written::FILE,
            FactKind::Expression => expressions::EXPRESSION,
            FactKind::Extent => expressions::EXTENT,
            FactKind::Statement => expressions::STATEMENT,
            FactKind::Loop => patterns::LOOP,
            FactKind::Macro => patterns::MACRO,
            FactKind::SourceLocation => common::PLACE,
        }
    }

    pub const COMMON_FIELDS: &[Field] = common::COMMON;

    pub fn fields(self) -> impl Iterator<Item = &'static Field> {
        let common = if matches!(self, FactKind::SourceLocation | FactKind::Extent) {
            &[]
        } else {
            common::COMMON
        };
        let inherited = if self == FactKind::Loop { expressions::STATEMENT } else { &[] };
        self.own_fields().iter().chain(inherited).chain(common)
    }

    pub fn field(self, name: &str) -> Option<&'static Field> {
        self.fields().find(|field| field.name == name)
    }

    pub fn any_field_needs(name: &str, need: Need) -> bool {
        FactKind::ALL.iter().filter_map(|sort| sort.field(name)).any(|field| field.needs >= need)
    }
}
