//! RE2's syntax in that of the `regex` crate.
//!
//! The two mostly agree. But in RE2 `\d`, `\s`, `\w` and `\b` are ASCII; `\Q`, `\C` and octal codes
//! exist; and a brace that starts no repetition, like `[` or `&&` in a class, is plain text.

use tenon_core::{Result, ensure, error, refuse};

const MOST_REPEATS: u32 = 1000;

pub fn translate(pattern: &str) -> Result<String> {
    let mut translator = Translator { rest: pattern, output: String::new(), depth: 0 };
    while let Some(next) = translator.next() {
        translator.item(next)?;
    }
    ensure!(translator.depth == 0, "a ( is not closed");
    Ok(translator.output)
}

struct Translator<'a> {
    rest: &'a str,
    output: String,
    /// How many groups are open.
    depth: usize,
}

impl<'a> Translator<'a> {
    fn next(&mut self) -> Option<char> {
        let next = self.rest.chars().next()?;
        self.rest = &self.rest[next.len_utf8()..];
        Some(next)
    }

    fn skip(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    /// Takes the text before an end, and the end.
    fn until(&mut self, end: &str) -> Option<&'a str> {
        let text;
        (text, self.rest) = self.rest.split_once(end)?;
        Some(text)
    }

    fn literal(&mut self, literal: char) {
        self.output.extend(literal.escape_unicode());
    }

    fn item(&mut self, first: char) -> Result<()> {
        match first {
            '\\' => self.escape()?,
            '[' => self.class()?,
            '(' => self.group()?,
            ')' => {
                ensure!(self.depth > 0, "a ) closes nothing");
                self.depth -= 1;
                self.output.push(first);
            }
            '*' | '+' | '?' => self.repetition(&first.to_string())?,
            '{' => match counts(self.rest) {
                Some(counts) => {
                    let fits = |count: &str| count.parse().is_ok_and(|n: u32| n <= MOST_REPEATS);
                    let fit = counts.split_terminator(',').all(fits);
                    ensure!(fit, "{{{counts}}} repeats more than {MOST_REPEATS} times");
                    self.until("}");
                    self.repetition(&format!("{{{counts}}}"))?;
                }
                None => self.literal(first),
            },
            '.' | '^' | '$' | '|' => self.output.push(first),
            _ => self.literal(first),
        }
        Ok(())
    }

    fn repetition(&mut self, operator: &str) -> Result<()> {
        self.output.push_str(operator);
        if self.skip("?") {
            self.output.push('?');
        }
        let again = self.rest.starts_with(['*', '+', '?'])
            || self.rest.strip_prefix('{').and_then(counts).is_some();
        ensure!(!again, "a repetition follows another");
        Ok(())
    }

    fn group(&mut self) -> Result<()> {
        self.depth += 1;
        self.output.push('(');
        if self.skip("?P<") || self.skip("?<") {
            // Rewrites know groups by number alone.
            let is_word = |name: &str| name.chars().all(|c| c.is_alphanumeric() || c == '_');
            let name = self.until(">").filter(|name| !name.is_empty() && is_word(name));
            ensure!(name.is_some(), "a group has a bad name, or looks behind");
        } else if self.skip("?") {
            let (flags, rest) = self.rest.split_at(leading(self.rest, |c| "imsU-".contains(c)));
            ensure!(rest.starts_with([':', ')']), "a group has unknown flags, or looks ahead");
            self.rest = rest;
            let colon = if self.skip(":") { ":" } else { "" };
            self.output.extend(["?", flags, colon]);
        }
        Ok(())
    }

    fn escape(&mut self) -> Result<()> {
        let specials =
            [("A", r"\A"), ("z", r"\z"), ("b", r"(?-u:\b)"), ("B", r"(?-u:\B)"), ("C", "(?s-u:.)")];
        if let Some((_, special)) = specials.iter().find(|(letter, _)| self.skip(letter)) {
            self.output.push_str(special);
        } else if self.skip("Q") {
            let quoted = self.until(r"\E").unwrap_or_else(|| std::mem::take(&mut self.rest));
            quoted.chars().for_each(|literal| self.literal(literal));
        } else if !self.escaped_class()? {
            let literal = self.escaped_literal()?;
            self.literal(literal);
        }
        Ok(())
    }

    /// After a backslash: translates a class, if one comes.
    fn escaped_class(&mut self) -> Result<bool> {
        let Some(letter) = self.rest.chars().next().filter(|&c| "dDsSwWpP".contains(c)) else {
            return Ok(false);
        };
        self.next();
        let mut is_negated = letter.is_ascii_uppercase();
        let members = match letter.to_ascii_lowercase() {
            'd' => "0-9".to_owned(),
            's' => r"\t\n\f\r ".to_owned(),
            'w' => "0-9A-Za-z_".to_owned(),
            _ => {
                let name = if self.skip("{") {
                    is_negated ^= self.skip("^");
                    self.until("}").map(str::to_owned)
                } else {
                    self.next().map(String::from)
                };
                format!(
                    r"\p{{{}}}",
                    name.ok_or_else(|| error!(InvalidArgument, r"\p lacks a name"))?
                )
            }
        };
        self.output.extend([if is_negated { "[^" } else { "[" }, &members, "]"]);
        Ok(true)
    }

    /// After a backslash: the character that is meant.
    fn escaped_literal(&mut self) -> Result<char> {
        let octal = self.rest.bytes().take(3).take_while(|b| (b'0'..b'8').contains(b)).count();
        let (digits, radix) = if octal > 1 || self.rest.starts_with('0') {
            (self.digits(octal), 8)
        } else if self.skip("x") {
            (if self.skip("{") { self.until("}") } else { self.digits(2) }, 16)
        } else {
            return Ok(match self.next() {
                Some('a') => '\x07',
                Some('f') => '\x0c',
                Some('n') => '\n',
                Some('r') => '\r',
                Some('t') => '\t',
                Some('v') => '\x0b',
                Some(other) if other.is_ascii() && !other.is_alphanumeric() => other,
                Some(other) => refuse!(r"\{other} is not an escape"),
                None => refuse!("a backslash ends it"),
            });
        };
        let code = digits.and_then(|digits| u32::from_str_radix(digits, radix).ok());
        code.and_then(char::from_u32).ok_or_else(|| error!(InvalidArgument, r"\x has a bad code"))
    }

    fn digits(&mut self, count: usize) -> Option<&'a str> {
        let digits;
        (digits, self.rest) = self.rest.split_at_checked(count)?;
        Some(digits)
    }

    fn class(&mut self) -> Result<()> {
        let opening = if self.skip("^") { "[^" } else { "[" };
        self.output.push_str(opening);
        // The first member may be a closing bracket.
        self.member()?;
        while !self.skip("]") {
            self.member()?;
        }
        self.output.push(']');
        Ok(())
    }

    fn member(&mut self) -> Result<()> {
        if let Some(name) = self.rest.strip_prefix("[:").and_then(posix_name) {
            let known = "alnum alpha ascii blank cntrl digit graph lower print punct space upper word xdigit";
            let is_known = known.split(' ').any(|known| known == name.trim_start_matches('^'));
            ensure!(is_known, "[:{name}:] is not a class");
            self.output.extend(["[:", name, ":]"]);
            self.rest = &self.rest[name.len() + 4..];
            return Ok(());
        }
        let start = self.rest;
        if self.skip(r"\") && self.escaped_class()? {
            return Ok(());
        }
        self.rest = start;
        self.member_literal()?;
        if !self.rest.starts_with("-]") && self.skip("-") {
            self.output.push('-');
            self.member_literal()?;
        }
        Ok(())
    }

    fn member_literal(&mut self) -> Result<()> {
        let literal = match self.next() {
            Some('\\') => self.escaped_literal()?,
            Some(literal) => literal,
            None => refuse!("a [ is not closed"),
        };
        self.literal(literal);
        Ok(())
    }
}

/// The length of the run of such characters at the start.
fn leading(text: &str, belongs: fn(char) -> bool) -> usize {
    text.len() - text.trim_start_matches(belongs).len()
}

/// After an opening brace: `2`, `2,` or `2,5`, if a closing brace follows.
fn counts(text: &str) -> Option<&str> {
    let (counts, rest) = text.split_at(leading(text, |c| c.is_ascii_digit() || c == ','));
    let (least, most) = counts.split_once(',').unwrap_or((counts, ""));
    (rest.starts_with('}') && !least.is_empty() && !most.contains(',')).then_some(counts)
}

/// After `[:`: the name, if `:]` follows.
fn posix_name(text: &str) -> Option<&str> {
    let (name, rest) = text.split_at(leading(text, |c| c.is_ascii_alphabetic() || c == '^'));
    rest.starts_with(":]").then_some(name)
}
