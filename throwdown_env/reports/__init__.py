"""This part has the building blocks of reports: a page, and plots. Each result puts its own report together."""
