"""memd's plugin for Hermes. `memctl setup` fills in the paths and overwrites any change."""

import json
import os
import subprocess
import threading
from typing import Any

from agent.runtime_cwd import resolve_agent_cwd

MEMCTL = "{{memctl}}"
MEMD_HOME = "{{home}}"


def tell(event: str, hook: dict[str, Any], **fields: object) -> str:
    """Returns the text to give the model, which is empty if there is none or anything fails."""
    # Hermes reviews a conversation on this thread, under the conversation's own id.
    is_review = threading.current_thread().name == "bg-review"
    report = {
        "event": event,
        "conversation": hook.get("session_id"),
        "folder": str(resolve_agent_cwd()),
        "background": is_review or hook.get("platform") in ("subagent", "cron"),
        "id": hook.get("tool_call_id") or hook.get("turn_id"),
        **fields,
    }
    try:
        answer = subprocess.check_output(
            [MEMCTL, "hook", "hermes"],
            input=json.dumps(report, default=str).encode(),
            env={**os.environ, "MEMD_HOME": MEMD_HOME} if MEMD_HOME else None,
            timeout=10,
        )
        return str(json.loads(answer).get("context", ""))
    except (OSError, ValueError, subprocess.SubprocessError):
        return ""


def on_prompt(user_message: object, **hook: Any) -> dict[str, str]:
    return {"context": tell("prompt", hook, text=user_message)}


def on_reply(assistant_response: str, **hook: Any) -> None:
    tell("reply", hook, text=assistant_response)


def on_tool(tool_name: str, args: object, result: str, **hook: Any) -> str | None:
    # A command's exit code is not among the errors that Hermes reports.
    outcome = json.loads(result) if tool_name == "terminal" else {}
    error = hook.get("error_message") or (outcome.get("output") if outcome.get("exit_code") else None)
    context = tell("tool", hook, tool=tool_name, input=args, error=error)
    return f"{result}\n\n{context}" if context else None


def register(context: Any) -> None:
    context.register_hook("pre_llm_call", on_prompt)
    context.register_hook("post_llm_call", on_reply)
    context.register_hook("transform_tool_result", on_tool)
