// Installed by `memctl setup`, which fills in these two and overwrites any change.
import { execFile } from "node:child_process";

const MEMCTL: string = "{{memctl}}";
const MEMD_HOME: string = "{{home}}";

/** The payload that every plugin sends. Text is a string or the host's own content blocks. */
export interface Report {
  event: "prompt" | "reply" | "tool" | "compacted";
  conversation?: string;
  folder?: string;
  /** Nobody typed this: it is a subagent's or a timer's. */
  background?: boolean;
  /** Of the exchange, or of the tool call. */
  id?: string | null;
  text?: unknown;
  transcript?: string;
  /** The latest messages, from a host without a transcript file. */
  lines?: unknown[];
  tool?: string;
  input?: unknown;
  /** Present only if the tool failed. */
  error?: unknown;
}

/** Resolves to the text to give the model, which is empty if there is none or anything fails. */
export function tell(host: string, report: Report): Promise<string> {
  const env = MEMD_HOME ? { ...process.env, MEMD_HOME } : process.env;
  return new Promise<string>((resolve) => {
    const child = execFile(MEMCTL, ["hook", host], { env, timeout: 10_000 }, (_, out) => resolve(out));
    child.stdin?.on("error", () => {}).end(JSON.stringify(report));
  })
    .then((answer): string => JSON.parse(answer).context ?? "")
    .catch(() => "");
}
