"""Beyond loading: whether the packages can use the driver, the GPUs and the MPI."""
