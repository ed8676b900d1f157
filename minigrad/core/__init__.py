"""The engine: handles, the dispatcher, and one short file for each kind of trace.

Read `dispatch.py` first and `reverse.py` next. Nothing here knows any particular operation.
"""
