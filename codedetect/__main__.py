"""For `python -m codedetect` and `accelerate launch -m codedetect`."""

from .cli import main

if __name__ == "__main__":
    main()
