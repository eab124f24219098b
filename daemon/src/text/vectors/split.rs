//! Covers an unknown word, such as a compound or an inflection, with known pieces.

/// Anything longer is an identifier or a hash rather than a word.
const MOST_CHARACTERS: usize = 40;

/// Added to a piece's rarity, so that a few long pieces beat many short ones.
const PIECE_COST: f32 = 10.0;

/// The cost of leaving a letter out: less than a chance match on an ending or a linking "s".
const GAP_COST: f32 = 9.0;

/// The cheapest way found to reach a position.
#[derive(Clone, Copy)]
struct Step<T> {
    cost: f32,
    from: usize,
    piece: Option<T>,
}

/// Calls `visit` with each piece of the cheapest cover and its length in letters. `find` gives a
/// known piece and its rarity. Returns the share of the word that is covered.
pub fn cover<T: Copy>(
    word: &str,
    find: impl Fn(&str) -> Option<(T, f32)>,
    mut visit: impl FnMut(T, f32),
) -> f32 {
    // After each character: the byte offset, and the letters so far.
    let mut offsets = [0; MOST_CHARACTERS + 1];
    let mut letters = [0.0; MOST_CHARACTERS + 1];
    let mut length = 0;
    for character in word.chars() {
        if length == MOST_CHARACTERS {
            return 0.0;
        }
        offsets[length + 1] = offsets[length] + character.len_utf8();
        letters[length + 1] = letters[length] + letters_in(character);
        length += 1;
    }

    let mut best = [Step { cost: 0.0, from: 0, piece: None }; MOST_CHARACTERS + 1];
    for end in 1..=length {
        best[end].cost = best[end - 1].cost + GAP_COST * (letters[end] - letters[end - 1]);
        best[end].from = end - 1;
        for from in 0..end {
            let floor = best[from].cost + PIECE_COST;
            if floor < best[end].cost
                && let Some((piece, rarity)) = find(&word[offsets[from]..offsets[end]])
                && floor + rarity < best[end].cost
            {
                best[end] = Step { cost: floor + rarity, from, piece: Some(piece) };
            }
        }
    }

    let (mut end, mut covered) = (length, 0.0);
    while end > 0 {
        let Step { from, piece, .. } = best[end];
        if let Some(piece) = piece {
            visit(piece, letters[end] - letters[from]);
            covered += letters[end] - letters[from];
        }
        end = from;
    }
    covered / letters[length].max(1.0)
}

/// How many Latin letters a character is worth, so that one set of costs serves every script.
fn letters_in(character: char) -> f32 {
    match character {
        '\u{3400}'..='\u{9FFF}' => 4.0, // ideographs
        '\u{0E00}'..='\u{0E7F}' => 2.0, // Thai
        '\u{3040}'..='\u{30FF}' => 2.0, // kana
        '\u{AC00}'..='\u{D7AF}' => 2.0, // Hangul
        _ => 1.0,
    }
}
