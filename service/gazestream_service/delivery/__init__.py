"""From a station's messages to its clients: fan-out, queues and sockets."""
