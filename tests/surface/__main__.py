"""Adds what is new to public.txt, and removes nothing."""

from . import LIST, present, promised

LIST.write_text("".join(f"{entry}\n" for entry in sorted(promised() | present())))
