"""The functions that tasks call. Each module imports only what its results depend on."""
