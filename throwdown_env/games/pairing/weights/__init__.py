"""The shipped agent of each preset."""
