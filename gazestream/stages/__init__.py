"""The parts that `gazestream.pipeline` is assembled from."""
