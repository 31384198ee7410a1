"""The trusted half: it sees all data, and turns deliveries into snapshots and extracts."""
