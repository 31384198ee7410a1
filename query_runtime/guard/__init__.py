"""The guard: it reads SQL before it runs, and refuses what is unsafe or would mislead."""
