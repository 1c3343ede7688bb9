"""The commands of `noma`: each module holds one, named `command`, and imports lazily."""
