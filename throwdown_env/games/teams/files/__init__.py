"""Reading a table of ratings from a captain's file."""
