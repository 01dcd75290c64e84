"""What the GPU checks share: the toolkit that a package was built for, and the MPI in use."""
