"""painter: Li-Stephens painting, a learned scorer, and the pair HMM."""
