//! Words that say little about what a prompt is about. A small store can't tell
//! from its own counts that "file" is commoner than "Allianz"; these lists can.

use std::sync::LazyLock;

use foldhash::HashSet;

use super::language::Language;

const FILLERS: &str = "yes no ok okay sure thanks thank thx ty you y n yep yup nope yeah nah hi hey hello yo sup continue \
    go on ahead do it that this them the a all and then again now please proceed got cool nice great good done next \
    lgtm k fine looks sounds perfect right alright very much keep going bye noted understood \
    ja nein danke bitte weiter mach gut passt hallo super genau oui non merci si sí gracias grazie";

/// Verbs that open an order to a coding agent.
const ORDERS: &str = "add apply build bump change check clean commit convert create debug delete document extract find \
    fix format generate handle implement improve inline install kill lint make merge move optimize optimise parse \
    print profile push refactor remove rename reorder replace rerun return revert review rewrite roll run show \
    simplify sort speed split test translate try undo update use validate wrap write \
    schreib schreibe füge ändere entferne erstelle benenne behebe";

/// What is left of an order that needs no memory, such as "run the tests".
const CHORES: &str = "run rerun test tests commit push build lint linter format fix try retry undo revert code change \
    changes error errors";

/// The vocabulary of any programming talk.
const PROGRAMMING: &str = "api app application argument array async attribute binary block boolean branch bug button call \
    case character class client code column command comment compile component condition config constant \
    constructor count crash css data default dependency dict dictionary diff directory doc docstring duplicate element \
    empty endpoint enum error event exception export expression fail failure false feature field file flag folder \
    function handler header helper html http implementation import index input instance integer interface invalid \
    item javascript js json key layout length library line link list load log logic loop map match message method \
    missing module name nested null number object option output package page parameter path pattern performance \
    pr process program project property python query read readme regex repo request response result route \
    script search service set slow snippet source start state statement step string struct style support syntax \
    table task text timeout true type typo unit unused user valid value variable version warning \
    algorithm backend behavior behaviour browser callback cleanup click console coverage debug deprecated dev \
    display documentation edge edit form frontend git global handle issue iterate label lint \
    local main memory merge mock mode model network operator optional payload private public rebase reference release \
    repository row runtime screen server setting setup size spec stack startup status sync temporary thread tool \
    validation view";

/// Words that shape a question, and that its answer does not repeat.
const FRAMING: &str = "ago amount approximately call called current currently describe different earliest exactly first \
    kind latest many mention much name number often past recent recently remind roughly sort specific term total type \
    art arten begriff bezeichnet genannt heißt hieß hießen lautet lautete nennt ungefähr viele \
    appelle nom llama llamaba llamó nombre tipo tipos término chiama nome heet naam soort heter kallas";

/// Common in any English.
const EVERYDAY: &str = "able actually always another anything around ask back bad best better big bit come current day different \
    early easy end enough even ever every everything explain fact far fast feel first full get give go good great \
    happen hard help high idea instead keep kind know large last late least less let like little long look lot low \
    many may maybe mean might much must need never new next nothing often old one open part people pick place please \
    point possible problem put question quick quite rather ready real really reason right say second see seem short \
    simple since small someone something sort still stop stuff suggest sure take talk tell thank thing think three \
    time today two understand us usually want way well whether whole without work would wrong yes yet";

fn set_of(list: &'static str) -> HashSet<&'static str> {
    list.split_whitespace().collect()
}

pub fn is_filler(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| set_of(FILLERS));
    WORDS.contains(word)
}

pub fn is_order(word: &str) -> bool {
    static WORDS: LazyLock<HashSet<&str>> = LazyLock::new(|| set_of(ORDERS));
    WORDS.contains(word)
}

pub fn is_chore(word: &str) -> bool {
    CHORES.split_whitespace().any(|chore| chore == word)
}

/// The stems with which an assistant introduces what it was told.
pub fn is_about_remembering(english_stem: &str) -> bool {
    matches!(
        english_stem,
        "accord"
            | "base"
            | "earlier"
            | "memori"
            | "mention"
            | "note"
            | "previous"
            | "recal"
            | "rememb"
            | "remind"
    )
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Commonness {
    Framing,
    Everyday,
    Programming,
    Telling,
}

impl Commonness {
    /// It is about no subject.
    pub fn is_plain(self) -> bool {
        matches!(self, Self::Framing | Self::Everyday)
    }
}

pub fn commonness(english_stem: &str) -> Commonness {
    static STEMS: LazyLock<foldhash::HashMap<String, Commonness>> = LazyLock::new(|| {
        let lists = [
            (ORDERS, Commonness::Programming),
            (PROGRAMMING, Commonness::Programming),
            (EVERYDAY, Commonness::Everyday),
            (FRAMING, Commonness::Framing),
        ];
        let stems = |(list, class): (&'static str, _)| {
            list.split_whitespace()
                .map(move |word| (Language::ENGLISH.stem(word).into_owned(), class))
        };
        lists.into_iter().flat_map(stems).collect()
    });
    STEMS.get(english_stem).copied().unwrap_or(Commonness::Telling)
}
