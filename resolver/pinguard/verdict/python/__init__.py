"""Follow what importing a package certainly runs. `walk.walk` gives the result."""
