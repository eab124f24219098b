use memd_proto::redact::Redacted;
use serde::{Deserialize, Serialize};

use super::{Uid, named_enum};

named_enum!(
    /// The links that memd makes itself. All others have one of the taxonomy's relations.
    Edge {
        Related = "related",
        Contradicts = "contradicts",
        /// From a memory to its successor.
        Sequel = "sequel",
        /// From a page to what it names in `[[ ]]`.
        References = "references",
        HasPage = "has_page",
    }
);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Link {
    pub uid: Uid,
    pub namespace: String,
    /// Where it was made, which is where a bare name is looked for.
    pub project: Option<Uid>,
    pub source: End,
    pub target: End,
    pub relation: String,
    pub weight: f32,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum End {
    Memory(Uid),
    /// A name that no memory has yet.
    Name(Redacted),
}

impl Link {
    /// Its uid follows from what it says, so saying it twice gives one link.
    pub fn new(
        namespace: &str,
        project: Option<Uid>,
        source: End,
        relation: &str,
        target: End,
    ) -> Self {
        let is_bound = source.memory().is_some() && target.memory().is_some();
        let project = project.filter(|_| !is_bound);
        let place = project.map(String::from).unwrap_or_default();
        let uid =
            Uid::derived(&["link", namespace, &place, &source.key(), relation, &target.key()]);
        Self {
            uid,
            namespace: namespace.into(),
            project,
            source,
            target,
            relation: relation.into(),
            weight: 1.0,
        }
    }

    pub fn between(source: &super::Memory, edge: Edge, target: End) -> Self {
        Self::new(&source.namespace, source.project, End::Memory(source.uid), edge.name(), target)
    }

    pub fn edge(&self) -> Option<Edge> {
        Edge::parse(&self.relation)
    }

    /// The end whose truth rests on the other's, if one does.
    pub fn dependent(&self) -> Option<&End> {
        match self.relation.as_str() {
            "has_page" => Some(&self.target),
            "references" | "depends_on" | "runs_on" | "hosted_on" | "part_of" | "uses" => {
                Some(&self.source)
            }
            _ => None,
        }
    }

    /// With one of the closed relations, for words that a person or a model chose.
    pub fn normalised(
        namespace: &str,
        project: Option<Uid>,
        source: End,
        relation: &str,
        target: End,
    ) -> Self {
        match super::taxonomy::relation(relation) {
            (relation, false) => Self::new(namespace, project, source, relation, target),
            (relation, true) => Self::new(namespace, project, target, relation, source),
        }
    }

    /// The same link, with `new` wherever `old` was.
    pub fn repointed(&self, old: &End, new: &End) -> Self {
        let swap = |end: &End| if end == old { new.clone() } else { end.clone() };
        let moved = Self::new(
            &self.namespace,
            self.project,
            swap(&self.source),
            &self.relation,
            swap(&self.target),
        );
        Self { weight: self.weight, ..moved }
    }

    /// Those of its ends that are no bare names.
    pub fn memories(&self) -> impl Iterator<Item = Uid> {
        [&self.source, &self.target].into_iter().filter_map(End::memory)
    }

    pub fn other_end(&self, end: &End) -> &End {
        if self.source == *end { &self.target } else { &self.source }
    }
}

impl End {
    pub fn memory(&self) -> Option<Uid> {
        match self {
            Self::Memory(uid) => Some(*uid),
            Self::Name(_) => None,
        }
    }

    /// One string that tells every end from every other.
    pub fn key(&self) -> String {
        match self {
            Self::Memory(uid) => uid.to_string(),
            Self::Name(name) => format!("name:{name}"),
        }
    }
}
