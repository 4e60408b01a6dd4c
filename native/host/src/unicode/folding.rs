//! Case folding, as the form `NFKC_Casefold` does it.

use super::generated::{FOLDED_TO_ONE, FOLDED_TO_SEVERAL, IGNORABLE};
use super::properties::CharacterSet;

/// Passes on what becomes of a character that NFKD has left. That is nothing for an invisible one,
/// such as a soft hyphen.
pub fn fold(character: char, emit: &mut dyn FnMut(char)) {
    if character.is_ascii() {
        emit(character.to_ascii_lowercase());
    } else if let Ok(found) = FOLDED_TO_ONE.binary_search_by_key(&character, |&(from, _)| from) {
        emit(FOLDED_TO_ONE[found].1);
    } else if let Some((_, folded)) = FOLDED_TO_SEVERAL.iter().find(|it| it.0 == character) {
        folded.chars().for_each(emit);
    } else if !CharacterSet(IGNORABLE).contains(character) {
        emit(character);
    }
}
