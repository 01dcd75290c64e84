"""The public functions, which join project, target and solve."""
