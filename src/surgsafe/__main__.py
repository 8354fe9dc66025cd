"""`python -m surgsafe` is the `surgsafe` command."""

from surgsafe.commands import main

if __name__ == "__main__":
    main()
