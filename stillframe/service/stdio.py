"""MCP over standard input and output, for the user that it was launched as."""

import asyncio

from mcp.server.stdio import stdio_server

from stillframe.project import Project
from stillframe.service.replies import AnyReply
from stillframe.service.tools import Work, tool_server


async def serve_stdio(project: Project, user: str) -> None:
    async def run(_: object, __: str, work: Work) -> AnyReply:
        return await asyncio.to_thread(work, project, user)

    server = tool_server(run, project.settings.mcp)
    async with stdio_server() as (incoming, outgoing):
        await server.run(incoming, outgoing, server.create_initialization_options())
