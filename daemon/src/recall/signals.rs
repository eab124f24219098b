//! What a score is made of.

use crate::model::named_enum;

named_enum!(
    /// Each lies between about 0 and 1. `docs/ranking.md` says what they mean.
    Signal {
        Text = "text",
        StrongText = "strong_text",
        Coverage = "coverage",
        Phrase = "phrase",
        Density = "density",
        Introduces = "introduces",
        Before = "turn_before",
        TwoBefore = "two_turns_before",
        Answers = "answers_question",
        WindowCoverage = "window_coverage",
        EarlierCoverage = "earlier_coverage",
        Conversation = "conversation",
        ConversationText = "conversation_text",
        Opens = "opens_conversation",
        Role = "role",
        OwnWord = "own_word",
        Speaker = "speaker",
        SpeakerText = "speaker_text",
        Asks = "asks",
        FirstPerson = "first_person",
        Reports = "reports",
        Length = "length",
        SaidThen = "said_then",
        MentionsThen = "mentions_then",
        TellsWhen = "tells_when",
        Meaning = "meaning",
        MeaningAlone = "meaning_alone",
        MeaningAround = "meaning_around",
        ConversationMeaning = "conversation_meaning",
        ForeignMeaning = "foreign_meaning",
        Identifier = "identifier",
        NearMiss = "near_miss",
        Memory = "memory",
        Status = "status",
        Recency = "recency",
        Latest = "latest",
        Links = "links",
        Quoted = "quoted_turn",
    }
);

#[derive(Clone, Copy, Debug)]
pub struct Signals(pub [f32; Signal::ALL.len()]);

impl Signals {
    pub fn get(&self, signal: Signal) -> f32 {
        self.0[signal as usize]
    }

    pub fn set(&mut self, signal: Signal, value: impl Into<f32>) {
        self.0[signal as usize] = value.into();
    }
}
