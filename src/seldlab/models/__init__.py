"""Networks and heads: plain modules that take plain arguments."""
