"""The one pipeline that serves live use, replay, `analyze` and training."""
