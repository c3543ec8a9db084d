"""Relevance of sentences from how they are read, after Salojärvi, Puolamäki and Kaski (2005)."""
