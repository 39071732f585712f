//! The result of a query, in Kleene's three-valued logic.

use cudaxform_facts::{Node, Position};

/// Has no conversion to `bool`: each caller must state what it does with [`Answer::Unknown`].
#[must_use]
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Answer {
    Yes,
    No,
    Unknown(Unknown),
}

/// The code that an analysis could not decide. A refusal prints both fields.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Unknown {
    pub location: Position,
    pub reason: String,
}

impl Unknown {
    pub fn new(node: Node<'_>, reason: impl Into<String>) -> Unknown {
        Unknown { location: node.position(), reason: reason.into() }
    }
}

impl Answer {
    pub fn unknown(node: Node<'_>, reason: impl Into<String>) -> Answer {
        Answer::Unknown(Unknown::new(node, reason))
    }

    /// Returns `Yes` at the first `Yes`; otherwise the first `Unknown`; otherwise `No`.
    pub fn any(answers: impl IntoIterator<Item = Answer>) -> Answer {
        let mut result = Answer::No;
        for answer in answers {
            match answer {
                Answer::Yes => return Answer::Yes,
                Answer::Unknown(_) if result == Answer::No => result = answer,
                _ => {}
            }
        }
        result
    }

    /// Returns `No` at the first `No`; otherwise the first `Unknown`; otherwise `Yes`.
    pub fn all(answers: impl IntoIterator<Item = Answer>) -> Answer {
        !Answer::any(answers.into_iter().map(|answer| !answer))
    }

    /// Evaluates `other` unless `self` is `Yes`.
    pub fn or(self, other: impl FnOnce() -> Answer) -> Answer {
        Answer::any(std::iter::once(self).chain(std::iter::once_with(other)))
    }

    /// Evaluates `other` unless `self` is `No`.
    pub fn and(self, other: impl FnOnce() -> Answer) -> Answer {
        Answer::all(std::iter::once(self).chain(std::iter::once_with(other)))
    }
}

impl From<bool> for Answer {
    fn from(value: bool) -> Answer {
        if value { Answer::Yes } else { Answer::No }
    }
}

impl From<Unknown> for Answer {
    fn from(unknown: Unknown) -> Answer {
        Answer::Unknown(unknown)
    }
}

impl std::ops::Not for Answer {
    type Output = Answer;

    fn not(self) -> Answer {
        match self {
            Answer::Yes => Answer::No,
            Answer::No => Answer::Yes,
            unknown => unknown,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Answer::{No, Yes};
    use super::*;

    fn create_unknown(offset: usize) -> Answer {
        Unknown {
            location: Position { file: cudaxform_facts::FileId::from_index(1), offset },
            reason: "unparsed".into(),
        }
        .into()
    }

    #[test]
    fn operators_follow_kleene_logic() {
        let ordered = [No, create_unknown(0), Yes];
        for (left_index, left) in ordered.iter().enumerate() {
            assert_eq!(!left.clone(), ordered[2 - left_index]);
            for (right_index, right) in ordered.iter().enumerate() {
                assert_eq!(left.clone().or(|| right.clone()), ordered[left_index.max(right_index)]);
                assert_eq!(
                    left.clone().and(|| right.clone()),
                    ordered[left_index.min(right_index)]
                );
            }
        }
    }

    #[test]
    fn the_first_unknown_is_reported() {
        assert_eq!(Answer::any([No, create_unknown(1), create_unknown(2)]), create_unknown(1));
        assert_eq!(Answer::all([Yes, create_unknown(1), create_unknown(2)]), create_unknown(1));
    }

    #[test]
    fn a_decided_answer_short_circuits() {
        assert_eq!(Yes.or(|| unreachable!()), Yes);
        assert_eq!(No.and(|| unreachable!()), No);
    }
}
