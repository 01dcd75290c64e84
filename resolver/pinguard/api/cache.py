"""Look at the cache of index pages and wheel facts, or empty it."""

from pinguard.wheels.cache.store import CacheInfo, cache_info, clear_cache

__all__ = ["CacheInfo", "cache_info", "clear_cache"]
