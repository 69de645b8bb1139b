"""An OpenAI-compatible endpoint that costs almost no CPU, so that a benchmark measures the client.

POST /MS/v1/chat/completions answers after MS milliseconds. GET /stats reports on the requests since the last call.
PUT /replies takes an object of prompts and letters, which the model `replay` then answers from.
The model `thinker` thinks for 8 kB before it answers.
"""

import asyncio
import json
import random
import re
import string
from time import monotonic

REPLY = {
    "id": "chatcmpl-1",
    "object": "chat.completion",
    "created": 0,
    "model": "instant",
    "choices": [{"index": 0, "finish_reason": "stop", "message": {"role": "assistant", "content": "A"}}],
    "usage": {"prompt_tokens": 70, "completion_tokens": 1, "total_tokens": 71},
}


def response(value):
    body = json.dumps(value).encode()
    return b"HTTP/1.1 200 OK\r\nContent-Type: application/json\r\nContent-Length: %d\r\n\r\n%s" % (
        len(body),
        body,
    )


def answer(content, **more):
    (choice,) = REPLY["choices"]
    message = {"role": "assistant", "content": content, **more}
    return response(REPLY | {"choices": [choice | {"message": message}]})


def thoughtful_answer():
    """Servers return a thought either in the reply or apart from it, so these take turns."""
    start = random.randrange(len(PROSE) - 8000)
    thought = PROSE[start : start + 8000]
    return (
        answer(f"<think>{thought}</think>A") if len(arrivals) % 2 else answer("A", reasoning_content=thought)
    )


ANSWERS = {letter: answer(letter) for letter in "ABC"}
# Made-up words, which compress about as well as English does.
WORDS = ["".join(random.choices(string.ascii_lowercase, k=random.randint(2, 8))) for _ in range(5000)]
PROSE = " ".join(random.choices(WORDS, k=2_000_000))
arrivals, replies = [], {}


class Connection(asyncio.Protocol):
    def connection_made(self, transport):
        self.transport, self.buffer = transport, b""

    def data_received(self, data):
        self.buffer += data
        head, found, body = self.buffer.partition(b"\r\n\r\n")
        length = re.search(rb"(?i)content-length: *(\d+)", head)
        if not found or len(body) < int(length[1] if length else 0):
            return
        self.buffer = b""
        if head.startswith(b"GET /stats"):
            times = {"first": arrivals[0], "last": arrivals[-1]} if arrivals else {}
            self.transport.write(response({"requests": len(arrivals), **times}))
            arrivals.clear()
            return
        if head.startswith(b"PUT /replies"):
            replies.update(json.loads(body))
            self.transport.write(response({}))
            return
        arrivals.append(monotonic())
        if b'"replay"' in body:
            reply = ANSWERS[replies[json.loads(body)["messages"][-1]["content"]]]
        else:
            reply = thoughtful_answer() if b'"thinker"' in body else ANSWERS["A"]
        if delay := int(head.split(b"/")[1]):
            asyncio.get_running_loop().call_later(delay / 1000, self.transport.write, reply)
        else:
            self.transport.write(reply)


async def serve():
    server = await asyncio.get_running_loop().create_server(Connection, "127.0.0.1", 0, backlog=1024)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


if __name__ == "__main__":
    asyncio.run(serve())
