"""The workflows that the tools, the browser view and the public `AdminClient` share.

Each takes an `AdminClient`, and is made of its calls.
"""
