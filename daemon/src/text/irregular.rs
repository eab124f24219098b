//! English forms that no suffix rule reaches. Questions say "did you buy", and answers "I bought".

use std::sync::LazyLock;

use foldhash::HashMap;

/// Each base form, then its irregular ones. Forms that are common words of their own (left, saw, rose) are mostly left out.
const FORMS: &str = "become became, begin began begun, break broke broken, bring brought, build built, buy bought, \
    catch caught, choose chose chosen, come came, deal dealt, dig dug, draw drew drawn, drink drank drunk, \
    drive drove driven, eat ate eaten, fall fell fallen, feed fed, feel felt, fight fought, find found, fly flew flown, \
    forget forgot forgotten, freeze froze frozen, get got gotten, give gave given, go went gone goes, grow grew grown, \
    hang hung, hear heard, hide hid hidden, hold held, keep kept, know knew known, learn learnt, lend lent, \
    lose lost, make made, mean meant, meet met, pay paid, ride rode ridden, run ran, say said, see saw seen, \
    seek sought, sell sold, send sent, shoot shot, show shown, sing sang sung, sit sat, sleep slept, \
    speak spoke spoken, spend spent, stand stood, steal stole stolen, swim swam swum, take took taken, \
    teach taught, tell told, think thought, throw threw thrown, understand understood, wake woke woken, \
    wear wore worn, win won, write wrote written, rewrite rewrote rewritten, rebuild rebuilt, \
    child children, foot feet, man men, mouse mice, person people, tooth teeth, wife wives, woman women, index indices";

pub fn base_form(word: &str) -> &str {
    static BASES: LazyLock<HashMap<&str, &str>> = LazyLock::new(|| {
        let groups = FORMS.split(", ").filter_map(|group| group.split_once(' '));
        groups.flat_map(|(base, forms)| forms.split(' ').map(move |form| (form, base))).collect()
    });
    BASES.get(word).copied().unwrap_or(word)
}
