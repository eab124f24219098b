// memd's extension for pi.
import type { ExtensionAPI, ExtensionContext } from "@earendil-works/pi-coding-agent";
import { type Report, tell } from "./memd/memctl.ts";

function report({ sessionManager, cwd }: ExtensionContext, fields: Report): Promise<string> {
  const [conversation, transcript] = [sessionManager.getSessionId(), sessionManager.getSessionFile()];
  return tell("pi", { conversation, transcript, folder: cwd, id: sessionManager.getLeafId(), ...fields });
}

export default function (pi: ExtensionAPI): void {
  pi.on("before_agent_start", async (start, context) => {
    const content = "prompt" in start && (await report(context, { event: "prompt", text: start.prompt }));
    return content ? { message: { customType: "memd", content, display: false } } : undefined;
  });
  pi.on("tool_result", async ({ isError, toolCallId, toolName, input, content }, context) => {
    if (!isError) return undefined;
    const text = await report(context, { event: "tool", id: toolCallId, tool: toolName, input, error: content });
    return text ? { content: [...content, { type: "text", text }] } : undefined;
  });
  pi.on("session_compact", async (_, context) => {
    await report(context, { event: "compacted" });
  });
  pi.on("agent_settled", async (_, context) => {
    await report(context, { event: "reply" });
  });
}
