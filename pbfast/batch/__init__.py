"""From files to files: what is read, where it goes, and who does the work."""
