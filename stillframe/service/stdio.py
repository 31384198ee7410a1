"""MCP over standard input and output, for the user that it was launched as."""

import asyncio

from mcp.server.stdio import stdio_server

from snapshot_builder.spec.model import Frozen
from stillframe.project import Project
from stillframe.service.operations import OPERATIONS
from stillframe.service.replies import AnyReply
from stillframe.service.tools import tool_server


async def serve_stdio(project: Project, user: str) -> None:
    async def run(_: object, name: str, arguments: Frozen) -> AnyReply:
        return await asyncio.to_thread(OPERATIONS[name].run, project, user, arguments)

    server = tool_server(run)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
