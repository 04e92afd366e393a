"""One module a command. Each defines `command` and imports heavy code only when run."""
