"""Talks through the proxy with the official OpenAI client, and prints what was said. Arguments: address, token."""

import json
import sys

import openai

client = openai.OpenAI(base_url=f"{sys.argv[1]}/v1", api_key=sys.argv[2], max_retries=0)
CITY = {"type": "object", "properties": {"city": {"enum": ["Oslo"]}}, "required": ["city"]}
TOOLS = [{"type": "function", "function": {"name": "weather", "parameters": CITY}}]
messages = [{"role": "user", "content": "At which cone is the kiln fired?"}]

reply = client.chat.completions.create(model="m", messages=messages, max_tokens=12, extra_body={"memory_top_k": 2})
assert reply.memory_hits[0]["content"] == "The kiln is fired at cone 6", reply
messages.append({"role": "assistant", "content": reply.choices[0].message.content})


def add_call(call_id, arguments, text=""):
    call = {"id": call_id, "type": "function", "function": {"name": "weather", "arguments": arguments}}
    messages.append({"role": "assistant", "content": text, "tool_calls": [call]})
    messages.append({"role": "tool", "tool_call_id": call_id, "content": "rain"})


# A tiny model calls a tool only when it has seen that done.
for day in ["Monday", "Tuesday"]:
    messages.append({"role": "user", "content": f"Call the weather tool for Oslo on {day}."})
    add_call(day, '{"city": "Oslo"}')
messages.append({"role": "user", "content": "Call the weather tool for Oslo on Friday."})


def streamed(**options):
    """Returns the reply's text and its first tool call."""
    text, call = "", {"id": "", "name": "", "arguments": ""}
    for chunk in client.chat.completions.create(model="m", messages=messages, stream=True, **options):
        for delta in (choice.delta for choice in chunk.choices):
            text += delta.content or ""
            for part in (part for part in delta.tool_calls or [] if part.index == 0):
                call["id"] += part.id or ""
                call["name"] += part.function.name or ""
                call["arguments"] += part.function.arguments or ""
    return text, call


text, call = streamed(tools=TOOLS, tool_choice="required", parallel_tool_calls=False, max_tokens=100)
assert call["name"] == "weather" and json.loads(call["arguments"]) == {"city": "Oslo"}, (text, call)
add_call(call["id"], call["arguments"], text)
messages.append({"role": "assistant", "content": streamed(max_tokens=12)[0]})

try:
    client.with_options(api_key="wrong").models.list()
    raise AssertionError("a wrong key was taken")
except openai.AuthenticationError as error:
    assert "memctl token" in error.message

said = (message["content"].strip() for message in messages if message["role"] != "tool")
print(json.dumps([text for text in said if text]))
