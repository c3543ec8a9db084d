// Part of /gazestream.js: a watch, as the experiment holds it.
