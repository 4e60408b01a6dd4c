//! Translates a pattern from RE2's syntax to that of the `regex` crate.
//!
//! The two mostly agree. But in RE2 `\d`, `\s`, `\w` and `\b` are ASCII; `\Q`, `\C` and octal codes
//! exist; and a brace that starts no repetition, like `[` or `&&` in a class, is plain text.
//!
//! Every literal character is written as `\u{...}`, which is special nowhere.

use tenon_core::{Result, ensure, error, refuse};

use super::re2_classes::{Reach, unicode_class};

/// RE2's limit for the counts in `{n,m}`.
const MOST_REPEATS: u32 = 1000;
const MOST_OCTAL_DIGITS: usize = 3;
/// The digits of a `\x` that has no braces.
const HEX_DIGITS: usize = 2;

/// The letters of escapes that are neither a character nor a class, with their translations.
/// `(?-u:...)` turns Unicode off, so that a word boundary is ASCII's and `\C` matches any one byte.
const SPECIAL_ESCAPES: [(&str, &str); 5] =
    [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)"), ("C", "(?s-u:.)")];

/// The names that may stand in `[:name:]`.
const POSIX_CLASSES: [&str; 14] = [
    "alnum", "alpha", "ascii", "blank", "cntrl", "digit", "graph", "lower", "print", "punct",
    "space", "upper", "word", "xdigit",
];

/// Those of them that have all letters, where case is ignored.
const POSIX_WITH_LETTERS: [&str; 8] =
    ["alnum", "alpha", "ascii", "graph", "lower", "print", "upper", "word"];

/// Fails for what RE2 refuses and the `regex` crate would take, or would explain badly.
pub fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, ..Translator::default() };
    while let Some(first) = translator.take_char() {
        translator.item(first)?;
    }
    ensure!(translator.open_groups.is_empty(), "a ( is not closed");
    Ok(translator.output)
}

/// Whether all of a pattern is one group that captures.
pub fn is_one_group(pattern: &[u8]) -> bool {
    let [b'(', inside @ .., b')'] = pattern else { return false };
    // In `(a)|(b)`, what is between the outer parentheses is no pattern.
    !inside.starts_with(b"?")
        && str::from_utf8(inside).is_ok_and(|inside| translate(inside).is_ok())
}

/// Each method that is named for a part of the syntax takes that part from `rest`, and appends its
/// translation to `output`.
#[derive(Default)]
struct Translator<'a> {
    rest: &'a str,
    output: String,
    ignores_case: bool,
    /// For each open group, whether case is ignored again after it.
    open_groups: Vec<bool>,
}

impl<'a> Translator<'a> {
    fn take_char(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    /// Takes a prefix if it comes next, and tells whether it did.
    fn skip(&mut self, prefix: &str) -> bool {
        let Some(rest) = self.rest.strip_prefix(prefix) else { return false };
        self.rest = rest;
        true
    }

    /// Takes all up to and including `end`, and returns what comes before it.
    fn take_until(&mut self, end: &str) -> Option<&'a str> {
        let (text, rest) = self.rest.split_once(end)?;
        self.rest = rest;
        Some(text)
    }

    fn take_bytes(&mut self, count: usize) -> Option<&'a str> {
        let (text, rest) = self.rest.split_at_checked(count)?;
        self.rest = rest;
        Some(text)
    }

    fn write_literal(&mut self, literal: char) {
        self.output.extend(literal.escape_unicode());
    }

    /// Anything outside a class, whose first character has been taken.
    fn item(&mut self, first: char) -> Result<()> {
        match first {
            '\\' => self.escape()?,
            '[' => self.with_malformed(Self::class)?,
            '.' => self.with_malformed(|translator| {
                translator.output.push('.');
                Ok(Reach::ALL)
            })?,
            '(' => self.group_start()?,
            ')' => {
                let Some(ignores_case) = self.open_groups.pop() else {
                    refuse!("a ) closes nothing")
                };
                self.ignores_case = ignores_case;
                self.output.push(first);
            }
            '*' | '+' | '?' => self.repetition(&first.to_string())?,
            '{' => match repeat_counts(self.rest) {
                Some(counts) => self.counted_repetition(counts)?,
                None => self.write_literal(first),
            },
            '^' | '$' | '|' => self.output.push(first),
            _ => self.write_literal(first),
        }
        Ok(())
    }

    /// Writes a class, and lets it match the malformed sequences that it matches in RE2.
    fn with_malformed(
        &mut self,
        write_class: impl FnOnce(&mut Self) -> Result<Reach>,
    ) -> Result<()> {
        let start = self.output.len();
        if let Some(malformed) = write_class(self)?.malformed() {
            self.output.insert_str(start, "(?:");
            self.output.extend(["|", malformed, ")"]);
        }
        Ok(())
    }

    /// What follows the opening brace of `{counts}`.
    fn counted_repetition(&mut self, counts: &str) -> Result<()> {
        let is_allowed = |count: &str| count.parse().is_ok_and(|n: u32| n <= MOST_REPEATS);
        let are_allowed = counts.split_terminator(',').all(is_allowed);
        ensure!(are_allowed, "{{{counts}}} repeats more than {MOST_REPEATS} times");
        self.take_until("}");
        self.repetition(&format!("{{{counts}}}"))
    }

    /// An operator that has been taken, and the `?` that may make it lazy.
    fn repetition(&mut self, operator: &str) -> Result<()> {
        self.output.push_str(operator);
        if self.skip("?") {
            self.output.push('?');
        }
        let is_repeated = self.rest.starts_with(['*', '+', '?'])
            || self.rest.strip_prefix('{').and_then(repeat_counts).is_some();
        ensure!(!is_repeated, "a repetition follows another");
        Ok(())
    }

    /// The name or the flags that may follow a `(`.
    fn group_start(&mut self) -> Result<()> {
        self.open_groups.push(self.ignores_case);
        self.output.push('(');
        if self.skip("?P<") || self.skip("?<") {
            // The name is dropped, since rewrites know groups by number alone.
            let name = self.take_until(">").unwrap_or_default();
            let is_word = !name.is_empty() && name.chars().all(|c| c.is_alphanumeric() || c == '_');
            ensure!(is_word, "a group has a bad name, or looks behind");
        } else if self.skip("?") {
            let (flags, rest) = split_leading(self.rest, |c| "imsU-".contains(c));
            ensure!(rest.starts_with([':', ')']), "a group has unknown flags, or looks ahead");
            self.rest = rest;
            let colon = if self.skip(":") { ":" } else { "" };
            self.output.extend(["?", flags, colon]);

            if let Some((before, _)) = flags.rsplit_once('i') {
                self.ignores_case = !before.contains('-');
            }
            // Flags that stand alone hold for the rest of the group around them.
            if colon.is_empty() {
                self.open_groups.pop();
                self.open_groups.push(self.ignores_case);
            }
        }
        Ok(())
    }

    /// What follows a backslash outside a class.
    fn escape(&mut self) -> Result<()> {
        for (letter, translation) in SPECIAL_ESCAPES {
            if self.skip(letter) {
                self.output.push_str(translation);
                return Ok(());
            }
        }

        if self.skip("Q") {
            // Without a `\E`, the rest of the pattern is quoted.
            let quoted = self.take_until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|literal| self.write_literal(literal));
        } else if let Some(letter) = class_letter(self.rest) {
            self.with_malformed(|translator| translator.escaped_class(letter))?;
        } else {
            let literal = self.take_escaped_literal()?;
            self.write_literal(literal);
        }
        Ok(())
    }

    /// A class such as `\d` or `\p{Greek}`, from its letter on. A capital letter negates it.
    fn escaped_class(&mut self, letter: char) -> Result<Reach> {
        self.take_char();
        let mut is_negated = letter.is_ascii_uppercase();
        let (members, reach) = match letter.to_ascii_lowercase() {
            'd' => ("0-9".to_owned(), Reach::NONE),
            's' => (r"\t\n\f\r ".to_owned(), Reach::NONE),
            'w' => ("0-9A-Za-z_".to_owned(), Reach::of_range('a'..='z', self.ignores_case)),
            _ => {
                let name = if self.skip("{") {
                    is_negated ^= self.skip("^");
                    self.take_until("}").map(str::to_owned)
                } else {
                    self.take_char().map(String::from)
                };
                let Some(name) = name else { refuse!(r"\p lacks a name") };
                unicode_class(&name)
            }
        };
        self.output.extend([if is_negated { "[^" } else { "[" }, &members, "]"]);
        Ok(reach.negated_if(is_negated))
    }

    /// The character that is meant by what follows a backslash.
    fn take_escaped_literal(&mut self) -> Result<char> {
        // A single digit other than 0 would be a backreference, which RE2 does not have.
        let (octal_digits, _) = split_leading(self.rest, |c| c.is_digit(8));
        if octal_digits.len() > 1 || octal_digits == "0" {
            return character_of(self.take_bytes(octal_digits.len().min(MOST_OCTAL_DIGITS)), 8);
        }
        if self.skip("x") {
            let digits =
                if self.skip("{") { self.take_until("}") } else { self.take_bytes(HEX_DIGITS) };
            return character_of(digits, 16);
        }
        Ok(match self.take_char() {
            Some('a') => '\x07',
            Some('f') => '\x0c',
            Some('n') => '\n',
            Some('r') => '\r',
            Some('t') => '\t',
            Some('v') => '\x0b',
            Some(other) if other.is_ascii() && !other.is_alphanumeric() => other,
            Some(other) => refuse!(r"\{other} is not an escape"),
            None => refuse!("a backslash ends it"),
        })
    }

    /// What follows a `[`, up to its closing bracket.
    fn class(&mut self) -> Result<Reach> {
        let is_negated = self.skip("^");
        self.output.push_str(if is_negated { "[^" } else { "[" });
        // The first member may be a closing bracket.
        let mut reach = self.class_member()?;
        while !self.skip("]") {
            reach = reach.union(self.class_member()?);
        }
        self.output.push(']');
        Ok(reach.negated_if(is_negated))
    }

    /// A named class, a character or a range of characters.
    fn class_member(&mut self) -> Result<Reach> {
        if let Some(name) = self.rest.strip_prefix("[:").and_then(posix_name) {
            let plain_name = name.trim_start_matches('^');
            ensure!(POSIX_CLASSES.contains(&plain_name), "[:{name}:] is not a class");
            self.output.extend(["[:", name, ":]"]);
            self.take_bytes("[::]".len() + name.len());
            let folds_letters = self.ignores_case && POSIX_WITH_LETTERS.contains(&plain_name);
            return Ok(Reach::of_range('a'..='z', folds_letters).negated_if(name != plain_name));
        }
        if let Some(letter) = self.rest.strip_prefix('\\').and_then(class_letter) {
            self.take_char();
            return self.escaped_class(letter);
        }

        let first = self.class_character()?;
        let mut last = first;
        // A dash at the end of a class is a character of its own.
        if !self.rest.starts_with("-]") && self.skip("-") {
            self.output.push('-');
            last = self.class_character()?;
        }
        Ok(Reach::of_range(first..=last, self.ignores_case))
    }

    fn class_character(&mut self) -> Result<char> {
        let literal = match self.take_char() {
            Some('\\') => self.take_escaped_literal()?,
            Some(literal) => literal,
            None => refuse!("a [ is not closed"),
        };
        self.write_literal(literal);
        Ok(literal)
    }
}

/// Splits a text after the run of characters at its start that pass a test.
fn split_leading(text: &str, belongs: fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.len() - text.trim_start_matches(belongs).len())
}

/// The first letter of what follows a backslash, if that makes a class.
fn class_letter(text: &str) -> Option<char> {
    text.chars().next().filter(|&letter| "dDsSwWpP".contains(letter))
}

fn character_of(digits: Option<&str>, radix: u32) -> Result<char> {
    let code = digits.and_then(|digits| u32::from_str_radix(digits, radix).ok());
    code.and_then(char::from_u32).ok_or_else(|| error!(InvalidArgument, r"\x has a bad code"))
}

/// The `2`, `2,` or `2,5` at the start of what follows an opening brace, if a closing one ends it.
fn repeat_counts(text: &str) -> Option<&str> {
    let (counts, rest) = split_leading(text, |c| c.is_ascii_digit() || c == ',');
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    (rest.starts_with('}') && !least.is_empty() && !most.contains(',')).then_some(counts)
}

/// The name at the start of what follows `[:`, if `:]` ends it.
fn posix_name(text: &str) -> Option<&str> {
    let (name, rest) = split_leading(text, |c| c.is_ascii_alphabetic() || c == '^');
    rest.starts_with(":]").then_some(name)
}
