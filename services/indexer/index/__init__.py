"""What an indexer holds in memory, and how it follows the store."""
