"""Work on many episodes or many recordings at once."""
