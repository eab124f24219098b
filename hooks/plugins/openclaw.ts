// memd's plugin for openclaw. Its types are the part of openclaw's that is used here.
import { type Report, tell } from "./memd/memctl.ts";

interface Context {
  sessionId?: string;
  sessionKey?: string;
  runId?: string;
  workspaceDir?: string;
  trigger?: string;
}

interface ToolEvent {
  toolCallId: string;
  toolName: string;
  args: unknown;
  cwd?: string;
  isError?: boolean;
  result: { content: unknown[]; details?: { exitCode?: number } };
}

interface Api {
  on<Event>(name: string, handler: (event: Event, context: Context) => Promise<unknown>): void;
  registerAgentToolResultMiddleware(
    handler: (event: ToolEvent, context: Context) => Promise<unknown>,
    options: { runtimes: string[] },
  ): void;
}

function report({ sessionId, sessionKey, runId, workspaceDir, trigger }: Context, fields: Report): Promise<string> {
  const background = (trigger ?? "user") !== "user" || sessionKey?.includes(":subagent:");
  return tell("openclaw", { conversation: sessionId, folder: workspaceDir, id: runId, background, ...fields });
}

export default {
  id: "memd",
  register(api: Api): void {
    api.on<{ prompt: string; currentUserMessage?: string }>("before_prompt_build", async (event, context) => {
      const text = await report(context, { event: "prompt", text: event.currentUserMessage ?? event.prompt });
      return text ? { prependContext: text } : undefined;
    });
    api.on<{ assistantTexts: string[] }>("llm_output", ({ assistantTexts }, context) =>
      report(context, { event: "reply", text: assistantTexts.join("\n\n") }),
    );
    api.registerAgentToolResultMiddleware(
      async ({ toolCallId: id, toolName: tool, args: input, cwd: folder, isError, result }, context) => {
        const error = isError || result.details?.exitCode ? result.content : undefined;
        const text = await report(context, { event: "tool", folder, id, tool, input, error });
        return text ? { result: { ...result, content: [...result.content, { type: "text", text }] } } : undefined;
      },
      { runtimes: ["openclaw"] },
    );
  },
};
