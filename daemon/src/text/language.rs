//! Which languages a text is in, told by its stop words and letters. There is
//! no language setting: a text that gives no sign is stemmed in several.

use std::borrow::Cow;
use std::sync::LazyLock;

use foldhash::HashMap;
use frostem::{Algorithm, Stemmer};

use super::irregular;
use super::split::{Form, Tokens};

#[derive(Clone, Copy, PartialEq)]
enum Script {
    Latin,
    Cyrillic,
    Greek,
    Armenian,
    Hebrew,
    Arabic,
    Devanagari,
    Tamil,
}

struct Entry {
    algorithm: Algorithm,
    script: Script,
    /// The stop-word library's code for it.
    code: &'static str,
    /// Letters that give it away.
    letters: &'static str,
    /// Stop words that the library lacks.
    words: &'static str,
}

const fn entry(
    algorithm: Algorithm,
    script: Script,
    code: &'static str,
    letters: &'static str,
    words: &'static str,
) -> Entry {
    Entry { algorithm, script, code, letters, words }
}

/// The first nine are the guess for Latin text that gives no sign. The index file depends on the order.
#[rustfmt::skip]
static LANGUAGES: [Entry; 37] = {
    use {Algorithm as A, Script::*};
    [
        entry(A::English, Latin, "en", "", "would could also"),
        entry(A::German, Latin, "de", "ß", "wer wann warum wieso wurde wurden worden beim wem wen"),
        entry(A::French, Latin, "fr", "œ", "quel quelle quels quelles quand comment combien où cette cet"),
        entry(A::Italian, Latin, "it", "", "quando cosa qual"),
        entry(A::Spanish, Latin, "es", "ñ", "cuál cuáles quién cuándo dónde cómo cuántos cuántas"),
        entry(A::Dutch, Latin, "nl", "", "welke waar wanneer we"),
        entry(A::Swedish, Latin, "sv", "", ""),
        entry(A::Norwegian, Latin, "no", "", ""),
        entry(A::Danish, Latin, "da", "", "hvilken hvornår"),
        entry(A::Portuguese, Latin, "pt", "ãõ", ""),
        entry(A::Finnish, Latin, "fi", "", ""),
        entry(A::Hungarian, Latin, "hu", "őű", ""),
        entry(A::Romanian, Latin, "ro", "șțşţă", "și câte câți când unde cine"),
        entry(A::Turkish, Latin, "tr", "ğış", "bir hangi hangisi nedir kaç kimdir nerede neydi zaman"),
        entry(A::Azerbaijani, Latin, "az", "ə", ""),
        entry(A::Catalan, Latin, "ca", "", ""),
        entry(A::Basque, Latin, "eu", "", ""),
        entry(A::Indonesian, Latin, "id", "", ""),
        entry(A::Polish, Latin, "", "łżźśńęą", "się jest nie że jak czy dla przez oraz mam na do"),
        entry(A::Czech, Latin, "", "řěů", "je se na že jsem jsou byl jak pro nebo který"),
        entry(A::Lithuanian, Latin, "", "ėįų", "ir yra kad kaip buvo tai su iš"),
        entry(A::Estonian, Latin, "", "õ", "ja on ei see oli kui mis kas ning"),
        entry(A::Irish, Latin, "", "", "agus tá bhfuil níl bhí atá ag ar"),
        entry(A::Esperanto, Latin, "", "ĉĝĥĵŝŭ", "kaj estas estis kiu kiel la mi"),
        entry(A::Sesotho, Latin, "", "", "hore empa haholo ho ke le ka"),
        entry(A::Serbian, Latin, "", "ćđ", "je se na da su za od koji nije kako"),
        entry(A::Russian, Cyrillic, "ru", "", "какие каких каком какое какую каким какого каков какова сколько почему"),
        entry(A::Ukrainian, Cyrillic, "", "їєі", "що як це та він від"),
        entry(A::Serbian, Cyrillic, "", "ђјљњћџ", "је се су"),
        entry(A::Greek, Greek, "el", "", "ποιος ποια ποιο ποιοι ποιες πότε πού πώς πόσα πόσοι πόσες είναι ήταν από της τους στο στη στην"),
        entry(A::Armenian, Armenian, "", "", ""),
        entry(A::Yiddish, Hebrew, "", "", ""),
        entry(A::Arabic, Arabic, "ar", "", ""),
        entry(A::Persian, Arabic, "", "پچژگیک", "است را از به که"),
        entry(A::Hindi, Devanagari, "", "", "है हैं के की का में से को और था थे ने पर क्या किस कौन कब कितने कितनी कहाँ एक लिए"),
        entry(A::Nepali, Devanagari, "ne", "", ""),
        entry(A::Tamil, Tamil, "ta", "", ""),
    ]
};

/// Stop words elsewhere that carry meaning in English or in code. They are no sign of a language.
const FALSE_FRIENDS: &str = "ad ai bat bin car care cat com come con del den die dies dig dog door end era etc face \
    fan gain ham hat hay ill io ja man men met mine mint mode multi net non os par per pic pot pour pro sale sea see \
    sense sit son soy sub tale ton ui van vi want war zen";
/// On the library's English list only as halves of "won't" and "don't", or meaning too much in a work chat.
const ENGLISH_CONTENT: &str = "won don down";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Language(u8);

/// A set of languages.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[repr(transparent)]
pub struct Languages(pub u64);

/// What a text's words said about its language.
#[derive(Clone, Copy, Debug)]
pub struct Reading {
    pub languages: Languages,
    /// The main language, if the stop words left no doubt.
    pub sure: Option<Language>,
    /// The same, or English on the strength of one word.
    pub likely: Option<Language>,
}

impl Language {
    pub const ENGLISH: Self = Self(0);
    pub const COUNT: usize = LANGUAGES.len();

    pub fn index(self) -> usize {
        self.0.into()
    }

    pub fn stem(self, word: &str) -> Cow<'_, str> {
        let word = if self == Self::ENGLISH { irregular::base_form(word) } else { word };
        Stemmer::new(self.entry().algorithm).stem(word)
    }

    fn entry(self) -> &'static Entry {
        &LANGUAGES[self.index()]
    }
}

impl Languages {
    pub const ALL: Self = Self((1 << Language::COUNT) - 1);
    pub const ENGLISH: Self = Self(1);
    const LIKELY: Self = Self((1 << 9) - 1);

    pub fn iter(self) -> impl Iterator<Item = Language> {
        let mut left = self.0;
        std::iter::from_fn(move || {
            let next = (left != 0).then(|| Language(left.trailing_zeros() as u8));
            left &= left.wrapping_sub(1);
            next
        })
    }

    pub fn contains(self, language: Language) -> bool {
        self.0 >> language.0 & 1 == 1
    }

    /// Those that can stem this word. If none is of its script, that script's first language.
    pub fn for_word(self, word: &str) -> Self {
        static BY_SCRIPT: LazyLock<[Languages; 8]> = LazyLock::new(|| {
            std::array::from_fn(|script| {
                Languages::ALL.iter().filter(|it| it.entry().script as usize == script).collect()
            })
        });
        let Some(script) = word.chars().next().and_then(script_of) else { return Self::default() };
        let of_script = BY_SCRIPT[script as usize].0;
        Self(if self.0 & of_script != 0 {
            self.0 & of_script
        } else {
            of_script & of_script.wrapping_neg()
        })
    }

    /// Those in which the word is a stop word.
    pub fn stopping(word: &str) -> Self {
        STOP_WORDS.get(word).map_or_else(Self::default, |stop| stop.languages)
    }
}

impl FromIterator<Language> for Languages {
    fn from_iter<I: IntoIterator<Item = Language>>(languages: I) -> Self {
        Self(languages.into_iter().fold(0, |set, language| set | 1 << language.0))
    }
}

#[derive(Clone, Copy, Default)]
struct Stop {
    languages: Languages,
    is_sign: bool,
}

static STOP_WORDS: LazyLock<HashMap<&str, Stop>> = LazyLock::new(|| {
    let mut stops: HashMap<&str, Stop> =
        HashMap::with_capacity_and_hasher(7000, Default::default());
    for language in Languages::ALL.iter() {
        let entry = language.entry();
        let listed = stop_words::lookup(entry.code).unwrap_or_default().iter().copied();
        for word in listed.chain(entry.words.split_whitespace()) {
            let stop = stops.entry(word).or_default();
            stop.languages.0 |= 1 << language.0;
            stop.is_sign = word.len() > 1;
        }
    }
    for word in FALSE_FRIENDS.split_whitespace() {
        stops.entry(word).and_modify(|stop| stop.is_sign = false);
    }
    stops.retain(|word, _| !ENGLISH_CONTENT.split(' ').any(|kept| kept == *word));
    stops
});

/// Reads the language, and says of each token whether it is a stop word.
pub fn read(tokens: &Tokens) -> (Reading, Vec<bool>) {
    let stop_of = |word, form| {
        STOP_WORDS.get(word).copied().filter(|_| form == Form::Word).unwrap_or_default()
    };
    let stops: Vec<Stop> = tokens.iter().map(|(word, token)| stop_of(word, token.form)).collect();
    // "CI" and "DA" are names, unless all of the text is written so.
    let is_shouted =
        2 * tokens.iter().filter(|(_, token)| token.is_capital).count() > stops.len() + 1;
    let signs = || {
        let words = stops.iter().zip(tokens.iter());
        let signs =
            words.filter(|(stop, (_, token))| stop.is_sign && (is_shouted || !token.is_capital));
        signs.map(|(stop, _)| stop.languages)
    };

    let votes = tally(signs());
    let (main, most) = leader(&votes);
    // A second language counts by the words that the main one does not explain.
    let (second, unexplained) =
        leader(&tally(signs().filter(|languages| !languages.contains(main))));
    let is_english = main == Language::ENGLISH;
    let is_close =
        |language: &Language| !is_english && most > 0 && votes[language.index()] * 4 >= most * 3;
    let has_second = unexplained >= 2 && unexplained * 6 >= most;
    let mut stopping: Languages = Languages::ALL
        .iter()
        .filter(is_close)
        .chain([main])
        .chain(has_second.then_some(second))
        .collect();

    let sure = (most >= 2).then_some(main);
    let mut languages = match most {
        0 => Languages::LIKELY,
        // One word is a hint only: "is" and "in" are Dutch too.
        1 => Languages(
            signs().fold(stopping.0, |set, languages| set | languages.0 & Languages::LIKELY.0),
        ),
        _ => stopping,
    };
    if sure.is_none() {
        stopping = Languages::ENGLISH;
    }
    // Names bring foreign letters into any text, so letters add a language and never remove one.
    for (word, _) in
        tokens.iter().filter(|(word, token)| token.form == Form::Word && !word.is_ascii()).take(64)
    {
        let is_told = |language: &Language| {
            word.chars().any(|letter| language.entry().letters.contains(letter))
        };
        languages.0 |= Languages::ALL.iter().filter(is_told).collect::<Languages>().0;
    }
    // "Will" and "IT" are names.
    let is_stop = stops
        .iter()
        .zip(tokens.iter())
        .map(|(stop, (word, token))| {
            stop.languages.0 & stopping.0 != 0 && !(token.is_capital && word.len() > 1)
        })
        .collect();
    (
        Reading { languages, sure, likely: sure.or((is_english && most == 1).then_some(main)) },
        is_stop,
    )
}

fn tally(signs: impl Iterator<Item = Languages>) -> [u32; Language::COUNT] {
    let mut votes = [0; Language::COUNT];
    signs.flat_map(Languages::iter).for_each(|language| votes[language.index()] += 1);
    votes
}

/// A tie goes to the earlier language.
fn leader(votes: &[u32; Language::COUNT]) -> (Language, u32) {
    let (at, &most) = votes
        .iter()
        .enumerate()
        .rev()
        .max_by_key(|&(_, count)| count)
        .expect("there are languages");
    (Language(at as u8), most)
}

fn script_of(letter: char) -> Option<Script> {
    Some(match letter {
        ..='\u{24f}' | '\u{259}' | '\u{1e00}'..='\u{1eff}' => Script::Latin,
        '\u{370}'..='\u{3ff}' | '\u{1f00}'..='\u{1fff}' => Script::Greek,
        '\u{400}'..='\u{52f}' => Script::Cyrillic,
        '\u{530}'..='\u{58f}' => Script::Armenian,
        '\u{590}'..='\u{5ff}' => Script::Hebrew,
        '\u{600}'..='\u{6ff}' => Script::Arabic,
        '\u{900}'..='\u{97f}' => Script::Devanagari,
        '\u{b80}'..='\u{bff}' => Script::Tamil,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use crate::text::Analysis;

    #[test]
    fn stop_words_go_only_in_their_own_language() {
        for (text, content) in [
            ("The old server will die in the war room", "old server die war room"),
            ("Die Katze war bei mir und hat Hunger", "katze hunger"),
            ("my son's car", "son car"),
            ("Le lave-vaisselle est en panne", "lavevaisselle lave vaisselle panne"),
            ("Ich habe das geändert, and it is the same as before", "geändert"),
        ] {
            let analysis = Analysis::of(text);
            assert_eq!(
                analysis.content().map(|(word, _)| word).collect::<Vec<_>>().join(" "),
                content
            );
        }
    }
}
