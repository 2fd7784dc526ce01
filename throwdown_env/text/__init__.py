"""The games as text, and language models as players."""
