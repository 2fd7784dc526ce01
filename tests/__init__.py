"""This file makes the tests a package, or an installed one of the same name would hide them. Pgx ships one."""
