"""`python -m laibench`."""

from laibench.cli import main

if __name__ == "__main__":
    main()
