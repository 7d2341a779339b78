"""The part that runs in the trainer's Python: standard library only, Python 3.8 and later.

It observes and writes events; what they mean is decided outside. Its guards prevent accidents in honest code, and are
no sandbox.
"""
