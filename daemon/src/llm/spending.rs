//! The daily cap. A call is booked before it is made, so that neither a crash nor a retry goes uncounted.

use std::time::Duration;

use anyhow::Result;

use super::{Call, Failure, Question, Trouble, agent, clis, endpoint};
use crate::config::{Llm, Provider};
use crate::store::Usage;
use crate::text::token_estimate;
use crate::write::Writer;

/// What is set aside for a reply, until its real length is known.
const REPLY_TOKENS: i64 = 1000;

fn input_tokens(llm: &Llm, question: &Question) -> i64 {
    let parts = [&question.instructions, &question.material, &question.schema.to_string()];
    let overhead = match &llm.provider {
        Provider::Endpoint(_) => 100,
        Provider::Agent(agent) => clis::overhead_tokens(agent.cli),
    };
    // JSON's signs are more tokens than prose of the same length.
    parts.map(|text| token_estimate(text) as i64).iter().sum::<i64>() * 9 / 8 + overhead
}

pub fn expected_tokens(llm: &Llm, question: &Question) -> i64 {
    input_tokens(llm, question) + REPLY_TOKENS
}

/// Asks if the day's spending then stays within `limit`. The outer error is the store's.
pub async fn ask(
    writer: &Writer,
    llm: &Llm,
    question: &Question,
    limit: i64,
) -> Result<Result<String, Failure>> {
    let booked = Usage {
        calls: 1,
        input_tokens: input_tokens(llm, question),
        output_tokens: REPLY_TOKENS,
        ..Usage::default()
    };
    let booking = writer.run(move |desk| {
        let (day, cap) = (desk.clock.now().date(), desk.config().distil.daily_tokens);
        let spent = desk.store.tokens_spent(day)?;
        if spent + booked.spent() <= limit {
            return desk.store.add_usage(day, booked).map(|()| Ok(day));
        }
        let cause = if booked.spent() > limit {
            format!("one call takes about {} tokens, too many for the daily cap of {cap} (distil.daily_tokens)", booked.spent())
        } else {
            format!("the daily cap of {cap} tokens allows no further call today ({spent} spent)")
        };
        Ok(Err(Failure::new(Trouble::Cap, cause)))
    });
    let day = match booking.await? {
        Ok(day) => day,
        Err(failure) => return Ok(Err(failure)),
    };

    let Call { text, usage } = call(llm, question)
        .await
        .unwrap_or_else(|failure| Call { text: Err(failure), usage: None });
    crate::platform::release_code();
    let real = match (usage, &text) {
        (Some(usage), _) => Usage { calls: 1, ..usage },
        (None, Ok(text)) => Usage { output_tokens: token_estimate(text) as i64, ..booked },
        (None, Err(failure)) if failure.trouble == Trouble::Unreachable => Usage::default(),
        (None, Err(_)) => Usage { output_tokens: 0, ..booked },
    };
    let correction = Usage {
        calls: real.calls - booked.calls,
        input_tokens: real.input_tokens - booked.input_tokens,
        output_tokens: real.output_tokens - booked.output_tokens,
        ..real
    };
    writer.run(move |desk| desk.store.add_usage(day, correction)).await.map(|()| text)
}

async fn call(llm: &Llm, question: &Question) -> Result<Call, Failure> {
    let model = llm.model.as_deref();
    let call = async {
        match &llm.provider {
            Provider::Endpoint(endpoint) => endpoint::ask(endpoint, model, question).await,
            Provider::Agent(agent) => agent::ask(agent, model, question).await,
        }
    };
    let timely = tokio::time::timeout(Duration::from_secs(llm.timeout_seconds.into()), call).await;
    timely.map_err(|_| {
        Failure::of_reply(format!("the LLM did not answer within {} s", llm.timeout_seconds))
    })?
}
