{"models": {"listed": {"model": "l", "base_url": "http://127.0.0.1:9/v1", "data": "items.jsonl", "limit": 4, "max_bias": 1}}}
