//! The emoticons that end a sentence in TensorFlow Text.

/// They are separated by spaces, and grouped by their first character.
const EMOTICONS: &str = concat!(
    r":# :$ :& :'( :') :'-( :'-) :( :(:) :) :* :/ :3 :< :> :@ :D :O :P :S :X) :[ :\ :] :^) :^* :c ",
    r":o :o) :p :s :{ :| :} :-# :-& :-( :-) :-)) :-))) :-)))) :-))))) :-* :-, :-. :-/ :-< :-D :-J ",
    r":-O :-P :-S :-[ :-\ :-c :-o :-p :-s :-| :-|| ",
    r";( ;) ;* ;-) ;-*=( ;-P ;-] ;-p ;P ;] ;^) ;_; ;p ",
    r"='( =) =/ =D =O =P =\ =] =^_^= =o =p =| ",
    r">.< >:( >:) >:-( >:-) >:/ >:O >:P >:[ >:\ >;) >=( >_< >_>^ ",
    r"#-) (=^..^=) (=^.^=) (]:{ *) *-) -<@% -_- <3 <\3 ^<_< ^_^ |-O |;-) }:) }:-) }=) ~@~ ",
    r"0:) 0:-) 0;^) 3:-) 8'( 8-) ",
    r"B) B-) D: D:< DX O.O O:-) O=) T_T X( X-( X-O X-o XD o.o o_o; u_u x_x",
);

/// For the first and the second byte of an emoticon, a bit for each ASCII byte that can be there.
const FIRST_TWO_BYTES: [u128; 2] = {
    let bytes = EMOTICONS.as_bytes();
    let mut sets = [0; 2];
    let mut position = 0;
    while position < bytes.len() {
        if position == 0 || bytes[position - 1] == b' ' {
            sets[0] |= 1 << bytes[position];
            sets[1] |= 1 << bytes[position + 1];
        }
        position += 1;
    }
    sets
};

/// The bytes in the longest emoticon that a text starts with.
pub fn emoticon_length(text: &[u8]) -> Option<usize> {
    let start = text.first_chunk::<2>()?;
    let may_match = |(&byte, set): (&u8, u128)| byte.is_ascii() && set >> byte & 1 == 1;
    // Small letters are most of a text, and no emoticon starts with two.
    let is_word = start.iter().all(u8::is_ascii_lowercase);
    if is_word || !start.iter().zip(FIRST_TWO_BYTES).all(may_match) {
        return None;
    }
    let matching = EMOTICONS.split(' ').filter(|emoticon| text.starts_with(emoticon.as_bytes()));
    matching.map(str::len).max()
}
