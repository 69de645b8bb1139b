defaults: {data: items.jsonl, limit: 4}
models:
  listed: {model: l, base_url: "http://127.0.0.1:9/v1", revision: 1.10, prompt: json, shots: 1, tags: [nightly]}
