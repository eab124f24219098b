// memd's plugin for opencode.
import type { Plugin } from "@opencode-ai/plugin";
import { type Report, tell } from "./memd/memctl.ts";

export const Memd: Plugin = async ({ client, directory }) => {
  const report = async (id: string, fields: Report) => {
    const { data } = await client.session.get({ path: { id } });
    const folder = data?.directory ?? directory;
    return tell("opencode", { conversation: id, folder, background: Boolean(data?.parentID), ...fields });
  };
  const loaded = Date.now();
  const reportedUntil = new Map<string, number>();
  let reporting: Promise<unknown> = Promise.resolve();
  const reportMessages = async (id: string) => {
    const since = reportedUntil.get(id) ?? loaded;
    reportedUntil.set(id, Date.now());
    const { data } = await client.session.messages({ path: { id } });
    await report(id, { event: "reply", lines: data?.filter(({ info }) => info.time.created >= since) });
  };

  return {
    "chat.message": async ({ sessionID }, { message, parts }) => {
      const text = await report(sessionID, { event: "prompt", id: message.id, text: parts });
      const id = `${parts.at(-1)?.id}m`;
      if (text) parts.push({ id, sessionID, messageID: message.id, type: "text", synthetic: true, text });
    },
    "tool.execute.after": async ({ sessionID, callID, tool, args }, result) => {
      if (!result.metadata?.exit) return;
      const text = await report(sessionID, { event: "tool", id: callID, tool, input: args, error: result.output });
      if (text) result.output += `\n\n${text}`;
    },
    event: async ({ event }) => {
      if (event.type === "session.compacted") await report(event.properties.sessionID, { event: "compacted" });
      if (event.type === "session.idle") reporting = reportMessages(event.properties.sessionID).catch(() => {});
    },
    // `opencode run` exits without waiting for an event's handler.
    dispose: async () => {
      await reporting;
    },
  };
};
