"""From the data that a command line names to the arguments of a study."""
