"""Messages, models and one event stream over every provider's API."""
