"""EyeLink's ASC and EDF files, which hold the same blocks of samples and the same messages."""
