"""`cocolot review`: the page for checking and correcting a track, and its server."""
