OPERATIONS: dict[str, int]
INTEGERS_ONLY: set[str]
FLOATS_ONLY: set[str]
