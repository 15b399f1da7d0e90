---
argument_specs:
  main:
    short_description: The phases of a run (internal)
    options: {}
