-- Uids are 16 bytes. Times are milliseconds since 1970. An `id` is local to
-- this file and never reused, so the index can follow the store by it.

CREATE TABLE meta (
    key TEXT PRIMARY KEY,
    value ANY NOT NULL
) STRICT, WITHOUT ROWID;
INSERT INTO meta VALUES ('device', randomblob(16));

CREATE TABLE projects (
    uid BLOB PRIMARY KEY,
    name TEXT NOT NULL
) STRICT, WITHOUT ROWID;

CREATE TABLE project_aliases (
    alias TEXT NOT NULL,
    project BLOB NOT NULL REFERENCES projects,
    PRIMARY KEY (alias, project)
) STRICT, WITHOUT ROWID;
CREATE INDEX project_aliases_by_project ON project_aliases (project);

CREATE TABLE conversations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid BLOB NOT NULL UNIQUE,
    namespace TEXT NOT NULL,
    host TEXT NOT NULL,
    name TEXT NOT NULL,
    chat TEXT -- in Telegram
) STRICT;
CREATE INDEX conversations_by_name ON conversations (name);

CREATE TABLE turns (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid BLOB NOT NULL UNIQUE,
    conversation INTEGER NOT NULL REFERENCES conversations,
    ref TEXT,
    role TEXT NOT NULL,
    speaker TEXT,
    time_ms INTEGER NOT NULL,
    offset_seconds INTEGER NOT NULL,
    machine TEXT NOT NULL,
    project BLOB,
    branch TEXT,
    is_echo INTEGER NOT NULL,
    is_wrong INTEGER NOT NULL,
    tools TEXT, -- JSON
    text TEXT NOT NULL
) STRICT;
CREATE INDEX turns_by_conversation ON turns (conversation);

-- The log. It holds no user text.
CREATE TABLE changes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid BLOB NOT NULL UNIQUE,
    device BLOB NOT NULL,
    sequence INTEGER NOT NULL,
    clock INTEGER NOT NULL,
    subject TEXT NOT NULL,
    record BLOB NOT NULL,
    record_id INTEGER, -- in the subject's table
    parent BLOB,
    batch BLOB NOT NULL,
    action TEXT NOT NULL,
    actor TEXT NOT NULL,
    reason TEXT NOT NULL,
    step BLOB NOT NULL,
    namespace TEXT NOT NULL,
    project BLOB,
    time_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX changes_by_batch ON changes (batch);
CREATE INDEX changes_by_step ON changes (step);
CREATE INDEX changes_by_record ON changes (record);
CREATE INDEX changes_by_device ON changes (device, sequence);
CREATE INDEX changes_by_clock ON changes (clock);

-- A memory or link as a change left it. Forgetting deletes these.
CREATE TABLE versions (
    change INTEGER PRIMARY KEY REFERENCES changes,
    body TEXT NOT NULL -- JSON
) STRICT;

-- Each memory's latest version, and the fields that are looked up.
CREATE TABLE memories (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid BLOB NOT NULL UNIQUE,
    version INTEGER NOT NULL REFERENCES changes,
    namespace TEXT NOT NULL,
    project BLOB,
    kind TEXT NOT NULL,
    name TEXT,
    standing TEXT NOT NULL,
    fingerprint BLOB NOT NULL,
    successor BLOB,
    page TEXT, -- the name of its subject's page
    awaits_review INTEGER NOT NULL,
    is_outdated INTEGER NOT NULL,
    has_past INTEGER NOT NULL -- it is retired, or once said something else
) STRICT;
CREATE INDEX memories_by_successor ON memories (successor) WHERE successor IS NOT NULL;
CREATE INDEX memories_by_page ON memories (page) WHERE page IS NOT NULL;
CREATE INDEX memories_in_review ON memories (namespace) WHERE awaits_review;
CREATE INDEX memories_outdated ON memories (kind) WHERE is_outdated;
CREATE INDEX memories_by_kind ON memories (kind, project);
CREATE INDEX memories_by_name ON memories (name) WHERE name IS NOT NULL;
CREATE INDEX memories_by_fingerprint ON memories (fingerprint);

-- Where any version of a memory quotes a turn.
CREATE TABLE evidence (
    memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    turn INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    start INTEGER NOT NULL, -- in bytes
    is_current INTEGER, -- NULL if the memory is merely set aside
    PRIMARY KEY (memory, turn, start)
) STRICT, WITHOUT ROWID;
CREATE INDEX evidence_by_turn ON evidence (turn);

-- What any version of a memory was written from.
CREATE TABLE derivations (
    source BLOB NOT NULL,
    memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    PRIMARY KEY (source, memory)
) STRICT, WITHOUT ROWID;
CREATE INDEX derivations_by_memory ON derivations (memory);

CREATE TABLE links (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid BLOB NOT NULL UNIQUE,
    version INTEGER NOT NULL REFERENCES changes,
    source TEXT NOT NULL, -- a memory's uid in hex, or name:NAME
    target TEXT NOT NULL,
    relation TEXT NOT NULL
) STRICT;
CREATE INDEX contradictions ON links (id) WHERE relation = 'contradicts';
CREATE INDEX links_by_source ON links (source);
CREATE INDEX links_by_target ON links (target);

CREATE TABLE tombstones (
    uid BLOB PRIMARY KEY,
    fingerprint BLOB
) STRICT, WITHOUT ROWID;
CREATE INDEX tombstones_by_fingerprint ON tombstones (fingerprint);

-- The rest is this machine's working state, and is not exported.

CREATE TABLE transcripts (
    conversation INTEGER PRIMARY KEY REFERENCES conversations,
    folder TEXT NOT NULL,
    path TEXT,
    read_bytes INTEGER NOT NULL,
    read_check INTEGER NOT NULL, -- a hash of the bytes just before
    last_hook_ms INTEGER NOT NULL,
    has_stopped INTEGER NOT NULL,
    is_understood INTEGER, -- NULL until the file has shown something
    is_internal INTEGER NOT NULL,
    is_payload_off_record INTEGER NOT NULL, -- in the latest exchange
    is_transcript_off_record INTEGER NOT NULL,
    has_ended INTEGER NOT NULL,
    wall TEXT -- the namespace of the last mapped folder that it was in
) STRICT;
CREATE INDEX transcripts_by_time ON transcripts (last_hook_ms);

-- A message reaches us twice, in a hook's payload and in the transcript.
CREATE TABLE sightings (
    uid BLOB PRIMARY KEY,
    turn INTEGER NOT NULL REFERENCES turns ON DELETE CASCADE,
    source TEXT NOT NULL
) STRICT, WITHOUT ROWID;
CREATE INDEX sightings_by_turn ON sightings (turn);

CREATE TABLE pauses (
    from_ms INTEGER NOT NULL,
    until_ms INTEGER
) STRICT;

-- What each conversation's model has been given.
CREATE TABLE injections (
    conversation BLOB NOT NULL,
    record BLOB NOT NULL,
    tokens INTEGER, -- NULL if it is not in the context, or not whole
    PRIMARY KEY (conversation, record)
) STRICT, WITHOUT ROWID;
CREATE INDEX injections_by_record ON injections (record);

CREATE TABLE pending_turns (
    turn INTEGER PRIMARY KEY REFERENCES turns ON DELETE CASCADE,
    conversation INTEGER NOT NULL,
    queued_ms INTEGER NOT NULL
) STRICT;
CREATE INDEX pending_turns_by_conversation ON pending_turns (conversation, queued_ms);

CREATE TABLE retries (
    conversation INTEGER PRIMARY KEY REFERENCES conversations,
    failures INTEGER NOT NULL,
    first_failure_ms INTEGER NOT NULL,
    last_failure_ms INTEGER NOT NULL,
    retry_ms INTEGER NOT NULL,
    cause TEXT NOT NULL
) STRICT;

-- A push through REST, which is done once its turns are distilled.
CREATE TABLE jobs (
    uid BLOB PRIMARY KEY,
    conversation INTEGER NOT NULL REFERENCES conversations,
    last_turn INTEGER NOT NULL,
    created_ms INTEGER NOT NULL,
    done_ms INTEGER
) STRICT, WITHOUT ROWID;
CREATE INDEX open_jobs ON jobs (conversation) WHERE done_ms IS NULL;
CREATE INDEX jobs_by_time ON jobs (created_ms);

CREATE TABLE usage (
    day TEXT PRIMARY KEY, -- local
    calls INTEGER NOT NULL,
    input INTEGER NOT NULL,
    output INTEGER NOT NULL,
    cached INTEGER NOT NULL, -- of the input
    injected INTEGER NOT NULL
) STRICT, WITHOUT ROWID;

-- Records whose text has been erased or cut here, but not yet in the snapshots.
CREATE TABLE erasures (record BLOB PRIMARY KEY) STRICT, WITHOUT ROWID;

-- What looks like a path in a project's current memories.
CREATE TABLE cited_files (
    memory INTEGER NOT NULL REFERENCES memories ON DELETE CASCADE,
    project BLOB NOT NULL,
    path TEXT NOT NULL,
    found_at TEXT, -- from the repository's top; '' if it never was there
    is_gone INTEGER NOT NULL DEFAULT FALSE,
    PRIMARY KEY (memory, path)
) STRICT, WITHOUT ROWID;
CREATE INDEX cited_files_by_project ON cited_files (project, path);

CREATE TABLE branches (
    project BLOB NOT NULL,
    name TEXT NOT NULL,
    used_ms INTEGER NOT NULL,
    tip TEXT,
    compared TEXT, -- the commits at the last look
    merged_ms INTEGER, -- what was said up to then is in the trunk
    PRIMARY KEY (project, name)
) STRICT, WITHOUT ROWID;

-- Telegram messages to send. Their text is made from the log when they go.
CREATE TABLE notices (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    batch BLOB NOT NULL,
    namespace TEXT NOT NULL,
    chat TEXT NOT NULL,
    failures INTEGER NOT NULL,
    due_ms INTEGER NOT NULL
) STRICT;

-- Each mirrored memory's file, as memd last wrote or read it.
CREATE TABLE mirror_files (
    memory BLOB PRIMARY KEY,
    namespace TEXT NOT NULL,
    path TEXT NOT NULL,
    hash INTEGER NOT NULL,
    field_hashes TEXT NOT NULL -- JSON
) STRICT, WITHOUT ROWID;
CREATE INDEX mirror_files_by_path ON mirror_files (namespace, path);
