"""The modules of hip-tables.py."""
