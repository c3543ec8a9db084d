"""gazestream for PsychoPy: two Builder components, and the client as `psychopy_gazestream.client`."""
