"""This part shows the games as text, and seats language models as players."""
