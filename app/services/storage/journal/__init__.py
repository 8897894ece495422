"""The journal: a copy, outside the database, of every row that says who may do what.

A restore reads it, so that an old backup gives nobody back a right that they have lost since.
"""
