"""Speed, compile time and memory, beside a C implementation. Run it on an idle machine."""

# The command is in __main__, so that `measure` loads no matplotlib into the memory that it reports.
