"""Study files, and the cached task graph that carries them out."""
