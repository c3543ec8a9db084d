// Part of /gazestream.js: the socket, the clock, and requests that outlast a reconnection.
