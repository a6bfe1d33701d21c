"""One module a command. `laibench.api` gathers their functions."""
