//! Whole sessions that are pushed, and the jobs by which their clients follow the distilling.

use anyhow::Result;
use memd_proto::message::Caller;
use serde_json::Value;

use super::Engine;
use crate::capture::pushed::{self, Push};
use crate::model::{Actor, Moment, Uid, named_enum};
use crate::store::StoredJob;
use crate::write::Desk;

named_enum!(JobState { Queued = "queued", Running = "running", Done = "done", Failed = "failed" });

pub struct Job {
    pub id: Uid,
    pub session: String,
    pub state: JobState,
    pub error: Option<String>,
    pub created: Moment,
    pub done: Option<Moment>,
}

impl Engine {
    /// Returns the job, once the turns are on disk; `None` if the session is of an excluded board.
    pub async fn push(
        &self,
        caller: &Caller,
        session: &str,
        time: Option<Moment>,
        boards: &[String],
        messages: Vec<Value>,
    ) -> Result<Option<Uid>> {
        if boards.iter().any(|board| self.config().capture.excludes_board(board)) {
            return Ok(None);
        }
        let (conversation, place, job) =
            (pushed::session(caller, session), self.place(caller), Uid::random());
        let time = time.unwrap_or_else(|| self.clock.now());
        let store = move |desk: &mut Desk| {
            let messages = pushed::of_session(conversation.uid, &messages);
            desk.batch(Actor::Agent, "captured", |batch| {
                let row = Push { conversation, place, time, messages, is_to_distil: true }
                    .store_session(batch)?;
                // A client pushes when a session ends or rests, so it has been quiet already.
                batch.store.make_due(row)?;
                batch.store.add_job(job, row, batch.now.ms)
            })
        };
        self.writer.run(store).await?;
        self.distiller.wake.notify_one();
        Ok(Some(job))
    }

    pub fn job(&self, caller: &Caller, id: Uid) -> Result<Option<Job>> {
        Ok(self.reader.lock().job(&caller.namespace, id)?.map(|job| self.job_of(caller, job)))
    }

    /// Has the oldest push that is not distilled yet tried now.
    pub async fn retry_oldest_job(&self, caller: &Caller) -> Result<Option<Job>> {
        let (namespace, has_llm) =
            (caller.namespace.clone(), self.config().llm(&caller.namespace).is_some());
        let retry = move |desk: &mut Desk| {
            let job = desk.store.oldest_open_job(&namespace)?.filter(|_| has_llm);
            job.iter()
                .try_for_each(|job| desk.store.set_retry(job.conversation, None))
                .map(|()| job)
        };
        let job = self.writer.run(retry).await?;
        self.distiller.wake.notify_one();
        Ok(job.map(|job| self.job_of(caller, job)))
    }

    /// With no LLM, a job is done once its turns are searchable.
    fn job_of(&self, caller: &Caller, job: StoredJob) -> Job {
        let state = match job.failure {
            _ if !job.has_pending_turns || self.config().llm(&caller.namespace).is_none() => {
                JobState::Done
            }
            _ if self.distiller.is_at_work_on(job.conversation) => JobState::Running,
            Some(_) => JobState::Failed,
            None => JobState::Queued,
        };
        Job {
            id: job.uid,
            session: job.session,
            state,
            error: job.failure.filter(|_| state == JobState::Failed),
            created: self.clock.at(job.created_ms),
            done: (state == JobState::Done)
                .then(|| self.clock.at(job.done_ms.unwrap_or(job.created_ms))),
        }
    }
}
