"""Each fast path beside a peer; docs/performance.md has the method and the table."""
