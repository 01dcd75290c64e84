# No test asks a real channel, unless it names conda-forge's URL in a file of its own.
channel_alias: http://127.0.0.1:9
default_channels: [http://127.0.0.1:9/pkgs/main, http://127.0.0.1:9/pkgs/r]
