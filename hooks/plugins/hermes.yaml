name: memd
version: "1"
description: Long-term memory, shared with your other agents
provides_hooks: [pre_llm_call, post_llm_call, transform_tool_result]
