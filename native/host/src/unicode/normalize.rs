//! Normalises a text: finds the segments that may change, and copies all else as it is.

use std::ops::Range;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

use tenon_core::Text;

use super::form::Form;
use super::segment::Segment;

/// A segment that normalisation has changed, by its bytes in the two texts.
pub struct Edit {
    pub source: Range<usize>,
    pub normalized: Range<usize>,
}

/// How a character takes part in a form.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    /// It starts a segment, and stays as it is if it is alone there.
    Stable = 1,
    /// It starts a segment, which changes.
    Changing,
    /// The same, and some of its parts are put together again.
    Recomposed,
    /// It may belong to the segment before it.
    Continuing,
}

/// The code points whose roles are remembered: all but rare ideographs and private ones.
const REMEMBERED: usize = 0x2_0000;

/// The role of each character that has been met in each form, and 0 for the others. Finding a role
/// takes several lookups. Zeros take no room in the library, and no memory until they are touched.
static ROLES: [[AtomicU8; REMEMBERED]; Form::COUNT] =
    [const { [const { AtomicU8::new(0) }; REMEMBERED] }; Form::COUNT];

impl Role {
    #[inline]
    fn of(character: char, form: Form) -> Self {
        const STABLE: u8 = Role::Stable as u8;
        const CHANGING: u8 = Role::Changing as u8;
        const RECOMPOSED: u8 = Role::Recomposed as u8;
        const CONTINUING: u8 = Role::Continuing as u8;

        let slot = ROLES[form as usize].get(character as usize);
        match slot.map(|slot| slot.load(Relaxed)) {
            Some(STABLE) => Self::Stable,
            Some(CHANGING) => Self::Changing,
            Some(RECOMPOSED) => Self::Recomposed,
            Some(CONTINUING) => Self::Continuing,
            _ => {
                let role = Self::find(character, form);
                slot.inspect(|slot| slot.store(role as u8, Relaxed));
                role
            }
        }
    }

    #[cold]
    fn find(character: char, form: Form) -> Self {
        let mut alone = Segment::new(form);
        alone.push(character);
        let part_count = alone.len();
        if !alone.has_boundary_before() {
            Self::Continuing
        } else if alone.finish().eq([character]) {
            Self::Stable
        } else if alone.len() < part_count {
            Self::Recomposed
        } else {
            Self::Changing
        }
    }
}

/// A text in a form. Malformed bytes stay as they are. `note` is told of each edit, in order.
///
/// Case folding does not note what it does to a text that is all ASCII.
pub fn normalize(text: &[u8], form: Form, note: &mut dyn FnMut(Edit)) -> Text {
    if text.is_ascii() {
        return if form == Form::NfkcCaseFold { text.to_ascii_lowercase() } else { text.to_vec() };
    }

    let mut output = Text::with_capacity(text.len());
    let mut copied = 0;
    let mut chunk_start = 0;
    for chunk in text.utf8_chunks() {
        for_each_change(chunk.valid(), form, &mut |bytes, replacement| {
            let source = chunk_start + bytes.start..chunk_start + bytes.end;
            output.extend_from_slice(&text[copied..source.start]);
            copied = source.end;

            let start = output.len();
            output.extend_from_slice(replacement.as_bytes());
            note(Edit { source, normalized: start..output.len() });
        });
        chunk_start += chunk.valid().len() + chunk.invalid().len();
    }
    output.extend_from_slice(&text[copied..]);
    output
}

/// Passes on the bytes of each segment that changes, and what takes their place.
fn for_each_change(text: &str, form: Form, replace: &mut dyn FnMut(Range<usize>, &str)) {
    let mut segment = Segment::new(form);
    let mut normalized = String::new();

    let with_role = |(start, character)| (start, character, Role::of(character, form));
    let mut rest = text.char_indices().map(with_role);
    let mut next = rest.next();
    while let Some((start, first, role)) = next {
        next = rest.next();
        if role == Role::Stable && !matches!(next, Some((_, _, Role::Continuing))) {
            continue;
        }

        segment.restart(first);
        // ICU does not ask whether a segment may end after a first character of these kinds.
        let mut must_go_on = form.composes() && matches!(role, Role::Recomposed | Role::Continuing);
        while let Some((_, character, Role::Continuing)) = next
            && (std::mem::take(&mut must_go_on) || segment.is_open())
        {
            segment.push(character);
            next = rest.next();
        }
        let end = next.map_or(text.len(), |(next_start, ..)| next_start);

        normalized.clear();
        normalized.extend(segment.finish());
        if normalized != text[start..end] {
            replace(start..end, &normalized);
        }
    }
}

#[cfg(test)]
mod tests {
    use unicode_normalization::UnicodeNormalization;

    use super::*;

    #[test]
    fn the_crate_has_the_version_of_the_generated_tables() {
        assert_eq!(unicode_normalization::UNICODE_VERSION, (16, 0, 0));
    }

    #[test]
    fn cutting_into_segments_changes_no_result() {
        let marks = "\u{334}\u{301}\u{316}\u{1161}\u{11a8}";
        let letters = ('\0'..'\u{3400}').chain('\u{ac00}'..'\u{ac40}');
        let pair_up = |letter| marks.chars().flat_map(move |mark| [letter, mark, '\u{323}']);
        let text = String::from_iter(letters.flat_map(pair_up));

        let ours = |form| String::from_utf8(normalize(text.as_bytes(), form, &mut drop)).unwrap();
        assert!(ours(Form::Nfc).chars().eq(text.nfc()));
        assert!(ours(Form::Nfd).chars().eq(text.nfd()));
        assert!(ours(Form::Nfkc).chars().eq(text.nfkc()));
        assert!(ours(Form::Nfkd).chars().eq(text.nfkd()));
    }
}
