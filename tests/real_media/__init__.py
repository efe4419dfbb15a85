"""Published models for pictures and speech: `nox -s media`. flite must be on the path."""
