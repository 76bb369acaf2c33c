"""`pi --mode rpc`: upstream's protocol of JSON lines, for programs that drive pi."""
