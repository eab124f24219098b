// memd's plugin for DeepSeek Harness. Its types are the part of the harness's that is used here.
import { randomUUID } from "node:crypto";
import { type Report, tell } from "./memd/memctl.ts";

interface Session {
  header: { id: string; cwd?: string; origin?: string };
}

interface Message {
  id: string;
  role: string;
  content: unknown[];
  source: { kind: string; plugin?: string };
}

interface Step {
  messages?: Message[];
}

interface Outcome {
  additionalContexts?: Message[];
}

interface Events {
  "agent/pre-step"(step: Step & { agent: { session: Session } }, next: () => Promise<Step>): Promise<Step>;
  "tools/post-execute"(
    call: { callId: string; name: string; arguments: unknown; agent?: { session: Session } },
    result: { isError: boolean; content: unknown[]; value?: { exitCode?: number } },
    next: () => Promise<Outcome>,
  ): Promise<Outcome>;
  "session/event"(session: Session, event: { type: string; data: { message?: Message } }): void;
  "session/flush"(): Promise<unknown>;
}

export const name = "memd";

export function apply(context: { on<Name extends keyof Events>(name: Name, listener: Events[Name]): void }): void {
  // The harness does not wait for its log's listeners, so reports queue up to keep their order.
  let queue: Promise<string> = Promise.resolve("");
  const report = async ({ header }: Session, fields: Report): Promise<Message[]> => {
    const place = { conversation: header.id, folder: header.cwd, background: header.origin === "subagent" };
    queue = queue.then(() => tell("dsh", { ...place, ...fields }));
    const text = await queue;
    const source = { kind: "plugin", plugin: name };
    return text ? [{ id: randomUUID(), role: "user", content: [{ type: "text", text }], source }] : [];
  };

  context.on("agent/pre-step", async ({ agent, messages = [] }, next) => {
    const step = await next();
    const prompts = messages.filter(({ source }) => source.kind === "user");
    const recalled = prompts.map(({ id, content }) => report(agent.session, { event: "prompt", id, text: content }));
    const added = (await Promise.all(recalled)).flat();
    return step.messages ? { ...step, messages: [...step.messages, ...added] } : step;
  });
  context.on("tools/post-execute", async ({ callId: id, name: tool, arguments: input, agent }, result, next) => {
    const outcome = await next();
    const error = result.isError || result.value?.exitCode ? result.content : undefined;
    const added = agent ? await report(agent.session, { event: "tool", id, tool, input, error }) : [];
    return { ...outcome, additionalContexts: [...(outcome.additionalContexts ?? []), ...added] };
  });
  context.on("session/event", (session, { type, data }) => {
    if (type === "compaction/summary") void report(session, { event: "compacted" });
    if (type === "assistant/message") {
      void report(session, { event: "reply", id: data.message?.id, text: data.message?.content });
    }
  });
  context.on("session/flush", () => queue);
}
