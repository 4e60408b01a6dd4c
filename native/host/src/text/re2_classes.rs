//! Where RE2's classes of characters differ from those of the `regex` crate.
//!
//! RE2 knows Unicode 15.1, and the crate Unicode 16. And the crate's classes match only valid
//! UTF-8, while those of RE2 match some malformed sequences too.

use std::fmt::Write;
use std::ops::RangeInclusive;

use crate::unicode::NEWEST;

const SURROGATES: RangeInclusive<char> = '\u{d7ff}'..='\u{e000}';
const ENCODED_SURROGATE: &str = r"(?-u:\xED[\xA0-\xBF][\x80-\xBF])";
/// Sequences of three or four bytes with the form of UTF-8, whatever number they encode.
const ANY_LONG_SEQUENCE: &str = r"(?-u:[\xE0-\xEF][\x80-\xBF]{2}|[\xF0-\xF4][\x80-\xBF]{3})";

/// The one character that Unicode 16 has moved to another category: from `Mn` to `Mc`.
const AHOM_MEDIAL_RA: &str = r"\u{1171e}";

/// The letters that have a form beyond ASCII, where case is ignored: the Kelvin sign and the long s.
const FOLDED_BEYOND_ASCII: [char; 4] = ['K', 'k', 'S', 's'];

/// What a class has beyond ASCII, which decides the malformed sequences that it matches.
#[derive(Clone, Copy)]
pub struct Reach {
    has_all: bool,
    has_any: bool,
    has_surrogates: bool,
}

impl Reach {
    pub const NONE: Self = Self { has_all: false, has_any: false, has_surrogates: false };
    pub const ALL: Self = Self { has_all: true, has_any: true, has_surrogates: true };

    pub fn of_range(range: RangeInclusive<char>, ignores_case: bool) -> Self {
        let is_folded = ignores_case && FOLDED_BEYOND_ASCII.iter().any(|it| range.contains(it));
        Self {
            has_all: range.contains(&'\u{80}') && range.contains(&char::MAX),
            has_any: is_folded || !range.end().is_ascii(),
            has_surrogates: range.contains(SURROGATES.start()) && range.contains(SURROGATES.end()),
        }
    }

    pub fn union(self, other: Self) -> Self {
        Self {
            has_all: self.has_all || other.has_all,
            has_any: self.has_any || other.has_any,
            has_surrogates: self.has_surrogates || other.has_surrogates,
        }
    }

    pub fn negated_if(self, is_negated: bool) -> Self {
        if !is_negated {
            return self;
        }
        Self {
            has_all: !self.has_any,
            has_any: !self.has_all,
            has_surrogates: !self.has_surrogates,
        }
    }

    /// A pattern for the malformed sequences that the class matches.
    pub fn malformed(self) -> Option<&'static str> {
        if self.has_all {
            Some(ANY_LONG_SEQUENCE)
        } else {
            self.has_surrogates.then_some(ENCODED_SURROGATE)
        }
    }
}

/// The members of `\p{name}`, as they stand between the brackets of a class, and their reach.
pub fn unicode_class(name: &str) -> (String, Reach) {
    let has_surrogates = matches!(name, "C" | "Cs");
    let mut members = match name {
        "Any" => return (r"\p{Any}".to_owned(), Reach::ALL),
        // The crate's `C` has unassigned code points too, and it has no `Cs`.
        "C" => r"\p{Cc}\p{Cf}\p{Co}".to_owned(),
        "Cs" => r"\P{Any}".to_owned(),
        "Mn" => format!(r"\p{{Mn}}{AHOM_MEDIAL_RA}"),
        _ => format!(r"\p{{{name}}}"),
    };

    members.push_str("--");
    if name == "Mc" {
        members.push_str(AHOM_MEDIAL_RA);
    }
    for range in NEWEST.ranges() {
        let _ = write!(members, r"\u{{{:x}}}-\u{{{:x}}}", range.start, range.end - 1);
    }
    (members, Reach { has_all: false, has_any: true, has_surrogates })
}
