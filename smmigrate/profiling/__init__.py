"""Profile an unchanged script, here or inside a job.

Some of these files are copied to where smmigrate is not installed: see bundle.py. They import only
the standard library and one another, and keep to Python 3.8, which older training images have.
"""
