"""An OpenAI-compatible endpoint that costs almost no CPU, so that a benchmark measures the client.

POST /MS/v1/chat/completions answers after MS milliseconds. GET /stats reports on the requests since the last call.
PUT /replies takes an object of prompts and letters, which the model `replay` then answers from.
"""

import asyncio
import json
import re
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


def answer(letter):
    (choice,) = REPLY["choices"]
    return response(REPLY | {"choices": [choice | {"message": {"role": "assistant", "content": letter}}]})


ANSWERS = {letter: answer(letter) for letter in "ABC"}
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
            seconds = arrivals[-1] - arrivals[0] if arrivals else 0
            self.transport.write(response({"requests": len(arrivals), "seconds": seconds}))
            arrivals.clear()
            return
        if head.startswith(b"PUT /replies"):
            replies.update(json.loads(body))
            self.transport.write(response({}))
            return
        arrivals.append(monotonic())
        reply = ANSWERS[replies[json.loads(body)["messages"][-1]["content"]] if b'"replay"' in body else "A"]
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
