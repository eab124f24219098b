"""Calls every tool through the official MCP client. Arguments: the path of memctl, or an address and a token."""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import create_mcp_http_client, streamable_http_client

# Each tool, its arguments, and what its result must hold.
CALLS = [
    ("store_memory", {"id": "kiln", "fact": "The kiln is fired at cone 6"}, "Successfully"),
    ("record_episode", {"id": "move", "topic": "home", "title": "Move", "narrative": "The kiln moved"}, "Successfully"),
    ("record_learning", {"id": "dry", "category": "workflow", "insight": "Dry pots for a week"}, "Successfully"),
    ("link_entities_mcp", {"source_id": "dry", "target_id": "kiln", "relation": "related_to"}, "Successfully"),
    ("search_memory", {"query": "kiln"}, "cone 6"),
    ("list_memories", {}, "Dry pots"),
    ("open_memory", {"id": "kiln"}, "dry"),
    ("memory_log", {}, "kiln"),
    ("forget_memory", {"id": "kiln"}, "archived"),
    ("migrate_memory", {"dry_run": False}, "migration_complete"),
    ("optimize_memory", {}, "success"),
]


async def call_every_tool(read, write, calls):
    async with ClientSession(read, write) as session:
        await session.initialize()
        tools = (await session.list_tools()).tools
        assert sorted(tool.name for tool in tools) == sorted(name for name, _, _ in calls)
        for name, arguments, expected in calls:
            result = await session.call_tool(name, arguments)
            assert not result.is_error and expected in result.content[0].text, (name, result)
        result = await session.call_tool("open_memory", {"id": "no-such-memory"})
        assert result.is_error and json.loads(result.content[0].text)["error"]


async def main():
    if sys.argv[1].startswith("http"):
        http = create_mcp_http_client(headers={"Authorization": f"Bearer {sys.argv[2]}"})
        transport = streamable_http_client(sys.argv[1], http_client=http)
        calls = [call for call in CALLS if call[0] != "migrate_memory"]
    else:
        transport = stdio_client(StdioServerParameters(command=sys.argv[1], args=["mcp"], env=dict(os.environ)))
        calls = CALLS
    async with transport as (read, write):
        await call_every_tool(read, write, calls)


asyncio.run(main())
