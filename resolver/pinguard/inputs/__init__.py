"""From the inputs on a command line to builds."""
