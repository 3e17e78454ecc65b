"""Pure array functions, which the matcher ranks with and the indexer estimates with."""
