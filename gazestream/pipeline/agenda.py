from gazestream.pipeline.history import HISTORY_US as HISTORY_US  # SHIM
