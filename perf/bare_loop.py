"""The least that a client can do: read a file, encode it, post it, read the reply. No retries, no journal.

python perf/bare_loop.py TABLE BASE_URL [threads|sdk]

`threads` reads each file on a thread, and `sdk` posts the bytes through OpenAI's SDK and httpx.
"""

import asyncio
import csv
import sys
from pathlib import Path

import aiohttp
import orjson
import pybase64

CONCURRENCY = 64
PROMPT = "Rate how bright this photo is, from 0 to 100."


def body(data):
    image = {"type": "image_url", "image_url": {"url": f"data:image/jpeg;base64,{pybase64.b64encode_as_string(data)}"}}
    content = [image, {"type": "text", "text": PROMPT}]
    return orjson.dumps({"model": "m", "max_tokens": 512, "messages": [{"role": "user", "content": content}]})


def connect(url, way):
    """The session to close, and a function from a body to the reply's bytes."""
    if way == "sdk":
        import httpx2
        import openai

        sdk = openai.AsyncOpenAI(base_url=url, http_client=openai.DefaultAioHttpClient(), max_retries=0, timeout=60)

        async def post_by_sdk(content):
            return (await sdk.post("/chat/completions", content=content, cast_to=httpx2.Response)).content

        return sdk, post_by_sdk

    session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def post(content):
        async with session.post(f"{url}/chat/completions", data=content) as response:
            return await response.read()

    return session, post


async def main(table, url, way=None):
    with Path(table).open(encoding="utf-8", newline="") as file:
        rows = iter(list(csv.DictReader(file)))
    session, post = connect(url, way)

    async def work():
        for row in rows:
            read = Path(row["image"]).read_bytes
            orjson.loads(await post(body(await asyncio.to_thread(read) if way == "threads" else read())))

    async with session:
        await asyncio.gather(*(work() for _ in range(CONCURRENCY)))


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
