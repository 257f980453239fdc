"""The workflows that the tools, the browser view and the public `Admin` share.

Each takes an `AdminClient`, and is made of its calls.
"""
