"""Reading tables as people save them."""

from .reading import read_table as read_table
