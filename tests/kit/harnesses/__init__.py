"""One harness for each parser, for scripts/fuzz. Any exception that leaves one is a finding."""

from tests.kit.harnesses import conda, images, indexes, projects, wheels

HARNESSES = wheels.HARNESSES | indexes.HARNESSES | images.HARNESSES | projects.HARNESSES
HARNESSES |= conda.HARNESSES
