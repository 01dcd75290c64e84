"""Simulate a Dockerfile without running it: its instructions, stages and RUN scripts.

The parsers are written here because no existing one keeps the physical line of each word through
continuations, heredocs and `sh -c` strings. Besides, dockerfile-parse 2.0.1 takes the lines of a
heredoc for instructions, bashlex 0.18 refuses `case`, arrays and `$((...))`, and tree-sitter-bash
0.25 refuses a command that follows a heredoc's opening on the same line. All of them would still
leave expansion and evaluation, the larger part, to be written.
"""
