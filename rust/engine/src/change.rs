//! A change: one match, and all that it needs done.

use crate::difference::Difference;
use crate::text::Text;
use cudaxform_facts::{Entity, FileId, Launch, List, Node, Position, Tok, Tokens};
use std::ops::Range;

pub struct Change<'p> {
    pub rule: usize,
    pub node: Node<'p>,
    pub messages: Vec<String>,
    /// Each with the index of the op that wants it.
    pub intents: Vec<(usize, Intent<'p>)>,
    pub watches: Vec<Watch<'p>>,
    /// The functions whose new parameter has a default, so that an unresolved call stays valid.
    pub defaulted_names: Vec<&'p str>,
    pub obstacles: Vec<RefusalReason>,
    /// Earlier changes that do part of this one's work.
    pub relies_on: Vec<usize>,
    /// Changes without which this one would be wrong.
    pub counts_on: Vec<usize>,
    /// What it intends to make different, beyond what its intents imply.
    pub differences: Vec<Difference>,
}

impl<'p> Change<'p> {
    pub fn new(rule: usize, node: Node<'p>) -> Change<'p> {
        let (messages, intents, watches, obstacles, relies_on, counts_on) = Default::default();
        let (differences, defaulted_names) = Default::default();
        Change {
            rule,
            node,
            messages,
            intents,
            watches,
            defaulted_names,
            obstacles,
            relies_on,
            counts_on,
            differences,
        }
    }

    /// Those that its ops declare, and a `Retype` if an intent may alter a type or a value.
    pub fn collect_differences(&self) -> Vec<Difference> {
        let retypes = self.intents.iter().any(|(_, intent)| match intent {
            Intent::Replace { rank, .. } => *rank != Rank::Name,
            Intent::List { item, .. } => matches!(item, Item::Set(_)),
            Intent::Delete { .. }
            | Intent::Invocation { .. }
            | Intent::Prefix { .. }
            | Intent::Lines { .. }
            | Intent::Array { .. } => true,
            _ => false,
        });
        self.differences.iter().cloned().chain(retypes.then_some(Difference::Retype)).collect()
    }

    pub fn refuse(&mut self, obstacle: RefusalReason) {
        // Instances of a template meet the same obstacle one after the other.
        if !self.obstacles.iter().rev().take(16).any(|known| *known == obstacle) {
            self.obstacles.push(obstacle);
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RefusalReason {
    pub at: Position,
    pub reason: String,
    pub remedy: String,
}

impl RefusalReason {
    pub fn new(
        at: Position,
        reason: impl Into<String>,
        remedy: impl Into<String>,
    ) -> RefusalReason {
        RefusalReason { at, reason: reason.into(), remedy: remedy.into() }
    }

    /// An obstacle that only a person can work around.
    pub fn by_hand(at: Position, reason: impl Into<String>) -> RefusalReason {
        RefusalReason::new(
            at,
            reason,
            "change this by hand, or skip the match with `// cudaxform: ignore`",
        )
    }
}

/// An obstacle that verification found, and the index of the change that it refuses.
#[derive(Clone, Debug)]
pub struct Rejection {
    pub(crate) change: usize,
    pub(crate) obstacle: RefusalReason,
}

/// Which replacement is the inner one when two cover the same text.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Rank {
    Name,
    Match,
    /// A place in something larger. What is put there is not part of the expression that was there.
    Slot,
    Deletion,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum When {
    Before,
    After,
}

#[derive(Clone, PartialEq)]
pub enum Item<'p> {
    /// Adds an item before the one of this index.
    Insert(Text<'p>),
    Set(Text<'p>),
    /// Spells out an omitted item, if a later one is written.
    Fill(Text<'p>),
    Remove,
    /// Removes one of several items that the op removes from this list.
    RemoveAmongOthers,
}

/// An edit in terms of the code's structure, before it has a place in a file.
#[derive(Clone)]
pub enum Intent<'p> {
    /// `home` is a token of the construct that the tokens belong to.
    Replace {
        tokens: Tokens<'p>,
        home: Tok<'p>,
        text: Text<'p>,
        rank: Rank,
    },
    /// Replaces a name that is in no token, as in a pragma.
    Respell {
        at: Position,
        length: usize,
        name: String,
    },
    /// Lines for the helper header, under an `#if`.
    Definition {
        condition: String,
        text: String,
    },
    /// Replaces `length` bytes of comments and white space, outside any macro.
    Comment {
        at: Position,
        length: usize,
        text: String,
    },
    /// Replaces the use of a macro, with its arguments.
    Invocation {
        node: Node<'p>,
        text: Text<'p>,
    },
    /// Removes tokens with the space around them.
    Delete {
        tokens: Tokens<'p>,
    },
    /// Puts text right after a token, where that is spelled.
    Suffix {
        token: Tok<'p>,
        text: Text<'p>,
    },
    /// Puts words before a token.
    Prefix {
        token: Tok<'p>,
        text: Text<'p>,
    },
    List {
        list: List<'p>,
        index: usize,
        item: Item<'p>,
    },
    /// Adds statements around the one that runs `node`. `scoped`: names that they declare end there.
    Statement {
        node: Node<'p>,
        when: When,
        text: Text<'p>,
        scoped: bool,
    },
    /// Puts a loop right before the statement that runs `node`. Without a body, it takes that one.
    Head {
        node: Node<'p>,
        body: Option<Text<'p>>,
        text: Text<'p>,
    },
    /// Adds statements at the start (before the others) or at the end of a block.
    Inside {
        block: Node<'p>,
        when: When,
        text: Text<'p>,
    },
    /// Adds lines around a declaration or directive.
    Lines {
        tokens: Tokens<'p>,
        when: When,
        text: Text<'p>,
    },
    Include {
        user: Position,
        header: String,
    },
    /// Adds lines at file scope, the first of them a directive, for the code at `user`.
    Helper {
        user: Position,
        text: String,
    },
    /// Changes an array of `count` pointers to a kernel's arguments.
    Array {
        launch: Launch<'p>,
        array: Node<'p>,
        count: usize,
        /// Each with the index of an existing element.
        elements: Vec<(usize, Element<'p>)>,
    },
}

/// A change to an array of arguments, at one index.
#[derive(Clone, PartialEq)]
pub enum Element<'p> {
    Insert(Argument<'p>),
    /// Inserts a structure made of the elements with these indices and types. The argument's value
    /// names their variables, or is empty if those are not known.
    InsertBundle(Argument<'p>, Vec<(usize, String)>),
    /// Takes the element that was at this index.
    MoveFrom(usize),
    Remove,
}

/// A value for which an array of arguments needs a variable.
#[derive(Clone, PartialEq)]
pub struct Argument<'p> {
    pub declarator: crate::ops::Declarator,
    pub value: Text<'p>,
}

/// A name of which every spelling in some region must be explained by a fact.
#[derive(Clone)]
pub struct Watch<'p> {
    pub name: String,
    pub region: Region<'p>,
}

#[derive(Clone)]
pub enum Region<'p> {
    /// Wherever the name could mean this.
    Of(Entity<'p>),
    /// In the files that are compiled with this one.
    With(FileId),
    Within(FileId, Range<usize>),
}

impl<'p> Watch<'p> {
    pub fn entity(entity: Entity<'p>) -> Watch<'p> {
        let name = entity.symbol().name();
        let local = entity.any(cudaxform_facts::SymbolFlag::Local);
        match entity.declarations().next().and_then(Node::enclosing_function).filter(|_| local) {
            Some(function) => Watch::within(name, function),
            None => Watch { name: name.to_owned(), region: Region::Of(entity) },
        }
    }

    pub fn within(name: &str, declaration: Node<'p>) -> Watch<'p> {
        let start = declaration.position();
        let end = declaration.tokens().map_or(start, |tokens| tokens.last.position());
        Watch {
            name: name.to_owned(),
            region: Region::Within(start.file, start.offset..end.offset),
        }
    }
}
