"""Where pi's files live and what they say."""
