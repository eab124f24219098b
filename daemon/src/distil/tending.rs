//! The LLM's work on memories that are stored already: pages, and consolidation.

use anyhow::Result;
use serde_json::Value;
use tracing::warn;

use super::consolidate::{self, Consolidated, Groups};
use super::{Distiller, pages, schedule};
use crate::llm::{self, Failure, Question, Trouble};
use crate::model::Actor;

/// For one upkeep. What is left is looked at in the next.
const MAX_CONSOLIDATION_CALLS: usize = 3;

impl Distiller {
    /// Returns how many were written, and the failure that kept the rest for the next pass.
    pub async fn write_pages(&self) -> Result<(u32, Option<Failure>)> {
        let _turn = self.turn.lock().await;
        self.write_due_pages(true, false).await
    }

    pub(super) async fn write_due_pages(
        &self,
        with_new: bool,
        is_urgent: bool,
    ) -> Result<(u32, Option<Failure>)> {
        let (config, mut written) = (self.config(), 0);
        let mut due = self.writer.run(move |desk| pages::due(&desk.store, with_new)).await?;
        due.retain(|(namespace, ..)| config.llm(namespace).is_some());
        {
            let mut unwritten = self.unwritten.lock();
            unwritten.retain(|address| !with_new && due.contains(address));
            due.retain(|address| unwritten.insert(address.clone()));
        }
        while !due.is_empty() {
            let drafts;
            (drafts, due) = self
                .writer
                .run(move |desk| {
                    Ok((
                        desk.batch(Actor::Distiller, "", |batch| pages::gather(batch, &mut due))?,
                        due,
                    ))
                })
                .await?;
            let Some(first) = drafts.first() else { continue };
            let answer = match self
                .consult(first.namespace(), &pages::question(&drafts), pages::parse, is_urgent)
                .await?
            {
                Ok(answer) => answer,
                Err(failure) => {
                    self.unwritten.lock().retain(|_| failure.trouble == Trouble::Reply);
                    return Ok((written, Some(failure)));
                }
            };
            written += self
                .writer
                .run(move |desk| {
                    desk.batch(Actor::Distiller, "", |batch| pages::apply(batch, &drafts, &answer))
                })
                .await?;
        }
        let left = self.writer.run(|desk| pages::due(&desk.store, false)).await?;
        self.unwritten.lock().retain(|address| left.contains(address));
        let failure = Failure::of_reply(
            "the LLM left out a page, or put a number in it that its memories lack",
        );
        Ok((written, (!self.unwritten.lock().is_empty()).then_some(failure)))
    }

    /// A rehearsal only counts what the LLM would be asked about.
    pub async fn consolidate(&self, is_rehearsal: bool) -> Result<(Consolidated, Option<Failure>)> {
        let _turn = self.turn.lock().await;
        let (config, mut total, mut calls) = (self.config(), Consolidated::default(), 0);
        let mut cursor = self.writer.run(|desk| Groups::cursor(desk)).await?;
        while config.has_llm() && calls < MAX_CONSOLIDATION_CALLS {
            let groups;
            (groups, cursor) =
                self.writer.run(move |desk| Ok((Groups::next(desk, &mut cursor)?, cursor))).await?;
            let Some(groups) = groups else { break };
            let namespace = groups.namespace().filter(|namespace| config.llm(namespace).is_some());
            calls += usize::from(namespace.is_some());
            total.similar_groups += namespace.map_or(0, |_| groups.count());
            let answer = match namespace {
                _ if is_rehearsal => continue,
                Some(namespace) => {
                    self.consult(namespace, &groups.question(), consolidate::parse, false).await?
                }
                None => Ok(Value::Null),
            };
            let answer = match answer {
                Ok(answer) => answer,
                Err(failure) => return Ok((total, Some(failure))),
            };
            total = self
                .writer
                .run(move |desk| {
                    desk.batch(Actor::Upkeep, "", |batch| groups.apply(batch, &answer, &mut total))
                        .map(|()| total)
                })
                .await?;
        }
        Ok((total, None))
    }

    async fn consult(
        &self,
        namespace: &str,
        question: &Question,
        parse: fn(&str) -> Result<Value, Failure>,
        is_urgent: bool,
    ) -> Result<Result<Value, Failure>> {
        let config = self.config();
        let Some(llm) = config.llm(namespace) else { return Ok(Ok(Value::Null)) };
        let reply =
            llm::ask(&self.writer, llm, question, schedule::token_limit(&config.distil, is_urgent))
                .await?;
        let answer = reply.and_then(|reply| parse(&reply));
        Ok(answer.inspect_err(|failure| {
            warn!(cause = failure.cause, "pages or merges wait for the next pass")
        }))
    }
}
