"""Real panels: loading, aligning, inspecting and curating them."""
