"""What a caller who is not trusted can do. HTTP and MCP both serve these operations, and nothing else."""
