//! Finds the fragments of one document, and their properties.

use std::ops::Range;

use super::marks::Mark;

/// The bits of a fragment's properties.
const HAS_ENDING: i64 = 1;
/// As in `What?!`.
const HAS_SEVERAL_TERMINALS: i64 = 2;
/// As in `Cats (all of them!)`.
const HAS_CLOSING_BRACKET: i64 = 4;
/// As in `(Cats purr.)`, where the latest opening bracket started a fragment.
const IS_IN_BRACKETS: i64 = 8;

/// A text or a row of tokens.
pub trait Document {
    /// The number of positions.
    fn len(&self) -> usize;

    /// What is at a position. A mark may be asked for at any of its positions.
    fn mark(&self, position: usize) -> Mark;

    /// The length of an acronym such as `U.S.` at a position, whose last dot may end a sentence.
    fn acronym_length(&self, position: usize) -> Option<usize>;

    /// Whether no fragment starts at a position.
    fn is_skipped(&self, position: usize) -> bool;

    /// Whether the latest opening bracket starts a fragment, if these positions have one.
    fn starts_with_last_bracket(&self, fragment: Range<usize>) -> Option<bool>;

    /// The terminal mark that counts, given an ambiguous one in an ending of these terminals.
    fn terminal_after(&self, ambiguous: usize, terminals: Range<usize>) -> usize;
}

pub struct Fragment {
    pub positions: Range<usize>,
    pub properties: i64,
    /// The position of the mark that ends the sentence.
    pub terminal: Option<usize>,
}

/// Adds a document's fragments.
pub fn find_fragments(document: &dyn Document, fragments: &mut Vec<Fragment>) {
    let mut is_in_brackets = false;
    let mut next = 0;
    while let Some(start) = (next..document.len()).find(|&it| !document.is_skipped(it)) {
        let Some(ending) = Ending::find(document, start) else {
            fragments.push(Fragment {
                positions: start..document.len(),
                properties: 0,
                terminal: None,
            });
            return;
        };
        next = ending.closers.end;
        is_in_brackets = document.starts_with_last_bracket(start..next).unwrap_or(is_in_brackets);

        let mut properties = HAS_ENDING;
        if ending.has_several_terminals(document) {
            properties |= HAS_SEVERAL_TERMINALS;
        }
        if ending.closers.clone().any(|position| document.mark(position).is_closing_bracket()) {
            properties |= HAS_CLOSING_BRACKET | if is_in_brackets { IS_IN_BRACKETS } else { 0 };
        }
        let terminal = Some(ending.main_terminal(document));
        fragments.push(Fragment { positions: start..next, properties, terminal });
    }
}

struct Ending {
    terminals: Range<usize>,
    closers: Range<usize>,
}

impl Ending {
    /// The first ending from a position on.
    fn find(document: &dyn Document, start: usize) -> Option<Self> {
        let first_terminal = (start..document.len()).find_map(|position| {
            let mark = document.mark(position);
            let length =
                if mark.is_terminal() { mark.length } else { document.acronym_length(position)? };
            Some(position..position + length)
        })?;
        let skip = |mut position: usize, belongs: fn(Mark) -> bool| {
            while position < document.len()
                && let mark = document.mark(position)
                && belongs(mark)
            {
                position += mark.length;
            }
            position
        };

        let terminals_end = skip(first_terminal.end, Mark::is_terminal);
        let end = skip(terminals_end, |mark| mark.is_ambiguous || mark.is_closing_bracket());
        Some(Self { terminals: first_terminal.start..terminals_end, closers: terminals_end..end })
    }

    /// Whether a mark after the first is sure to end a sentence.
    fn has_several_terminals(&self, document: &dyn Document) -> bool {
        let step = |mark: Mark| if mark.is_ambiguous { mark.length } else { 1 };
        let mut position = self.terminals.start + step(document.mark(self.terminals.start));
        while position < self.terminals.end {
            let mark = document.mark(position);
            if mark.is_punctuation() && !mark.is_ambiguous {
                return true;
            }
            position += step(mark);
        }
        false
    }

    /// The first terminal mark, unless that is part of the sentence, as the dots in `So...!` are.
    fn main_terminal(&self, document: &dyn Document) -> usize {
        let ambiguous = self.terminals.clone().rfind(|&it| document.mark(it).is_ambiguous);
        ambiguous
            .map_or(self.terminals.start, |it| document.terminal_after(it, self.terminals.clone()))
    }
}
