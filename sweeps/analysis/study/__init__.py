"""The stored trials, gathered into what the questions ask about."""
